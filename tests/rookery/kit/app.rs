//! An app that has spawned `rookery app-server`.

use std::process::{ExitStatus, Stdio};

use rookery_client::{Client, ClientError};
use rookery_protocol::rpc;
use rookery_scripted::{Step, script};
use serde_json::{Value, json};
use tokio::process::{Child, Command};

use super::{PATIENCE, is_like, within_patience};

/// Dropping it kills the process.
pub struct App {
    pub client: Client,
    /// A network client has none.
    child: Option<Child>,
    /// Every notification and server request read so far, in order.
    pub seen: Vec<Value>,
    /// The positions in `seen` that a wait has already returned.
    claimed: Vec<usize>,
}

/// A turn that has ended.
#[derive(Debug)]
pub struct Played {
    /// As in `turn/completed`.
    pub turn: Value,
    /// Its notifications and server requests.
    pub events: Vec<Value>,
}

/// The `input` of a turn.
pub fn text(text: &str) -> Value {
    json!([{"type": "text", "text": text}])
}

impl App {
    /// Before the handshake.
    pub fn spawn(command: &mut Command) -> Self {
        let mut child = command.stdin(Stdio::piped()).spawn().unwrap();
        let client = Client::new(child.stdout.take().unwrap(), child.stdin.take().unwrap());
        Self { child: Some(child), ..Self::over(client) }
    }

    pub fn over(client: Client) -> Self {
        Self { client, child: None, seen: Vec::new(), claimed: Vec::new() }
    }

    pub fn child(&mut self) -> &mut Child {
        self.child.as_mut().unwrap()
    }

    /// After the handshake of an ordinary Codex client.
    pub async fn start(command: &mut Command) -> Self {
        let app = Self::spawn(command);
        app.initialize(Value::Null).await;
        app
    }

    pub async fn initialize(&self, capabilities: Value) -> Value {
        let params = json!({"clientInfo": {"name": "kit", "version": "1"}, "capabilities": capabilities});
        let result = self.ok("initialize", params).await;
        self.send(json!({"method": "initialized"})).await;
        result
    }

    /// The result of a request that must succeed.
    pub async fn ok(&self, method: &str, params: Value) -> Value {
        let outcome = within_patience(method, self.client.request_raw(method, params)).await;
        outcome.unwrap_or_else(|error| panic!("{method} failed: {error}"))
    }

    /// The error of a request that must be refused.
    pub async fn refused(&self, method: &str, params: Value) -> rpc::Error {
        match within_patience(method, self.client.request_raw(method, params)).await {
            Err(ClientError::Refused(error)) => error,
            other => panic!("{method} was not refused: {other:?}"),
        }
    }

    pub async fn send(&self, message: Value) {
        self.client.send_line(rpc::line(&message)).await.unwrap();
    }

    /// Answers a server request that [`until`](Self::until) returned.
    pub async fn decide(&self, request: &Value, decision: impl Into<Value>) {
        self.send(json!({"id": request["id"], "result": {"decision": decision.into()}})).await;
    }

    /// Starts a thread that may write in the working folder, and returns its id.
    pub async fn thread(&self) -> Value {
        self.thread_with(json!({"sandbox": "workspace-write"})).await
    }

    pub async fn thread_with(&self, params: Value) -> Value {
        self.ok("thread/start", params).await["thread"]["id"].take()
    }

    /// The thread with all its turns.
    pub async fn read(&self, thread: &Value) -> Value {
        self.ok("thread/read", json!({"threadId": thread, "includeTurns": true})).await["thread"].take()
    }

    /// Starts a turn in which the model plays these steps and then says `done`. Returns the turn's id.
    pub async fn begin(&self, thread: &Value, steps: &[Step]) -> Value {
        self.begin_with(json!({"threadId": thread, "input": text(&script(steps))})).await
    }

    pub async fn begin_with(&self, params: Value) -> Value {
        self.ok("turn/start", params).await["turn"]["id"].take()
    }

    pub async fn finish(&mut self, turn: &Value) -> Played {
        let mut ended = self.until("turn/completed", json!({"turn": {"id": turn}})).await;
        let is_about_turn =
            |event: &&Value| [&event["params"]["turnId"], &event["params"]["turn"]["id"]].contains(&turn);
        Played {
            turn: ended["params"]["turn"].take(),
            events: self.seen.iter().filter(is_about_turn).cloned().collect(),
        }
    }

    pub async fn play(&mut self, thread: &Value, steps: &[Step]) -> Played {
        let turn = self.begin(thread, steps).await;
        self.finish(&turn).await
    }

    pub async fn play_with(&mut self, params: Value) -> Played {
        let turn = self.begin_with(params).await;
        self.finish(&turn).await
    }

    /// The first message of this method, past or future, whose params are like these and that no wait has returned.
    pub async fn until(&mut self, method: &str, params: Value) -> Value {
        self.until_like(json!({"method": method, "params": params})).await
    }

    pub async fn until_like(&mut self, pattern: Value) -> Value {
        let mut position = 0;
        loop {
            if position == self.seen.len() {
                match tokio::time::timeout(PATIENCE, self.client.next_raw()).await {
                    Ok(Ok(message)) => self.seen.push(message),
                    failure => panic!("{failure:?} while waiting for {pattern}, after {:#}", json!(self.seen)),
                }
            }
            if is_like(&self.seen[position], &pattern) && !self.claimed.contains(&position) {
                self.claimed.push(position);
                return self.seen[position].clone();
            }
            position += 1;
        }
    }

    /// Reads all that the host has sent so far into `seen`, for a test that something did not come.
    pub async fn catch_up(&mut self) {
        self.send(json!({"id": "catch-up", "method": "thread/loaded/list"})).await;
        self.until_like(json!({"id": "catch-up"})).await;
    }

    /// The params of each message of this method in `seen`, as a list.
    pub fn all(&self, method: &str) -> Value {
        params_of(&self.seen, method)
    }

    /// Closes stdin, and waits for the process to end.
    pub async fn close(mut self) -> ExitStatus {
        self.client.finish_sending();
        self.exit().await
    }

    pub async fn exit(&mut self) -> ExitStatus {
        within_patience("app-server to end", self.child().wait()).await.unwrap()
    }
}

impl Played {
    /// The params of each message of this method, as a list.
    pub fn all(&self, method: &str) -> Value {
        params_of(&self.events, method)
    }

    /// The completed items, as a list.
    pub fn items(&self) -> Value {
        super::column(&self.all("item/completed"), "/item").into()
    }

    /// The completed items of one type, as a list.
    pub fn items_of(&self, kind: &str) -> Value {
        self.items().as_array().unwrap().iter().filter(|item| item["type"] == kind).cloned().collect()
    }

    /// The last message of a turn that must have completed.
    #[track_caller]
    pub fn answer(&self) -> &str {
        assert_eq!(self.turn["status"], "completed", "{:#}", self.turn);
        self.turn["items"][0]["text"].as_str().unwrap()
    }

    /// The error message of a turn that must have failed.
    #[track_caller]
    pub fn failure(&self) -> &str {
        assert_eq!(self.turn["status"], "failed", "{:#}", self.turn);
        self.turn["error"]["message"].as_str().unwrap()
    }
}

fn params_of(messages: &[Value], method: &str) -> Value {
    messages.iter().filter(|message| message["method"] == method).map(|message| message["params"].clone()).collect()
}
