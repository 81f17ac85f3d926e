//! The host's handles to a running process tree.

use std::io;

use tokio::sync::watch;
use tokio::task::JoinHandle;

use super::{Exit, Lifeline, pipe};

/// A running process tree. Dropping it kills the tree.
#[derive(Debug)]
pub struct Tree {
    /// Dropping it is the order to kill.
    pub(super) lifeline: Option<Lifeline>,
    pub(super) follower: JoinHandle<io::Result<Exit>>,
    /// Closes when the tree is gone.
    pub(super) alive: watch::Receiver<()>,
}

impl Tree {
    /// Asks for the whole tree to be killed, and returns at once.
    pub fn kill(&mut self) {
        self.lifeline = None;
    }

    /// Resolves once every process of the tree is gone.
    pub fn gone(&self) -> impl Future<Output = ()> + Send + use<> {
        let mut alive = self.alive.clone();
        async move { drop(alive.changed().await) }
    }

    /// Resolves once every process of the tree is gone. A tree whose output is not read may never get there.
    pub async fn wait(mut self) -> io::Result<Exit> {
        (&mut self.follower).await?
    }

    /// Makes one of the tree's outputs end when the tree does.
    pub fn output(&self, pipe: pipe::Receiver) -> Output {
        Output { pipe, alive: self.alive.clone() }
    }
}

#[derive(Debug)]
pub struct Output {
    pub(super) pipe: pipe::Receiver,
    pub(super) alive: watch::Receiver<()>,
}

/// A process tree with one output: a pipe that merges standard output and error, or a terminal.
#[derive(Debug)]
pub struct Child {
    pub output: Output,
    pub tree: Tree,
}

impl Child {
    pub async fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.output.read(buffer).await
    }

    pub fn kill(&mut self) {
        self.tree.kill();
    }

    /// Resolves once every process of the tree is gone. Output that was not read is thrown away.
    pub async fn wait(mut self) -> io::Result<Exit> {
        let mut unread = vec![0; 4096];
        while self.read(&mut unread).await? > 0 {}
        self.tree.wait().await
    }
}

/// A process tree with a pipe for each standard stream. Only the tree holds their other ends.
#[derive(Debug)]
pub struct Piped {
    pub stdin: pipe::Sender,
    pub stdout: pipe::Receiver,
    pub stderr: pipe::Receiver,
    pub tree: Tree,
}
