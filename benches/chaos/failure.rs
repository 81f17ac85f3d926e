//! Why a piece of the run ended early.

use std::{fmt::Debug, io};

pub type Outcome<T = ()> = Result<T, Failure>;

#[derive(Debug, thiserror::Error)]
pub enum Failure {
    /// Expected after a blow, and a violation at any other time.
    #[error("the host went away by itself")]
    HostGone,
    /// The server broke a promise.
    #[error("{0}")]
    Violation(String),
    /// Says nothing about the server.
    #[error("{0}")]
    Harness(String),
}

impl From<io::Error> for Failure {
    fn from(cause: io::Error) -> Self {
        Self::Harness(cause.to_string())
    }
}

impl Failure {
    pub fn within(self, context: impl std::fmt::Display) -> Self {
        match self {
            Self::Violation(what) => Self::Violation(format!("{context}: {what}")),
            other => other,
        }
    }
}

/// Returns a violation unless the condition holds.
macro_rules! require {
    ($condition:expr, $($message:tt)*) => {
        if !$condition {
            return Err($crate::failure::Failure::Violation(format!($($message)*)));
        }
    };
}
pub(crate) use require;

pub fn require_same<T: PartialEq + Debug + ?Sized>(what: &str, expected: &T, found: &T) -> Outcome {
    require!(expected == found, "{what}:\n  expected {}\n  found    {}", excerpt(expected), excerpt(found));
    Ok(())
}

pub fn excerpt(value: &(impl Debug + ?Sized)) -> String {
    format!("{value:?}").chars().take(1200).collect()
}
