//! Puts protected paths back as they were.
//!
//! This runs outside the sandbox while other commands may be changing the same folders, so it follows no link. And
//! it cannot tell a command's change from the user's, so it deletes nothing: what is in the way is moved aside.

use std::collections::BTreeSet;
use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{self, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::path::{Path, PathBuf};
use std::time::{SystemTime, UNIX_EPOCH};

use rustix::fs::{AtFlags, FileType, Mode, OFlags, chmod, fchmod, fstat, mkdirat, openat, renameat, statat};
use rustix::io::Errno;

use super::new_repository;
use crate::process::failure::{Result, Step};
use crate::process::plan::{Access, Baseline, Plan, Snapshot, names_in};
use crate::process::real_path::{RealPath, open_exactly, path_of_handle};

/// Gives the paths that had changed.
pub fn put_back(plan: &Plan) -> Result<Vec<RealPath>> {
    let mut undo = Undo { plan, undone: BTreeSet::new(), unlock: false, only_looks: false };
    let mut outcome = Ok(());
    for (path, baseline) in &plan.watched {
        undo.unlock = false;
        // The first try can fail because the command locked a folder, or because another keeper got there first.
        let met = undo.meet(path, baseline).or_else(|_| {
            undo.unlock = true;
            undo.meet(path, baseline)
        });
        outcome = outcome.and(met.step(format_args!("undo a change to {}", path.display())));
    }
    outcome.map(|()| undo.undone.into_iter().collect())
}

/// Gives paths that `put_back` would, if there are any, and changes nothing.
pub fn changes(plan: &Plan) -> Vec<RealPath> {
    let mut undo = Undo { plan, undone: BTreeSet::new(), unlock: false, only_looks: true };
    for (path, baseline) in &plan.watched {
        // A locked folder could hide a change.
        if undo.meet(path, baseline).is_err_and(|error| error.kind() == io::ErrorKind::PermissionDenied) {
            let _ = undo.report(path);
        }
    }
    undo.undone.into_iter().collect()
}

pub struct Undo<'a> {
    plan: &'a Plan,
    undone: BTreeSet<RealPath>,
    /// Whether to give the owner full rights to each writable folder on the way.
    unlock: bool,
    only_looks: bool,
}

pub struct Folder {
    pub handle: OwnedFd,
    path: PathBuf,
}

impl Folder {
    pub fn file_type(&self, name: impl AsRef<OsStr>) -> io::Result<Option<FileType>> {
        match statat(&self.handle, name.as_ref(), AtFlags::SYMLINK_NOFOLLOW) {
            Ok(stat) => Ok(Some(FileType::from_raw_mode(stat.st_mode))),
            Err(Errno::NOENT) => Ok(None),
            Err(error) => Err(error.into()),
        }
    }
}

