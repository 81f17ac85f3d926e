use std::{
    fs::{DirBuilder, File, Metadata, OpenOptions},
    io,
    os::unix::fs::{self, DirBuilderExt, MetadataExt, OpenOptionsExt, PermissionsExt},
    path::Path,
};

/// Makes a folder, and any missing parents, that only this user can enter.
pub fn create_private_folder(path: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path)
}

/// Makes a folder, and any missing parents, that is as open to others as `model`.
pub fn create_folder_like(path: &Path, model: &Metadata) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(model.mode() & 0o777 | 0o700).create(path)
}

/// Options under which a new file can be read by this user alone.
pub fn private_file() -> OpenOptions {
    let mut options = OpenOptions::new();
    options.write(true).create(true).mode(0o600);
    options
}

pub fn make_private(file: &File) -> io::Result<()> {
    file.set_permissions(PermissionsExt::from_mode(0o600))
}

/// The nine permission bits, on a system that has them.
pub fn mode(metadata: &Metadata) -> Option<u32> {
    Some(metadata.mode() & 0o777)
}

/// Only root can give a file away, and only root would otherwise take it.
pub fn keep_owner(replacement: &File, old: &Metadata) {
    let _ = fs::fchown(replacement, Some(old.uid()), Some(old.gid()));
}

pub fn symlink(target: &Path, link: &Path) -> io::Result<()> {
    fs::symlink(target, link)
}

/// What tells an entry from every other: its device and its number there. A link is not followed.
pub fn identity(path: &Path) -> io::Result<(u64, u64)> {
    path.symlink_metadata().map(|found| (found.dev(), found.ino()))
}

/// Opens a file or a folder so that it can be synced. On macOS, the standard library syncs with `F_FULLFSYNC`.
pub fn open_to_sync(path: &Path) -> io::Result<File> {
    File::open(path)
}

/// Syncs a file that may be open only for reading.
pub fn sync(file: &File) -> io::Result<()> {
    file.sync_all()
}

/// The room that an ordinary user has left on the disk that holds `file`.
pub fn free_bytes(file: &File) -> io::Result<u64> {
    let disk = rustix::fs::fstatvfs(file)?;
    // Some network and FUSE file systems report no size at all.
    Ok(if disk.f_blocks == 0 { u64::MAX } else { disk.f_bavail.saturating_mul(disk.f_frsize) })
}

/// What a file really takes, holes aside.
pub fn allocated_bytes(metadata: &Metadata) -> u64 {
    metadata.blocks() * 512
}
