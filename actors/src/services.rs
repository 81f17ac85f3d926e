//! What all threads share.

use std::{
    panic,
    path::Path,
    sync::{Arc, OnceLock, atomic::AtomicU64},
    time::{Duration, SystemTime},
};

use ractor::ActorRef;
use rookery_domain::{Millis, machine::Facts};
use rookery_os::process::Sandbox;
use rookery_persistence::{Result, Store};
use rookery_providers::Providers;
use rookery_tools::Tools;
use tokio::sync::Semaphore;

use crate::{
    Peer, activity::Activity, comparison::Comparisons, files::Lanes, heartbeat::Heartbeat, loaded::Runner,
    registry::Registry, scheduler::Scheduler, supervisor::Start, transcripts::Transcripts,
};

/// Keeps a burst of requests from taking an OS thread each.
const READS_AT_ONCE: usize = 4;

pub struct Services {
    pub store: Store,
    pub tools: Tools,
    pub heartbeat: Heartbeat,
    pub kept: crate::kept::KeptThreads,
    pub ebb: crate::ebb::Ebb,
    pub tally: crate::tally::Tally,
    pub providers: Providers,
    pub scheduler: Scheduler,
    pub transcripts: Transcripts,
    pub registry: Registry,
    pub board: Arc<crate::board::Board>,
    pub comparisons: Comparisons,
    pub mcp: crate::mcp::McpServers,
    pub activity: Arc<Activity>,
    pub lanes: Lanes,
    pub supervisor: OnceLock<ActorRef<Start>>,
    pub nobody: Arc<Peer>,
    pub restarts: AtomicU64,
    readers: Semaphore,
}

impl Services {
    pub fn new(store: Store, tools: Tools, heartbeat: Heartbeat) -> Self {
        Self {
            mcp: crate::mcp::McpServers::new(tools.home()),
            kept: crate::kept::KeptThreads(heartbeat.folder.with_file_name("kept")),
            ebb: <_>::default(),
            tally: <_>::default(),
            store,
            tools,
            heartbeat,
            providers: Providers::default(),
            scheduler: Scheduler::default(),
            transcripts: Transcripts::default(),
            registry: Registry::default(),
            board: <_>::default(),
            comparisons: Comparisons::default(),
            activity: Arc::default(),
            lanes: Lanes::default(),
            supervisor: OnceLock::new(),
            nobody: Arc::new(Peer::nobody()),
            restarts: AtomicU64::new(0),
            readers: Semaphore::new(READS_AT_ONCE),
        }
    }

    pub fn supervise(&self, start: Start) {
        // Without its supervisor the host is on its way out.
        let _ = self.supervisor.get().map(|supervisor| supervisor.send_message(start));
    }

    /// Reads off the runtime's threads. Only a thread's own actor knows that all it finds in its log is durable.
    pub async fn read<T: Send + 'static>(&self, read: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
        let _reader = self.readers.acquire().await;
        blocking(read).await
    }

    /// For anyone but the log's own actor: returns when all that it may have seen is durable.
    pub async fn read_settled<T: Send + 'static>(
        &self,
        read: impl FnOnce() -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let result = self.read(read).await;
        self.store.settled().await?;
        result
    }

    pub fn facts<'a>(&self, runner: Option<&'a Runner>) -> Facts<'a> {
        let access = runner.and_then(|runner| runner.access.as_ref().ok());
        Facts {
            now: now(),
            // A turn without a runner plans no command.
            shell: access.map_or(Path::new(""), |access| &access.environment.shell),
            can_sandbox: self.tools.sandbox() != Sandbox::None,
            rules: runner.map_or(&[], |runner| &runner.rules),
            continue_within: runner.map_or(Duration::MAX, |runner| runner.config.continue_within()),
            caps: <_>::default(),
            context_window: (access.zip(runner))
                .and_then(|(access, runner)| self.providers.context_window(&access.endpoint, &runner.model)),
            compact_at: runner.and_then(|runner| runner.config.spending.compact_at),
            keeps_checkpoints: runner.is_some_and(|runner| runner.keeps_checkpoints),
            delegating: runner.and_then(|runner| runner.delegating),
        }
    }
}

/// A panic in `work` becomes the caller's own, so that its supervisor hears of it.
pub async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    match tokio::task::spawn_blocking(work).await.map_err(tokio::task::JoinError::try_into_panic) {
        Ok(result) => result,
        Err(Ok(payload)) => panic::resume_unwind(payload),
        // The runtime is shutting down.
        Err(Err(_)) => std::future::pending().await,
    }
}

pub fn now() -> Millis {
    millis(SystemTime::now())
}

pub fn millis(time: SystemTime) -> Millis {
    time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_millis() as Millis
}
