//! The supervision tree and the feeds. This crate knows no transport: a client is a [`Peer`] with an [`Outbox`].
//!
//! ```text
//! supervisor       restarts a thread from its log, and quarantines one that keeps failing
//! └── thread       decides, commits, notifies, and then starts the effects
//!     ├── model call
//!     └── tool execution, one actor each
//! ```

mod agents;
mod branching;
pub mod faults;
mod feed;
mod heartbeat;
mod loaded;
mod outbox;
mod peer;
mod registry;
mod reply;
mod request;
mod scheduler;
mod services;
mod supervisor;
mod thread;
mod transcripts;
mod views;
mod work;

pub use agents::{Agents, Census};
pub use branching::{Cut, Fork};
pub use outbox::Outbox;
pub use peer::Peer;
pub use reply::Reply;
pub use request::{Command, Open, Prompt, Request};
pub use views::check_folder;
