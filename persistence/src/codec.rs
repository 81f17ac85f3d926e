//! Values as they are stored: a checksum, a tag, and JSON that may be compressed or lie in a file of its own.

use std::{
    borrow::Cow,
    io::{self, Write},
    path::Path,
};

use parking_lot::Mutex;
use rookery_os::files;
use serde::{Serialize, de::DeserializeOwned};
use zstd::bulk::{Compressor, Decompressor};

use crate::keys::Key;

/// sled moves larger values, and leaves of them, to files that it never syncs.
pub const MAX_INLINE_BYTES: usize = 4096;
/// Below this, compression costs more time than it saves room.
const MIN_COMPRESSED_BYTES: usize = 1024;

const PLAIN: u8 = 0;
const COMPRESSED: u8 = 1;
pub const IN_FILE: u8 = 2;
const REMOVED: u8 = 3;

static COMPRESSORS: Spares<Compressor<'static>> = Spares(Mutex::new(Vec::new()));
static DECOMPRESSORS: Spares<Decompressor<'static>> = Spares(Mutex::new(Vec::new()));

/// A zstd context is slow to make and holds 100 KB or more, too much for each thread of the blocking pool to keep one.
struct Spares<T>(Mutex<Vec<T>>);

impl<T> Spares<T> {
    const MAX_KEPT: usize = 4;

    fn lend<R>(
        &self,
        make: impl FnOnce() -> io::Result<T>,
        work: impl FnOnce(&mut T) -> io::Result<R>,
    ) -> io::Result<R> {
        let spare = self.0.lock().pop();
        let mut context = spare.map_or_else(make, Ok)?;
        let result = work(&mut context);
        let mut spares = self.0.lock();
        if spares.len() < Self::MAX_KEPT {
            spares.push(context);
        }
        result
    }
}

pub fn to_json(value: &impl Serialize) -> io::Result<Vec<u8>> {
    Ok(serde_json::to_vec(value)?)
}

pub fn encode(key: &Key, value: &impl Serialize) -> io::Result<Vec<u8>> {
    Ok(pack(key, &to_json(value)?))
}

pub fn decode<T: DeserializeOwned>(key: &[u8], value: &[u8]) -> io::Result<T> {
    Ok(serde_json::from_slice(&unpack(key, value)?)?)
}

/// The inverse of [`pack`].
pub fn unpack<'a>(key: &[u8], value: &'a [u8]) -> io::Result<Cow<'a, [u8]>> {
    match unseal(key, value)? {
        (PLAIN, json) => Ok(json.into()),
        (COMPRESSED, frame) => {
            let size = frame_size(frame).unwrap_or_default();
            Ok(DECOMPRESSORS.lend(Decompressor::new, |it| it.decompress(frame, size))?.into())
        }
        _ => Err(io::Error::other("its encoding is unknown")),
    }
}

fn frame_size(frame: &[u8]) -> Option<usize> {
    zstd::zstd_safe::get_frame_content_size(frame).ok()??.try_into().ok()
}

pub fn pack(key: &Key, json: &[u8]) -> Vec<u8> {
    let compress = || COMPRESSORS.lend(|| Compressor::new(1), |it| it.compress(json)).ok();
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

/// Stands in the place of a key's value, to hide an older one.
pub fn removal(key: &[u8]) -> Vec<u8> {
    seal(key, REMOVED, &[])
}

pub fn is_removal(key: &[u8], value: &[u8]) -> bool {
    matches!(value, [_, _, _, _, REMOVED]) && unseal(key, value).is_ok()
}

pub fn seal(key: impl AsRef<[u8]>, tag: u8, body: &[u8]) -> Vec<u8> {
    [&checksum(key.as_ref(), tag, body)[..], &[tag], body].concat()
}

pub fn unseal<'a>(key: &[u8], value: &'a [u8]) -> io::Result<(u8, &'a [u8])> {
    match value.split_first_chunk() {
        Some((sum, [tag, body @ ..])) if *sum == checksum(key, *tag, body) => Ok((*tag, body)),
        _ => Err(io::Error::other("its checksum is wrong")),
    }
}

pub fn write_synced(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let mut file = files::private_file().truncate(true).open(path)?;
    file.write_all(bytes)?;
    file.sync_data()
}
