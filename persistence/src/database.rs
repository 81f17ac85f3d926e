//! sled 0.34, and the guards that make it safe against kills and power cuts.

use std::{
    collections::HashSet,
    fs::{self, File},
    io, mem,
    path::{Path, PathBuf},
    thread,
    time::Duration,
};

use parking_lot::Mutex;
use rookery_domain::{Record, Seq, Summary, ThreadId};
use rookery_os::files;
use serde::de::DeserializeOwned;

use crate::{
    Error, Result,
    codec::{self, MAX_INLINE_BYTES},
    index,
    keys::{Fields, Head, Key, Link, Segment, Table, summary_part},
    payloads::Payloads,
};

/// The version of the stored format.
pub const FORMAT: u32 = 1;

/// Fixed when a store is made. Larger segments waste less disk, but cost every start 30 ms and 14 MB.
const SEGMENT_BYTES: usize = 512 << 10;
const CACHE_BYTES: u64 = 8 << 20;
/// sled cannot even be read after a failed write, so commits are refused while there is still this much room.
/// Deleting stays possible.
pub const RESERVED_BYTES: u64 = 16 << 20;
const MAX_ATTEMPTS: usize = 64;

/// sled's folder, and the two beside it while it is being rewritten.
pub const SLED: &str = "sled";
pub const SLED_COPY: &str = "sled.new";
pub const SLED_REPLACED: &str = "sled.old";

pub struct Database {
    pub tree: sled::Db,
    pub payloads: Payloads,
    /// Collected while a rewrite needs them.
    pub changed_keys: Mutex<Option<HashSet<sled::IVec>>>,
    /// Our own handle to sled's file, to sync it.
    file: File,
}

impl Database {
    /// The caller holds the home's lock.
    pub fn open(folder: &Path) -> Result<Self> {
        let failed = |cause: &dyn ToString| Error::Open { folder: folder.to_owned(), cause: cause.to_string() };
        if !folder.try_exists().map_err(|cause| failed(&cause))? {
            create(folder).map_err(|cause| failed(&cause))?;
        }
        let format = fs::read_to_string(folder.join("format")).map_err(|cause| failed(&format!("format: {cause}")))?;
        match format.trim().parse().map_err(|_| failed(&"the file `format` holds no number"))? {
            found if found > FORMAT => Err(Error::Newer { folder: folder.to_owned(), found }),
            _ => Self::open_current(folder).map_err(|cause| failed(&cause)),
        }
    }

    fn open_current(folder: &Path) -> io::Result<Self> {
        let (sled_folder, replaced) = (folder.join(SLED), folder.join(SLED_REPLACED));
        if replaced.exists() {
            if !sled_folder.exists() {
                fs::rename(replaced, &sled_folder)?;
            }
            files::sync_folder(folder)?;
        }
        let file = files::open_to_sync(&sled_folder.join("db"))?;
        wait_until_closed(&file)?;
        // A killed host may have written records that it did not live to sync, and readers are about to see them.
        file.sync_data()?;
        // A kill during sled's start-up snapshot leaves this behind, and every later open would fail on it.
        for entry in fs::read_dir(&sled_folder)? {
            let path = entry?.path();
            if path.extension().is_some_and(|extension| extension == "generating") {
                fs::remove_file(path)?;
            }
        }
        // Some ways to copy a store leave out empty folders.
        let payloads = Payloads::of(folder);
        for needed in [&payloads.folder, &payloads.pending].into_iter().filter(|needed| !needed.exists()) {
            files::create_private_folder(needed)?;
            files::sync_folder(folder)?;
        }
        Ok(Self { tree: open_sled(&sled_folder)?, payloads, changed_keys: Mutex::default(), file })
    }

    /// sled's `flush` only hands its pages to the disk, which may lose them.
    pub fn sync(&self) -> Result<()> {
        self.tree.flush()?;
        Ok(self.file.sync_data()?)
    }

