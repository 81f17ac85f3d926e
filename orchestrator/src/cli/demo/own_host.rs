//! The host of the demo's temporary home.

use std::{cell::Cell, fs::File, io};

use rookery_client::Client;
use rookery_os::{signals, socket};
use rookery_protocol::SandboxKind;

use crate::{
    cli::{Invocation, Outcome},
    home::Home,
};

/// Dropping it waits until the host has stopped its commands and closed its store.
pub struct OwnHost {
    invocation: Invocation,
    pid: Cell<Option<u32>>,
}

impl OwnHost {
    pub fn new(invocation: Invocation) -> Self {
        Self { invocation, pid: Cell::new(None) }
    }

    /// Starts the host if it is not running.
    pub async fn connect(&self) -> Outcome<(Client, SandboxKind)> {
        let stream = self.invocation.host.attach(&self.invocation.hello, None)?;
        self.pid.set(Some(socket::peer_pid(&stream)?));
        let client = Client::over(stream)?;
        let sandbox = client.initialize("rookery_demo").await?.rookery.sandbox;
        Ok((client, sandbox))
    }

    /// `kill -9`. Returns the pid once the host is gone.
    pub fn kill(&self) -> Outcome<u32> {
        Ok(self.end_with(signals::kill)?.ok_or("the host was not running")?)
    }

    fn end_with(&self, signal: fn(u32) -> io::Result<()>) -> io::Result<Option<u32>> {
        let lock = File::open(Home(self.invocation.host.home.clone()).lock())?;
        // Once the lock is free, the pid may be another process's.
        let pid = self.pid.take().filter(|_| lock.try_lock().is_err());
        pid.map(signal).transpose()?;
        lock.lock()?;
        Ok(pid)
    }
}

impl Drop for OwnHost {
    fn drop(&mut self) {
        // Without the signal it would linger for another client, and then leave all the same.
        let _ = self.end_with(signals::ask_to_stop);
    }
}
