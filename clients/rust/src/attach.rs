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
/// A host listens only once it is ready, so it answers at once.
const GREETING_PATIENCE: Duration = Duration::from_secs(15);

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
            match self.greet(hello, loan, GREETING_PATIENCE).map_err(|cause| (cause.kind(), cause)) {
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
                        // The host has labelled it for a terminal, as our caller will.
                        let reason = complaint.strip_prefix("error: ").unwrap_or(&complaint);
                        return Err(AttachError::Refused(reason.to_owned()));
                    }
                }
                Err((_, cause)) => return Err(unreachable(cause)),
            }
        }
        Err(unreachable(io::Error::new(ErrorKind::TimedOut, "it keeps exiting; see its log in rookery/logs")))
    }

    /// Attaches without a loan, off the runtime's thread.
    pub async fn dial(&self, hello: Hello) -> Result<BlockingStream, AttachError> {
        let host = self.clone();
        let attached = tokio::task::spawn_blocking(move || host.attach(&hello, None)).await;
        attached.map_err(|cause| AttachError::Unreachable { home: self.home.clone(), cause: cause.into() })?
    }

    fn greet(
        &self,
        hello: &Hello,
        loan: Option<&LentStdio>,
        patience: Duration,
    ) -> io::Result<(Welcome, BlockingStream)> {
        let stream = socket::connect(&socket_path(&self.home))?;
        let limit = |time| stream.set_read_timeout(time).and_then(|()| stream.set_write_timeout(time));
        limit(Some(patience))?;
        let mut line = Vec::new();
        let answered = socket::send_line(&stream, &rpc::line(hello), loan)
            // Byte by byte, since the goodbye may follow at once.
            .and_then(|()| BufReader::with_capacity(1, &stream).read_until(b'\n', &mut line));
        if answered.as_ref().is_err_and(|cause| cause.kind() == ErrorKind::WouldBlock) {
            let pid = socket::peer_pid(&stream)?;
            let advice = "it is stopped or stuck. Continue or kill it: nothing is lost either way";
            return Err(io::Error::other(format!("process {pid} has not answered for {patience:?}, so {advice}")));
        }
        answered?;
        limit(None)?;
        Ok((serde_json::from_slice(&line)?, stream))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_host_that_neither_reads_nor_answers_is_named() {
        let home = tempfile::tempdir().unwrap();
        let path = socket_path(home.path());
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        let _silent = socket::Listener::bind(&path).unwrap();
        let host = Host { home: home.path().into(), program: PathBuf::new() };
        for bytes in [1, 1 << 20] {
            let hello = Hello { overrides: vec!["x".repeat(bytes)], ..Hello::default() };
            let error = host.greet(&hello, None, Duration::from_millis(10)).unwrap_err().to_string();
            assert!(error.starts_with(&format!("process {} has not answered", std::process::id())), "{error}");
        }
    }
}
