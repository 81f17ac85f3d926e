//! The supervision tree and the feeds. This crate knows no transport: a client is a [`Peer`] with an [`Outbox`].
//!
//! ```text
//! supervisor       restarts a thread from its log, and quarantines one that keeps failing
//! ├── thread       decides, commits, notifies, and then starts the effects
//! │   ├── model call
//! │   ├── terminal     outlasts calls and turns
//! │   └── tool execution, one actor each
//! ├── MCP server   started on first use, shared by threads, restarted after a crash
//! └── comparison   its variants are threads like any other
//!     └── the preparing, awaiting or checking of a variant
//! ```

mod activity;
mod agenda;
mod agents;
mod board;
mod branching;
mod comparison;
mod creating;
mod deleting;
mod ebb;
pub mod faults;
mod feed;
mod files;
mod folders;
mod gc;
mod heartbeat;
mod kept;
mod loaded;
mod mcp;
mod outbox;
mod peer;
mod purse;
mod questions;
mod registry;
mod reply;
mod request;
mod scheduler;
mod services;
mod settings;
mod supervisor;
mod tally;
mod thread;
mod transcripts;
mod views;
mod work;

pub use agents::{Agents, Census};
pub use board::BoardWatch;
pub use branching::{Cut, news as new_prompts};
pub use comparison::{Compare, ComparisonCommand};
pub use creating::{Fork, Made};
pub use mcp::{FIRST_TURN_PATIENCE, Lease, McpServer};
pub use outbox::Outbox;
pub use peer::{Peer, Standing};
pub use questions::Questions;
pub use reply::Reply;
pub use request::{Caller, Command, Open, Prompt, Purpose, Request};
pub use settings::{changed as changed_settings, check_folder};
pub use thread::{AgendaCommand, TerminalRequest};
