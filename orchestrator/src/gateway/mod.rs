//! `serve`: the protocol over WebSocket and HTTP. It relays each client to the host over a connection of its own, so it
//! works beside any other app, and outlives the host.

mod address;
mod auth;
mod events;
mod guard;
mod link;
mod listener;
mod metrics;
mod options;
mod page;
mod pulse;
mod routes;
pub mod sign_in;
mod websocket;

use std::{fs::File, sync::Arc, time::Duration};

pub use address::Address;
use futures_util::future::join_all;
pub use options::Options;
use rookery_client::{Host, terminal};
use rookery_os::{inherited, signals::StopSignals};
use rookery_protocol::attach::Hello;
use tokio::{sync::Semaphore, time::timeout};
use tokio_util::sync::CancellationToken;

use self::{auth::Auth, events::Streams, link::Link, listener::Listener, sign_in::SignIn};
use crate::{cli::Outcome, home::Home};

const MAX_CONNECTIONS: u32 = 2048;
/// How long clients get to hear that the server stops.
const GRACE: Duration = Duration::from_secs(2);
/// A peer that misses this many heartbeats is dead.
const MISSED_BEATS: u32 = 3;

struct Gateway {
    link: Link,
    auth: Auth,
    sign_in: Option<SignIn>,
    options: Options,
    streams: Streams,
    places: Arc<Semaphore>,
    stopping: CancellationToken,
}

/// It listens, and accepts nobody until it runs.
pub struct Server {
    gateway: Arc<Gateway>,
    listeners: Vec<Listener>,
    announcement: Option<File>,
}

/// Runs until a signal.
pub fn run(addresses: &[Address], options: Options, host: Host, hello: Hello) -> Outcome<()> {
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
        let (home, mut signals) = (Home(host.home.clone()), StopSignals::listen()?);
        let server = Server::open(addresses, options, host, hello).await?;
        for listener in &server.listeners {
            terminal::tell(&format!("listening on {}", listener.url));
        }
        let has_port = addresses.iter().any(|address| matches!(address, Address::Tcp { .. }));
        if has_port && server.gateway.options.auth.is_default() {
            terminal::tell(&format!("Clients need the token in {}", home.token().display()));
        }
        server.run_until(signals.next()).await;
        Ok(())
    })
}

impl Server {
    pub async fn open(addresses: &[Address], options: Options, host: Host, hello: Hello) -> Outcome<Self> {
        inherited::allow_many_files();
        let home = Home(host.home.clone());
        let auth = Auth::load(&options.auth, &home)?;
        let mut listeners = Vec::new();
        for address in addresses {
            listeners.push(Listener::bind(address, &options, &home).await?);
        }
        let local = listeners.iter().find(|listener| listener.is_plain_loopback() && options.auth.is_default());
        let sign_in = local.map(|listener| SignIn::new(&listener.url, &home)).transpose()?;
        // This continues parked work, so it comes after all that can fail.
        let link = Link::open(host, auth.withhold(hello, &options)).await?;
        // On a full disk it serves all the same, and `rookery ui` does not find it.
        let announcement = sign_in.as_ref().and_then(|sign_in| sign_in.announce().ok());
        let places = Arc::new(Semaphore::new(MAX_CONNECTIONS as usize));
        let (streams, stopping) = Default::default();
        let gateway = Arc::new(Gateway { link, auth, sign_in, options, streams, places, stopping });
        Ok(Self { gateway, listeners, announcement })
    }

    /// The address at which a ticket signs a browser in.
    pub fn console(&self) -> Option<&str> {
        self.gateway.sign_in.as_ref().map(|sign_in| &*sign_in.url)
    }

    pub async fn run_until(self, stop: impl Future) {
        let Self { gateway, listeners, announcement } = self;
        tokio::select! {
            _ = join_all(listeners.into_iter().map(|listener| listener.serve(&gateway))) => {}
            () = gateway.link.keep() => {}
            _ = stop => {}
        }
        drop(announcement);
        gateway.stopping.cancel();
        let _ = timeout(GRACE, gateway.places.acquire_many(MAX_CONNECTIONS)).await;
    }
}

impl Gateway {
    fn accepts(&self, token: &str) -> bool {
        self.auth.accepts(token) || self.sign_in.as_ref().is_some_and(|sign_in| sign_in.accepts(token))
    }

    fn patience(&self) -> Duration {
        self.options.heartbeat * MISSED_BEATS
    }
}
