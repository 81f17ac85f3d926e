//! A thread as a parent of sub-agents and comparisons, and as the ward of another.

use std::sync::Arc;

use futures_util::future::join_all;
use rookery_config::Config;
use rookery_domain::{
    ComparisonId, Event, Opening, Record, Settings, SettingsChange, SubAgent,
    machine::{Input, Prompts},
    policy::Grant,
};
use rookery_protocol::{Empty, ThreadStatus, rpc};

use super::{Thread, requests::Served};
use crate::{
    Caller, Command,
    request::{Errand, Task},
    settings,
};

impl Thread {
    pub(super) async fn run_errand(&mut self, errand: Errand, caller: &Caller) -> Served {
        let settings = self.state.settings.changed(&errand.rights);
        let must_stop = matches!(errand.task, Task::Halt) || settings.cwd != self.state.settings.cwd;
        if must_stop && self.state.turn.is_some() {
            return Ok(self.interrupt_before(caller, Command::Errand(Box::new(errand))));
        }
        let committed = self.accept(Input::Configure { settings, prompts: Prompts::default() }).await?;
        self.carry_out(committed, None).await.map_err(rpc::Error::internal)?;
        if matches!(errand.task, Task::Prompt(_) | Task::Continue(_))
            && let Some(guardian) = self.me.services.registry.get(errand.guardian)
        {
            guardian.feed.lock().adopt(&self.me.loaded);
            self.me.loaded.purses.lock().inherited = errand.purses;
            self.me.loaded.purses.lock().record(self.me.loaded.id(), self.state.meter);
        }
        match errand.task {
            Task::Prompt(prompt) => return self.prompt(*prompt, caller).await,
            Task::Continue(config) => self.continue_work(&caller.peer, config).await,
            Task::Halt | Task::HaltAgents => self.halt_agents().await,
            Task::TakeRights => {}
        }
        caller.reply.send(&Empty {});
        Ok(None)
    }

    /// Whoever asks for a comparison follows its parent, and answers for it.
    pub(super) async fn link(&mut self, comparison: ComparisonId, caller: &Caller) -> Served {
        let committed = self.accept(Input::Link(comparison)).await?;
        let follows = self.me.loaded.feed.lock().subscribe(&caller.peer);
        if (follows || caller.peer.keeper().is_some()) && !self.state.is_busy() {
            self.me.loaded.feed.lock().set_starter(Some(&caller.peer));
            self.update_mark(false).await;
        }
        caller.reply.send(&Empty {});
        Ok(Some(committed))
    }

    /// A client may talk to a sub-agent, but only its parent sets its rights.
    pub(super) fn settings_for(&self, change: &SettingsChange) -> Result<Settings, rpc::Error> {
        let own = &self.state.settings;
        let rights = (self.state.depth > 0).then(|| SettingsChange { cwd: Some(own.cwd.clone()), ..own.rights() });
        settings::changed(own, &change.clone().then(rights.unwrap_or_default()))
    }

    /// They may have outlasted its turn.
    pub(super) fn has_only_agents_at_work(&self) -> bool {
        let is_at_work = |agent: &SubAgent| matches!(self.me.services.status(agent.id), ThreadStatus::Active { .. });
        self.state.turn.is_none() && self.state.agents.iter().any(is_at_work)
    }

    pub(super) async fn continue_wards(&mut self, config: &Arc<Config>) {
        let order =
            |agent: &SubAgent| self.me.services.ask(agent.id, self.errand(agent, Task::Continue(config.clone())));
        let orders: Vec<_> = self.state.agents.iter().filter(|agent| agent.active).map(order).collect();
        // Without a turn of its own, it would let go of its keeper before they have taken hold.
        if !self.state.is_busy() && self.me.loaded.feed.lock().keeper().is_some() {
            join_all(orders).await;
        }
        for comparison in &self.state.comparisons {
            self.me.services.continue_comparison(*comparison, self.me.loaded.id(), config.clone());
        }
    }

    /// Sub-agents stop with their parent's turn, and never keep rights that it has lost.
    pub(super) fn tell_agents_of(&self, record: &Record) {
        let task = match &record.event {
            Event::TurnEnded { ending, .. } if ending.stops_agents() => || Task::Halt,
            Event::Configured(_) | Event::Granted(Grant::Permit(_)) | Event::PermitsLapsed => || Task::TakeRights,
            _ => return,
        };
        self.tell_agents(task);
    }

    pub(super) fn tell_agents(&self, task: fn() -> Task) {
        self.state.agents.iter().for_each(|agent| self.me.services.tell(agent.id, self.errand(agent, task())));
    }

    /// Returns when none of them, at any depth, runs.
    pub(super) async fn halt_agents(&mut self) {
        let halt = |agent: &SubAgent| self.me.services.ask(agent.id, self.errand(agent, Task::Halt));
        join_all(self.state.agents.iter().map(halt).collect::<Vec<_>>()).await;
    }

    pub(super) async fn pass_on(&mut self, command: fn() -> Command) -> Result<(), rpc::Error> {
        if !self.may_have_agents() {
            return Ok(());
        }
        self.me
            .services
            .pass_on(self.me.loaded.id(), self.state.agents.iter().map(|agent| agent.id).collect(), command)
            .await
    }

    /// A revert may have left out the turns that spawned them, and they are still the thread's.
    pub(super) fn may_have_agents(&self) -> bool {
        self.state.has_delegated || self.state.opened.1 == Opening::Reverted
    }

    fn errand(&self, agent: &SubAgent, task: Task) -> Command {
        Errand::for_agent(&self.me.loaded, &self.state, agent.isolated, task)
    }
}
