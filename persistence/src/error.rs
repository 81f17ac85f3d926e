//! What can go wrong. After any error from a write, nothing of that write is stored.

use std::{io, path::PathBuf};

use rookery_domain::{ThreadId, TurnId};

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, Clone, thiserror::Error)]
pub enum Error {
    /// Clients match this text.
    #[error("no rollout found for thread id {0}")]
    NoThread(ThreadId),
    #[error("thread {thread} has no turn {turn}")]
    NoTurn { thread: ThreadId, turn: TurnId },
    #[error("invalid cursor {0:.80}")]
    BadCursor(String),
    #[error("thread {0} was reverted or deleted meanwhile: try again")]
    Moved(ThreadId),
    #[error("thread {thread} is damaged: {what}")]
    Damaged { thread: ThreadId, what: String },
    /// Such a page can be neither repaired nor dropped.
    #[error("a page of the store's file is damaged: export the store, and import it into a new home")]
    DamagedPage,
    #[error("another import, verification or gc is at work on the store: try again when it is done")]
    Busy,
    /// It may work later.
    #[error("the store cannot be used for now: {0}")]
    Unavailable(String),
    #[error(
        "the store in {folder} has format {found}, and this release reads up to {}: upgrade Rookery",
        crate::FORMAT
    )]
    Newer { folder: PathBuf, found: u32 },
    #[error("cannot open the store in {folder}: {cause}")]
    Open { folder: PathBuf, cause: String },
}

impl Error {
    pub(crate) fn damaged(thread: ThreadId, what: impl ToString) -> Self {
        Self::Damaged { thread, what: what.to_string() }
    }
}

impl From<sled::Error> for Error {
    fn from(cause: sled::Error) -> Self {
        match cause {
            sled::Error::Corruption { .. } => Self::DamagedPage,
            cause => Self::Unavailable(cause.to_string()),
        }
    }
}

impl From<io::Error> for Error {
    fn from(cause: io::Error) -> Self {
        Self::Unavailable(cause.to_string())
    }
}

impl From<Error> for rookery_protocol::rpc::Error {
    fn from(error: Error) -> Self {
        match error {
            Error::NoThread(_) | Error::NoTurn { .. } | Error::BadCursor(_) => Self::invalid(error),
            Error::Moved(_) | Error::Busy => Self::overloaded(error),
            _ => Self::internal(error),
        }
    }
}
