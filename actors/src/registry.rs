//! The loaded threads. A request is queued, and a thread unloaded, under the same lock, so none is stranded.

use std::sync::Arc;

use dashmap::DashMap;
use rookery_domain::{Source, ThreadId, comparison::id_of};
use rookery_persistence::{Error, Log};
use rookery_protocol::{Empty, ThreadStatus, rpc};

use crate::{
    Caller, Command, ComparisonCommand, Peer, Reply, Request, loaded::Loaded, services::Services, supervisor::Start,
    thread::Message,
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

    /// Refuses the requests of a thread that has no actor. However broken it is, it can be deleted.
    pub fn turn_away(self: &Arc<Self>, loaded: &Arc<Loaded>, reason: &rpc::Error) {
        for Request { caller, command } in loaded.take_requests() {
            let Command::Delete = command else {
                caller.reply.fail(reason);
                continue;
            };
            let (services, loaded) = (self.clone(), loaded.clone());
            tokio::spawn(async move {
                if let Err(error) = services.delete_with_family(&loaded, &caller).await {
                    caller.reply.fail(&error);
                }
            });
        }
    }

    /// Has every sub-agent that the thread ever spawned archived or deleted along with it.
    pub async fn pass_on(
        self: &Arc<Self>,
        thread: ThreadId,
        mut agents: Vec<ThreadId>,
        command: fn() -> Command,
    ) -> Result<(), rpc::Error> {
        let store = self.store.clone();
        agents.extend(self.read(move || store.wards_of(thread, Source::SubAgent)).await?);
        agents.sort();
        agents.dedup();
        for agent in agents {
            if let Err(error) = self.ask(agent, command()).await {
                tracing::warn!(%thread, %agent, %error, "a sub-agent did not go with its parent");
            }
        }
        Ok(())
    }

    /// Without an actor, only the indexes know the thread's sub-agents and comparisons.
    async fn delete_with_family(self: &Arc<Self>, loaded: &Arc<Loaded>, caller: &Caller) -> Result<(), rpc::Error> {
        let (log, store, thread) = (loaded.log.clone(), self.store.clone(), loaded.id());
        let read = move || log.exists()?.then(|| store.wards_of(thread, Source::Comparison)).transpose();
        // Damage in them must not keep a thread from being deleted.
        if let Ok(Some(comparisons)) = self.read(read).await {
            for id in comparisons.into_iter().map(id_of) {
                self.submit_to_comparison(id, ComparisonCommand::Cancel, Reply::internal().0);
            }
            let _ = self.pass_on(thread, Vec::new(), || Command::Delete).await;
        }
        self.delete(loaded, caller).await
    }

    pub async fn delete(self: &Arc<Self>, loaded: &Arc<Loaded>, caller: &Caller) -> Result<(), rpc::Error> {
        let (log, gone) = (loaded.log.clone(), Error::NoThread(loaded.id()));
        let (exists, summary) = self.read(move || Ok((log.exists()?, log.summary().ok()))).await?;
        if !exists || summary.as_ref().is_some_and(|summary| summary.origin.source == Source::Comparison) {
            return Err(gone.into());
        }
        // First, so that no crash leaves a folder whose work nobody can discard.
        if let Some(folder) = summary.and_then(|summary| self.tools.workspaces.folder_at(&summary.settings.cwd)) {
            let leaver = loaded.id();
            self.remove_folder(folder, move |user| user.id != leaver).await.map_err(rpc::Error::internal)?;
        }
        loaded.log.delete().await?;
        caller.reply.send(&Empty {});
        loaded.feed.lock().announce_deletion(&caller.peer);
        self.abandon(loaded, &gone.into());
        Ok(())
    }
}
