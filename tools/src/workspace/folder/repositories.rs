//! Gives an isolated folder a repository wherever its origin has one.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

use rookery_os::folder::Folder;

use crate::workspace::{Result, error::IoContext, git};

const MAX_NESTED: usize = 64;

/// `nested` are from the root, and `links` is a real folder for the borrowed objects. Gives notes for the user.
pub fn mirror(origin: &Path, root: &Path, nested: &BTreeSet<PathBuf>, links: &Path) -> Result<Vec<String>> {
    let top = Folder::open(root).at(root)?;
    let mut notes = git::mirror(origin, &top, &links.join("0")).at(&origin.join(git::GIT))?;
    let present = nested.iter().filter_map(|path| Some((path, Folder::open(&root.join(path)).ok()?)));
    for (number, (path, folder)) in (1..).zip(present) {
        if number > MAX_NESTED {
            notes.push(format!("git works in only the first {MAX_NESTED} submodules and nested repositories"));
            break;
        }
        match git::mirror(&origin.join(path), &folder, &links.join(number.to_string())) {
            Ok(more) => notes.extend(more),
            Err(error) => {
                folder.remove_tree(git::GIT.as_ref()).at(&root.join(path))?;
                notes.push(format!("git does not report changes in {}: {error}", path.display()));
            }
        }
    }
    Ok(notes)
}
