//! sled reuses the room in its file but hardly ever shortens it, so a smaller one is made by copying.
//!
//! The copy is made beside the writer, and then brought up to date with the keys that changed meanwhile. Commits wait
//! only for the last few of those, and for the copy to be opened in the original's place.

use std::{
    collections::HashSet,
    fs, io, mem,
    ops::Bound,
    path::{Path, PathBuf},
};

use super::Hold;
use crate::{
    Error, Result, Store,
    database::{self, Database, SLED, SLED_COPY, SLED_REPLACED},
    store::disk_bytes,
};

const KEYS_PER_STEP: usize = 256;
const MAX_CATCH_UPS: usize = 8;

pub struct Copy {
    tree: sled::Db,
    folder: PathBuf,
}

pub(super) fn rewrite(store: &Store) -> Result<()> {
    let _hold = Hold::take(store)?;
    remove_leftovers(&store.shared.folder)?;
    *store.shared.database()?.changed_keys.lock() = Some(HashSet::new());
    let outcome = copy(store).and_then(|copy| copy.map_or(Ok(()), |copy| store.replace_with(copy)));
    let _ = store.shared.database().map(|database| database.changed_keys.lock().take());
    // If the store is closed, its next start does this, once it knows which of the two to keep.
    let removed = store.shared.database().map(drop).and_then(|()| Ok(remove_leftovers(&store.shared.folder)?));
    outcome.and(removed)
}

/// The store must have been opened since the last rewrite.
pub fn remove_leftovers(store: &Path) -> io::Result<()> {
    let leftovers = [SLED_COPY, SLED_REPLACED].map(|name| store.join(name));
    leftovers.iter().filter(|folder| folder.exists()).try_for_each(fs::remove_dir_all)
}

/// Nothing, if it came out no smaller: copying leaves garbage of its own.
fn copy(store: &Store) -> Result<Option<Copy>> {
    let folder = store.shared.folder.join(SLED_COPY);
    let mut copy = Copy { tree: database::open_sled(&folder)?, folder };
    let mut start = Bound::Included(sled::IVec::default());
    while let Some(last) = copy.add_after(&*store.shared.database()?, start)? {
        start = Bound::Excluded(last);
    }
    // The first open replays the whole copy. It is done here, so that commits wait only for a short second one.
    let folder = copy.close()?;
    copy = Copy { tree: database::open_sled(&folder)?, folder };
    if disk_bytes(&copy.folder) >= disk_bytes(&store.shared.folder.join(SLED)) {
        copy.close()?;
        return Ok(None);
    }
    for _ in 0..MAX_CATCH_UPS {
        if copy.catch_up(&*store.shared.database()?)? < KEYS_PER_STEP {
            break;
        }
    }
    Ok(Some(copy))
}

impl Copy {
    /// Copies a few keys, and returns the last of them.
    fn add_after(&mut self, original: &Database, start: Bound<sled::IVec>) -> Result<Option<sled::IVec>> {
        // The copy must never be what fills the disk under the running agents.
        original.check_room(database::RESERVED_BYTES)?;
        let mut last = None;
        for entry in original.tree.range((start, Bound::Unbounded)).take(KEYS_PER_STEP) {
            let (key, value) = entry?;
            self.tree.insert(&key, value)?;
            last = Some(key);
        }
        Ok(last)
    }

    /// Returns how many keys had changed.
    pub fn catch_up(&self, original: &Database) -> Result<usize> {
        let changed = original.changed_keys.lock().as_mut().map(mem::take);
        let changed = changed.ok_or_else(|| Error::Unavailable("a write failed while it was being copied".into()))?;
        for key in &changed {
            match original.raw(key)? {
                Some(value) => self.tree.insert(key, value)?,
                None => self.tree.remove(key)?,
            };
        }
        Ok(changed.len())
    }

    /// Returns its folder, which is durable.
    pub fn close(self) -> io::Result<PathBuf> {
        database::close_durably(self.tree, &self.folder).map(|()| self.folder)
    }
}

/// Both must be closed. Opening the store completes this, or takes it back if it was cut off.
pub fn swap(store: &Path) -> io::Result<()> {
    fs::rename(store.join(SLED), store.join(SLED_REPLACED))?;
    fs::rename(store.join(SLED_COPY), store.join(SLED))
}
