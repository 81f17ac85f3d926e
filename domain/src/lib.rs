//! What a thread is: its events, its settings, the policy, and the state machine that runs its turns.
//!
//! This crate does no I/O, and reads neither a clock nor a source of randomness.

mod access;
mod content;
mod settings;

pub use access::*;
pub use content::*;
pub use rookery_protocol::{ItemId, Text, ThreadId, TurnId};
pub use settings::*;
