//! Paths whose links were already followed.

use std::borrow::Borrow;
use std::ffi::OsString;
use std::ops::Deref;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

pub use crate::native::open_exactly;
#[cfg(target_os = "linux")]
pub use crate::native::path_of_handle;

/// An absolute path with no link before its last name. Unlike `PathBuf`, it serialises when it is not UTF-8.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(from = "OsString", into = "OsString")]
pub struct RealPath(pub PathBuf);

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
