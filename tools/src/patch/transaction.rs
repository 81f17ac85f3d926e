//! Puts a plan on disk.
//!
//! 1. Sync a journal, which names every temporary file and new folder.
//! 2. Write and sync each new version beside its file.
//! 3. Swap each in, keeping the old version, and check that this is the one that was planned from.
//! 4. Sync the folders, and then the journal's commit mark. A patch of one file needs neither.
//! 5. Remove the old versions, sync the folders, and remove the journal.
//!
//! An error or a crash before the commit is undone, from what is on disk, by [`settle::undo`].

use std::{io, path::Path};

use rookery_os::folder::Folder;

use super::{
    PatchError, Plan,
    change::{Change, Version},
    disk::Disk,
    error::IoContext,
    journal::{Journal, JournalFile, Record},
    locks::PathLocks,
    settle,
};

pub fn run(plan: &Plan, journals: &Path, disk: &mut Disk) -> Result<(), PatchError> {
    let changes: Vec<(&Path, &Change)> =
        plan.changes.iter().filter(|(_, change)| change.is_real()).map(|(path, it)| (path.as_path(), it)).collect();
    if changes.is_empty() {
        return Ok(());
    }
    let _locks = PathLocks::acquire(changes.iter().map(|(path, _)| *path).collect());
    let mut journal = Journal { files: Vec::new(), new_folders: Vec::new() };
    for &(path, change) in &changes {
        check_unchanged(disk, path, path, change)?;
        journal.files.push(Record::new(path, change));
    }
    for folder in &plan.new_folders {
        if !disk.contains(folder)? {
            journal.new_folders.push(folder.clone());
        }
    }

    let mut journal_file = disk.step().and_then(|()| JournalFile::create(journals, &journal)).at(journals)?;
    let committed = write_all(disk, &journal, changes.iter().map(|(_, change)| *change)).and_then(|()| {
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

fn write_all<'a>(
    disk: &mut Disk,
    journal: &Journal,
    changes: impl Iterator<Item = &'a Change> + Clone,
) -> Result<(), PatchError> {
    for path in &journal.new_folders {
        disk.write(path, |folder, name| match folder.create_folder(name) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => Ok(()),
            created => created,
        })?;
    }
    for (record, change) in journal.files.iter().zip(changes.clone()) {
        if let Some(new) = &change.after {
            disk.write(&record.path, |folder, _| folder.create(&record.draft(), &new.bytes, new.attributes()))?;
        }
    }
    for (record, change) in journal.files.iter().zip(changes) {
        swap_in(disk, record, change).map_err(|error| match error {
            PatchError::Io { path, error } if is_interference(&error) => PatchError::Changed { path },
            other => other,
        })?;
    }
    Ok(())
}

fn swap_in(disk: &mut Disk, record: &Record, change: &Change) -> Result<(), PatchError> {
    let (path, draft, spare) = (record.path.as_path(), record.draft(), record.spare());
    let place_draft = |folder: &Folder, name: &_| folder.rename(&draft, name);
    let set_aside = |folder: &Folder, name: &_| folder.rename(name, &spare);
    if change.before.is_none() {
        return disk.write(path, place_draft);
    }
    if change.after.is_none() {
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
    check_unchanged(disk, path, &path.with_file_name(&spare), change)
}

fn check_unchanged(disk: &mut Disk, path: &Path, now_at: &Path, change: &Change) -> Result<(), PatchError> {
    match Version::of(disk.read(now_at)?) {
        Ok(found) if found == change.before => Ok(()),
        _ => Err(PatchError::Changed { path: path.to_owned() }),
    }
}

fn is_interference(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::AlreadyExists | io::ErrorKind::NotFound)
}
