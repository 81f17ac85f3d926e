//! Setting a goal, the model's verdict on it, and every way in which it comes to a stop.

use serde::Deserialize;

use super::{Draft, Refusal};
use crate::{
    Ending, ErrorKind, Event, GET_GOAL, Goal, GoalStatus, Millis, Opening, Outcome, Returned, Seq, Text, ToolCall,
    TurnError, UPDATE_GOAL, action::arguments, prompt,
};

/// How many turns in a row may get nothing done.
const MAX_IDLE_TURNS: u32 = 3;
/// How many turns a goal without a token budget may start.
const MAX_TURNS: u32 = 100;
const REASON_BYTES: usize = 500;

/// What is absent stays as it is.
#[derive(Debug, Clone, Default)]
pub struct GoalChange {
    pub objective: Option<Text>,
    pub status: Option<GoalStatus>,
    pub token_budget: Option<Option<u64>>,
}

impl Draft<'_> {
    pub(super) fn set_goal(
        &mut self,
        GoalChange { objective, status, token_budget }: GoalChange,
    ) -> Result<(), Refusal> {
        let now = self.facts.now;
        let earlier = self.state().goal_at(now);
        // Another objective edits a goal that is under way, and follows one that is complete.
        let earlier = earlier.filter(|goal| goal.status != GoalStatus::Complete || objective.is_none());
        let objective = objective.map(|text| self.state_objective(text));
        let objective = objective.or(earlier.as_ref().map(|goal| goal.objective)).ok_or(Refusal::NoGoal)?;
        let earlier = earlier.unwrap_or(Goal {
            objective,
            status: GoalStatus::Active,
            reason: None,
            token_budget: None,
            tokens: 0,
            ms: 0,
            turns: 0,
            idle_turns: 0,
            created_at: now,
            updated_at: now,
        });
        let mut goal = Goal {
            objective,
            status: status.unwrap_or(earlier.status),
            reason: earlier.reason.filter(|_| status.is_none()),
            token_budget: token_budget.unwrap_or(earlier.token_budget),
            turns: 0,
            idle_turns: 0,
            updated_at: now,
            ..earlier
        };
        if goal.status == GoalStatus::Active {
            // A turn under way is stopped before its next model call.
            match overrun(&goal).filter(|_| self.state().turn.is_none()) {
                Some(spent) => (goal.status, goal.reason) = (GoalStatus::BudgetLimited, Some(spent.message)),
                None => self.hold(false),
            }
        }
        self.emit(Event::GoalUpdated(goal.into()));
        Ok(())
    }

    fn state_objective(&mut self, objective: Text) -> Seq {
        self.emit(Event::GoalStated { objective, tools: prompt::goal_tools() });
        self.state().seq
    }

    pub(super) fn clear_goal(&mut self) {
        if self.state().agenda.goal.is_some() {
            self.emit(Event::GoalCleared);
            self.guide_goal(&[]);
        }
    }

    /// What it has spent stays spent.
    pub(super) fn inherit_goal(&mut self, goal: Option<(Goal, Text)>) {
        let Some((mut goal, objective)) = goal else { return self.clear_goal() };
        goal.objective = self.state_objective(objective);
        if goal.status == GoalStatus::Active && self.state().opened.1 == Opening::Reverted {
            (goal.status, goal.reason) = (GoalStatus::Paused, Some("the thread was reverted".into()));
        }
        self.emit(Event::GoalUpdated(goal.into()));
    }

    /// The outcome of `get_goal` or `update_goal`. The history adds the objective to it.
    pub(super) fn consult_goal(&mut self, call: &ToolCall) -> Outcome {
        let judged = if call.name == GET_GOAL { Ok(()) } else { self.take_verdict(&call.input) };
        match (self.state().goal_at(self.facts.now), judged) {
            (None, _) => Outcome::Failed(prompt::NO_GOAL.into()),
            (_, Err(reason)) => Outcome::Failed(reason),
            (Some(goal), Ok(())) => Outcome::Returned(Returned::text(prompt::standing(&goal))),
        }
    }

    fn take_verdict(&mut self, input: &str) -> Result<(), String> {
        #[derive(Deserialize)]
        #[serde(rename_all = "snake_case")]
        enum Verdict {
            Complete,
            Blocked,
        }
        #[derive(Deserialize)]
        struct Arguments {
            status: Verdict,
            reason: Option<String>,
        }
        let Arguments { status, reason } = arguments(UPDATE_GOAL, input)?;
        if self.state().turn.as_ref().is_some_and(|turn| turn.pursuit.is_outdated) {
            return Err(prompt::GOAL_CHANGED.into());
        }
        match (status, self.state().goal_at(self.facts.now)) {
            (Verdict::Complete, Some(goal)) => self.update_goal(goal, GoalStatus::Complete, reason),
            _ => self.stop_goal(GoalStatus::Blocked, reason, self.facts.now),
        }
        Ok(())
    }

    pub(super) fn goal_overrun(&self) -> Option<TurnError> {
        self.state().agenda.active_goal().and_then(overrun)
    }

    /// Logs the time of a turn that parks.
    pub(super) fn time_goal(&mut self, until: Millis) {
        self.stop_goal(GoalStatus::Active, None, until);
    }

    /// Decides what follows a turn that is about to end. Only one that has completed is followed by another.
    pub(super) fn settle_agenda(&mut self, ending: &Ending, until: Millis) {
        let (status, reason) = match ending {
            Ending::Completed => return self.count_turn(until),
            Ending::Interrupted => (GoalStatus::Paused, "its turn was interrupted"),
            Ending::Failed(TurnError { kind: ErrorKind::BudgetSpent, message }) => {
                (GoalStatus::BudgetLimited, &**message)
            }
            Ending::Failed(TurnError { kind: ErrorKind::QuotaExhausted, message }) => {
                (GoalStatus::UsageLimited, &**message)
            }
            Ending::Failed(error) => (GoalStatus::Blocked, &*error.message),
        };
        self.stop_goal(status, Some(reason.into()), until);
        self.hold_queue();
    }

    fn count_turn(&mut self, until: Millis) {
        let (Some(mut goal), Some(turn)) = (self.active_goal_at(until), &self.state().turn) else { return };
        if turn.pursuit.is_unprompted {
            goal.turns = goal.turns.saturating_add(1);
        }
        goal.idle_turns = if turn.pursuit.is_unprompted && !turn.pursuit.has_worked { goal.idle_turns + 1 } else { 0 };
        let (status, reason) = if let Some(spent) = overrun(&goal) {
            (GoalStatus::BudgetLimited, Some(spent.message))
        } else if goal.idle_turns >= MAX_IDLE_TURNS {
            (GoalStatus::Blocked, Some(format!("no tool call succeeded in {MAX_IDLE_TURNS} turns in a row")))
        } else if goal.token_budget.is_none() && goal.turns >= MAX_TURNS {
            (GoalStatus::BudgetLimited, Some(format!("a goal without a token budget stops after {MAX_TURNS} turns")))
        } else {
            (GoalStatus::Active, None)
        };
        self.update_goal(goal, status, reason);
    }

    /// Does nothing unless the goal is active.
    pub(super) fn stop_goal(&mut self, status: GoalStatus, reason: Option<String>, until: Millis) {
        if let Some(goal) = self.active_goal_at(until) {
            self.update_goal(goal, status, reason);
        }
    }

    fn active_goal_at(&self, time: Millis) -> Option<Goal> {
        self.state().agenda.active_goal().and_then(|_| self.state().goal_at(time))
    }

    fn update_goal(&mut self, goal: Goal, status: GoalStatus, reason: Option<String>) {
        let reason = reason.map(|reason| prompt::head_and_tail(&reason, REASON_BYTES));
        self.emit_in_turn(Event::GoalUpdated(Goal { status, reason, updated_at: self.facts.now, ..goal }.into()));
    }
}

fn overrun(goal: &Goal) -> Option<TurnError> {
    let budget = goal.token_budget.filter(|budget| goal.tokens >= *budget)?;
    Some(TurnError { kind: ErrorKind::BudgetSpent, message: format!("the goal's budget of {budget} tokens is spent") })
}
