//! Whose credentials a turn runs with, and taking up work that was parked.

use std::sync::Arc;

use rookery_config::Config;
use rookery_domain::{Phase, Settings, machine::Input};
use rookery_protocol::rpc;

use super::Thread;
use crate::{Peer, loaded::Runner};

impl Thread {
    /// Makes `peer` the one whose environment, provider and key the coming turn runs with.
    pub(super) fn take_charge(
        &self,
        peer: &Arc<Peer>,
        config: &Arc<Config>,
        settings: &Settings,
    ) -> Result<Arc<Runner>, rpc::Error> {
        self.me.services.check_own_folder(settings)?;
        let config = config.for_thread(settings).map_err(rpc::Error::invalid)?;
        config.permits(settings).map_err(rpc::Error::invalid)?;
        // Nothing of an ephemeral thread is stored, so it has neither checkpoints nor sub-agents.
        let is_stored = !self.me.loaded.log.is_ephemeral();
        let runner = Arc::new(Runner {
            access: config.access(&settings.provider),
            model: settings.model.clone(),
            config: config.clone(),
            rules: config.rules(settings).map_err(rpc::Error::invalid)?,
            keeps_checkpoints: is_stored && config.keeps_checkpoints(),
            delegating: config.max_agents(self.state.depth).filter(|_| is_stored).map(|max| (self.me.loaded.id(), max)),
            watching: <_>::default(),
            diff: Arc::default(),
            _slot: self.me.services.scheduler.admit_turn()?,
        });
        *self.me.loaded.runner.lock() = Some(runner.clone());
        self.me.loaded.feed.lock().set_starter(Some(peer));
        Ok(runner)
    }

    /// Takes up a parked turn, or ends it if it is too old. Its sub-agents and comparisons follow.
    pub(super) async fn continue_work(&mut self, peer: &Arc<Peer>, config: Arc<Config>) {
        self.sponsor_due(peer, config.clone(), true);
        if self.state.turn.is_none() && self.state.agents.is_empty() && self.state.comparisons.is_empty() {
            return;
        }
        // A project's file that is broken is reported by whatever would run under it.
        let own = config.for_thread(&self.state.settings).unwrap_or_else(|_| config.clone());
        if let Err(error) = self.open_purse(&own).await {
            return self.me.loaded.feed.lock().warn(format!("The thread's work stays parked: {error}"));
        }
        let config = &self.wakes_wards.insert(config).clone();
        let Some(Phase::Parked { .. }) = self.state.phase() else { return };
        let obstacle = match self.take_charge(peer, config, &self.state.settings) {
            Err(refusal) => Some(refusal.message),
            Ok(_) if self.decide(Input::Continue).is_ok_and(|decision| !decision.state.is_busy()) => None,
            Ok(runner) => runner.access.as_ref().err().map(ToString::to_string),
        };
        match obstacle {
            Some(cause) => self.me.loaded.feed.lock().warn(format!("The thread's turn stays parked: {cause}")),
            None => self.note(Input::Continue),
        }
    }
}
