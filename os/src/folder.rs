//! File operations relative to an open folder, none of which follows a symlink.
//!
//! The host is not sandboxed, but works in folders where sandboxed commands run. By path, one of them could swap
//! in a symlink and so send the host's read or write anywhere.

mod entry;
mod status;
mod tree;

use std::{
    ffi::OsStr,
    fs::{self, File},
    io::{self, Read},
    os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt, fchown},
    path::{Component, Path},
};

use entry::single;
pub use entry::{Entry, Kind, Status};
use rustix::{
    fs::{self as at, AtFlags, FileType, Mode, OFlags, RenameFlags, XattrFlags},
    io::Errno,
};
pub use tree::{copy_content, open_without_blocking, set_mode};

use crate::native::PASS_THROUGH;

const NO_FOLLOW: OFlags = OFlags::NOFOLLOW.union(OFlags::CLOEXEC);
const SET_ID_BITS: u32 = 0o6000;
const MAX_EXTENDED_BYTES: usize = 64 << 10;

/// An open folder. Each `name` below is one entry of it.
#[derive(Debug)]
pub struct Folder(File);

/// What a file's replacement must take over from it.
#[derive(Debug, Clone, PartialEq)]
pub struct Attributes {
    mode: u32,
    owner: u32,
    group: u32,
    /// Access control lists among them.
    extended: Vec<(Vec<u8>, Vec<u8>)>,
}

impl Folder {
    /// Opens an absolute path without `..`. A symlink anywhere in it is a `NotADirectory` error.
    pub fn open(path: &Path) -> io::Result<Self> {
        let mut components = path.components();
        if components.next() != Some(Component::RootDir) {
            return Err(io::ErrorKind::InvalidInput.into());
        }
        let flags = OFlags::DIRECTORY | NO_FOLLOW;
        let mut folder = at::open("/", flags | PASS_THROUGH, Mode::empty())?;
        for component in components {
            let Component::Normal(name) = component else { return Err(io::ErrorKind::InvalidInput.into()) };
            folder = at::openat(&folder, name, flags | PASS_THROUGH, Mode::empty())
                .map_err(|errno| if errno == Errno::LOOP { Errno::NOTDIR } else { errno })?;
        }
        Ok(Self(at::openat(&folder, ".", flags | OFlags::RDONLY, Mode::empty())?.into()))
    }

    /// Opens one of the host's own folders, whose path may hold symlinks. What is missing of it is created,
    /// durably and for this user alone.
    pub fn open_private(path: &Path) -> io::Result<Self> {
        if let Some(parent) = path.parent().filter(|_| !path.is_dir()) {
            let parent = Self::open_private(parent)?;
            fs::DirBuilder::new().recursive(true).mode(0o700).create(path)?;
            parent.sync()?;
        }
        Ok(Self(at::open(path, OFlags::DIRECTORY | OFlags::CLOEXEC, Mode::empty())?.into()))
    }

    pub fn contains(&self, name: &OsStr) -> io::Result<bool> {
        Ok(self.kind(name)?.is_some())
    }

    /// Never blocks on a FIFO, and never holds more than `max_bytes` of a file.
    pub fn read(&self, name: &OsStr, max_bytes: usize) -> io::Result<Entry> {
        // Merely opening a device can have effects, so look first.
        match self.kind(name)? {
            None => Ok(Entry::Missing),
            Some(FileType::RegularFile) => self.read_file(name, max_bytes as u64),
            Some(FileType::Symlink) => Ok(Entry::Symlink { target: at::readlinkat(&self.0, name, [])?.into_bytes() }),
            Some(FileType::Directory) => Ok(Entry::Folder),
            Some(_) => Ok(Entry::Special),
        }
    }

    /// Writes a new file and syncs it. Its name is durable only after [`sync`](Self::sync).
    pub fn create(&self, name: &OsStr, bytes: &[u8], attributes: Option<&Attributes>) -> io::Result<File> {
        let file = self.create_from(name, &mut &*bytes, attributes)?;
        file.sync_all().map(|()| file)
    }

