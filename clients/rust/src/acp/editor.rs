//! JSON-RPC 2.0 with the editor, one message a line. The SDK's connection has unbounded queues, so it is not used.

use std::{collections::HashMap, io, sync::Arc};

use agent_client_protocol_schema::v1 as acp;
use parking_lot::Mutex;
use rookery_protocol::rpc::{self, MAX_LINE_BYTES, Malformed, Message, RequestId};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Value, json, value::RawValue};
use tokio::{
    io::{AsyncBufRead, AsyncBufReadExt, AsyncReadExt, AsyncWrite},
    sync::{mpsc, oneshot},
    task::JoinHandle,
};

use crate::client::{MAX_UNSENT_LINES, write_lines};

#[derive(Clone)]
pub struct Editor {
    outbox: mpsc::Sender<Vec<u8>>,
    shared: Arc<Mutex<Shared>>,
}

#[derive(Default)]
struct Shared {
    abilities: acp::ClientCapabilities,
    requests_made: i64,
    awaited: HashMap<RequestId, oneshot::Sender<Box<RawValue>>>,
}

/// A request, or without a responder a notification.
pub struct Incoming {
    pub responder: Option<Responder>,
    pub method: String,
    pub params: Option<Box<RawValue>>,
}

#[derive(Clone)]
pub struct Responder {
    editor: Editor,
    id: Option<RequestId>,
}

impl Editor {
    /// The task ends once every clone is gone and all is written.
    pub fn new(output: impl AsyncWrite + Send + Unpin + 'static) -> (Self, JoinHandle<io::Result<()>>) {
        let (outbox, unsent) = mpsc::channel(MAX_UNSENT_LINES);
        (Self { outbox, shared: <_>::default() }, tokio::spawn(write_lines(unsent, output)))
    }

    pub fn set_abilities(&self, abilities: acp::ClientCapabilities) {
        self.shared.lock().abilities = abilities;
    }

    pub fn is_able(&self, holds: impl FnOnce(&acp::ClientCapabilities) -> bool) -> bool {
        holds(&self.shared.lock().abilities)
    }

    /// Meanwhile, answers go to their requests and broken lines are refused. `None` is the end of the input.
    pub async fn receive(&self, input: &mut (impl AsyncBufRead + Unpin)) -> io::Result<Option<Incoming>> {
        loop {
            let mut line = read_line(input).await?;
            if line.is_empty() {
                return Ok(None);
            }
            if is_cut_off(&line) {
                let error = acp::Error::new(rpc::Error::INVALID as i32, "the line is longer than 128 MiB");
                self.responder(rpc::leading_id(&line)).refuse(error).await;
                while is_cut_off(&line) {
                    line = read_line(input).await?;
                }
            } else if !line.trim_ascii().is_empty()
                && let Some(incoming) = self.sort(&line).await
            {
                return Ok(Some(incoming));
            }
        }
    }

    async fn sort(&self, line: &[u8]) -> Option<Incoming> {
        let (responder, method, params) = match Message::parse(line) {
            Ok(Message::Request { id, method, params }) => (Some(self.responder(Some(id))), method, params),
            Ok(Message::Notification { method, params }) => (None, method, params),
            Ok(Message::Response { id, outcome }) => {
                let request = self.shared.lock().awaited.remove(&id)?;
                let _ = request.send(outcome.ok()?.to_owned());
                return None;
            }
            Err(Malformed { id, error }) => {
                self.responder(id).refuse(acp::Error::new(error.code as i32, error.message)).await;
                return None;
            }
        };
        Some(Incoming { responder, method: method.into_owned(), params: params.map(RawValue::to_owned) })
    }

    fn responder(&self, id: Option<RequestId>) -> Responder {
        Responder { editor: self.clone(), id }
    }

    pub async fn update(&self, session: &acp::SessionId, update: acp::SessionUpdate) {
        let params = acp::SessionNotification::new(session.clone(), update);
        self.send(json!({"method": "session/update", "params": params})).await;
    }

    /// Nothing for an error or an unreadable result. Dropping the future withdraws the request.
    pub async fn request<T: DeserializeOwned>(&self, method: &str, params: Value) -> Option<T> {
        let (request, result) = oneshot::channel();
        let open = {
            let mut shared = self.shared.lock();
            shared.requests_made += 1;
            let id = RequestId::Integer(shared.requests_made);
            shared.awaited.insert(id.clone(), request);
            OpenRequest { editor: self, id }
        };
        self.send(json!({"id": open.id, "method": method, "params": params})).await;
        serde_json::from_str(result.await.ok()?.get()).ok()
    }

    async fn send(&self, mut message: Value) {
        message["jsonrpc"] = "2.0".into();
        // If the editor has gone, the end of stdin says so.
        let _ = self.outbox.send(rpc::line(&message)).await;
    }
}

impl Responder {
    pub async fn send(self, outcome: acp::Result<impl Serialize>) {
        let message = match outcome {
            Ok(result) => json!({"id": self.id, "result": result}),
            Err(error) => json!({"id": self.id, "error": error}),
        };
        self.editor.send(message).await;
    }

    pub async fn refuse(self, error: acp::Error) {
        self.send(Err::<(), _>(error)).await;
    }
}

struct OpenRequest<'a> {
    editor: &'a Editor,
    id: RequestId,
}

impl Drop for OpenRequest<'_> {
    fn drop(&mut self) {
        if self.editor.shared.lock().awaited.remove(&self.id).is_some() {
            let (editor, params) = (self.editor.clone(), json!({"requestId": self.id}));
            tokio::spawn(async move { editor.send(json!({"method": "$/cancel_request", "params": params})).await });
        }
    }
}

async fn read_line(input: &mut (impl AsyncBufRead + Unpin)) -> io::Result<Vec<u8>> {
    let mut line = Vec::new();
    input.take(MAX_LINE_BYTES as u64).read_until(b'\n', &mut line).await?;
    Ok(line)
}

fn is_cut_off(line: &[u8]) -> bool {
    line.len() == MAX_LINE_BYTES && !line.ends_with(b"\n")
}
