//! File operations in one folder. `../folder.rs` says what each is for.
//!
//! These go by path, and check for links first. That leaves a moment to swap one in, which gains a command nothing
//! here: with no sandbox, it can do all that the host can.
#![allow(unsafe_code)]

#[path = "../folder/entry.rs"]
mod entry;

use std::{
    ffi::{OsStr, OsString},
    fs::{self, File, FileType, Metadata},
    io::{self, ErrorKind, Read},
    os::windows::{
        fs::{FileTypeExt, MetadataExt},
        io::AsRawHandle,
    },
    path::{Component, Path, PathBuf},
    time::Duration,
};

pub use entry::{Entry, Kind, Status};
use windows_sys::Win32::Storage::FileSystem::{
    FILE_BASIC_INFO, FileBasicInfo, GetFileInformationByHandleEx, MoveFileExW,
};

use crate::{
    bytes::OsStrExt,
    files,
    win32::{self, checked, wide},
};

/// Windows counts time in tenths of a microsecond, from 1601.
const TICKS_UNTIL_1970: i64 = 116_444_736_000_000_000;

#[derive(Debug)]
pub struct Folder(PathBuf);

/// A replacement takes over only whether the file was read-only.
#[derive(Debug, Clone, PartialEq)]
pub struct Attributes(fs::Permissions);

impl Folder {
    pub const CAN_SYNC_FILE_SYSTEM: bool = false;

    pub fn open(path: &Path) -> io::Result<Self> {
        if !path.is_absolute() || path.components().any(|it| it == Component::ParentDir) {
            return Err(ErrorKind::InvalidInput.into());
        }
        path.ancestors().try_for_each(check_is_folder)?;
        // This form knows no limit of 260 characters, and takes no name for a device's.
        path.canonicalize().map(Self)
    }

    pub fn open_private(path: &Path) -> io::Result<Self> {
        files::create_private_folder(path)?;
        path.canonicalize().map(Self)
    }

    pub fn child(&self, name: &OsStr) -> io::Result<Self> {
        let path = self.path(name)?;
        check_is_folder(&path).map(|()| Self(path))
    }

    pub fn unlocked_child(&self, name: &OsStr) -> io::Result<Self> {
        self.child(name)
    }

    pub fn create_path(&self, path: &Path) -> io::Result<Self> {
        path.iter().try_fold(Self(self.0.clone()), |folder, name| match folder.create_folder(name) {
            Err(error) if error.kind() != ErrorKind::AlreadyExists => Err(error),
            _ => folder.child(name),
        })
    }

    pub fn list(&self) -> io::Result<Vec<(OsString, Kind)>> {
        self.0.read_dir()?.map(|entry| entry.and_then(|it| Ok((it.file_name(), kind(it.file_type()?))))).collect()
    }

    pub fn contains(&self, name: &OsStr) -> io::Result<bool> {
        Ok(self.status(name)?.is_some())
    }

