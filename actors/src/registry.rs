//! The loaded threads. A request is queued, and a thread unloaded, under the same lock, so none is stranded.

use std::sync::Arc;

use dashmap::DashMap;
use rookery_domain::ThreadId;
use rookery_persistence::{Error, Log};
use rookery_protocol::{Empty, rpc};

use crate::{Command, Request, loaded::Loaded, services::Services, thread::Message};

#[derive(Default)]
pub struct Registry(DashMap<ThreadId, Arc<Loaded>>);

impl Registry {
    pub fn get(&self, thread: ThreadId) -> Option<Arc<Loaded>> {
        self.0.get(&thread).map(|loaded| loaded.clone())
    }

    pub fn all(&self) -> Vec<Arc<Loaded>> {
        self.0.iter().map(|loaded| loaded.clone()).collect()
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
    /// Queues a request for the thread of this log. Returns the thread if that is new, and needs an actor.
    pub fn enqueue(self: &Arc<Self>, log: Log, request: Request) -> Option<Arc<Loaded>> {
        let mut is_new = false;
        let entry = self.registry.0.entry(log.thread()).or_insert_with(|| {
            is_new = true;
            Arc::new(Loaded::new(log))
        });
        entry.requests.lock().push_back(request);
        let loaded = entry.clone();
        drop(entry);
        match loaded.quarantine() {
            Some(reason) => self.turn_away(&loaded, &reason),
            None => loaded.tell(Message::Wake),
        }
        is_new.then_some(loaded)
    }

    /// Forgets a thread that is gone, or cannot be loaded.
    pub fn abandon(self: &Arc<Self>, loaded: &Arc<Loaded>, reason: &rpc::Error) {
        self.registry.remove(loaded);
        self.transcripts.forget(loaded.id());
        self.turn_away(loaded, reason);
    }

    /// Refuses the requests of a thread that has no actor. However broken it is, it can be deleted.
    pub fn turn_away(self: &Arc<Self>, loaded: &Arc<Loaded>, reason: &rpc::Error) {
        for request in loaded.take_requests() {
            let Command::Delete = request.command else {
                request.reply.fail(reason);
                continue;
            };
            let (services, loaded) = (self.clone(), loaded.clone());
            tokio::spawn(async move {
                if let Err(error) = services.delete(&loaded, &request).await {
                    request.reply.fail(&error.into());
                }
            });
        }
    }

    pub async fn delete(self: &Arc<Self>, loaded: &Arc<Loaded>, request: &Request) -> Result<(), Error> {
        let (log, gone) = (loaded.log.clone(), Error::NoThread(loaded.id()));
        if !self.read(move || log.exists()).await? {
            return Err(gone);
        }
        loaded.log.delete().await?;
        request.reply.send(&Empty {});
        loaded.feed.lock().announce_deletion(&request.peer);
        self.abandon(loaded, &gone.into());
        Ok(())
    }
}