    /// The same, for content that need not fit in memory, but the caller syncs the file.
    pub fn create_from(
        &self,
        name: &OsStr,
        content: &mut impl Read,
        attributes: Option<&Attributes>,
    ) -> io::Result<File> {
        let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | NO_FOLLOW;
        let mode = Mode::from_raw_mode(if attributes.is_some() { 0o600 } else { 0o666 });
        let mut file = File::from(at::openat(&self.0, single(name)?, flags, mode)?);
        io::copy(content, &mut file)?;
        if let Some(attributes) = attributes {
            attributes.give_to(&file)?;
        }
        Ok(file)
    }

    pub fn create_folder(&self, name: &OsStr) -> io::Result<()> {
        Ok(at::mkdirat(&self.0, single(name)?, Mode::from_raw_mode(0o777))?)
    }

    /// Fails with `AlreadyExists` rather than replace anything.
    pub fn rename(&self, from: &OsStr, to: &OsStr) -> io::Result<()> {
        match at::renameat_with(&self.0, single(from)?, &self.0, single(to)?, RenameFlags::NOREPLACE) {
            Err(errno) if is_unsupported(errno) && self.contains(to)? => Err(Errno::EXIST.into()),
            Err(errno) if is_unsupported(errno) => self.rename_over(from, to),
            result => Ok(result?),
        }
    }

    pub fn rename_over(&self, from: &OsStr, to: &OsStr) -> io::Result<()> {
        Ok(at::renameat(&self.0, single(from)?, &self.0, single(to)?)?)
    }

    /// Swaps two entries in one step. Returns false, with nothing changed, on a file system that cannot.
    pub fn exchange(&self, one: &OsStr, other: &OsStr) -> io::Result<bool> {
        match at::renameat_with(&self.0, single(one)?, &self.0, single(other)?, RenameFlags::EXCHANGE) {
            Err(errno) if is_unsupported(errno) => Ok(false),
            result => Ok(result.map(|()| true)?),
        }
    }

    pub fn remove(&self, name: &OsStr) -> io::Result<()> {
        Ok(at::unlinkat(&self.0, single(name)?, AtFlags::empty())?)
    }

    /// Leaves `name` alone unless it is an empty folder.
    pub fn remove_empty_folder(&self, name: &OsStr) -> io::Result<()> {
        if self.kind(name)? != Some(FileType::Directory) {
            return Ok(());
        }
        match at::unlinkat(&self.0, name, AtFlags::REMOVEDIR) {
            Err(Errno::NOTEMPTY | Errno::EXIST) => Ok(()),
            result => Ok(result?),
        }
    }

    /// Makes the folder's names durable, where the file system has a way to.
    pub fn sync(&self) -> io::Result<()> {
        match self.0.sync_all() {
            Err(error) if Errno::from_io_error(&error).is_some_and(is_unsupported) => Ok(()),
            result => result,
        }
    }

    fn kind(&self, name: &OsStr) -> io::Result<Option<FileType>> {
        match at::statat(&self.0, single(name)?, AtFlags::SYMLINK_NOFOLLOW) {
            Ok(status) => Ok(Some(FileType::from_raw_mode(status.st_mode))),
            Err(Errno::NOENT | Errno::NAMETOOLONG) => Ok(None),
            Err(errno) => Err(errno.into()),
        }
    }

    fn read_file(&self, name: &OsStr, max_bytes: u64) -> io::Result<Entry> {
        let flags = OFlags::RDONLY | OFlags::NONBLOCK | OFlags::NOCTTY | NO_FOLLOW;
        let file = File::from(at::openat(&self.0, name, flags, Mode::empty())?);
        let metadata = file.metadata()?;
        if !metadata.is_file() {
            return Ok(Entry::Special);
        }
        if metadata.len() > max_bytes {
            return Ok(Entry::OversizedFile);
        }
        let mut bytes = Vec::with_capacity(metadata.len() as usize);
        if (&file).take(max_bytes.saturating_add(1)).read_to_end(&mut bytes)? as u64 > max_bytes {
            return Ok(Entry::OversizedFile);
        }
        Ok(Entry::File { bytes, attributes: Attributes::of(&file, &metadata) })
    }
}

impl Attributes {
    pub fn of(file: &File, metadata: &fs::Metadata) -> Self {
        let (mode, owner, group) = (metadata.mode() & 0o7777, metadata.uid(), metadata.gid());
        Self { mode, owner, group, extended: extended_attributes(file) }
    }

