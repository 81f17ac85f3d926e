//! What is remembered in memory of the roots that were used last.

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
    sync::Arc,
    time::Instant,
};

use parking_lot::Mutex;
use rookery_domain::Checkpoint;
use rookery_os::folder::Status;

use super::Node;
use crate::workspace::limits::{MAX_CACHED_ENTRIES, MAX_CACHED_ROOTS};

#[derive(Default)]
pub struct Root {
    /// Holds only as long as its tree is in the store.
    pub known: Option<Node>,
    /// The reading that would be repeated if `known` were lost, in small files.
    pub unsaved_effort: u64,
    /// With the time at which its walk began.
    pub latest: Option<(Instant, Checkpoint)>,
    /// With the statuses that the root and its `.gitignore` had then.
    pub refused: Option<(Instant, [Option<Status>; 2])>,
}

#[derive(Default)]
pub struct Roots(Mutex<HashMap<PathBuf, Cached>>);

struct Cached {
    root: Arc<Mutex<Root>>,
    used: Instant,
    entries: usize,
}

impl Roots {
    /// One caller at a time works on a root.
    pub fn with<T>(&self, path: &Path, work: impl FnOnce(&mut Root) -> T) -> T {
        let new = || Cached { root: Arc::default(), used: Instant::now(), entries: 0 };
        let shared = Arc::clone(&self.0.lock().entry(path.to_owned()).or_insert_with(new).root);
        let mut root = shared.lock();
        let outcome = work(&mut root);
        let entries = root.known.as_ref().map_or(0, Node::count);
        drop(root);

        let mut all = self.0.lock();
        if let Some(cached) = all.get_mut(path) {
            (cached.used, cached.entries) = (Instant::now(), entries);
        }
        let evicted = evict(&mut all);
        drop(all);
        drop(evicted);
        outcome
    }

    #[cfg(test)]
    pub fn len(&self) -> usize {
        self.0.lock().len()
    }
}

fn evict(all: &mut HashMap<PathBuf, Cached>) -> Vec<Cached> {
    let mut evicted = Vec::new();
    while all.len() > MAX_CACHED_ROOTS || all.values().map(|it| it.entries).sum::<usize>() > MAX_CACHED_ENTRIES {
        let idle = all.iter().filter(|(_, cached)| Arc::strong_count(&cached.root) == 1);
        let Some(oldest) = idle.min_by_key(|(_, cached)| cached.used).map(|(path, _)| path.clone()) else { break };
        evicted.extend(all.remove(&oldest));
    }
    evicted
}
