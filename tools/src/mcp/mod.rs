//! A client of MCP servers: one connection to one server. Who shares it, and for how long, is the actors' business.

mod aside;
mod cache;
mod calls;
mod failure;
mod garbled;
mod http;
mod listing;
mod mending;
mod oauth;
mod session;
mod stdio;

use std::sync::Arc;

pub use cache::{Cache, LIST_LIFE};
pub use calls::{Caller, Nobody};
pub use failure::Failure;
pub use http::Route;
pub use listing::{Listing, Tool};
pub use oauth::{Login, Logins};
use rmcp::{RoleClient, service::RunningService, transport::IntoTransport};
use rookery_domain::mcp::{Link, Program, Remote};
pub use session::Session;
use tokio::time::{Duration, timeout};

use self::{aside::aside, calls::Calls, stdio::Process};
use crate::Tools;

/// A longer message is skipped as it comes, and fails its call.
const MAX_MESSAGE_BYTES: usize = 8 << 20;
/// How long a server has to end by itself.
const GRACE: Duration = Duration::from_secs(2);

/// Dropping it kills the server's processes.
pub struct Connection {
    pub session: Session,
    service: RunningService<RoleClient, calls::Handler>,
    process: Option<Process>,
}

/// Why a connection needs its owner.
pub enum News {
    ToolsChanged,
    Ended(Failure),
}

impl Tools {
    pub async fn start_mcp_server(&self, link: &Arc<Link>, program: &Program) -> Result<Connection, Failure> {
        let (mut process, transport) = Process::start(&self.launcher, link, program).await?;
        let connection = tokio::select! {
            connection = Connection::open(link, || transport) => connection,
            ending = process.ended() => return Err(ending),
        };
        match connection {
            Ok(connection) => Ok(Connection { process: Some(process), ..connection }),
            Err(failure) => Err(process.explain(failure).await),
        }
    }
}

impl Connection {
    pub async fn over_http(link: &Arc<Link>, remote: &Remote, route: Route, logins: &Logins) -> Result<Self, Failure> {
        http::connect(link, remote, route, logins).await
    }

    /// A transport may spawn tasks as it is made, so it is made on the thread where those belong.
    async fn open<T: IntoTransport<RoleClient, E, A>, E: std::error::Error + Send + Sync + 'static, A: 'static>(
        link: &Arc<Link>,
        transport: impl FnOnce() -> T + Send + 'static,
    ) -> Result<Self, Failure> {
        let calls = Arc::<Calls>::default();
        let handler = calls::Handler(calls.clone());
        let service =
            timeout(link.startup_timeout, aside(async { rmcp::serve_client(handler, transport()).await })).await;
        let late = || format!("did not start within {:?}; `startup_timeout_sec` allows more", link.startup_timeout);
        let service = service.map_err(|_| Failure::new(link, late()))?;
        let service = service.map_err(|cause| Failure::new(link, format!("could not be started: {cause}")))?;
        let service = service.map_err(|error| Failure::of_start(link, &error))?;
        let session = Session { link: link.clone(), peer: service.peer().clone(), calls };
        Ok(Self { session, service, process: None })
    }

    /// If a program has just ended, that is the better account of what went wrong.
    pub async fn explain(&mut self, failure: Failure) -> Failure {
        match &mut self.process {
            Some(process) => process.explain(failure).await,
            None => failure,
        }
    }

    /// Cancel-safe.
    pub async fn news(&mut self) -> News {
        let Session { link, calls, .. } = self.session.clone();
        let ended = async {
            match &mut self.process {
                Some(process) => process.ended().await,
                None => std::future::pending().await,
            }
        };
        tokio::select! {
            biased;
            ending = ended => News::Ended(ending),
            () = calls.broke.notified() => News::Ended(self.explain(Failure::new(&link, "closed the connection")).await),
            () = calls.tools_changed.notified() => News::ToolsChanged,
        }
    }

    /// Closes the server's input, or its HTTP session, and gives it a moment to end.
    pub async fn close(mut self) {
        let closing = async {
            let _ = self.service.close().await;
            if let Some(process) = &mut self.process {
                process.ended().await;
            }
        };
        let _ = timeout(GRACE, closing).await;
    }
}
