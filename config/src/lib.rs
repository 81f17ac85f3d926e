//! `config.toml` in Codex's format, with a project's files and the overrides of a connection and a request on top.
//!
//! This crate never reads the process's environment: each connection brings its own.

mod audit;
mod budget;
mod checkup;
mod choice;
mod config;
mod connection;
mod credentials;
mod environment;
mod error;
mod file;
mod layer;
mod library;
mod lookup;
mod mcp;
mod presets;
mod project;
mod provider;
mod redact;
mod report;
mod requirements;
mod rules;
mod settings;
mod site;
mod source;
mod stack;
mod trust;
mod workspace;
mod write;

pub use budget::Spending;
pub use choice::{ProviderChoice, ProviderSummary, local_providers};
pub use config::Config;
pub use credentials::{AccountInUse, CredentialFiles, LoginMethod, LoginSettings, Supplied};
pub use error::{ConfigError, Origin};
pub use file::read_text;
pub use mcp::McpEntry;
pub use provider::OPENAI;
pub use settings::api_service_tier;
pub use source::Source;
pub use trust::ProjectTrust;
pub use workspace::{FolderSetup, PROJECT_FILE};
pub use write::WriteError;
