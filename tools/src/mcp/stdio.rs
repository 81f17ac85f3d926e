//! A server that is a program, spoken to on its standard streams.

use std::{
    io,
    sync::{Arc, OnceLock},
};

use rmcp::{
    RoleClient,
    service::{RxJsonRpcMessage, TxJsonRpcMessage},
    transport::{Transport, async_rw::AsyncRwTransport},
};
use rookery_domain::mcp::{Link, Program};
use rookery_os::process::{Command, Launcher, Output, Piped, Tree, pipe};
use tokio::{
    io::{Empty, Sink},
    sync::oneshot,
    time::{Duration, timeout},
};

use super::{
    Failure, MAX_MESSAGE_BYTES,
    mending::{Mended, mended},
};

/// How much of the end of its standard error is kept, to say why it ended.
const LAST_WORDS_BYTES: usize = 1500;
/// A program's streams close a moment before it is gone.
const EXIT_PATIENCE: Duration = Duration::from_millis(500);

/// Dropping it kills the server's processes.
pub struct Process {
    ending: oneshot::Receiver<Failure>,
    /// Set when the server, and not we, closed a pipe.
    hung_up: Arc<OnceLock<()>>,
}

/// The SDK answers each line of JSON that is no message with an error. A server that logs to its output could fill its
/// own input that way, so the reading half writes to nowhere.
pub struct Pipes {
    reading: AsyncRwTransport<RoleClient, Mended, Sink>,
    writing: AsyncRwTransport<RoleClient, Empty, pipe::Sender>,
    hung_up: Arc<OnceLock<()>>,
}

impl Process {
    pub async fn start(launcher: &Launcher, link: &Arc<Link>, program: &Program) -> Result<(Self, Pipes), Failure> {
        let own = program.env.iter().map(|(name, value)| (name.into(), value.expose().into()));
        let command = Command {
            program: program.command.clone(),
            args: program.args.iter().map(|arg| arg.expose().into()).collect(),
            cwd: program.elsewhere.as_ref().unwrap_or(&program.cwd).clone(),
            env: program.basics.iter().cloned().chain(own).collect(),
            umask: program.umask,
            confinement: None,
        };
        let started = async {
            if let Some(folder) = program.elsewhere.clone() {
                tokio::task::spawn_blocking(move || rookery_os::files::create_private_folder(&folder)).await??;
            }
            launcher.spawn_piped(command).await
        };
        let started = started.await;
        let Piped { stdin, stdout, stderr, tree } =
            started.map_err(|cause| Failure::new(link, format!("could not be started: {cause}")))?;
        let ((mut owner, ending), link) = (oneshot::channel(), link.clone());
        tokio::spawn(async move {
            tokio::select! {
                how = follow(tree.output(stderr), tree) => drop(owner.send(Failure::new(&link, how))),
                () = owner.closed() => {}
            }
        });
        let reading = AsyncRwTransport::new(mended(stdout), tokio::io::sink()).with_max_line_length(MAX_MESSAGE_BYTES);
        let (writing, hung_up) = (AsyncRwTransport::new(tokio::io::empty(), stdin), Arc::<OnceLock<()>>::default());
        Ok((Self { ending, hung_up: hung_up.clone() }, Pipes { reading, writing, hung_up }))
    }

    /// Resolves once only. Cancel-safe.
    pub async fn ended(&mut self) -> Failure {
        if !self.ending.is_terminated()
            && let Ok(failure) = (&mut self.ending).await
        {
            return failure;
        }
        std::future::pending().await
    }

    /// How the program ended, if it did so by itself, says more than that its connection broke.
    pub async fn explain(&mut self, failure: Failure) -> Failure {
        if self.hung_up.get().is_none() {
            return failure;
        }
        timeout(EXIT_PATIENCE, self.ended()).await.unwrap_or(failure)
    }
}

/// Says how the tree ended.
async fn follow(mut stderr: Output, tree: Tree) -> String {
    let (mut tail, mut buffer) = (Vec::new(), vec![0; 8 << 10]);
    while let Ok(read @ 1..) = stderr.read(&mut buffer).await {
        tail.extend_from_slice(&buffer[..read]);
        tail.drain(..tail.len().saturating_sub(LAST_WORDS_BYTES));
        tokio::task::yield_now().await;
    }
    let code = tree.wait().await.map(|exit| format!(" with exit code {}", exit.code)).unwrap_or_default();
    match String::from_utf8_lossy(&tail).trim() {
        "" => format!("ended{code}"),
        words => format!("ended{code}: {words}"),
    }
}

impl Transport<RoleClient> for Pipes {
    type Error = io::Error;

    fn send(&mut self, message: TxJsonRpcMessage<RoleClient>) -> impl Future<Output = io::Result<()>> + Send + 'static {
        let (sending, hung_up) = (self.writing.send(message), self.hung_up.clone());
        async move { sending.await.inspect_err(|_| *hung_up.get_or_init(|| ())) }
    }

    async fn receive(&mut self) -> Option<RxJsonRpcMessage<RoleClient>> {
        let message = self.reading.receive().await;
        if message.is_none() {
            self.hung_up.get_or_init(|| ());
        }
        message
    }

    async fn close(&mut self) -> io::Result<()> {
        self.writing.close().await
    }
}
