//! Why work on a workspace failed, in words for the user.

use std::{
    io,
    path::{Path, PathBuf},
};

use super::limits::{MAX_ENTRIES, MAX_TOTAL_BYTES};
use crate::patch::PatchError;

pub type Result<T> = std::result::Result<T, WorkspaceError>;

#[derive(Debug, thiserror::Error)]
pub enum WorkspaceError {
    /// From the root, and sorted.
    #[error("these files have conflicting changes, so nothing was changed: {}", listed(.0))]
    Conflict(Vec<PathBuf>),
    #[error(
        "{} is too large for checkpoints. The limits are {MAX_ENTRIES} files and folders and {} GiB; work in a \
         smaller folder, or list its bulk in .gitignore",
        .0.display(),
        MAX_TOTAL_BYTES >> 30
    )]
    TooLarge(PathBuf),
    #[error("{} holds Rookery's own data, of which there are no checkpoints", .0.display())]
    OwnData(PathBuf),
    #[error("the recorded files are no longer in the checkpoint store")]
    Lost,
    #[error("the isolated folder {} is not set up", .0.display())]
    NotReady(PathBuf),
    #[error("cannot copy {} to an isolated folder: {reason}", path.display())]
    NotCopyable { path: PathBuf, reason: &'static str },
    #[error("{}: {error}", path.display())]
    Io { path: PathBuf, error: io::Error },
    #[error("the checkpoint store failed: {0}")]
    Store(#[from] io::Error),
    /// The disk failed while a merge was being confirmed or undone.
    #[error("{0}")]
    Unsettled(PatchError),
}

fn listed(paths: &[PathBuf]) -> String {
    const NAMED: usize = 50;
    let rest = (paths.len() > NAMED).then(|| format!("and {} more", paths.len() - NAMED));
    paths.iter().take(NAMED).map(|path| path.display().to_string()).chain(rest).collect::<Vec<_>>().join(", ")
}

pub trait IoContext<T> {
    fn at(self, path: &Path) -> Result<T>;
}

impl<T> IoContext<T> for io::Result<T> {
    fn at(self, path: &Path) -> Result<T> {
        self.map_err(|error| WorkspaceError::Io { path: path.to_owned(), error })
    }
}

/// Whether the entry is missing, or is not of the kind that it was a moment ago.
pub fn is_absence(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory)
}

/// `None` for an entry that is absent or that this user may not read.
pub fn if_readable<T>(outcome: io::Result<T>) -> io::Result<Option<T>> {
    match outcome {
        Err(error) if is_absence(&error) || error.kind() == io::ErrorKind::PermissionDenied => Ok(None),
        outcome => outcome.map(Some),
    }
}
