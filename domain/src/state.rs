//! What the state machine knows of a thread. It holds no history, so its size does not grow with the log.

use std::{mem, sync::Arc};

use serde::{Deserialize, Serialize};

use crate::{
    Action, AgentStatus, Budget, Checkpoint, ComparisonId, Delegation, ErrorKind, Event, FileSpan, ItemId, Json, Meter,
    Millis, Opening, Order, Outcome, Record, Seq, Settings, StopReason, SubAgent, ThreadId, ToolCall, TurnError,
    TurnId, Usage, content::is_zero, policy::Grant,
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
    /// About how many tokens the model would be sent now. Zero if that is not known.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub context: u64,
    /// The context as it was first counted after the last compaction.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub least_context: u64,
    /// The record of the last compaction.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub compacted: Option<Seq>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub budget: Option<Budget>,
    #[serde(default, skip_serializing_if = "is_zero")]
    pub meter: Meter,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub grants: Vec<Grant>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub archived: bool,
    /// How many parents it has above it, as a sub-agent.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub depth: u32,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub agents: Vec<SubAgent>,
    /// Whether a turn of its own has spawned a sub-agent.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_delegated: bool,
    /// Those that have work to finish.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub comparisons: Vec<ComparisonId>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub last_restore: Option<Box<FileSpan>>,
    /// A rewind to before this turn is under way, or was cut off.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rewinding: Option<TurnId>,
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
    pub tracking: Tracking,
    /// What the turn changed before each time that it was parked.
    pub spans: Vec<FileSpan>,
    pub shares_folder: bool,
    /// Whether the model has yet to see a message or a result.
    pub owes_answer: bool,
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
    Cleared { confined: bool },
    Running,
}

impl OpenCall {
    /// Whether it has started something that must be waited for, and never be started again.
    pub fn is_under_way(&self) -> bool {
        self.stage == Stage::Running && self.order().is_none()
    }

