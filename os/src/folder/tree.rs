//! Walking, copying and removing whole trees, still without following a symlink.

use std::{
    ffi::{OsStr, OsString},
    fs::{File, Permissions},
    io,
    os::unix::{ffi::OsStrExt, fs::PermissionsExt},
    path::Path,
};

use rustix::{
    fs::{self as at, AtFlags, FileType, Mode, OFlags},
    io::Errno,
};

use super::{Attributes, Folder, Kind, NO_FOLLOW, Status, extended_attributes, single};
use crate::native;

impl Folder {
    pub const CAN_SYNC_FILE_SYSTEM: bool = true;

    /// A symlink is a `NotADirectory` error.
    pub fn child(&self, name: &OsStr) -> io::Result<Self> {
        let opened = at::openat(&self.0, single(name)?, OFlags::DIRECTORY | NO_FOLLOW, Mode::empty());
        Ok(Self(opened.map_err(|errno| if errno == Errno::LOOP { Errno::NOTDIR } else { errno })?.into()))
    }

    /// Opens the folder at a relative path without `..`, making what is missing of it.
    pub fn create_path(&self, path: &Path) -> io::Result<Self> {
        path.iter().try_fold(Self(self.0.try_clone()?), |folder, name| match folder.create_folder(name) {
            Err(error) if error.kind() != io::ErrorKind::AlreadyExists => Err(error),
            _ => folder.child(name),
        })
    }

    /// In no order. One thread at a time may list an open folder.
    // Inlined, its buffer would be part of every frame of a recursive walk.
    #[inline(never)]
    pub fn list(&self) -> io::Result<Vec<(OsString, Kind)>> {
        let mut listed = Vec::new();
        native::for_each_entry(&self.0, |name, kind| {
            let name = OsStr::from_bytes(name.to_bytes());
            let kind = match kind {
                _ if name == "." || name == ".." => None,
                FileType::Unknown => self.kind(name)?,
                known => Some(known),
            };
            listed.extend(kind.map(|kind| (name.to_owned(), Kind::of(kind))));
            Ok(())
        })?;
        Ok(listed)
    }

    pub fn status(&self, name: &OsStr) -> io::Result<Option<Status>> {
        match at::statat(&self.0, single(name)?, AtFlags::SYMLINK_NOFOLLOW) {
            Ok(raw) => Ok(Some(Status::from_raw(&raw))),
            Err(Errno::NOENT | Errno::NAMETOOLONG) => Ok(None),
            Err(errno) => Err(errno.into()),
        }
    }

    /// Opens a regular file to read. Anything else is a `NotFound` error.
    pub fn open_file(&self, name: &OsStr) -> io::Result<(File, Status)> {
        let flags = OFlags::RDONLY | OFlags::NONBLOCK | OFlags::NOCTTY | NO_FOLLOW;
        let opened = at::openat(&self.0, single(name)?, flags, Mode::empty());
        let file =
            File::from(opened.map_err(|it| if matches!(it, Errno::LOOP | Errno::NXIO) { Errno::NOENT } else { it })?);
        let status = Status::of(&file)?;
        if status.kind == Kind::File { Ok((file, status)) } else { Err(io::ErrorKind::NotFound.into()) }
    }

    /// Anything but a symlink is a `NotFound` error.
    pub fn read_link(&self, name: &OsStr) -> io::Result<Vec<u8>> {
        let target = at::readlinkat(&self.0, single(name)?, []);
        Ok(target.map_err(|errno| if errno == Errno::INVAL { Errno::NOENT } else { errno })?.into_bytes())
    }

    /// A new, empty file. The umask applies to `mode`.
    pub fn create_file(&self, name: &OsStr, mode: u32) -> io::Result<File> {
        let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | NO_FOLLOW;
        Ok(at::openat(&self.0, single(name)?, flags, native::mode(mode))?.into())
    }

    pub fn create_symlink(&self, name: &OsStr, target: &[u8]) -> io::Result<()> {
        Ok(at::symlinkat(target, &self.0, single(name)?)?)
    }

