//! Works a patch out in memory, so that it can be shown and judged before anything is written.

use std::{
    collections::BTreeSet,
    io,
    path::{Path, PathBuf},
    time::Instant,
};

use rookery_domain::{ChangeKind, FileChange};
use rookery_os::folder::{Attributes, Entry, Folder};

use super::{
    PatchError, Refusal, TurnDiff,
    change::{Change, Changes, Delta, Kind, Side, Version, deltas},
    disk::Disk,
    edit::apply_hunks,
    error::IoContext,
    limits::{DIFF_TIME, MAX_FILE_BYTES, MAX_NEW_FOLDERS, MAX_TOTAL_BYTES, is_oversized},
    parse::{Hunk, Operation, parse},
    resolve::{FinalSymlink, resolve},
    transaction, unified,
};

/// Reads the patch's files and changes nothing.
pub fn plan(patch: &str, cwd: &Path) -> Result<Plan, PatchError> {
    plan_without(patch, cwd, &|_| false)
}

/// As [`plan`], but fails before it reads a file whose real path `is_hidden`.
pub fn plan_without(patch: &str, cwd: &Path, is_hidden: &dyn Fn(&Path) -> bool) -> Result<Plan, PatchError> {
    let mut planner = Planner { changes: Changes::default(), bytes_handled: 0, is_hidden };
    for operation in parse(patch)? {
        match operation {
            Operation::Add { path, content } => planner.add(&cwd.join(path), content),
            Operation::Delete { path } => planner.delete(&cwd.join(path)),
            Operation::Update { path, move_to, hunks } => {
                let path = cwd.join(path);
                planner.update(&path, &hunks)?;
                move_to.map_or(Ok(()), |destination| planner.rename(&path, &cwd.join(destination)))
            }
        }?;
    }
    planner.finish()
}

/// What a patch would do.
#[derive(Debug)]
pub struct Plan {
    pub(super) changes: Changes,
    /// Parents sort before their children.
    pub(super) new_folders: BTreeSet<PathBuf>,
}

impl Plan {
    /// These quote the files, so hold [`targets`](Self::targets) against what the agent may read first.
    pub fn changes(&self) -> Vec<FileChange> {
        let deadline = Instant::now() + DIFF_TIME;
        let file_change = |side: Side, kind, diff: &[u8]| FileChange {
            path: side.path.to_owned(),
            kind,
            diff: String::from_utf8_lossy(diff).into(),
        };
        let describe = |delta| match delta {
            Delta::Add(new) => file_change(new, ChangeKind::Add, &new.version.bytes),
            Delta::Delete(old) => file_change(old, ChangeKind::Delete, &old.version.bytes),
            Delta::Update(old, new) => {
                let kind = ChangeKind::Update { move_to: (old.path != new.path).then(|| new.path.to_owned()) };
                file_change(old, kind, &unified::hunks(&old.version.bytes, &new.version.bytes, deadline))
            }
        };
        deltas(self.changes.iter().map(|(path, change)| (path.as_path(), change))).into_iter().map(describe).collect()
    }

    /// Every file that the patch names and every folder that it would make: absolute, Unicode, and with `..`
    /// and symlinks resolved.
    pub fn targets(&self) -> Vec<PathBuf> {
        self.changes.keys().chain(&self.new_folders).cloned().collect()
    }

    /// Makes all the changes, durably, or none. It fails if a file is no longer as it was planned from.
    /// `journals` is a private folder for [`recover`](super::recover), and is created if need be.
    pub fn apply(self, journals: &Path, diff: &mut TurnDiff) -> Result<(), PatchError> {
        let outcome = transaction::run(&self, journals, &mut Disk::default());
        if matches!(outcome, Ok(()) | Err(PatchError::NotSynced(_))) {
            diff.record(self.changes);
        }
        outcome
    }
}

struct Planner<'a> {
    is_hidden: &'a dyn Fn(&Path) -> bool,
    changes: Changes,
    bytes_handled: usize,
}

