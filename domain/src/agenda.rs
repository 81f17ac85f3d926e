//! What a thread has to do once its turn has ended: the messages of its queue, and then its goal.
//!
//! This is part of the snapshot, which must stay small, so it names the records that hold the texts.

use std::{fmt, num::ParseIntError, str::FromStr, sync::Arc};

pub use rookery_protocol::{ClientMetadata, GoalStatus};
use serde::{Deserialize, Serialize};

use crate::{Event, Millis, OpenCall, Outcome, Part, Record, Seq, ThreadState, UPDATE_PLAN, UserMessage};

pub const GET_GOAL: &str = "get_goal";
pub const UPDATE_GOAL: &str = "update_goal";

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Agenda {
    pub goal: Option<Box<Goal>>,
    pub queue: Vec<Place>,
    /// Nothing starts by itself until the user says so.
    pub is_held: bool,
    /// When a turn last ended, or a client last gave it work.
    pub since: Millis,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Goal {
    /// The record that states it.
    pub objective: Seq,
    pub status: GoalStatus,
    /// Why it is not active, unless a client said so.
    pub reason: Option<String>,
    pub token_budget: Option<u64>,
    pub tokens: u64,
    pub ms: u64,
    /// The turns that it has started since a client last set it.
    pub turns: u32,
    /// How many of the latest of those got nothing done.
    pub idle_turns: u32,
    pub created_at: Millis,
    pub updated_at: Millis,
}

/// A queued message: its id, the record that holds it, and its size in KiB.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Place(pub SubmissionId, pub Seq, pub usize);

/// Follows from the client's id for a message, so that a repeat is known without reading anything.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct SubmissionId(u64);

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Submission {
    pub message: Arc<UserMessage>,
    pub notes: Option<ClientMetadata>,
}

/// What an idle thread starts next.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Due {
    /// The message in this record.
    Message(Seq),
    Goal,
}

/// What a turn has done for the goal.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Pursuit {
    /// The goal started it, and not a message.
    pub is_unprompted: bool,
    pub has_worked: bool,
    /// The objective has changed, and the model has not read it.
    pub is_outdated: bool,
    /// Up to when the goal covers the turn's time.
    pub timed_at: Millis,
}

impl Agenda {
    pub fn active_goal(&self) -> Option<&Goal> {
        self.goal.as_deref().filter(|goal| goal.status == GoalStatus::Active)
    }

    pub fn find(&self, id: SubmissionId) -> Option<Seq> {
        self.queue.iter().find(|place| place.0 == id).map(|place| place.1)
    }

    pub(crate) fn apply(&mut self, record: &Record) {
        match &record.event {
            Event::Opened { .. } => *self = Self { goal: self.goal.take(), ..Self::default() },
            Event::Enqueued(submission) => {
                let place = Place(submission.id(), record.seq, submission.kib());
                match self.queue.iter_mut().find(|other| other.0 == place.0) {
                    Some(earlier) => *earlier = place,
                    None => self.queue.push(place),
                }
                self.since = record.at;
            }
            Event::Dequeued(id) => self.queue.retain(|place| place.0 != *id),
            Event::Reordered(ids) => self.queue.sort_by_key(|place| ids.iter().position(|id| *id == place.0)),
            Event::AgendaHeld(is_held) => self.is_held = *is_held,
            Event::UserSaid(_) => self.is_held = false,
            Event::GoalUpdated(goal) => (self.goal, self.since) = (Some(goal.clone()), record.at),
            Event::GoalCleared => self.goal = None,
            Event::ModelFinished(Some(spend)) | Event::Spent(spend) => {
                self.charge(spend.last.input.saturating_sub(spend.last.cached).saturating_add(spend.last.output));
            }
            Event::Estimated(tokens) => self.charge(*tokens),
            Event::TurnEnded { .. } if *self != Self::default() => self.since = record.at,
            _ => {}
        }
    }

    fn charge(&mut self, tokens: u64) {
        if let Some(goal) = self.goal.as_mut().filter(|goal| goal.status == GoalStatus::Active) {
            goal.tokens = goal.tokens.saturating_add(tokens);
        }
    }
}

impl ThreadState {
    pub fn due(&self) -> Option<Due> {
        if self.turn.is_some() || self.agenda.is_held || self.archived {
            return None;
        }
        let message = self.agenda.queue.first().map(|place| Due::Message(place.1));
        // A goal cannot be reached in a mode that changes nothing.
        message.or_else(|| self.agenda.active_goal().filter(|_| !self.settings.mode.only_looks()).map(|_| Due::Goal))
    }

    /// With the running turn's time up to `time`.
    pub fn goal_at(&self, time: Millis) -> Option<Goal> {
        let turn = self.turn.as_ref().filter(|_| self.is_busy() && self.agenda.active_goal().is_some());
        let running = turn.map_or(0, |turn| time.saturating_sub(turn.pursuit.timed_at));
        self.agenda.goal.as_deref().map(|goal| Goal { ms: goal.ms.saturating_add(running), ..goal.clone() })
    }
}

impl Goal {
    pub fn tokens_left(&self) -> Option<u64> {
        self.token_budget.map(|budget| budget.saturating_sub(self.tokens))
    }
}

impl Pursuit {
    /// `calls` are those that were open before the record.
    pub(crate) fn apply(&mut self, record: &Record, calls: &[OpenCall]) {
        match &record.event {
            Event::TurnStarted { .. } | Event::TurnContinued { .. } | Event::GoalUpdated(_) => {
                self.timed_at = record.at
            }
            Event::GoalPursued { .. } => self.is_unprompted = true,
            Event::GoalStated { .. } => self.is_outdated = true,
            Event::ToolFinished { item, outcome, .. } => {
                match calls.iter().find(|open| open.call.id == *item).map(|open| &*open.call.name) {
                    Some(GET_GOAL | UPDATE_GOAL) => self.is_outdated = false,
                    Some(UPDATE_PLAN) | None => {}
                    Some(_) => self.has_worked |= has_succeeded(outcome),
                }
            }
            _ => {}
        }
    }
}

fn has_succeeded(outcome: &Outcome) -> bool {
    match outcome {
        Outcome::Exited(exit) => exit.succeeded(),
        Outcome::Returned(returned) => returned.succeeded,
        other => !matches!(other, Outcome::Failed(_) | Outcome::Declined(_) | Outcome::NotRun | Outcome::Unknown),
    }
}

impl Submission {
    pub fn id(&self) -> SubmissionId {
        SubmissionId::of(self.message.client_id.as_deref().unwrap_or_default())
    }

    pub(crate) fn kib(&self) -> usize {
        let bytes = |part: &Part| match part {
            Part::Text { text, .. } | Part::Image { url: text, .. } => text.len(),
            Part::SkillText(_) => 0,
            Part::Skill { path, .. } | Part::Mention { path, .. } => path.len(),
        };
        self.message.parts.iter().map(bytes).sum::<usize>() >> 10
    }
}

impl SubmissionId {
    pub fn of(client_id: &str) -> Self {
        let mut bytes = [0; 8];
        blake3::Hasher::new().update(client_id.as_bytes()).finalize_xof().fill(&mut bytes);
        Self(u64::from_le_bytes(bytes))
    }
}

impl fmt::Display for SubmissionId {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{:016x}", self.0)
    }
}

impl FromStr for SubmissionId {
    type Err = ParseIntError;

    fn from_str(text: &str) -> Result<Self, ParseIntError> {
        u64::from_str_radix(text, 16).map(Self)
    }
}
