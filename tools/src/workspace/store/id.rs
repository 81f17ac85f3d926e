//! The names of objects.

use std::{fmt, path::Path};

use rookery_os::bytes::OsStrExt;

use crate::workspace::{Result, WorkspaceError};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Id(pub [u8; 32]);

impl Id {
    pub fn of_content(bytes: &[u8]) -> Self {
        blake3::hash(bytes).into()
    }

    /// Keyed, so that no file can pass for a tree, whose presence vouches for all under it.
    pub fn of_tree(bytes: &[u8]) -> Self {
        blake3::keyed_hash(b"rookery checkpoint tree, form 1.", bytes).into()
    }

    pub fn of_root(root: &Path) -> Self {
        Self::of_content(root.as_os_str().as_bytes())
    }

    pub fn of_record(root: Self, tree: Self) -> Self {
        blake3::keyed_hash(b"rookery checkpoint record form 1", [root.0, tree.0].as_flattened()).into()
    }

    pub fn parse(text: &str) -> Result<Self> {
        blake3::Hash::from_hex(text).map(Self::from).map_err(|_| WorkspaceError::Lost)
    }
}

impl From<blake3::Hash> for Id {
    fn from(hash: blake3::Hash) -> Self {
        Self(hash.into())
    }
}

impl fmt::Display for Id {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        blake3::Hash::from(self.0).fmt(formatter)
    }
}
