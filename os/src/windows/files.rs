//! `files/unix.rs` says what each of these is for. Windows has no modes: what is new takes its folder's access list.
#![allow(unsafe_code)]

use std::{
    fs::{self, File, Metadata, OpenOptions},
    io,
    os::windows::{
        fs::{OpenOptionsExt, symlink_dir, symlink_file},
        io::AsRawHandle,
    },
    path::{Path, PathBuf},
    ptr::null_mut,
};

use windows_sys::Win32::{
    Foundation::{GENERIC_WRITE, LocalFree},
    Security::{
        Authorization::{ConvertStringSecurityDescriptorToSecurityDescriptorW, SDDL_REVISION_1},
        DACL_SECURITY_INFORMATION, SetFileSecurityW,
    },
    Storage::FileSystem::{
        FILE_FLAG_BACKUP_SEMANTICS, FILE_SHARE_DELETE, FILE_SHARE_READ, FILE_SHARE_WRITE, GetDiskFreeSpaceExW,
        GetFinalPathNameByHandleW, ReOpenFile,
    },
};

use crate::win32::{self, checked, wide};

/// All rights for the owner and the system, on it and on what is made in it, and none taken from above.
const PRIVATE: &str = "D:P(A;OICI;FA;;;OW)(A;OICI;FA;;;SY)";

pub fn create_private_folder(path: &Path) -> io::Result<()> {
    let highest_missing = path.ancestors().take_while(|it| !it.as_os_str().is_empty() && !it.is_dir()).last();
    if let Some(top) = highest_missing {
        fs::create_dir_all(top).and_then(|()| restrict(top))?;
    }
    fs::create_dir_all(path)
}

pub fn create_folder_like(path: &Path, _model: &Metadata) -> io::Result<()> {
    fs::create_dir_all(path)
}

/// The file is as private as its folder.
pub fn private_file() -> OpenOptions {
    let mut options = OpenOptions::new();
    options.write(true).create(true);
    options
}

pub fn make_private(file: &File) -> io::Result<()> {
    restrict(&path_of(file)?)
}

pub fn mode(_metadata: &Metadata) -> Option<u32> {
    None
}

/// A new file is its maker's here.
pub fn keep_owner(_replacement: &File, _old: &Metadata) {}

/// Takes Developer Mode, or an administrator.
pub fn symlink(target: &Path, link: &Path) -> io::Result<()> {
    if link.with_file_name(target).is_dir() { symlink_dir(target, link) } else { symlink_file(target, link) }
}

pub fn identity(path: &Path) -> io::Result<(u64, u64)> {
    win32::origin(&win32::look_at(path)?).map(|found| (found.volume, found.number))
}

/// Only what is open for writing can be synced.
pub fn open_to_sync(path: &Path) -> io::Result<File> {
    OpenOptions::new().read(true).write(true).custom_flags(FILE_FLAG_BACKUP_SEMANTICS).open(path)
}

pub fn sync(file: &File) -> io::Result<()> {
    let shared = FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE;
    // SAFETY: the handle is open, and the one that comes back is new.
    File::from(unsafe { win32::owned(ReOpenFile(file.as_raw_handle(), GENERIC_WRITE, shared, 0)) }?).sync_all()
}

pub fn free_bytes(file: &File) -> io::Result<u64> {
    let path = path_of(file)?;
    let (folder, mut free) = (wide(path.parent().unwrap_or(&path))?, 0);
    // SAFETY: the string ends in a zero, and the call writes one number.
    checked(unsafe { GetDiskFreeSpaceExW(folder.as_ptr(), &mut free, null_mut(), null_mut()) })?;
    Ok(free)
}

/// A file has holes only if it asks for them.
pub fn allocated_bytes(metadata: &Metadata) -> u64 {
    metadata.len()
}

fn path_of(file: &File) -> io::Result<PathBuf> {
    // SAFETY: the handle is open, and the buffer is as long as is claimed.
    win32::path_from(|buffer, length| unsafe { GetFinalPathNameByHandleW(file.as_raw_handle(), buffer, length, 0) })
}

fn restrict(path: &Path) -> io::Result<()> {
    let (path, text, mut parsed) = (wide(path)?, wide(PRIVATE)?, null_mut());
    // SAFETY: both strings end in a zero. The first call allocates what the second reads and the third frees.
    unsafe {
        checked(ConvertStringSecurityDescriptorToSecurityDescriptorW(
            text.as_ptr(),
            SDDL_REVISION_1,
            &mut parsed,
            null_mut(),
        ))?;
        let restricted = checked(SetFileSecurityW(path.as_ptr(), DACL_SECURITY_INFORMATION, parsed));
        LocalFree(parsed);
        restricted
    }
}
