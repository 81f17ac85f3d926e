//! The Codex App Server protocol as Rust types, with its JSON-RPC framing.
//!
//! This crate does no I/O and knows nothing of how threads are stored or run. Optional fields are written as
//! `null`, never left out, because strict clients wait for them; only Rookery's own additions are omitted.

mod account;
mod agenda;
mod approval;
pub mod attach;
mod auto_review;
pub mod bindings;
mod board;
mod collab;
mod comparison;
mod config;
mod consultation;
mod doctor;
mod file_search;
mod fs;
mod handshake;
mod ids;
mod importing;
mod item;
mod mcp;
mod metadata;
mod method;
mod model;
mod notification;
mod permissions;
mod planning;
mod review;
pub mod rpc;
mod search;
mod settings;
mod skills;
mod spending;
mod status;
mod store;
mod terminal;
mod thread;
mod thread_pages;
mod turn;

pub use account::*;
pub use agenda::*;
pub use approval::*;
pub use auto_review::*;
pub use board::*;
pub use collab::*;
pub use comparison::*;
pub use config::*;
pub use consultation::*;
pub use doctor::*;
pub use file_search::*;
pub use fs::*;
pub use handshake::*;
pub use ids::*;
pub use importing::*;
pub use item::*;
pub use mcp::*;
pub use metadata::*;
pub use method::*;
pub use model::*;
pub use notification::*;
pub use permissions::*;
pub use planning::*;
pub use review::*;
pub use search::*;
pub use settings::*;
pub use skills::*;
pub use spending::*;
pub use status::*;
pub use store::*;
pub use terminal::*;
pub use thread::*;
pub use thread_pages::*;
pub use turn::*;

/// The Codex release whose protocol this is.
pub const PROTOCOL_LEVEL: &str = "0.177.4";

/// Rookery's own version.
pub const VERSION: &str = env!("CARGO_PKG_VERSION");

/// Text that is shared, not copied, on its way from the log to the wire.
pub type Text = std::sync::Arc<str>;
