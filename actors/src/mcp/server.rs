//! What is known of one server. It outlives the actors that run it, one after another.

use std::{
    collections::HashMap,
    mem,
    sync::{Arc, Weak},
    time::Duration,
};

use rookery_domain::{ThreadId, mcp::Link};
use rookery_protocol::{
    McpFailureReason, McpRuntimeStatus, McpServerNode, McpStartupNotification, McpStartupState, Notification,
};
use rookery_tools::mcp::{Failure, Listing, Session};
use tokio::{
    sync::{Mutex, oneshot, watch},
    time::Instant,
};

use crate::{loaded::Loaded, supervisor::BACKOFF_MS};

pub struct Server {
    pub(super) link: Arc<Link>,
    owner: Option<ThreadId>,
    pub(super) state: watch::Sender<State>,
    /// Held by its actor, so that a process has gone before the next one starts.
    pub(super) seat: Mutex<()>,
}

/// Counts a server's starts and stops. What an actor reports of an earlier life changes nothing.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Life(u64);

pub(super) struct State {
    pub life: Life,
    pub phase: Phase,
    pub listing: Option<Arc<Listing>>,
    /// When the list is to be asked for again, unless the server is running then.
    pub fresh_until: Instant,
    pub leases: usize,
    pub last_used: Instant,
    /// Crashes since it was last used.
    pub streak: usize,
    restarts: u32,
    last_failure: Option<String>,
    /// The threads to tell how the start ends.
    audience: HashMap<ThreadId, Weak<Loaded>>,
}

#[derive(Clone)]
pub(super) enum Phase {
    Stopped,
    Starting,
    Running(Arc<Running>),
    Failed(Failure, Instant),
}

/// The server is closed when the last holder lets go, so stopping it cuts off no call.
pub(super) struct Running {
    pub session: Session,
    pub life: Life,
    pub _holding: oneshot::Sender<()>,
}

impl State {
    fn begin_life(&mut self, phase: Phase) -> Life {
        (self.life, self.phase) = (Life(self.life.0 + 1), phase);
        self.life
    }
}

impl Server {
    pub(super) fn new(link: Link, owner: Option<ThreadId>) -> Self {
        let state = State {
            life: Life(0),
            phase: Phase::Stopped,
            listing: None,
            fresh_until: Instant::now(),
            leases: 0,
            last_used: Instant::now(),
            streak: 0,
            restarts: 0,
            last_failure: None,
            audience: HashMap::new(),
        };
        Self { link: Arc::new(link), owner, state: watch::Sender::new(state), seat: Mutex::new(()) }
    }

    pub(super) fn change<T>(&self, change: impl FnOnce(&mut State) -> T) -> T {
        let mut result = None;
        self.state.send_modify(|state| result = Some(change(state)));
        result.expect("the change was made")
    }

    /// Returns the life that needs an actor, unless it has one or failed less than `respite` ago.
    pub(super) fn want(&self, respite: Duration, asker: Option<&Arc<Loaded>>) -> Option<Life> {
        let (life, news) = self.change(|state| {
            let life = match &state.phase {
                Phase::Running(_) => return (None, None),
                Phase::Failed(_, since) if since.elapsed() < respite => return (None, Some(state.phase.clone())),
                Phase::Starting => None,
                Phase::Stopped | Phase::Failed(..) => Some(state.begin_life(Phase::Starting)),
            };
            state.last_used = Instant::now();
            let is_new = asker.is_some_and(|it| state.audience.insert(it.id(), Arc::downgrade(it)).is_none());
            (life, is_new.then_some(Phase::Starting))
        });
        asker.zip(news).into_iter().for_each(|(thread, phase)| self.tell(thread, &phase));
        life
    }

    /// Ends the start of `life`.
    pub(super) fn settle(&self, life: Life, phase: Phase) {
        let audience = self.change(|state| {
            if state.life != life {
                return HashMap::new();
            }
            if let Phase::Failed(failure, _) = &phase {
                state.last_failure = Some(failure.message.clone());
            }
            (state.phase, state.last_used) = (phase.clone(), Instant::now());
            mem::take(&mut state.audience)
        });
        audience.values().filter_map(Weak::upgrade).for_each(|thread| self.tell(&thread, &phase));
    }

    /// Stops it once its calls have ended. The next use starts it again.
    pub(super) fn retire(&self) {
        let audience = self.change(|state| {
            state.begin_life(Phase::Stopped);
            mem::take(&mut state.audience)
        });
        audience.values().filter_map(Weak::upgrade).for_each(|thread| self.tell(&thread, &Phase::Stopped));
    }

    /// Returns when to start which life, unless `life` is over already or the server keeps crashing.
    pub fn crashed(&self, life: Life, message: String) -> Option<(Duration, Life)> {
        let restart = self.change(|state| {
            state.last_failure = Some(message.clone());
            let wait = BACKOFF_MS.get(state.streak).filter(|_| state.life == life)?;
            (state.streak, state.restarts) = (state.streak + 1, state.restarts + 1);
            Some((Duration::from_millis(*wait), state.begin_life(Phase::Starting)))
        });
        tracing::warn!(server = self.link.name, restarts = restart.is_some(), "an MCP server failed");
        self.settle(life, Phase::Failed(Failure { message, needs_login: false }, Instant::now()));
        restart
    }

    pub(super) fn node(&self) -> McpServerNode {
        let state = self.state.borrow();
        McpServerNode {
            name: self.link.name.clone(),
            thread_id: self.owner,
            status: match &state.phase {
                Phase::Stopped => McpRuntimeStatus::NotStarted,
                Phase::Starting => McpRuntimeStatus::Starting,
                Phase::Running(_) => McpRuntimeStatus::Connected,
                Phase::Failed(failure, _) if failure.needs_login => McpRuntimeStatus::AuthenticationRequired,
                Phase::Failed(..) => McpRuntimeStatus::Failed,
            },
            calls: state.leases,
            restarts: state.restarts,
            last_failure: state.last_failure.clone(),
        }
    }

    fn tell(&self, thread: &Loaded, phase: &Phase) {
        match phase {
            Phase::Stopped => announce(thread, &self.link.name, McpStartupState::Cancelled, None),
            Phase::Starting => announce(thread, &self.link.name, McpStartupState::Starting, None),
            Phase::Running(_) => announce(thread, &self.link.name, McpStartupState::Ready, None),
            Phase::Failed(failure, _) => announce(thread, &self.link.name, McpStartupState::Failed, Some(failure)),
        }
    }
}

pub(super) fn announce(thread: &Loaded, name: &str, status: McpStartupState, failure: Option<&Failure>) {
    thread.feed.lock().notify(&Notification::McpStartup(McpStartupNotification {
        thread_id: Some(thread.id()),
        name: name.to_owned(),
        status,
        error: failure.map(ToString::to_string),
        failure_reason: failure.filter(|it| it.needs_login).map(|_| McpFailureReason::ReauthenticationRequired),
    }));
}
