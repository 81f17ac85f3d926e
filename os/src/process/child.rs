//! The host's side of a running helper.

use std::io;
use std::os::fd::OwnedFd;
use std::pin::pin;
use std::sync::Arc;

use rustix::io::Errno;
use rustix::process::{Pid, Signal, kill_process};
use tokio::io::{AsyncWriteExt, Interest};
use tokio::net::UnixStream;
use tokio::net::unix::{OwnedReadHalf, OwnedWriteHalf, pipe};
use tokio::sync::{oneshot, watch};

use super::failure::Step;
use super::patrol::{Patrol, Post};
use super::wire::{self, End, Request, Start, Streams};
use super::{Exit, Output, Tree};

/// Dropping this half shuts the socket for writing, which the helper takes as the order to kill.
pub(super) type Lifeline = OwnedWriteHalf;

impl Output {
    /// Gives 0 once the whole tree is gone. Cancel-safe.
    pub async fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let (pipe, mut is_open) = (&self.pipe, true);
        loop {
            tokio::select! {
                biased;
                ready = pipe.readable(), if is_open => match ready.and_then(|()| pipe.try_io(|| read(pipe, buffer))) {
                    Ok(0) if !buffer.is_empty() => is_open = false,
                    Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
                    read => return read,
                },
                _ = self.alive.changed() => break,
            }
        }
        // Waiting for the pipe to close could take forever: a command can hand it to a daemon, as ssh does.
        match read(pipe, buffer) {
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => Ok(0),
            read => read,
        }
    }
}

fn read(pipe: &pipe::Receiver, buffer: &mut [u8]) -> io::Result<usize> {
    match rustix::io::read(pipe, buffer) {
        // A terminal's way to say that its other side is closed.
        Err(Errno::IO) => Ok(0),
        read => Ok(read?),
    }
}

/// A helper that has not been told what to run yet.
pub(super) struct Starting {
    tree: Tree,
    request: Vec<u8>,
    start: oneshot::Receiver<io::Result<Vec<OwnedFd>>>,
}

impl Starting {
    pub fn new(
        mut helper: tokio::process::Child,
        socket: std::os::unix::net::UnixStream,
        request: Request,
        patrol: &Patrol,
    ) -> io::Result<Self> {
        socket.set_nonblocking(true)?;
        let (mut reports, lifeline) = UnixStream::from_std(socket)?.into_split();
        let encoded = wire::encode(&request)?;
        let (started, start) = oneshot::channel();
        let (living, alive) = watch::channel(());
        let (plan, streams) = (request.plan.filter(|plan| !plan.watched.is_empty()), request.streams);
        let post = plan.map(|plan| patrol.add(plan, alive.clone()));
        // A task of its own, because the baselines must be held until the helper is done, even if the `Tree` is not.
        let follower = tokio::spawn(async move {
            let _ = started.send(hear_start(&mut reports, streams).await);
            let exit = match &post {
                Some(post) => hear_end_at(post, &helper, &mut reports).await,
                None => hear_end(&mut reports).await,
            };
            // A keeper that has reported has nothing below it, and its own exit can take milliseconds.
            let reaping = tokio::spawn(async move { helper.wait().await });
            if exit.is_err() {
                let _ = reaping.await;
            }
            drop((post, living));
            exit
        });
        Ok(Self { tree: Tree { lifeline: Some(lifeline), follower, alive }, request: encoded, start })
    }

    /// Gives the host's ends of the streams that the helper made.
    pub async fn started<const ENDS: usize>(mut self) -> io::Result<(Tree, [OwnedFd; ENDS])> {
        if let Some(socket) = &mut self.tree.lifeline {
            socket.write_all(&self.request).await.step("reach the command's helper")?;
        }
        let ends = self.start.await.map_err(io::Error::other)??;
        let lost = |_| io::Error::other("cannot take the command's streams: too many files are open");
        Ok((self.tree, ends.try_into().map_err(lost)?))
    }
}

async fn hear_start(reports: &mut OwnedReadHalf, streams: Streams) -> io::Result<Vec<OwnedFd>> {
    let start: Start = wire::receive_async(reports).await.step("hear from the command's helper")?;
    start?;
    let socket: &UnixStream = reports.as_ref();
    match streams {
        Streams::Merged => Ok(Vec::new()),
        _ => socket.async_io(Interest::READABLE, || wire::receive_descriptors(socket)).await,
    }
}

/// As `hear_end`, and brings the end about if the post raises its alarm.
async fn hear_end_at(
    post: &Arc<Post>,
    helper: &tokio::process::Child,
    reports: &mut OwnedReadHalf,
) -> io::Result<Exit> {
    let mut end = pin!(hear_end(reports));
    tokio::select! {
        biased;
        exit = &mut end => return exit,
        () = post.alarm() => {}
    }
    // It has not been waited for, so the id is still its own.
    if let Some(keeper) = helper.id().and_then(|id| Pid::from_raw(id.cast_signed())) {
        let _ = kill_process(keeper, Signal::TERM);
    }
    let Exit { code, undone } = end.await?;
    Ok(Exit { code, undone: if undone.is_empty() { post.take_findings() } else { undone } })
}

async fn hear_end(reports: &mut OwnedReadHalf) -> io::Result<Exit> {
    let end: End = wire::receive_async(reports).await.step("learn how the command ended, as its helper died")?;
    let ended = end?;
    Ok(Exit { code: ended.code, undone: ended.undone.into_iter().map(|path| path.0).collect() })
}