impl Planner<'_> {
    /// Over an existing file this is an update, and is shown as one.
    fn add(&mut self, path: &Path, content: String) -> Result<(), PatchError> {
        let (_, change) = self.open(path, FinalSymlink::Follow)?;
        // Deleting and adding is how models rewrite a file, and a script should stay executable.
        let attributes = change.after.as_ref().or(change.before.as_ref()).and_then(Version::attributes).cloned();
        write(change, content.into_bytes(), attributes).map_err(|refusal| refusal.of(path))
    }

    fn delete(&mut self, path: &Path) -> Result<(), PatchError> {
        let (_, change) = self.open(path, FinalSymlink::Keep)?;
        change.moved_from = None;
        change.after.take().map(drop).ok_or_else(|| Refusal::Missing.of(path))
    }

    fn update(&mut self, path: &Path, hunks: &[Hunk]) -> Result<(), PatchError> {
        let (_, change) = self.open(path, FinalSymlink::Follow)?;
        let current = change.after.clone().ok_or_else(|| Refusal::Missing.of(path))?;
        let bytes = apply_hunks(&current.bytes, hunks, path)?;
        write(change, bytes, current.attributes().cloned()).map_err(|refusal| refusal.of(path))
    }

    fn rename(&mut self, from: &Path, to: &Path) -> Result<(), PatchError> {
        if resolve(from, FinalSymlink::Keep, &self.changes)? == resolve(to, FinalSymlink::Keep, &self.changes)? {
            return Ok(());
        }
        let (source_path, source) = self.open(from, FinalSymlink::Keep)?;
        let (version, origin) = (source.after.take(), source.moved_from.take().unwrap_or(source_path));
        if version.as_ref().is_some_and(|version| version.kind == Kind::Symlink) {
            return Err(Refusal::MovesSymlink.of(from));
        }
        let (_, destination) = self.open(to, FinalSymlink::Keep)?;
        if destination.after.is_some() {
            return Err(Refusal::Occupied.of(to));
        }
        (destination.after, destination.moved_from) = (version, Some(origin));
        Ok(())
    }

    /// The resolved path and its change so far. The file is read when it is first named.
    fn open(&mut self, path: &Path, final_symlink: FinalSymlink) -> Result<(PathBuf, &mut Change), PatchError> {
        let resolved = resolve(path, final_symlink, &self.changes)?;
        let change = match self.changes.remove(&resolved) {
            Some(change) => change,
            None if (self.is_hidden)(&resolved) => return Err(Refusal::Hidden.of(path)),
            None => {
                let before = Version::of(read(&resolved).at(path)?).map_err(|refusal| refusal.of(path))?;
                Change { after: before.clone(), before, moved_from: None }
            }
        };
        if let Some(current) = &change.after {
            if current.kind == Kind::Symlink && final_symlink == FinalSymlink::Follow {
                return Err(PatchError::Changed { path: resolved });
            }
            self.bytes_handled += current.bytes.len();
        }
        if self.bytes_handled > MAX_TOTAL_BYTES {
            return Err(PatchError::TooLarge);
        }
        Ok((resolved.clone(), self.changes.entry(resolved).or_insert(change)))
    }

    fn finish(self) -> Result<Plan, PatchError> {
        let mut new_folders = BTreeSet::new();
        for (path, _) in self.changes.iter().filter(|(_, change)| change.after.is_some()) {
            for folder in path.ancestors().skip(1).take_while(|folder| !folder.exists()) {
                if self.changes.contains_key(folder) {
                    return Err(Refusal::FileAsFolder.of(folder));
                }
                if !new_folders.insert(folder.to_owned()) {
                    break;
                }
            }
            if new_folders.len() > MAX_NEW_FOLDERS {
                return Err(PatchError::TooLarge);
            }
        }
        Ok(Plan { changes: self.changes, new_folders })
    }
}

fn write(change: &mut Change, bytes: Vec<u8>, attributes: Option<Attributes>) -> Result<(), Refusal> {
    if is_oversized(&bytes) {
        return Err(Refusal::Oversized);
    }
    let is_same = change.after.as_ref().is_some_and(|current| *current.bytes == *bytes);
    // Replacing the file would succeed, but someone meant it to stay as it is.
    if !is_same && attributes.as_ref().is_some_and(Attributes::is_read_only) {
        return Err(Refusal::ReadOnly);
    }
    change.after = Some(Version { bytes: bytes.into(), kind: Kind::File(attributes) });
    Ok(())
}

fn read(path: &Path) -> io::Result<Entry> {
    let (Some(parent), Some(name)) = (path.parent(), path.file_name()) else { return Ok(Entry::Folder) };
    match Folder::open(parent) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Entry::Missing),
        folder => folder?.read(name, MAX_FILE_BYTES),
    }
}
