//! Which threads work for the network clients of `serve`, so that it can continue them without reading any other.
//!
//! Each has a file that names its keeper. One that a power cut loses only leaves its turn parked until a client resumes it.
//! After the name comes a tally of the hosts that have lately died under the work.

use std::{
    collections::HashSet,
    fs,
    io::{self, Write},
    path::PathBuf,
    sync::Arc,
    time::Duration,
};

use futures_util::{StreamExt, stream};
use rookery_config::Config;
use rookery_domain::ThreadId;
use rookery_os::files;
use rookery_protocol::{Notification, WarningNotification, rpc};

use crate::{Agents, Command, Peer, services::blocking};

const RECALLS_AT_ONCE: usize = 64;
/// The work itself may be what kills them.
const MAX_DEATHS: usize = 5;
/// A host that lasted this long wipes the tally.
const LONG_LIFE: Duration = Duration::from_secs(30 * 60);
const STROKE: &str = "|";

#[derive(Clone)]
pub struct KeptThreads(pub PathBuf);

impl KeptThreads {
    pub async fn mark(&self, thread: ThreadId, keeper: Option<Arc<str>>) {
        let (folder, file) = (self.0.clone(), self.0.join(thread.to_string()));
        let change = move || match keeper {
            Some(name) if fs::read_to_string(&file).is_ok_and(|mark| mark.starts_with(&*name)) => Ok(()),
            Some(name) => files::create_private_folder(&folder)
                .and_then(|()| files::private_file().truncate(true).open(file)?.write_all(name.as_bytes())),
            None => fs::remove_file(file),
        };
        if let Some(error) = blocking(change).await.err().filter(|error| error.kind() != io::ErrorKind::NotFound) {
            tracing::warn!(%thread, %error, "cannot note whether `serve` is to continue a thread");
        }
    }

    /// A keeper that finds its own mark has outlived a host. Returns how many it has, under this work.
    async fn count_death(&self, thread: ThreadId, keeper: Option<Arc<str>>) -> usize {
        let file = self.0.join(thread.to_string());
        let count = move || {
            let (name, mark) = (keeper?, fs::read_to_string(&file).ok()?);
            let earlier = mark.strip_prefix(&*name)?.len();
            let lasted = file.metadata().ok()?.modified().ok()?.elapsed().unwrap_or_default();
            let deaths = if lasted < LONG_LIFE { earlier + 1 } else { 1 };
            if let Err(error) = fs::write(file, format!("{name}{}", STROKE.repeat(deaths))) {
                tracing::warn!(%thread, %error, "cannot count the hosts that have died under a thread");
            }
            Some(deaths)
        };
        blocking(count).await.unwrap_or_default()
    }

    async fn all_but_those_of(&self, keepers: HashSet<String>) -> Vec<ThreadId> {
        let folder = self.0.clone();
        let is_free = move |entry: &fs::DirEntry| {
            !fs::read_to_string(entry.path()).is_ok_and(|it| keepers.contains(it.trim_end_matches(STROKE)))
        };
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
            if services.kept.count_death(thread, keeper.keeper_name()).await >= MAX_DEATHS {
                tracing::error!(%thread, "hosts keep dying under a thread, so its work stays parked");
                services.kept.mark(thread, None).await;
                let message = format!(
                    "{MAX_DEATHS} hosts in a row have died while thread {thread} was at work, so that stays parked. \
                     `rookery threads resume {thread}` tries it again"
                );
                return keeper.notify(&Notification::Warning(WarningNotification { thread_id: Some(thread), message }));
            }
            let answer = services.ask_for(keeper.clone(), thread, Command::Recall(config.clone())).await;
            // The thread is gone. Any other failure may have passed by the next start.
            if answer.is_err_and(|error| error.code == rpc::Error::INVALID) {
                services.kept.mark(thread, None).await;
            }
        };
        stream::iter(services.kept.all_but_those_of(living).await).for_each_concurrent(RECALLS_AT_ONCE, recall).await;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn another_keeper_starts_its_own_tally() {
        let (folder, thread) = (tempfile::tempdir().unwrap(), ThreadId::generate());
        let kept = KeptThreads(folder.path().join("kept"));
        for name in ["one", "two"] {
            for deaths in 1..MAX_DEATHS {
                kept.mark(thread, Some(name.into())).await;
                assert_eq!(kept.count_death(thread, Some(name.into())).await, deaths);
            }
        }
    }
}
