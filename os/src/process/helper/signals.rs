//! Signals as a descriptor for the helper, and back to their defaults for the command.
#![allow(unsafe_code)]

use std::io;
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd, FromRawFd, OwnedFd};
use std::ptr::null_mut;

use libc::{SIGCHLD, SIGHUP, SIGINT, SIGTERM, c_int};

use crate::process::failure::checked;

/// The kernel's signal set, which unlike the C library's can name every signal.
type SignalSet = u64;

/// Readable when a child has ended, or when this process is asked to end. Works in a forked child too.
pub struct Signals(OwnedFd);

impl Signals {
    pub fn block_all() -> io::Result<Signals> {
        set_mask(SignalSet::MAX)?;
        // If the host was started with it ignored, children would vanish without an exit status.
        restore_default(SIGCHLD);
        let heard: SignalSet = [SIGCHLD, SIGHUP, SIGINT, SIGTERM].iter().map(|signal| 1 << (signal - 1)).sum();
        let flags = libc::SFD_CLOEXEC | libc::SFD_NONBLOCK;
        // SAFETY: the set is as long as is claimed, and the descriptor that comes back is new.
        unsafe {
            let descriptor = checked(libc::syscall(libc::SYS_signalfd4, -1, &heard, size_of::<SignalSet>(), flags))?;
            Ok(Signals(OwnedFd::from_raw_fd(descriptor as c_int)))
        }
    }

    /// Takes every pending signal, and says whether one of them asks this process to end.
    pub fn take(&self) -> bool {
        let mut asked_to_end = false;
        let mut record = [MaybeUninit::uninit(); size_of::<libc::signalfd_siginfo>()];
        while let Ok((record, _)) = rustix::io::read(&self.0, &mut record) {
            asked_to_end |= !record.starts_with(&SIGCHLD.to_ne_bytes());
        }
        asked_to_end
    }
}

impl AsFd for Signals {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

/// Ignored and blocked signals would otherwise pass through `execve`.
pub fn restore_defaults() -> io::Result<()> {
    (1..=SignalSet::BITS as c_int).for_each(restore_default);
    set_mask(0)
}

fn restore_default(signal: c_int) {
    let default_action = [0_u64; 4];
    // SAFETY: the kernel's `sigaction` fits in four words, and all zeros means the default action.
    unsafe {
        libc::syscall(libc::SYS_rt_sigaction, signal, &default_action, null_mut::<u64>(), size_of::<SignalSet>())
    };
}

fn set_mask(mask: SignalSet) -> io::Result<()> {
    let size = size_of::<SignalSet>();
    // SAFETY: the set is as long as is claimed.
    checked(unsafe { libc::syscall(libc::SYS_rt_sigprocmask, libc::SIG_SETMASK, &mask, null_mut::<u64>(), size) })?;
    Ok(())
}