    pub fn check_room(&self, bytes: u64) -> Result<()> {
        if files::free_bytes(&self.file).is_ok_and(|free| free < RESERVED_BYTES + bytes) {
            return Err(Error::Unavailable("the disk that holds it is full".into()));
        }
        Ok(())
    }

    pub fn raw(&self, key: impl AsRef<[u8]>) -> Result<Option<sled::IVec>> {
        past_other_damage(|| self.tree.get(&key))
    }

    pub fn has(&self, key: impl AsRef<[u8]>) -> Result<bool> {
        Ok(self.raw(key)?.is_some())
    }

    /// A value that is part of `thread`, which is blamed if it cannot be read.
    fn get<T: DeserializeOwned>(&self, thread: ThreadId, key: &Key, what: &str) -> Result<Option<T>> {
        self.value(thread, key)?.map(|value| decode(thread, key, &value, what)).transpose()
    }

    fn value(&self, thread: ThreadId, key: &Key) -> Result<Option<sled::IVec>> {
        self.raw(key).map_err(|error| match error {
            page @ Error::DamagedPage => Error::damaged(thread, page),
            other => other,
        })
    }

    pub fn has_thread(&self, thread: ThreadId) -> Result<bool> {
        self.has(Table::Heads.of(thread))
    }

    pub fn made_by(&self, idempotency_key: &str) -> Result<Option<ThreadId>> {
        let prefix = index::request_prefix(idempotency_key);
        for key in self.tree.scan_prefix(&prefix).keys() {
            // The key of a thread that was deleted with a damaged summary is left behind.
            if let Some(thread) = Fields::after(&prefix, &key?).thread()
                && self.has_thread(thread)?
            {
                return Ok(Some(thread));
            }
        }
        Ok(None)
    }

    pub fn head(&self, thread: ThreadId) -> Result<Option<Link>> {
        Ok(self.get::<Head>(thread, &Table::Heads.of(thread), "its head")?.map(|head| head.link(thread)))
    }

    pub fn summary(&self, thread: ThreadId) -> Result<Option<Summary>> {
        let mut value = self.summary_parts(thread)?;
        // A commit may come between the reads of two parts.
        while value.len() >= MAX_INLINE_BYTES && mem::replace(&mut value, self.summary_parts(thread)?) != value {}
        (!value.is_empty()).then(|| decode(thread, &summary_part(thread, 0), &value, "its summary")).transpose()
    }

    fn summary_parts(&self, thread: ThreadId) -> Result<Vec<u8>> {
        let (mut value, mut parts) = (Vec::new(), 0);
        while value.len() == parts * MAX_INLINE_BYTES
            && let Some(part) = self.value(thread, &summary_part(thread, parts))?
        {
            value.extend_from_slice(&part);
            parts += 1;
        }
        Ok(value)
    }

    /// What `segment` stands on.
    pub fn base(&self, segment: Segment) -> Result<Option<Link>> {
        let missing = || Error::damaged(segment.owner, format!("the segment at {} is missing", segment.first));
        let base = self.get(segment.owner, &Table::Segments.at(segment), "a segment")?;
        base.filter(|base| segment.can_stand_on(*base)).ok_or_else(missing)
    }

    /// The last of the owner's segments that starts at or before `seq`.
    pub fn segment_of(&self, owner: ThreadId, seq: Seq) -> Result<Option<Segment>> {
        let segments = Table::Segments.of(owner);
        let key = self.tree.range(segments.clone()..=segments.seq(seq)).keys().next_back().transpose()?;
        Ok(key.and_then(|key| Fields::of(&key).segment()))
    }

    /// The last record that is stored for this owner, whatever its head says.
    pub fn newest(&self, owner: ThreadId) -> Result<Option<Link>> {
        let Some(last) = self.last_seq(&Table::Records.of(owner))? else { return Ok(None) };
        Ok(self.segment_of(owner, last)?.map(|segment| Link { segment, last }))
    }

    /// The seq that follows `prefix` in the last key that has it.
    pub fn last_seq(&self, prefix: &Key) -> Result<Option<Seq>> {
        let last = self.tree.scan_prefix(prefix).keys().next_back().transpose()?;
        Ok(last.and_then(|key| Fields::after(prefix, &key).seq()))
    }

