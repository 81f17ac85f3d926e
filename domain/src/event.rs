//! The log's vocabulary. These types are the stored format: a change must still read what was written before.

use std::{fmt, sync::Arc};

use serde::{Deserialize, Serialize};

use crate::{
    Action, AgentMessage, Budget, Checklist, Checkpoint, Closure, Compaction, ComparisonId, FileSpan, ItemId, Json,
    Lender, LentTool, Meter, Outcome, Reasoning, Recorded, Settings, Summary, Terminal, TerminalId, Text, ThreadId,
    ToolCall, ToolSpec, TurnError, TurnId, Usage, UserMessage, comparison, content::is_zero, policy::Grant,
};

/// An event, with its place in a thread's log.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Record {
    pub seq: Seq,
    pub at: Millis,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub turn: Option<TurnId>,
    pub event: Event,
}

/// A position in a thread's log. It only grows, and skips what a revert or a fork left behind.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Seq(pub u64);

impl Seq {
    pub fn next(self) -> Self {
        Self(self.0.saturating_add(1))
    }

    pub fn previous(self) -> Self {
        Self(self.0.saturating_sub(1))
    }
}

impl fmt::Display for Seq {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(formatter)
    }
}

/// Unix time in milliseconds.
pub type Millis = u64;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Event {
    /// The first event of every segment. It says all that lists need, since what came before may be another thread's.
    Opened {
        cause: Opening,
        summary: Box<Summary>,
    },
    Configured(Arc<Settings>),
    /// The settings under which they were given no longer hold.
    GrantsRevoked,
    /// The system prompt.
    Instructed(Text),
    /// The app's own instructions.
    Briefed(Text),
    Equipped(Arc<[ToolSpec]>),
    /// These take the place of what this lender lent before.
    Lent {
        lender: Lender,
        tools: Arc<[LentTool]>,
    },
    Named(String),
    Archived,
    Unarchived,
    Annotated(Box<crate::Metadata>),
    Injected(Arc<[crate::Injection]>),
    /// For the thread and its sub-agents together.
    Budgeted(Budget),
    /// What the thread has spent so far.
    Metered(Meter),
    /// The thread is to be reverted to before this turn, once the files are restored.
    Rewinding(TurnId),
    /// A rewind is about to make this change, which can be undone.
    FilesRestored(FileSpan),
    /// This comparison parks and continues with the thread.
    Linked(ComparisonId),
    Unlinked {
        comparison: ComparisonId,
        promoted: Option<Box<comparison::Promotion>>,
    },
    /// The only event in a comparison's own log, besides its opening.
    Comparison(comparison::Event),

    /// Joins the queue at its end, or takes the place of the one with its id.
    Enqueued(Box<crate::Submission>),
    Dequeued(crate::SubmissionId),
    Reordered(Vec<crate::SubmissionId>),
    AgendaHeld(bool),
    /// The tools are on offer until the goal is cleared.
    GoalStated {
        objective: Text,
        tools: Arc<[ToolSpec]>,
    },
    GoalUpdated(Box<crate::Goal>),
    GoalCleared,
    /// Opens a turn in place of a message.
    GoalPursued {
        tokens_left: Option<u64>,
    },

    TurnStarted {
        #[serde(default, skip_serializing_if = "Option::is_none")]
        output_schema: Option<Json>,
    },
    /// The word on this topic from now on. Without a guide there is none.
    Guided {
        topic: crate::Topic,
        guide: Option<crate::Guide>,
    },
    UserSaid(Arc<UserMessage>),
    /// Input that steers the turn. It waits for the end of the current step.
    InputQueued(Arc<UserMessage>),
    InputDelivered {
        queued: Seq,
    },

    // A response's parts count for the model only once `ModelFinished` follows.
    AgentSaid {
        message: AgentMessage,
        started_at: Millis,
    },
    AgentThought {
        reasoning: Reasoning,
        started_at: Millis,
    },
    ToolCalled(Arc<ToolCall>),
    Searched(Arc<crate::Search>),
    ModelFinished(Option<Spend>),
    /// About how many tokens the history takes, where the provider counted none.
    Estimated(u64),
    ModelFailed {
        error: TurnError,
        will_retry: bool,
    },

    CompactionRequested,
    CompactionStarted {
        item: ItemId,
        overflowed: bool,
    },
    /// The tokens of a compaction's or an assessment's call, and about how large it leaves the context.
    Spent(Spend),
    /// Without a result, the turn ended first.
    CompactionEnded {
        item: ItemId,
        result: Option<Box<Compaction>>,
    },

    /// What a call turned out to mean, here and now.
    ToolPlanned {
        item: ItemId,
        action: Arc<Action>,
    },
    ApprovalRequested {
        item: ItemId,
        confined: bool,
    },
    /// A model is asked in the user's place.
    AssessmentBegan {
        case: crate::Case,
        confined: bool,
    },
    Assessed {
        case: crate::Case,
        assessment: crate::Assessment,
    },
    Granted(Grant),
    /// Those that were for one turn.
    PermitsLapsed,
    /// It may run once the files are recorded.
    ToolCleared {
        item: ItemId,
        confined: bool,
    },
    /// The files before a turn first changes them, and again after it has been parked.
    FilesBefore(Recorded),
    /// The files when it ends or parks.
    FilesAfter(Recorded),
    /// This other thread, or comparison, may have changed the files in between.
    FolderShared(ThreadId),
    /// The intent to run. It is on disk before the tool starts, so no crash can make it run twice.
    ToolStarted {
        item: ItemId,
    },
    /// A call that was never planned was never shown to the client.
    ToolFinished {
        item: ItemId,
        planned: Option<Seq>,
        outcome: Outcome,
    },

    /// It counts from the intent on, until a call's result tells of its end.
    TerminalOpened(Box<Terminal>),
    /// These ended with no call to tell of it.
    TerminalsClosed {
        terminals: Vec<TerminalId>,
        why: Closure,
    },

    ChecklistUpdated(Box<Checklist>),
    ReviewStarted {
        item: ItemId,
        subject: Text,
    },
    /// Without an answer, it was cut short.
    ReviewEnded {
        item: ItemId,
        answer: Option<Seq>,
    },

    TurnBudgeted(Budget),
    /// The turn is stopped, and fails with this.
    BudgetSpent(TurnError),
    /// The turn waits for its running tools to stop.
    TurnStopping(StopReason),
    TurnParked {
        since: Millis,
    },
    TurnContinued {
        started_at: Millis,
    },
    TurnEnded {
        ending: Ending,
        started_at: Millis,
        answer: Option<Seq>,
    },
}

