//! What clients ask of a thread's actor.

use std::sync::Arc;

use rookery_config::Config;
use rookery_domain::{Json, Seq, SettingsChange, TurnId, UserMessage, machine::Prompts};
use rookery_protocol::TurnsPageOptions;

use crate::{Peer, Reply};

pub struct Request {
    pub peer: Arc<Peer>,
    pub reply: Reply,
    pub command: Command,
}

pub enum Command {
    Open(Box<Open>),
    Prompt(Box<Prompt>),
    Interrupt {
        turn: String,
    },
    /// Answers once no turn is stopping.
    AwaitStop,
    Name(String),
    Archive,
    Unarchive,
    Revert {
        before: TurnId,
    },
    Delete,
}

/// Describes the thread and subscribes to it: the last step of starting, forking and resuming.
#[derive(Default)]
pub struct Open {
    pub is_new: bool,
    pub change: SettingsChange,
    pub prompts: Prompts,
    pub include_turns: bool,
    pub initial_page: Option<TurnsPageOptions>,
    pub after_seq: Option<Seq>,
    /// What to continue a parked turn with. Without it, the turn stays parked.
    pub continue_with: Option<Arc<Config>>,
}

/// `turn/start` or `turn/steer`.
pub struct Prompt {
    pub message: Arc<UserMessage>,
    /// The turn that `turn/steer` expects.
    pub steers: Option<String>,
    pub change: SettingsChange,
    pub output_schema: Option<Json>,
    pub config: Arc<Config>,
}
