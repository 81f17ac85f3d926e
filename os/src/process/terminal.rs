//! Pseudo-terminals.
#![allow(unsafe_code)]

use std::io;
use std::os::fd::{AsFd, AsRawFd, FromRawFd, OwnedFd};

use rustix::fs::{Mode, OFlags};
use serde::{Deserialize, Serialize};

use super::failure::checked;

/// The size of a terminal, in characters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Window {
    pub rows: u16,
    pub columns: u16,
}

impl Window {
    /// Resizes the terminal that `input` writes to. Its foreground processes get `SIGWINCH`.
    pub fn apply_to(self, input: impl AsFd) -> io::Result<()> {
        let size = libc::winsize { ws_row: self.rows, ws_col: self.columns, ws_xpixel: 0, ws_ypixel: 0 };
        // SAFETY: this request reads one `winsize`.
        checked(unsafe { libc::ioctl(input.as_fd().as_raw_fd(), libc::TIOCSWINSZ, &size) }).map(drop)
    }
}

/// Makes a terminal that controls this process's session. Gives its owner's end, and the command's.
pub(super) fn open(window: Window) -> io::Result<(OwnedFd, OwnedFd)> {
    let flags = OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC;
    let owners = rustix::fs::open("/dev/ptmx", flags, Mode::empty())?;
    window.apply_to(&owners)?;
    // SAFETY: the first request reads one `int`, the second gives a new descriptor, and a `termios` is plain numbers.
    let commands = unsafe {
        checked(libc::ioctl(owners.as_raw_fd(), libc::TIOCSPTLCK, &0))?;
        let peer = checked(libc::ioctl(owners.as_raw_fd(), libc::TIOCGPTPEER, flags.bits()))? as libc::c_int;
        let commands = OwnedFd::from_raw_fd(peer);
        let mut modes: libc::termios = std::mem::zeroed();
        checked(libc::tcgetattr(peer, &mut modes))?;
        // Backspace then erases a character, not a byte.
        modes.c_iflag |= libc::IUTF8;
        checked(libc::tcsetattr(peer, libc::TCSANOW, &modes))?;
        commands
    };
    rustix::process::ioctl_tiocsctty(&commands)?;
    Ok((owners, commands))
}
