//! The folders that a merge needs and frees, and the files for which there is no room. Paths are from the root.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs, io,
    path::{Path, PathBuf},
};

use super::FolderChanges;
use crate::workspace::{Result, error::IoContext, small_files::if_present, store::tree::Change};

type Changes = BTreeMap<PathBuf, Change>;

/// What is found here is only a claim. Applying follows no symlink, and so finds out if it has stopped being true.
pub(super) fn make(
    root: &Path,
    changes: &Changes,
    kept_folders: &BTreeSet<PathBuf>,
    conflicts: &mut BTreeSet<PathBuf>,
) -> Result<FolderChanges> {
    let mut folders = FolderChanges::default();
    for (path, change) in changes {
        if change.after.is_none() {
            folders
                .old
                .extend(folders_above(path).take_while(|it| !kept_folders.contains(*it)).map(|it| root.join(it)));
        } else if change.before.is_none() && !find_room(root, path, changes, &mut folders).at(&root.join(path))? {
            conflicts.insert(path.clone());
        }
    }
    Ok(folders)
}

fn find_room(root: &Path, file: &Path, changes: &Changes, folders: &mut FolderChanges) -> io::Result<bool> {
    let mut is_new = false;
    for folder in folders_above(file).collect::<Vec<_>>().into_iter().rev() {
        match changes.get(folder) {
            Some(change) if change.after.is_some() => return Ok(false),
            Some(_) => is_new = true,
            None if is_new => {}
            None => match if_present(root.join(folder).symlink_metadata())? {
                Some(found) if !found.is_dir() => return Ok(false),
                found => is_new = found.is_none(),
            },
        }
        folders.new.extend(is_new.then(|| root.join(folder)));
    }
    if is_new || if_present(root.join(file).symlink_metadata())?.is_none() {
        return Ok(true);
    }
    folders.replaced.insert(root.join(file));
    is_emptied(root, file, changes)
}

/// Whether the merge deletes all that is under `path`, folders aside.
fn is_emptied(root: &Path, path: &Path, changes: &Changes) -> io::Result<bool> {
    let mut pending = vec![path.to_owned()];
    while let Some(folder) = pending.pop() {
        for entry in fs::read_dir(root.join(&folder))? {
            let entry = entry?;
            let path = folder.join(entry.file_name());
            if entry.file_type()?.is_dir() {
                pending.push(path);
            } else if changes.get(&path).is_none_or(|change| change.after.is_some()) {
                return Ok(false);
            }
        }
    }
    Ok(true)
}

/// The nearest first, and without the root.
fn folders_above(path: &Path) -> impl Iterator<Item = &Path> {
    path.ancestors().skip(1).filter(|folder| !folder.as_os_str().is_empty())
}
