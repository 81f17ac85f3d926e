//! The budgets that a thread's turns are under.

use rookery_config::Config;
use rookery_domain::{
    Budget, Scope,
    machine::{self, Input},
};
use rookery_persistence::Result;

use super::{Message, Thread};

impl Thread {
    /// The configured budget is for a whole tree, so a sub-agent gets none of its own from there.
    pub(super) async fn open_purse(&mut self, config: &Config) -> Result<()> {
        let configured = if self.state.depth == 0 { config.spending.thread } else { Budget::default() };
        let (budget, loaded) = (self.state.budget.unwrap_or(configured), self.me.loaded.clone());
        if loaded.purses.lock().own.as_ref().map(|purse| purse.budget).unwrap_or_default() != budget {
            let purse =
                self.me.services.purse(Scope::Thread, budget, vec![loaded.id()], self.may_have_agents()).await?;
            loaded.purses.lock().own = purse;
        }
        Ok(())
    }

    /// Stops a turn whose time is up, and returns true. Otherwise sees to it that the actor wakes when it is.
    pub(super) fn keep_time(&mut self) -> bool {
        self.alarm.take().inspect(|alarm| alarm.abort());
        match self.with_facts(|facts| machine::time_left(&self.state, facts)) {
            Some(left) if !left.is_zero() => {
                self.alarm = Some(self.me.actor.send_after(left, || Message::Wake).abort_handle())
            }
            Some(_) if self.backlog.is_empty() => {
                self.note(Input::OutOfTime { partial: Vec::new() });
                return true;
            }
            _ => {}
        }
        false
    }
}
