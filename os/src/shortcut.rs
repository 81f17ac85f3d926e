//! A short path to a deep folder, where there is no `/proc` to give one.

use std::{
    io,
    os::unix::fs::{PermissionsExt, symlink},
    path::{self, Path, PathBuf},
};

use tempfile::TempDir;

/// The path lasts as long as the temporary folder, which no other user can change.
pub fn shortcut_to(folder: &Path) -> io::Result<(PathBuf, TempDir)> {
    let holder = tempfile::Builder::new().permissions(PermissionsExt::from_mode(0o700)).tempdir_in("/tmp")?;
    let link = holder.path().join("to");
    symlink(path::absolute(folder)?, &link)?;
    Ok((link, holder))
}

#[cfg(test)]
mod tests {
    use std::os::unix::net::{UnixListener, UnixStream};

    use super::*;

    #[test]
    fn a_socket_too_deep_for_an_address_is_reached_and_outlasts_the_shortcut() {
        let root = tempfile::tempdir().unwrap();
        let deep = root.path().join("x".repeat(200));
        std::fs::create_dir(&deep).unwrap();
        let (first, holder) = shortcut_to(&deep).unwrap();
        let _listener = UnixListener::bind(first.join("socket")).unwrap();
        drop(holder);
        assert!(!first.exists());
        let (second, _holder) = shortcut_to(&deep).unwrap();
        UnixStream::connect(second.join("socket")).unwrap();
    }
}
