//! What a thread is: its events, its settings, the policy, and the state machine that runs its turns.
//!
//! This crate does no I/O, and reads neither a clock nor a source of randomness.
//!
//! [`machine::decide`] turns an input into events and effects. Everything else is a fold over those events:
//! [`ThreadState`] for the machine, [`Summary`] for lists, [`Conversation`] for the model, and [`wire`] for clients.

mod access;
mod action;
mod agenda;
mod assessment;
mod budget;
mod compaction;
pub mod comparison;
mod content;
mod conversation;
mod delegation;
mod event;
mod files;
mod guidance;
mod injection;
mod lending;
mod login;
pub mod machine;
pub mod mcp;
mod metadata;
mod mode;
mod permissions;
mod planning;
pub mod policy;
pub mod prompt;
mod recent;
mod rules;
mod settings;
mod shell;
mod state;
mod summary;
mod terminal;
mod turn_state;
pub mod wire;

pub use access::*;
pub use action::*;
pub use agenda::*;
pub use assessment::*;
pub use budget::*;
pub use compaction::*;
pub use content::*;
pub use conversation::Conversation;
pub use delegation::*;
pub use event::*;
pub use files::*;
pub use guidance::*;
pub use injection::*;
pub use lending::*;
pub use login::*;
pub use metadata::*;
pub use mode::*;
pub use permissions::*;
pub use planning::*;
pub use recent::Recent;
pub use rookery_protocol::{ComparisonId, ItemId, Text, ThreadId, TurnId};
pub use rules::*;
pub use settings::*;
pub use state::*;
pub use summary::*;
pub use terminal::*;
pub use turn_state::*;
