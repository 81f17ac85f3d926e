//! Where a path of the patch leads, given the disk and the patch's earlier operations.

use std::{
    fs, io,
    path::{Component, Path, PathBuf},
};

use super::{
    PatchError, Refusal,
    change::{Changes, Kind},
    error::IoContext,
    limits::{MAX_PATH_BYTES, MAX_SYMLINKS},
};

#[derive(Clone, Copy, PartialEq)]
pub enum FinalSymlink {
    Follow,
    Keep,
}

/// An absolute Unicode path without `..` or symlinks, which need not exist. It is only a claim: whoever uses it
/// opens it without following symlinks, and so finds out if it has stopped being true.
pub fn resolve(path: &Path, final_symlink: FinalSymlink, earlier: &Changes) -> Result<PathBuf, PatchError> {
    let mut resolved = PathBuf::new();
    let mut remaining = std::path::absolute(path).at(path)?;
    let mut symlinks = 0;
    loop {
        let mut components = remaining.components();
        let Some(component) = components.next() else { break };
        let mut rest = components.as_path().to_owned();
        let is_last = components.next().is_none();
        match component {
            Component::CurDir => {}
            Component::ParentDir => drop(resolved.pop()),
            other => resolved.push(other),
        }
        if resolved.as_os_str().len() >= MAX_PATH_BYTES {
            return Err(Refusal::LongPath.of(path));
        }
        match look_at(&resolved, earlier).at(path)? {
            Found::Symlink if !is_last || final_symlink == FinalSymlink::Follow => {
                symlinks += 1;
                if symlinks > MAX_SYMLINKS {
                    return Err(Refusal::SymlinkLoop.of(path));
                }
                rest = fs::read_link(&resolved).at(path)?.join(rest);
                resolved.pop();
            }
            Found::File if !is_last => return Err(Refusal::FileAsFolder.of(&resolved)),
            _ => {}
        }
        remaining = rest;
    }
    if resolved.to_str().is_some() { Ok(resolved) } else { Err(Refusal::NotUnicode.of(path)) }
}

enum Found {
    FolderOrNothing,
    Symlink,
    File,
}

fn look_at(path: &Path, earlier: &Changes) -> io::Result<Found> {
    if let Some(change) = earlier.get(path) {
        let is_symlink = change.after.as_ref().is_some_and(|version| version.kind == Kind::Symlink);
        return Ok(if is_symlink { Found::Symlink } else { Found::File });
    }
    match fs::symlink_metadata(path) {
        Ok(metadata) if metadata.is_symlink() => Ok(Found::Symlink),
        Ok(metadata) if metadata.is_dir() => Ok(Found::FolderOrNothing),
        Ok(_) => Ok(Found::File),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Found::FolderOrNothing),
        Err(error) => Err(error),
    }
}
