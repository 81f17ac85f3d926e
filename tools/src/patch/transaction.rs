//! Puts a plan on disk.
//!
//! 1. Sync a journal, which names every temporary file and new folder.
//! 2. Write and sync each new version beside its file.
//! 3. Swap each in, keeping the old version, and check that this is the one that was planned from.
//! 4. Sync the folders, and then the journal's commit mark. A patch of one file needs neither.
//! 5. Remove the old versions, sync the folders, and remove the journal.
//!
//! An error or a crash before the commit is undone, from what is on disk, by [`settle::undo`].

use std::{
    collections::BTreeSet,
    ffi::OsStr,
    fs::File,
    io,
    path::{Path, PathBuf},
};

use rookery_os::folder::Folder;

use super::{
    PatchError, Plan,
    change::{Change, Version},
    disk::Disk,
    error::IoContext,
    journal::{Fingerprint, Journal, JournalFile, Phase, Record},
    locks::PathLocks,
    settle,
    syncing::{SYNCS_AT_ONCE, side_by_side},
};

/// The change to one path.
pub trait Replacement {
    fn record(&self, path: &Path) -> Record;

    /// Whether the version that was planned from is at `now_at`.
    fn is_unchanged(&self, disk: &mut Disk, record: &Record, now_at: &Path) -> Result<bool, PatchError>;

    /// Writes the new version under the name `draft`, beside the old one's `name`. Gives it to be synced, if a file.
    fn write(&self, folder: &Folder, name: &OsStr, draft: &OsStr) -> io::Result<Option<File>>;
}

impl Replacement for Change {
    fn record(&self, path: &Path) -> Record {
        Record::new(path, Fingerprint::of(self.before.as_ref()), Fingerprint::of(self.after.as_ref()))
    }

    fn is_unchanged(&self, disk: &mut Disk, _: &Record, now_at: &Path) -> Result<bool, PatchError> {
        Ok(Version::of(disk.read(now_at)?).is_ok_and(|found| found == self.before))
    }

    fn write(&self, folder: &Folder, _: &OsStr, draft: &OsStr) -> io::Result<Option<File>> {
        self.after.as_ref().map(|new| folder.create_from(draft, &mut &*new.bytes, new.attributes())).transpose()
    }
}

pub struct Transaction<'a> {
    /// Sorted by path.
    pub changes: Vec<(&'a Path, &'a dyn Replacement)>,
    /// Made unless they are there. One may take the place of a file that is deleted.
    pub new_folders: &'a BTreeSet<PathBuf>,
    /// Removed if they end up empty.
    pub old_folders: &'a BTreeSet<PathBuf>,
}

pub fn run(plan: &Plan, journals: &Path, disk: &mut Disk) -> Result<(), PatchError> {
    let real = plan.changes.iter().filter(|(_, change)| change.is_real());
    let changes = real.map(|(path, change)| (path.as_path(), change as &dyn Replacement)).collect();
    commit(&Transaction { changes, new_folders: &plan.new_folders, old_folders: &BTreeSet::new() }, journals, disk)
}

pub fn commit(transaction: &Transaction, journals: &Path, disk: &mut Disk) -> Result<(), PatchError> {
    let changes = &transaction.changes;
    if changes.is_empty() {
        return Ok(());
    }
    let _locks = PathLocks::acquire(changes.iter().map(|(path, _)| *path).collect());
    let old_folders = transaction.old_folders.iter().cloned().collect();
    let mut journal = Journal { files: Vec::new(), new_folders: Vec::new(), old_folders };
    for &(path, change) in changes {
        let record = change.record(path);
        check_unchanged(disk, &record, path, change)?;
        journal.files.push(record);
    }
    for folder in transaction.new_folders {
        if !disk.contains(folder)? || changes.binary_search_by_key(&folder.as_path(), |(path, _)| *path).is_ok() {
            journal.new_folders.push(folder.clone());
        }
    }

    let mut journal_file = disk.step().and_then(|()| JournalFile::create(journals, &journal)).at(journals)?;
    let committed = write_all(disk, &journal, changes).and_then(|()| {
        if journal.needs_commit_mark() {
            disk.sync()?;
            disk.step().and_then(|()| journal_file.commit()).at(journals)?;
        }
        Ok(())
    });
    if let Err(cause) = committed {
        let undone = settle::undo(disk, &journal);
        if undone.is_final {
            journal_file.remove();
        }
        let problems = undone.problems;
        return Err(if problems.is_empty() { cause } else { PatchError::NotUndone { cause: cause.into(), problems } });
    }
    match settle::finish(disk, &journal) {
        Ok(()) => journal_file.remove(),
        // The patch is durable, and the next start-up tidies up.
        Err(_) if journal.needs_commit_mark() => {}
        Err(error) => return Err(PatchError::NotSynced(error.into())),
    }
    Ok(())
}

fn write_all(disk: &mut Disk, journal: &Journal, changes: &[(&Path, &dyn Replacement)]) -> Result<(), PatchError> {
    let steps = || journal.files.iter().zip(changes.iter().map(|(_, change)| *change));
    let swap_phase = |disk: &mut Disk, phase| {
        for (record, change) in steps().filter(|(record, _)| journal.phase(record) == phase) {
            swap_in(disk, record, change).map_err(|error| match error {
                PatchError::Io { path, error } if is_interference(&error) => PatchError::Changed { path },
                other => other,
            })?;
        }
        Ok(())
    };
    swap_phase(disk, Phase::BeforeFolders)?;
    for path in &journal.new_folders {
        disk.write(path, |folder, name| match folder.create_folder(name) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => Ok(()),
            created => created,
        })?;
    }
    let drafts: Vec<_> = steps().filter(|(record, _)| record.after != Fingerprint::Missing).collect();
    for batch in drafts.chunks(SYNCS_AT_ONCE) {
        let mut written = Vec::new();
        for (record, change) in batch {
            let file = disk.write(&record.path, |folder, name| change.write(folder, name, &record.draft()))?;
            written.extend(file.map(|file| (&record.path, file)));
        }
        side_by_side(&written, |(path, file)| file.sync_all().at(path))?;
    }
    swap_phase(disk, Phase::Files)?;
    swap_phase(disk, Phase::AfterFiles)
}

fn swap_in(disk: &mut Disk, record: &Record, change: &dyn Replacement) -> Result<(), PatchError> {
    let (path, draft, spare) = (record.path.as_path(), record.draft(), record.spare());
    let place_draft = |folder: &Folder, name: &_| folder.rename(&draft, name);
    let set_aside = |folder: &Folder, name: &_| folder.rename(name, &spare);
    if record.before == Fingerprint::Missing {
        return disk.write(path, place_draft);
    }
    if record.after == Fingerprint::Missing {
        disk.write(path, set_aside)?;
    } else {
        disk.write(path, |folder, _| folder.rename(&draft, &spare))?;
        if !disk.exchange(path, &spare)? {
            disk.write(path, |folder, _| folder.rename(&spare, &draft))?;
            disk.write(path, set_aside)?;
            disk.write(path, place_draft)?;
        }
    }
    // Editors and commands take none of our locks, so one may have written since the first check.
    check_unchanged(disk, record, &path.with_file_name(&spare), change)
}

fn check_unchanged(
    disk: &mut Disk,
    record: &Record,
    now_at: &Path,
    change: &dyn Replacement,
) -> Result<(), PatchError> {
    let is_unchanged = change.is_unchanged(disk, record, now_at)?;
    if is_unchanged { Ok(()) } else { Err(PatchError::Changed { path: record.path.clone() }) }
}

fn is_interference(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::AlreadyExists | io::ErrorKind::NotFound)
}
