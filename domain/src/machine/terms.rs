//! What goes into a decision, and what comes out.

use std::{path::Path, sync::Arc, time::Duration};

use super::Prompts;
use crate::{
    Action, Attempt, Budget, Caps, Closure, Command, Compacting, Compaction, ComparisonId, FileSpan, ItemId, Json,
    Meter, Millis, Outcome, Output, Record, Recorded, Settings, StopReason, TerminalId, Text, ThreadId, ThreadState,
    ToolCall, TurnError, TurnId, Usage, UserMessage, comparison::Promotion, policy::Answer,
};

#[derive(Debug, Clone)]
pub enum Input {
    Configure {
        settings: Settings,
        prompts: Prompts,
    },
    /// The app's words on the collaboration mode, which may be none.
    GuideMode(Text),
    Name(String),
    Agenda(super::AgendaInput),
    Annotate(Box<crate::Metadata>),
    Inject(Arc<[crate::Injection]>),
    Archive {
        archived: bool,
    },
    /// Starts a turn under this id, or steers the one that is running.
    Prompt {
        turn: TurnId,
        message: Arc<UserMessage>,
        guidance: crate::Guidance,
        output_schema: Option<Json>,
        settings: Settings,
        /// For a turn that this starts.
        budget: Budget,
    },
    /// Starts a turn that only looks.
    Review {
        turn: TurnId,
        subject: Text,
        message: Arc<UserMessage>,
        guidance: crate::Guidance,
        settings: Settings,
        budget: Budget,
    },
    /// Starts a turn under this id, unless there is one.
    Compact {
        turn: TurnId,
    },
    /// Starts a turn under this id, unless there is one.
    RunForUser {
        turn: TurnId,
        item: ItemId,
        command: Box<Command>,
    },
    CloseTerminals {
        terminals: Vec<TerminalId>,
        why: Closure,
    },
    Compacted {
        attempt: Attempt,
        compaction: Box<Compaction>,
        usage: Option<Usage>,
        /// About how many tokens are left.
        context: u64,
    },
    /// The caller gives this once [`time_left`](super::time_left) is zero.
    OutOfTime {
        partial: Vec<Streamed>,
    },
    /// A revert gives back nothing that was spent, so the meter is carried over it.
    Budget {
        budget: Option<Budget>,
        meter: Meter,
    },
    Steer {
        expected: String,
        message: Arc<UserMessage>,
        guidance: crate::Guidance,
    },
    /// `partial` is what clients have seen of the response in flight.
    Stop {
        reason: StopReason,
        partial: Vec<Streamed>,
    },
    /// Whatever ran the turn died, at about `since`.
    Recover {
        since: Millis,
        partial: Vec<Streamed>,
    },
    /// Takes up a parked turn.
    Continue,
    ModelOutput {
        attempt: Attempt,
        outputs: Vec<Streamed>,
        progress: Progress,
    },
    ModelFailed {
        attempt: Attempt,
        partial: Vec<Streamed>,
        error: TurnError,
        retry_in: Option<Duration>,
    },
    /// The model may be called now. `tools` are those of the MCP servers, if they have changed.
    Borrowed {
        attempt: Attempt,
        tools: Option<Arc<[crate::LentTool]>>,
    },
    Planned {
        attempt: Attempt,
        item: ItemId,
        plan: Result<Action, String>,
    },
    Answered {
        item: ItemId,
        answer: Answer,
    },
    Assessed {
        attempt: Attempt,
        item: ItemId,
        assessment: crate::Assessment,
        usage: Option<Usage>,
        /// Of its tokens, in case the provider counted none.
        estimate: u64,
    },
    ToolDone {
        item: ItemId,
        outcome: Outcome,
    },
    FilesBefore {
        attempt: Attempt,
        files: Recorded,
    },
    /// The caller gives this before any input that would end or park a turn whose files are tracked.
    FilesAfter(Recorded),
    FolderShared {
        turn: TurnId,
        with: ThreadId,
    },
    Restoring {
        span: FileSpan,
        /// The turn to revert afterwards.
        before: Option<TurnId>,
    },
    Link(ComparisonId),
    Unlink {
        comparison: ComparisonId,
        promoted: Option<Box<Promotion>>,
    },
}

