//! All that differs by operating system: the sandbox, process trees, local sockets, locks and syncing.
//!
//! This crate knows nothing of threads, turns or the protocol.

pub mod daemon;
pub mod files;
pub mod folder;
pub mod inherited;
pub mod memory;
pub mod process;
pub mod signals;
pub mod socket;
