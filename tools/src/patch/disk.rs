//! The folders that one patch works in. Each is opened once, so it stays the same folder whatever becomes of its path.

use std::{
    collections::{BTreeMap, BTreeSet},
    ffi::OsStr,
    io,
    path::{Path, PathBuf},
    sync::Arc,
};

use rookery_os::folder::{Entry, Folder, Kind};

use super::{
    PatchError,
    error::IoContext,
    journal::{Fingerprint, is_temporary},
    limits::MAX_FILE_BYTES,
    syncing::{SYNCS_AT_ONCE, side_by_side},
};

/// A merge may touch more folders than there are descriptors. Opening one again follows no symlink either.
const MAX_OPEN_FOLDERS: usize = 512;

#[derive(Default)]
pub struct Disk {
    folders: BTreeMap<PathBuf, Arc<Folder>>,
    unsynced: BTreeSet<PathBuf>,
    /// Set once a file system has shown that it cannot swap two files in one step.
    pub lacks_exchange: bool,
    /// Runs before each write and sync, to fail, stop or interfere there.
    #[cfg(test)]
    pub before_step: Option<Box<dyn FnMut() -> io::Result<()>>>,
}

impl Disk {
    pub fn read(&mut self, path: &Path) -> Result<Entry, PatchError> {
        self.inspect(path, Entry::Missing, |folder, name| folder.read(name, MAX_FILE_BYTES))
    }

    pub fn fingerprint(&mut self, path: &Path) -> Result<Fingerprint, PatchError> {
        self.inspect(path, Fingerprint::Missing, Fingerprint::read)
    }

    pub fn contains(&mut self, path: &Path) -> Result<bool, PatchError> {
        self.inspect(path, false, Folder::contains)
    }

    /// Runs `change` on the folder and the name of `path`. The folder is part of the next [`sync`](Self::sync).
    pub fn write<T>(
        &mut self,
        path: &Path,
        change: impl FnOnce(&Folder, &OsStr) -> io::Result<T>,
    ) -> Result<T, PatchError> {
        self.step().at(path)?;
        let (folder, name) = self.open_parent(path).at(path)?;
        let outcome = change(folder, name).at(path)?;
        self.unsynced.extend(path.parent().map(Path::to_owned));
        Ok(outcome)
    }

    /// Swaps `path` with `sibling`. Returns false, with nothing changed, on a file system that cannot.
    pub fn exchange(&mut self, path: &Path, sibling: &OsStr) -> Result<bool, PatchError> {
        self.lacks_exchange =
            self.lacks_exchange || !self.write(path, |folder, name| folder.exchange(sibling, name))?;
        Ok(!self.lacks_exchange)
    }

    /// Removes `sibling` from the folder of `path`, if it is there.
    pub fn discard(&mut self, path: &Path, sibling: &OsStr) -> Result<(), PatchError> {
        if self.contains(&path.with_file_name(sibling))? {
            self.write(path, |folder, _| match folder.remove(sibling) {
                Err(error) if error.kind() == io::ErrorKind::IsADirectory => discard_folder(folder, sibling),
                removed => removed,
            })?;
        }
        Ok(())
    }

    /// Counts the folder of `path` as unsynced: a process that crashed may have written to it.
    pub fn distrust(&mut self, path: &Path) -> Result<(), PatchError> {
        if self.inspect(path, false, |_, _| Ok(true))? {
            self.unsynced.extend(path.parent().map(Path::to_owned));
        }
        Ok(())
    }

    pub fn sync(&mut self) -> Result<(), PatchError> {
        let unsynced = Vec::from_iter(self.unsynced.iter().cloned());
        for paths in unsynced.chunks(SYNCS_AT_ONCE) {
            let mut folders = Vec::new();
            for path in paths {
                self.step().at(path)?;
                match self.open(path) {
                    Err(error) if is_absence(&error) => {}
                    opened => folders.push((path, opened.cloned().at(path)?)),
                }
            }
            side_by_side(&folders, |(path, folder)| folder.sync().at(path))?;
        }
        self.unsynced.clear();
        Ok(())
    }

    /// Marks a point at which the process may die or the disk may fail.
    pub fn step(&mut self) -> io::Result<()> {
        #[cfg(test)]
        if let Some(before_step) = &mut self.before_step {
            before_step()?;
        }
        Ok(())
    }

    pub fn inspect<T>(
        &mut self,
        path: &Path,
        without_folder: T,
        look: impl FnOnce(&Folder, &OsStr) -> io::Result<T>,
    ) -> Result<T, PatchError> {
        match self.open_parent(path) {
            Err(error) if is_absence(&error) => Ok(without_folder),
            opened => opened.and_then(|(folder, name)| look(folder, name)).at(path),
        }
    }

    fn open_parent<'p>(&mut self, path: &'p Path) -> io::Result<(&Folder, &'p OsStr)> {
        let (parent, name) = path.parent().zip(path.file_name()).ok_or(io::ErrorKind::InvalidInput)?;
        Ok((self.open(parent)?, name))
    }

    fn open(&mut self, path: &Path) -> io::Result<&Arc<Folder>> {
        if !self.folders.contains_key(path) {
            if self.folders.len() >= MAX_OPEN_FOLDERS {
                self.folders.clear();
            }
            self.folders.insert(path.to_owned(), Folder::open(path)?.into());
        }
        Ok(&self.folders[path])
    }
}

/// Removes a folder that a file has replaced, but nothing in it that is someone else's.
fn discard_folder(parent: &Folder, name: &OsStr) -> io::Result<()> {
    let folder = parent.child(name)?;
    for (name, kind) in folder.list()? {
        if kind == Kind::Folder {
            discard_folder(&folder, &name)?;
        } else if is_temporary(&name) {
            folder.remove(&name)?;
        }
    }
    parent.remove_empty_folder(name)
}

fn is_absence(error: &io::Error) -> bool {
    use io::ErrorKind::{InvalidFilename, NotADirectory, NotFound};
    matches!(error.kind(), NotFound | NotADirectory | InvalidFilename)
}
