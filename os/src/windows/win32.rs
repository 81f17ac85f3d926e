//! What the modules for Windows share: results, strings and handles as its API has them.
#![allow(unsafe_code)]

use std::{
    ffi::{OsStr, OsString},
    fs::{File, OpenOptions},
    io,
    os::windows::{
        ffi::{OsStrExt, OsStringExt},
        fs::OpenOptionsExt,
        io::{AsRawHandle, FromRawHandle, OwnedHandle},
    },
    path::{Path, PathBuf},
};

use windows_sys::Win32::{
    Foundation::{HANDLE, INVALID_HANDLE_VALUE},
    Storage::FileSystem::{
        BY_HANDLE_FILE_INFORMATION, FILE_FLAG_BACKUP_SEMANTICS, FILE_FLAG_OPEN_REPARSE_POINT, FILE_READ_ATTRIBUTES,
        GetFileInformationByHandle,
    },
};

/// The longest path, in UTF-16 units.
const MOST_UNITS: u32 = 32_768;

/// Reads the result of a call that returns 0 when it fails.
pub fn checked(result: i32) -> io::Result<()> {
    if result == 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
}

/// # Safety
/// `handle` is what a call that opens a handle has just returned.
pub unsafe fn owned(handle: HANDLE) -> io::Result<OwnedHandle> {
    if handle.is_null() || handle == INVALID_HANDLE_VALUE {
        return Err(io::Error::last_os_error());
    }
    // SAFETY: it is open, and nothing else owns it.
    Ok(unsafe { OwnedHandle::from_raw_handle(handle) })
}

pub fn wide(text: impl AsRef<OsStr>) -> io::Result<Vec<u16>> {
    let units: Vec<u16> = text.as_ref().encode_wide().collect();
    if units.contains(&0) { Err(io::ErrorKind::InvalidInput.into()) } else { Ok([units, vec![0]].concat()) }
}

/// For a call that is given a buffer and its length, and returns the length of the path that it wrote.
pub fn path_from(fill: impl FnOnce(*mut u16, u32) -> u32) -> io::Result<PathBuf> {
    let mut buffer = vec![0; MOST_UNITS as usize];
    match fill(buffer.as_mut_ptr(), MOST_UNITS) {
        length @ 1..MOST_UNITS => Ok(OsString::from_wide(&buffer[..length as usize]).into()),
        _ => Err(io::Error::last_os_error()),
    }
}

/// Opens a file, a folder or a link itself, only to ask about it.
pub fn look_at(path: &Path) -> io::Result<File> {
    let flags = FILE_FLAG_BACKUP_SEMANTICS | FILE_FLAG_OPEN_REPARSE_POINT;
    OpenOptions::new().access_mode(FILE_READ_ATTRIBUTES).custom_flags(flags).open(path)
}

pub struct Origin {
    pub volume: u64,
    pub number: u64,
    pub names: u32,
}

pub fn origin(file: &File) -> io::Result<Origin> {
    let mut found = BY_HANDLE_FILE_INFORMATION::default();
    // SAFETY: the handle is open, and the call writes one such structure.
    checked(unsafe { GetFileInformationByHandle(file.as_raw_handle(), &mut found) })?;
    let number = u64::from(found.nFileIndexHigh) << 32 | u64::from(found.nFileIndexLow);
    Ok(Origin { volume: found.dwVolumeSerialNumber.into(), number, names: found.nNumberOfLinks })
}