impl Ending {
    /// Whether the turn's sub-agents are to stop too.
    pub fn stops_agents(&self) -> bool {
        matches!(self, Self::Interrupted | Self::Failed(TurnError { kind: crate::ErrorKind::BudgetSpent, .. }))
    }
}

impl Event {
    /// About how many tokens it adds to what the model is sent, if the provider's last count cannot have covered it.
    pub fn uncounted_tokens(&self) -> u64 {
        let text = |part: &crate::Part| match part {
            crate::Part::Text { text, .. } | crate::Part::SkillText(text) => text.len(),
            _ => 0,
        };
        let bytes = match self {
            Self::UserSaid(message) | Self::InputQueued(message) => message.parts.iter().map(text).sum(),
            Self::Injected(all) => all.iter().map(crate::Injection::text_bytes).sum(),
            Self::Guided { guide: Some(guide), .. } => guide.text.len(),
            Self::ToolFinished {
                outcome: Outcome::Exited(crate::Exit { output, .. }) | Outcome::Yielded(crate::Yield { output, .. }),
                ..
            } => output.len().min(crate::DEFAULT_OUTPUT_TOKENS * crate::BYTES_PER_TOKEN),
            Self::ToolFinished { outcome: Outcome::Returned(it), .. } => it.texts().map(|text| text.len()).sum(),
            _ => 0,
        };
        (bytes / crate::BYTES_PER_TOKEN) as u64
    }

    /// The earlier event that holds content which this one shows, so that the content is stored once.
    pub fn referent(&self) -> Option<Seq> {
        match self {
            Self::InputDelivered { queued } => Some(*queued),
            Self::GoalUpdated(goal) => Some(goal.objective),
            Self::ToolFinished { planned, .. } => *planned,
            Self::AssessmentBegan { case, .. } | Self::Assessed { case, .. } => Some(case.planned),
            Self::TurnEnded { answer, .. } | Self::ReviewEnded { answer, .. } => *answer,
            _ => None,
        }
    }

    /// What must be kept for as long as this event is.
    pub fn checkpoints(&self) -> Vec<&Checkpoint> {
        match self {
            Self::FilesBefore(Ok(files)) | Self::FilesAfter(Ok(files)) => vec![files],
            Self::FilesRestored(span) => vec![&span.before, &span.after],
            Self::Unlinked { promoted: Some(promotion), .. } => vec![&promotion.span.before],
            Self::Comparison(event) => event.checkpoints(),
            _ => Vec::new(),
        }
    }

    pub fn user_message(&self) -> Option<&Arc<UserMessage>> {
        match self {
            Self::UserSaid(message) | Self::InputQueued(message) => Some(message),
            _ => None,
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Opening {
    Started,
    Forked,
    Reverted,
    /// The log is a comparison's.
    Compared,
}

/// The tokens of one response, and of the thread so far.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Spend {
    pub last: Usage,
    pub total: Usage,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub context_window: Option<u64>,
    /// How much of that the history now takes.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub context: u64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum StopReason {
    Interrupt,
    Park,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ending {
    Completed,
    Interrupted,
    Failed(TurnError),
}
