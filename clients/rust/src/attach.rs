//! Finding a home's host, or starting it.

use std::{
    io::{self, BufRead, BufReader, ErrorKind},
    path::PathBuf,
    thread,
    time::{Duration, Instant},
};

use rookery_os::{
    daemon,
    socket::{self, BlockingStream, LentStdio},
};
use rookery_protocol::{
    attach::{HOST_COMMAND, Hello, Welcome, socket_path},
    rpc,
};

/// Opening a large store after a crash can take seconds.
const PATIENCE: Duration = Duration::from_secs(60);

/// The one process that serves a home.
#[derive(Debug, Clone)]
pub struct Host {
    pub home: PathBuf,
    /// The binary to start if none is running.
    pub program: PathBuf,
}

#[derive(Debug, thiserror::Error)]
pub enum AttachError {
    #[error("cannot reach the host of {}: {cause}", home.display())]
    Unreachable { home: PathBuf, cause: io::Error },
    #[error("{0}")]
    Refused(String),
}

impl Host {
    /// Blocks. With a loan the protocol runs on what was lent, and without one on the returned stream.
    pub fn attach(&self, hello: &Hello, loan: Option<&LentStdio>) -> Result<BlockingStream, AttachError> {
        let unreachable = |cause| AttachError::Unreachable { home: self.home.clone(), cause };
        let deadline = Instant::now() + PATIENCE;
        while Instant::now() < deadline {
            match self.greet(hello, loan).map_err(|cause| (cause.kind(), cause)) {
                Ok((Welcome::Attached, stream)) => return Ok(stream),
                Ok((Welcome::Refused { reason }, _)) => return Err(AttachError::Refused(reason)),
                Ok((Welcome::Leaving, _))
                | Err((ErrorKind::UnexpectedEof | ErrorKind::ConnectionReset | ErrorKind::BrokenPipe, _)) => {
                    thread::sleep(Duration::from_millis(2));
                }
                Err((ErrorKind::NotFound | ErrorKind::ConnectionRefused, _)) => {
                    let arguments = [HOST_COMMAND.as_ref(), self.home.as_os_str()];
                    let complaint = daemon::start(&self.program, &arguments).map_err(unreachable)?;
                    if !complaint.is_empty() {
                        return Err(AttachError::Refused(complaint));
                    }
                }
                Err((_, cause)) => return Err(unreachable(cause)),
            }
        }
        Err(unreachable(io::Error::new(ErrorKind::TimedOut, "it keeps exiting; see its log in rookery/logs")))
    }

    fn greet(&self, hello: &Hello, loan: Option<&LentStdio>) -> io::Result<(Welcome, BlockingStream)> {
        let stream = socket::connect(&socket_path(&self.home))?;
        socket::send_line(&stream, &rpc::line(hello), loan)?;
        // Byte by byte, since the goodbye may follow at once.
        let mut line = Vec::new();
        BufReader::with_capacity(1, &stream).read_until(b'\n', &mut line)?;
        Ok((serde_json::from_slice(&line)?, stream))
    }
}
