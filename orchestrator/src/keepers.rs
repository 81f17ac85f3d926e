//! Which `serve` continues which work. Each has its own keys and providers, so it leaves the work of one that still
//! runs alone, even while that has not yet found a new host. A lock shows that it runs.

use std::{
    collections::HashSet,
    fs::{self, File, TryLockError},
    io,
    path::Path,
    sync::Arc,
    time::Duration,
};

use rookery_actors::Peer;
use rookery_os::files;
use tempfile::TempPath;
use tokio::{task::spawn_blocking, time::timeout};
use uuid::Uuid;

use crate::{connection::Session, home::Home};

const CONFIG_CHECK: Duration = Duration::from_secs(1);

pub struct Presence {
    _lock: File,
    _name: TempPath,
}

impl Presence {
    pub fn show(home: &Home, id: Uuid) -> io::Result<Self> {
        let name = home.keepers().join(id.to_string());
        files::create_private_folder(&home.keepers())?;
        // Locked before it is in place, where it would be taken for a dead one's.
        let file = tempfile::NamedTempFile::new_in(home.host())?;
        file.as_file().lock()?;
        Ok(Self { _lock: file.persist(&name)?, _name: TempPath::try_from_path(name)? })
    }
}

/// In the host: continues this keeper's work and that of dead ones, as soon as its configuration can be read.
pub async fn recall(session: Arc<Session>, keeper: Arc<Peer>) {
    let config = loop {
        match session.config(None) {
            Ok(config) => break config,
            Err(_) if timeout(CONFIG_CHECK, session.closed()).await.is_ok() => return,
            Err(_) => {}
        }
    };
    let folder = session.host.home.keepers();
    let living = spawn_blocking(move || living(&folder)).await.unwrap_or_default();
    session.host.agents.clone().recall(keeper, config, living).await;
}

/// Also clears away what killed ones left.
fn living(folder: &Path) -> HashSet<String> {
    let is_held =
        |path: &Path| File::open(path).is_ok_and(|it| matches!(it.try_lock_shared(), Err(TryLockError::WouldBlock)));
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let (held, left): (Vec<_>, Vec<_>) = entries.partition(|entry| is_held(&entry.path()));
    for entry in left {
        let _ = fs::remove_file(entry.path());
    }
    held.iter().filter_map(|entry| entry.file_name().into_string().ok()).collect()
}
