//! Finds files by a few letters of their paths. Everything here blocks.
//!
//! Each search checks the status of every folder and ignore file, and lists again only the folders that changed. So it
//! is never stale, needs no watcher, and costs one `stat` for a folder where a walk would read all its entries.

mod index;
mod ranking;
mod rules;

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use index::Index;
use lru::LruCache;
use parking_lot::Mutex;
use rookery_domain::Environment;
use rookery_protocol::FileMatch;

use crate::workspace::UserPaths;

const REMEMBERED_ROOTS: usize = 32;
/// Fewer folders than this are not worth a thread.
const FOLDERS_PER_THREAD: usize = 128;

/// One for the whole host.
pub struct Finder {
    /// By real root.
    indexes: Mutex<LruCache<PathBuf, Arc<Index>>>,
}

/// A folder to search, with the name by which the client knows it.
#[derive(Clone)]
pub struct Root {
    pub name: String,
    pub path: PathBuf,
}

impl Default for Finder {
    fn default() -> Self {
        Self { indexes: Mutex::new(LruCache::unbounded()) }
    }
}

impl Finder {
    /// The best matches, best first. `environment` leads to the user's own ignore file. A missing root has no files.
    pub fn search(&self, query: &str, roots: &[Root], environment: Option<&Environment>) -> Vec<FileMatch> {
        let (query, user) = (ranking::Query::new(query), environment.map(UserPaths::of).unwrap_or_default());
        let mut matches = Vec::new();
        for root in roots {
            let Some(index) = self.index(&root.path, &user) else { continue };
            matches.extend(query.best_in(&root.name, &index.listings));
        }
        ranking::best_of(matches)
    }

    fn index(&self, root: &Path, user: &UserPaths) -> Option<Arc<Index>> {
        let root = root.canonicalize().ok()?;
        let last = self.indexes.lock().get(&root).cloned();
        let index = Index::current(&root, user, last);
        let mut indexes = self.indexes.lock();
        indexes.put(root, index.clone());
        while indexes.len() > REMEMBERED_ROOTS
            || (indexes.len() > 1 && indexes.iter().map(|(_, index)| index.entries).sum::<usize>() > index::MAX_ENTRIES)
        {
            indexes.pop_lru();
        }
        Some(index)
    }
}

/// Splits `folders` between the cores, and joins the results in their order.
fn in_parallel<T: Sync, R: Send>(folders: &[T], work: impl Fn(&[T]) -> Vec<R> + Sync) -> Vec<R> {
    rookery_os::cores::in_parallel(folders.len(), FOLDERS_PER_THREAD, |share| work(&folders[share]))
}
