//! What `mcp-server` and `acp` share. Each of their calls and sessions has its own connection to the host, so all that
//! arrives on it, from sub-agents and variants too, is that one's business.

mod following;
mod questions;

use std::{io, sync::Arc};

use rookery_protocol::attach::Hello;

pub(crate) use self::{following::Following, questions::User};
use crate::{AttachError, Client, ClientError, CommandError, Host};

/// Of the calls or sessions of one process.
pub(crate) const MAX_CONNECTIONS: usize = 128;

#[derive(Debug, thiserror::Error)]
pub enum BridgeError {
    #[error(transparent)]
    Attach(#[from] AttachError),
    #[error(transparent)]
    Client(#[from] ClientError),
    #[error(transparent)]
    Command(#[from] CommandError),
    #[error("the work is parked: {0}")]
    Parked(String),
    #[error("cannot go on with stdin and stdout: {0}")]
    Stdio(io::Error),
}

impl BridgeError {
    pub(crate) fn is_host_gone(&self) -> bool {
        matches!(self, Self::Client(ClientError::HostGone))
    }
}

/// Makes connections to the host, and starts it whenever there is none.
#[derive(Clone)]
pub struct Dialer(Arc<(Host, Hello)>);

impl Dialer {
    pub fn new(host: Host, hello: Hello) -> Self {
        Self(Arc::new((host, hello)))
    }

    pub(crate) fn cwd(&self) -> &std::path::Path {
        &self.0.1.cwd
    }

    /// A client of this name that has shaken hands.
    pub(crate) async fn connect(&self, name: &str) -> Result<Client, BridgeError> {
        let (host, hello) = &*self.0;
        let unreachable = |cause| AttachError::Unreachable { home: host.home.clone(), cause };
        let client = Client::over(host.dial(hello.clone()).await?).map_err(unreachable)?;
        client.initialize(name).await?;
        Ok(client)
    }
}

/// Runs a front end that serves stdin and stdout.
pub(crate) fn run(serve: impl Future<Output = Result<(), BridgeError>>) -> Result<(), BridgeError> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().map_err(BridgeError::Stdio)?;
    let outcome = runtime.block_on(serve);
    // A read of stdin, or a write that nobody takes, cannot be cancelled.
    runtime.shutdown_background();
    outcome
}
