//! `linux.rs` says what each of these is for.
#![allow(unsafe_code)]

use std::{
    ffi::{CStr, OsStr},
    fs::File,
    io,
    os::{
        fd::{AsFd, AsRawFd, OwnedFd},
        unix::net::UnixStream,
    },
    path::{Path, PathBuf},
    time::Duration,
};

use libc::{c_int, socklen_t};
use rustix::{
    fs::{self as at, AtFlags, Dir, FileType, Mode, OFlags, RawMode},
    net::{RecvFlags, SendFlags},
};

use crate::process::checked;
pub use crate::shortcut::shortcut_to;

pub const OPEN_DESCRIPTORS: &str = "/dev/fd";
/// Rust programs ignore SIGPIPE as it is.
pub const SEND_FLAGS: SendFlags = SendFlags::empty();
pub const RECEIVE_FLAGS: RecvFlags = RecvFlags::empty();
pub const PASS_THROUGH: OFlags = OFlags::RDONLY;

const INT_BYTES: socklen_t = size_of::<c_int>() as socklen_t;

pub fn own_program() -> io::Result<PathBuf> {
    std::env::current_exe()
}

pub fn mode(bits: u32) -> Mode {
    Mode::from_raw_mode(bits as RawMode)
}

pub fn mode_bits(mode: Mode) -> u32 {
    mode.as_raw_mode().into()
}

/// The umask is the whole process's here.
pub fn unshare_umask() -> bool {
    false
}

pub fn peer_uid(stream: &UnixStream) -> io::Result<u32> {
    let (mut user, mut group) = (0, 0);
    // SAFETY: the call writes one id to each.
    checked(unsafe { libc::getpeereid(stream.as_raw_fd(), &mut user, &mut group) })?;
    Ok(user)
}

pub fn peer_pid(stream: &UnixStream) -> io::Result<u32> {
    let (mut pid, mut length): (c_int, _) = (0, INT_BYTES);
    // SAFETY: the value is as long as is claimed.
    checked(unsafe {
        libc::getsockopt(stream.as_raw_fd(), libc::SOL_LOCAL, libc::LOCAL_PEERPID, (&raw mut pid).cast(), &mut length)
    })?;
    Ok(pid.unsigned_abs())
}

/// A pipe grows by itself here.
pub fn widen_pipe(_pipe: impl AsFd, _bytes: usize) {}

pub fn give_up_after(stream: impl AsFd, patience: Duration) -> io::Result<()> {
    const TCP_RXT_CONNDROPTIME: c_int = 0x80;
    let (socket, seconds) = (stream.as_fd().as_raw_fd(), c_int::try_from(patience.as_secs()).unwrap_or(c_int::MAX));
    // SAFETY: the value is as long as is claimed.
    checked(unsafe {
        libc::setsockopt(socket, libc::IPPROTO_TCP, TCP_RXT_CONNDROPTIME, (&raw const seconds).cast(), INT_BYTES)
    })
    .map(drop)
}

pub fn open_exactly(path: &Path) -> rustix::io::Result<OwnedFd> {
    let no_links = OFlags::from_bits_retain(libc::O_NOFOLLOW_ANY.cast_unsigned());
    at::open(path, no_links | OFlags::NONBLOCK | OFlags::CLOEXEC, Mode::empty())
}

pub fn for_each_entry(folder: &File, mut visit: impl FnMut(&CStr, FileType) -> io::Result<()>) -> io::Result<()> {
    for entry in Dir::read_from(folder)? {
        let entry = entry?;
        visit(entry.file_name(), entry.file_type())?;
    }
    Ok(())
}

pub fn origin(folder: &File, name: &OsStr) -> io::Result<(u64, Duration, bool)> {
    let found = at::statat(folder, name, AtFlags::SYMLINK_NOFOLLOW)?;
    let is_folder = FileType::from_raw_mode(found.st_mode) == FileType::Directory;
    let birth = Duration::new(found.st_birthtime.unsigned_abs(), found.st_birthtime_nsec as u32);
    Ok((found.st_ino, birth, is_folder || found.st_nlink == 1))
}

pub fn set_folder_mode(parent: &File, name: &OsStr, mode: Mode) -> io::Result<()> {
    Ok(at::chmodat(parent, name, mode, AtFlags::SYMLINK_NOFOLLOW)?)
}

pub fn sync_file_system(file: &File) -> io::Result<()> {
    /// Empties the drive's own cache too, as `F_FULLFSYNC` does for one file.
    const SYNC_VOLUME_FULLSYNC: c_int = 1;
    const SYNC_VOLUME_WAIT: c_int = 2;
    // SAFETY: this is its declaration in `unistd.h`, and it reads no memory.
    unsafe extern "C" {
        safe fn fsync_volume_np(descriptor: c_int, flags: c_int) -> c_int;
    }
    match fsync_volume_np(file.as_raw_fd(), SYNC_VOLUME_FULLSYNC | SYNC_VOLUME_WAIT) {
        0 => Ok(()),
        errno => Err(io::Error::from_raw_os_error(errno)),
    }
}

/// APFS clones only into a file that does not exist yet.
pub fn share_blocks(_from: &File, _to: &File) -> bool {
    false
}
