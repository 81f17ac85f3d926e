//! The host's handle to all its threads.

use std::{
    path::PathBuf,
    sync::{Arc, Weak, atomic::Ordering},
    time::Duration,
};

use ractor::{Actor, ActorRef, SpawnErr};
use rookery_domain::{
    Opening, Origin, Seq, Settings, Summary, ThreadId,
    machine::{self, Decision, Prompts},
    policy::Answer,
};
use rookery_os::process::Sandbox;
use rookery_persistence::{Creation, History, Log, Result, Store};
use rookery_protocol::{SandboxKind, SchedulerStatus, Thread, ThreadNode, ThreadStatus, UnsubscribeStatus, rpc};
use rookery_tools::Tools;
use tokio::task::JoinHandle;

use crate::{
    Command, Fork, Open, Peer, Reply, Request,
    branching::{self, Stock},
    heartbeat::{self, Heartbeat},
    services::{Services, blocking, now},
    supervisor::{Start, Supervisor},
    thread::Message,
    views,
};

#[derive(Clone)]
pub struct Agents {
    services: Arc<Services>,
    supervisor: ActorRef<Start>,
}

/// The supervision tree at one moment.
pub struct Census {
    pub scheduler: SchedulerStatus,
    pub restarts: u64,
    pub threads: Vec<ThreadNode>,
}

impl Agents {
    /// `lives` is a folder for noting how long each host lived. The task ends if the supervisor ever does.
    pub async fn start(store: Store, tools: Tools, lives: PathBuf) -> Result<(Self, JoinHandle<()>), SpawnErr> {
        let services = Arc::new(Services::new(store, tools, Heartbeat { folder: lives, started: now() }));
        let (supervisor, task) = Actor::spawn(None, Supervisor(services.clone()), ()).await?;
        tokio::spawn(keep_beating(Arc::downgrade(&services)));
        Ok((Self { services, supervisor }, task))
    }

    pub fn store(&self) -> &Store {
        &self.services.store
    }

    pub fn sandbox(&self) -> SandboxKind {
        match self.services.tools.sandbox() {
            Sandbox::Namespaces => SandboxKind::Namespaces,
            Sandbox::Landlock => SandboxKind::Landlock,
            Sandbox::None => SandboxKind::None,
        }
    }

    pub fn log(&self, thread: ThreadId) -> Log {
        self.services.registry.get(thread).map_or_else(|| Log::stored(self.store(), thread), |it| it.log.clone())
    }

    pub fn status(&self, thread: ThreadId) -> ThreadStatus {
        self.services.registry.get(thread).map_or(ThreadStatus::NotLoaded, |loaded| loaded.feed.lock().status())
    }

    /// Reads without loading a thread, and returns when all that it may have seen is durable.
    pub async fn read<T: Send + 'static>(&self, read: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
        let result = self.services.read(read).await;
        self.store().settled().await?;
        result
    }

    /// Blocks.
    pub fn describe(&self, thread: ThreadId, include_turns: bool) -> Result<Thread> {
        let log = self.log(thread);
        let history = log.history()?;
        let mut described = views::thread(&log, log.summary()?, self.status(thread));
        views::add_history(&mut described, &history, include_turns)?;
        Ok(described)
    }

    /// Loads the thread if need be. It answers through the request's reply.
    pub fn submit(&self, thread: ThreadId, request: Request) {
        self.submit_to(Log::stored(self.store(), thread), request);
    }

    /// Stores a new thread, which [`open_new`](Self::open_new) then loads.
    pub async fn create(
        &self,
        origin: Origin,
        settings: Settings,
        prompts: Prompts,
        ephemeral: bool,
    ) -> Result<(Log, Creation), rpc::Error> {
        let facts = self.services.facts(None);
        let summary = Summary::new(ThreadId::generate(), origin, views::checked(settings)?, facts.now);
        self.store_new(summary.id, ephemeral, None, machine::start(summary, prompts, &facts)).await
    }

    /// Needs only the parent's log, so a running or a quarantined parent is not disturbed.
    pub async fn fork(&self, parent: ThreadId, fork: Fork) -> Result<(Log, Creation), rpc::Error> {
        let Fork { cut, origin, change, prompts, ephemeral } = fork;
        let log = self.log(parent);
        let ephemeral = ephemeral || log.is_ephemeral();
        let read = move || {
            let stock = Stock::read(&log, cut)?;
            let prompts = Prompts {
                instructions: prompts.instructions.or(stock.prompts.instructions.clone()),
                briefing: prompts.briefing.or(stock.prompts.briefing.clone()),
            };
            Ok((branching::news(&stock.history, &stock.state, prompts)?, stock.has_turns()?, stock))
        };
        let (prompts, has_turns, Stock { history, last, state, summary, .. }) = self.read(read).await?;
        let facts = self.services.facts(None);
        let settings = views::checked(summary.settings.changed(&change))?;
        let summary = Summary {
            name: summary.name,
            preview: summary.preview.filter(|_| has_turns),
            ..Summary::new(ThreadId::generate(), origin, settings, facts.now)
        };
        let id = summary.id;
        let decision = machine::branch(state, history.last(), Opening::Forked, summary, prompts, &facts);
        self.store_new(id, ephemeral, Some((history, last)), decision).await
    }

    async fn store_new(
        &self,
        thread: ThreadId,
        ephemeral: bool,
        base: Option<(History, Seq)>,
        decision: Decision,
    ) -> Result<(Log, Creation), rpc::Error> {
        let log = if ephemeral { Log::ephemeral(thread) } else { Log::stored(self.store(), thread) };
        Ok(match log.open(base, decision.records.into(), &decision.state).await? {
            Creation::Repeat(earlier) => (self.log(earlier), Creation::Repeat(earlier)),
            Creation::New => (log, Creation::New),
        })
    }

    pub fn open_new(&self, (log, creation): (Log, Creation), include_turns: bool, peer: Arc<Peer>, reply: Reply) {
        let open = Open { is_new: creation == Creation::New, include_turns, ..Open::default() };
        self.submit_to(log, Request { peer, reply, command: Command::Open(Box::new(open)) });
    }

    fn submit_to(&self, log: Log, request: Request) {
        if let Some(new) = self.services.enqueue(log, request) {
            // Without its supervisor the host is on its way out.
            let _ = self.supervisor.send_message(Start(new));
        }
    }

    /// Takes a client's answer to a request of the server's. Only the first answer to each counts.
    pub fn answer(&self, peer: &Peer, request: i64, answer: Answer) {
        if let Some(loaded) = peer.close_question(request).and_then(|thread| self.services.registry.get(thread)) {
            loaded.tell(Message::Answer { request, answer });
        }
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

    pub fn census(&self) -> Census {
        let mut threads: Vec<_> = self.services.registry.all().iter().map(|loaded| loaded.node()).collect();
        threads.sort_by_key(|node| node.thread_id);
        let restarts = self.services.restarts.load(Ordering::Relaxed);
        Census { scheduler: self.services.scheduler.status(), restarts, threads }
    }

    /// Once every client has gone, returns when the last turn is parked.
    pub async fn come_to_rest(&self) {
        while self.services.registry.all().iter().any(|loaded| loaded.quarantine().is_none()) {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
    }
}

async fn keep_beating(services: Weak<Services>) {
    loop {
        tokio::time::sleep(heartbeat::INTERVAL).await;
        let Some(services) = services.upgrade() else { return };
        if services.scheduler.running_turns() > 0
            && let Err(error) = blocking(move || services.heartbeat.beat()).await
        {
            tracing::warn!(%error, "cannot note that the host is alive");
        }
    }
}
