//! The gateway's connections to the host: its own, which keeps work going, and one for each client.

use std::{io, sync::Arc, time::Duration};

use futures_util::{Stream, stream};
use rookery_client::{Client, ClientError, Event, Host, terminal};
use rookery_os::socket::{self, BlockingStream};
use rookery_protocol::{
    Notification,
    attach::{Hello, Role},
};
use tokio::{
    io::{AsyncBufReadExt, AsyncRead, AsyncWrite, AsyncWriteExt, BufReader},
    sync::watch,
    time::{Instant, sleep, timeout},
};
use uuid::Uuid;

use crate::{home::Home, keepers::Presence};

const NAME: &str = "rookery_serve";
/// How long a client waits for a host that is being started again.
const PATIENCE: Duration = Duration::from_secs(10);
/// The work that is continued may be what kills the host, so each early death doubles the pause before the next start.
const SHORTEST_PAUSE: Duration = Duration::from_millis(50);
const LONGEST_PAUSE: Duration = Duration::from_secs(8);
const EARLY: Duration = Duration::from_secs(60);

pub struct Link {
    host: Host,
    hello: Hello,
    id: Uuid,
    /// On a full disk it serves without.
    _presence: Option<Presence>,
    /// Absent while there is no host.
    keeper: watch::Sender<Option<Arc<Client>>>,
}

impl Link {
    pub async fn open(host: Host, hello: Hello) -> io::Result<Self> {
        let id = Uuid::now_v7();
        let _presence = Presence::show(&Home(host.home.clone()), id).ok();
        let link = Self { host, hello, id, _presence, keeper: watch::Sender::new(None) };
        link.attach_keeper().await?;
        Ok(link)
    }

    /// Starts the host again whenever it dies, which continues the parked work.
    pub async fn keep(&self) {
        let mut pause = Duration::ZERO;
        loop {
            if let Some(keeper) = self.keeper() {
                let since = Instant::now();
                if let Err(ClientError::Refused(error)) = keeper.request_raw("config/read", serde_json::json!({})).await
                {
                    terminal::tell(&format!("warning: work waits until the configuration is mended: {error}"));
                }
                while let Ok(event) = keeper.next().await {
                    if let Event::Notification(notification) = event
                        && let Notification::Warning(warning) = *notification
                    {
                        terminal::tell(&format!("warning: {}", warning.message));
                    }
                }
                self.keeper.send_replace(None);
                if since.elapsed() > EARLY {
                    pause = Duration::ZERO;
                }
                terminal::tell(&format!("The host went away. Starting it again in {} ms.", pause.as_millis()));
            }
            sleep(pause).await;
            pause = (pause * 2).clamp(SHORTEST_PAUSE, LONGEST_PAUSE);
            if let Err(error) = self.attach_keeper().await {
                terminal::tell(&format!("error: {error}"));
            }
        }
    }

    pub fn keeper(&self) -> Option<Arc<Client>> {
        self.keeper.borrow().clone()
    }

    /// A connection for a client, before the handshake.
    pub async fn connect(&self) -> io::Result<socket::Stream> {
        let is_up = timeout(PATIENCE, self.keeper.subscribe().wait_for(Option::is_some)).await.is_ok();
        if !is_up {
            return Err(io::Error::other("the host is not running"));
        }
        socket::into_async(self.attach(Role::Kept(self.id)).await?)
    }

    async fn attach_keeper(&self) -> io::Result<()> {
        let keeper = Client::over(self.attach(Role::Keeper(self.id)).await?)?;
        keeper.initialize(NAME).await.map_err(io::Error::other)?;
        self.keeper.send_replace(Some(keeper.into()));
        Ok(())
    }

    async fn attach(&self, role: Role) -> io::Result<BlockingStream> {
        self.host.dial(Hello { role: Some(role), ..self.hello.clone() }).await.map_err(io::Error::other)
    }
}

/// The host's messages, until it goes away.
pub fn messages(from: impl AsyncRead + Unpin) -> impl Stream<Item = String> {
    stream::unfold(BufReader::new(from), async |mut from| {
        let mut line = String::new();
        from.read_line(&mut line).await.ok()?;
        (line.pop()? == '\n').then_some((line, from))
    })
}

/// A client's message may have several lines. To JSON a carriage return means just what a line feed does.
pub async fn send(to: &mut (impl AsyncWrite + Unpin), message: &[u8]) -> io::Result<()> {
    let flattened = message.iter().map(|&byte| if byte == b'\n' { b'\r' } else { byte });
    to.write_all(&flattened.chain([b'\n']).collect::<Vec<_>>()).await
}
