//! The index of the store, for many threads at once. A slot is written only after its object is durable.

use std::{
    fs, io,
    path::{Path, PathBuf},
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
};

use parking_lot::{Mutex, RwLock};
use rookery_os::files::sync_folder;

use super::{
    Id,
    table::{SLOTS_PER_BUCKET, Slot, Table},
};
use crate::workspace::small_files::if_present;

const NAME: &str = "index";
const DRAFT: &str = "index.draft";
const MIN_BUCKETS: u64 = 4;

pub struct Index {
    folder: PathBuf,
    table: RwLock<Arc<Table>>,
    /// Counts the writes that must become durable.
    written: AtomicU64,
    synced: Mutex<u64>,
}

impl Index {
    pub fn open(folder: &Path) -> io::Result<Self> {
        let table = match if_present(Table::open(&folder.join(NAME)))? {
            Some(table) => table,
            None => publish(folder, Table::create(&folder.join(DRAFT), MIN_BUCKETS, None)?)?,
        };
        sync_folder(folder)?;
        // A host that was killed may have left a write unsynced.
        let written = AtomicU64::new(1);
        Ok(Self { folder: folder.to_owned(), table: RwLock::new(table.into()), written, synced: Mutex::new(0) })
    }

    pub fn get(&self, id: Id) -> io::Result<Option<Slot>> {
        self.table.read().get(id)
    }

    pub fn insert(&self, slots: Vec<Slot>) -> io::Result<()> {
        let mut table = self.table.write();
        self.written.fetch_add(1, Ordering::SeqCst);
        let enough = buckets_for(slots.len());
        let mut left_over = if enough > table.buckets { slots } else { table.insert(slots)? };
        while !left_over.is_empty() {
            let buckets = enough.max(table.buckets * 2);
            self.rebuild(&mut table, buckets, &Some)?;
            left_over = table.insert(left_over)?;
        }
        Ok(())
    }

    /// Changes a slot that is there, in a way that need not survive a power cut.
    pub fn touch(&self, slot: Slot) -> io::Result<()> {
        self.table.write().insert(vec![slot]).map(drop)
    }

    /// Makes every slot that a caller can have seen durable. Callers that wait together share one sync.
    pub fn sync(&self) -> io::Result<()> {
        let needed = self.written.load(Ordering::SeqCst);
        let mut synced = self.synced.lock();
        if *synced < needed {
            let (table, covered) = {
                let table = self.table.read();
                (Arc::clone(&table), self.written.load(Ordering::SeqCst))
            };
            table.file.sync_data()?;
            *synced = covered;
        }
        Ok(())
    }

    pub fn for_each(&self, mut visit: impl FnMut(Slot)) -> io::Result<()> {
        let table = self.table.read();
        (0..table.buckets).try_for_each(|bucket| table.slots_in(bucket).map(|it| it.into_iter().for_each(&mut visit)))
    }

    /// Replaces each slot by what `keep` gives, in one durable step. About `count` remain.
    pub fn rewrite(&self, count: usize, keep: &dyn Fn(Slot) -> Option<Slot>) -> io::Result<()> {
        self.rebuild(&mut self.table.write(), buckets_for(count), keep)
    }

    fn rebuild(&self, table: &mut Arc<Table>, buckets: u64, keep: &dyn Fn(Slot) -> Option<Slot>) -> io::Result<()> {
        let new = Table::create(&self.folder.join(DRAFT), buckets, Some(table))?;
        for bucket in 0..table.buckets {
            if !new.insert(table.slots_in(bucket)?.into_iter().filter_map(keep).collect())?.is_empty() {
                return self.rebuild(table, buckets * 2, keep);
            }
        }
        *table = publish(&self.folder, new)?.into();
        sync_folder(&self.folder)
    }
}

/// Few buckets overflow while the table is at most half full.
fn buckets_for(slots: usize) -> u64 {
    ((slots * 2 / SLOTS_PER_BUCKET) as u64).next_power_of_two().max(MIN_BUCKETS)
}

fn publish(folder: &Path, draft: Table) -> io::Result<Table> {
    draft.file.sync_data()?;
    fs::rename(folder.join(DRAFT), folder.join(NAME))?;
    Ok(draft)
}
