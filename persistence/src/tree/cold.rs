//! All that earlier generations held, in one redb file. It opens at once at any size, also after a crash.

use std::{
    fs, io, iter,
    panic::{self, AssertUnwindSafe},
    path::Path,
    sync::Arc,
};

use redb::{Database, ReadOnlyTable, ReadableDatabase, ReadableTable, TableDefinition};
use rookery_os::files;
use tempfile::TempPath;

use super::{
    Bytes, Write,
    scan::{Bounds, EVERYTHING},
};
use crate::{Direction, Error, Result};

const FILE: &str = "cold";
const DRAFT: &str = "cold.new";
/// Enough for the upper levels of the tree. The system caches the rest.
const CACHE_BYTES: usize = 4 << 20;
const ENTRIES: TableDefinition<&[u8], &[u8]> = TableDefinition::new("entries");
const GENERATION: TableDefinition<(), u64> = TableDefinition::new("generation");

/// The file as it was at one moment.
pub struct Cold {
    /// The last one that it holds.
    pub generation: u64,
    entries: ReadOnlyTable<&'static [u8], &'static [u8]>,
    database: Arc<Database>,
}

/// A whole and durable file under another name. Dropping it removes that.
pub struct Draft {
    cold: Cold,
    path: TempPath,
}

impl Cold {
    /// Nothing, if no generation was ever cooled.
    pub fn open(store: &Path) -> io::Result<Option<Self>> {
        let _ = fs::remove_file(store.join(DRAFT));
        let open = || Self::latest(Arc::new(attempt(|| Ok(builder().open(store.join(FILE))?))?));
        store.join(FILE).try_exists()?.then(open).transpose().map_err(|it| io::Error::other(format!("{FILE}: {it}")))
    }

    pub fn draft(store: &Path, writes: impl Iterator<Item = Result<Write>>, generation: u64) -> Result<Draft> {
        let path = TempPath::try_from_path(store.join(DRAFT))?;
        files::private_file().truncate(true).open(&path)?;
        let database = Arc::new(attempt(|| Ok(builder().create(&path)?))?);
        Ok(Draft { cold: Self::write(database, writes, generation)?, path })
    }

    /// The file with all of a generation's writes added, durably. After a crash it has all of them or none.
    pub fn extended(&self, writes: impl Iterator<Item = Result<Write>>, generation: u64) -> Result<Self> {
        Self::write(self.database.clone(), writes, generation)
    }

    pub fn get(&self, key: &[u8]) -> Result<Option<Bytes>> {
        attempt(|| Ok(self.entries.get(key)?.map(|value| value.value().into())))
    }

    pub fn range(
        self: &Arc<Self>,
        bounds: Bounds,
        direction: Direction,
    ) -> impl Iterator<Item = Result<Write>> + use<> {
        let (kept_open, mut range) = (self.clone(), attempt(|| Ok(self.entries.range_owned(bounds)?)));
        iter::from_fn(move || {
            let _ = &kept_open;
            let next = range.as_mut().map_err(|error| error.clone()).and_then(|range| {
                attempt(|| {
                    let entry = if direction == Direction::Forward { range.next() } else { range.next_back() };
                    Ok(entry.transpose()?.map(|(key, value)| (key.value().into(), Some(value.value().into()))))
                })
            });
            next.transpose()
        })
    }

    pub fn all(self: &Arc<Self>) -> impl Iterator<Item = Result<Write>> + use<> {
        self.range(EVERYTHING, Direction::Forward)
    }

    fn write(database: Arc<Database>, writes: impl Iterator<Item = Result<Write>>, generation: u64) -> Result<Self> {
        attempt(|| {
            let mut transaction = database.begin_write()?;
            // Without this, the start after a crash would read the whole file.
            transaction.set_quick_repair(true);
            let mut entries = transaction.open_table(ENTRIES)?;
            for write in writes {
                match write {
                    Ok((key, Some(value))) => drop(entries.insert(&*key, &*value)?),
                    Ok((key, None)) => drop(entries.remove(&*key)?),
                    Err(error) => return Ok(Err(error)),
                }
            }
            drop(entries);
            transaction.open_table(GENERATION)?.insert((), generation)?;
            Ok(Ok(transaction.commit()?))
        })??;
        Self::latest(database)
    }

    fn latest(database: Arc<Database>) -> Result<Self> {
        attempt(|| {
            let transaction = database.begin_read()?;
            let generation = transaction.open_table(GENERATION)?.get(())?.map_or(0, |number| number.value());
            Ok(Self { generation, entries: transaction.open_table(ENTRIES)?, database })
        })
    }
}

impl Draft {
    /// Than the file whose place it would take.
    pub fn is_smaller(&self, store: &Path) -> io::Result<bool> {
        let bytes = |path: &Path| path.metadata().map(|file| files::allocated_bytes(&file));
        Ok(bytes(&self.path)? < bytes(&store.join(FILE))?)
    }

    pub fn install(mut self, store: &Path) -> io::Result<Cold> {
        fs::rename(&self.path, store.join(FILE))?;
        self.path.disable_cleanup(true);
        Ok(self.cold)
    }
}

fn builder() -> redb::Builder {
    let mut builder = Database::builder();
    builder.set_cache_size(CACHE_BYTES);
    builder
}

/// redb checks no checksum as it reads, and may panic on a damaged page.
fn attempt<T>(operation: impl FnOnce() -> Result<T, redb::Error>) -> Result<T> {
    match panic::catch_unwind(AssertUnwindSafe(operation)) {
        Err(_) | Ok(Err(redb::Error::Corrupted(_))) => Err(Error::DamagedPage),
        Ok(outcome) => outcome.map_err(|cause| Error::Unavailable(cause.to_string())),
    }
}
