//! Work on workspaces, off the runtime's thread. What waits for one folder takes no OS thread and holds up no other.

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
    sync::{Arc, Weak},
};

use parking_lot::Mutex;
use rookery_domain::{Checkpoint, Environment, FileSpan, Recorded, ThreadId};
use rookery_tools::workspace::{Merge, WorkspaceError, Workspaces};
use tokio::sync::Semaphore;

use crate::{
    faults::{self, Place},
    services::{Services, blocking},
};

const FOLDERS_AT_ONCE: usize = 32;

type Lane = tokio::sync::Mutex<()>;

pub struct Lanes {
    lanes: Mutex<HashMap<PathBuf, Weak<Lane>>>,
    workers: Semaphore,
}

impl Default for Lanes {
    fn default() -> Self {
        Self { lanes: Mutex::default(), workers: Semaphore::new(FOLDERS_AT_ONCE) }
    }
}

impl Lanes {
    fn of(&self, folder: &Path) -> Arc<Lane> {
        let mut lanes = self.lanes.lock();
        if lanes.len() == lanes.capacity() {
            lanes.retain(|_, lane| lane.strong_count() > 0);
        }
        lanes.get(folder).and_then(Weak::upgrade).unwrap_or_else(|| {
            let lane = Arc::default();
            lanes.insert(folder.to_owned(), Arc::downgrade(&lane));
            lane
        })
    }
}

/// The log must be able to name it, and a link may lead from a cwd to any name.
pub fn root_of(all: &Workspaces, cwd: &Path) -> Result<PathBuf, WorkspaceError> {
    match all.root_of(cwd)? {
        path if path.to_str().is_none() => {
            Err(WorkspaceError::Io { path, error: std::io::Error::other("its name is not Unicode") })
        }
        root => Ok(root),
    }
}

impl Services {
    /// The error is for a user or a model.
    pub async fn in_folder<T: Send + 'static>(
        self: &Arc<Self>,
        folder: &Path,
        work: impl FnOnce(&Workspaces) -> Result<T, WorkspaceError> + Send + 'static,
    ) -> Result<T, String> {
        let (lane, services) = (self.lanes.of(folder).lock_owned().await, self.clone());
        let _worker = self.lanes.workers.acquire().await;
        // The work goes on if its caller is killed, so it holds the lane itself.
        blocking(move || {
            let _lane = lane;
            work(&services.tools.workspaces).map_err(|cause| cause.to_string())
        })
        .await
    }

    /// Of the whole project that `cwd` lies in.
    pub async fn checkpoint(self: &Arc<Self>, cwd: &Path, environment: Option<Arc<Environment>>) -> Recorded {
        let inside = cwd.to_owned();
        self.in_folder(cwd, move |all| all.checkpoint(&root_of(all, &inside)?, environment.as_deref())).await
    }

    pub async fn checkpoint_again(self: &Arc<Self>, earlier: &Checkpoint) -> Recorded {
        let root = earlier.root.clone();
        self.in_folder(&earlier.root, move |all| all.checkpoint(&root, None)).await
    }

    pub async fn diff(self: &Arc<Self>, folder: &Path, spans: Vec<FileSpan>) -> Result<String, String> {
        self.in_folder(folder, move |all| all.diff(&spans)).await
    }

    pub async fn plan_merge(self: &Arc<Self>, root: &Path, spans: Vec<FileSpan>) -> Result<Merge, String> {
        let target = root.to_owned();
        self.in_folder(root, move |all| all.plan_merge(&target, &spans)).await
    }

    pub async fn apply_merge(self: &Arc<Self>, merge: Merge, writer: ThreadId) -> Result<(), String> {
        let root = merge.span().before.root.clone();
        let _writing = self.activity.write(&root, writer);
        self.in_folder(&root, |_| merge.apply()).await?;
        faults::pass(writer, Place::Merged);
        Ok(())
    }
}
