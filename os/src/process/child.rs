//! The host's handle to a running process tree.

use std::io::{self, PipeReader};

use rustix::io::Errno;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::UnixStream;
use tokio::net::unix::{OwnedReadHalf, OwnedWriteHalf, pipe};
use tokio::sync::oneshot;
use tokio::task::JoinHandle;

use super::Exit;
use super::failure::Step;
use super::wire::{self, End, Request, Start};

/// A running process tree. Dropping it kills the tree.
#[derive(Debug)]
pub struct Child {
    output: pipe::Receiver,
    /// Dropping this half shuts the socket for writing, which the helper takes as the order to kill.
    lifeline: Option<OwnedWriteHalf>,
    tree: Tree,
}

#[derive(Debug)]
enum Tree {
    Running(JoinHandle<io::Result<Exit>>),
    Gone(io::Result<Exit>),
}

impl Child {
    /// Reads standard output and error, merged. Gives 0 once the whole tree is gone. Cancel-safe.
    pub async fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if let Tree::Running(follower) = &mut self.tree {
            let exit = tokio::select! {
                biased;
                read = self.output.read(buffer) => match read? {
                    0 if !buffer.is_empty() => follower.await,
                    length => return Ok(length),
                },
                exit = &mut *follower => exit,
            };
            self.tree = Tree::Gone(exit.unwrap_or_else(|error| Err(error.into())));
        }
        // Waiting for the pipe to close could take forever: a command can hand it to a daemon, as ssh does.
        match rustix::io::read(&self.output, buffer) {
            Err(Errno::AGAIN) => Ok(0),
            read => Ok(read?),
        }
    }

    /// Asks for the whole tree to be killed, and returns at once.
    pub fn kill(&mut self) {
        self.lifeline = None;
    }

    /// Resolves once every process of the tree is gone. Output that was not read is thrown away.
    pub async fn wait(mut self) -> io::Result<Exit> {
        let mut unread = vec![0; 4096];
        loop {
            match self.tree {
                Tree::Running(_) => self.read(&mut unread).await?,
                Tree::Gone(exit) => return exit,
            };
        }
    }
}

/// A helper that has not been told what to run yet.
pub(super) struct Starting {
    child: Child,
    request: Vec<u8>,
    start: oneshot::Receiver<io::Result<()>>,
}

impl Starting {
    pub fn new(
        mut helper: tokio::process::Child,
        socket: std::os::unix::net::UnixStream,
        output: PipeReader,
        request: Request,
    ) -> io::Result<Self> {
        socket.set_nonblocking(true)?;
        let (mut reports, lifeline) = UnixStream::from_std(socket)?.into_split();
        let output = pipe::Receiver::from_owned_fd(output.into())?;
        let encoded = wire::encode(&request)?;
        let baselines = request.plan.map(|plan| plan.watched);
        let (started, start) = oneshot::channel();
        // A task of its own, because the baselines must be held until the helper is done, even if the `Child` is not.
        let follower = tokio::spawn(async move {
            let _ = started.send(hear_start(&mut reports).await);
            let exit = hear_end(&mut reports).await;
            let _ = helper.wait().await;
            drop(baselines);
            exit
        });
        let child = Child { output, lifeline: Some(lifeline), tree: Tree::Running(follower) };
        Ok(Self { child, request: encoded, start })
    }

    pub async fn started(mut self) -> io::Result<Child> {
        if let Some(socket) = &mut self.child.lifeline {
            socket.write_all(&self.request).await.step("reach the command's helper")?;
        }
        self.start.await.map_err(io::Error::other)??;
        Ok(self.child)
    }
}

async fn hear_start(reports: &mut OwnedReadHalf) -> io::Result<()> {
    let start: Start = wire::receive_async(reports).await.step("hear from the command's helper")?;
    Ok(start?)
}

async fn hear_end(reports: &mut OwnedReadHalf) -> io::Result<Exit> {
    let end: End = wire::receive_async(reports).await.step("learn how the command ended, as its helper died")?;
    let ended = end?;
    Ok(Exit { code: ended.code, undone: ended.undone.into_iter().map(|path| path.0).collect() })
}
