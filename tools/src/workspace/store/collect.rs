//! Garbage collection. What is kept is copied and synced before the index changes, so a crash loses nothing.

use std::{
    collections::{HashMap, HashSet},
    fs,
    io::Write,
    time::SystemTime,
};

use parking_lot::RwLockWriteGuard;
use rookery_domain::Checkpoint;

use super::{Id, Objects, Store, record::nanoseconds, segments::FULL_BYTES, table::Slot};
use crate::workspace::{Result, WorkspaceError};

pub struct Collector<'a> {
    objects: Objects<'a>,
    needed: HashSet<Id>,
    _alone: RwLockWriteGuard<'a, ()>,
}

impl Store {
    pub fn collector(&self) -> Collector<'_> {
        Collector { objects: Objects::new(self, None), needed: HashSet::new(), _alone: self.in_use.write() }
    }
}

impl Collector<'_> {
    /// Notes all that `live` and the checkpoints made since `made_before` need, and gives their roots.
    pub fn mark(&mut self, live: &[Checkpoint], made_before: SystemTime) -> Result<HashSet<Id>> {
        let (mut roots, mut trees) = (HashSet::new(), Vec::new());
        for checkpoint in live {
            let (root, Ok(tree)) = (Id::of_root(&checkpoint.root), Id::parse(&checkpoint.id)) else { continue };
            self.needed.insert(Id::of_record(root, tree));
            roots.insert(root);
            trees.push(tree);
        }
        let mut records = Vec::new();
        let is_recent = |slot: &Slot| slot.made != 0 && slot.made >= nanoseconds(made_before);
        self.objects.store.index.for_each(|slot| {
            records.extend((is_recent(&slot) || self.needed.contains(&slot.id)).then_some(slot));
        })?;
        for slot in records {
            let record = self.objects.record(slot)?;
            self.needed.extend([slot.id, record.unrecorded]);
            roots.insert(record.root);
            trees.push(record.tree);
        }
        while let Some(id) = trees.pop() {
            if !self.needed.insert(id) {
                continue;
            }
            let tree = match self.objects.tree(id) {
                Err(WorkspaceError::Lost) => continue,
                tree => tree?,
            };
            for entry in tree.into_values() {
                if entry.is_folder() { trees.push(entry.id) } else { _ = self.needed.insert(entry.id) }
            }
        }
        Ok(roots)
    }

    /// Drops what was not marked, and gives the bytes freed.
    pub fn sweep(&mut self) -> Result<u64> {
        let store = self.objects.store;
        let (mut kept, mut has_garbage) = (HashMap::<u64, Vec<Slot>>::new(), false);
        store.index.for_each(|slot| match self.needed.contains(&slot.id) {
            true => kept.entry(slot.segment).or_default().push(slot),
            false => has_garbage = true,
        })?;
        let kept_bytes = |number| kept.get(&number).into_iter().flatten().map(|slot| slot.length).sum::<u64>();
        let garbage = |(number, size): (u64, u64)| size.saturating_sub(kept_bytes(number));
        // A large segment is not worth copying for a little garbage.
        let is_wasteful =
            |&(number, size): &(u64, u64)| garbage((number, size)) > size.saturating_sub(FULL_BYTES / 4) / 8;
        let wasteful: HashMap<u64, u64> = store.segments.sizes()?.into_iter().filter(is_wasteful).collect();
        let freed = wasteful.iter().map(|(&number, &size)| garbage((number, size))).sum();
        if !has_garbage && wasteful.is_empty() {
            return Ok(0);
        }

        store.segments.retire(|number| wasteful.contains_key(&number));
        let (mut reader, mut moved) = (Objects::new(store, None), HashMap::new());
        for mut slots in wasteful.keys().filter_map(|number| kept.remove(number)) {
            slots.sort_unstable_by_key(|slot| slot.offset);
            for slot in slots {
                let appender = self.objects.appender()?;
                moved.insert(slot.id, Slot { segment: appender.number, offset: appender.end(), ..slot });
                reader.read_chunks(slot, |chunk| appender.write_all(chunk))?;
            }
        }
        self.objects.sync_segment()?;
        let keep = |slot: Slot| self.needed.contains(&slot.id).then(|| *moved.get(&slot.id).unwrap_or(&slot));
        store.index.rewrite(self.needed.len(), &keep)?;
        wasteful.keys().try_for_each(|&number| fs::remove_file(store.segments.path(number)))?;
        Ok(freed)
    }
}
