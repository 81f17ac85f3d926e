//! `app-server`: the protocol on this process's stdin and stdout.

use std::io::{self, Read};

use rookery_os::socket::LentStdio;
use rookery_protocol::attach::{GOODBYE, Hello};

use crate::{AttachError, Host};

#[derive(Debug, thiserror::Error)]
pub enum StdioError {
    #[error("cannot use stdin and stdout: {0}")]
    Unusable(#[from] io::Error),
    #[error(transparent)]
    Attach(#[from] AttachError),
    #[error("the host went away, or gave up on a client that stopped reading; start again and resume the threads")]
    Cut,
}

/// Lends stdin and stdout to the host, and waits until it is done with them.
pub fn serve(host: &Host, hello: &Hello) -> Result<(), StdioError> {
    let loan = LentStdio::new()?;
    let mut last_word = [0];
    match host.attach(hello, Some(&loan))?.read_exact(&mut last_word) {
        Ok(()) if last_word == [GOODBYE] => Ok(()),
        _ => Err(StdioError::Cut),
    }
}
