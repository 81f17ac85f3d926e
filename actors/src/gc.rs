//! Gives back the folders, comparisons and recorded files that nobody needs.

use std::{
    collections::HashSet,
    sync::Arc,
    time::{Duration, SystemTime},
};

use rookery_domain::{Source, Summary, comparison::stream_of};
use rookery_protocol::{StoreGcResponse, rpc};

use crate::{Agents, Command, comparison, services::blocking};

/// A checkpoint is made a moment before the log names it.
const UNNAMED_GRACE: Duration = Duration::from_secs(60);

impl Agents {
    pub async fn gc(&self) -> Result<StoreGcResponse, rpc::Error> {
        let folders_removed = self.remove_spent().await?;
        let services = self.services.clone();
        blocking(move || {
            let started = SystemTime::now() - UNNAMED_GRACE;
            let sizes = services.store.gc()?;
            let checkpoint_bytes_freed = match services.store.named_checkpoints() {
                Ok(named) => services.tools.workspaces.retain(&named, started).map_err(rpc::Error::internal)?,
                Err(error) => {
                    tracing::warn!(%error, "all checkpoints are kept");
                    0
                }
            };
            Ok(StoreGcResponse { folders_removed, checkpoint_bytes_freed, ..sizes })
        })
        .await
    }

    /// A thread has no more use for its folder once it is archived, or its comparison has ended.
    async fn remove_spent(&self) -> Result<u64, rpc::Error> {
        let (services, store) = (&self.services, self.store().clone());
        let read = move || {
            let all = store.all_of(Source::Comparison)?;
            Ok(all.iter().filter_map(|summary| comparison::read(&store, summary.id).ok()).collect::<Vec<_>>())
        };
        let mut ended = self.read(read).await?;
        ended.retain(|state| !state.is_running() && !services.comparisons.is_live(state.id));
        let variants = ended.iter().flat_map(|state| &state.plan.variants).map(|variant| variant.thread);
        let spent =
            Arc::new(variants.filter(|thread| services.registry.get(*thread).is_none()).collect::<HashSet<_>>());

        let mut removed = 0;
        for folder in services.in_folder("".as_ref(), |all| all.folders()).await.map_err(rpc::Error::internal)? {
            if services.activity.is_written(folder.path()) || services.holds_work(&folder).await != Ok(false) {
                continue;
            }
            let (spent, owner, is_variant) = (spent.clone(), folder.name(), spent.contains(&folder.name()));
            let needs_it = move |user: &Summary| {
                let head = user.origin.spawned_by.map_or(user.id, |parent| parent.thread);
                !user.archived && !spent.contains(&head)
            };
            let user = services.remove_folder(folder, needs_it).await.map_err(rpc::Error::internal)?;
            if is_variant && user.is_none() {
                // It may have been deleted.
                let _ = services.ask(owner, Command::Archive).await;
            }
            removed += u64::from(user.is_none());
        }
        for state in ended {
            let has_folder =
                state.plan.variants.iter().any(|it| services.tools.workspaces.folder(it.thread).is_ready());
            let parent = services.log(state.plan.parent);
            if !has_folder && !self.read(move || parent.exists()).await? {
                services.log(stream_of(state.id)).delete().await?;
            }
        }
        Ok(removed)
    }
}
