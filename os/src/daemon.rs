//! Starting a process that outlives its starter and keeps nothing of it.

use std::{
    ffi::OsStr,
    fs::{self, File},
    io::{self, ErrorKind, Read},
    os::unix::fs::MetadataExt,
    path::Path,
    process::{Command, Stdio},
};

use crate::{descriptors, inherited, memory};

/// Runs `program` with none of this environment, and waits until it calls [`report_ready`] or exits.
/// Returns what it wrote to stderr until then.
pub fn start(program: &Path, arguments: &[&OsStr]) -> io::Result<String> {
    let mut child = Command::new(program)
        .args(arguments)
        .env_clear()
        .envs([memory::SMALL_THREAD_CACHES])
        .current_dir("/")
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(Stdio::piped())
        .spawn()?;
    let mut said = Vec::new();
    if let Some(mut stderr) = child.stderr.take() {
        stderr.read_to_end(&mut said)?;
    }
    // The first process leaves in `detach`.
    child.wait()?;
    Ok(String::from_utf8_lossy(&said).trim().to_owned())
}

/// Leaves the starter's process tree, session and descriptors, so that an app that kills its children spares this one.
/// What else it inherited is reset. Call it before any thread starts or any file is opened.
#[allow(unsafe_code)]
pub fn detach() -> io::Result<()> {
    // SAFETY: the process has one thread, so the child may go on as usual, and the parent only exits.
    match unsafe { libc::fork() } {
        -1 => return Err(io::Error::last_os_error()),
        0 => {}
        // SAFETY: `_exit` has no preconditions.
        _ => unsafe { libc::_exit(0) },
    }
    rustix::process::setsid()?;
    descriptors::close_inherited()?;
    inherited::reset()
}

/// Lets [`start`] return. What the process writes to stderr from now on is dropped.
pub fn report_ready() -> io::Result<()> {
    Ok(rustix::stdio::dup2_stderr(File::options().write(true).open("/dev/null")?)?)
}

/// Whether an open file is known to be no longer the one at `path`.
pub fn has_left(file: &File, path: &Path) -> bool {
    match fs::metadata(path) {
        Ok(there) => file.metadata().is_ok_and(|open| (open.dev(), open.ino()) != (there.dev(), there.ino())),
        Err(cause) => matches!(cause.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory),
    }
}
