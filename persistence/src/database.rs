//! The store's folder, and typed reads of what is in it.

use std::{
    fs, io, mem,
    path::{Path, PathBuf},
};

use rookery_domain::{Record, Seq, Summary, ThreadId};
use rookery_os::files;
use serde::de::DeserializeOwned;

use crate::{
    Direction, Error, Result,
    codec::{self, MAX_INLINE_BYTES},
    index,
    keys::{Fields, Head, Key, Link, Segment, Table, summary_part},
    lineage::Footing,
    payloads::Payloads,
    tree::{Bytes, Tree},
};

/// The version of the stored format.
pub const FORMAT: u32 = 1;

pub struct Database {
    pub tree: Tree,
    pub payloads: Payloads,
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
        let tree = Tree::open(folder)?;
        // Some ways to copy a store leave out empty folders.
        let payloads = Payloads::of(folder);
        for needed in [&payloads.folder, &payloads.pending].into_iter().filter(|needed| !needed.exists()) {
            files::create_private_folder(needed)?;
            files::sync_folder(folder)?;
        }
        Ok(Self { tree, payloads })
    }

    pub fn raw(&self, key: impl AsRef<[u8]>) -> Result<Option<Bytes>> {
        self.tree.get(key.as_ref())
    }

    pub fn keys_under(&self, prefix: &Key) -> impl Iterator<Item = Result<Bytes>> + use<> {
        self.tree.scan(prefix.and_below(), Direction::Forward).keys()
    }

    pub fn last_key(&self, prefix: &Key) -> Result<Option<Bytes>> {
        self.tree.scan(prefix.and_below(), Direction::Backward).first_key()
    }

    pub fn has(&self, key: impl AsRef<[u8]>) -> Result<bool> {
        Ok(self.raw(key)?.is_some())
    }

    /// A value that is part of `thread`, which is blamed if it cannot be read.
    fn get<T: DeserializeOwned>(&self, thread: ThreadId, key: &Key, what: &str) -> Result<Option<T>> {
        self.value(thread, key)?.map(|value| decode(thread, key, &value, what)).transpose()
    }

    fn value(&self, thread: ThreadId, key: &Key) -> Result<Option<Bytes>> {
        self.raw(key).map_err(|error| match error {
            page @ Error::DamagedPage => Error::damaged(thread, page),
            other => other,
        })
    }

    pub fn has_thread(&self, thread: ThreadId) -> Result<bool> {
        self.has(Table::Heads.of(thread))
    }

    pub fn made_by(&self, idempotency_key: &str) -> Result<Option<ThreadId>> {
        for thread in self.threads_under(&index::request_prefix(idempotency_key))? {
            // The key of a thread that was deleted with a damaged summary is left behind.
            if self.has_thread(thread)? {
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
        Ok(self.footing(segment)?.map(|footing| footing.base))
    }

    pub fn footing(&self, segment: Segment) -> Result<Option<Footing>> {
        let missing = || Error::damaged(segment.owner, format!("the segment at {} is missing", segment.first));
        let holds = |footing: &Option<Footing>| {
            segment.can_stand_on(footing.map(|it| it.base)) && segment.can_stand_on(footing.map(|it| it.far))
        };
        self.get(segment.owner, &Table::Segments.at(segment), "a segment")?.filter(holds).ok_or_else(missing)
    }

    /// The last of the owner's segments that starts at or before `seq`.
    pub fn segment_of(&self, owner: ThreadId, seq: Seq) -> Result<Option<Segment>> {
        let segments = Table::Segments.of(owner);
        let key = self.tree.scan(segments.clone()..=segments.seq(seq), Direction::Backward).first_key()?;
        Ok(key.and_then(|key| Fields::of(&key).segment()))
    }

    /// The last record that is stored for this owner, whatever its head says.
    pub fn newest(&self, owner: ThreadId) -> Result<Option<Link>> {
        let Some(last) = self.last_seq(&Table::Records.of(owner))? else { return Ok(None) };
        Ok(self.segment_of(owner, last)?.map(|segment| Link { segment, last }))
    }

    /// The seq that follows `prefix` in the last key that has it.
    pub fn last_seq(&self, prefix: &Key) -> Result<Option<Seq>> {
        Ok(self.last_key(prefix)?.and_then(|key| Fields::after(prefix, &key).seq()))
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
        for entry in self.tree.scan(records.clone().seq(first)..=records.clone().seq(last), Direction::Forward) {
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

fn decode<T: DeserializeOwned>(thread: ThreadId, key: &Key, value: &[u8], what: &str) -> Result<T> {
    codec::decode(key.as_ref(), value).map_err(|cause| Error::damaged(thread, format!("{what}: {cause}")))
}

/// A store appears whole or not at all.
fn create(folder: &Path) -> io::Result<()> {
    let draft = PathBuf::from(folder).with_extension("new");
    if draft.exists() {
        fs::remove_dir_all(&draft)?;
    }
    files::create_private_folder(&draft)?;
    codec::write_synced(&draft.join("format"), format!("{FORMAT}\n").as_bytes())?;
    Tree::create(&draft)?;
    fs::rename(&draft, folder)?;
    // The folders above may be as new as the store.
    for parent in folder.ancestors().skip(1).take(3) {
        files::sync_folder(parent)
            .or_else(|cause| if Some(parent) == folder.parent() { Err(cause) } else { Ok(()) })?;
    }
    Ok(())
}
