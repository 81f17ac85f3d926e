//! `config.toml` in Codex's format, with the overrides of a connection and of a request on top.
//!
//! This crate never reads the process's environment: each connection brings its own.

mod config;
mod connection;
mod credentials;
mod environment;
mod error;
mod file;
mod layer;
mod lookup;
mod provider;
mod settings;
mod source;
mod trust;
mod workspace;

pub use config::Config;
pub use error::{ConfigError, Origin};
pub use settings::api_service_tier;
pub use source::Source;
pub use workspace::{FolderSetup, PROJECT_FILE};
