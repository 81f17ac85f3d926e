//! A connected client, as threads see it.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    ops::Bound,
    sync::Arc,
};

use parking_lot::Mutex;
use rookery_domain::ThreadId;
use rookery_protocol::{Capabilities, Notification, rpc};

use crate::Outbox;

pub struct Peer {
    pub name: String,
    pub outbox: Arc<Outbox>,
    pub knows_rookery: bool,
    standing: Standing,
    opted_out: HashSet<String>,
    /// Absent once it has gone.
    ties: Mutex<Option<Ties>>,
}

/// What becomes of a client's work when it goes.
#[derive(Clone, Default)]
pub enum Standing {
    /// It is parked.
    #[default]
    Alone,
    /// It goes on for as long as this other client stays.
    KeptBy(Arc<Peer>),
    /// It is that other client, which hears nothing and answers nothing. Its name outlasts the host.
    Keeper(Arc<str>),
}

#[derive(Default)]
struct Ties {
    /// The threads whose feeds hold this peer.
    threads: BTreeMap<ThreadId, Tie>,
    /// The server's requests that it has not answered.
    asked: HashMap<i64, ThreadId>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Tie {
    Follows,
    /// It started the running turn, which goes on until it disconnects.
    Started,
}

impl Peer {
    pub fn new(name: String, capabilities: Capabilities, outbox: Arc<Outbox>) -> Self {
        Self {
            name,
            outbox,
            standing: Standing::Alone,
            knows_rookery: capabilities.rookery.unwrap_or_default(),
            opted_out: capabilities.opt_out_notification_methods.into_iter().flatten().collect(),
            ties: Mutex::new(Some(Ties::default())),
        }
    }

    pub fn with_standing(self, standing: Standing) -> Self {
        Self { standing, ..self }
    }

    pub(crate) fn is_keeper(&self) -> bool {
        matches!(self.standing, Standing::Keeper(_))
    }

    pub(crate) fn keeper_name(&self) -> Option<Arc<str>> {
        if let Standing::Keeper(name) = &self.standing { Some(name.clone()) } else { None }
    }

    pub(crate) fn keeper(self: &Arc<Self>) -> Option<Arc<Self>> {
        match &self.standing {
            Standing::Alone => None,
            Standing::KeptBy(keeper) => Some(keeper.clone()),
            Standing::Keeper(_) => Some(self.clone()),
        }
    }

    /// Stands for the host in a request of its own. It has gone already, so it follows nothing.
    pub(crate) fn nobody() -> Self {
        let nobody = Self::new(String::new(), Capabilities::default(), Arc::default());
        nobody.outbox.close();
        Self { ties: Mutex::new(None), ..nobody }
    }

    /// Up to `limit` of the threads that it follows, in the order of their ids.
    pub fn followed(&self, after: Option<ThreadId>, limit: usize) -> Vec<ThreadId> {
        let range = (after.map_or(Bound::Unbounded, Bound::Excluded), Bound::Unbounded);
        let ties = self.ties.lock();
        let threads = ties.iter().flat_map(|ties| ties.threads.range(range));
        threads.filter(|(_, tie)| **tie == Tie::Follows).map(|(thread, _)| *thread).take(limit).collect()
    }

    pub fn notify(&self, notification: &Notification) {
        if self.wants(notification) {
            self.outbox.push(rpc::line(notification));
        }
    }

    pub(crate) fn wants(&self, notification: &Notification) -> bool {
        let is_extension =
            matches!(notification, Notification::ComparisonUpdated(_) | Notification::ComparisonCompleted(_));
        (self.knows_rookery || !is_extension) && !self.opted_out.contains(notification.method())
    }

    /// Returns false if the peer has gone.
    pub(crate) fn set_tie(&self, thread: ThreadId, tie: Option<Tie>) -> bool {
        self.with_ties(|ties| match tie {
            Some(tie) => ties.threads.insert(thread, tie),
            None => ties.threads.remove(&thread),
        })
        .is_some()
    }

    pub(crate) fn ask(&self, id: i64, thread: ThreadId, line: Vec<u8>) {
        self.with_ties(|ties| ties.asked.insert(id, thread));
        self.outbox.push(line);
    }

    /// The thread that asked, if the question was still open.
    pub(crate) fn close_question(&self, id: i64) -> Option<ThreadId> {
        self.with_ties(|ties| ties.asked.remove(&id)).flatten()
    }

    pub(crate) fn has_gone(&self) -> bool {
        self.ties.lock().is_none()
    }

    /// Returns the threads that must be told.
    pub(crate) fn go(&self) -> impl Iterator<Item = ThreadId> + use<> {
        self.ties.lock().take().unwrap_or_default().threads.into_keys()
    }

    fn with_ties<T>(&self, change: impl FnOnce(&mut Ties) -> T) -> Option<T> {
        self.ties.lock().as_mut().map(change)
    }
}