    fn order(&self) -> Option<&Order> {
        match self.plan.as_ref().map(|(_, action)| &**action) {
            Some(Action::Delegation(Delegation { order, .. })) => Some(order),
            _ => None,
        }
    }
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
            context: 0,
            least_context: 0,
            compacted: None,
            budget: None,
            meter: Meter::default(),
            grants: Vec::new(),
            archived: false,
            depth: 0,
            agents: Vec::new(),
            has_delegated: false,
            comparisons: Vec::new(),
            last_restore: None,
            rewinding: None,
            turn: None,
        })
    }

    /// One step of a replay, which starts from a snapshot or from nothing.
    pub fn fold(state: &mut Option<Self>, record: &Record) {
        match state {
            Some(state) => state.apply(record),
            None => {
                *state = Self::first(record);
                state.iter_mut().for_each(|state| state.apply(record));
            }
        }
    }

    /// The only thing that changes a thread's state.
    pub fn apply(&mut self, record: &Record) {
        (self.seq, self.at) = (record.seq, record.at);
        self.rewinding.take_if(|_| !matches!(record.event, Event::FilesRestored(_)));
        match &record.event {
            Event::Rewinding(before) => self.rewinding = Some(*before),
            Event::Opened { cause, summary } => {
                self.opened = (record.seq, *cause);
                self.settings = summary.settings.clone();
                self.archived = summary.archived;
                self.depth = summary.origin.spawned_by.map_or(0, |parent| parent.depth);
                self.comparisons.clear();
                self.last_restore = None;
                self.agents.iter_mut().for_each(|agent| agent.active = false);
                if *cause == Opening::Forked {
                    self.grants.clear();
                    self.agents.clear();
                    self.has_delegated = false;
                    self.meter = Meter::default();
                }
            }
            Event::Configured(settings) => self.settings = settings.clone(),
            Event::GrantsRevoked => self.grants.clear(),
            Event::FilesRestored(span) => self.last_restore = Some(Box::new(span.clone())),
            Event::Linked(comparison) => self.comparisons.push(*comparison),
            Event::Unlinked { comparison, .. } => self.comparisons.retain(|other| other != comparison),
            Event::ToolStarted { item } => self.delegate(*item),
            Event::ToolFinished { item, outcome, .. } => self.hear_of_agents(*item, outcome),
            Event::Instructed(_) => self.instructed = Some(record.seq),
            Event::Briefed(_) => self.briefed = Some(record.seq),
            Event::Archived => self.archived = true,
            Event::Unarchived => self.archived = false,
            Event::Granted(grant) => self.grants.push(grant.clone()),
            Event::ModelFinished(Some(spend)) => {
                self.usage = spend.total;
                self.count_context(spend.context);
            }
            Event::Estimated(context) => self.count_context(*context),
            Event::Spent(spend) => self.usage = spend.total,
            Event::CompactionEnded { result: Some(_), .. } => (self.compacted, self.context) = (Some(record.seq), 0),
            Event::Budgeted(budget) => self.budget = Some(*budget),
            Event::Metered(meter) => {
                self.turn.iter_mut().for_each(|turn| turn.is_paid |= meter.calls > self.meter.calls);
                self.meter = *meter;
            }
            Event::TurnBudgeted(budget) => {
                self.turn.iter_mut().for_each(|turn| turn.budget = Some(Box::new((*budget, self.meter))));
            }
            Event::TurnStarted { output_schema } => {
                self.turn = record.turn.map(|id| ActiveTurn::new(id, record, output_schema.clone()));
            }
            Event::TurnEnded { ending, .. } => {
                self.turn = None;
                self.agents.iter_mut().for_each(|agent| agent.active &= !ending.stops_agents());
            }
            _ => {}
        }
        if self.context > 0 {
            self.context = self.context.saturating_add(record.event.uncounted_tokens());
        }
        if let Some(turn) = &mut self.turn {
            turn.apply(record);
        }
    }

    fn count_context(&mut self, tokens: u64) {
        if self.context == 0 && self.compacted.is_some() {
            self.least_context = tokens;
        }
        self.context = tokens;
    }

    /// An agent counts from the intent on, so that no crash leaves one that its parent does not know.
    fn delegate(&mut self, item: ItemId) {
        let (id, isolated) = match self.call(item).and_then(OpenCall::order) {
            Some(Order::Spawn { agent, isolated, .. }) => (*agent, *isolated),
            Some(Order::Send { agent, .. }) => (*agent, false),
            _ => return,
        };
        self.has_delegated = true;
        match self.agents.iter_mut().find(|agent| agent.id == id) {
            Some(agent) => agent.active = true,
            None => self.agents.push(SubAgent { id, isolated, active: true, reported: None }),
        }
    }

    fn hear_of_agents(&mut self, item: ItemId, outcome: &Outcome) {
        if let (Some(&Order::Spawn { agent: id, .. }), Outcome::Failed(_)) =
            (self.call(item).and_then(OpenCall::order), outcome)
        {
            self.agents.retain(|agent| agent.id != id);
        }
        let Outcome::Delegated(reports) = outcome else { return };
        for report in reports {
            self.agents.retain(|agent| agent.id != report.agent || report.status != AgentStatus::Closed);
            for agent in self.agents.iter_mut().filter(|agent| agent.id == report.agent) {
                agent.reported = report.through.or(agent.reported);
            }
        }
    }

    pub fn has_tools_under_way(&self) -> bool {
        self.turn.iter().flat_map(|turn| &turn.calls).any(OpenCall::is_under_way)
    }

    /// The checkpoint from before the running turn's latest changes.
    pub fn tracked_since(&self) -> Option<&Checkpoint> {
        if let Tracking::Since(before) = &self.turn.as_ref()?.tracking { Some(before) } else { None }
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
            tracking: Tracking::Off,
            spans: Vec::new(),
            shares_folder: false,
            owes_answer: false,
            has_response: false,
            wants_compaction: false,
            compacting: None,
            is_compact: false,
            budget: None,
            is_paid: false,
            metered_at: start.at,
            overrun: None,
        }
    }

    fn apply(&mut self, record: &Record) {
        match &record.event {
            Event::InputQueued(_) => self.queued_input.push(record.seq),
            Event::UserSaid(_) => self.owes_answer = true,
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
            Event::AgentSaid { .. } => self.answer = Some(record.seq),
            Event::ToolCalled(call) => self.proposed.push(call.clone()),
            Event::ModelFinished(_) => {
                let open = |call| OpenCall { call, plan: None, stage: Stage::Queued };
                self.calls = self.proposed.drain(..).map(open).collect();
                self.is_paid = false;
                (self.owes_answer, self.has_response, self.is_compact) = (!self.calls.is_empty(), true, false);
                self.begin_attempt(record, 0);
            }
            // A rate limit is waited out, however often it comes.
            Event::ModelFailed { error, .. } => {
                self.begin_attempt(record, self.failures + u32::from(error.kind != ErrorKind::RateLimited))
            }
            Event::ToolPlanned { item, action } => {
                self.update(*item, |open| open.plan = Some((record.seq, action.clone())));
            }
            Event::ApprovalRequested { item, confined } => {
                self.update(*item, |open| open.stage = Stage::AwaitingApproval { confined: *confined });
            }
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
            Event::ToolFinished { item, .. } => self.calls.retain(|open| open.call.id != *item),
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
    }

    fn update(&mut self, item: ItemId, change: impl FnOnce(&mut OpenCall)) {
        if let Some(open) = self.calls.iter_mut().find(|open| open.call.id == item) {
            change(open);
        }
    }
}
