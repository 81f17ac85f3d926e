//! A workspace's files at points in time. The log names them, and their content is stored beside it.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

/// All files under `root` that are not ignored, at one moment.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Checkpoint {
    pub root: PathBuf,
    pub id: String,
}

/// A checkpoint, or why there is none.
pub type Recorded = Result<Checkpoint, String>;

/// A change of files.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct FileSpan {
    pub before: Checkpoint,
    pub after: Checkpoint,
}

impl FileSpan {
    pub fn reversed(self) -> Self {
        Self { before: self.after, after: self.before }
    }
}

/// How much one file changed. A binary file has no lines.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct FileStat {
    /// From the root.
    pub path: PathBuf,
    pub insertions: u64,
    pub deletions: u64,
}

/// Sorted, and in Unicode, which is all that the log and the protocol can carry.
pub fn shown_paths(paths: Vec<PathBuf>) -> Vec<PathBuf> {
    let mut shown: Vec<PathBuf> = paths.iter().map(|path| path.to_string_lossy().as_ref().into()).collect();
    shown.sort();
    shown
}
