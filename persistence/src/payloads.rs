//! Records that are too large for sled, each in a file of its own.
//!
//! A file is durable before the commit that names it. Until that commit is decided, an empty file of the same name
//! lies in `pending/`, so that a start after a crash finds the orphans without reading the store.

use std::{
    borrow::Cow,
    fmt,
    fs::{self, File},
    io,
    path::{Path, PathBuf},
    sync::Arc,
};

use rookery_domain::{Record, Seq, ThreadId};
use rookery_os::files;

use crate::{
    Result,
    codec::{self, IN_FILE, MAX_INLINE_BYTES},
    database::Database,
    keys::{Key, Table},
    store::Shared,
    tree::{Bytes, Write},
};

const QUICK_TO_COMPRESS_BYTES: usize = 3 * MAX_INLINE_BYTES;

pub struct Payloads {
    pub folder: PathBuf,
    pub pending: PathBuf,
}

/// The random part keeps a writer that lost a race for a seq from overwriting the winner's file.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Name {
    owner: ThreadId,
    seq: Seq,
    random: u64,
}

/// A record's value. Drop it once its commit is decided: its file goes, unless the store refers to it.
pub struct Encoded {
    pub key: Key,
    pub value: Vec<u8>,
    _file: Option<PendingFile>,
}

struct PendingFile {
    shared: Arc<Shared>,
    name: Name,
}

impl Encoded {
    /// Does not block, and so gives nothing for a record that takes a file or is slow to compress.
    pub fn inline(owner: ThreadId, seq: Seq, json: &[u8]) -> Option<Self> {
        let key = Table::Records.of(owner).seq(seq);
        let value = (json.len() <= QUICK_TO_COMPRESS_BYTES).then(|| codec::pack(&key, json))?;
        (value.len() <= MAX_INLINE_BYTES).then_some(Self { key, value, _file: None })
    }

    /// If the record takes a file, the file is durable when this returns.
    pub fn new(shared: &Arc<Shared>, owner: ThreadId, seq: Seq, json: &[u8]) -> Result<Self> {
        let key = Table::Records.of(owner).seq(seq);
        let value = codec::pack(&key, json);
        if value.len() <= MAX_INLINE_BYTES {
            return Ok(Self { key, value, _file: None });
        }
        shared.database()?.tree.check_room(value.len() as u64)?;
        let name = Name { owner, seq, random: fastrand::u64(..) };
        let (payloads, file) = (Payloads::of(&shared.folder), PendingFile { shared: shared.clone(), name });
        File::create(payloads.marker(name))?;
        codec::write_synced(&payloads.path(name), &value)?;
        files::sync_folder(&payloads.folder)?;
        let reference = [name.random, value.len() as u64].map(u64::to_be_bytes);
        Ok(Self { value: codec::seal(&key, IN_FILE, reference.as_flattened()), key, _file: Some(file) })
    }
}

impl Drop for PendingFile {
    fn drop(&mut self) {
        // If the store is closed, its next start does this.
        let _ = self.shared.database().and_then(|database| settle(&database, self.name));
    }
}

/// Decides the files whose commits a crash cut off. No commit may be under way.
pub fn settle_pending(database: &Database) -> Result<()> {
    names_in(&database.payloads.pending)?.try_for_each(|name| settle(database, name))
}

/// Removes the file if no record refers to it.
pub fn settle(database: &Database, name: Name) -> Result<()> {
    let Name { owner, seq, .. } = name;
    let stored = database.raw(Table::Records.of(owner).seq(seq))?;
    // A damaged record may be the one that named it.
    let in_use = stored.is_some_and(|value| Name::within(owner, seq, &value).map_or(true, |it| it == Some(name)));
    if !in_use {
        let _ = fs::remove_file(database.payloads.path(name));
    }
    let _ = fs::remove_file(database.payloads.marker(name));
    Ok(())
}

/// The bytes of the files that records name. They are counted as they come and go, since there may be millions.
pub fn total_bytes(database: &Database) -> Result<u64> {
    let key = Table::PayloadBytes.key();
    Ok(database.raw(&key)?.and_then(|value| codec::decode(key.as_ref(), &value).ok()).unwrap_or_default())
}

