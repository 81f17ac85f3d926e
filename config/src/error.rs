//! What can be wrong with a configuration. No message quotes a value, since any may be a secret.

use std::{
    fmt,
    path::{Path, PathBuf},
    sync::Arc,
};

#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub enum ConfigError {
    #[error("cannot read {}: {reason}", path.display())]
    Unreadable { path: PathBuf, reason: String },
    #[error("{origin}: {reason}")]
    Syntax { origin: Origin, reason: String },
    #[error("-c flag number {position} must have the form key=value")]
    MalformedFlag { position: usize },
    #[error("{origin}: `{key}` must be {expected}")]
    WrongValue { origin: Origin, key: String, expected: String },
    #[error("{refusal}, and this thread has it: resume the thread, or ask for an allowed value")]
    Forbidden { refusal: String },
    #[error("the environment variable {name} must be {expected}")]
    WrongVariable { name: String, expected: &'static str },
    #[error("unknown model provider `{id}`; the known ones are: {}", known.join(", "))]
    UnknownProvider { id: String, known: Vec<String> },
    #[error("model provider `{provider}` has no API key: {remedy}")]
    MissingKey { provider: String, remedy: String },
}

/// Where a value was given.
#[derive(Debug, Clone, PartialEq)]
pub enum Origin {
    File {
        path: Arc<Path>,
        line: usize,
    },
    /// A `-c` flag, by its key.
    Flag(Arc<str>),
    /// A key of a request's `config` map.
    Request(Arc<str>),
    Default,
}

impl fmt::Display for Origin {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::File { path, line } => write!(formatter, "{}:{line}", path.display()),
            Self::Flag(key) => write!(formatter, "-c {key}"),
            Self::Request(key) => write!(formatter, "the request's config key `{key}`"),
            Self::Default => formatter.write_str("the configuration"),
        }
    }
}
