//! What the state machine knows of an unfinished turn. It is never stored, only replayed.

use std::{mem, sync::Arc};

use crate::{
    Action, Budget, Checkpoint, Delegation, ErrorKind, Event, FileSpan, ItemId, Json, Meter, Millis, Order, Record,
    Seq, StopReason, ToolCall, TurnError, TurnId,
};

#[derive(Debug, Clone, PartialEq)]
pub struct ActiveTurn {
    pub id: TurnId,
    pub started_at: Millis,
    pub phase: Phase,
    /// Tells the current step's results from those of a step that was given up.
    pub attempt: Attempt,
    /// Failed model calls since the last good one.
    pub failures: u32,
    pub output_schema: Option<Json>,
    /// The calls of the response that is still streaming.
    proposed: Vec<Arc<ToolCall>>,
    /// The calls that have no result yet. The model is called when there are none.
    pub calls: Vec<OpenCall>,
    /// The user's own, each with its plan. The turn does not end before they do.
    pub user_commands: Vec<(ItemId, Seq)>,
    pub queued_input: Vec<Seq>,
    pub answer: Option<Seq>,
    pub tracking: Tracking,
    /// What the turn changed before each time that it was parked.
    pub spans: Vec<FileSpan>,
    pub shares_folder: bool,
    /// Whether the model has yet to see a message or a result.
    pub owes_answer: bool,
    /// The response so far ends with a search, as when the provider pauses a long run of them.
    is_searching: bool,
    pub is_review: bool,
    pub has_response: bool,
    pub wants_compaction: bool,
    pub compacting: Option<Compacting>,
    /// No response has come since the last compaction, so another would not help.
    pub is_compact: bool,
    /// With the meter's reading at the turn's start.
    pub budget: Option<Box<(Budget, Meter)>>,
    /// The meter counts the coming model call already.
    pub is_paid: bool,
    /// Up to when the meter covers the turn's time.
    pub metered_at: Millis,
    pub overrun: Option<Box<TurnError>>,
    pub pursuit: crate::Pursuit,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Compacting {
    pub item: ItemId,
    pub through: Seq,
    /// The provider has refused the history as too long.
    pub overflowed: bool,
}

/// Whether the files have been recorded since the turn started or continued.
#[derive(Debug, Clone, PartialEq)]
pub enum Tracking {
    Off,
    Since(Checkpoint),
    Failed,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Phase {
    Running,
    Stopping(StopReason),
    Parked { since: Millis },
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Attempt(Seq);

#[derive(Debug, Clone, PartialEq)]
pub struct OpenCall {
    pub call: Arc<ToolCall>,
    pub plan: Option<(Seq, Arc<Action>)>,
    pub stage: Stage,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Stage {
    Queued,
    AwaitingApproval { confined: bool },
    UnderAssessment { confined: bool },
    Cleared { confined: bool },
    Running,
}

impl OpenCall {
    /// Whether it has started something that must be waited for, and never be started again.
    pub fn is_under_way(&self) -> bool {
        self.stage == Stage::Running && !self.plan.as_ref().is_some_and(|(_, action)| action.is_repeatable())
    }

    pub fn awaits_user(&self) -> bool {
        self.stage == Stage::Running && self.plan.as_ref().is_some_and(|(_, it)| matches!(**it, Action::Inquiry(_)))
    }

    pub(crate) fn order(&self) -> Option<&Order> {
        match self.plan.as_ref().map(|(_, action)| &**action) {
            Some(Action::Delegation(Delegation { order, .. })) => Some(order),
            _ => None,
        }
    }
}

impl ActiveTurn {
    pub(crate) fn new(id: TurnId, start: &Record, output_schema: Option<Json>) -> Self {
        Self {
            id,
            started_at: start.at,
            phase: Phase::Running,
            attempt: Attempt(start.seq),
            failures: 0,
            output_schema,
            proposed: Vec::new(),
            calls: Vec::new(),
            user_commands: Vec::new(),
            queued_input: Vec::new(),
            answer: None,
            tracking: Tracking::Off,
            spans: Vec::new(),
            shares_folder: false,
            owes_answer: false,
            is_searching: false,
            is_review: false,
            has_response: false,
            wants_compaction: false,
            compacting: None,
            is_compact: false,
            budget: None,
            is_paid: false,
            metered_at: start.at,
            overrun: None,
            pursuit: <_>::default(),
        }
    }

    pub(crate) fn apply(&mut self, record: &Record) {
        self.pursuit.apply(record, &self.calls);
        match &record.event {
            Event::InputQueued(_) => self.queued_input.push(record.seq),
            Event::UserSaid(_) | Event::GoalPursued { .. } => self.owes_answer = true,
            Event::InputDelivered { queued } => {
                self.queued_input.retain(|seq| seq != queued);
                self.owes_answer = true;
            }
            Event::CompactionRequested => self.wants_compaction = self.compacting.is_none(),
            Event::CompactionStarted { item, overflowed } => {
                self.compacting = Some(Compacting { item: *item, through: record.seq, overflowed: *overflowed });
                self.wants_compaction = false;
            }
            Event::CompactionEnded { .. } => {
                (self.compacting, self.is_compact, self.is_paid) = (None, true, false);
                self.begin_attempt(record, 0);
            }
            Event::Metered(_) => self.metered_at = record.at,
            Event::BudgetSpent(reason) => self.overrun = Some(Box::new(reason.clone())),
            Event::AgentSaid { .. } => (self.answer, self.is_searching) = (Some(record.seq), false),
            Event::Searched(_) => self.is_searching = true,
            Event::ReviewStarted { .. } => self.is_review = true,
            Event::ToolCalled(call) => self.proposed.push(call.clone()),
            Event::ModelFinished(_) => {
                let open = |call| OpenCall { call, plan: None, stage: Stage::Queued };
                self.calls = self.proposed.drain(..).map(open).collect();
                self.is_paid = false;
                self.owes_answer = self.is_searching || !self.calls.is_empty();
                (self.has_response, self.is_compact) = (true, false);
                self.begin_attempt(record, 0);
            }
            // A rate limit is waited out, however often it comes.
            Event::ModelFailed { error, .. } => {
                self.begin_attempt(record, self.failures + u32::from(error.kind != ErrorKind::RateLimited))
            }
            Event::ToolPlanned { item, action } if matches!(&**action, Action::Command(it) if it.by_user) => {
                self.user_commands.push((*item, record.seq));
            }
            Event::ToolPlanned { item, action } => {
                self.update(*item, |open| open.plan = Some((record.seq, action.clone())));
            }
            Event::ApprovalRequested { item, confined } => {
                self.update(*item, |open| open.stage = Stage::AwaitingApproval { confined: *confined });
            }
            Event::AssessmentBegan { case, confined } => {
                // The call that was just counted is not the agent's next.
                self.is_paid = false;
                self.update(case.item, |open| open.stage = Stage::UnderAssessment { confined: *confined });
            }
            Event::Assessed { case, .. } => self.update(case.item, |open| open.stage = Stage::Queued),
            Event::ToolCleared { item, confined } => {
                self.update(*item, |open| open.stage = Stage::Cleared { confined: *confined });
            }
            Event::FilesBefore(files) => self.tracking = files.clone().map_or(Tracking::Failed, Tracking::Since),
            Event::FilesAfter(files) => {
                if let (Tracking::Since(before), Ok(after)) = (mem::replace(&mut self.tracking, Tracking::Off), files) {
                    self.spans.push(FileSpan { before, after: after.clone() });
                }
            }
            Event::FolderShared(_) => self.shares_folder = true,
            Event::ToolStarted { item } => self.update(*item, |open| open.stage = Stage::Running),
            Event::ToolFinished { item, .. } => {
                self.calls.retain(|open| open.call.id != *item);
                self.user_commands.retain(|(running, _)| running != item);
            }
            Event::TurnStopping(reason) => self.phase = Phase::Stopping(*reason),
            Event::TurnParked { since } => self.phase = Phase::Parked { since: *since },
            Event::TurnContinued { .. } => {
                (self.phase, self.metered_at) = (Phase::Running, record.at);
                // Files and settings may have changed meanwhile, so what has not run is planned and judged again.
                self.calls.iter_mut().for_each(|open| open.stage = Stage::Queued);
                self.begin_attempt(record, 0);
            }
            _ => {}
        }
    }

    fn begin_attempt(&mut self, record: &Record, failures: u32) {
        (self.attempt, self.failures) = (Attempt(record.seq), failures);
        self.proposed.clear();
        self.is_searching = false;
    }

    fn update(&mut self, item: ItemId, change: impl FnOnce(&mut OpenCall)) {
        if let Some(open) = self.calls.iter_mut().find(|open| open.call.id == item) {
            change(open);
        }
    }
}
