//! A server as one thread, or one connection, has configured it.

use std::{ops::Deref, sync::Arc, time::Duration};

use rookery_config::{Config, McpEntry};
use rookery_domain::{
    Settings, ThreadId,
    mcp::{Remote, Terms},
};
use rookery_protocol::{McpAuthStatus, McpRuntimeStatus};
use rookery_tools::mcp::{Failure, Listing, Login, Session};
use tokio::time::Instant;

use super::{
    Server,
    actor::route,
    server::{Phase, Running},
};
use crate::{
    Agents,
    loaded::Loaded,
    services::{Services, blocking},
    supervisor::Start,
};

/// For this long after a failed start, only a call tries again.
const RESPITE: Duration = Duration::from_secs(5);

pub struct McpServer {
    services: Arc<Services>,
    server: Arc<Server>,
    thread: Option<ThreadId>,
    pub terms: Arc<Terms>,
}

/// Keeps a server running.
pub struct Lease {
    running: Arc<Running>,
    _usage: Usage,
}

struct Usage(Arc<Server>);

impl Services {
    /// The one called `name` in `config`, for work under `settings`. The error is for the user.
    pub fn mcp_server(
        self: &Arc<Self>,
        config: &Config,
        name: &str,
        (settings, thread): (&Settings, Option<ThreadId>),
    ) -> Result<McpServer, String> {
        let entry = config.mcp_servers.iter().find(|entry| entry.name == name);
        let McpEntry { enabled, server, .. } = entry.ok_or_else(|| format!("there is no MCP server `{name:.100}`"))?;
        if !enabled {
            return Err(format!("the MCP server `{name:.100}` is disabled"));
        }
        let (link, terms) = server.as_ref().map_err(ToString::to_string)?;
        let elsewhere = (!config.trusts(&settings.clone().in_project().cwd)).then_some(&*self.mcp.neutral_folder);
        let server = self.mcp.get(link.in_folder(&settings.cwd, elsewhere), thread.filter(|_| terms.per_thread));
        Ok(McpServer { services: self.clone(), server, thread, terms: terms.clone() })
    }
}

impl Agents {
    pub fn mcp_server(
        &self,
        config: &Config,
        name: &str,
        at: (&Settings, Option<ThreadId>),
    ) -> Result<McpServer, String> {
        self.services.mcp_server(config, name, at)
    }

    /// Shared servers stop when their calls have ended. One that a thread has to itself keeps its state.
    pub fn reload_mcp_servers(&self) {
        for server in self.services.mcp.all() {
            server.change(|state| state.fresh_until = Instant::now());
            let node = server.node();
            if node.thread_id.is_none() || node.status != McpRuntimeStatus::Connected {
                server.retire();
            }
        }
    }
}

impl McpServer {
    /// Starts the server if need be, and replaces one that hangs.
    pub async fn lease(&self) -> Result<Lease, Failure> {
        let (usage, link) = (Usage::begin(&self.server), &self.server.link);
        self.wake(Duration::ZERO);
        loop {
            let running = self.started().await?;
            if running.session.is_sound().await {
                return Ok(Lease { running, _usage: usage });
            }
            let failure = Failure::new(link, "stopped answering");
            if let Some((_, life)) = self.server.crashed(running.life, failure.message) {
                self.services.supervise(Start::McpServer(self.server.clone(), life));
            }
        }
    }

    /// Finds its list of tools. Returns whether the server is being asked, for want of a list or of a fresh one.
    pub async fn prepare(&self) -> bool {
        if self.listing().is_none() {
            let cache = self.services.tools.mcp_cache(self.server.link.clone());
            if let Some((listing, fresh_for)) = blocking(move || cache.load()).await {
                self.server.change(|state| {
                    if state.listing.is_none() {
                        (state.listing, state.fresh_until) = (Some(listing), Instant::now() + fresh_for);
                    }
                });
            }
        }
        let is_due = self.listing().is_none() || self.server.state.borrow().fresh_until <= Instant::now();
        if is_due {
            self.wake(RESPITE);
        }
        is_due
    }

    /// Waits for the start that is under way.
    pub async fn ready(&self) -> Result<(), Failure> {
        self.started().await.map(drop)
    }

    pub fn listing(&self) -> Option<Arc<Listing>> {
        self.server.state.borrow().listing.clone()
    }

    pub fn status(&self) -> McpRuntimeStatus {
        self.server.node().status
    }

    pub fn remote(&self) -> Option<&Remote> {
        self.server.link.remote()
    }

    pub async fn auth_status(&self) -> McpAuthStatus {
        match self.remote() {
            Some(remote) if remote.has_token() => McpAuthStatus::BearerToken,
            _ if self.status() == McpRuntimeStatus::AuthenticationRequired => McpAuthStatus::NotLoggedIn,
            Some(remote) if self.services.mcp.logins.has(remote).await => McpAuthStatus::OAuth,
            _ => McpAuthStatus::Unsupported,
        }
    }

    pub async fn begin_login(&self, redirect: &str, scopes: Option<Vec<String>>) -> Result<Login, Failure> {
        let (link, remote) = (&self.server.link, self.remote_for_login()?);
        if remote.has_token() {
            return Err(Failure::new(link, "has a token in its settings, which takes the place of a login"));
        }
        self.services.mcp.logins.begin((link, remote), route(link, remote).await?, redirect, scopes).await
    }

    /// Returns whether there was a login.
    pub async fn log_out(&self) -> Result<bool, String> {
        let remote = self.remote_for_login().map_err(|failure| failure.message)?;
        self.services.mcp.logins.forget(remote).await.inspect(|_| self.login_changed())
    }

    /// Every connection to its address is made anew, since another user may have other tools.
    pub fn login_changed(&self) {
        let address = |server: &Server| server.link.remote().map(|remote| remote.url.clone());
        for server in self.services.mcp.all().iter().filter(|other| address(other) == address(&self.server)) {
            server.change(|state| state.fresh_until = Instant::now());
            server.retire();
        }
    }

    fn remote_for_login(&self) -> Result<&Remote, Failure> {
        self.remote().ok_or_else(|| Failure::new(&self.server.link, "is a program, and has no login"))
    }

    async fn started(&self) -> Result<Arc<Running>, Failure> {
        let mut states = self.server.state.subscribe();
        loop {
            let phase = states.borrow_and_update().phase.clone();
            match phase {
                Phase::Running(running) => return Ok(running),
                Phase::Failed(failure, _) => return Err(failure),
                Phase::Stopped => self.wake(Duration::ZERO),
                Phase::Starting => drop(states.changed().await),
            }
        }
    }

    fn wake(&self, respite: Duration) {
        let asker: Option<Arc<Loaded>> = self.thread.and_then(|thread| self.services.registry.get(thread));
        if let Some(life) = self.server.want(respite, asker.as_ref()) {
            self.services.supervise(Start::McpServer(self.server.clone(), life));
        }
    }
}

impl Usage {
    fn begin(server: &Arc<Server>) -> Self {
        server.change(|state| (state.leases, state.streak) = (state.leases + 1, 0));
        Self(server.clone())
    }
}

impl Drop for Usage {
    fn drop(&mut self) {
        self.0.change(|state| (state.leases, state.last_used) = (state.leases - 1, Instant::now()));
    }
}

impl Deref for Lease {
    type Target = Session;

    fn deref(&self) -> &Session {
        &self.running.session
    }
}
