//! Starting a process that outlives its starter and keeps nothing of it.
#![allow(unsafe_code)]

use std::{
    ffi::OsStr,
    fs::File,
    io::{self, ErrorKind, Read},
    os::windows::{
        io::{AsRawHandle, IntoRawHandle},
        process::CommandExt,
    },
    path::Path,
    process::{Command, Stdio},
};

use windows_sys::Win32::{
    Foundation::{CloseHandle, HANDLE_FLAG_INHERIT, SetHandleInformation},
    System::{
        Console::{STD_ERROR_HANDLE, SetStdHandle},
        SystemInformation::GetSystemWindowsDirectoryW,
        Threading::{CREATE_BREAKAWAY_FROM_JOB, CREATE_NEW_PROCESS_GROUP, DETACHED_PROCESS},
    },
};

use crate::{
    files,
    win32::{self, checked},
};

/// Runs `program` with no environment of ours, and waits until it calls [`report_ready`] or exits.
/// Returns what it wrote to stderr until then.
pub fn start(program: &Path, arguments: &[&OsStr]) -> io::Result<String> {
    keep_streams_from_children();
    // SAFETY: the buffer is as long as is claimed.
    let system = win32::path_from(|buffer, length| unsafe { GetSystemWindowsDirectoryW(buffer, length) })?;
    let mut command = Command::new(program);
    // Sockets do not work without this variable.
    command.args(arguments).env_clear().env("SystemRoot", &system).current_dir(&system);
    command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::piped());
    let apart = DETACHED_PROCESS | CREATE_NEW_PROCESS_GROUP;
    let mut child = match command.creation_flags(apart | CREATE_BREAKAWAY_FROM_JOB).spawn() {
        // The starter's job lets nothing leave.
        Err(cause) if cause.kind() == ErrorKind::PermissionDenied => command.creation_flags(apart).spawn(),
        started => started,
    }?;
    let mut said = Vec::new();
    if let Some(mut stderr) = child.stderr.take() {
        stderr.read_to_end(&mut said)?;
    }
    Ok(String::from_utf8_lossy(&said).trim().to_owned())
}

/// [`start`] has done the rest.
pub fn detach() -> io::Result<()> {
    keep_streams_from_children();
    Ok(())
}

/// Lets [`start`] return. What the process writes to stderr from now on is dropped.
pub fn report_ready() -> io::Result<()> {
    let (pipe, nowhere) = (io::stderr().as_raw_handle(), File::options().write(true).open("NUL")?);
    // SAFETY: the standard library looks the handle up for each write, so nothing uses the old one once it is replaced.
    unsafe {
        checked(SetStdHandle(STD_ERROR_HANDLE, nowhere.into_raw_handle())).and_then(|()| checked(CloseHandle(pipe)))
    }
}

/// Whether an open file is known to be no longer the one at `path`.
pub fn has_left(file: &File, path: &Path) -> bool {
    match files::identity(path) {
        Ok(there) => win32::origin(file).is_ok_and(|open| (open.volume, open.number) != there),
        Err(cause) => matches!(cause.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory),
    }
}

/// A child gets these even when it is given others, and whoever reads them would wait for it too.
fn keep_streams_from_children() {
    for stream in [io::stdin().as_raw_handle(), io::stdout().as_raw_handle(), io::stderr().as_raw_handle()] {
        // SAFETY: this only clears a flag, and fails if there is no such handle.
        unsafe { SetHandleInformation(stream, HANDLE_FLAG_INHERIT, 0) };
    }
}
