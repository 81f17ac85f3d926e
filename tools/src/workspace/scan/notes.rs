//! What is remembered on disk of each root, for the next host. Losing it loses no checkpoint.

use std::{
    collections::HashSet,
    fs, io,
    path::{Path, PathBuf},
};

use super::Node;
use crate::workspace::{
    git::UserPaths,
    small_files::{if_present, write_unsynced},
    store::Id,
};

pub struct Notes(PathBuf);

impl Notes {
    pub fn of(folder: &Path, root: &Path) -> Self {
        Self(folder.join(Id::of_root(root).to_string()))
    }

    pub fn user(&self) -> io::Result<UserPaths> {
        Ok(UserPaths::decode(&if_present(fs::read(self.0.with_extension("user")))?.unwrap_or_default()))
    }

    pub fn set_user(&self, user: &UserPaths) -> io::Result<()> {
        write_unsynced(&self.0.with_extension("user"), &user.encode())
    }

    pub fn known(&self) -> Option<Node> {
        let bytes = fs::read(self.0.with_extension("known")).ok()?;
        let (mut body, checksum) = bytes.split_last_chunk()?;
        (Id::of_content(body) == Id(*checksum)).then(|| Node::decode(&mut body))?
    }

    pub fn set_known(&self, known: &Node) -> io::Result<()> {
        let mut bytes = Vec::new();
        known.encode(&mut bytes);
        bytes.extend(Id::of_content(&bytes).0);
        write_unsynced(&self.0.with_extension("known"), &bytes)
    }
}

/// Removes the notes of all roots but `kept`, and gives their size.
pub fn forget_roots(folder: &Path, kept: &HashSet<Id>) -> io::Result<u64> {
    let mut freed = 0;
    for entry in if_present(fs::read_dir(folder))?.into_iter().flatten() {
        let path = entry?.path();
        let root = path.file_stem().and_then(|stem| Id::parse(stem.to_str()?).ok());
        if root.is_some_and(|root| !kept.contains(&root)) {
            freed += path.metadata()?.len();
            fs::remove_file(path)?;
        }
    }
    Ok(freed)
}
