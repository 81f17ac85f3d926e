//! Who hears of a thread, and who may answer for it.

use std::{mem, sync::Arc};

use rookery_domain::ThreadId;
use rookery_protocol::{Notification, rpc};

use crate::{Peer, peer::Tie};

pub struct Audience {
    thread: ThreadId,
    subscribers: Vec<Arc<Peer>>,
    /// Who started or continued the running turn, while connected.
    starter: Option<Arc<Peer>>,
    pub last_to_leave: Option<Arc<Peer>>,
}

pub fn includes<'a>(peers: impl IntoIterator<Item = &'a Arc<Peer>>, peer: &Arc<Peer>) -> bool {
    peers.into_iter().any(|other| Arc::ptr_eq(other, peer))
}

impl Audience {
    pub fn new(thread: ThreadId) -> Self {
        Self { thread, subscribers: Vec::new(), starter: None, last_to_leave: None }
    }

    pub fn subscribers(&self) -> &[Arc<Peer>] {
        &self.subscribers
    }

    pub fn is_empty(&self) -> bool {
        self.subscribers.is_empty() && self.starter.is_none()
    }

    /// Returns whether it is new here.
    pub fn subscribe(&mut self, peer: &Arc<Peer>) -> bool {
        let joins = !includes(&self.subscribers, peer) && peer.set_tie(self.thread, Some(Tie::Follows));
        if joins {
            self.subscribers.push(peer.clone());
            self.last_to_leave = None;
        }
        joins
    }

    pub fn unsubscribe(&mut self, peer: &Arc<Peer>) -> bool {
        let left = self.subscribers.extract_if(.., |other| Arc::ptr_eq(other, peer)).next().is_some();
        if left {
            self.update_tie(peer);
            self.last_to_leave = Some(peer.clone());
        }
        left
    }

    pub fn disconnect(&mut self, peer: &Arc<Peer>) {
        self.unsubscribe(peer);
        self.starter.take_if(|starter| Arc::ptr_eq(starter, peer));
    }

    pub fn set_starter(&mut self, peer: Option<&Arc<Peer>>) {
        if let Some(former) = mem::replace(&mut self.starter, peer.cloned()) {
            self.update_tie(&former);
        }
        if peer.is_some_and(|peer| !self.update_tie(peer)) {
            self.starter = None;
        }
    }

    pub fn clear(&mut self) {
        for peer in self.subscribers.drain(..).chain(self.starter.take()) {
            peer.set_tie(self.thread, None);
        }
    }

    /// Some clients accept whatever they are asked, so a mere follower is asked only once the starter has gone.
    pub fn deciders(&self) -> impl Iterator<Item = &Arc<Peer>> {
        self.starter.iter().chain(self.subscribers.iter().filter(|peer| peer.knows_rookery || self.starter.is_none()))
    }

    /// Serialises once, and only if someone wants it.
    pub fn notify(&self, notification: &Notification, guest: Option<&Arc<Peer>>) {
        let guest = guest.filter(|guest| !includes(&self.subscribers, guest));
        let mut listeners = self.subscribers.iter().chain(guest).filter(|peer| peer.wants(notification));
        if let Some(first) = listeners.next() {
            let line = rpc::line(notification);
            listeners.for_each(|peer| peer.outbox.push(line.clone()));
            first.outbox.push(line);
        }
    }

    /// Returns false if the peer has gone.
    fn update_tie(&self, peer: &Arc<Peer>) -> bool {
        let follows = includes(&self.subscribers, peer).then_some(Tie::Follows);
        peer.set_tie(self.thread, follows.or(includes(&self.starter, peer).then_some(Tie::Started)))
    }
}
