//! Signals, through the C library alone.
#![allow(unsafe_code)]

use std::io;
use std::ptr::null_mut;

use libc::{SIGCHLD, SIGHUP, SIGINT, SIGTERM, c_int, sigset_t};

use crate::process::failure::checked;

/// The signals that every Unix numbers from 1.
const STANDARD: std::ops::Range<c_int> = 1..32;

/// Threads that start later inherit this.
pub fn block_all() -> io::Result<()> {
    // If the host was started with it ignored, children would vanish without an exit status.
    restore_default(SIGCHLD);
    set_mask(&set_of(STANDARD))
}

pub fn wait_until_asked_to_end() -> io::Result<()> {
    // SAFETY: the call reads one set and writes one number.
    match unsafe { libc::sigwait(&set_of([SIGHUP, SIGINT, SIGTERM]), &mut 0) } {
        0 => Ok(()),
        errno => Err(io::Error::from_raw_os_error(errno)),
    }
}

/// Ignored and blocked signals would otherwise pass through `execve`.
#[cfg(not(target_os = "linux"))]
pub fn restore_defaults() -> io::Result<()> {
    STANDARD.for_each(restore_default);
    set_mask(&set_of([]))
}

fn restore_default(signal: c_int) {
    // SAFETY: the default action installs no handler.
    unsafe { libc::signal(signal, libc::SIG_DFL) };
}

fn set_mask(mask: &sigset_t) -> io::Result<()> {
    // SAFETY: the call reads one set.
    checked(unsafe { libc::sigprocmask(libc::SIG_SETMASK, mask, null_mut()) }).map(drop)
}

fn set_of(signals: impl IntoIterator<Item = c_int>) -> sigset_t {
    // SAFETY: a set is plain numbers, and these calls write only to it.
    unsafe {
        let mut set = std::mem::zeroed();
        libc::sigemptyset(&mut set);
        for signal in signals {
            libc::sigaddset(&mut set, signal);
        }
        set
    }
}
