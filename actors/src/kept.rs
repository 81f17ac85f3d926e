//! Which threads work for the network clients of `serve`, so that it can continue them without reading any other.
//!
//! Each has a file that names its keeper. One that a power cut loses only leaves its turn parked until a client resumes it.

use std::{
    collections::HashSet,
    fs,
    io::{self, Write},
    path::PathBuf,
    sync::Arc,
};

use futures_util::{StreamExt, stream};
use rookery_config::Config;
use rookery_domain::ThreadId;
use rookery_os::files;
use rookery_protocol::rpc;

use crate::{Agents, Command, Peer, services::blocking};

const RECALLS_AT_ONCE: usize = 64;

#[derive(Clone)]
pub struct KeptThreads(pub PathBuf);

impl KeptThreads {
    pub async fn mark(&self, thread: ThreadId, keeper: Option<Arc<str>>) {
        let (folder, file) = (self.0.clone(), self.0.join(thread.to_string()));
        let change = move || match keeper {
            Some(name) => files::create_private_folder(&folder)
                .and_then(|()| files::private_file().open(file)?.write_all(name.as_bytes())),
            None => fs::remove_file(file),
        };
        if let Some(error) = blocking(change).await.err().filter(|error| error.kind() != io::ErrorKind::NotFound) {
            tracing::warn!(%thread, %error, "cannot note whether `serve` is to continue a thread");
        }
    }

    async fn all_but_those_of(&self, keepers: HashSet<String>) -> Vec<ThreadId> {
        let folder = self.0.clone();
        let is_free =
            move |entry: &fs::DirEntry| !fs::read_to_string(entry.path()).is_ok_and(|it| keepers.contains(&it));
        let entries = move || fs::read_dir(folder).into_iter().flatten().flatten().filter(is_free);
        blocking(move || entries().filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect()).await
    }
}

impl Agents {
    /// Continues what was parked when a keeper went, or its host. Other `living` keepers continue their own.
    pub async fn recall(self, keeper: Arc<Peer>, config: Arc<Config>, mut living: HashSet<String>) {
        living.retain(|name| keeper.keeper_name().as_deref() != Some(name.as_str()));
        let (services, keeper, config) = (&self.services, &keeper, &config);
        let recall = |thread| async move {
            let answer = services.ask_for(keeper.clone(), thread, Command::Recall(config.clone())).await;
            // The thread is gone. Any other failure may have passed by the next start.
            if answer.is_err_and(|error| error.code == rpc::Error::INVALID) {
                services.kept.mark(thread, None).await;
            }
        };
        stream::iter(services.kept.all_but_those_of(living).await).for_each_concurrent(RECALLS_AT_ONCE, recall).await;
    }
}
