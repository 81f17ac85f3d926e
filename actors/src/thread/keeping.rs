//! Work that goes on without its client. A thread holds a keeper for as long as it, or a ward, has work.

use std::sync::Arc;

use rookery_config::Config;
use rookery_protocol::Empty;

use super::{Message, Thread, requests::Served};
use crate::{Caller, Peer};

impl Thread {
    pub(super) async fn recall(&mut self, config: Arc<Config>, Caller { peer, reply }: &Caller) -> Served {
        let keeper = self.me.loaded.feed.lock().keeper();
        // A follower may have kept the turn running since its keeper went.
        if keeper.map_or(!self.state.is_busy(), |keeper| keeper.has_gone()) {
            self.me.loaded.feed.lock().set_starter(Some(peer));
            self.update_mark(false).await;
            self.continue_work(peer, config).await;
        }
        reply.send(&Empty {});
        Ok(None)
    }

    /// Comes before a commit that may make work due, so that it starts even if the client or the host is gone by then.
    pub(super) fn keep_for(&self, peer: &Arc<Peer>) {
        if self.state.turn.is_none() && peer.keeper().is_some() {
            self.me.loaded.feed.lock().set_starter(Some(peer));
        }
    }

    /// Comes before a commit, so that a turn is known to be kept by the time that it is known at all.
    pub(super) async fn update_mark(&mut self, will_run: bool) {
        let keeper = self.me.loaded.feed.lock().own_keeper();
        let is_kept = keeper.is_some();
        // An earlier host may have marked a parked turn that another kind of client now takes over.
        let is_taken_over = will_run && !is_kept && self.state.turn.is_some() && !self.state.is_busy();
        let stays_parked = !will_run && self.state.turn.is_some();
        let changes = is_taken_over || (self.marked_for != keeper && (is_kept || !stays_parked));
        if changes && !self.me.loaded.log.is_ephemeral() {
            self.marked_for = keeper.clone();
            self.me.services.kept.mark(self.me.loaded.id(), keeper).await;
        }
    }

    /// For a thread without a running turn.
    pub(super) async fn dismiss_idle_keeper(&mut self) {
        let Some(keeper) = self.me.loaded.feed.lock().keeper() else { return };
        let may_have_work = self.state.due().is_some() || self.state.agents.iter().any(|agent| agent.active);
        if (keeper.has_gone() && may_have_work) || !self.state.comparisons.is_empty() {
            return;
        }
        let guardian = self.me.loaded.feed.lock().dismiss_keeper();
        if let Some(guardian) = guardian.and_then(|guardian| self.me.services.registry.get(guardian)) {
            guardian.tell(Message::Wake);
        }
        self.update_mark(false).await;
    }
}
