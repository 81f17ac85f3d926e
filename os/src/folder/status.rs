//! What the file system says about an entry, without reading it.

use std::{fs::File, io, path::Path, time::Duration};

use rustix::fs::{FileType, Stat};

use super::{Kind, Status};

impl Kind {
    pub(super) fn of(kind: FileType) -> Self {
        match kind {
            FileType::RegularFile => Self::File,
            FileType::Symlink => Self::Symlink,
            FileType::Directory => Self::Folder,
            _ => Self::Special,
        }
    }
}

impl Status {
    pub fn of(file: &File) -> io::Result<Self> {
        Ok(Self::from_raw(&rustix::fs::fstat(file)?))
    }

    /// Follows symlinks.
    pub fn at(path: &Path) -> io::Result<Self> {
        Ok(Self::from_raw(&rustix::fs::stat(path)?))
    }

    #[allow(clippy::unnecessary_cast, reason = "the fields' types differ by system")]
    pub(super) fn from_raw(raw: &Stat) -> Self {
        let time = |seconds: i64, nanoseconds| Duration::new(seconds.max(0) as u64, nanoseconds);
        Self {
            kind: Kind::of(FileType::from_raw_mode(raw.st_mode)),
            mode: raw.st_mode as u32 & 0o777,
            size: raw.st_size as u64,
            inode: raw.st_ino as u64,
            owner: raw.st_uid,
            group: raw.st_gid,
            modified: time(raw.st_mtime as i64, raw.st_mtime_nsec as u32),
            changed: time(raw.st_ctime as i64, raw.st_ctime_nsec as u32),
        }
    }
}
