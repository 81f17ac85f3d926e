//! Deleting a thread and its wards, whether or not it has an actor.

use std::sync::Arc;

use rookery_domain::{Source, ThreadId, comparison::id_of};
use rookery_persistence::Error;
use rookery_protocol::{Empty, rpc};

use crate::{Caller, Command, ComparisonCommand, Reply, Request, loaded::Loaded, services::Services};

impl Services {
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
