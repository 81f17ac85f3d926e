//! What a loaded thread keeps across the restarts of its actor.

use std::{
    collections::VecDeque,
    sync::{Arc, Weak},
};

use parking_lot::Mutex;
use ractor::ActorRef;
use rookery_config::{Config, ConfigError};
use rookery_domain::{Access, SettingsChange, ThreadId};
use rookery_persistence::Log;
use rookery_protocol::{Empty, ThreadHealth, ThreadNode, rpc};
use rookery_tools::patch::TurnDiff;
use tokio::sync::OwnedSemaphorePermit;

use crate::{Peer, Reply, Request, activity::Watching, feed::Feed, purse::Purses, thread::Message, work};

pub struct Loaded {
    pub log: Log,
    pub feed: Mutex<Feed>,
    /// Requests wait here and not in the mailbox, which a panic would lose. Each connection bounds its own.
    pub requests: Mutex<VecDeque<Request>>,
    pub life: Mutex<Life>,
    pub runner: Mutex<Option<Arc<Runner>>>,
    pub purses: Mutex<Purses>,
    /// Answered when no turn is at work.
    pub waiters: Mutex<Vec<Reply>>,
    /// What each client asked for as it joined others here. It holds from that client's next turn on.
    pub wishes: Mutex<Vec<(Weak<Peer>, SettingsChange)>>,
}

pub struct Life {
    pub health: ThreadHealth,
    pub actor: Option<ActorRef<Message>>,
    pub restarts: u32,
    /// Failures since a turn last ended.
    pub streak: u32,
    pub last_failure: Option<String>,
}

/// What a running turn holds in memory only.
pub struct Runner {
    /// A turn that lacks this is accepted, and fails with the reason.
    pub access: Result<Access, ConfigError>,
    /// The one that the turn began with.
    pub model: String,
    pub config: Arc<Config>,
    pub rules: Arc<[rookery_domain::Rule]>,
    pub keeps_checkpoints: bool,
    pub delegating: Option<(ThreadId, usize)>,
    /// From the turn's first checkpoint on.
    pub watching: Mutex<Option<Watching>>,
    /// Locked while a patch is applied, which goes on even if its actor dies.
    pub diff: Arc<tokio::sync::Mutex<TurnDiff>>,
    pub _slot: OwnedSemaphorePermit,
}

impl Loaded {
    pub fn new(log: Log, board: Arc<crate::board::Board>) -> Self {
        let life = Life { health: ThreadHealth::Starting, actor: None, restarts: 0, streak: 0, last_failure: None };
        Self {
            feed: Mutex::new(Feed::new(log.thread(), board)),
            log,
            requests: Mutex::default(),
            life: Mutex::new(life),
            runner: Mutex::default(),
            purses: Mutex::default(),
            waiters: Mutex::default(),
            wishes: Mutex::default(),
        }
    }

    pub fn id(&self) -> ThreadId {
        self.log.thread()
    }

    /// Lost if the actor is not running. It looks at its requests and its audience when it starts.
    pub fn tell(&self, message: Message) {
        if let Some(actor) = &self.life.lock().actor {
            let _ = actor.send_message(message);
        }
    }

    /// Lets go of the turn's credentials, and of those who wait for its end.
    pub fn end_run(&self) {
        self.runner.lock().take();
        std::mem::take(&mut *self.waiters.lock()).iter().for_each(|waiter| waiter.send(&Empty {}));
    }

    pub fn take_requests(&self) -> VecDeque<Request> {
        std::mem::take(&mut self.requests.lock())
    }

    /// Why the thread is quarantined, if it is.
    pub fn quarantine(&self) -> Option<rpc::Error> {
        let life = self.life.lock();
        let cause = life.last_failure.as_ref().filter(|_| life.health == ThreadHealth::Quarantined)?;
        Some(rpc::Error::internal(format!(
            "thread {} is quarantined until the host restarts, because it kept failing: {cause}. \
             It can still be read, forked, exported and deleted",
            self.id()
        )))
    }

    pub fn node(&self) -> ThreadNode {
        let queued_requests = self.requests.lock().len();
        let (turn_id, subscribers, pending_approvals) = {
            let feed = self.feed.lock();
            (feed.turn, feed.subscribers(), feed.pending_approvals())
        };
        let life = self.life.lock();
        ThreadNode {
            thread_id: self.id(),
            health: life.health,
            restarts: life.restarts,
            last_failure: life.last_failure.clone(),
            turn_id,
            subscribers,
            queued_requests,
            pending_approvals,
            children: life.actor.iter().flat_map(|actor| actor.get_children()).filter_map(work::kind).collect(),
        }
    }
}
