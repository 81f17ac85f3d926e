//! The folders that a merge needs and frees, and the files for which there is no room. Paths are from the root.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs, io,
    path::{Path, PathBuf},
};

use rookery_os::folder::Folder;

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

/// Makes the folders above the absolute paths `files` writable, from `root` down. Only for an isolated folder, where
/// a read-only one is a tool's doing and not the user's wish.
pub(super) fn unlock<'a>(root: &Path, files: impl Iterator<Item = &'a PathBuf>) {
    let above = files.flat_map(|file| file.ancestors().skip(1).take_while(|folder| folder.starts_with(root)));
    for (parent, name) in BTreeSet::from_iter(above).into_iter().filter_map(|it| it.parent().zip(it.file_name())) {
        // One that is missing is made later, and one that stays locked fails the merge.
        let _ = Folder::open(parent).and_then(|parent| parent.unlocked_child(name));
    }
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
