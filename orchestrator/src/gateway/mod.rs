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
mod pulse;
mod routes;
mod websocket;

use std::{sync::Arc, time::Duration};

pub use address::Address;
use futures_util::future::join_all;
pub use options::Options;
use rookery_client::{Host, terminal};
use rookery_os::{inherited, signals::StopSignals};
use rookery_protocol::attach::Hello;
use tokio::{sync::Semaphore, time::timeout};
use tokio_util::sync::CancellationToken;

use self::{auth::Auth, events::Streams, link::Link, listener::Listener};
use crate::{cli::Outcome, home::Home};

const MAX_CONNECTIONS: u32 = 2048;
/// How long clients get to hear that the server stops.
const GRACE: Duration = Duration::from_secs(2);
/// A peer that misses this many heartbeats is dead.
const MISSED_BEATS: u32 = 3;

struct Gateway {
    link: Link,
    auth: Auth,
    options: Options,
    streams: Streams,
    places: Arc<Semaphore>,
    stopping: CancellationToken,
}

/// Runs until a signal.
pub fn run(addresses: &[Address], options: Options, host: Host, hello: Hello) -> Outcome<()> {
    inherited::allow_many_files();
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
        let (home, mut signals) = (Home(host.home.clone()), StopSignals::listen()?);
        let auth = Auth::load(&options.auth, &home)?;
        let mut listeners = Vec::new();
        for address in addresses {
            listeners.push(Listener::bind(address, &options, &home).await?);
        }
        // This continues parked work, so it comes after all that can fail.
        let link = Link::open(host, auth.withhold(hello, &options)).await?;
        for listener in &listeners {
            terminal::tell(&format!("listening on {}", listener.url));
        }
        if options.auth.is_default() && addresses.iter().any(|address| matches!(address, Address::Tcp { .. })) {
            terminal::tell(&format!("Clients need the token in {}", home.token().display()));
        }

        let places = Arc::new(Semaphore::new(MAX_CONNECTIONS as usize));
        let (streams, stopping) = Default::default();
        let gateway = Arc::new(Gateway { link, auth, options, streams, places, stopping });
        tokio::select! {
            _ = join_all(listeners.into_iter().map(|listener| listener.serve(&gateway))) => {}
            () = gateway.link.keep() => {}
            _ = signals.next() => {}
        }
        gateway.stopping.cancel();
        let _ = timeout(GRACE, gateway.places.acquire_many(MAX_CONNECTIONS)).await;
        Ok(())
    })
}

impl Gateway {
    fn patience(&self) -> Duration {
        self.options.heartbeat * MISSED_BEATS
    }
}
