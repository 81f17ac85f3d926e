//! Sub-agents and variants are *wards* of their parent: whoever may answer for it keeps them running, sees their
//! commands and patches, and is asked for their approvals. A feed locks its wards' feeds, and never its guardian's.

use std::sync::Arc;

use rookery_domain::ThreadId;
use tokio::sync::oneshot;

use super::{Feed, audience::includes};
use crate::{
    Peer,
    loaded::Loaded,
    scheduler::{Line, Urgency},
    thread::Message,
};

impl Feed {
    pub fn adopt(&mut self, ward: &Arc<Loaded>) {
        let known = Arc::downgrade(ward);
        self.wards.retain(|other| other.strong_count() > 0 && !other.ptr_eq(&known));
        self.wards.push(known);
        if let Some(keeper) = self.keeper() {
            let mut feed = ward.feed.lock();
            feed.audience.set_keeper(Some(keeper));
            feed.kept_through = Some(self.thread);
        }
        hand_down(ward, self.audience.deciders().cloned().collect());
    }

    pub fn keeper(&self) -> Option<Arc<Peer>> {
        self.audience.keeper().cloned()
    }

    /// The name of its keeper, unless that is just its guardian's.
    pub fn own_keeper(&self) -> Option<Arc<str>> {
        self.audience.keeper().filter(|_| self.kept_through.is_none())?.keeper_name()
    }

    /// Lets go of the keeper, unless a ward still has it. Returns the guardian that may have waited for that.
    pub fn dismiss_keeper(&mut self) -> Option<ThreadId> {
        if self.wards.iter().filter_map(|ward| ward.upgrade()).any(|ward| ward.feed.lock().keeper().is_some()) {
            return None;
        }
        self.audience.set_keeper(None);
        self.audience_changed();
        self.kept_through.take()
    }

    /// A guardian hands down its clients or, when it works without any, just its keeper.
    pub fn has_guardian(&self) -> bool {
        !self.audience.guests.is_empty() || self.kept_through.is_some()
    }

    pub fn release(&mut self, thread: ThreadId) {
        let released = self.wards.extract_if(.., |ward| ward.upgrade().is_none_or(|ward| ward.id() == thread));
        released.filter_map(|ward| ward.upgrade()).for_each(|ward| hand_down(&ward, Vec::new()));
    }

    /// The line in which the thread's model calls wait.
    pub fn line(&self, is_opening: bool) -> Line {
        let urgency = match is_opening {
            _ if self.audience.has_only_guests() => Urgency::Background,
            true => Urgency::Opening,
            false => Urgency::Later,
        };
        Line { client: self.audience.deciders().next().map_or(0, |peer| Arc::as_ptr(peer).addr()), urgency }
    }

    /// Resolves once nobody follows the thread.
    pub fn abandonment(&mut self) -> oneshot::Receiver<()> {
        let (held, dropped) = oneshot::channel();
        if !self.is_abandoned() {
            self.until_abandoned.retain(|held| !held.is_closed());
            self.until_abandoned.push(held);
        }
        dropped
    }

    pub(super) fn audience_changed(&mut self) {
        self.ask_around();
        for ward in self.wards.iter().filter_map(|ward| ward.upgrade()) {
            hand_down(&ward, self.audience.deciders().cloned().collect());
        }
        if self.is_abandoned() {
            self.until_abandoned.clear();
        }
    }
}

fn hand_down(ward: &Loaded, guests: Vec<Arc<Peer>>) {
    let mut feed = ward.feed.lock();
    if guests.iter().map(Arc::as_ptr).eq(feed.audience.guests.iter().map(Arc::as_ptr)) {
        return;
    }
    for peer in guests.iter().filter(|peer| !includes(feed.audience.all(), peer)) {
        feed.in_flight.iter().for_each(|item| item.show_to_guest(feed.thread, peer));
    }
    feed.audience.guests = guests;
    feed.audience_changed();
    ward.tell(Message::Wake);
}
