//! What is read of git's own files. An agent may have written them, so each read is bounded and cannot block.

mod binary_patch;
mod config;
mod ignore;
mod index;
mod mirror;
mod objects;

use std::{
    ffi::OsStr,
    io::Read,
    path::{Path, PathBuf},
};

pub use binary_patch::binary_patch;
pub use config::UserPaths;
pub use ignore::Rules;
pub use mirror::mirror;
use rookery_os::{
    bytes::OsStrExt,
    folder::{Folder, Kind},
};

use super::limits::MAX_SETTINGS_BYTES;

pub const GIT: &str = ".git";

/// Both paths are real.
pub struct Repository {
    /// Holds the work tree's `HEAD` and index.
    own: PathBuf,
    /// Holds what linked worktrees share: objects, refs and configuration.
    common: PathBuf,
}

impl Repository {
    /// The repository whose work tree starts at `folder`.
    pub fn at(folder: &Path) -> Option<Self> {
        let mut own = folder.join(GIT);
        if !own.metadata().ok()?.is_dir() {
            own = folder.join(path_in(read(&own, MAX_SETTINGS_BYTES)?.strip_prefix(b"gitdir: ")?));
        }
        own.join("HEAD").symlink_metadata().ok()?;
        let own = own.canonicalize().ok()?;
        let common = match read(&own.join("commondir"), MAX_SETTINGS_BYTES) {
            Some(line) => own.join(path_in(&line)).canonicalize().ok()?,
            None => own.clone(),
        };
        Some(Self { own, common })
    }
}

/// The user's ignore file and the repository's own, for the work tree at `root`. They need not exist.
pub fn exclude_files(root: &Path, user: &UserPaths) -> Vec<PathBuf> {
    let repository = Repository::at(root);
    let global = config::Config::load(user, repository.as_ref()).global_ignore_file(user, root);
    global.into_iter().chain(repository.map(|repository| repository.common.join("info/exclude"))).collect()
}

pub fn read_git_settings(path: &Path) -> Option<Vec<u8>> {
    read(path, MAX_SETTINGS_BYTES)
}

/// Some file systems would take any case of the name for git's folder.
pub fn is_git_name(name: &OsStr) -> bool {
    name.eq_ignore_ascii_case(GIT)
}

fn path_in(line: &[u8]) -> &Path {
    OsStr::from_bytes(line.trim_ascii_end()).as_ref()
}

/// Follows symlinks. `None` is anything but a readable file of at most `max_bytes`.
fn read(path: &Path, max_bytes: u64) -> Option<Vec<u8>> {
    path.metadata().ok().filter(|metadata| metadata.is_file() && metadata.len() <= max_bytes)?;
    let mut bytes = Vec::new();
    rookery_os::folder::open_without_blocking(path).ok()?.take(max_bytes).read_to_end(&mut bytes).ok()?;
    Some(bytes)
}

/// As [`read`], but follows no symlink.
fn read_in(folder: &Folder, name: &OsStr, max_bytes: u64) -> Option<Vec<u8>> {
    folder.status(name).ok()?.filter(|status| status.kind == Kind::File && status.size <= max_bytes)?;
    let mut bytes = Vec::new();
    folder.open_file(name).ok()?.0.take(max_bytes).read_to_end(&mut bytes).ok()?;
    Some(bytes)
}
