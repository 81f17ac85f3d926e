//! A scripted model for the demo, the tests and the benchmarks.
//!
//! It streams Responses, Chat Completions and Messages on loopback. A reply depends only on the request's history: the
//! newest user message that has a script names the steps, and each response whose calls were answered since then moves
//! on by one. So a request that is sent again, even after a crash, gets the same answer.

mod api;
mod chat;
mod history;
mod messages;
mod reply;
mod server;
mod step;

use std::{
    collections::{HashMap, HashSet, VecDeque},
    io,
    net::{Ipv4Addr, SocketAddr},
    num::NonZeroUsize,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
    time::Instant,
};

use parking_lot::Mutex;
pub use step::{Fault, Step, script};
use tokio::{net::TcpSocket, sync::watch, task::AbortHandle};

/// Thousands of agents may connect at once.
const BACKLOG: u32 = 8192;

/// A running model. Dropping it closes its port and its connections.
pub struct ScriptedModel {
    address: SocketAddr,
    state: Arc<State>,
    server: AbortHandle,
}

/// A request as the model received it.
#[derive(Debug, Clone)]
pub struct Request {
    pub body: serde_json::Value,
    pub authorization: Option<String>,
    /// The `x-api-key` header.
    pub api_key: Option<String>,
}

type Improviser = Box<dyn Fn(&serde_json::Value) -> Option<Step> + Send>;

#[derive(Default)]
struct State {
    improviser: Mutex<Option<Improviser>>,
    taught: Mutex<HashMap<String, Vec<Step>>>,
    /// How often each step that has faults was asked for, by its prompt and its position.
    attempts: Mutex<HashMap<(String, usize), usize>>,
    pages: Mutex<HashMap<String, serde_json::Value>>,
    recorded: Mutex<Option<Vec<Request>>>,
    received: watch::Sender<usize>,
    open_gates: watch::Sender<HashSet<String>>,
    connections: AtomicUsize,
    /// How many requests it takes in any second, and when it took the latest.
    rate_limit: Mutex<Option<(NonZeroUsize, VecDeque<Instant>)>>,
}

impl ScriptedModel {
    pub async fn start() -> io::Result<Self> {
        let socket = TcpSocket::new_v4()?;
        socket.bind((Ipv4Addr::LOCALHOST, 0).into())?;
        let listener = socket.listen(BACKLOG)?;
        let address = listener.local_addr()?;
        let state = Arc::new(State::default());
        let server = tokio::spawn(server::serve(listener, state.clone())).abort_handle();
        Ok(Self { address, state, server })
    }

    pub fn base_url(&self) -> String {
        format!("http://{}/v1", self.address)
    }

    /// From now on, a user message with exactly this text plays these steps.
    pub fn teach(&self, prompt: &str, steps: Vec<Step>) {
        self.state.taught.lock().insert(prompt.to_owned(), steps);
    }

    /// From now on, scripts are ignored, and `answer` is given the body of each valid request. It may refuse it.
    pub fn improvise(&self, answer: impl Fn(&serde_json::Value) -> Option<Step> + Send + 'static) {
        *self.state.improviser.lock() = Some(Box::new(answer));
    }

    /// From now on, a GET of this path, such as `/v1/models`, is answered with this JSON.
    pub fn publish(&self, path: &str, page: serde_json::Value) {
        self.state.pages.lock().insert(path.to_owned(), page);
    }

    /// From now on, refuses each request that would be one more than this in a second.
    pub fn limit_rate(&self, per_second: NonZeroUsize) {
        *self.state.rate_limit.lock() = Some((per_second, VecDeque::new()));
    }

    /// Starts to keep requests.
    pub fn record(&self) {
        self.state.recorded.lock().get_or_insert_default();
    }

    /// The requests since [`record`](Self::record), oldest first.
    pub fn requests(&self) -> Vec<Request> {
        self.state.recorded.lock().clone().unwrap_or_default()
    }

    /// Returns once `count` requests have arrived since the start, recorded or not.
    pub async fn wait_for_requests(&self, count: usize) {
        // The sender lives as long as `self`, so the wait cannot fail.
        let _ = self.state.received.subscribe().wait_for(|received| *received >= count).await;
    }

    /// How many connections were accepted so far.
    pub fn connections(&self) -> usize {
        self.state.connections.load(Ordering::Relaxed)
    }

    /// Lets the steps that are [`gated`](Step::gated) on `name` go on, now and later.
    pub fn open_gate(&self, name: &str) {
        self.state.open_gates.send_if_modified(|gates| gates.insert(name.to_owned()));
    }
}

impl Drop for ScriptedModel {
    fn drop(&mut self) {
        self.server.abort();
    }
}
