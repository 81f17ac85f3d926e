//! The one process that owns a home's store and runs all its agents.

mod greeting;
mod logs;
mod tenure;

use std::{
    fs, io,
    sync::Arc,
    thread,
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use rookery_actors::{Agents, Peer};
use rookery_importer::Shelves;
use rookery_os::{daemon, files, inherited, memory, signals::StopSignals, socket::Listener};
use rookery_persistence::Store;
use rookery_protocol::{
    Notification, VERSION, WarningNotification,
    attach::{Role, socket_path},
};
use rookery_tools::Tools;
use tokio::{
    sync::Notify,
    task::JoinSet,
    time::{sleep, timeout},
};

use self::tenure::Tenure;
use crate::{cli::Outcome, connection::Session, home::Home};

/// Scripts attach once for each turn, and should find the host still there.
const LINGER: Duration = Duration::from_secs(2);
/// How long parking the turns, and then closing the store, may each take. Cutting either off loses nothing.
const GRACE: Duration = Duration::from_secs(5);
const OUTAGE_CHECK: Duration = Duration::from_secs(1);

pub struct Host {
    pub home: Home,
    pub agents: Agents,
    pub started: Instant,
    /// Held while a thread is imported.
    pub importing: Arc<tokio::sync::Mutex<()>>,
    pub shelves: Shelves,
    /// Absent once the host is leaving.
    sessions: Mutex<Option<Vec<Arc<Session>>>>,
    superseded: Notify,
}

/// Until the host listens, an error reaches the process that started it, through stderr.
pub fn run(home: Home) -> Outcome<()> {
    daemon::detach()?;
    memory::return_large_blocks();
    let in_home = |cause: io::Error| format!("cannot use the home {}: {cause}", home.0.display());
    let Some(tenure) = Tenure::take(&home).map_err(in_home)? else { return Ok(()) };
    logs::start(&home.logs()).map_err(in_home)?;
    let paths = home.for_tools();
    files::create_private_folder(&paths.journals).map_err(in_home)?;
    let opening_tools = thread::spawn(move || Tools::open(paths));
    let store = Store::open(&home.store())?;
    let tools = opening_tools.join().map_err(|_| "setting up the tools failed")?;

    // One thread runs the actors: they only route, and all that is slow goes to the blocking pool. Passing each
    // delta between threads would cost more than the delta.
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let outcome = runtime.block_on(async {
        tokio::select! {
            outcome = serve(home, &tenure, store, tools) => outcome,
            never = tenure.watch() => never,
        }
    });
    runtime.shutdown_timeout(GRACE);
    outcome
}

async fn serve(home: Home, tenure: &Tenure, store: Store, tools: Tools) -> Outcome<()> {
    tenure.exit_if_lost();
    let socket = socket_path(&home.0);
    let listener =
        Listener::bind(&socket).map_err(|cause| format!("cannot listen at {}: {cause}", socket.display()))?;
    let mut signals = StopSignals::listen()?;
    let (agents, mut supervisor) = Agents::start(store.clone(), tools, home.lives()).await?;
    tracing::info!(version = VERSION, pid = std::process::id(), sandbox = ?agents.sandbox(), "the host started");
    if inherited::is_restricted() {
        tracing::warn!(
            "its starter's low priority or hard resource limits cannot be lifted, and hold for all commands"
        );
    }
    daemon::report_ready()?;

    let sessions = Mutex::new(Some(Vec::new()));
    let (started, importing, shelves) = (Instant::now(), Arc::default(), Shelves::default());
    let host = Arc::new(Host { home, agents, started, importing, shelves, sessions, superseded: Notify::new() });
    tokio::spawn(report_outages(host.clone()));
    let mut connections = JoinSet::new();
    let reason = loop {
        tokio::select! {
            accepted = listener.accept() => match accepted {
                Ok(stream) => drop(connections.spawn(greeting::welcome(host.clone(), stream))),
                Err(error) => {
                    tracing::warn!(%error, "cannot accept a connection");
                    sleep(Duration::from_millis(100)).await;
                }
            },
            Some(_) = connections.join_next() => {}
            () = sleep(LINGER), if connections.is_empty() => break "its last client has gone",
            () = host.superseded.notified() => break "a newer or less restricted host takes over",
            _ = signals.next() => break "a signal",
            _ = &mut supervisor => break "its supervisor died",
        }
    };

    tenure.exit_if_lost();
    tracing::info!(reason, "the host stops");
    let _ = fs::remove_file(socket);
    drop(listener);
    connections.shutdown().await;
    let _ = timeout(GRACE, host.agents.come_to_rest()).await;
    let _ = timeout(GRACE, host.agents.providers().finish_renewal()).await;
    tenure.exit_if_lost();
    let _ = timeout(GRACE, store.close()).await;
    Ok(())
}

/// A commit that has met a failing disk gets no answer until it is done again, so its client learns why from here.
async fn report_outages(host: Arc<Host>) {
    let mut was_down = false;
    loop {
        sleep(OUTAGE_CHECK).await;
        let outage = host.agents.store().settled().await.err();
        if let Some(error) = outage.as_ref().filter(|_| !was_down) {
            let message = format!("All turns wait, and go on when they can: {error}");
            let warning = Notification::Warning(WarningNotification { thread_id: None, message });
            host.sessions().iter().filter_map(|session| session.peer.get()).for_each(|peer| peer.notify(&warning));
        }
        was_down = outage.is_some();
    }
}

impl Host {
    pub fn sessions(&self) -> Vec<Arc<Session>> {
        self.sessions.lock().clone().unwrap_or_default()
    }

    pub fn keeper(&self, id: uuid::Uuid) -> Option<Arc<Peer>> {
        let sessions = self.sessions.lock();
        sessions.iter().flatten().find(|session| session.role == Some(Role::Keeper(id)))?.peer.get().cloned()
    }
}
