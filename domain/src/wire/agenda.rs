//! Goals and queued messages.

use rookery_protocol::{GoalNotification, Notification, QueuedSubmission, ThreadGoal};

use super::item::user_input;
use crate::{Event, Goal, Record, Submission, Text, ThreadId};

pub fn goal(thread_id: ThreadId, goal: &Goal, objective: &Text) -> ThreadGoal {
    ThreadGoal {
        thread_id,
        objective: objective.clone(),
        status: goal.status,
        reason: goal.reason.clone(),
        token_budget: goal.token_budget,
        tokens_used: goal.tokens,
        time_used_seconds: goal.ms / 1000,
        created_at: goal.created_at / 1000,
        updated_at: goal.updated_at / 1000,
    }
}

pub(super) fn goal_updated(thread_id: ThreadId, record: &Record, stated: &Record) -> Option<Notification> {
    let (Event::GoalUpdated(updated), Event::GoalStated { objective, .. }) = (&record.event, &stated.event) else {
        return None;
    };
    let goal = goal(thread_id, updated, objective);
    Some(Notification::GoalUpdated(GoalNotification { thread_id, turn_id: record.turn, goal, seq: Some(record.seq.0) }))
}

pub fn submission(submission: &Submission) -> QueuedSubmission {
    QueuedSubmission {
        id: submission.id().to_string(),
        input: user_input(&submission.message),
        client_user_message_id: submission.message.client_id.clone().unwrap_or_default(),
        responsesapi_client_metadata: submission.notes.clone(),
    }
}
