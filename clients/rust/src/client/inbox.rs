//! Reads what a host sends: each response goes to its request, and all else waits in order of arrival.

use std::{
    collections::{HashMap, VecDeque},
    sync::Arc,
};

use rookery_protocol::rpc::{self, RequestId};
use serde::Deserialize;
use serde_json::Value;
use tokio::{
    io::{AsyncBufReadExt, AsyncRead, BufReader},
    sync::{oneshot, watch},
};

use crate::ClientError;

/// Past this, reading pauses, unless a response is awaited that may lie behind more events.
const MAX_UNTAKEN_EVENTS: usize = 1024;

type Outcome = Result<Value, ClientError>;

#[derive(Default)]
pub(super) struct Inbox(watch::Sender<Contents>);

#[derive(Default)]
struct Contents {
    events: VecDeque<Value>,
    awaited: HashMap<RequestId, oneshot::Sender<Outcome>>,
    ended: Option<ClientError>,
}

impl Inbox {
    pub async fn fill(self: Arc<Self>, reader: impl AsyncRead + Unpin) {
        let mut reader = BufReader::new(reader);
        let cause = loop {
            self.wait_for(|contents| contents.events.len() < MAX_UNTAKEN_EVENTS || !contents.awaited.is_empty()).await;
            match read_message(&mut reader).await {
                Ok(message) => self.0.send_modify(|contents| contents.file(message)),
                Err(cause) => break cause,
            }
        };
        self.0.send_modify(|contents| {
            contents.awaited.drain().for_each(|(_, request)| drop(request.send(Err(cause.clone()))));
            contents.ended = Some(cause);
        });
    }

    /// Call this before the request is sent.
    pub fn expect_response(&self, id: RequestId) -> impl Future<Output = Outcome> {
        let (request, response) = oneshot::channel();
        self.0.send_modify(|contents| match &contents.ended {
            Some(cause) => drop(request.send(Err(cause.clone()))),
            None => drop(contents.awaited.insert(id, request)),
        });
        async { response.await.unwrap_or(Err(ClientError::HostGone)) }
    }

    pub async fn take(&self) -> Outcome {
        let mut taken = None;
        loop {
            self.wait_for(|contents| !contents.events.is_empty() || contents.ended.is_some()).await;
            self.0.send_modify(|contents| {
                taken = contents.events.pop_front().map(Ok).or_else(|| contents.ended.clone().map(Err));
            });
            if let Some(outcome) = taken {
                return outcome;
            }
        }
    }

    async fn wait_for(&self, condition: impl FnMut(&Contents) -> bool) {
        // The sender lives as long as `self`, so the wait cannot fail.
        let _ = self.0.subscribe().wait_for(condition).await;
    }
}

impl Contents {
    fn file(&mut self, message: Value) {
        // The ids of the host's own requests overlap ours.
        let answers = RequestId::deserialize(&message["id"]).ok().filter(|_| message["method"].is_null());
        match answers.and_then(|id| self.awaited.remove(&id)) {
            Some(request) => drop(request.send(outcome(message))),
            None => self.events.push_back(message),
        }
    }
}

async fn read_message(reader: &mut BufReader<impl AsyncRead + Unpin>) -> Outcome {
    let mut line = Vec::new();
    if reader.read_until(b'\n', &mut line).await.is_err() || !line.ends_with(b"\n") {
        return Err(ClientError::HostGone);
    }
    serde_json::from_slice(&line).map(Value::Object).map_err(unreadable)
}

/// What a response says.
pub fn outcome(mut response: Value) -> Outcome {
    match Option::<rpc::Error>::deserialize(&response["error"]).map_err(unreadable)? {
        Some(error) => Err(ClientError::Refused(error)),
        None => Ok(response["result"].take()),
    }
}

fn unreadable(cause: serde_json::Error) -> ClientError {
    ClientError::Unreadable(cause.to_string())
}
