//! Who is changing which folder. A checkpoint cannot tell that, so a turn is told when it is not alone in its own.

use std::{
    collections::BTreeMap,
    ops::Bound,
    path::{Path, PathBuf},
    sync::{Arc, OnceLock, Weak},
};

use parking_lot::Mutex;
use rookery_domain::ThreadId;
use tokio::sync::Notify;

use crate::{loaded::Loaded, thread::Message};

#[derive(Default)]
pub struct Activity {
    folders: Mutex<BTreeMap<PathBuf, Visitors>>,
    pub began: Notify,
}

#[derive(Default)]
struct Visitors {
    writers: Vec<ThreadId>,
    /// Those that have met nobody yet.
    watchers: Vec<Watcher>,
}

struct Watcher {
    thread: ThreadId,
    loaded: Weak<Loaded>,
    met: Arc<OnceLock<ThreadId>>,
}

/// Counts as changing a folder for as long as it is held.
pub struct Writing {
    activity: Arc<Activity>,
    folder: PathBuf,
    writer: ThreadId,
}

pub struct Watching {
    activity: Arc<Activity>,
    folder: PathBuf,
    met: Arc<OnceLock<ThreadId>>,
}

impl Activity {
    pub fn write(self: &Arc<Self>, folder: &Path, writer: ThreadId) -> Writing {
        let mut folders = self.folders.lock();
        visit_overlapping(&mut folders, folder, |visitors| {
            for watcher in visitors.watchers.extract_if(.., |watcher| watcher.thread != writer) {
                let _ = watcher.met.set(writer);
                watcher.loaded.upgrade().inspect(|loaded| loaded.tell(Message::Wake));
            }
        });
        folders.entry(folder.to_owned()).or_default().writers.push(writer);
        self.began.notify_one();
        Writing { activity: self.clone(), folder: folder.to_owned(), writer }
    }

    pub fn watch(self: &Arc<Self>, folder: &Path, loaded: &Arc<Loaded>) -> Watching {
        let (thread, met) = (loaded.id(), Arc::new(OnceLock::new()));
        let mut folders = self.folders.lock();
        visit_overlapping(&mut folders, folder, |visitors| {
            visitors.writers.iter().find(|writer| **writer != thread).inspect(|writer| _ = met.set(**writer));
        });
        let watcher = Watcher { thread, loaded: Arc::downgrade(loaded), met: met.clone() };
        folders.entry(folder.to_owned()).or_default().watchers.push(watcher);
        Watching { activity: self.clone(), folder: folder.to_owned(), met }
    }

    pub fn is_written(&self, folder: &Path) -> bool {
        self.folders.lock().get(folder).is_some_and(|visitors| !visitors.writers.is_empty())
    }

    pub fn has_writers(&self) -> bool {
        self.folders.lock().values().any(|visitors| !visitors.writers.is_empty())
    }

    fn leave(&self, folder: &Path, leave: impl FnOnce(&mut Visitors)) {
        let mut folders = self.folders.lock();
        let Some(visitors) = folders.get_mut(folder) else { return };
        leave(visitors);
        if visitors.writers.is_empty() && visitors.watchers.is_empty() {
            folders.remove(folder);
        }
    }
}

fn visit_overlapping(folders: &mut BTreeMap<PathBuf, Visitors>, folder: &Path, mut visit: impl FnMut(&mut Visitors)) {
    for above in folder.ancestors() {
        folders.get_mut(above).into_iter().for_each(&mut visit);
    }
    let later = folders.range_mut::<Path, _>((Bound::Excluded(folder), Bound::Unbounded));
    later.take_while(|(below, _)| below.starts_with(folder)).for_each(|(_, visitors)| visit(visitors));
}

impl Watching {
    /// The first other writer since the watch began.
    pub fn met(&self) -> Option<ThreadId> {
        self.met.get().copied()
    }
}

impl Drop for Writing {
    fn drop(&mut self) {
        self.activity.leave(&self.folder, |visitors| {
            visitors.writers.extract_if(.., |writer| *writer == self.writer).next();
        });
    }
}

impl Drop for Watching {
    fn drop(&mut self) {
        let is_other = |watcher: &Watcher| !Arc::ptr_eq(&watcher.met, &self.met);
        self.activity.leave(&self.folder, |visitors| visitors.watchers.retain(is_other));
    }
}

#[cfg(test)]
mod tests {
    use rookery_persistence::Log;

    use super::*;

    #[test]
    fn a_watcher_meets_other_writers_in_above_and_below_its_folder() {
        let (activity, other) = (Arc::new(Activity::default()), ThreadId::generate());
        let me = Arc::new(Loaded::new(Log::ephemeral(ThreadId::generate()), Arc::default()));
        for (folder, overlaps) in [("/a/b", true), ("/a", true), ("/a/b/c", true), ("/a/bc", false), ("/a/c", false)] {
            let before = activity.watch("/a/b".as_ref(), &me);
            let _own = activity.write("/a/b".as_ref(), me.id());
            let writing = activity.write(folder.as_ref(), other);
            let during = activity.watch("/a/b".as_ref(), &me);
            drop(writing);
            let after = activity.watch("/a/b".as_ref(), &me);
            let expected = overlaps.then_some(other);
            assert_eq!([before.met(), during.met(), after.met()], [expected, expected, None], "{folder}");
        }
        assert!(activity.folders.lock().is_empty());
    }
}
