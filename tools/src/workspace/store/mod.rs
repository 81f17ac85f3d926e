//! Recorded content, named by its hash and shared by all roots.
//!
//! Objects are appended to segment files, and one index says where each is. So a checkpoint costs two syncs however
//! many files it adds, and nothing of the store is held in memory.

mod collect;
mod id;
mod index;
mod objects;
pub mod record;
mod segments;
mod table;
pub mod tree;

use std::{io, path::Path};

pub use id::Id;
use index::Index;
pub use objects::Objects;
use parking_lot::RwLock;
use rookery_os::folder::Folder;
use segments::Segments;

pub struct Store {
    index: Index,
    segments: Segments,
    /// Garbage is collected only while no [`Objects`] is open.
    in_use: RwLock<()>,
}

impl Store {
    pub fn open(folder: &Path) -> io::Result<Self> {
        Folder::open_private(folder)?;
        Ok(Self { index: Index::open(folder)?, segments: Segments::open(folder)?, in_use: RwLock::new(()) })
    }
}
