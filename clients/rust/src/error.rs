//! Why `exec`, `compare` or `threads` failed.

use std::io;

use crate::{ClientError, prompt::PromptError};

#[derive(Debug, thiserror::Error)]
pub enum CommandError {
    /// The arguments ask for what cannot be.
    #[error("{0}")]
    Usage(String),
    #[error(transparent)]
    Prompt(#[from] PromptError),
    #[error("cannot write to stdout: {0}")]
    Stdout(#[from] io::Error),
    #[error("cannot listen for signals: {0}")]
    Signals(io::Error),
    #[error("the turn failed: {0}")]
    Failed(String),
    #[error("the turn was interrupted: by another client, or for having been parked too long")]
    Interrupted,
    #[error("the work stays parked")]
    Parked,
    #[error("the thread was closed before its work ended")]
    Closed,
    #[error("{}. The work is parked, and this continues it:\n  {command}", ClientError::HostGone)]
    HostGone { command: String },
    #[error("the connection to the server was lost. The turn may be going on there, and this follows it:\n  {command}")]
    ServerGone { command: String },
    #[error(transparent)]
    Client(#[from] ClientError),
}

impl CommandError {
    /// Names the command that goes on from here, if the host has died.
    pub(crate) fn continued_by(self, command: String) -> Self {
        match self {
            Self::Client(ClientError::HostGone) => Self::HostGone { command },
            other => other,
        }
    }
}
