//! What is known of a checkpoint besides its files: when it was made, and what else was in its root.
//!
//! Equal files give an equal id, so a record sums up every moment at which its root had those files.

use std::{
    collections::BTreeSet,
    ffi::OsStr,
    path::{Path, PathBuf},
    time::{SystemTime, UNIX_EPOCH},
};

use rookery_domain::Checkpoint;
use rookery_os::bytes::OsStrExt;

use super::{Id, Objects, objects::damaged, table::Slot};
use crate::workspace::{Result, limits::MAX_ENTRIES};

const LEFT_OUT_TAG: u8 = b'-';
const EMPTY_FOLDER_TAG: u8 = b'/';
const REPOSITORY_TAG: u8 = b'g';
const IDENTITY_TAG: u8 = b'#';

/// What was on disk and is not in the tree. Paths are from the root.
#[derive(Default)]
pub struct Unrecorded {
    /// Ignored, unreadable or special. A folder stands for all under it.
    pub left_out: BTreeSet<PathBuf>,
    /// By which what was left out is known under another name.
    pub identities: BTreeSet<u128>,
    pub empty_folders: BTreeSet<PathBuf>,
    /// Folders below the root that have a `.git`.
    pub repositories: BTreeSet<PathBuf>,
}

impl Unrecorded {
    pub fn leaves_out(&self, path: &Path) -> bool {
        path.ancestors().any(|path| self.left_out.contains(path))
    }

    pub fn add(&mut self, other: Self) {
        if self.len() + other.len() <= 4 * MAX_ENTRIES {
            self.left_out.extend(other.left_out);
            self.identities.extend(other.identities);
            self.empty_folders.extend(other.empty_folders);
            self.repositories.extend(other.repositories);
        }
    }

    fn len(&self) -> usize {
        self.left_out.len() + self.identities.len() + self.empty_folders.len() + self.repositories.len()
    }

    fn encode(&self) -> Vec<u8> {
        let mut bytes = Vec::new();
        let mut push = |tag, item: &[u8]| bytes.extend([tag].iter().chain(item).chain(&[0]));
        let tagged = [
            (LEFT_OUT_TAG, &self.left_out),
            (EMPTY_FOLDER_TAG, &self.empty_folders),
            (REPOSITORY_TAG, &self.repositories),
        ];
        for (tag, paths) in tagged {
            paths.iter().for_each(|path| push(tag, path.as_os_str().as_bytes()));
        }
        self.identities.iter().for_each(|identity| push(IDENTITY_TAG, identity.to_string().as_bytes()));
        bytes
    }

    fn decode(bytes: &[u8]) -> Self {
        let items = |tag| bytes.split(|&byte| byte == 0).filter_map(move |item| item.strip_prefix(&[tag]));
        let paths = |tag| items(tag).map(|path| OsStr::from_bytes(path).into()).collect();
        Self {
            left_out: paths(LEFT_OUT_TAG),
            identities: items(IDENTITY_TAG).filter_map(|item| str::from_utf8(item).ok()?.parse().ok()).collect(),
            empty_folders: paths(EMPTY_FOLDER_TAG),
            repositories: paths(REPOSITORY_TAG),
        }
    }
}

pub(super) struct Record {
    pub root: Id,
    pub tree: Id,
    pub unrecorded: Id,
}

impl Objects<'_> {
    /// Makes `tree` a checkpoint of `root`, and commits.
    pub fn commit_checkpoint(&mut self, root: &Path, tree: Id, mut unrecorded: Unrecorded) -> Result<Checkpoint> {
        let (root_id, made) = (Id::of_root(root), nanoseconds(SystemTime::now()).max(1));
        let key = Id::of_record(root_id, tree);
        let mut list = unrecorded.encode();
        let mut unchanged = None;
        if let Some(slot) = self.find(key)? {
            let earlier = self.record(slot)?.unrecorded;
            let is_there = self.contains(earlier)?;
            if is_there && Id::of_content(&list) != earlier {
                unrecorded.add(Unrecorded::decode(&self.content(earlier)?));
                list = unrecorded.encode();
            }
            unchanged = (is_there && Id::of_content(&list) == earlier).then_some(slot);
        }
        if let Some(slot) = unchanged {
            self.store.index.touch(Slot { made, ..slot })?;
        } else {
            let list = self.put_content(&list)?;
            self.append(key, [root_id.0, tree.0, list.0].as_flattened(), made)?;
        }
        self.commit()?;
        Ok(Checkpoint { root: root.to_owned(), id: tree.to_string() })
    }

    pub fn unrecorded(&mut self, checkpoint: &Checkpoint) -> Result<Unrecorded> {
        let key = Id::of_record(Id::of_root(&checkpoint.root), Id::parse(&checkpoint.id)?);
        let Some(slot) = self.find(key)? else { return Ok(Unrecorded::default()) };
        let list = self.record(slot)?.unrecorded;
        Ok(Unrecorded::decode(&self.content(list)?))
    }

    pub(super) fn record(&mut self, slot: Slot) -> Result<Record> {
        match *self.read(slot)?.as_chunks().0 {
            [root, tree, list] if Id::of_record(Id(root), Id(tree)) == slot.id => {
                Ok(Record { root: Id(root), tree: Id(tree), unrecorded: Id(list) })
            }
            _ => Err(damaged(slot.id)),
        }
    }
}

pub(super) fn nanoseconds(time: SystemTime) -> u64 {
    time.duration_since(UNIX_EPOCH).map_or(0, |since| since.as_nanos().try_into().unwrap_or(u64::MAX))
}