    pub fn is_executable(&self) -> bool {
        self.mode & 0o100 != 0
    }

    pub fn is_read_only(&self) -> bool {
        self.mode & 0o222 == 0
    }

    /// The mode must be kept. The rest is kept as far as this user and this file system may.
    fn give_to(&self, file: &File) -> io::Result<()> {
        let keeps_owner = fchown(file, Some(self.owner), Some(self.group)).is_ok();
        if !keeps_owner {
            let _ = fchown(file, None, Some(self.group));
        }
        for (name, value) in &self.extended {
            let _ = at::fsetxattr(file, name.as_slice(), value, XattrFlags::empty());
        }
        let mode = if keeps_owner { self.mode } else { self.mode & !SET_ID_BITS };
        // File systems without modes refuse even a change to the one that they show for every file.
        if file.metadata()?.mode() & 0o7777 == mode {
            return Ok(());
        }
        file.set_permissions(fs::Permissions::from_mode(mode))
    }
}

/// Those under `security.` vouch for the old content or grant it powers, so they are left behind.
fn extended_attributes(file: &File) -> Vec<(Vec<u8>, Vec<u8>)> {
    let mut names = vec![0_u8; MAX_EXTENDED_BYTES];
    let length = at::flistxattr(file, &mut names[..]).unwrap_or(0);
    let read = |name: &[u8]| {
        let mut value = vec![0_u8; MAX_EXTENDED_BYTES];
        let length = at::fgetxattr(file, name, &mut value[..]).ok()?;
        Some((name.to_vec(), value[..length].to_vec()))
    };
    let names = names[..length].split(|&byte| byte == 0);
    names.filter(|name| !name.is_empty() && !name.starts_with(b"security.")).filter_map(read).collect()
}

fn is_unsupported(errno: Errno) -> bool {
    [Errno::INVAL, Errno::NOSYS, Errno::NOTSUP].contains(&errno)
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::symlink;

    use super::*;

    fn scratch() -> (tempfile::TempDir, std::path::PathBuf, Folder) {
        let guard = tempfile::tempdir().unwrap();
        let path = guard.path().canonicalize().unwrap();
        let folder = Folder::open(&path).unwrap();
        (guard, path, folder)
    }

    #[test]
    fn follows_no_symlink() {
        let (_guard, path, folder) = scratch();
        fs::create_dir_all(path.join("real/sub")).unwrap();
        symlink("real", path.join("link")).unwrap();
        symlink("real/new", path.join("dangling")).unwrap();
        for through in ["link", "link/sub"] {
            assert_eq!(Folder::open(&path.join(through)).unwrap_err().kind(), io::ErrorKind::NotADirectory);
        }
        assert_eq!(folder.read("link".as_ref(), 9).unwrap(), Entry::Symlink { target: b"real".to_vec() });
        for name in ["dangling", "link/new", ".."] {
            assert!(folder.create(name.as_ref(), b"", None).is_err());
        }
        assert!(!path.join("real/new").exists());
    }

    #[test]
    fn a_rename_replaces_nothing() {
        let (_guard, path, folder) = scratch();
        fs::write(path.join("a"), "a").unwrap();
        fs::write(path.join("b"), "b").unwrap();
        assert_eq!(folder.rename("a".as_ref(), "b".as_ref()).unwrap_err().kind(), io::ErrorKind::AlreadyExists);
    }

    #[test]
    fn a_copy_keeps_the_attributes() {
        let (_guard, path, folder) = scratch();
        let original = folder.create("a".as_ref(), b"text", None).unwrap();
        // Not every user and file system can set these two.
        let _ = fchown(&original, Some(1234), Some(5678));
        let _ = at::fsetxattr(&original, "user.note", b"kept", XattrFlags::empty());
        fs::set_permissions(path.join("a"), fs::Permissions::from_mode(0o751)).unwrap();
        let Entry::File { bytes, attributes } = folder.read("a".as_ref(), 4).unwrap() else { panic!() };
        folder.create("b".as_ref(), &bytes, Some(&attributes)).unwrap();
        assert_eq!(folder.read("b".as_ref(), 4).unwrap(), Entry::File { bytes, attributes });
        assert_eq!(folder.read("b".as_ref(), 3).unwrap(), Entry::OversizedFile);
    }
}
