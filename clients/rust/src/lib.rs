//! A Rust client of the host, and the front ends built on it.

mod client;
pub mod exec;
pub mod progress;
mod signals;
pub mod status;
pub mod terminal;

pub use client::{Client, ClientError, Event};
pub use signals::StopSignals;
