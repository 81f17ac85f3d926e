//! The queue of messages, and the turns that start by themselves.

use std::{sync::Arc, time::Duration};

use super::{Draft, GoalChange, Refusal};
use crate::{Budget, Due, Event, Goal, GoalStatus, Guidance, Submission, SubmissionId, Text, TurnId, UserMessage};

const MAX_QUEUED: usize = 100;
const MAX_QUEUED_MIB: usize = 128;

#[derive(Debug, Clone)]
pub enum AgendaInput {
    SetGoal(GoalChange),
    ClearGoal,
    /// Adds a message, or replaces the one of its id.
    Enqueue(Submission),
    Dequeue(SubmissionId),
    Reorder(Vec<SubmissionId>),
    /// Starts what is due under this id. `message` is the one that [`Due::Message`] names, or the goal's objective.
    GoOn {
        turn: TurnId,
        message: Option<Arc<UserMessage>>,
        guidance: Guidance,
        budget: Budget,
    },
    /// A client has come back. What has been due for too long is held, as an old parked turn is ended.
    Expire,
    /// Follows the opening of a revert or a fork, which takes these over and starts none of them.
    Inherit {
        goal: Option<(Goal, Text)>,
        queue: Vec<Submission>,
    },
}

impl Draft<'_> {
    pub(super) fn change_agenda(&mut self, input: AgendaInput) -> Result<(), Refusal> {
        let state = self.state();
        match input {
            AgendaInput::GoOn { turn, message, guidance, budget } => self.go_on(turn, message, guidance, budget),
            AgendaInput::Expire => {
                let waited = Duration::from_millis(self.facts.now.saturating_sub(state.agenda.since));
                if state.due().is_some() && waited >= self.facts.continue_within {
                    self.shelve("it was left for too long");
                }
            }
            AgendaInput::Inherit { goal, queue } => {
                self.inherit_goal(goal);
                queue.into_iter().for_each(|submission| self.emit(Event::Enqueued(submission.into())));
                self.hold(self.state().due().is_some());
            }
            _ if state.archived => return Err(Refusal::Archived),
            _ if state.depth > 0 => return Err(Refusal::SubAgent),
            AgendaInput::SetGoal(change) => self.set_goal(change)?,
            AgendaInput::ClearGoal => self.clear_goal(),
            AgendaInput::Enqueue(submission) => self.enqueue(submission)?,
            AgendaInput::Dequeue(id) => self.dequeue(id),
            AgendaInput::Reorder(ids) => {
                let mut queued: Vec<_> = state.agenda.queue.iter().map(|place| place.0).collect();
                let mut given = ids.clone();
                queued.sort();
                given.sort();
                if given != queued {
                    return Err(Refusal::NotTheQueue);
                }
                self.emit(Event::Reordered(ids));
            }
        }
        Ok(())
    }

    fn enqueue(&mut self, submission: Submission) -> Result<(), Refusal> {
        let (queue, id) = (&self.state().agenda.queue, submission.id());
        let others = queue.iter().filter(|place| place.0 != id);
        let kib = others.clone().map(|place| place.2).sum::<usize>() + submission.kib();
        if others.count() >= MAX_QUEUED || kib > MAX_QUEUED_MIB << 10 {
            return Err(Refusal::QueueFull { messages: MAX_QUEUED, mib: MAX_QUEUED_MIB });
        }
        if queue.is_empty() {
            self.hold(false);
        }
        self.emit(Event::Enqueued(submission.into()));
        Ok(())
    }

    fn dequeue(&mut self, id: SubmissionId) {
        if self.state().agenda.find(id).is_some() {
            self.emit(Event::Dequeued(id));
        }
    }

    /// A message leaves the queue in the commit in which a turn takes it, however it got there.
    pub(super) fn take_from_queue(&mut self, message: &UserMessage) {
        if let Some(client_id) = message.client_id.as_deref().filter(|_| !self.state().agenda.queue.is_empty()) {
            self.dequeue(SubmissionId::of(client_id));
        }
    }

    fn go_on(&mut self, turn: TurnId, message: Option<Arc<UserMessage>>, guidance: Guidance, budget: Budget) {
        let agenda = &self.state().agenda;
        let record_of = |message: &UserMessage| agenda.find(SubmissionId::of(message.client_id.as_deref()?));
        let opening = match (self.state().due(), &message) {
            (Some(Due::Message(seq)), Some(message)) if record_of(message) == Some(seq) => {
                Event::UserSaid(message.clone())
            }
            (Some(Due::Goal), _) => {
                Event::GoalPursued { tokens_left: agenda.active_goal().and_then(Goal::tokens_left) }
            }
            _ => return,
        };
        self.start_turn(turn, None, budget);
        self.guide(guidance);
        match opening.user_message() {
            Some(message) => self.take_from_queue(message),
            None => self.guide_goal(message.as_ref().map_or(&[], |objective| &objective.parts)),
        }
        self.emit_in_turn(opening);
        self.advance();
    }

    /// Leaves nothing that would start by itself.
    pub(super) fn shelve(&mut self, reason: &str) {
        self.stop_goal(GoalStatus::Paused, Some(reason.into()), self.facts.now);
        self.hold_queue();
    }

    pub(super) fn hold_queue(&mut self) {
        if !self.state().agenda.queue.is_empty() {
            self.hold(true);
        }
    }

    pub(super) fn hold(&mut self, is_held: bool) {
        if self.state().agenda.is_held != is_held {
            self.emit(Event::AgendaHeld(is_held));
        }
    }
}
