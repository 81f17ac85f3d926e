//! Pseudo-terminals.
#![allow(unsafe_code)]

use std::io;
use std::os::fd::{AsFd, AsRawFd, FromRawFd, OwnedFd};
use std::ptr::null_mut;

use super::Window;
use super::failure::checked;
use crate::descriptors::close_on_exec;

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
    let (mut near, mut peer) = (0, 0);
    // SAFETY: the first call writes two new descriptors, and a `termios` is plain numbers.
    let (owners, commands) = unsafe {
        checked(libc::openpty(&mut near, &mut peer, null_mut(), null_mut(), null_mut()))?;
        let ends = (OwnedFd::from_raw_fd(near), OwnedFd::from_raw_fd(peer));
        let mut modes: libc::termios = std::mem::zeroed();
        checked(libc::tcgetattr(peer, &mut modes))?;
        // Backspace then erases a character, not a byte.
        modes.c_iflag |= libc::IUTF8;
        checked(libc::tcsetattr(peer, libc::TCSANOW, &modes))?;
        ends
    };
    [&owners, &commands].into_iter().try_for_each(close_on_exec)?;
    window.apply_to(&owners)?;
    rustix::process::ioctl_tiocsctty(&commands)?;
    Ok((owners, commands))
}
