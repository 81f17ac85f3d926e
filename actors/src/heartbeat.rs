//! When a host died. A turn may log nothing for hours, as it waits for a command or an approval, and it counts as
//! parked only from the crash on.

use std::{fs, io, path::PathBuf, sync::Weak, time::Duration};

use rookery_domain::Millis;
use rookery_os::files;
use tokio::time::{sleep, timeout};

use crate::services::{Services, blocking, millis};

const INTERVAL: Duration = Duration::from_secs(20);
/// While a tool may be changing files, since what changes after the crash is the user's work.
pub const WHILE_WRITING: Duration = Duration::from_millis(200);
const LIVES_KEPT: usize = 64;

/// Each host has one empty file, named after its start and touched while it runs turns.
pub struct Heartbeat {
    pub folder: PathBuf,
    pub started: Millis,
}

impl Heartbeat {
    pub fn beat(&self) -> io::Result<()> {
        files::create_private_folder(&self.folder)?;
        files::private_file().open(self.path(self.started))?.set_modified(std::time::SystemTime::now())?;
        self.lives().iter().rev().skip(LIVES_KEPT).try_for_each(|start| fs::remove_file(self.path(*start)))
    }

    /// The last sign of life of the host that was running at `time`.
    pub fn last_alive(&self, time: Millis) -> Millis {
        let life = self.lives().into_iter().rfind(|start| *start <= time && *start != self.started);
        let last_beat = life.and_then(|start| fs::metadata(self.path(start)).ok()?.modified().ok());
        last_beat.map_or(time, millis).max(time)
    }

    fn path(&self, start: Millis) -> PathBuf {
        self.folder.join(start.to_string())
    }

    /// Oldest first.
    fn lives(&self) -> Vec<Millis> {
        let entries = fs::read_dir(&self.folder).into_iter().flatten().flatten();
        let mut starts: Vec<Millis> = entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect();
        starts.sort_unstable();
        starts
    }
}

pub async fn keep_beating(services: Weak<Services>) {
    while let Some(activity) = services.upgrade().map(|services| services.activity.clone()) {
        if activity.has_writers() || timeout(INTERVAL, activity.began.notified()).await.is_ok() {
            sleep(WHILE_WRITING).await;
        }
        let Some(services) = services.upgrade() else { return };
        if (services.scheduler.running_turns() > 0 || activity.has_writers())
            && let Err(error) = blocking(move || services.heartbeat.beat()).await
        {
            tracing::warn!(%error, "cannot note that the host is alive");
            sleep(INTERVAL).await;
        }
    }
}

#[cfg(test)]
mod tests {
    use std::time::SystemTime;

    use super::*;

    #[test]
    fn a_turn_is_parked_since_the_last_beat_of_its_own_host() {
        let folder = tempfile::tempdir().unwrap();
        let host = |started| Heartbeat { folder: folder.path().join("lives"), started };
        for (started, died) in [(1_000, 5_000), (8_000, 9_000)] {
            host(started).beat().unwrap();
            let file = fs::File::open(host(started).path(started)).unwrap();
            file.set_modified(SystemTime::UNIX_EPOCH + Duration::from_millis(died)).unwrap();
        }
        assert_eq!([500, 2_000, 6_000, 8_500].map(|time| host(10_000).last_alive(time)), [500, 5_000, 6_000, 9_000]);
    }
}