    pub fn has_record(&self, owner: ThreadId, seq: Seq) -> Result<bool> {
        self.has(Table::Records.of(owner).seq(seq))
    }

    /// The first of the owner's records in this range whose JSON is wanted. The others are not parsed.
    pub fn find_record(
        &self,
        owner: ThreadId,
        first: Seq,
        last: Seq,
        wants: fn(&[u8]) -> bool,
    ) -> Result<Option<Record>> {
        let records = Table::Records.of(owner);
        for entry in self.tree.range(records.clone().seq(first)..=records.clone().seq(last)) {
            let (key, value) = entry?;
            let Some(seq) = Fields::after(&records, &key).seq() else { continue };
            let json = self.payloads.json(owner, seq, &value);
            let record = json.and_then(|json| Ok(wants(&json).then(|| serde_json::from_slice(&json)).transpose()?));
            if let Some(record) = record.map_err(|cause| Error::damaged(owner, format!("record {seq}: {cause}")))? {
                return Ok(Some(record));
            }
        }
        Ok(None)
    }

    pub fn record(&self, owner: ThreadId, seq: Seq) -> Result<Record> {
        let damaged = |cause: &dyn std::fmt::Display| Error::damaged(owner, format!("record {seq}: {cause}"));
        let value = self.value(owner, &Table::Records.of(owner).seq(seq))?.ok_or_else(|| damaged(&"it is missing"))?;
        self.payloads.decode(owner, seq, &value).map_err(|cause| damaged(&cause))
    }
}

/// sled moves other pages as it works, and stops, even halfway through a batch, if one of them is damaged. It tries
/// each of those only once, so an error that stays is about the operation's own page.
pub fn past_other_damage<T>(operation: impl Fn() -> sled::Result<T>) -> Result<T> {
    let mut outcomes = (0..MAX_ATTEMPTS).map(|_| operation().map_err(Error::from));
    outcomes.find(|outcome| !matches!(outcome, Err(Error::DamagedPage))).unwrap_or(Err(Error::DamagedPage))
}

fn decode<T: DeserializeOwned>(thread: ThreadId, key: &Key, value: &[u8], what: &str) -> Result<T> {
    codec::decode(key.as_ref(), value).map_err(|cause| Error::damaged(thread, format!("{what}: {cause}")))
}

pub fn open_sled(folder: &Path) -> io::Result<sled::Db> {
    // The background flusher stays on, because it also collects sled's garbage.
    let config = sled::Config::new().path(folder).segment_size(SEGMENT_BYTES).cache_capacity(CACHE_BYTES);
    Ok(config.flush_every_ms(Some(1000)).open()?)
}

/// Closes a new tree, and syncs all of its files.
pub fn close_durably(tree: sled::Db, folder: &Path) -> io::Result<()> {
    tree.flush()?;
    drop(tree);
    wait_until_closed(&File::open(folder.join("db"))?)?;
    for entry in fs::read_dir(folder)? {
        files::open_to_sync(&entry?.path())?.sync_all()?;
    }
    files::sync_folder(folder)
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

/// A store appears whole or not at all: sled cannot open one whose creation was cut off.
fn create(folder: &Path) -> io::Result<()> {
    let draft = PathBuf::from(folder).with_extension("new");
    if draft.exists() {
        fs::remove_dir_all(&draft)?;
    }
    files::create_private_folder(&draft)?;
    codec::write_synced(&draft.join("format"), format!("{FORMAT}\n").as_bytes())?;
    let sled_folder = draft.join(SLED);
    close_durably(open_sled(&sled_folder)?, &sled_folder)?;
    files::sync_folder(&draft)?;
    fs::rename(&draft, folder)?;
    // The folders above may be as new as the store.
    for parent in folder.ancestors().skip(1).take(3) {
        files::sync_folder(parent)
            .or_else(|cause| if Some(parent) == folder.parent() { Err(cause) } else { Ok(()) })?;
    }
    Ok(())
}
