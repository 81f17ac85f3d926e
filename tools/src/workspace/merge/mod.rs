//! Merges recorded changes into a root's files, wholly or not at all.

mod plan;
mod replacement;
mod room;

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
    sync::Arc,
    time::Instant,
};

pub use plan::plan;
use replacement::Stored;
use rookery_domain::{ChangeKind, FileChange, FileSpan};

use super::{
    Result, WorkspaceError, diff,
    limits::{DIFF_TIME, MAX_DIFF_BYTES},
    shared::Shared,
    store::tree::Change,
};
use crate::patch::{
    PatchError,
    disk::Disk,
    transaction::{self, Replacement, Transaction},
    unified,
};

/// What a merge would do. All paths are absolute.
pub struct Merge {
    shared: Arc<Shared>,
    span: FileSpan,
    changes: BTreeMap<PathBuf, Change>,
    folders: Box<FolderChanges>,
}

#[derive(Default)]
struct FolderChanges {
    new: BTreeSet<PathBuf>,
    /// These go if the merge leaves them empty.
    old: BTreeSet<PathBuf>,
    /// A file takes the place of each of these.
    replaced: BTreeSet<PathBuf>,
}

impl Merge {
    /// From the root's files as they are to what they will be. Merging it reversed undoes the merge.
    pub fn span(&self) -> &FileSpan {
        &self.span
    }

    pub fn is_empty(&self) -> bool {
        self.changes.is_empty()
    }

    /// The files that would change, sorted.
    pub fn targets(&self) -> Vec<PathBuf> {
        self.changes.keys().cloned().collect()
    }

    /// For people to read: paths are Unicode, and a file that is binary or beyond the limit of a diff has no text.
    pub fn changes(&self) -> Vec<FileChange> {
        let (deadline, mut room) = (Instant::now() + DIFF_TIME, MAX_DIFF_BYTES);
        let mut objects = self.shared.objects().ok();
        let describe = |(path, &change): (&PathBuf, &Change)| {
            let texts = objects.as_mut().and_then(|objects| diff::texts(objects, change).ok()?);
            let [old, new] = texts.unwrap_or_default();
            let (kind, mut text) = match change {
                Change { before: None, .. } => (ChangeKind::Add, new),
                Change { after: None, .. } => (ChangeKind::Delete, old),
                _ => (ChangeKind::Update { move_to: None }, unified::hunks(&old, &new, deadline)),
            };
            match room.checked_sub(text.len()) {
                Some(left) => room = left,
                None => text.clear(),
            }
            FileChange {
                path: path.to_string_lossy().as_ref().into(),
                kind,
                diff: String::from_utf8_lossy(&text).into(),
            }
        };
        self.changes.iter().map(describe).collect()
    }

    /// Makes all the changes, durably, or none. [`recover`](crate::patch::recover) settles one that a crash cut off.
    pub fn apply(self) -> Result<()> {
        self.apply_on(&mut Disk::default())
    }

    pub(super) fn apply_on(self, disk: &mut Disk) -> Result<()> {
        let objects = self.shared.objects()?.into();
        if self.shared.folder_name_at(&self.span.before.root).is_some() {
            room::unlock(&self.span.before.root, self.changes.keys());
        }
        let stored = |(path, &change)| Stored {
            objects: &objects,
            change,
            replaces_folder: self.folders.replaced.contains::<PathBuf>(path),
        };
        let stored: Vec<Stored> = self.changes.iter().map(stored).collect();
        let changes = self.changes.keys().zip(&stored).map(|(path, it)| (path.as_path(), it as &dyn Replacement));
        let transaction =
            Transaction { changes: changes.collect(), new_folders: &self.folders.new, old_folders: &self.folders.old };
        let from_root = |path: &Path| path.strip_prefix(&self.span.before.root).unwrap_or(path).to_owned();
        transaction::commit(&transaction, &self.shared.journals, disk).map_err(|error| match error {
            PatchError::Changed { path } => WorkspaceError::Conflict(vec![from_root(&path)]),
            PatchError::Io { path, error } => WorkspaceError::Io { path, error },
            other => WorkspaceError::Unsettled(other),
        })
    }
}

impl std::fmt::Debug for Merge {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_struct("Merge").field("span", &self.span).finish_non_exhaustive()
    }
}
