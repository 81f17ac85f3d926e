//! What a turn takes from the connection that runs it. It lives in memory only, and is never logged.

use std::{ffi::OsString, fmt, path::PathBuf, sync::Arc, time::Duration};

/// A provider's address and key, and the environment of commands, which always travel together.
#[derive(Debug, Clone)]
pub struct Access {
    pub endpoint: Arc<Endpoint>,
    pub environment: Arc<Environment>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Endpoint {
    /// The provider's id in the configuration.
    pub provider: String,
    pub wire_api: WireApi,
    pub dialect: Dialect,
    /// Without the API's own path, such as `/responses`.
    pub base_url: String,
    pub query: Vec<(String, String)>,
    /// Sent as a bearer token, or as the Messages API wants it.
    pub key: Option<Secret>,
    /// Stands in for a key.
    pub login: Option<crate::Login>,
    pub headers: Vec<(String, Secret)>,
    pub network: Network,
    /// The most tokens that a response may have, where the user says.
    pub max_output: Option<u64>,
    /// How often a failed call is sent again.
    pub max_retries: u32,
    /// How long the provider may stay silent.
    pub idle_timeout: Duration,
    pub web_search: WebSearch,
}

/// The provider's own search, which the model uses within a response.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum WebSearch {
    Off,
    /// In the provider's index, so that nobody else learns what is sought.
    Cached,
    Live,
}

impl WebSearch {
    /// What a provider has of what the user wants. Unasked, that is only OpenAI's index.
    pub fn offered(wanted: Option<Self>, api: WireApi, dialect: Dialect) -> Self {
        match (wanted, api) {
            _ if dialect.is_local() => Self::Off,
            (Some(Self::Live), WireApi::Responses | WireApi::Messages) => Self::Live,
            // Another server might not know the option that keeps it to an index.
            (None | Some(Self::Cached), WireApi::Responses) if dialect == Dialect::OpenAi => Self::Cached,
            _ => Self::Off,
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum WireApi {
    Responses,
    /// OpenAI's Chat Completions.
    Chat,
    /// Anthropic's.
    Messages,
}

/// Whose server it is, as far as that changes what it is sent.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Dialect {
    /// Any server that is not known better.
    Plain,
    OpenAi,
    Anthropic,
    Gemini,
    OpenRouter,
    Azure,
    DeepSeek,
    Mistral,
    Ollama,
    LmStudio,
    LlamaCpp,
    Vllm,
}

impl Dialect {
    /// Whether users run it themselves, with models and windows of their own choice.
    pub fn is_local(self) -> bool {
        matches!(self, Self::Ollama | Self::LmStudio | Self::LlamaCpp | Self::Vllm)
    }
}

/// Proxy and certificate settings. HTTP connections are shared only where these are equal.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub struct Network {
    pub http_proxy: Option<Secret>,
    pub https_proxy: Option<Secret>,
    pub no_proxy: Option<String>,
    /// `SSL_CERT_FILE` and `SSL_CERT_DIR`, which replace the system's roots.
    pub cert_file: Option<PathBuf>,
    pub cert_dirs: Vec<PathBuf>,
    /// `CODEX_CA_CERTIFICATE`, which adds to them.
    pub extra_cert_file: Option<PathBuf>,
}

#[derive(Clone, Default, PartialEq)]
pub struct Environment {
    /// All that a command sees. Provider keys are already gone from it.
    pub variables: Vec<(OsString, OsString)>,
    /// A POSIX shell, by its absolute path.
    pub shell: PathBuf,
    pub tmpdir: Option<PathBuf>,
    /// For the files that commands and patches make. Without one, the host's holds.
    pub umask: Option<u32>,
}

impl fmt::Debug for Environment {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Environment").field("shell", &self.shell).finish_non_exhaustive()
    }
}

/// Text that cannot be printed or serialised by accident.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Secret(String);

impl Secret {
    pub fn new(text: impl Into<String>) -> Self {
        Self(text.into())
    }

    pub fn expose(&self) -> &str {
        &self.0
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("[secret]")
    }
}
