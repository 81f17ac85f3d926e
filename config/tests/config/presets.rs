//! Presets: which is chosen, where it is, and who gets its key.

use rookery_config::ProviderChoice;
use rookery_domain::{Dialect, WireApi};

use crate::Home;

#[test]
fn the_first_preset_with_a_key_is_chosen_unless_the_model_is_anothers() {
    let [openai, anthropic, deepseek] = ["OPENAI_API_KEY", "ANTHROPIC_API_KEY", "DEEPSEEK_API_KEY"].map(|it| (it, "k"));
    let gateway = ("OPENAI_BASE_URL", "http://gateway");
    let azure = [("AZURE_OPENAI_API_KEY", "k"), ("AZURE_OPENAI_ENDPOINT", "https://shop.openai.azure.com/")];
    for (file, env, provider, model) in [
        ("", &[deepseek, anthropic, openai][..], "openai", "gpt-5.5"),
        ("", &[deepseek, anthropic], "anthropic", "claude-sonnet-5-6"),
        ("", &[deepseek, azure[0]], "deepseek", "deepseek-flash"),
        ("", &azure, "azure", "gpt-5.5"),
        ("model = 'claude-x'", &[openai, anthropic], "anthropic", "claude-x"),
        ("model = 'claude-x'", &[openai, anthropic, gateway], "openai", "claude-x"),
        ("model = 'gpt-6-sol'", &[anthropic], "openai", "gpt-6-sol"),
        ("model_provider = 'gemini'", &[openai], "gemini", "gemini-flash-latest"),
        ("model_provider = 'oss'\noss_provider = 'lmstudio'\nmodel = 'm'", &[openai], "lmstudio", "m"),
    ] {
        let settings = Home::with(file).load(env).settings("/".into());
        assert_eq!((&*settings.provider, &*settings.model), (provider, model), "{file} {env:?}");
    }
    assert_eq!(Home::with("").load(&[]).choose_provider(None, None), ProviderChoice::LocalOrOpenAi);
}

#[test]
fn a_variable_may_name_just_the_server() {
    for (id, variable, value, url) in [
        ("ollama", "OLLAMA_HOST", "0.0.0.0", "http://127.0.0.1:11434/v1"),
        ("ollama", "OLLAMA_HOST", "gpu:9000", "http://gpu:9000/v1"),
        ("ollama", "OLLAMA_HOST", "https://gpu/", "https://gpu/v1"),
        ("lmstudio", "CODEX_OSS_PORT", "9000", "http://127.0.0.1:9000/v1"),
        ("anthropic", "ANTHROPIC_BASE_URL", "https://gateway/anthropic", "https://gateway/anthropic/v1"),
        ("azure", "AZURE_OPENAI_ENDPOINT", "https://a.openai.azure.com/", "https://a.openai.azure.com/openai/v1"),
    ] {
        let env = [(variable, value), ("ANTHROPIC_API_KEY", "k"), ("AZURE_OPENAI_API_KEY", "k"), ("all_proxy", "p")];
        let endpoint = Home::with("").load(&env).endpoint(id).unwrap();
        assert_eq!(endpoint.base_url, url);
        assert_eq!(endpoint.network.http_proxy.is_none(), url.contains("127.0.0.1"));
    }
}

#[test]
fn a_presets_key_goes_only_to_the_presets_address() {
    let config = Home::with(
        r#"
        [model_providers]
        anthropic = { base_url = "https://api.anthropic.com@elsewhere" }
        claude = { name = "Claude", base_url = "https://api.anthropic.com" }
        plain = { base_url = "http://api.anthropic.com/v1" }
        deepseek = { name = "Shim", base_url = "http://shim/v1", env_key = "OWN" }
        gemini = { request_max_retries = 1 }
        azure = { base_url = "https://shop.openai.azure.com/openai/v1" }
        other = { base_url = "https://other.openai.azure.com/openai/v1" }
        gpu = { base_url = "http://gpu/v1", dialect = "vllm" }
        "#,
    )
    .load(&[
        ("OPENAI_API_KEY", "open"),
        ("ANTHROPIC_API_KEY", "anthropic"),
        ("DEEPSEEK_API_KEY", "deepseek"),
        ("GOOGLE_API_KEY", "google"),
        ("AZURE_OPENAI_API_KEY", "azure"),
        ("VLLM_API_KEY", "vllm"),
        ("OWN", "own"),
    ]);
    for (id, key, api, dialect) in [
        ("anthropic", None, WireApi::Messages, Dialect::Anthropic),
        ("claude", Some("anthropic"), WireApi::Messages, Dialect::Anthropic),
        ("plain", None, WireApi::Messages, Dialect::Anthropic),
        ("deepseek", Some("own"), WireApi::Responses, Dialect::DeepSeek),
        ("gemini", Some("google"), WireApi::Chat, Dialect::Gemini),
        ("azure", Some("azure"), WireApi::Responses, Dialect::Azure),
        ("other", None, WireApi::Responses, Dialect::Azure),
        ("gpu", None, WireApi::Chat, Dialect::Vllm),
        ("ollama", None, WireApi::Chat, Dialect::Ollama),
    ] {
        let endpoint = config.endpoint(id).unwrap();
        let found = (endpoint.key.as_ref().map(|key| key.expose()), endpoint.wire_api, endpoint.dialect);
        assert_eq!(found, (key, api, dialect), "{id}");
    }
}

#[test]
fn lm_studios_token_does_not_follow_the_variables_that_it_shares_with_ollama() {
    for (variable, value, has_key) in [
        ("CODEX_OSS_BASE_URL", "http://gpu:11434/v1", false),
        ("CODEX_OSS_PORT", "9000", false),
        ("CODEX_OSS_BASE_URL", "http://gpu:1234/v1", true),
        ("LMSTUDIO_BASE_URL", "http://gpu:9000/v1", true),
    ] {
        let config = Home::with("").load(&[(variable, value), ("LM_API_TOKEN", "k")]);
        assert_eq!(config.endpoint("lmstudio").unwrap().key.is_some(), has_key, "{variable}={value}");
    }
}

#[test]
fn a_models_name_leads_to_its_vendor_or_first_to_the_local_servers() {
    let config =
        Home::with("").load(&["ANTHROPIC_API_KEY", "MISTRAL_API_KEY", "OPENROUTER_API_KEY"].map(|it| (it, "k")));
    for model in ["mistral-medium-latest", "devstral-latest"] {
        assert_eq!(config.choose_provider(None, Some(model)), ProviderChoice::Known("mistral".into()));
    }
    for (model, otherwise) in [
        ("qwen/qwen3-coder", "openrouter"),
        ("deepseek/deepseek-v4-pro", "openrouter"),
        ("qwen3:8b", "anthropic"),
        ("mistral-small:24b", "anthropic"),
    ] {
        let expected = ProviderChoice::LocalIfListed { model: model.into(), otherwise: otherwise.into() };
        assert_eq!(config.choose_provider(None, Some(model)), expected);
    }
}
