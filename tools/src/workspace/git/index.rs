//! Git's index, in versions 2 to 4.

use std::ops::Range;

use super::{Repository, config::Config, read};
use crate::workspace::limits::{MAX_ENTRIES, MAX_GIT_INDEX_BYTES};

/// An entry starts with ten 32-bit numbers from `stat`.
const STATUS_BYTES: usize = 40;
const HAS_MORE_FLAGS: u16 = 0x4000;
const MAX_PATH_BYTES: usize = 4096;

fn hash_bytes(config: &Config) -> usize {
    if config.get("extensions.objectformat") == Some(b"sha256") { 32 } else { 20 }
}

/// Gives `visit` each entry's path, and returns where the entries end. `None` is a damaged index.
fn for_each_entry(index: &[u8], hash_bytes: usize, mut visit: impl FnMut(&[u8])) -> Option<usize> {
    let number = |at: usize| Some(u32::from_be_bytes(*index.get(at..)?.first_chunk()?));
    let version = number(4).filter(|version| index.starts_with(b"DIRC") && (2..=4).contains(version))?;
    let (mut start, mut path) = (12, Vec::new());
    for _ in 0..number(8)? {
        let mut at = start + STATUS_BYTES + hash_bytes;
        at += if u16::from_be_bytes(*index.get(at..)?.first_chunk()?) & HAS_MORE_FLAGS == 0 { 2 } else { 4 };
        // Version 4 says how much to drop from the path before.
        let kept = if version == 4 { path.len().checked_sub(varint(index, &mut at)?)? } else { 0 };
        let end = at + memchr::memchr(0, index.get(at..)?).filter(|length| kept + length <= MAX_PATH_BYTES)?;
        path.truncate(kept);
        path.extend_from_slice(&index[at..end]);
        visit(&path);
        start = if version == 4 { end + 1 } else { start + (end + 1 - start).next_multiple_of(8) };
    }
    Some(start)
}

fn varint(bytes: &[u8], at: &mut usize) -> Option<usize> {
    let mut value = 0_usize;
    loop {
        let byte = *bytes.get(*at)?;
        *at += 1;
        value = value.checked_mul(128)? | usize::from(byte & 127);
        if byte < 128 {
            return Some(value);
        }
        value = value.checked_add(1)?;
    }
}

/// The name of the file that holds most entries of a split index.
fn shared_index_name(index: &[u8], entries_end: usize, hash_bytes: usize) -> Option<String> {
    let mut rest = index.get(entries_end..)?;
    while let Some((signature, body)) = rest.split_first_chunk::<4>() {
        let (length, body) = body.split_first_chunk()?;
        if signature == b"link" {
            let hash: String = body.get(..hash_bytes)?.iter().map(|byte| format!("{byte:02x}")).collect();
            return Some(format!("sharedindex.{hash}"));
        }
        rest = body.get(u32::from_be_bytes(*length) as usize..)?;
    }
    None
}

/// The paths that a repository tracks.
#[derive(Default)]
pub struct Tracked {
    text: Vec<u8>,
    /// Sorted by their text.
    paths: Vec<Range<usize>>,
}

impl Tracked {
    pub fn load(repository: &Repository) -> Self {
        let hash_bytes = hash_bytes(&Config::of_repository(repository));
        let mut tracked = Self::default();
        if let Some(shared) = tracked.add(repository, "index", hash_bytes) {
            tracked.add(repository, &shared, hash_bytes);
            tracked.paths.sort_by_key(|path| &tracked.text[path.clone()]);
        }
        tracked
    }

    /// A folder counts if it is a submodule or holds a tracked file.
    pub fn contains(&self, path: &[u8], is_folder: bool) -> bool {
        let holds_any = |prefix: Vec<u8>| self.first_from(&prefix).is_some_and(|found| found.starts_with(&prefix));
        self.first_from(path) == Some(path) || (is_folder && holds_any([path, b"/"].concat()))
    }

    fn first_from(&self, start: &[u8]) -> Option<&[u8]> {
        let position = self.paths.partition_point(|path| &self.text[path.clone()] < start);
        self.paths.get(position).map(|path| &self.text[path.clone()])
    }

    /// Gives the name of the file's shared index, if it has one.
    fn add(&mut self, repository: &Repository, name: &str, hash_bytes: usize) -> Option<String> {
        let index = read(&repository.own.join(name), MAX_GIT_INDEX_BYTES)?;
        let end = for_each_entry(&index, hash_bytes, |path| {
            if self.paths.len() < 4 * MAX_ENTRIES && (self.text.len() as u64) < MAX_GIT_INDEX_BYTES {
                self.paths.push(self.text.len()..self.text.len() + path.len());
                self.text.extend_from_slice(path);
            }
        })?;
        shared_index_name(&index, end, hash_bytes)
    }
}
