//! A copy in memory of a small file or folder.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{self, Read};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::Path;

use rustix::fs::{AtFlags, Dir, FileType, Mode, OFlags, openat, readlinkat, statat};
use rustix::io::Errno;
use serde::{Deserialize, Serialize};

use crate::native;
use crate::process::real_path::open_exactly;

const MOST_BYTES: u64 = 32 << 20;
/// What an entry counts for besides its contents, which bounds the number of entries too.
const BYTES_PER_ENTRY: u64 = 1024;
const MOST_DEPTH: usize = 64;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Snapshot {
    Missing,
    Link(OsString),
    File {
        mode: u32,
        #[serde(with = "serde_bytes")]
        contents: Vec<u8>,
    },
    Folder {
        mode: u32,
        entries: BTreeMap<OsString, Snapshot>,
    },
    /// A socket, a device or something unreadable: it can be recognised, but not made again.
    Opaque {
        inode: u64,
    },
}

impl Snapshot {
    pub fn of(path: &Path) -> io::Result<Snapshot> {
        let (Some(folder), Some(name)) = (path.parent(), path.file_name()) else {
            return Err(io::ErrorKind::InvalidInput.into());
        };
        match open_exactly(folder) {
            Ok(folder) => Self::at(folder.as_fd(), name),
            Err(Errno::NOENT | Errno::NOTDIR) => Ok(Snapshot::Missing),
            Err(error) => Err(error.into()),
        }
    }

    /// Follows no link, so that a command cannot steer it elsewhere.
    pub fn at(folder: BorrowedFd, name: &OsStr) -> io::Result<Snapshot> {
        let mut bytes_left = MOST_BYTES;
        take(folder, name, 0, &mut bytes_left)
    }

    pub fn descend(&self, relative: &Path) -> &Snapshot {
        relative.iter().fold(self, |snapshot, name| match snapshot {
            Snapshot::Folder { entries, .. } => entries.get(name).unwrap_or(&Snapshot::Missing),
            _ => &Snapshot::Missing,
        })
    }
}

fn take(folder: BorrowedFd, name: &OsStr, depth: usize, bytes_left: &mut u64) -> io::Result<Snapshot> {
    let stat = match statat(folder, name, AtFlags::SYMLINK_NOFOLLOW) {
        Err(Errno::NOENT | Errno::NOTDIR) => return Ok(Snapshot::Missing),
        stat => stat?,
    };
    let size = stat.st_size.unsigned_abs();
    match bytes_left.checked_sub(size + BYTES_PER_ENTRY) {
        Some(left) if depth <= MOST_DEPTH => *bytes_left = left,
        _ => return Err(io::Error::other(format!("it is over {} MiB or {MOST_DEPTH} levels deep", MOST_BYTES >> 20))),
    }
    let opaque = Snapshot::Opaque { inode: stat.st_ino };
    let file_type = FileType::from_raw_mode(stat.st_mode);
    match file_type {
        FileType::Symlink => return Ok(Snapshot::Link(OsString::from_vec(readlinkat(folder, name, [])?.into_bytes()))),
        FileType::RegularFile | FileType::Directory => {}
        _ => return Ok(opaque),
    }
    let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
    let opened = match openat(folder, name, flags, Mode::empty()) {
        Err(Errno::ACCESS) => return Ok(opaque),
        Err(Errno::NOENT) => return Ok(Snapshot::Missing),
        opened => opened?,
    };
    let mode = native::mode_bits(Mode::from_raw_mode(stat.st_mode));
    if file_type == FileType::RegularFile {
        let mut contents = Vec::with_capacity(size as usize);
        File::from(opened).take(size).read_to_end(&mut contents)?;
        return Ok(Snapshot::File { mode, contents });
    }
    let mut entries = BTreeMap::new();
    for name in names_in(opened.as_fd())? {
        let entry = take(opened.as_fd(), &name, depth + 1, bytes_left)?;
        entries.insert(name, entry);
    }
    Ok(Snapshot::Folder { mode, entries })
}

pub fn names_in(folder: BorrowedFd) -> io::Result<Vec<OsString>> {
    let readable = openat(folder, ".", OFlags::RDONLY | OFlags::DIRECTORY | OFlags::CLOEXEC, Mode::empty())?;
    let mut names = Vec::new();
    for entry in Dir::new(readable)? {
        match entry?.file_name().to_bytes() {
            b"." | b".." => {}
            name => names.push(OsStr::from_bytes(name).to_owned()),
        }
    }
    Ok(names)
}
