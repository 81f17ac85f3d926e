//! Reading the texts that a thread's agenda names.

use rookery_domain::{Event, Goal, Seq, Submission, Text, ThreadId, ThreadState, wire};
use rookery_persistence::{Error, History, Result, timeline};
use rookery_protocol::{Page, QueuedSubmission, ThreadGoal};

use crate::{Agents, transcripts::missing};

impl Agents {
    /// Blocks.
    pub fn goal(&self, thread: ThreadId) -> Result<Option<ThreadGoal>> {
        let history = self.log(thread).history()?;
        shown_goal(&history, &history.state_at(history.last())?)
    }

    /// A cursor is a position in the queue. Blocks.
    pub fn queue(&self, thread: ThreadId, cursor: Option<&str>, limit: usize) -> Result<Page<QueuedSubmission>> {
        let start = cursor.map_or(Ok(0), |it| it.parse().map_err(|_| Error::BadCursor(it.to_owned())))?;
        let history = self.log(thread).history()?;
        let places = history.state_at(history.last())?.agenda.queue.into_iter().enumerate().skip(start).take(limit + 1);
        let entries = places.map(|(at, place)| Ok((at, wire::submission(&submission(&history, place.1)?))));
        Ok(timeline::page(entries.collect::<Result<_>>()?, limit))
    }
}

pub fn goal(history: &History, state: &ThreadState) -> Result<Option<(Goal, Text)>> {
    let Some(goal) = state.goal_at(state.at) else { return Ok(None) };
    match history.get(goal.objective)?.as_ref().map(|record| &record.event) {
        Some(Event::GoalStated { objective, .. }) => Ok(Some((goal, objective.clone()))),
        _ => Err(missing(history, goal.objective)),
    }
}

pub fn shown_goal(history: &History, state: &ThreadState) -> Result<Option<ThreadGoal>> {
    Ok(goal(history, state)?.map(|(goal, objective)| wire::goal(history.thread(), &goal, &objective)))
}

pub fn submission(history: &History, seq: Seq) -> Result<Submission> {
    match history.get(seq)?.as_ref().map(|record| &record.event) {
        Some(Event::Enqueued(submission)) => Ok(Submission::clone(submission)),
        _ => Err(missing(history, seq)),
    }
}
