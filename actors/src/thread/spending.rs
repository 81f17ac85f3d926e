//! The budgets that a thread's turns are under.

use std::sync::Arc;

use rookery_config::Config;
use rookery_domain::{
    Budget, Scope,
    machine::{self, Input},
};
use rookery_persistence::{Error, Result};

use super::{Message, Thread};
use crate::purse::Purse;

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
        if self.state.depth > 0 && !loaded.feed.lock().has_guardian() {
            let inherited = self.purse_of_root(config).await?;
            loaded.purses.lock().inherited = inherited.into_iter().collect();
        }
        Ok(())
    }

    /// For a sub-agent that a client addresses, and to which no parent has handed its purse.
    async fn purse_of_root(&mut self, config: &Config) -> Result<Option<Arc<Purse>>> {
        let (services, mut log) = (self.me.services.clone(), self.me.loaded.log.clone());
        let depth = self.state.depth;
        let read = move || {
            for _ in 0..depth {
                log = log.summary()?.origin.spawned_by.map_or(log, |parent| services.log(parent.thread));
            }
            let history = log.history()?;
            Ok((log.thread(), history.state_at(history.last())?.budget))
        };
        let (root, budget) = match self.me.services.read(read).await {
            Err(Error::NoThread(_)) => return Ok(None),
            found => found?,
        };
        match self.me.services.registry.get(root).and_then(|root| root.purses.lock().own.clone()) {
            None => {
                self.me.services.purse(Scope::Thread, budget.unwrap_or(config.spending.thread), vec![root], true).await
            }
            in_use => Ok(in_use),
        }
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
