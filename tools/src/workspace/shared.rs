//! Where things are under the home, and the state that all calls share.

use std::{
    ffi::OsStr,
    io,
    path::{Path, PathBuf},
    sync::OnceLock,
};

use parking_lot::Mutex;
use rookery_domain::ThreadId;

use super::{
    scan::Roots,
    store::{Objects, Store},
};

pub struct Shared {
    folder: PathBuf,
    home: PathBuf,
    pub journals: PathBuf,
    pub roots: Roots,
    opened: OnceLock<Opened>,
    opening: Mutex<()>,
}

struct Opened {
    store: Store,
    own_folders: [PathBuf; 2],
}

impl Shared {
    pub fn new(folder: PathBuf, home: PathBuf, journals: PathBuf) -> Self {
        Self { folder, home, journals, roots: Roots::default(), opened: OnceLock::new(), opening: Mutex::new(()) }
    }

    pub fn worktrees(&self) -> PathBuf {
        self.folder.join("worktrees")
    }

    pub fn folder_states(&self) -> PathBuf {
        self.folder.join("checkpoints/folders")
    }

    pub fn root_notes(&self) -> PathBuf {
        self.folder.join("checkpoints/roots")
    }

    pub fn store(&self) -> io::Result<&Store> {
        Ok(&self.open()?.store)
    }

    pub fn objects(&self) -> io::Result<Objects<'_>> {
        Ok(self.store()?.objects())
    }

    /// Those of our own folders that lie under the real path `root`, relative to it.
    pub fn own_folders_under(&self, root: &Path) -> io::Result<Vec<PathBuf>> {
        let folders = self.open()?.own_folders.iter();
        Ok(folders.filter_map(|folder| folder.strip_prefix(root).ok()).map(Path::to_owned).collect())
    }

    /// Whether the real path `root` is the home, or is among our data without being in an isolated folder.
    pub fn is_own_data(&self, root: &Path) -> io::Result<bool> {
        let [home, folder] = &self.open()?.own_folders;
        Ok(root == home || (root.starts_with(folder) && self.folder_name_at(root).is_none()))
    }

    /// Touches the disk only for a path that has an id in it, and that is not plainly under the worktrees.
    pub fn folder_name_at(&self, path: &Path) -> Option<ThreadId> {
        let as_id = |name: &OsStr| name.to_str()?.parse().ok().filter(|id: &ThreadId| *name == *id.to_string());
        path.iter().find_map(as_id)?;
        let worktrees = self.worktrees();
        let inside = path.strip_prefix(&worktrees).ok();
        as_id(inside.or_else(|| path.strip_prefix(worktrees.canonicalize().ok()?).ok())?.iter().next()?)
    }

    fn open(&self) -> io::Result<&Opened> {
        if let Some(opened) = self.opened.get() {
            return Ok(opened);
        }
        let _alone = self.opening.lock();
        if let Some(opened) = self.opened.get() {
            return Ok(opened);
        }
        let store = Store::open(&self.folder.join("checkpoints/objects"))?;
        let own_folders = [&self.home, &self.folder].map(|path| path.canonicalize().unwrap_or_else(|_| path.clone()));
        Ok(self.opened.get_or_init(|| Opened { store, own_folders }))
    }
}