    /// Gives the entry `name` a second name, the same one, in `other`.
    pub fn link_into(&self, name: &OsStr, other: &Self) -> io::Result<()> {
        Ok(at::linkat(&self.0, single(name)?, &other.0, name, AtFlags::empty())?)
    }

    /// What an entry keeps when it is renamed: its inode, and its birth time since inodes are reused.
    /// `None` for one that cannot be looked at, and for a file with several names.
    pub fn identity(&self, name: &OsStr) -> Option<u128> {
        let (inode, birth, has_one_name) = native::origin(&self.0, single(name).ok()?).ok()?;
        let birth = birth.as_secs() << 30 | u64::from(birth.subsec_nanos());
        has_one_name.then_some(u128::from(inode) << 64 | u128::from(birth))
    }

    /// As [`child`](Self::child), after giving the owner all rights to it.
    pub fn unlocked_child(&self, name: &OsStr) -> io::Result<Self> {
        let is_locked = |status: &Status| status.kind == Kind::Folder && status.mode & 0o700 != 0o700;
        if let Some(status) = self.status(name)?.filter(is_locked) {
            native::set_folder_mode(&self.0, name, native::mode(status.mode | 0o700))?;
        }
        self.child(name)
    }

    /// Gives `replacement` the owner and the extended attributes of the file `name`, and `mode`.
    pub fn pass_attributes(&self, name: &OsStr, replacement: &File, mode: u32) -> io::Result<()> {
        let (file, Status { owner, group, .. }) = self.open_file(name)?;
        Attributes { mode, owner, group, extended: extended_attributes(&file) }.give_to(replacement)
    }

    /// Removes `name` and all under it, whatever their modes and depth. It need not be there.
    pub fn remove_tree(&self, name: &OsStr) -> io::Result<()> {
        match self.kind(name)? {
            None => return Ok(()),
            Some(FileType::Directory) => {}
            Some(_) => return self.remove(name),
        }
        // Deeper folders are moved to the top, so that depth costs neither stack nor descriptors.
        let top = self.unlocked_child(name)?;
        let mut spare_names = (0_u64..).map(|number| OsString::from(format!(".removing-{number}")));
        let mut pending = top.remove_files()?;
        while let Some(next) = pending.pop() {
            let folder = top.unlocked_child(&next)?;
            for inner in folder.remove_files()? {
                folder.unlocked_child(&inner)?;
                let free = spare_names.find(|name| !matches!(top.contains(name), Ok(true))).unwrap_or_default();
                at::renameat(&folder.0, &inner, &top.0, &free)?;
                pending.push(free);
            }
            at::unlinkat(&top.0, &next, AtFlags::REMOVEDIR)?;
        }
        Ok(at::unlinkat(&self.0, name, AtFlags::REMOVEDIR)?)
    }

    /// Makes all that was written to this folder's file system durable.
    pub fn sync_file_system(&self) -> io::Result<()> {
        native::sync_file_system(&self.0)
    }

    /// Gives the names of the folders that remain.
    fn remove_files(&self) -> io::Result<Vec<OsString>> {
        let (folders, files): (Vec<_>, Vec<_>) = self.list()?.into_iter().partition(|(_, kind)| *kind == Kind::Folder);
        files.iter().try_for_each(|(name, _)| self.remove(name))?;
        Ok(folders.into_iter().map(|(name, _)| name).collect())
    }
}

/// Shares the blocks (a reflink) where the file system can, and else copies them.
pub fn copy_content(mut from: &File, mut to: &File) -> io::Result<()> {
    if !native::share_blocks(from, to) {
        io::copy(&mut from, &mut to)?;
    }
    Ok(())
}

/// Gives the status that results. A file system without modes keeps the one that it shows for every file.
pub fn set_mode(file: &File, mode: u32) -> io::Result<Status> {
    let status = Status::of(file)?;
    if status.mode == mode || file.set_permissions(Permissions::from_mode(mode)).is_err() {
        return Ok(status);
    }
    Status::of(file)
}

/// Opens a file to read, by a path that may hold symlinks. Should it be a FIFO, neither this nor a read waits.
pub fn open_without_blocking(path: &Path) -> io::Result<File> {
    Ok(at::open(path, OFlags::RDONLY | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC, Mode::empty())?.into())
}
