//! The protocol over HTTP. A stream of server-sent events is a connection, and messages are posted to it.

use std::{collections::HashMap, convert::Infallible, sync::Arc};

use axum::{
    body::Bytes,
    extract::{Path, Query, State},
    http::{HeaderMap, StatusCode},
    response::{
        IntoResponse, Sse,
        sse::{Event, KeepAlive},
    },
};
use futures_util::{Stream, StreamExt, stream};
use parking_lot::Mutex;
use rookery_os::socket;
use rookery_protocol::{ThreadId, VERSION, rpc};
use serde::Deserialize;
use serde_json::json;
use tokio::io::{AsyncWrite, WriteHalf};

use super::{
    Gateway,
    auth::random_hex,
    link,
    routes::{Refusal, unavailable},
};

/// The ids of the requests that are made for a client that follows one thread.
const INITIALIZE: &str = "initialize";
const RESUME: &str = "thread/resume";

type Inlet = Arc<tokio::sync::Mutex<WriteHalf<socket::Stream>>>;

#[derive(Default)]
pub struct Streams(Mutex<HashMap<String, Inlet>>);

/// Closes the connection to the host when its stream is dropped.
struct Registration(Arc<Gateway>, String);

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Wish {
    thread_id: Option<ThreadId>,
    after_seq: Option<u64>,
}

/// All that is read of the host's messages.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Outline {
    id: serde_json::Value,
    params: Position,
    result: Resumed,
    error: Option<rpc::Error>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Resumed {
    thread: Position,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Position {
    thread_id: Option<ThreadId>,
    seq: Option<u64>,
}

pub async fn open(
    State(gateway): State<Arc<Gateway>>,
    Query(Wish { thread_id, after_seq }): Query<Wish>,
    headers: HeaderMap,
) -> Result<impl IntoResponse, Refusal> {
    let last_seen = headers.get("last-event-id").map(|id| id.to_str().ok()?.parse().ok());
    let last_seen =
        last_seen.map(|seq| seq.ok_or((StatusCode::BAD_REQUEST, "Last-Event-ID must be a number\n".into())));
    let after_seq = last_seen.transpose()?.or(after_seq);
    if thread_id.is_none() && after_seq.is_some() {
        return Err((StatusCode::BAD_REQUEST, "a cursor belongs to one thread: add ?threadId=\n".into()));
    }
    let (from_host, mut to_host) = tokio::io::split(gateway.link.connect().await.map_err(unavailable)?);
    let mut messages = Box::pin(link::messages(from_host));
    let resumed = match thread_id {
        Some(thread) => Some(follow(thread, after_seq, &mut to_host, &mut messages).await?),
        None => None,
    };

    let name = random_hex().map_err(unavailable)?;
    let opening = Event::default().event("open").data(json!({"messages": format!("/messages/{name}")}).to_string());
    gateway.streams.0.lock().insert(name.clone(), Arc::new(to_host.into()));
    let registration = Registration(gateway.clone(), name);
    let events = messages.take_until(gateway.stopping.clone().cancelled_owned()).map(move |message| {
        let _held = &registration;
        let position = thread_id.map(|_| outline(&message).params).filter(|at| at.thread_id == thread_id);
        event(&message, position.and_then(|at| at.seq))
    });
    let events = stream::iter([opening].into_iter().chain(resumed)).chain(events).map(Ok::<_, Infallible>);
    let events = Sse::new(events).keep_alive(KeepAlive::new().interval(gateway.options.heartbeat));
    // Proxies hold a response back unless they are told not to.
    Ok(([("x-accel-buffering", "no")], events))
}

/// Shakes hands and resumes the thread on the client's behalf, and gives the answer.
async fn follow(
    thread: ThreadId,
    after_seq: Option<u64>,
    to_host: &mut (impl AsyncWrite + Unpin),
    messages: &mut (impl Stream<Item = String> + Unpin),
) -> Result<Event, Refusal> {
    let client = json!({"clientInfo": {"name": "rookery_http", "version": VERSION}, "capabilities": {"rookery": true}});
    let resume =
        json!({"threadId": thread, "afterSeq": after_seq, "excludeTurns": after_seq.is_some(), "continueTurn": false});
    for (method, params) in [(INITIALIZE, client), (RESUME, resume)] {
        let request = json!({"id": method, "method": method, "params": params}).to_string();
        link::send(to_host, request.as_bytes()).await.map_err(unavailable)?;
    }
    while let Some(message) = messages.next().await {
        match outline(&message) {
            Outline { error: Some(error), id, .. } if id == INITIALIZE => return Err(unavailable(error)),
            Outline { error: Some(error), .. } => return Err((StatusCode::CONFLICT, format!("{error}\n"))),
            // With a cursor, the events up to the answer's position are still to come.
            Outline { id, result, .. } if id == RESUME => return Ok(event(&message, after_seq.or(result.thread.seq))),
            _ => {}
        }
    }
    Err(unavailable("the host went away"))
}

pub async fn post(
    State(gateway): State<Arc<Gateway>>,
    Path(name): Path<String>,
    message: Bytes,
) -> Result<StatusCode, Refusal> {
    let inlet = gateway.streams.0.lock().get(&name).cloned();
    let inlet = inlet.ok_or((StatusCode::GONE, "that stream has ended: open /events again\n".into()))?;
    // In a task, so that a client that hangs up leaves no half of a message.
    let sent = tokio::spawn(async move { link::send(&mut *inlet.lock().await, &message).await }).await;
    sent.map_err(unavailable)?.map(|()| StatusCode::ACCEPTED).map_err(unavailable)
}

fn outline(message: &str) -> Outline {
    serde_json::from_str(message).unwrap_or_default()
}

fn event(message: &str, seq: Option<u64>) -> Event {
    seq.map_or_else(Event::default, |seq| Event::default().id(seq.to_string())).data(message)
}

impl Drop for Registration {
    fn drop(&mut self) {
        self.0.streams.0.lock().remove(&self.1);
    }
}
