//! Ends a patch one way or the other. It goes by what is on disk, so it can be cut off and run again.

use std::{fs, io, path::Path};

use rookery_os::folder::Folder;

use super::{
    PatchError,
    disk::Disk,
    error::IoContext,
    journal::{EXTENSION, Fingerprint, Journal, Phase, Record},
};

/// Completes or undoes every patch that a crash cut off, and describes what it could not settle.
/// No patch that uses `journals` may be running.
pub fn recover(journals: &Path) -> Vec<String> {
    recover_with(journals, Disk::default)
}

pub fn recover_with(journals: &Path, mut new_disk: impl FnMut() -> Disk) -> Vec<String> {
    let listed = fs::read_dir(journals).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut paths: Vec<_> = match listed {
        Ok(paths) => paths,
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Vec::new(),
        Err(error) => return vec![format!("cannot look for unfinished patches in {}: {error}", journals.display())],
    };
    paths.retain(|path: &std::path::PathBuf| path.extension().is_some_and(|extension| extension == EXTENSION));
    // Names sort by time, and a later patch may rest on an earlier one.
    paths.sort();
    let problems = paths
        .iter()
        .rev()
        .flat_map(|path| recover_one(&mut new_disk(), path).unwrap_or_else(|error| vec![error.to_string()]));
    problems.map(|problem| format!("a patch that was cut off is not fully settled: {problem}")).collect()
}

fn recover_one(disk: &mut Disk, path: &Path) -> Result<Vec<String>, PatchError> {
    let mut problems = Vec::new();
    if let Some((journal, is_committed)) = fs::read(path).and_then(|bytes| Journal::decode(&bytes)).at(path)? {
        for touched in journal.files.iter().map(|record| &record.path).chain(&journal.new_folders) {
            disk.distrust(touched)?;
        }
        if is_committed {
            // The mark may have been written and not synced, and finishing drops what an undo would need.
            rookery_os::files::open_to_sync(path).and_then(|file| file.sync_data()).at(path)?;
            finish(disk, &journal)?;
        } else {
            let undone = undo(disk, &journal);
            if !undone.is_final {
                return Ok(undone.problems);
            }
            problems = undone.problems;
        }
    }
    fs::remove_file(path).at(path)?;
    Ok(problems)
}

/// Drops the old versions of a committed patch.
pub fn finish(disk: &mut Disk, journal: &Journal) -> Result<(), PatchError> {
    for record in &journal.files {
        disk.discard(&record.path, &record.spare())?;
    }
    for folder in journal.old_folders.iter().rev() {
        // An empty folder that cannot go, such as a mount point, does no harm.
        let _ = remove_if_empty(disk, folder);
    }
    disk.sync()
}

pub struct Undone {
    pub problems: Vec<String>,
    /// Whether another attempt would do no better, so that the journal can go.
    pub is_final: bool,
}

/// Puts back as much as it can, and never overwrites what someone else wrote.
pub fn undo(disk: &mut Disk, journal: &Journal) -> Undone {
    let undo_phase = |disk: &mut Disk, phase| -> Vec<_> {
        let records = journal.files.iter().filter(|record| journal.phase(record) == phase);
        records.map(|record| undo_file(disk, journal, record)).collect()
    };
    let mut outcomes = undo_phase(disk, Phase::AfterFiles);
    outcomes.extend(undo_phase(disk, Phase::Files));
    for folder in journal.new_folders.iter().rev() {
        outcomes.push(remove_if_empty(disk, folder).map(|()| None));
    }
    outcomes.extend(undo_phase(disk, Phase::BeforeFolders));
    outcomes.push(disk.sync().map(|()| None));
    let is_final = outcomes.iter().all(Result::is_ok);
    let describe = |outcome: Result<_, PatchError>| outcome.unwrap_or_else(|error| Some(error.to_string()));
    Undone { problems: outcomes.into_iter().filter_map(describe).collect(), is_final }
}

/// Returns a message if someone else's change is in the way.
fn undo_file(disk: &mut Disk, journal: &Journal, record: &Record) -> Result<Option<String>, PatchError> {
    let (path, draft, spare) = (record.path.as_path(), record.draft(), record.spare());
    let spare_path = path.with_file_name(&spare);
    let has_draft = disk.contains(&path.with_file_name(&draft))?;
    let aside = record.comparable(disk.fingerprint(&spare_path)?);
    let mut conflict = None;

    if record.before == Fingerprint::Missing {
        // Without a commit mark, a new file that is in place may belong to a patch that was reported as done.
        if !has_draft && journal.needs_commit_mark() && record.comparable(disk.fingerprint(path)?) == record.after {
            disk.write(path, Folder::remove)?;
        }
    } else if aside != Fingerprint::Missing && aside != record.after {
        let current = record.comparable(disk.fingerprint(path)?);
        if current == Fingerprint::Missing && (has_draft || current == record.after) {
            disk.write(path, |folder, name| folder.rename(&spare, name))?;
        } else if current == record.after {
            if !disk.exchange(path, &spare)? {
                if aside == Fingerprint::Folder {
                    disk.write(path, |folder, name| folder.rename(name, &draft))?;
                }
                disk.write(path, |folder, name| folder.rename_over(&spare, name))?;
            }
        } else if aside != record.before {
            disk.discard(path, &draft)?;
            let (path, other) = (path.display(), spare_path.display());
            return Ok(Some(format!("{path} was changed twice during the patch; the earlier version is in {other}")));
        } else if current != record.before {
            conflict = Some(format!("{} was changed again after the patch, and is left as it is", path.display()));
        }
    }
    disk.discard(path, &spare)?;
    disk.discard(path, &draft)?;
    Ok(conflict)
}

fn remove_if_empty(disk: &mut Disk, folder: &Path) -> Result<(), PatchError> {
    if disk.contains(folder)? { disk.write(folder, Folder::remove_empty_folder) } else { Ok(()) }
}
