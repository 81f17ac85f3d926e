//! What was last seen of each file, so that an unchanged one is not read again.

use std::{
    ffi::OsString,
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher},
    time::Duration,
};

use rookery_os::folder::Status;

use crate::workspace::store::{
    Id,
    tree::{Entry, Kind},
};

pub struct Node {
    pub name: OsString,
    pub entry: Entry,
    /// Stands for the status at which a file had this content. Zero matches no status.
    pub stamp: u64,
    /// Whether `entry` is yet to be worked out.
    pub is_stale: bool,
    /// Sorted by name.
    pub children: Vec<Node>,
}

impl Node {
    pub fn new(name: OsString, entry: Entry) -> Self {
        Self { name, entry, stamp: 0, is_stale: false, children: Vec::new() }
    }

    pub fn stale(name: OsString, kind: Kind) -> Self {
        Self { is_stale: true, ..Self::new(name, Entry { kind, id: Id::default() }) }
    }

    pub fn count(&self) -> usize {
        1 + self.children.iter().map(Self::count).sum::<usize>()
    }

    pub fn encode(&self, bytes: &mut Vec<u8>) {
        self.entry.encode(&self.name, bytes);
        bytes.extend(if self.entry.is_folder() { self.children.len() as u64 } else { self.stamp }.to_le_bytes());
        self.children.iter().for_each(|child| child.encode(bytes));
    }

    pub fn decode(bytes: &mut &[u8]) -> Option<Self> {
        let (name, entry) = Entry::decode(bytes)?;
        let number = u64::from_le_bytes(bytes.split_off(..8)?.try_into().ok()?);
        let mut node = Self::new(name, entry);
        if entry.is_folder() {
            node.children = (0..number).map(|_| Self::decode(bytes)).collect::<Option<_>>()?;
        } else {
            node.stamp = number;
        }
        Some(node)
    }
}

/// Should another release hash differently, files are only read again.
pub fn stamp(status: &Status) -> u64 {
    BuildHasherDefault::<DefaultHasher>::new().hash_one(status).max(1)
}

/// For this long after a change, another may leave the same timestamps.
pub fn settling_time(status: &Status) -> Duration {
    const KERNEL_TICK: Duration = Duration::from_millis(20);
    const COARSEST_TICK: Duration = Duration::from_secs(2);
    if status.changed.subsec_nanos() == 0 { COARSEST_TICK + KERNEL_TICK } else { KERNEL_TICK }
}
