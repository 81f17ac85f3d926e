//! What the host knows of one connection, and the order and limits under which its requests run.

use std::{
    collections::HashMap,
    ffi::OsString,
    path::{Path, PathBuf},
    sync::{Arc, OnceLock},
};

use parking_lot::Mutex;
use rookery_actors::{Outbox, Peer, Questions, Reply};
use rookery_config::{Config, ConfigError, Source};
use rookery_domain::{Recent, ThreadId};
use rookery_protocol::{
    attach::{Hello, Role},
    rpc::{self, Malformed, Message, RequestId},
};
use serde_json::{Map, Value};
use tokio::sync::{Semaphore, oneshot};

use crate::{account::Logins, host::Host, methods};

const MAX_REQUESTS_IN_FLIGHT: usize = 4096;
/// A longer request counts as several, so that those in flight hold 256 MiB at most.
const BYTES_PER_REQUEST: usize = 64 << 10;
/// How many requests may be building a large answer at once.
const MAX_READERS: usize = 16;

pub type ConfigMap = Arc<Map<String, Value>>;

pub struct Session {
    pub host: Arc<Host>,
    pub outbox: Arc<Outbox>,
    /// Set by `initialize`.
    pub peer: OnceLock<Arc<Peer>>,
    pub transfers: methods::Transfers,
    pub searches: methods::Searches,
    pub files: methods::Files,
    pub file_searches: methods::FileSearches,
    pub listed_skills: methods::ListedSkills,
    pub umask: Option<u32>,
    pub programs: methods::Programs,
    pub logins: Logins,
    pub mcp_logins: methods::McpLogins,
    pub questions: Questions,
    pub role: Option<Role>,
    pub codex_home: Option<PathBuf>,
    pub watches_board: std::sync::atomic::AtomicBool,
    cwd: PathBuf,
    config: Source,
    /// The `config` that this connection gave for each thread. It may hold keys, so it is not in the thread's log.
    thread_configs: Mutex<HashMap<ThreadId, ConfigMap>>,
    recent_configs: Recent<ConfigMap>,
    is_closed: tokio::sync::watch::Sender<bool>,
    in_flight: Arc<Semaphore>,
    readers: Arc<Semaphore>,
    /// For each thread, what closes when the latest request about it is answered.
    lanes: Mutex<HashMap<ThreadId, oneshot::Receiver<()>>>,
}

impl Session {
    pub fn new(host: Arc<Host>, hello: Hello) -> Result<Self, ConfigError> {
        let env: Vec<(OsString, OsString)> =
            hello.env.into_iter().map(|(name, value)| (name.into(), value.into())).collect();
        let path = |wanted| Some(PathBuf::from(&env.iter().find(|(name, it)| name == wanted && !it.is_empty())?.1));
        let codex_home = path("CODEX_HOME").or_else(|| Some(path("HOME")?.join(".codex")));
        let outbox = Arc::<Outbox>::default();
        Ok(Self {
            config: Source::new(host.home.0.clone(), env, hello.umask, &hello.overrides)?.without(hello.skipped),
            host,
            logins: Logins::default(),
            mcp_logins: methods::McpLogins::default(),
            questions: Questions::new(outbox.clone()),
            outbox,
            peer: OnceLock::new(),
            transfers: methods::Transfers::default(),
            searches: methods::Searches::default(),
            files: <_>::default(),
            file_searches: <_>::default(),
            listed_skills: <_>::default(),
            umask: hello.umask,
            programs: methods::Programs::default(),
            role: hello.role,
            codex_home,
            watches_board: false.into(),
            cwd: hello.cwd,
            thread_configs: Mutex::default(),
            recent_configs: Recent::new(),
            is_closed: <_>::default(),
            in_flight: Arc::new(Semaphore::new(MAX_REQUESTS_IN_FLIGHT)),
            readers: Arc::new(Semaphore::new(MAX_READERS)),
            lanes: Mutex::default(),
        })
    }

