//! A Rust client of the host, and the front ends built on it.

pub mod account;
pub mod acp;
pub mod approval;
mod attach;
pub mod bindings;
mod bridge;
mod client;
pub mod compare;
pub mod debug;
pub mod dial;
pub mod doctor;
mod error;
pub mod exec;
pub mod flags;
mod ids;
pub mod import;
pub mod layout;
mod listener;
pub mod mcp;
pub mod mcp_server;
pub mod models;
pub mod progress;
mod prompt;
pub mod status;
pub mod stdio;
mod stopping;
pub mod store;
pub mod terminal;
pub mod threads;
mod turn;
pub mod units;

pub use attach::{AttachError, Host};
pub use bridge::{BridgeError, Dialer};
pub use client::{Client, ClientError, Event, outcome};
pub use error::CommandError;
