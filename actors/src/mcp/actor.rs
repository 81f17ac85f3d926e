//! One life of a server: its start, its news, and its end. Calls go to its session directly, past this actor.

use std::{sync::Arc, time::Duration};

use ractor::{Actor, ActorProcessingErr, ActorRef};
use rookery_domain::mcp::{Link, Remote, Transport};
use rookery_tools::mcp::{Connection, Failure, LIST_LIFE, Listing, News, Route};
use tokio::{
    sync::oneshot,
    time::{Instant, sleep, sleep_until, timeout},
};

use super::{
    Life, MAX_RUNNING, Server,
    server::{Phase, Running},
};
use crate::services::{Services, blocking};

/// The least time between two askings for the list of tools.
const LISTING_PACE: Duration = Duration::from_millis(100);
/// How long the life before has to end. It may be finishing a long call.
const HANDOVER: Duration = Duration::from_secs(3);

pub struct ServerActor {
    pub services: Arc<Services>,
    pub server: Arc<Server>,
    pub life: Life,
}

impl Actor for ServerActor {
    type Msg = ();
    type State = ();
    type Arguments = ();

    async fn pre_start(&self, _: ActorRef<()>, (): ()) -> Result<(), ActorProcessingErr> {
        Ok(())
    }

    /// An error is a crash, after which the supervisor starts the next life.
    async fn post_start(&self, myself: ActorRef<()>, (): &mut ()) -> Result<(), ActorProcessingErr> {
        Box::pin(self.live()).await?;
        myself.stop(None);
        Ok(())
    }
}

impl ServerActor {
    async fn live(&self) -> Result<(), Failure> {
        let Self { services, server, life } = self;
        let _seat = timeout(HANDOVER, server.seat.lock()).await;
        let (room, mut states) = (services.mcp.room.try_acquire(), server.state.subscribe());
        let started = tokio::select! {
            biased;
            () = async { drop(states.wait_for(|state| state.life != *life).await) } => return Ok(()),
            started = self.start(), if room.is_ok() => started,
            () = async {}, if room.is_err() => {
                Err(Failure::new(&server.link, format!("is not started, since {MAX_RUNNING} are running")))
            }
        };
        match started {
            Ok(connection) => self.serve(connection).await,
            Err(failure) => {
                server.settle(*life, Phase::Failed(failure, Instant::now()));
                Ok(())
            }
        }
    }

    async fn start(&self) -> Result<Connection, Failure> {
        let (services, link) = (&self.services, &self.server.link);
        let mut connection = match &link.transport {
            Transport::Stdio(program) => services.tools.start_mcp_server(link, program).await?,
            Transport::Http(remote) => {
                Connection::over_http(link, remote, route(link, remote).await?, &services.mcp.logins).await?
            }
        };
        match connection.session.listing().await {
            Ok(listing) => self.keep(listing).await,
            Err(failure) => return Err(connection.explain(failure).await),
        }
        Ok(connection)
    }

    async fn serve(&self, mut connection: Connection) -> Result<(), Failure> {
        let ((_holding, mut released), session) = (oneshot::channel(), connection.session.clone());
        self.server.settle(self.life, Phase::Running(Arc::new(Running { session, life: self.life, _holding })));
        loop {
            tokio::select! {
                biased;
                _ = &mut released => break,
                () = sleep_until(self.idle_at()), if self.is_current() => {
                    if self.is_current() && self.idle_at() <= Instant::now() {
                        self.server.retire();
                    }
                }
                news = connection.news() => match news {
                    News::Ended(failure) => return Err(failure),
                    News::ToolsChanged => {
                        // If it will not say, the list that it gave stands.
                        if let Ok(listing) = connection.session.listing().await {
                            self.keep(listing).await;
                        }
                        sleep(LISTING_PACE).await;
                    }
                },
            }
        }
        connection.close().await;
        Ok(())
    }

    fn is_current(&self) -> bool {
        self.server.state.borrow().life == self.life
    }

    fn idle_at(&self) -> Instant {
        let state = self.server.state.borrow();
        let since = if state.leases > 0 { Instant::now() } else { state.last_used };
        since + self.server.link.idle_timeout
    }

    async fn keep(&self, listing: Arc<Listing>) {
        self.server
            .change(|state| (state.listing, state.fresh_until) = (Some(listing.clone()), Instant::now() + LIST_LIFE));
        let cache = self.services.tools.mcp_cache(self.server.link.clone());
        if let Err(error) = blocking(move || cache.save(&listing)).await {
            tracing::warn!(%error, "cannot cache the tools of an MCP server");
        }
    }
}

pub(super) async fn route(link: &Link, remote: &Remote) -> Result<Route, Failure> {
    let unreachable = |cause| Failure::new(link, format!("cannot be reached: {cause}"));
    let (tls, [http_proxy, https_proxy]) =
        rookery_providers::way_out(&remote.network, remote.url.expose()).await.map_err(unreachable)?;
    Ok(Route { tls, http_proxy, https_proxy })
}
