//! One caller's reads and writes of the store. It sees its own writes at once, and others do once it commits.

use std::{
    collections::{HashMap, hash_map::Entry},
    fs::File,
    io::{self, Read, Write},
};

use parking_lot::RwLockReadGuard;
use rookery_os::bytes::FileExt;

use super::{
    Id, Store,
    segments::{Appender, FULL_BYTES},
    table::Slot,
};
use crate::workspace::{Result, WorkspaceError, limits::MAX_BUFFERED_BYTES};

const MAX_OPEN_SEGMENTS: usize = 16;
const CHUNK_BYTES: usize = 64 << 10;

/// After an error in a write, it must not be committed.
pub struct Objects<'a> {
    pub(super) store: &'a Store,
    appender: Option<Appender<'a>>,
    pending: HashMap<Id, Slot>,
    open_segments: HashMap<u64, File>,
    _in_use: Option<RwLockReadGuard<'a, ()>>,
}

impl Store {
    /// A caller may hold several, so this does not queue behind a waiting collector.
    pub fn objects(&self) -> Objects<'_> {
        Objects::new(self, Some(self.in_use.read_recursive()))
    }
}

impl<'a> Objects<'a> {
    pub(super) fn new(store: &'a Store, in_use: Option<RwLockReadGuard<'a, ()>>) -> Self {
        Self { store, appender: None, pending: HashMap::new(), open_segments: HashMap::new(), _in_use: in_use }
    }

    pub fn contains(&self, id: Id) -> io::Result<bool> {
        Ok(self.find(id)?.is_some())
    }

    pub fn size(&self, id: Id) -> Result<u64> {
        Ok(self.slot(id)?.length)
    }

    pub fn put_content(&mut self, bytes: &[u8]) -> io::Result<Id> {
        self.put(Id::of_content(bytes), bytes)
    }

    /// Reads `source` once, and names what it read.
    pub fn put_stream(&mut self, mut source: impl Read) -> io::Result<Id> {
        let appender = self.appender()?;
        let (offset, mut hasher, mut chunk) = (appender.end(), blake3::Hasher::new(), vec![0; CHUNK_BYTES]);
        while let length @ 1.. = source.read(&mut chunk)? {
            hasher.update(&chunk[..length]);
            appender.write_all(&chunk[..length])?;
        }
        let id = hasher.finalize().into();
        let slot = Slot { id, segment: appender.number, offset, length: appender.end() - offset, made: 0 };
        self.pending.insert(id, slot);
        Ok(id)
    }

    pub fn content(&mut self, id: Id) -> Result<Vec<u8>> {
        self.read_checked(id, Id::of_content)
    }

    /// Streams content to `sink`, and fails at the end if it is not what was stored.
    pub fn copy_content(&mut self, id: Id, mut sink: impl Write) -> Result<()> {
        let mut hasher = blake3::Hasher::new();
        self.read_chunks(self.slot(id)?, |chunk| sink.write_all(chunk).map(|()| _ = hasher.update(chunk)))?;
        check(id, hasher.finalize().into())
    }

    /// Makes durable all that was put, and all that was found to be there already.
    pub fn commit(&mut self) -> io::Result<()> {
        self.sync_segment()?;
        if !self.pending.is_empty() {
            self.store.index.insert(std::mem::take(&mut self.pending).into_values().collect())?;
        }
        self.store.index.sync()
    }

    pub(super) fn put(&mut self, id: Id, bytes: &[u8]) -> io::Result<Id> {
        if !self.contains(id)? {
            self.append(id, bytes, 0)?;
        }
        Ok(id)
    }

    pub(super) fn append(&mut self, id: Id, bytes: &[u8], made: u64) -> io::Result<()> {
        let appender = self.appender()?;
        let slot = Slot { id, segment: appender.number, offset: appender.end(), length: bytes.len() as u64, made };
        appender.write_all(bytes)?;
        self.pending.insert(id, slot);
        Ok(())
    }

    pub(super) fn appender(&mut self) -> io::Result<&mut Appender<'a>> {
        let appender = match self.appender.take() {
            Some(appender) if appender.end() < FULL_BYTES => appender,
            full => full.map_or(Ok(()), Appender::sync).and_then(|()| self.store.segments.appender())?,
        };
        Ok(self.appender.insert(appender))
    }

    pub(super) fn sync_segment(&mut self) -> io::Result<()> {
        self.appender.take().map_or(Ok(()), Appender::sync)
    }

    pub(super) fn find(&self, id: Id) -> io::Result<Option<Slot>> {
        self.pending.get(&id).map_or_else(|| self.store.index.get(id), |slot| Ok(Some(*slot)))
    }

    pub(super) fn read_checked(&mut self, id: Id, name: fn(&[u8]) -> Id) -> Result<Vec<u8>> {
        let bytes = self.read(self.slot(id)?)?;
        check(id, name(&bytes)).map(|()| bytes)
    }

    pub(super) fn read(&mut self, slot: Slot) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.read_chunks(slot, |chunk| bytes.write_all(chunk)).map(|()| bytes)
    }

    pub(super) fn read_chunks(&mut self, slot: Slot, mut take: impl FnMut(&[u8]) -> io::Result<()>) -> io::Result<()> {
        if let Some(appender) = self.appender.as_mut().filter(|appender| appender.number == slot.segment) {
            match appender.unflushed(slot.offset).and_then(|bytes| bytes.get(..slot.length as usize)) {
                Some(bytes) => return take(bytes),
                None if self.pending.contains_key(&slot.id) => appender.flush()?,
                None => {}
            }
        }
        if self.open_segments.len() >= MAX_OPEN_SEGMENTS {
            self.open_segments.clear();
        }
        let file = match self.open_segments.entry(slot.segment) {
            Entry::Occupied(open) => open.into_mut(),
            Entry::Vacant(place) => place.insert(File::open(self.store.segments.path(slot.segment))?),
        };
        let mut chunk = vec![0; slot.length.min(MAX_BUFFERED_BYTES as u64) as usize];
        for start in (0..slot.length).step_by(MAX_BUFFERED_BYTES) {
            chunk.truncate(usize::try_from(slot.length - start).unwrap_or(usize::MAX));
            file.read_exact_at(&mut chunk, slot.offset + start)?;
            take(&chunk)?;
        }
        Ok(())
    }

    fn slot(&self, id: Id) -> Result<Slot> {
        self.find(id)?.ok_or(WorkspaceError::Lost)
    }
}

fn check(expected: Id, found: Id) -> Result<()> {
    if expected == found { Ok(()) } else { Err(damaged(expected)) }
}

pub(super) fn damaged(id: Id) -> WorkspaceError {
    io::Error::new(io::ErrorKind::InvalidData, format!("object {id} is damaged")).into()
}