#[derive(Debug, Clone, PartialEq)]
pub enum Edit {
    Patch(Text),
    /// The work of this isolated sub-agent.
    Merge(ThreadId),
}

#[derive(Debug, Clone, PartialEq)]
pub struct Streamed {
    pub output: Output,
    pub started_at: Millis,
}

#[derive(Debug, Clone, Copy)]
pub enum Progress {
    Streaming,
    Finished(Option<Usage>),
    /// It has finished, and the provider counted no tokens. This is an estimate of them.
    Uncounted(u64),
}

/// What the world looks like at the moment of a decision.
#[derive(Debug, Clone, Copy)]
pub struct Facts<'a> {
    pub now: Millis,
    pub shell: &'a Path,
    pub can_sandbox: bool,
    pub rules: &'a [crate::Rule],
    /// How long a parked turn is worth continuing.
    pub continue_within: Duration,
    pub keeps_checkpoints: bool,
    /// The thread's id, and how many sub-agents it may have open, if it may have any.
    pub delegating: Option<(ThreadId, usize)>,
    /// What is left of the budgets that it shares with others.
    pub caps: Caps,
    /// The model's, as far as that is known.
    pub context_window: Option<u64>,
    /// The user's own limit on the context.
    pub compact_at: Option<u64>,
}

#[derive(Debug)]
pub struct Decision {
    pub records: Vec<Record>,
    /// The old state with those records applied.
    pub state: ThreadState,
    pub effects: Vec<Effect>,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Effect {
    CallModel {
        attempt: Attempt,
        after: Duration,
    },
    Compact {
        attempt: Attempt,
        after: Duration,
        compacting: Compacting,
    },
    PlanPatch {
        attempt: Attempt,
        item: ItemId,
        edit: Edit,
    },
    /// Finds the borrowed tool that a call names.
    LookUp {
        attempt: Attempt,
        call: Arc<ToolCall>,
    },
    PlanPermissions {
        attempt: Attempt,
        item: ItemId,
        request: crate::PermissionRequest,
    },
    Assess {
        attempt: Attempt,
        item: ItemId,
        action: Arc<Action>,
        confined: bool,
    },
    /// Makes a rule of it, for all of the user's threads.
    RememberPrefix {
        words: Vec<String>,
        confined: bool,
    },
    Checkpoint {
        attempt: Attempt,
    },
    Ask {
        item: ItemId,
        action: Arc<Action>,
        confined: bool,
    },
    RunTool {
        item: ItemId,
        input: Text,
        action: Arc<Action>,
        confined: bool,
    },
    /// Ends the model call and the commands. Each running tool still reports how it ended.
    StopWork,
}

/// A request that the thread's state does not allow. Clients match some of these texts.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub enum Refusal {
    #[error("no active turn to {0}")]
    NoActiveTurn(&'static str),
    #[error("expected active turn id {given:.80} but found {actual}")]
    WrongTurn { given: String, actual: TurnId },
    #[error("the thread is archived: call thread/unarchive first")]
    Archived,
    #[error("the {0} cannot change while a turn is running: interrupt it first")]
    InUse(&'static str),
    #[error("{0} messages already wait for this turn: let it take them first")]
    TooMuchInput(usize),
    #[error("the thread's turn is parked: continue or interrupt it first")]
    Parked,
    #[error("{0} shell commands are running in this thread already")]
    TooManyCommands(usize),
    #[error("the thread has no goal: give an `objective`")]
    NoGoal,
    #[error("a sub-agent works for its parent, so it takes neither a goal nor a queue")]
    SubAgent,
    #[error("the queue is full: it takes {messages} messages, and {mib} MiB in all")]
    QueueFull { messages: usize, mib: usize },
    #[error("`queuedSubmissionIds` must name every queued submission once: list the queue again")]
    NotTheQueue,
    #[error("the thread has no conversation to compact yet")]
    NothingToCompact,
    #[error("a review needs a turn of its own: wait for the running one, or interrupt it")]
    NoRoomForReview,
}
