//! Tells when any of many paths may have changed.

use std::{collections::BTreeSet, path::PathBuf, sync::Arc};

use futures_util::{StreamExt, stream::FuturesUnordered};

use super::{Watch, Watcher};

/// The system allows a user only so many watches.
const MAX_PATHS: usize = 1024;

/// Dropping it blocks, like [`aim`](Self::aim).
#[derive(Default)]
pub struct Lookout {
    paths: BTreeSet<PathBuf>,
    watches: Vec<Watch>,
}

impl Lookout {
    /// Returns whether `paths` were watched already, and quiet. Otherwise what was just read of them may be out of date.
    pub fn aim(&mut self, watcher: &Arc<Watcher>, paths: BTreeSet<PathBuf>) -> bool {
        if paths == self.paths {
            let had_news = self.watches.iter_mut().filter_map(|watch| watch.take().pop()).count() > 0;
            return !had_news && self.watches.len() == paths.len();
        }
        self.watches = paths.iter().take(MAX_PATHS).map_while(|path| watcher.watch(path.clone()).ok()).collect();
        self.paths = paths;
        false
    }

    pub async fn changed(&self) {
        if self.watches.iter().map(Watch::changed).collect::<FuturesUnordered<_>>().next().await.is_none() {
            std::future::pending().await
        }
    }
}
