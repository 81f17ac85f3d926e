//! What clients ask of a thread's actor.

use std::sync::Arc;

use rookery_config::Config;
use rookery_domain::{
    Budget, ComparisonId, Json, Seq, SettingsChange, ThreadId, ThreadState, TurnId, UserMessage, comparison::Promotion,
    machine::Prompts, policy,
};
use rookery_protocol::TurnsPageOptions;

use crate::{Peer, Reply, loaded::Loaded, purse::Purse};

pub struct Request {
    pub caller: Caller,
    pub command: Command,
}

/// Who asks, and the way to answer them.
#[derive(Clone)]
pub struct Caller {
    pub peer: Arc<Peer>,
    pub reply: Reply,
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
    Agenda(Box<crate::AgendaCommand>),
    Annotate(Box<rookery_domain::MetadataChange>),
    Inject(Arc<[rookery_domain::Injection]>),
    Configure(Box<SettingsChange>, Arc<Config>),
    Archive,
    Unarchive,
    Revert {
        before: TurnId,
        restore_files: bool,
    },
    UndoRestore,
    Compact(Arc<Config>),
    Terminals(crate::TerminalRequest),
    /// A keeper takes up parked work.
    Recall(Arc<Config>),
    Delete,
    /// Answers once no turn is at work.
    AwaitRest,
    Errand(Box<Errand>),
    Link(ComparisonId),
    Unlink {
        comparison: ComparisonId,
        promoted: Option<Box<Promotion>>,
    },
}

/// What a parent asks of a sub-agent or a variant.
pub struct Errand {
    pub guardian: ThreadId,
    pub rights: SettingsChange,
    pub purses: Vec<Arc<Purse>>,
    pub task: Task,
}

pub enum Task {
    Prompt(Box<Prompt>),
    Continue(Arc<Config>),
    /// Interrupts its turn, and those of its sub-agents.
    Halt,
    HaltAgents,
    TakeRights,
}

impl Errand {
    /// A sub-agent gets its parent's present rights with every errand.
    pub fn for_agent(parent: &Loaded, state: &ThreadState, isolated: bool, task: Task) -> Command {
        let settings = policy::bounds_of_agents(state);
        let (guardian, purses) = (parent.id(), parent.purses.lock().all().cloned().collect());
        let rights = SettingsChange { cwd: (!isolated).then(|| settings.cwd.clone()), ..settings.rights() };
        Command::Errand(Box::new(Self { guardian, rights, purses, task }))
    }

    pub fn for_variant(guardian: ThreadId, purse: Option<Arc<Purse>>, task: Task) -> Command {
        Command::Errand(Box::new(Self {
            guardian,
            rights: SettingsChange::default(),
            purses: purse.into_iter().collect(),
            task,
        }))
    }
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
    pub budget: Option<Budget>,
    /// Warnings to follow the answer.
    pub notes: Vec<String>,
    /// Says where its instruction files are.
    pub config: Option<Arc<Config>>,
    /// What to continue a parked turn with. Without it, the turn stays parked.
    pub continue_with: Option<Arc<Config>>,
}

/// A message for the model.
pub struct Prompt {
    pub purpose: Purpose,
    pub message: Arc<UserMessage>,
    pub context: Option<rookery_domain::Context>,
    pub change: SettingsChange,
    pub output_schema: Option<Json>,
    pub budget: Option<Budget>,
    pub config: Arc<Config>,
}

#[derive(Clone)]
pub enum Purpose {
    /// Starts a turn, or steers the one that is running.
    Turn,
    Steer {
        expected_turn: String,
    },
    Review {
        subject: rookery_domain::Text,
    },
}

impl Prompt {
    pub fn plain(message: Arc<UserMessage>, config: Arc<Config>) -> Box<Self> {
        Box::new(Self {
            purpose: Purpose::Turn,
            message,
            context: None,
            change: SettingsChange::default(),
            output_schema: None,
            budget: None,
            config,
        })
    }
}
