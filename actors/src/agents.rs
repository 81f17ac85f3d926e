//! The host's handle to all its threads.

use std::{
    path::PathBuf,
    sync::{Arc, atomic::Ordering},
    time::Duration,
};

use ractor::{Actor, SpawnErr};
use rookery_domain::{ComparisonId, ThreadId};
use rookery_os::process::Sandbox;
use rookery_persistence::{Log, Result, Store};
use rookery_protocol::{
    Comparison, ComparisonNode, SandboxKind, SchedulerStatus, Thread, ThreadNode, ThreadStatus, UnsubscribeStatus,
};
use rookery_providers::Providers;
use rookery_tools::Tools;
use tokio::{task::JoinHandle, time::sleep};

use crate::{
    Caller, Command, ComparisonCommand, Made, Open, Peer, Reply, Request, comparison,
    feed::ClientAnswer,
    heartbeat::{self, Heartbeat},
    services::{Services, now},
    supervisor::Supervisor,
    thread::Message,
    views,
};

#[derive(Clone)]
pub struct Agents {
    pub(crate) services: Arc<Services>,
}

/// The supervision tree at one moment.
pub struct Census {
    pub scheduler: SchedulerStatus,
    pub restarts: u64,
    pub totals: rookery_protocol::Totals,
    pub threads: Vec<ThreadNode>,
    pub comparisons: Vec<ComparisonNode>,
    pub mcp_servers: Vec<rookery_protocol::McpServerNode>,
}

impl Agents {
    /// `lives` is a folder for noting how long each host lived. The task ends if the supervisor ever does.
    pub async fn start(store: Store, tools: Tools, lives: PathBuf) -> Result<(Self, JoinHandle<()>), SpawnErr> {
        let services = Arc::new(Services::new(store, tools, Heartbeat { folder: lives, started: now() }));
        let (supervisor, task) = Actor::spawn(None, Supervisor(services.clone()), ()).await?;
        tokio::spawn(heartbeat::keep_beating(Arc::downgrade(&services)));
        let _ = services.supervisor.set(supervisor);
        Ok((Self { services }, task))
    }

    pub fn store(&self) -> &Store {
        &self.services.store
    }

    pub fn providers(&self) -> &Providers {
        &self.services.providers
    }

    pub fn tools(&self) -> &Tools {
        &self.services.tools
    }

    pub fn sandbox(&self) -> SandboxKind {
        match self.services.tools.sandbox() {
            Sandbox::Namespaces => SandboxKind::Namespaces,
            Sandbox::Landlock => SandboxKind::Landlock,
            Sandbox::Seatbelt => SandboxKind::Seatbelt,
            Sandbox::None => SandboxKind::None,
        }
    }

    pub fn log(&self, thread: ThreadId) -> Log {
        self.services.log(thread)
    }

    pub fn status(&self, thread: ThreadId) -> ThreadStatus {
        self.services.status(thread)
    }

    /// Reads without loading a thread, and returns when all that it may have seen is durable.
    pub async fn read<T: Send + 'static>(&self, read: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
        self.services.read_settled(read).await
    }

    /// Blocks.
    pub fn describe(&self, thread: ThreadId, include_turns: bool) -> Result<Thread> {
        let log = self.log(thread);
        let history = log.history()?;
        let mut described = views::thread(&log, views::summary(&log)?, self.status(thread));
        views::add_history(&mut described, &history, include_turns)?;
        Ok(described)
    }

    /// Loads the thread if need be. It answers through the request's reply.
    pub fn submit(&self, thread: ThreadId, request: Request) {
        self.services.submit(Log::stored(self.store(), thread), request);
    }

    pub fn open_new(&self, Made { log, is_new, notes }: Made, open: Open, caller: Caller) {
        let open = Open { is_new, notes, ..open };
        self.services.submit(log, Request { caller, command: Command::Open(Box::new(open)) });
    }

    pub fn submit_to_comparison(&self, id: ComparisonId, command: ComparisonCommand, reply: Reply) {
        self.services.submit_to_comparison(id, command, reply);
    }

    /// The comparison whose log has this id. Blocks.
    pub fn describe_comparison(&self, stream: ThreadId) -> Result<Comparison> {
        Ok(comparison::describe(self.store(), &comparison::read(self.store(), stream)?))
    }

    /// Takes a client's answer to a request of the server's. Only the first answer to each counts.
    pub fn answer(&self, peer: &Peer, request: i64, answer: ClientAnswer) {
        let Some(loaded) = peer.close_question(request).and_then(|it| self.services.registry.get(it)) else { return };
        let for_thread = loaded.feed.lock().pass_on(request, answer);
        for_thread.into_iter().for_each(|answer| loaded.tell(Message::Answer { request, answer }));
    }

    /// `answer` is called before the client can hear that the thread has closed.
    pub fn unsubscribe(&self, thread: ThreadId, peer: &Arc<Peer>, answer: impl FnOnce(UnsubscribeStatus)) {
        let Some(loaded) = self.services.registry.get(thread) else { return answer(UnsubscribeStatus::NotLoaded) };
        {
            let mut feed = loaded.feed.lock();
            answer(if feed.unsubscribe(peer) {
                UnsubscribeStatus::Unsubscribed
            } else {
                UnsubscribeStatus::NotSubscribed
            });
        }
        loaded.tell(Message::Wake);
    }

    /// Turns that nobody else follows are parked.
    pub fn disconnect(&self, peer: &Arc<Peer>) {
        for loaded in peer.go().filter_map(|thread| self.services.registry.get(thread)) {
            loaded.feed.lock().disconnect(peer);
            loaded.tell(Message::Wake);
        }
    }

    pub fn rate_limits(&self, endpoint: &rookery_domain::Endpoint) -> rookery_protocol::RateLimitSnapshot {
        self.services.scheduler.rate_limits(endpoint)
    }

    pub fn census(&self) -> Census {
        let mut threads: Vec<_> = self.services.registry.all().iter().map(|loaded| loaded.node()).collect();
        threads.sort_by_key(|node| node.thread_id);
        let restarts = self.services.restarts.load(Ordering::Relaxed);
        Census {
            scheduler: self.services.scheduler.status(),
            restarts,
            totals: self.services.tally.totals(),
            threads,
            comparisons: self.services.comparisons.nodes(),
            mcp_servers: self.services.mcp.nodes(),
        }
    }

    /// Once every client has gone, returns when the last turn is parked.
    pub async fn come_to_rest(&self) {
        while self.services.registry.all().iter().any(|loaded| loaded.quarantine().is_none()) {
            sleep(Duration::from_millis(5)).await;
        }
    }
}
