//! The entries of a folder, as every system describes them.

use std::{
    ffi::OsStr,
    io,
    path::Path,
    time::{Duration, SystemTime, UNIX_EPOCH},
};

use super::Attributes;

/// What a name stands for.
#[derive(Debug, PartialEq)]
pub enum Entry {
    Missing,
    File {
        bytes: Vec<u8>,
        attributes: Attributes,
    },
    Symlink {
        target: Vec<u8>,
    },
    OversizedFile,
    Folder,
    /// A FIFO, a socket or a device.
    Special,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Kind {
    File,
    Symlink,
    Folder,
    /// A FIFO, a socket or a device.
    Special,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Status {
    pub kind: Kind,
    /// The nine permission bits.
    pub mode: u32,
    pub size: u64,
    pub inode: u64,
    pub owner: u32,
    pub group: u32,
    /// Since 1970.
    pub modified: Duration,
    /// Since 1970. Unlike `modified`, no program can set it.
    pub changed: Duration,
}

impl Status {
    pub fn changed_at(&self) -> SystemTime {
        UNIX_EPOCH + self.changed
    }
}

/// The kernel would follow symlinks in a name with several components.
pub(super) fn single(name: &OsStr) -> io::Result<&OsStr> {
    if Path::new(name).file_name() == Some(name) { Ok(name) } else { Err(io::ErrorKind::InvalidInput.into()) }
}