    pub fn receive(self: &Arc<Self>, line: &[u8]) {
        if line.trim_ascii().is_empty() {
            return;
        }
        match Message::parse(line) {
            Ok(Message::Request { id, method, params }) => {
                let reply = Reply::new(id, self.outbox.clone());
                if let Err(error) =
                    self.admit(line, &reply).and_then(|()| methods::route(self, &method, params, &reply))
                {
                    reply.fail(&error);
                }
            }
            Ok(Message::Response { id: RequestId::Integer(id), outcome }) => {
                if let Some(peer) = self.peer.get() {
                    self.host.agents.answer(peer, id, outcome.map(ToOwned::to_owned).map_err(ToString::to_string));
                }
            }
            Ok(Message::Response { id: RequestId::String(id), outcome }) => self.questions.answer(&id, outcome.ok()),
            Ok(Message::Notification { .. }) => {}
            Err(Malformed { id, error }) => self.outbox.push(rpc::error_line(id.as_ref(), &error)),
        }
    }

    fn admit(&self, line: &[u8], reply: &Reply) -> Result<(), rpc::Error> {
        let slots = self.in_flight.clone().try_acquire_many_owned(line.len().div_ceil(BYTES_PER_REQUEST) as u32);
        let message = "too many requests are in flight on this connection: try again when some are answered";
        reply.hold(slots.map_err(|_| rpc::Error::overloaded(message))?);
        Ok(())
    }

    /// Takes a place in the thread's lane. The result resolves when the requests ahead have been answered.
    pub fn line_up(&self, thread: ThreadId, reply: &Reply) -> Option<oneshot::Receiver<()>> {
        let next = reply.take_place();
        let mut lanes = self.lanes.lock();
        if lanes.len() == lanes.capacity() {
            lanes.retain(|_, lane| lane.try_recv() == Err(oneshot::error::TryRecvError::Empty));
            let in_use = lanes.len();
            lanes.reserve(in_use);
        }
        lanes.insert(thread, next)
    }

    /// Holds a request with a large answer back until the client has read the earlier ones.
    pub async fn wait_for_room(&self, reply: &Reply) {
        reply.hold(self.readers.clone().acquire_owned().await);
        self.outbox.room().await;
    }

    pub async fn finish_requests(&self) {
        self.programs.kill_all();
        let _ = self.in_flight.acquire_many(MAX_REQUESTS_IN_FLIGHT as u32).await;
    }

    pub fn close(&self) {
        if let Some(peer) = self.peer.get() {
            self.host.agents.disconnect(peer);
        }
        self.programs.kill_all();
        self.logins.pending.abandon();
        self.config.supply(None);
        self.questions.close();
        self.outbox.close();
        self.is_closed.send_replace(true);
    }

    pub async fn closed(&self) {
        let _ = self.is_closed.subscribe().wait_for(|is_closed| *is_closed).await;
    }

    pub fn client_name(&self) -> Option<&str> {
        self.peer.get().map(|peer| peer.name.as_str())
    }

    /// A relative path starts where the client was started.
    pub fn resolve(&self, path: &Path) -> PathBuf {
        self.cwd.join(path).components().collect()
    }

    pub fn source(&self) -> &Source {
        &self.config
    }

    /// Without any project's layers: see [`Config::for_thread`].
    pub fn config(&self, map: Option<&ConfigMap>) -> Result<Arc<Config>, rpc::Error> {
        self.config.load(map.map(Arc::as_ref)).map_err(rpc::Error::invalid)
    }

    pub fn thread_config(&self, thread: ThreadId) -> Option<ConfigMap> {
        self.thread_configs.lock().get(&thread).cloned()
    }

    pub fn set_thread_config(&self, thread: ThreadId, map: Option<ConfigMap>) {
        if let Some(map) = map {
            self.thread_configs.lock().insert(thread, self.recent_configs.share(map));
        }
    }
}
