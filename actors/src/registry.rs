//! The loaded threads. A request is queued, and a thread unloaded, under the same lock, so none is stranded.

use std::sync::Arc;

use dashmap::DashMap;
use rookery_domain::ThreadId;
use rookery_persistence::Log;
use rookery_protocol::{ThreadStatus, rpc};

use crate::{
    Caller, Command, Peer, Reply, Request, loaded::Loaded, services::Services, supervisor::Start, thread::Message,
};

#[derive(Default)]
pub struct Registry(DashMap<ThreadId, Arc<Loaded>>);

impl Registry {
    pub fn get(&self, thread: ThreadId) -> Option<Arc<Loaded>> {
        self.0.get(&thread).map(|loaded| loaded.clone())
    }

    pub fn all(&self) -> Vec<Arc<Loaded>> {
        self.0.iter().map(|loaded| loaded.clone()).collect()
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// Returns whether it was unloaded.
    pub fn unload_if_unused(&self, thread: ThreadId) -> bool {
        let unload = |_: &ThreadId, loaded: &Arc<Loaded>| {
            let mut feed = loaded.feed.lock();
            let is_unused = feed.is_abandoned() && loaded.requests.lock().is_empty();
            if is_unused {
                feed.announce_unloading();
            }
            is_unused
        };
        self.0.remove_if(&thread, unload).is_some()
    }

    fn remove(&self, loaded: &Arc<Loaded>) {
        self.0.remove_if(&loaded.id(), |_, registered| Arc::ptr_eq(registered, loaded));
    }
}

impl Services {
    pub fn log(&self, thread: ThreadId) -> Log {
        self.registry.get(thread).map_or_else(|| Log::stored(&self.store, thread), |loaded| loaded.log.clone())
    }

    pub fn status(&self, thread: ThreadId) -> ThreadStatus {
        self.registry.get(thread).map_or(ThreadStatus::NotLoaded, |loaded| loaded.feed.lock().status())
    }

    /// A request of the host's own. It is queued at once, so those to one thread are served in order.
    pub fn ask(
        self: &Arc<Self>,
        thread: ThreadId,
        command: Command,
    ) -> impl Future<Output = Result<(), rpc::Error>> + use<> {
        self.ask_for(self.nobody.clone(), thread, command)
    }

    pub fn ask_for(
        self: &Arc<Self>,
        peer: Arc<Peer>,
        thread: ThreadId,
        command: Command,
    ) -> impl Future<Output = Result<(), rpc::Error>> + use<> {
        let (reply, answer) = Reply::internal();
        self.submit(Log::stored(&self.store, thread), Request { caller: Caller { peer, reply }, command });
        async { answer.await.map_err(rpc::Error::internal)? }
    }

    pub fn tell(self: &Arc<Self>, thread: ThreadId, command: Command) {
        drop(self.ask(thread, command));
    }

    /// Queues a request for the thread of this log, and loads it if need be.
    pub fn submit(self: &Arc<Self>, log: Log, request: Request) {
        let mut is_new = false;
        let entry = self.registry.0.entry(log.thread()).or_insert_with(|| {
            is_new = true;
            Arc::new(Loaded::new(log, self.board.clone()))
        });
        entry.requests.lock().push_back(request);
        let loaded = entry.clone();
        drop(entry);
        match loaded.quarantine() {
            Some(reason) => self.turn_away(&loaded, &reason),
            None => loaded.tell(Message::Wake),
        }
        if is_new {
            self.supervise(Start::Thread(loaded));
        }
    }

    /// Forgets a thread that is gone, or cannot be loaded.
    pub fn abandon(self: &Arc<Self>, loaded: &Arc<Loaded>, reason: &rpc::Error) {
        self.registry.remove(loaded);
        self.transcripts.forget(loaded.id());
        self.turn_away(loaded, reason);
    }
}
