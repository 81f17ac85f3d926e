//! What the state machine knows of a thread. It holds no history, so its size does not grow with the log.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::{
    ActiveTurn, AgentStatus, Attempt, Budget, Checkpoint, ComparisonId, Event, FileSpan, ItemId, Lender, Meter, Millis,
    OpenCall, Opening, Order, Outcome, Phase, Record, Seq, Settings, Stage, SubAgent, Terminal, TerminalId, ThreadId,
    Tracking, TurnId, Usage, content::is_zero, policy::Grant,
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
    /// The event that holds the app's words on the mode.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub mode_guided: Option<Seq>,
    /// The digest of each guide that holds.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub guides: Vec<(crate::Topic, u64)>,
    /// The events that list the borrowed tools.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub loans: Vec<(Lender, Seq)>,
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
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub terminals: Vec<Terminal>,
    /// The highest id that a call has taken.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub last_terminal: TerminalId,
    /// Those that have work to finish.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub comparisons: Vec<ComparisonId>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub last_restore: Option<Box<FileSpan>>,
    /// A rewind to before this turn is under way, or was cut off.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rewinding: Option<TurnId>,
    #[serde(default, skip_serializing_if = "is_zero")]
    pub agenda: crate::Agenda,
    #[serde(skip)]
    pub turn: Option<ActiveTurn>,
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
            mode_guided: None,
            guides: Vec::new(),
            loans: Vec::new(),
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
            terminals: Vec::new(),
            last_terminal: 0,
            comparisons: Vec::new(),
            last_restore: None,
            rewinding: None,
            agenda: <_>::default(),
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
            Event::PermitsLapsed => self.grants.retain(|grant| !grant.ends_with_turn()),
            Event::FilesRestored(span) => self.last_restore = Some(Box::new(span.clone())),
            Event::Linked(comparison) => self.comparisons.push(*comparison),
            Event::Unlinked { comparison, .. } => self.comparisons.retain(|other| other != comparison),
            Event::ToolPlanned { action, .. } => {
                self.last_terminal = self.last_terminal.max(action.session().map_or(0, |session| session.id));
            }
            Event::ToolStarted { item } => {
                self.delegate(*item);
                self.note_typing(*item);
            }
            Event::ToolFinished { item, outcome, .. } => {
                self.hear_of_agents(*item, outcome);
                self.hear_of_terminal(*item, outcome);
            }
            Event::TerminalOpened(terminal) => self.terminals.push(Terminal::clone(terminal)),
            Event::TerminalsClosed { terminals, .. } => self.terminals.retain(|open| !terminals.contains(&open.id)),
            Event::Instructed(_) => self.instructed = Some(record.seq),
            Event::Briefed(_) => self.briefed = Some(record.seq),
            Event::Lent { lender, .. } => {
                self.loans.retain(|(other, _)| other != lender);
                self.loans.push((*lender, record.seq));
            }
            Event::Guided { topic, guide } => {
                if *topic == crate::Topic::Mode {
                    self.mode_guided = guide.as_ref().map(|_| record.seq);
                }
                self.guides.retain(|(other, _)| other != topic);
                self.guides.extend(guide.as_ref().map(|guide| (topic.clone(), guide.digest)));
            }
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
        self.agenda.apply(record);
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

    pub fn loan(&self, lender: Lender) -> Option<Seq> {
        self.loans.iter().find(|(other, _)| *other == lender).map(|(_, seq)| *seq)
    }

    pub fn has_tools_under_way(&self) -> bool {
        self.turn.iter().any(|turn| !turn.user_commands.is_empty() || turn.calls.iter().any(OpenCall::is_under_way))
    }

    pub fn runs_for_user(&self, item: ItemId) -> bool {
        self.turn.iter().flat_map(|turn| &turn.user_commands).any(|(running, _)| *running == item)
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
        self.approvals_awaited().any(|awaited| awaited == item)
    }

    pub fn approvals_awaited(&self) -> impl Iterator<Item = ItemId> {
        let calls = self.turn.iter().filter(|turn| turn.phase == Phase::Running).flat_map(|turn| &turn.calls);
        calls.filter(|open| matches!(open.stage, Stage::AwaitingApproval { .. })).map(|open| open.call.id)
    }
}
