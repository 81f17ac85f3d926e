//! One small file for each thread of Codex's that was ever imported. It outlives the thread, so that a deleted one
//! stays deleted.

use std::{
    fs,
    io::{self, Write},
    path::PathBuf,
    sync::Arc,
};

use rookery_domain::{Settings, ThreadId};
use rookery_os::files;
use serde::{Deserialize, Serialize};
use tempfile::NamedTempFile;

use crate::outline::Mark;

#[derive(Clone)]
pub struct Ledger(pub PathBuf);

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Entry {
    pub home: PathBuf,
    /// The thread that follows Codex's. It has Codex's id, unless both have gone on.
    pub target: ThreadId,
    /// Absent while turns are being written.
    pub seen: Option<Seen>,
}

/// Codex's thread as it was at the last import.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Seen {
    pub extent: (usize, u64),
    pub last: Mark,
    pub name: Option<String>,
    pub archived: bool,
    pub settings: Arc<Settings>,
}

impl Ledger {
    /// The Codex home that this thread came from.
    pub fn source_of(&self, thread: ThreadId) -> Option<PathBuf> {
        self.get(thread).map(|entry| entry.home)
    }

    /// Without an entry the turns themselves are compared, so a damaged one counts as none.
    pub(crate) fn get(&self, thread: ThreadId) -> Option<Entry> {
        serde_json::from_slice(&fs::read(self.0.join(thread.to_string())).ok()?).ok()
    }

    pub(crate) fn put(&self, thread: ThreadId, entry: &Entry) -> io::Result<()> {
        files::create_private_folder(&self.0)?;
        let mut file = NamedTempFile::new_in(&self.0)?;
        file.write_all(&serde_json::to_vec(entry)?)?;
        file.as_file().sync_all()?;
        file.persist(self.0.join(thread.to_string()))?;
        files::sync_folder(&self.0)
    }
}
