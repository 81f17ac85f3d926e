//! Carries out `chmod`, `chown` and `utimensat` for a command under Landlock alone, on writable files only.
//!
//! The keeper opens the file, checks where that handle lies and changes it through the handle. Letting the command's
//! own call go ahead instead would let it swap the path after the check.

use std::ffi::{CStr, OsStr};
use std::fs::{self, File};
use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use libc::{AT_EMPTY_PATH, AT_FDCWD, AT_SYMLINK_NOFOLLOW, c_long};
use rustix::fs::{AtFlags, CWD, FileType, Mode, OFlags, ResolveFlags, Timespec, Timestamps, UTIME_NOW};
use rustix::io::Errno;

use super::capabilities;
use crate::process::failure::checked;
use crate::process::plan::{Access, Plan};
use crate::process::real_path::path_of_handle;

const SYS_FCHMODAT2: c_long = 452;

pub const CALLS: &[c_long] = &[
    #[cfg(target_arch = "x86_64")]
    libc::SYS_chmod,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_chown,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_lchown,
    libc::SYS_fchmod,
    libc::SYS_fchmodat,
    SYS_FCHMODAT2,
    libc::SYS_fchown,
    libc::SYS_fchownat,
    libc::SYS_utimensat,
];

pub struct Broker<'a> {
    listener: OwnedFd,
    plan: &'a Plan,
}

/// Every brokered call, in the form of the `*at` calls.
struct Call {
    folder: i32,
    /// Where the path is in the caller's memory. Without one, `folder` is the file itself.
    path: Option<u64>,
    flags: i32,
    change: Change,
}

enum Change {
    Mode(u64),
    Owner(u64, u64),
    /// Where two `timespec`s are in the caller's memory, or 0 for now.
    Times(u64),
}

impl<'a> Broker<'a> {
    pub fn new(listener: OwnedFd, plan: &'a Plan) -> Self {
        Self { listener, plan }
    }

    pub fn as_fd(&self) -> BorrowedFd<'_> {
        self.listener.as_fd()
    }

    #[allow(unsafe_code)]
    pub fn answer_one(&self) {
        let listener = self.listener.as_raw_fd();
        // SAFETY: all zeros is a valid `seccomp_notif`, and the request writes one.
        let notice = unsafe {
            let mut notice: libc::seccomp_notif = std::mem::zeroed();
            checked(libc::ioctl(listener, libc::SECCOMP_IOCTL_NOTIF_RECV, &mut notice)).map(|_| notice)
        };
        // The caller was killed while it waited.
        let Ok(notice) = notice else { return };
        let carry_out = || self.carry_out(notice.pid, decode(&notice.data).ok_or(Errno::NOSYS)?);
        let outcome = capabilities::lower_during(self.plan, carry_out);
        let error = outcome.map_or_else(|error| -error.raw_os_error().unwrap_or(libc::EPERM), |()| 0);
        let answer = libc::seccomp_notif_resp { id: notice.id, val: 0, error, flags: 0 };
        // SAFETY: the request reads one `seccomp_notif_resp`.
        unsafe { libc::ioctl(listener, libc::SECCOMP_IOCTL_NOTIF_SEND, &answer) };
    }

    fn carry_out(&self, caller: u32, call: Call) -> io::Result<()> {
        let caller = PathBuf::from(format!("/proc/{caller}"));
        let file = open_target(&caller, &call)?;
        let handle = path_of_handle(&file);
        if self.plan.zones.access(&fs::read_link(&handle)?) != Access::Writable {
            return Err(Errno::PERM.into());
        }
        let is_link = FileType::from_raw_mode(rustix::fs::fstat(&file)?.st_mode) == FileType::Symlink;
        match call.change {
            Change::Mode(_) if is_link => Err(Errno::OPNOTSUPP.into()),
            Change::Mode(mode) => Ok(rustix::fs::chmod(handle, Mode::from_raw_mode(mode as u32))?),
            Change::Owner(user, group) => std::os::unix::fs::chown(handle, Some(user as u32), Some(group as u32)),
            Change::Times(at) => Ok(rustix::fs::utimensat(CWD, handle, &read_times(&caller, at)?, AtFlags::empty())?),
        }
    }
}

