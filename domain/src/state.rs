//! What the state machine knows of a thread. It holds no history, so its size does not grow with the log.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::{
    Action, Event, ItemId, Json, Millis, Opening, Record, Seq, Settings, StopReason, ThreadId, ToolCall, TurnId, Usage,
    policy::Grant,
};

/// Between turns this is also the stored snapshot.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ThreadState {
    pub seq: Seq,
    pub at: Millis,
    /// Where the thread's own segment starts, and why.
    pub opened: (Seq, Opening),
    /// The first thread of this family. Forks share its prompt cache.
    pub root: ThreadId,
    pub settings: Arc<Settings>,
    /// The events that set the system prompt and the app's instructions.
    pub instructed: Option<Seq>,
    pub briefed: Option<Seq>,
    pub usage: Usage,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub grants: Vec<Grant>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub archived: bool,
    #[serde(skip)]
    pub turn: Option<ActiveTurn>,
}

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
    pub queued_input: Vec<Seq>,
    pub answer: Option<Seq>,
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
    Running,
}

impl ThreadState {
    /// The state after a log's first record, if that is one.
    pub fn first(record: &Record) -> Option<Self> {
        let Event::Opened { cause, summary } = &record.event else { return None };
        Some(Self {
            seq: record.seq,
            at: record.at,
            opened: (record.seq, *cause),
            root: summary.id,
            settings: summary.settings.clone(),
            instructed: None,
            briefed: None,
            usage: Usage::default(),
            grants: Vec::new(),
            archived: false,
            turn: None,
        })
    }

    /// One step of a replay, which starts from a snapshot or from nothing.
    pub fn fold(state: &mut Option<Self>, record: &Record) {
        match state {
            Some(state) => state.apply(record),
            None => *state = Self::first(record),
        }
    }

    /// The only thing that changes a thread's state.
    pub fn apply(&mut self, record: &Record) {
        (self.seq, self.at) = (record.seq, record.at);
        match &record.event {
            Event::Opened { cause, summary } => {
                self.opened = (record.seq, *cause);
                self.settings = summary.settings.clone();
                self.archived = summary.archived;
                if *cause == Opening::Forked {
                    self.grants.clear();
                }
            }
            Event::Configured(settings) => self.settings = settings.clone(),
            Event::Instructed(_) => self.instructed = Some(record.seq),
            Event::Briefed(_) => self.briefed = Some(record.seq),
            Event::Archived => self.archived = true,
            Event::Unarchived => self.archived = false,
            Event::Granted(grant) => self.grants.push(grant.clone()),
            Event::ModelFinished(Some(spend)) => self.usage = spend.total,
            Event::TurnStarted { output_schema } => {
                self.turn = record.turn.map(|id| ActiveTurn::new(id, record, output_schema.clone()));
            }
            Event::TurnEnded { .. } => self.turn = None,
            _ => {}
        }
        if let Some(turn) = &mut self.turn {
            turn.apply(record);
        }
    }

    pub fn phase(&self) -> Option<Phase> {
        self.turn.as_ref().map(|turn| turn.phase)
    }

    /// Whether a turn is at work, as opposed to absent or parked.
    pub fn is_busy(&self) -> bool {
        matches!(self.phase(), Some(Phase::Running | Phase::Stopping(_)))
    }

    /// Whether a result of this attempt is still wanted.
    pub fn expects(&self, attempt: Attempt) -> bool {
        self.turn.as_ref().is_some_and(|turn| turn.phase == Phase::Running && turn.attempt == attempt)
    }

    pub fn call(&self, item: ItemId) -> Option<&OpenCall> {
        self.turn.as_ref()?.calls.iter().find(|open| open.call.id == item)
    }

    pub fn awaits_approval(&self, item: ItemId) -> bool {
        self.phase() == Some(Phase::Running)
            && self.call(item).is_some_and(|open| matches!(open.stage, Stage::AwaitingApproval { .. }))
    }
}

impl ActiveTurn {
    fn new(id: TurnId, start: &Record, output_schema: Option<Json>) -> Self {
        Self {
            id,
            started_at: start.at,
            phase: Phase::Running,
            attempt: Attempt(start.seq),
            failures: 0,
            output_schema,
            proposed: Vec::new(),
            calls: Vec::new(),
            queued_input: Vec::new(),
            answer: None,
        }
    }

    fn apply(&mut self, record: &Record) {
        match &record.event {
            Event::InputQueued(_) => self.queued_input.push(record.seq),
            Event::InputDelivered { queued } => self.queued_input.retain(|seq| seq != queued),
            Event::AgentSaid { .. } => self.answer = Some(record.seq),
            Event::ToolCalled(call) => self.proposed.push(call.clone()),
            Event::ModelFinished(_) => {
                let open = |call| OpenCall { call, plan: None, stage: Stage::Queued };
                self.calls = self.proposed.drain(..).map(open).collect();
                self.begin_attempt(record, 0);
            }
            Event::ModelFailed { .. } => self.begin_attempt(record, self.failures + 1),
            Event::ToolPlanned { item, action } => {
                self.update(*item, |open| open.plan = Some((record.seq, action.clone())));
            }
            Event::ApprovalRequested { item, confined } => {
                self.update(*item, |open| open.stage = Stage::AwaitingApproval { confined: *confined });
            }
            Event::ToolStarted { item } => self.update(*item, |open| open.stage = Stage::Running),
            Event::ToolFinished { item, .. } => self.calls.retain(|open| open.call.id != *item),
            Event::TurnStopping(reason) => self.phase = Phase::Stopping(*reason),
            Event::TurnParked { since } => self.phase = Phase::Parked { since: *since },
            Event::TurnContinued { .. } => {
                self.phase = Phase::Running;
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
    }

    fn update(&mut self, item: ItemId, change: impl FnOnce(&mut OpenCall)) {
        if let Some(open) = self.calls.iter_mut().find(|open| open.call.id == item) {
            change(open);
        }
    }
}
