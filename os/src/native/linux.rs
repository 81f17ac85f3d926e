use std::{
    ffi::{CStr, OsStr},
    fs::File,
    io,
    mem::MaybeUninit,
    os::{
        fd::{AsFd, AsRawFd, OwnedFd},
        unix::net::UnixStream,
    },
    path::{Path, PathBuf},
    time::Duration,
};

use rustix::{
    fs::{self as at, AtFlags, CWD, FileType, Mode, OFlags, RawDir, ResolveFlags, SeekFrom, StatxFlags},
    net::{RecvFlags, SendFlags, sockopt},
    thread::UnshareFlags,
};

pub const OPEN_DESCRIPTORS: &str = "/proc/self/fd";
pub const SEND_FLAGS: SendFlags = SendFlags::NOSIGNAL;
pub const RECEIVE_FLAGS: RecvFlags = RecvFlags::CMSG_CLOEXEC;
/// Passing through a folder must not need the right to list it.
pub const PASS_THROUGH: OFlags = OFlags::PATH;

const LISTING_BYTES: usize = 32 << 10;
const HANDLE: OFlags = OFlags::PATH.union(OFlags::NOFOLLOW).union(OFlags::CLOEXEC);

/// The running binary, even if its file has been replaced.
pub fn own_program() -> io::Result<PathBuf> {
    Ok("/proc/self/exe".into())
}

/// The system may refuse, and the pipe then works as before.
pub fn widen_pipe(pipe: impl AsFd, bytes: usize) {
    if rustix::pipe::fcntl_getpipe_size(&pipe).is_ok_and(|size| size < bytes) {
        let _ = rustix::pipe::fcntl_setpipe_size(pipe, bytes);
    }
}

pub fn mode(bits: u32) -> Mode {
    Mode::from_raw_mode(bits)
}

pub fn mode_bits(mode: Mode) -> u32 {
    mode.as_raw_mode()
}

/// Gives this thread a umask of its own, if the system allows.
#[allow(unsafe_code)]
pub fn unshare_umask() -> bool {
    // SAFETY: only the umask, the cwd and the root become this thread's own. Descriptors stay shared.
    unsafe { rustix::thread::unshare_unsafe(UnshareFlags::FS) }.is_ok()
}

pub fn peer_uid(stream: &UnixStream) -> io::Result<u32> {
    Ok(sockopt::socket_peercred(stream)?.uid.as_raw())
}

pub fn peer_pid(stream: &UnixStream) -> io::Result<u32> {
    Ok(sockopt::socket_peercred(stream)?.pid.as_raw_nonzero().get().unsigned_abs())
}

pub fn give_up_after(stream: impl AsFd, patience: Duration) -> io::Result<()> {
    Ok(sockopt::set_tcp_user_timeout(stream, patience.as_millis().try_into().unwrap_or(u32::MAX))?)
}

/// A short path to `folder`, which lasts as long as what comes with it.
pub fn shortcut_to(folder: &Path) -> io::Result<(PathBuf, impl Sized + use<>)> {
    let folder = File::open(folder)?;
    Ok((path_of_handle(&folder), folder))
}

/// Opens a handle to the entry itself. Fails if a command has swapped a link into the path since it was resolved.
pub fn open_exactly(path: &Path) -> rustix::io::Result<OwnedFd> {
    at::openat2(CWD, path, HANDLE, Mode::empty(), ResolveFlags::NO_SYMLINKS)
}

/// A name for an open handle, for the calls that take no descriptor.
pub fn path_of_handle(handle: impl AsFd) -> PathBuf {
    format!("{OPEN_DESCRIPTORS}/{}", handle.as_fd().as_raw_fd()).into()
}

pub fn for_each_entry(folder: &File, mut visit: impl FnMut(&CStr, FileType) -> io::Result<()>) -> io::Result<()> {
    at::seek(folder, SeekFrom::Start(0))?;
    let mut buffer = [MaybeUninit::uninit(); LISTING_BYTES];
    let mut entries = RawDir::new(folder, &mut buffer);
    while let Some(entry) = entries.next().transpose()? {
        visit(entry.file_name(), entry.file_type())?;
    }
    Ok(())
}

/// An entry's inode, its birth time, and whether it has just this name.
pub fn origin(folder: &File, name: &OsStr) -> io::Result<(u64, Duration, bool)> {
    let wanted = StatxFlags::TYPE | StatxFlags::NLINK | StatxFlags::INO | StatxFlags::BTIME;
    let found = at::statx(folder, name, AtFlags::SYMLINK_NOFOLLOW, wanted)?;
    let is_folder = FileType::from_raw_mode(found.stx_mode.into()) == FileType::Directory;
    let birth = Duration::new(found.stx_btime.tv_sec.unsigned_abs(), found.stx_btime.tv_nsec);
    Ok((found.stx_ino, birth, is_folder || found.stx_nlink == 1))
}

/// By its descriptor, since a change of mode by name would follow a symlink.
pub fn set_folder_mode(parent: &File, name: &OsStr, mode: Mode) -> io::Result<()> {
    let handle = at::openat(parent, name, HANDLE | OFlags::DIRECTORY, Mode::empty())?;
    Ok(at::chmod(path_of_handle(&handle), mode)?)
}

pub fn sync_file_system(file: &File) -> io::Result<()> {
    Ok(at::syncfs(file)?)
}

/// Whether `to` now shares the blocks of `from`.
pub fn share_blocks(from: &File, to: &File) -> bool {
    at::ioctl_ficlone(to, from).is_ok()
}
