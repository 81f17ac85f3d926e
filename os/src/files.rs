//! Private files, syncing and free space.

#[cfg_attr(unix, path = "files/unix.rs")]
#[cfg_attr(windows, path = "windows/files.rs")]
mod system;

use std::{
    io,
    path::{Path, PathBuf},
};

pub use system::*;

/// Makes the names in a folder survive a power cut.
pub fn sync_folder(path: &Path) -> io::Result<()> {
    open_to_sync(path)?.sync_all()
}

/// One spelling for all that a file system which ignores case takes for the same path.
pub fn fold_case(path: &Path) -> PathBuf {
    // Both ways, since some letters meet only as capitals, such as `s` and the long s.
    path.to_string_lossy().to_uppercase().to_lowercase().into()
}
