//! Watches a file, or the entries of a folder, by its path: it need not exist yet, and may be replaced.

use std::{
    collections::{BTreeSet, HashMap},
    io, mem,
    path::{Path, PathBuf},
    sync::{Arc, Weak},
};

use notify::{Config, Event, EventKindMask, RecommendedWatcher, RecursiveMode, Watcher as _};
use parking_lot::Mutex;
use rookery_os::folder::{Kind, Status};
use tokio::sync::Notify;

use super::resolved;
use crate::patch::journal::is_temporary;

/// Beyond this many, a watch reports its own path in their place.
const MAX_PENDING: usize = 1024;

/// One for the whole host, since the system allows a user few. It has a thread only while something is watched.
#[derive(Default)]
pub struct Watcher {
    /// Never taken by the system's thread, for which its holder waits.
    system: Mutex<Option<RecommendedWatcher>>,
    /// The watches that listen to each real folder.
    listeners: Arc<Mutex<HashMap<PathBuf, Vec<Arc<Inbox>>>>>,
}

/// Dropping it blocks, like all else here but [`changed`](Self::changed).
pub struct Watch {
    watcher: Arc<Watcher>,
    path: PathBuf,
    inbox: Arc<Inbox>,
    folders: Vec<PathBuf>,
    /// What the path led to when it was last looked up. The inode alone stands for a folder.
    target: Option<(u64, Option<Status>)>,
}

#[derive(Default)]
struct Inbox {
    pending: Mutex<Pending>,
    filled: Notify,
}

#[derive(Default)]
struct Pending {
    /// Where the watched path leads, and where its last name lies. They differ for a symlink.
    real: [PathBuf; 2],
    /// From the watched path. The empty one is that path itself.
    changed: BTreeSet<PathBuf>,
    /// The path may lead elsewhere now.
    may_have_moved: bool,
}

impl Watcher {
    pub fn watch(self: &Arc<Self>, path: PathBuf) -> io::Result<Watch> {
        let mut watch = Watch { watcher: self.clone(), path, inbox: Arc::default(), folders: Vec::new(), target: None };
        watch.aim()?;
        if watch.folders.is_empty() { Err(io::ErrorKind::PermissionDenied.into()) } else { Ok(watch) }
    }

    /// Moves `inbox` from the `old` folders to the `new` ones.
    fn relocate(&self, inbox: &Arc<Inbox>, old: &[PathBuf], new: &[PathBuf]) -> notify::Result<()> {
        let mut system = self.system.lock();
        let mut listeners = self.listeners.lock();
        for folder in old {
            listeners.entry(folder.clone()).or_default().retain(|other| !Arc::ptr_eq(other, inbox));
        }
        new.iter().for_each(|folder| listeners.entry(folder.clone()).or_default().push(inbox.clone()));
        let unheard: Vec<_> = listeners.extract_if(|_, inboxes| inboxes.is_empty()).collect();
        if listeners.is_empty() {
            drop(listeners);
            *system = None;
            return Ok(());
        }
        drop(listeners);
        let system = match &mut *system {
            Some(system) => system,
            none => none.insert(start(Arc::downgrade(&self.listeners))?),
        };
        // The watch of a folder that was removed has gone with it.
        unheard.iter().for_each(|(folder, _)| drop(system.unwatch(folder)));
        new.iter().try_for_each(|folder| system.watch(folder, RecursiveMode::NonRecursive))
    }
}

fn start(listeners: Weak<Mutex<HashMap<PathBuf, Vec<Arc<Inbox>>>>>) -> notify::Result<RecommendedWatcher> {
    let deliver = move |event: notify::Result<Event>| {
        let Some(listeners) = listeners.upgrade() else { return };
        let listeners = listeners.lock();
        match event {
            Ok(event) if !event.need_rescan() => {
                for path in event.paths.iter().filter(|path| !path.file_name().is_some_and(is_temporary)) {
                    let near = path.ancestors().take(2).filter_map(|folder| listeners.get(folder));
                    near.flatten().for_each(|inbox| inbox.hear(Some(path)));
                }
            }
            _ => listeners.values().flatten().for_each(|inbox| inbox.hear(None)),
        }
    };
    RecommendedWatcher::new(deliver, Config::default().with_event_kinds(EventKindMask::CORE))
}

impl Inbox {
    /// Without a path, anything may have changed.
    fn hear(&self, path: Option<&Path>) {
        let mut pending = self.pending.lock();
        let below = path.map_or(Some("".as_ref()), |path| path.strip_prefix(&pending.real[0]).ok());
        let is_on_the_way = path.is_none_or(|path| pending.real.iter().any(|real| real.starts_with(path)));
        if below.is_some() || is_on_the_way {
            let has_room = pending.changed.len() < MAX_PENDING;
            pending.changed.extend(below.map(|below| if has_room { below.to_owned() } else { PathBuf::new() }));
            pending.may_have_moved |= is_on_the_way;
            self.filled.notify_one();
        }
    }
}

impl Watch {
    /// Resolves when there may be something to [`take`](Self::take).
    pub async fn changed(&self) {
        self.inbox.filled.notified().await;
    }

    /// What has changed since the last call, spelt as the watched path is.
    pub fn take(&mut self) -> Vec<PathBuf> {
        let (mut changed, may_have_moved) = {
            let mut pending = self.inbox.pending.lock();
            (mem::take(&mut pending.changed), mem::take(&mut pending.may_have_moved))
        };
        if may_have_moved {
            let earlier = self.target;
            if let Err(error) = self.aim() {
                tracing::warn!(%error, "a watch cannot follow its path");
            }
            changed.extend((self.target != earlier).then(PathBuf::new));
        }
        changed.iter().map(|below| self.path.join(below).components().collect()).collect()
    }

    /// Listens to the nearest folder on the way to the path, and to the path itself if it is a folder.
    fn aim(&mut self) -> io::Result<()> {
        loop {
            let (real, folders) = self.bearings();
            self.inbox.pending.lock().real = real.clone();
            let old = mem::replace(&mut self.folders, folders);
            let listening = self.watcher.relocate(&self.inbox, &old, &self.folders);
            self.target = Status::at(&self.path).ok().map(|it| (it.inode, (it.kind != Kind::Folder).then_some(it)));
            // A folder may have come or gone before anyone listened.
            if self.bearings() == (real, self.folders.clone()) {
                return listening.map_err(io::Error::other);
            }
        }
    }

    fn bearings(&self) -> ([PathBuf; 2], Vec<PathBuf>) {
        let name = self.path.parent().zip(self.path.file_name()).map(|(parent, name)| resolved(parent).join(name));
        // A link whose target is missing still says where that will be.
        let link = name.as_ref().and_then(|name| Some(name.parent()?.join(name.read_link().ok()?)));
        let target = resolved(link.as_ref().unwrap_or(&self.path));
        let real = [target.clone(), name.unwrap_or(target)];
        let above = real.iter().filter_map(|real| real.ancestors().skip(1).find(|folder| folder.is_dir()));
        let listable = above.chain([&*real[0]]).filter(|folder| folder.read_dir().is_ok());
        let folders: BTreeSet<PathBuf> = listable.map(Path::to_owned).collect();
        (real, folders.into_iter().collect())
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        let _ = self.watcher.relocate(&self.inbox, &self.folders, &[]);
    }
}
