//! One sled 0.34 database, and the guards that make it safe against kills and power cuts.

use std::{
    fs::{self, File},
    io,
    path::{Path, PathBuf},
    sync::Arc,
    thread,
    time::Duration,
};

use rookery_os::files;

use super::{
    Bytes, Write,
    scan::{Bounds, EVERYTHING},
};
use crate::{Error, Result, codec};

/// The size of its file bounds what sled keeps in memory, and what a start after a crash replays.
pub const FULL_BYTES: u64 = 32 << 20;
/// Larger segments would cost every start 30 ms and 14 MB.
const SEGMENT_BYTES: usize = 512 << 10;
const CACHE_BYTES: u64 = 8 << 20;
const MAX_ATTEMPTS: usize = 64;
const NAME: &str = "sled.";

pub struct Generation {
    pub number: u64,
    sled: sled::Db,
    /// Our own handle to sled's file, to sync it.
    file: File,
}

impl Generation {
    pub fn folder(store: &Path, number: u64) -> PathBuf {
        store.join(format!("{NAME}{number}"))
    }

    pub fn number_of(folder: &Path) -> Option<u64> {
        folder.file_name()?.to_str()?.strip_prefix(NAME)?.parse().ok()
    }

    /// It appears whole or not at all: sled cannot open a database whose creation was cut off.
    pub fn create(store: &Path, number: u64) -> io::Result<()> {
        let draft = store.join(format!("{NAME}new"));
        if draft.exists() {
            fs::remove_dir_all(&draft)?;
        }
        open_sled(&draft)?.flush()?;
        wait_until_closed(&File::open(draft.join("db"))?)?;
        for entry in fs::read_dir(&draft)? {
            files::open_to_sync(&entry?.path())?.sync_all()?;
        }
        files::sync_folder(&draft)?;
        fs::rename(draft, Self::folder(store, number))?;
        files::sync_folder(store)
    }

    pub fn open(store: &Path, number: u64) -> io::Result<Self> {
        let folder = Self::folder(store, number);
        let named = |cause: io::Error| io::Error::new(cause.kind(), format!("{NAME}{number}: {cause}"));
        let file = files::open_to_sync(&folder.join("db")).map_err(named)?;
        wait_until_closed(&file)?;
        // A killed host may have written records that it did not live to sync, and readers are about to see them.
        file.sync_data()?;
        // A kill during sled's start-up snapshot leaves this behind, and every later open would fail on it.
        for entry in fs::read_dir(&folder)? {
            let path = entry?.path();
            if path.extension().is_some_and(|extension| extension == "generating") {
                fs::remove_file(path)?;
            }
        }
        Ok(Self { number, sled: open_sled(&folder).map_err(named)?, file })
    }

    pub fn close(self) -> io::Result<()> {
        drop(self.sled);
        wait_until_closed(&self.file)
    }

    /// Nothing, if it has no word on the key. Else the value, or nothing if that is removed.
    pub fn get(&self, key: &[u8]) -> Result<Option<Option<Bytes>>> {
        Ok(past_other_damage(|| self.sled.get(key))?.map(|value| unless_removed(key, value)))
    }

    /// sled's iterator keeps its file open, so it counts as a user. Else closing would wait for it, and fail.
    pub fn range(self: &Arc<Self>, bounds: Bounds) -> impl DoubleEndedIterator<Item = Result<Write>> + use<> {
        let in_use = self.clone();
        self.sled.range::<&[u8], _>(bounds).map(move |entry| {
            let _ = &in_use;
            let (key, value) = entry?;
            let value = unless_removed(&key, value);
            Ok((key, value))
        })
    }

    pub fn all(self: &Arc<Self>) -> impl Iterator<Item = Result<Write>> + use<> {
        self.range(EVERYTHING)
    }

    /// A removal leaves a mark only where a layer beneath would show through.
    pub fn apply(&self, writes: &[Write], is_beneath: impl Fn(&[u8]) -> bool) -> Result<()> {
        let batch = || {
            let mut batch = sled::Batch::default();
            for (key, value) in writes {
                match value {
                    Some(value) => batch.insert(key, value),
                    None if is_beneath(key) => batch.insert(key, codec::removal(key)),
                    None => batch.remove(key),
                }
            }
            batch
        };
        past_other_damage(|| self.sled.apply_batch(batch()))
    }

    /// sled's `flush` only hands its pages to the disk, which may lose them.
    pub fn sync(&self) -> Result<()> {
        self.sled.flush()?;
        Ok(self.file.sync_data()?)
    }

    pub fn is_full(&self) -> bool {
        self.file.metadata().is_ok_and(|file| file.len() >= FULL_BYTES)
    }

    pub fn free_bytes(&self) -> io::Result<u64> {
        files::free_bytes(&self.file)
    }
}

fn unless_removed(key: &[u8], value: Bytes) -> Option<Bytes> {
    Some(value).filter(|value| !codec::is_removal(key, value))
}

/// sled moves other pages as it works, and stops, even halfway through a batch, if one of them is damaged. It tries
/// each of those only once, so an error that stays is about the operation's own page.
fn past_other_damage<T>(operation: impl Fn() -> sled::Result<T>) -> Result<T> {
    let mut outcomes = (0..MAX_ATTEMPTS).map(|_| operation().map_err(Error::from));
    outcomes.find(|outcome| !matches!(outcome, Err(Error::DamagedPage))).unwrap_or(Err(Error::DamagedPage))
}

fn open_sled(folder: &Path) -> io::Result<sled::Db> {
    // Its flusher would sync each second, idle or not. Writes also collect garbage, and the rest goes with the generation.
    let config = sled::Config::new().path(folder).segment_size(SEGMENT_BYTES).cache_capacity(CACHE_BYTES);
    Ok(config.flush_every_ms(None).open()?)
}

/// sled's threads may hold its file for a moment after the last handle is dropped.
fn wait_until_closed(file: &File) -> io::Result<()> {
    for _ in 0..5000 {
        if file.try_lock().is_ok() {
            return file.unlock();
        }
        thread::sleep(Duration::from_millis(1));
    }
    Err(io::Error::other("another process has it open"))
}
