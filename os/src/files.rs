//! Private files, links, syncing and free space.

#[cfg_attr(unix, path = "files/unix.rs")]
#[cfg_attr(windows, path = "windows/files.rs")]
mod system;

use std::{
    io,
    path::{Path, PathBuf},
};

pub use system::*;

const MAX_LINKS: usize = 40;

/// Makes the names in a folder survive a power cut.
pub fn sync_folder(path: &Path) -> io::Result<()> {
    open_to_sync(path)?.sync_all()
}

/// One spelling for all that a file system which ignores case takes for the same path.
pub fn fold_case(path: &Path) -> PathBuf {
    // Both ways, since some letters meet only as capitals, such as `s` and the long s.
    path.to_string_lossy().to_uppercase().to_lowercase().into()
}

/// Where `path` leads, even if nothing is there yet.
pub fn end_of_links(path: &Path) -> io::Result<PathBuf> {
    let mut path = path.to_owned();
    for _ in 0..MAX_LINKS {
        let Ok(target) = path.read_link() else { return Ok(path) };
        path.pop();
        path.push(target);
    }
    Err(io::Error::other("its links form a loop"))
}
