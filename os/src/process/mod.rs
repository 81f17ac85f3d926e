//! Runs a command as a process tree that cannot outlive its owner, in a sandbox if asked.
//!
//! The host works out what a confinement means on this disk (`plan`) and sends that to a fresh copy of this
//! binary (`helper`), which enforces it. `docs/sandbox.md` says what each mode guarantees.

#[cfg(unix)]
mod child;
mod failure;
mod handles;
#[cfg(unix)]
mod helper;
#[cfg(unix)]
mod launcher;
#[cfg(unix)]
mod patrol;
#[cfg_attr(not(target_os = "linux"), allow(dead_code, unused_imports, reason = "part of it serves Linux's helper"))]
#[cfg(unix)]
mod plan;
#[cfg(unix)]
mod reach;
#[cfg(unix)]
mod real_path;
#[cfg(unix)]
mod seatbelt;
#[cfg(unix)]
mod terminal;
#[cfg(windows)]
#[path = "../windows/process/mod.rs"]
mod windows;
#[cfg(unix)]
mod wire;

use std::ffi::OsString;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
#[cfg(unix)]
pub use tokio::net::unix::pipe;

#[cfg(unix)]
use child::Lifeline;
#[cfg(target_os = "macos")]
pub(crate) use failure::checked;
pub use handles::{Child, Output, Piped, Tree};
#[cfg(unix)]
pub use helper::become_helper_if_asked;
#[cfg(unix)]
pub(crate) use helper::restore_default_signals;
#[cfg(unix)]
pub use launcher::{Launcher, read_protected};
#[cfg(windows)]
use windows::Lifeline;
#[cfg(windows)]
pub use windows::{Launcher, become_helper_if_asked, pipe, read_protected};

/// How confined commands are confined, strongest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sandbox {
    /// User, mount, pid, network and IPC namespaces, with Landlock and seccomp.
    Namespaces,
    /// Landlock and seccomp alone, where user namespaces are forbidden.
    Landlock,
    /// macOS's own sandbox.
    Seatbelt,
    /// Nothing can be enforced, so confined commands are refused.
    None,
}

#[derive(Clone, Debug)]
pub struct Command {
    /// Absolute, or looked up in the `PATH` of `env`.
    pub program: PathBuf,
    pub args: Vec<OsString>,
    pub cwd: PathBuf,
    /// The whole environment: nothing is inherited.
    pub env: Vec<(OsString, OsString)>,
    /// Without one, it has this process's.
    pub umask: Option<u32>,
    pub confinement: Option<Confinement>,
}

/// What a command may touch. Whatever is not named here can be read and not written.
#[derive(Clone, Debug, Default)]
pub struct Confinement {
    /// Workspace roots.
    pub writable: Vec<PathBuf>,
    /// Also writable, but not searched for protected names.
    pub temporary: Vec<PathBuf>,
    /// Names, such as `.git`, that are read-only directly under each `writable` root.
    pub protected_names: Vec<OsString>,
    /// Read-only even under a writable or temporary root. A writable root strictly inside one stays writable.
    pub read_only: Vec<PathBuf>,
    /// Files or folders that can be neither read nor written. They need not exist.
    pub hidden: Vec<PathBuf>,
    pub network: bool,
    /// It may run for hours, so it is ended as soon as a protected path is seen to have changed.
    pub runs_on: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Exit {
    /// The exit code of the command's first process, or 128 plus the signal that ended it.
    pub code: i32,
    /// Protected paths that changed while the command ran, and were put back.
    pub undone: Vec<PathBuf>,
}

/// In order of strictness.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Access {
    Writable,
    ReadOnly,
    Hidden,
}

/// The size of a terminal, in characters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Window {
    pub rows: u16,
    pub columns: u16,
}