/// The write that keeps [`total_bytes`] true after these. Damage only spoils the count.
pub fn recount(database: &Database, writes: &[Write]) -> Option<Write> {
    let (mut added, mut removed) = (0, 0);
    for (key, value) in writes.iter().filter(|(key, _)| key.first() == Some(&(Table::Records as u8))) {
        let bytes = |value: Option<&Bytes>| Some(reference_in(key, value?).ok()??[1]);
        let new = bytes(value.as_ref());
        if new.is_some() || value.is_none() {
            added += new.unwrap_or_default();
            removed += bytes(database.raw(key).unwrap_or_default().as_ref()).unwrap_or_default();
        }
    }
    let total = ((added != removed).then(|| total_bytes(database))?.ok()? + added).saturating_sub(removed);
    let key = Table::PayloadBytes.key();
    let value = codec::encode(&key, &total).ok().filter(|_| total > 0);
    Some((key.as_ref().into(), value.map(Bytes::from)))
}

/// The random part of the name of the file that holds a record, and its size.
fn reference_in(key: &[u8], value: &[u8]) -> io::Result<Option<[u64; 2]>> {
    let (IN_FILE, body) = codec::unseal(key, value)? else { return Ok(None) };
    let ([random, bytes], []) = body.as_chunks() else { return Err(io::Error::other("it names no file")) };
    Ok(Some([*random, *bytes].map(u64::from_be_bytes)))
}

pub fn names_in(folder: &Path) -> io::Result<impl Iterator<Item = Name> + use<>> {
    Ok(fs::read_dir(folder)?.flatten().filter_map(|entry| Name::parse(entry.file_name().to_str()?)))
}

impl Payloads {
    pub fn of(store: &Path) -> Self {
        Self { folder: store.join("payloads"), pending: store.join("pending") }
    }

    pub fn decode(&self, owner: ThreadId, seq: Seq, value: &[u8]) -> io::Result<Record> {
        Ok(serde_json::from_slice(&self.json(owner, seq, value)?)?)
    }

    pub fn json<'a>(&self, owner: ThreadId, seq: Seq, value: &'a [u8]) -> io::Result<Cow<'a, [u8]>> {
        let key = Table::Records.of(owner).seq(seq);
        let Some(name) = Name::within(owner, seq, value)? else { return codec::unpack(key.as_ref(), value) };
        let path = self.path(name);
        let read = fs::read(&path).and_then(|value| Ok(codec::unpack(key.as_ref(), &value)?.into_owned().into()));
        read.map_err(|cause| io::Error::new(cause.kind(), format!("{}: {cause}", path.display())))
    }

    /// Removes the file behind `value`, if it has one.
    pub fn remove(&self, owner: ThreadId, seq: Seq, value: &[u8]) {
        if let Ok(Some(name)) = Name::within(owner, seq, value) {
            let _ = fs::remove_file(self.path(name));
        }
    }

    pub fn marker(&self, name: Name) -> PathBuf {
        self.pending.join(name.to_string())
    }

    fn path(&self, name: Name) -> PathBuf {
        self.folder.join(name.to_string())
    }
}

impl Name {
    /// The file that a record's value names.
    fn within(owner: ThreadId, seq: Seq, value: &[u8]) -> io::Result<Option<Self>> {
        let reference = reference_in(Table::Records.of(owner).seq(seq).as_ref(), value)?;
        Ok(reference.map(|[random, _]| Self { owner, seq, random }))
    }

    fn parse(text: &str) -> Option<Self> {
        let (owner, rest) = text.split_once('.')?;
        let (seq, random) = rest.split_once('.')?;
        let random = u64::from_str_radix(random, 16).ok()?;
        Some(Self { owner: owner.parse().ok()?, seq: Seq(seq.parse().ok()?), random })
    }
}

impl fmt::Display for Name {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}.{}.{:016x}", self.owner, self.seq, self.random)
    }
}
