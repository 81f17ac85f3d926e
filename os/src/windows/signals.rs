//! The console's requests that a process stop.

use std::{io, os::windows::io::AsRawHandle, process::ExitCode};

use tokio::signal::windows::{CtrlBreak, CtrlC, ctrl_break, ctrl_c};
use windows_sys::Win32::System::Threading::{OpenProcess, PROCESS_TERMINATE, TerminateProcess};

use crate::win32::{self, checked};

/// What shells report for a process that was killed.
pub(crate) const KILLED: u32 = 137;

pub fn ask_to_stop(_pid: u32) -> io::Result<()> {
    Err(io::Error::new(io::ErrorKind::Unsupported, "Windows has no way to ask a process without a console to stop"))
}

#[allow(unsafe_code)]
pub fn kill(pid: u32) -> io::Result<()> {
    // SAFETY: the first call gives a new handle, and the second reads no memory.
    unsafe {
        let process = win32::owned(OpenProcess(PROCESS_TERMINATE, 0, pid))?;
        checked(TerminateProcess(process.as_raw_handle(), KILLED))
    }
}

/// Once this exists, Ctrl-C and Ctrl-Break no longer end the process.
pub struct StopSignals {
    interrupt: CtrlC,
    terminate: CtrlBreak,
}

impl StopSignals {
    pub fn listen() -> io::Result<Self> {
        Ok(Self { interrupt: ctrl_c()?, terminate: ctrl_break()? })
    }

    /// Waits for one, and gives the exit code that it would have on Unix.
    pub async fn next(&mut self) -> ExitCode {
        tokio::select! {
            _ = self.interrupt.recv() => ExitCode::from(130),
            _ = self.terminate.recv() => ExitCode::from(143),
        }
    }
}