    pub fn status(&self, name: &OsStr) -> io::Result<Option<Status>> {
        match win32::look_at(&self.path(name)?) {
            Ok(entry) => Status::of(&entry).map(Some),
            Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::InvalidFilename) => Ok(None),
            Err(error) => Err(error),
        }
    }

    pub fn identity(&self, name: &OsStr) -> Option<u128> {
        let entry = win32::look_at(&self.path(name).ok()?).ok()?;
        let origin = win32::origin(&entry).ok().filter(|origin| origin.names == 1)?;
        Some(u128::from(origin.number) << 64 | u128::from(entry.metadata().ok()?.creation_time()))
    }

    pub fn read(&self, name: &OsStr, max_bytes: usize) -> io::Result<Entry> {
        Ok(match self.kind(name)? {
            None => Entry::Missing,
            Some(Kind::Symlink) => Entry::Symlink { target: self.read_link(name)? },
            Some(Kind::Folder) => Entry::Folder,
            Some(Kind::Special) => Entry::Special,
            Some(Kind::File) => {
                let (file, mut bytes) = (self.open_file(name)?.0, Vec::new());
                match (&file).take((max_bytes as u64).saturating_add(1)).read_to_end(&mut bytes)? {
                    length if length > max_bytes => Entry::OversizedFile,
                    _ => Entry::File { bytes, attributes: Attributes::of(&file, &file.metadata()?) },
                }
            }
        })
    }

    pub fn open_file(&self, name: &OsStr) -> io::Result<(File, Status)> {
        let file = File::open(self.path_if(name, Kind::File)?)?;
        Status::of(&file).map(|status| (file, status))
    }

    pub fn read_link(&self, name: &OsStr) -> io::Result<Vec<u8>> {
        Ok(self.path_if(name, Kind::Symlink)?.read_link()?.into_os_string().into_encoded_bytes())
    }

    pub fn create(&self, name: &OsStr, bytes: &[u8], attributes: Option<&Attributes>) -> io::Result<File> {
        let file = self.create_from(name, &mut &*bytes, attributes)?;
        file.sync_all().map(|()| file)
    }

    pub fn create_from(
        &self,
        name: &OsStr,
        content: &mut impl Read,
        attributes: Option<&Attributes>,
    ) -> io::Result<File> {
        let mut file = File::create_new(self.path(name)?)?;
        io::copy(content, &mut file)?;
        if let Some(Attributes(permissions)) = attributes.filter(|it| it.is_read_only()) {
            file.set_permissions(permissions.clone())?;
        }
        Ok(file)
    }

    pub fn create_file(&self, name: &OsStr, _mode: u32) -> io::Result<File> {
        File::create_new(self.path(name)?)
    }

    pub fn create_folder(&self, name: &OsStr) -> io::Result<()> {
        fs::create_dir(self.path(name)?)
    }

    pub fn create_symlink(&self, name: &OsStr, target: &[u8]) -> io::Result<()> {
        files::symlink(OsStr::from_bytes(target).as_ref(), &self.path(name)?)
    }

    pub fn link_into(&self, name: &OsStr, other: &Self) -> io::Result<()> {
        fs::hard_link(self.path(name)?, other.path(name)?)
    }

    pub fn pass_attributes(&self, name: &OsStr, replacement: &File, _mode: u32) -> io::Result<()> {
        replacement.set_permissions(self.path_if(name, Kind::File)?.metadata()?.permissions())
    }

    pub fn rename(&self, from: &OsStr, to: &OsStr) -> io::Result<()> {
        let (from, to) = (wide(self.path(from)?)?, wide(self.path(to)?)?);
        // SAFETY: both strings end in a zero.
        checked(unsafe { MoveFileExW(from.as_ptr(), to.as_ptr(), 0) })
    }

    pub fn rename_over(&self, from: &OsStr, to: &OsStr) -> io::Result<()> {
        fs::rename(self.path(from)?, self.path(to)?)
    }

    /// No file system here can.
    pub fn exchange(&self, _one: &OsStr, _other: &OsStr) -> io::Result<bool> {
        Ok(false)
    }

    pub fn remove(&self, name: &OsStr) -> io::Result<()> {
        let path = self.path(name)?;
        if path.symlink_metadata()?.file_type().is_symlink_dir() { fs::remove_dir(path) } else { fs::remove_file(path) }
    }

    pub fn remove_empty_folder(&self, name: &OsStr) -> io::Result<()> {
        match self.path_if(name, Kind::Folder).and_then(fs::remove_dir) {
            Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::DirectoryNotEmpty) => Ok(()),
            removed => removed,
        }
    }

    pub fn remove_tree(&self, name: &OsStr) -> io::Result<()> {
        match self.kind(name)? {
            None => Ok(()),
            Some(Kind::Folder) => fs::remove_dir_all(self.path(name)?),
            Some(_) => self.remove(name),
        }
    }

    pub fn sync(&self) -> io::Result<()> {
        files::sync_folder(&self.0)
    }

    pub fn sync_file_system(&self) -> io::Result<()> {
        Err(io::Error::new(ErrorKind::Unsupported, "on Windows only an administrator can sync a whole volume"))
    }

    fn kind(&self, name: &OsStr) -> io::Result<Option<Kind>> {
        Ok(self.status(name)?.map(|status| status.kind))
    }

    fn path_if(&self, name: &OsStr, wanted: Kind) -> io::Result<PathBuf> {
        if self.kind(name)? == Some(wanted) { self.path(name) } else { Err(ErrorKind::NotFound.into()) }
    }

    fn path(&self, name: &OsStr) -> io::Result<PathBuf> {
        // After a colon comes a hidden stream of the file before it.
        if name.as_bytes().contains(&b':') {
            return Err(ErrorKind::InvalidFilename.into());
        }
        Ok(self.0.join(entry::single(name)?))
    }
}

impl Attributes {
    pub fn of(_file: &File, metadata: &Metadata) -> Self {
        Self(metadata.permissions())
    }

    pub fn is_executable(&self) -> bool {
        false
    }

    pub fn is_read_only(&self) -> bool {
        self.0.readonly()
    }
}

impl Status {
    /// Every file shows one mode and one owner, as on a Unix file system that has neither.
    pub fn of(file: &File) -> io::Result<Self> {
        let (metadata, mut times) = (file.metadata()?, FILE_BASIC_INFO::default());
        let bytes = size_of_val(&times) as u32;
        // SAFETY: the handle is open, and the structure is as long as is claimed.
        checked(unsafe {
            GetFileInformationByHandleEx(file.as_raw_handle(), FileBasicInfo, (&raw mut times).cast(), bytes)
        })?;
        let time =
            |ticks: i64| Duration::from_nanos(ticks.saturating_sub(TICKS_UNTIL_1970).max(0).unsigned_abs()) * 100;
        Ok(Self {
            kind: kind(metadata.file_type()),
            mode: if metadata.is_dir() { 0o755 } else { 0o644 },
            size: metadata.len(),
            inode: win32::origin(file)?.number,
            owner: 0,
            group: 0,
            modified: time(times.LastWriteTime),
            changed: time(times.ChangeTime.max(times.LastWriteTime)),
        })
    }

    pub fn at(path: &Path) -> io::Result<Self> {
        Self::of(&win32::look_at(&path.canonicalize()?)?)
    }
}

pub fn copy_content(mut from: &File, mut to: &File) -> io::Result<()> {
    io::copy(&mut from, &mut to).map(drop)
}

/// Gives the status that results, which is the one that the file had.
pub fn set_mode(file: &File, _mode: u32) -> io::Result<Status> {
    Status::of(file)
}

/// Pipes are not in the file system here.
pub fn open_without_blocking(path: &Path) -> io::Result<File> {
    File::open(path)
}

/// A junction counts as a symlink.
fn kind(file_type: FileType) -> Kind {
    match file_type {
        _ if file_type.is_symlink() => Kind::Symlink,
        _ if file_type.is_dir() => Kind::Folder,
        _ => Kind::File,
    }
}

fn check_is_folder(path: &Path) -> io::Result<()> {
    if path.symlink_metadata()?.is_dir() { Ok(()) } else { Err(ErrorKind::NotADirectory.into()) }
}
