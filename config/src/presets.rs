//! The providers that need no table: a key in the environment, or a running server, is all their set-up.

use rookery_domain::{Dialect, WireApi};

pub struct Preset {
    pub id: &'static str,
    pub name: &'static str,
    pub dialect: Dialect,
    pub wire_api: WireApi,
    pub url: Option<&'static str>,
    /// The first that is set replaces `url`.
    pub url_variables: &'static [&'static str],
    /// Ends of the origins that are known to be this kind of server, under whatever id.
    pub origins: &'static [&'static str],
    /// OpenAI's are with its login.
    pub key_variables: &'static [&'static str],
    /// A local server has whichever its user gave it.
    pub model: Option<&'static str>,
    /// How the names of its models start.
    pub model_prefixes: &'static [&'static str],
}

pub const OPENAI_MODEL: &str = "gpt-5.5";
const OPENAI_PREFIXES: &[&str] = &["gpt-4", "gpt-5", "gpt-6", "o1", "o3", "o4-", "codex-"];

/// In the order in which they are tried when none is named.
pub const PRESETS: &[Preset] = &[
    Preset {
        wire_api: WireApi::Responses,
        url_variables: &["OPENAI_BASE_URL"],
        origins: &["//api.openai.com"],
        model: Some(OPENAI_MODEL),
        model_prefixes: OPENAI_PREFIXES,
        ..chat("openai", "OpenAI", Dialect::OpenAi, crate::provider::OPENAI_URL)
    },
    Preset {
        wire_api: WireApi::Messages,
        url_variables: &["ANTHROPIC_BASE_URL"],
        origins: &["//api.anthropic.com"],
        key_variables: &["ANTHROPIC_API_KEY"],
        model: Some("claude-sonnet-5-6"),
        model_prefixes: &["claude-"],
        ..chat("anthropic", "Anthropic", Dialect::Anthropic, "https://api.anthropic.com/v1")
    },
    Preset {
        url_variables: &["GEMINI_BASE_URL"],
        origins: &["//generativelanguage.googleapis.com"],
        key_variables: &["GEMINI_API_KEY", "GOOGLE_API_KEY"],
        model: Some("gemini-flash-latest"),
        model_prefixes: &["gemini-"],
        ..chat("gemini", "Gemini", Dialect::Gemini, "https://generativelanguage.googleapis.com/v1beta/openai")
    },
    Preset {
        url_variables: &["OPENROUTER_BASE_URL"],
        origins: &["//openrouter.ai"],
        key_variables: &["OPENROUTER_API_KEY"],
        model: Some("openai/gpt-5.5"),
        model_prefixes: &["openai/gpt-5", "openai/gpt-6", "anthropic/", "google/gemini-", "openrouter/"],
        ..chat("openrouter", "OpenRouter", Dialect::OpenRouter, "https://openrouter.ai/api/v1")
    },
    Preset {
        wire_api: WireApi::Responses,
        url: None,
        url_variables: &["AZURE_OPENAI_ENDPOINT"],
        origins: &[".openai.azure.com", ".cognitiveservices.azure.com", ".services.ai.azure.com"],
        key_variables: &["AZURE_OPENAI_API_KEY"],
        model: Some(OPENAI_MODEL),
        model_prefixes: OPENAI_PREFIXES,
        ..chat("azure", "Azure OpenAI", Dialect::Azure, "")
    },
    Preset {
        url_variables: &["DEEPSEEK_BASE_URL"],
        origins: &["//api.deepseek.com"],
        key_variables: &["DEEPSEEK_API_KEY"],
        model: Some("deepseek-flash"),
        model_prefixes: &["deepseek-flash", "deepseek-v4"],
        ..chat("deepseek", "DeepSeek", Dialect::DeepSeek, "https://api.deepseek.com/v1")
    },
    Preset {
        url_variables: &["MISTRAL_BASE_URL"],
        origins: &["//api.mistral.ai", "//codestral.mistral.ai"],
        key_variables: &["MISTRAL_API_KEY"],
        model: Some("mistral-medium-latest"),
        model_prefixes: &[
            "mistral-",
            "devstral-",
            "codestral-",
            "magistral-",
            "ministral-",
            "pixtral-",
            "open-mistral-",
        ],
        ..chat("mistral", "Mistral", Dialect::Mistral, "https://api.mistral.ai/v1")
    },
    Preset {
        url_variables: &["CODEX_OSS_BASE_URL", "OLLAMA_HOST"],
        origins: &[":11434"],
        ..chat("ollama", "Ollama", Dialect::Ollama, "http://127.0.0.1:11434/v1")
    },
    Preset {
        url_variables: &["LMSTUDIO_BASE_URL", "CODEX_OSS_BASE_URL"],
        origins: &[":1234"],
        key_variables: &["LM_API_TOKEN"],
        ..chat("lmstudio", "LM Studio", Dialect::LmStudio, "http://127.0.0.1:1234/v1")
    },
    Preset {
        url_variables: &["LLAMACPP_BASE_URL"],
        key_variables: &["LLAMA_API_KEY"],
        ..chat("llamacpp", "llama.cpp", Dialect::LlamaCpp, "http://127.0.0.1:8080/v1")
    },
    Preset {
        url_variables: &["VLLM_BASE_URL"],
        key_variables: &["VLLM_API_KEY"],
        ..chat("vllm", "vLLM", Dialect::Vllm, "http://127.0.0.1:8000/v1")
    },
];

const fn chat(id: &'static str, name: &'static str, dialect: Dialect, url: &'static str) -> Preset {
    Preset {
        id,
        name,
        dialect,
        wire_api: WireApi::Chat,
        url: Some(url),
        url_variables: &[],
        origins: &[],
        key_variables: &[],
        model: None,
        model_prefixes: &[],
    }
}

impl Preset {
    pub fn named(id: &str) -> Option<&'static Self> {
        PRESETS.iter().find(|preset| preset.id == id)
    }

    pub fn at(origin: &str) -> Option<&'static Self> {
        PRESETS.iter().find(|preset| preset.origins.iter().any(|end| origin.ends_with(end)))
    }

    pub fn serves(&self, model: &str) -> bool {
        // A tag, as in `mistral-small:24b`, marks Ollama's copy. Only OpenRouter has tags too.
        let is_local_copy = model.contains(':') && self.dialect != Dialect::OpenRouter;
        !is_local_copy && self.model_prefixes.iter().any(|prefix| model.starts_with(prefix))
    }

    /// OpenRouter names every model `vendor/model`, but so do some local servers.
    pub fn may_serve(&self, model: &str) -> bool {
        self.serves(model) || (self.dialect == Dialect::OpenRouter && model.contains('/'))
    }
}