fn decode(data: &libc::seccomp_data) -> Option<Call> {
    let [a, b, c, d, e, _] = data.args;
    let (folder, path, flags, change) = match c_long::from(data.nr) {
        #[cfg(target_arch = "x86_64")]
        libc::SYS_chmod => (AT_FDCWD, Some(a), 0, Change::Mode(b)),
        #[cfg(target_arch = "x86_64")]
        libc::SYS_chown => (AT_FDCWD, Some(a), 0, Change::Owner(b, c)),
        #[cfg(target_arch = "x86_64")]
        libc::SYS_lchown => (AT_FDCWD, Some(a), AT_SYMLINK_NOFOLLOW, Change::Owner(b, c)),
        libc::SYS_fchmod => (a as i32, None, 0, Change::Mode(b)),
        libc::SYS_fchmodat => (a as i32, Some(b), 0, Change::Mode(c)),
        SYS_FCHMODAT2 => (a as i32, Some(b), d as i32, Change::Mode(c)),
        libc::SYS_fchown => (a as i32, None, 0, Change::Owner(b, c)),
        libc::SYS_fchownat => (a as i32, Some(b), e as i32, Change::Owner(c, d)),
        libc::SYS_utimensat => (a as i32, Some(b).filter(|&path| path != 0), d as i32, Change::Times(c)),
        _ => return None,
    };
    Some(Call { folder, path, flags, change })
}

fn open_target(caller: &Path, call: &Call) -> io::Result<OwnedFd> {
    let open = |name: &Path| rustix::fs::open(caller.join(name), OFlags::PATH, Mode::empty());
    let open_folder = || match call.folder {
        AT_FDCWD => open(Path::new("cwd")),
        descriptor => open(Path::new(&format!("fd/{descriptor}"))).map_err(|_| Errno::BADF),
    };
    let Some(address) = call.path else { return Ok(open_folder()?) };
    let mut bytes = [0; libc::PATH_MAX as usize];
    let length = File::open(caller.join("mem"))?.read_at(&mut bytes, address).map_err(|_| Errno::FAULT)?;
    let path = CStr::from_bytes_until_nul(&bytes[..length]).map_err(|_| Errno::NAMETOOLONG)?;
    let path = Path::new(OsStr::from_bytes(path.to_bytes()));

    // The C library changes an open file by such a name, in which "self" is the caller.
    let descriptor = path.strip_prefix("/proc/self/fd").ok().and_then(|number| number.to_str()?.parse::<u32>().ok());
    if let Some(descriptor) = descriptor {
        return Ok(open(Path::new(&format!("fd/{descriptor}")))?);
    }
    if path.as_os_str().is_empty() && call.flags & AT_EMPTY_PATH != 0 {
        return Ok(open_folder()?);
    }
    let folder = if path.is_absolute() { open(Path::new("root"))? } else { open_folder()? };
    let flags = if call.flags & AT_SYMLINK_NOFOLLOW == 0 { OFlags::PATH } else { OFlags::PATH | OFlags::NOFOLLOW };
    // The links in /proc can lead into other mount namespaces, where a path means something else.
    Ok(rustix::fs::openat2(folder, path, flags, Mode::empty(), ResolveFlags::NO_MAGICLINKS)?)
}

fn read_times(caller: &Path, address: u64) -> io::Result<Timestamps> {
    let mut words = [0, UTIME_NOW, 0, UTIME_NOW].map(i64::to_ne_bytes);
    if address != 0 {
        File::open(caller.join("mem"))?.read_exact_at(words.as_flattened_mut(), address).map_err(|_| Errno::FAULT)?;
    }
    let time =
        |at: usize| Timespec { tv_sec: i64::from_ne_bytes(words[at]), tv_nsec: i64::from_ne_bytes(words[at + 1]) };
    Ok(Timestamps { last_access: time(0), last_modification: time(2) })
}
