//! Values as they are stored: a checksum, a tag, and JSON that may be compressed or lie in a file of its own.

use std::{
    cell::RefCell,
    fs,
    io::{self, Write},
    path::{Path, PathBuf},
};

use rookery_domain::{Record, Seq, ThreadId};
use rookery_os::files;
use serde::{Serialize, de::DeserializeOwned};
use zstd::bulk::{Compressor, Decompressor};

use crate::keys::{Key, Table};

/// sled moves larger values, and leaves of them, to files that it never syncs.
pub const MAX_INLINE_BYTES: usize = 4096;
/// Below this, compression costs more time than it saves room.
const MIN_COMPRESSED_BYTES: usize = 1024;

const PLAIN: u8 = 0;
const COMPRESSED: u8 = 1;
const IN_FILE: u8 = 2;

thread_local! {
    static COMPRESSOR: RefCell<Option<Compressor<'static>>> = RefCell::new(Compressor::new(1).ok());
    static DECOMPRESSOR: RefCell<Decompressor<'static>> = RefCell::default();
}

pub fn to_json(value: &impl Serialize) -> io::Result<Vec<u8>> {
    Ok(serde_json::to_vec(value)?)
}

pub fn encode(key: &Key, value: &impl Serialize) -> io::Result<Vec<u8>> {
    Ok(pack(key, &to_json(value)?))
}

pub fn decode<T: DeserializeOwned>(key: &[u8], value: &[u8]) -> io::Result<T> {
    match unseal(key, value)? {
        (PLAIN, json) => Ok(serde_json::from_slice(json)?),
        (COMPRESSED, frame) => {
            let size = frame_size(frame).unwrap_or_default();
            Ok(serde_json::from_slice(&DECOMPRESSOR.with_borrow_mut(|it| it.decompress(frame, size))?)?)
        }
        _ => Err(io::Error::other("its encoding is unknown")),
    }
}

fn frame_size(frame: &[u8]) -> Option<usize> {
    zstd::zstd_safe::get_frame_content_size(frame).ok()??.try_into().ok()
}

fn pack(key: &Key, json: &[u8]) -> Vec<u8> {
    let compress = || COMPRESSOR.with_borrow_mut(|it| it.as_mut()?.compress(json).ok());
    match (json.len() >= MIN_COMPRESSED_BYTES).then(compress).flatten().filter(|frame| frame.len() < json.len()) {
        Some(frame) => seal(key, COMPRESSED, &frame),
        None => seal(key, PLAIN, json),
    }
}

/// The checksum covers the key, so a value in the wrong place is damage too.
fn checksum(key: &[u8], tag: u8, body: &[u8]) -> [u8; 4] {
    let mut hasher = crc32fast::Hasher::new();
    [key, &[tag], body].into_iter().for_each(|part| hasher.update(part));
    hasher.finalize().to_be_bytes()
}

fn seal(key: &Key, tag: u8, body: &[u8]) -> Vec<u8> {
    [&checksum(key.as_ref(), tag, body)[..], &[tag], body].concat()
}

fn unseal<'a>(key: &[u8], value: &'a [u8]) -> io::Result<(u8, &'a [u8])> {
    match value.split_first_chunk() {
        Some((sum, [tag, body @ ..])) if *sum == checksum(key, *tag, body) => Ok((*tag, body)),
        _ => Err(io::Error::other("its checksum is wrong")),
    }
}

/// The folder of records that are too large for sled. Each file belongs to one record, and is named after it.
#[derive(Debug, Clone)]
pub struct Payloads(pub PathBuf);

impl Payloads {
    /// The value for a record's JSON. If that takes a file, the file is durable when this returns.
    pub fn encode(&self, owner: ThreadId, seq: Seq, json: &[u8]) -> io::Result<Vec<u8>> {
        let key = Table::Records.of(owner).seq(seq);
        let value = pack(&key, json);
        if value.len() <= MAX_INLINE_BYTES {
            return Ok(value);
        }
        let path = self.path(owner, seq);
        let written = write_synced(&path, &value).and_then(|()| files::sync_folder(&self.0));
        written.inspect_err(|_| drop(fs::remove_file(&path)))?;
        Ok(seal(&key, IN_FILE, &value[..4]))
    }

    pub fn decode(&self, owner: ThreadId, seq: Seq, value: &[u8]) -> io::Result<Record> {
        let key = Table::Records.of(owner).seq(seq);
        let (IN_FILE, sum) = unseal(key.as_ref(), value)? else { return decode(key.as_ref(), value) };
        let path = self.path(owner, seq);
        let read = fs::read(&path).and_then(|value| match value.starts_with(sum) {
            true => decode(key.as_ref(), &value),
            false => Err(io::Error::other("its checksum is wrong")),
        });
        read.map_err(|cause| io::Error::new(cause.kind(), format!("{}: {cause}", path.display())))
    }

    /// Removes the file behind `value`, if it has one.
    pub fn remove(&self, owner: ThreadId, seq: Seq, value: &[u8]) {
        if value.get(4) == Some(&IN_FILE) {
            let _ = fs::remove_file(self.path(owner, seq));
        }
    }

    fn path(&self, owner: ThreadId, seq: Seq) -> PathBuf {
        self.0.join(format!("{owner}.{seq}"))
    }
}

pub fn write_synced(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let mut file = files::private_file().truncate(true).open(path)?;
    file.write_all(bytes)?;
    file.sync_data()
}
