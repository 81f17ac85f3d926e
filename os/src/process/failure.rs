//! An error that names the step that failed, and can travel from the helper to the host.

use std::fmt::Display;
use std::io;

use serde::{Deserialize, Serialize};

pub type Result<T> = std::result::Result<T, Failure>;

#[derive(Debug, Serialize, Deserialize)]
pub struct Failure {
    errno: Option<i32>,
    message: String,
}

#[cfg(unix)]
impl Failure {
    pub fn new(message: impl Into<String>) -> Self {
        Self { errno: None, message: message.into() }
    }
}

impl From<Failure> for io::Error {
    fn from(failure: Failure) -> Self {
        let kind = failure.errno.map_or(io::ErrorKind::Other, |errno| io::Error::from_raw_os_error(errno).kind());
        io::Error::new(kind, failure.message)
    }
}

pub trait Step<T> {
    /// Words an error as "cannot `action`: cause".
    fn step(self, action: impl Display) -> Result<T>;
}

impl<T, E: Into<io::Error>> Step<T> for std::result::Result<T, E> {
    fn step(self, action: impl Display) -> Result<T> {
        self.map_err(|error| {
            let error = error.into();
            Failure { errno: error.raw_os_error(), message: format!("cannot {action}: {error}") }
        })
    }
}

/// Reads the result of a C call that returns -1 and sets `errno`.
#[cfg(unix)]
pub fn checked(result: impl Into<i64>) -> io::Result<i64> {
    match result.into() {
        -1 => Err(io::Error::last_os_error()),
        value => Ok(value),
    }
}
