//! Which threads work for the network clients of `serve`, so that it can continue them without reading any other.
//!
//! Each has an empty file. One that a power cut loses only leaves its turn parked until a client resumes it.

use std::{fs, io, path::PathBuf, sync::Arc};

use futures_util::{StreamExt, stream};
use rookery_config::Config;
use rookery_domain::ThreadId;
use rookery_os::files;

use crate::{Agents, Command, Peer, services::blocking};

const RECALLS_AT_ONCE: usize = 64;

#[derive(Clone)]
pub struct KeptThreads(pub PathBuf);

impl KeptThreads {
    pub async fn mark(&self, thread: ThreadId, is_kept: bool) {
        let (folder, file) = (self.0.clone(), self.0.join(thread.to_string()));
        let change = move || match is_kept {
            true => files::create_private_folder(&folder).and_then(|()| files::private_file().open(file).map(drop)),
            false => fs::remove_file(file),
        };
        if let Some(error) = blocking(change).await.err().filter(|error| error.kind() != io::ErrorKind::NotFound) {
            tracing::warn!(%thread, %error, "cannot note whether `serve` is to continue a thread");
        }
    }

    async fn all(&self) -> Vec<ThreadId> {
        let folder = self.0.clone();
        let entries = move || fs::read_dir(folder).into_iter().flatten().flatten();
        blocking(move || entries().filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect()).await
    }
}

impl Agents {
    /// Continues what was parked when the last keeper went, or its host.
    pub async fn recall(self, keeper: Arc<Peer>, config: Arc<Config>) {
        let (services, keeper, config) = (&self.services, &keeper, &config);
        let recall = |thread| async move {
            if services.ask_for(keeper.clone(), thread, Command::Recall(config.clone())).await.is_err() {
                services.kept.mark(thread, false).await;
            }
        };
        stream::iter(services.kept.all().await).for_each_concurrent(RECALLS_AT_ONCE, recall).await;
    }
}
