//! Brings the threads that Codex has stored into the log. It only reads Codex's files, and everything here blocks.
//!
//! `shelf` finds a thread's files, `rollout` reads their lines, `turns` gathers those into turns, and `scribe` writes
//! each turn as records. `outline` and `ledger` tell what is new, and `merge` decides where that goes.

mod calls;
mod format;
mod ledger;
mod lines;
mod merge;
mod outline;
mod rights;
mod rollout;
mod scribe;
mod shelf;
mod shelves;
mod turns;

use std::{io, path::PathBuf};

pub use ledger::Ledger;
pub use merge::Importer;
use rookery_domain::ThreadId;
pub use shelf::Shelf;
pub use shelves::Shelves;

/// Why a thread was not imported.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("Codex has no such thread")]
    Absent,
    #[error("cannot read {0}: {1}")]
    Unreadable(PathBuf, io::Error),
    #[error("{0} has no readable `session_meta` line of this thread")]
    NoHeader(PathBuf),
    #[error("its folder {0:.200} is not an absolute path on this system")]
    ForeignFolder(String),
    #[error("{0}")]
    Settings(String),
    #[error("no turn of it can be read: {0}")]
    NothingLeft(String),
    #[error("it has no turn")]
    Empty,
    #[error("Codex ran it for its own ends, such as a review")]
    Internal,
    #[error(
        "its sandbox hides files that Rookery's would show. `rookery import codex --force {0}` imports it read-only"
    )]
    HidesFiles(ThreadId),
    #[error("it was imported, and then deleted. `rookery import codex --force {0}` imports it again")]
    Deleted(ThreadId),
    #[error("Codex has gone on with it, but a client has it open: close it, and import again")]
    InUse,
    #[error("cannot keep the record of imports: {0}")]
    Ledger(io::Error),
    #[error(transparent)]
    Store(#[from] rookery_persistence::Error),
}

impl Error {
    /// Whether something that the user would want was left behind.
    pub fn is_failure(&self) -> bool {
        !matches!(self, Self::Empty | Self::Internal | Self::Deleted(_))
    }
}

type Result<T> = std::result::Result<T, Error>;
