//! All that differs by operating system: the sandbox, process trees, local sockets, locks and syncing.
//!
//! This crate knows nothing of threads, turns or the protocol. `docs/platforms.md` says what each system lacks.

pub mod bytes;
pub mod cores;
#[cfg_attr(windows, path = "windows/daemon.rs")]
pub mod daemon;
pub mod files;
#[cfg_attr(windows, path = "windows/folder.rs")]
pub mod folder;
#[cfg_attr(windows, path = "windows/inherited.rs")]
pub mod inherited;
pub mod job;
pub mod memory;
pub mod process;
#[cfg_attr(windows, path = "windows/signals.rs")]
pub mod signals;
#[cfg_attr(windows, path = "windows/socket.rs")]
pub mod socket;

#[cfg(unix)]
mod descriptors;
/// The calls that each Unix spells in its own way.
#[cfg(unix)]
#[cfg_attr(target_os = "linux", path = "native/linux.rs")]
#[cfg_attr(target_os = "macos", path = "native/macos.rs")]
mod native;
#[cfg(any(target_os = "macos", all(unix, test)))]
mod shortcut;
#[cfg(unix)]
mod widening_pipe;
#[cfg(windows)]
#[path = "windows/win32.rs"]
mod win32;