impl Undo<'_> {
    fn meet(&mut self, path: &Path, baseline: &Baseline) -> io::Result<()> {
        let (Some(parent), Some(name)) = (path.parent(), path.file_name()) else { return Ok(()) };
        let Some(folder) = self.reach(parent)? else { return Ok(()) };
        match baseline {
            Baseline::Exactly(snapshot) => self.restore(&folder, name, snapshot),
            Baseline::Repository => self.restore_folder(&folder, name).map(drop),
            Baseline::NoRepository => new_repository::disarm(self, &folder, name),
            Baseline::NoBareRepository => {
                let has = |name: &str| folder.file_type(name).map(|found| found.is_some());
                let is_repository = has("HEAD")? && (has("commondir")? || has("objects")? && has("refs")?);
                if is_repository { self.move_aside(&folder, name) } else { Ok(()) }
            }
        }
    }

    /// Nothing if the folder is gone: then so is all that was protected in it.
    fn reach(&mut self, path: &Path) -> io::Result<Option<Folder>> {
        let mut folder = Folder { handle: open_exactly(Path::new("/"))?, path: "/".into() };
        for name in path.iter().skip(1) {
            match folder.file_type(name)? {
                Some(FileType::Directory) => folder = self.enter(&folder, name)?,
                Some(FileType::Symlink) if self.plan.zones.access(&folder.path) == Access::Writable => {
                    return self.move_aside(&folder, name).map(|()| None);
                }
                _ => return Ok(None),
            }
        }
        Ok(Some(folder))
    }

    pub fn enter(&self, parent: &Folder, name: &OsStr) -> io::Result<Folder> {
        let handle = openat(&parent.handle, name, OFlags::PATH | OFlags::NOFOLLOW | OFlags::DIRECTORY, Mode::empty())?;
        let path = parent.path.join(name);
        if self.unlock && (self.plan.zones.access(&path) == Access::Writable || self.plan.zones.is_replaceable(&path)) {
            unlock(&handle)?;
        }
        Ok(Folder { handle, path })
    }

    pub fn restore(&mut self, folder: &Folder, name: &OsStr, wanted: &Snapshot) -> io::Result<()> {
        match wanted {
            Snapshot::Missing => self.move_aside(folder, name),
            Snapshot::Folder { mode, entries } => {
                let inner = self.restore_folder(folder, name)?;
                self.keep_only(&inner, |name| entries.contains_key(name))?;
                entries.iter().try_for_each(|(name, entry)| self.restore(&inner, name, entry))?;
                if fstat(&inner.handle)?.st_mode & 0o7777 != *mode {
                    self.report(&inner.path)?;
                    chmod(path_of_handle(&inner.handle), Mode::from_raw_mode(*mode))?;
                }
                Ok(())
            }
            _ if Snapshot::at(folder.handle.as_fd(), name).is_ok_and(|found| found == *wanted) => Ok(()),
            Snapshot::Opaque { .. } => self.move_aside(folder, name),
            Snapshot::Link(target) => {
                self.vacate(folder, name)?;
                Ok(rustix::fs::symlinkat(target, &folder.handle, name)?)
            }
            Snapshot::File { mode, contents } => {
                self.vacate(folder, name)?;
                let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL;
                let mut file = File::from(openat(&folder.handle, name, flags, Mode::RUSR | Mode::WUSR)?);
                file.write_all(contents)?;
                Ok(fchmod(file, Mode::from_raw_mode(*mode))?)
            }
        }
    }

    pub fn keep_only(&mut self, folder: &Folder, keep: impl Fn(&OsStr) -> bool) -> io::Result<()> {
        let names = names_in(folder.handle.as_fd())?;
        names.iter().filter(|name| !keep(name)).try_for_each(|name| self.move_aside(folder, name))
    }

    fn restore_folder(&mut self, parent: &Folder, name: &OsStr) -> io::Result<Folder> {
        if parent.file_type(name)? != Some(FileType::Directory) {
            self.vacate(parent, name)?;
            mkdirat(&parent.handle, name, Mode::from_raw_mode(0o755))?;
        }
        self.enter(parent, name)
    }

    fn vacate(&mut self, folder: &Folder, name: &OsStr) -> io::Result<()> {
        self.report(&folder.path.join(name))?;
        self.move_aside(folder, name)
    }

    /// Moves an entry, if there is one, to a temporary folder on its file system, or else to the top of its
    /// workspace. As a last resort it is renamed where it is.
    pub fn move_aside(&mut self, folder: &Folder, name: &OsStr) -> io::Result<()> {
        let Some(file_type) = folder.file_type(name)? else { return Ok(()) };
        self.report(&folder.path.join(name))?;
        // A folder must be writable to get a new parent.
        if file_type == FileType::Directory {
            unlock(&self.enter(folder, name)?.handle)?;
        }
        let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_nanos();
        let aside = OsString::from(format!("rookery-undone-{now}-{}", std::process::id()));
        let shelter_in = |place: &Path| -> io::Result<()> {
            let place = open_exactly(place)?;
            mkdirat(&place, &aside, Mode::RWXU)?;
            let shelter = openat(&place, &aside, OFlags::PATH | OFlags::NOFOLLOW, Mode::empty())?;
            renameat(&folder.handle, name, shelter, name).map_err(|error| {
                let _ = rustix::fs::unlinkat(&place, &aside, AtFlags::REMOVEDIR);
                error.into()
            })
        };
        let temporary = self.plan.temporary.iter().map(|path| &**path).chain([Path::new("/var/tmp")]);
        let roots = self.plan.zones.with(Access::Writable).filter(|root| folder.path.starts_with(root));
        if !temporary.chain(roots).any(|place| shelter_in(place).is_ok()) {
            renameat(&folder.handle, name, &folder.handle, &aside)?;
        }
        Ok(())
    }

    /// Comes before each change, and fails if none may be made.
    fn report(&mut self, path: &Path) -> io::Result<()> {
        if !path.ancestors().any(|above| self.undone.contains(above)) {
            self.undone.insert(path.into());
        }
        if self.only_looks { Err(io::ErrorKind::ReadOnlyFilesystem.into()) } else { Ok(()) }
    }
}

fn unlock(folder: &OwnedFd) -> io::Result<()> {
    // Someone else's folder cannot be unlocked, but neither could the command lock it.
    let _ = chmod(path_of_handle(folder), Mode::from_raw_mode(fstat(folder)?.st_mode) | Mode::RWXU);
    Ok(())
}
