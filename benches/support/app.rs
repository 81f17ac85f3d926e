//! A client that uses none of Rookery's extensions, and follows its own turns.

use std::{any::Any, collections::HashMap, sync::Arc, time::Duration};

use parking_lot::Mutex;
use rookery_client::{Client, ClientError};
use rookery_protocol::rpc;
use serde_json::{Value, json};
use tokio::{
    io::{AsyncRead, AsyncWrite},
    sync::watch,
    task::AbortHandle,
    time::{sleep, timeout},
};

use super::Outcome;

/// A server that takes longer for anything counts as stuck.
const PATIENCE: Duration = Duration::from_secs(120);
const OVERLOAD_PAUSE: Duration = Duration::from_millis(50);

type Turns = Arc<Mutex<HashMap<String, watch::Sender<Progress>>>>;

pub struct App {
    client: Arc<Client>,
    turns: Turns,
    listening: AbortHandle,
    _transport: Box<dyn Any>,
}

pub struct Turn {
    pub thread: String,
    id: String,
    progress: watch::Receiver<Progress>,
    turns: Turns,
}

#[derive(Default, Clone)]
pub struct Progress {
    /// The bytes of the agent's deltas, however they were merged.
    pub streamed: usize,
    /// Those that have completed.
    pub items: Vec<Value>,
    /// The last, even if the turn went on.
    pub errors: Vec<Value>,
    pub status: Option<Value>,
}

impl App {
    /// `transport` is dropped with the app.
    pub async fn over(
        reader: impl AsyncRead + Send + Unpin + 'static,
        writer: impl AsyncWrite + Send + Unpin + 'static,
        transport: impl Any,
    ) -> Outcome<Self> {
        let (client, turns) = (Arc::new(Client::new(reader, writer)), Turns::default());
        let listening = tokio::spawn(listen(client.clone(), turns.clone())).abort_handle();
        let app = Self { client, turns, listening, _transport: Box::new(transport) };
        app.call("initialize", json!({"clientInfo": {"name": "bench", "version": "1"}})).await?;
        app.client.send_line(rpc::line(&json!({"method": "initialized"}))).await?;
        Ok(app)
    }

    pub async fn call(&self, method: &str, params: Value) -> Outcome<Value> {
        loop {
            match patiently(method, self.client.request_raw(method, params.clone())).await? {
                Err(ClientError::Refused(error)) if error.code == rpc::Error::OVERLOADED => sleep(OVERLOAD_PAUSE).await,
                answer => return answer.map_err(|error| format!("{method}: {error}").into()),
            }
        }
    }

    /// For a method that answers with a thread. Gives its id.
    pub async fn open(&self, method: &str, params: Value) -> Outcome<String> {
        id_of(&self.call(method, params).await?["thread"])
    }

    pub async fn thread(&self) -> Outcome<String> {
        self.open("thread/start", json!({})).await
    }

    pub async fn begin(&self, thread: &str, prompt: &str) -> Outcome<Turn> {
        let params = json!({"threadId": thread, "input": [{"type": "text", "text": prompt}]});
        Ok(self.follow(thread, id_of(&self.call("turn/start", params).await?["turn"])?))
    }

    pub fn follow(&self, thread: &str, id: String) -> Turn {
        let progress = self.turns.lock().entry(id.clone()).or_default().subscribe();
        Turn { thread: thread.to_owned(), id, progress, turns: self.turns.clone() }
    }

    /// Runs a turn, which must complete with no error.
    pub async fn turn(&self, thread: &str, prompt: &str) -> Outcome<Progress> {
        self.begin(thread, prompt).await?.ends_as("completed").await
    }

    pub async fn interrupt(&self, turn: Turn) -> Outcome<Progress> {
        self.call("turn/interrupt", json!({"threadId": turn.thread, "turnId": turn.id})).await?;
        turn.ends_as("interrupted").await
    }
}

impl Drop for App {
    fn drop(&mut self) {
        self.listening.abort();
    }
}

impl Turn {
    pub fn id(&self) -> String {
        self.id.clone()
    }

    /// How much it has streamed. Fails if it has ended, or has met an error.
    pub fn streamed(&self) -> Outcome<usize> {
        match &*self.progress.borrow() {
            Progress { streamed, errors, status: None, .. } if errors.is_empty() => Ok(*streamed),
            other => Err(other.complaint().into()),
        }
    }

    pub async fn first_delta(&mut self) -> Outcome {
        patiently("a delta", self.progress.wait_for(|it| it.streamed > 0 || it.status.is_some())).await??;
        self.streamed().map(drop)
    }

    /// However it went.
    pub async fn outcome(mut self) -> Outcome<Progress> {
        Ok(patiently("a turn's end", self.progress.wait_for(|it| it.status.is_some())).await??.clone())
    }

    async fn ends_as(self, status: &str) -> Outcome<Progress> {
        let end = self.outcome().await?;
        let is_right = end.status.as_ref().is_some_and(|it| it == status) && end.errors.is_empty();
        if is_right { Ok(end) } else { Err(end.complaint().into()) }
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        self.turns.lock().remove(&self.id);
    }
}

impl Progress {
    /// Fails unless an item of this type did its work.
    pub fn did(&self, kind: &str) -> Outcome {
        let is_done = self.items.iter().any(|item| item["type"] == kind && item["status"] == "completed");
        if is_done { Ok(()) } else { Err(format!("no {kind} completed in {}", json!(self.items)).into()) }
    }

    pub fn complaint(&self) -> String {
        format!("a turn has the status {} and the errors {}", json!(self.status), json!(self.errors))
    }
}

async fn listen(client: Arc<Client>, turns: Turns) {
    while let Ok(message) = client.next_raw().await {
        let params = &message["params"];
        let Some(turn) = params["turnId"].as_str().or(params["turn"]["id"].as_str()) else { continue };
        let note = |change: &dyn Fn(&mut Progress)| turns.lock().entry(turn.into()).or_default().send_modify(change);
        match message["method"].as_str().unwrap_or_default() {
            "item/agentMessage/delta" => note(&|it| it.streamed += params["delta"].as_str().map_or(0, str::len)),
            "item/completed" => note(&|it| it.items.push(params["item"].clone())),
            "error" => note(&|it| it.errors.push(params["error"].clone())),
            "turn/completed" => note(&|it| it.status = Some(params["turn"]["status"].clone())),
            _ => {}
        }
    }
    // This fails whoever waits.
    turns.lock().clear();
}

fn id_of(object: &Value) -> Outcome<String> {
    Ok(object["id"].as_str().ok_or("an answer has no id")?.to_owned())
}

async fn patiently<T>(what: &str, wait: impl Future<Output = T>) -> Outcome<T> {
    timeout(PATIENCE, wait).await.map_err(|_| format!("waited {PATIENCE:?} for {what}").into())
}
