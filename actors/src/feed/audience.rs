//! Who hears of a thread, and who may answer for it.

use std::{mem, sync::Arc};

use rookery_domain::ThreadId;
use rookery_protocol::{ItemBody, Notification, rpc};

use crate::{Peer, peer::Tie};

pub struct Audience {
    thread: ThreadId,
    subscribers: Vec<Arc<Peer>>,
    /// Who started or continued the running turn, while connected.
    starter: Option<Arc<Peer>>,
    /// Who may answer for its guardian.
    pub guests: Vec<Arc<Peer>>,
    /// Keeps the thread's work going when nobody follows it.
    keeper: Option<Arc<Peer>>,
    pub last_to_leave: Option<Arc<Peer>>,
}

pub fn includes<'a>(peers: impl IntoIterator<Item = &'a Arc<Peer>>, peer: &Arc<Peer>) -> bool {
    peers.into_iter().any(|other| Arc::ptr_eq(other, peer))
}

/// What it takes to judge an approval. A ward's messages would pass for its guardian's in a careless client.
pub fn concerns_guests(notification: &Notification) -> bool {
    let item = match notification {
        Notification::ItemStarted(started) => &started.item,
        Notification::ItemCompleted(completed) => &completed.item,
        other => return matches!(other, Notification::Warning(_)),
    };
    matches!(item.body, ItemBody::CommandExecution(_) | ItemBody::FileChange { .. } | ItemBody::McpToolCall(_))
}

impl Audience {
    pub fn new(thread: ThreadId) -> Self {
        Self { thread, subscribers: Vec::new(), starter: None, guests: Vec::new(), keeper: None, last_to_leave: None }
    }

    pub fn subscribers(&self) -> &[Arc<Peer>] {
        &self.subscribers
    }

    pub fn starter(&self) -> Option<&Arc<Peer>> {
        self.starter.as_ref()
    }

    pub fn is_empty(&self) -> bool {
        self.all().next().is_none() && self.keeper.as_ref().is_none_or(|keeper| keeper.has_gone())
    }

    pub fn keeper(&self) -> Option<&Arc<Peer>> {
        self.keeper.as_ref()
    }

    pub fn set_keeper(&mut self, keeper: Option<Arc<Peer>>) {
        let former = mem::replace(&mut self.keeper, keeper);
        for (peer, tie) in [(&former, None), (&self.keeper, Some(Tie::Started))] {
            peer.as_ref().map(|peer| peer.set_tie(self.thread, tie));
        }
    }

    pub fn all(&self) -> impl Iterator<Item = &Arc<Peer>> {
        self.subscribers.iter().chain(&self.starter).chain(&self.guests)
    }

    pub fn has_only_guests(&self) -> bool {
        self.starter.is_none() && !self.guests.is_empty()
    }

    pub fn has_absent_starter(&self) -> bool {
        self.starter.as_ref().is_some_and(|starter| !includes(&self.subscribers, starter))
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
        self.guests.clear();
        for peer in self.subscribers.drain(..).chain(self.starter.take()) {
            peer.set_tie(self.thread, None);
        }
    }

    /// Some clients accept whatever they are asked, so a mere follower is asked only once the starter has gone.
    pub fn deciders(&self) -> impl Iterator<Item = &Arc<Peer>> {
        let owners = || self.starter.iter().chain(self.guests.iter().filter(|guest| !includes(&self.starter, guest)));
        let may_answer =
            move |peer: &&Arc<Peer>| (peer.knows_rookery || owners().next().is_none()) && !includes(owners(), peer);
        owners().chain(self.subscribers.iter().filter(may_answer))
    }

    /// Serialises once, and only if someone wants it.
    pub fn notify(&self, notification: &Notification, requester: Option<&Arc<Peer>>) {
        let guests = if concerns_guests(notification) { &self.guests[..] } else { &[] };
        let others = guests.iter().chain(requester.filter(|peer| !includes(guests, peer)));
        let others = others.filter(|peer| !includes(&self.subscribers, peer));
        let mut listeners = self.subscribers.iter().chain(others).filter(|peer| peer.wants(notification));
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
