//! Metering a turn, and ending it when a budget is spent. A thread that is under no budget logs none of this.

use std::time::Duration;

use super::{Draft, Facts, Streamed};
use crate::{Caps, Event, Meter, Millis, Phase, Scope, Spend, StopReason, ThreadState, Usage};

/// How much longer the running turn may go on.
pub fn time_left(state: &ThreadState, facts: &Facts) -> Option<Duration> {
    let left = caps(state, facts).ms_left(meter_at(state, facts.now));
    left.filter(|_| state.phase() == Some(Phase::Running)).map(Duration::from_millis)
}

fn caps(state: &ThreadState, facts: &Facts) -> Caps {
    match state.turn.as_ref().and_then(|turn| turn.budget.as_deref()) {
        Some((budget, start)) => facts.caps.within(Scope::Turn, *budget, *start, Meter::default()),
        None => facts.caps,
    }
}

fn meter_at(state: &ThreadState, time: Millis) -> Meter {
    let running = state.turn.as_ref().filter(|_| state.is_busy()).map(|turn| time.saturating_sub(turn.metered_at));
    state.meter + Meter { ms: running.unwrap_or_default(), ..Meter::default() }
}

impl Draft<'_> {
    /// Adds `spent`, and the time up to `until`.
    pub(super) fn meter(&mut self, spent: Meter, until: Millis) {
        // After a crash the budgets are not known yet, but a meter that has run shows that there are some.
        if caps(self.state(), self.facts).are_set() || self.state().meter != Meter::default() {
            self.emit_in_turn(Event::Metered(meter_at(self.state(), until) + spent));
        }
    }

    /// Counts a model call. If a budget allows none, ends the turn and returns false.
    pub(super) fn pay_for_call(&mut self) -> bool {
        if self.state().turn.as_ref().is_some_and(|turn| turn.is_paid) {
            return true;
        }
        let is_stopped = self.stop_if_spent(Vec::new());
        if !is_stopped {
            self.meter(Meter { calls: 1, ..Meter::default() }, self.facts.now);
        }
        !is_stopped
    }

    pub(super) fn is_spent(&self) -> bool {
        caps(self.state(), self.facts).overrun(meter_at(self.state(), self.facts.now)).is_some()
    }

    pub(super) fn stop_if_spent(&mut self, partial: Vec<Streamed>) -> bool {
        let overrun = caps(self.state(), self.facts).overrun(meter_at(self.state(), self.facts.now));
        let overrun = overrun.or_else(|| self.goal_overrun());
        let Some(reason) = overrun.filter(|_| self.state().phase() == Some(Phase::Running)) else { return false };
        self.emit_in_turn(Event::BudgetSpent(reason));
        self.stop(StopReason::Interrupt, partial);
        true
    }

    pub(super) fn spend(&mut self, last: Usage) -> Spend {
        let tokens = last.input.saturating_add(last.output);
        self.meter(Meter { tokens, ..Meter::default() }, self.facts.now);
        let context_window = self.state().settings.context_window.or(self.facts.context_window);
        Spend { last, total: self.state().usage + last, context_window, context: tokens }
    }
}
