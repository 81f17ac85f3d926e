//! A Rust client of the host, and the front ends built on it.

mod attach;
mod client;
pub mod exec;
pub mod progress;
mod prompt;
pub mod status;
pub mod stdio;
pub mod store;
pub mod terminal;

pub use attach::{AttachError, Host};
pub use client::{Client, ClientError, Event};
