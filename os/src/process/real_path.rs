//! Paths whose links were already followed.

use std::borrow::Borrow;
use std::ffi::OsString;
use std::ops::Deref;
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::path::{Path, PathBuf};

use rustix::fs::{CWD, Mode, OFlags, ResolveFlags, openat2};
use serde::{Deserialize, Serialize};

/// An absolute path with no link before its last name. Unlike `PathBuf`, it serialises when it is not UTF-8.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(from = "OsString", into = "OsString")]
pub struct RealPath(pub PathBuf);

/// Opens a handle to the entry itself. Fails if a command has swapped a link into the path since it was resolved.
pub fn open_exactly(path: &Path) -> rustix::io::Result<OwnedFd> {
    openat2(CWD, path, OFlags::PATH | OFlags::NOFOLLOW | OFlags::CLOEXEC, Mode::empty(), ResolveFlags::NO_SYMLINKS)
}

/// A name for an open handle, for the calls that take no descriptor.
pub fn path_of_handle(handle: impl AsFd) -> PathBuf {
    format!("/proc/self/fd/{}", handle.as_fd().as_raw_fd()).into()
}

impl Deref for RealPath {
    type Target = Path;

    fn deref(&self) -> &Path {
        &self.0
    }
}

impl Borrow<Path> for RealPath {
    fn borrow(&self) -> &Path {
        &self.0
    }
}

impl From<&Path> for RealPath {
    fn from(path: &Path) -> Self {
        Self(path.into())
    }
}

impl From<OsString> for RealPath {
    fn from(path: OsString) -> Self {
        Self(path.into())
    }
}

impl From<RealPath> for OsString {
    fn from(path: RealPath) -> Self {
        path.0.into()
    }
}
