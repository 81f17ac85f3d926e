//! Runs a command as a process tree that cannot outlive its owner, in a sandbox if asked.
//!
//! The host works out what a confinement means on this disk (`plan`) and sends that to a fresh copy of this
//! binary (`helper`), which enforces it. `docs/sandbox.md` says what each mode guarantees.

mod child;
mod failure;
mod helper;
mod launcher;
mod patrol;
mod plan;
mod reach;
mod real_path;
mod terminal;
mod wire;

use std::ffi::OsString;
use std::path::PathBuf;

pub use child::{Child, Output, Piped, Tree};
pub use helper::become_helper_if_asked;
pub(crate) use helper::restore_default_signals;
pub use launcher::{Launcher, read_protected};
pub use plan::Access;
pub use terminal::Window;

/// How confined commands are confined, strongest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sandbox {
    /// User, mount, pid, network and IPC namespaces, with Landlock and seccomp.
    Namespaces,
    /// Landlock and seccomp alone, where user namespaces are forbidden.
    Landlock,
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
