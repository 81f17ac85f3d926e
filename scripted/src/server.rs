//! The HTTP side: accepts connections, and answers each request with the step that is due.

use std::{
    convert::Infallible,
    future, io,
    sync::{Arc, atomic::Ordering},
    time::Duration,
};

use bytes::Bytes;
use futures_util::stream;
use http_body_util::{BodyExt, Limited, StreamBody, combinators::UnsyncBoxBody};
use hyper::{
    Method, StatusCode,
    body::{Frame, Incoming},
    header::{CONTENT_TYPE, HeaderValue, RETRY_AFTER},
    server::conn::http1,
    service::service_fn,
};
use hyper_util::rt::TokioIo;
use serde_json::{Value, json};
use tokio::{net::TcpListener, task::JoinSet};

use crate::{
    Fault, Request, State,
    api::Api,
    history::{self, Due},
    reply::{self, Beat},
};

const MAX_REQUEST_BYTES: usize = 256 << 20;

type Response = hyper::Response<UnsyncBoxBody<Bytes, io::Error>>;

pub(crate) async fn serve(listener: TcpListener, state: Arc<State>) {
    // Owned here, so that aborting this task closes every connection.
    let mut connections = JoinSet::new();
    loop {
        let Ok((socket, _)) = listener.accept().await else {
            // Out of descriptors, most likely: give connections time to close.
            tokio::time::sleep(Duration::from_millis(10)).await;
            continue;
        };
        while connections.try_join_next().is_some() {}
        state.connections.fetch_add(1, Ordering::Relaxed);
        let _ = socket.set_nodelay(true);
        let state = state.clone();
        let service = service_fn(move |request| {
            let state = state.clone();
            async move { Ok::<_, Infallible>(answer(request, state).await) }
        });
        connections.spawn(http1::Builder::new().serve_connection(TokioIo::new(socket), service));
    }
}

async fn answer(request: hyper::Request<Incoming>, state: Arc<State>) -> Response {
    let path = request.uri().path();
    let Some(api) = Api::at(path).filter(|_| request.method() == Method::POST) else {
        let page = state.pages.lock().get(path).map(json_response);
        return page.unwrap_or_else(|| refusal(404, "the scripted model has no such page"));
    };
    let due = match receive(api, request, &state).await {
        Ok(due) => due,
        Err(problem) => return refusal(400, &format!("invalid request: {problem}")),
    };
    let failure = |status| refusal(status, &format!("scripted failure {status}"));
    match rate_limit(&state).or_else(|| next_fault(&due, &state)) {
        None => events(reply::beats(api, &due.step, false), state),
        Some(Fault::Cut) => events(reply::beats(api, &due.step, true), state),
        Some(Fault::Garbage) => events(vec![Beat::Send("data: {\"type\": <garbage>\n\n".into())], state),
        Some(Fault::Silence) => future::pending().await,
        Some(Fault::Status(status)) => failure(status),
        Some(Fault::RetryAfter(status, wait)) => {
            let milliseconds = u64::try_from(wait.as_millis()).unwrap_or(u64::MAX);
            let mut response = failure(status);
            response.headers_mut().insert(RETRY_AFTER, milliseconds.div_ceil(1000).into());
            response.headers_mut().insert("retry-after-ms", milliseconds.into());
            response
        }
    }
}

async fn receive(api: Api, request: hyper::Request<Incoming>, state: &State) -> Result<Due, String> {
    let header = |name| request.headers().get(name).and_then(|value| value.to_str().ok()).map(str::to_owned);
    let (authorization, api_key) = (header("authorization"), header("x-api-key"));
    let body =
        Limited::new(request.into_body(), MAX_REQUEST_BYTES).collect().await.map_err(|error| error.to_string())?;
    let body: Value = serde_json::from_slice(&body.to_bytes()).map_err(|error| error.to_string())?;
    let choose = |input: &[Value]| match &*state.improviser.lock() {
        Some(answer) => {
            let step = answer(&body).ok_or("the history is not the one expected")?;
            Ok(Due { prompt: String::new(), position: 0, step })
        }
        None => Ok(history::due(input, &state.taught.lock())),
    };
    let due = api.input(&body).and_then(|input| history::validate(&input).and_then(|()| choose(&input)));
    if let Some(recorded) = &mut *state.recorded.lock() {
        recorded.push(Request { body, authorization, api_key });
    }
    state.received.send_modify(|count| *count += 1);
    due
}

fn rate_limit(state: &State) -> Option<Fault> {
    const SECOND: Duration = Duration::from_secs(1);
    let mut limit = state.rate_limit.lock();
    let (per_second, taken) = limit.as_mut()?;
    taken.retain(|at| at.elapsed() < SECOND);
    if taken.len() >= per_second.get() {
        return Some(Fault::RetryAfter(429, SECOND));
    }
    taken.push_back(std::time::Instant::now());
    None
}

fn next_fault(due: &Due, state: &State) -> Option<Fault> {
    if due.step.faults.is_empty() {
        return None;
    }
    let mut attempts = state.attempts.lock();
    let attempt = attempts.entry((due.prompt.clone(), due.position)).or_default();
    *attempt += 1;
    due.step.faults.get(*attempt - 1).copied()
}

fn events(beats: Vec<Beat>, state: Arc<State>) -> Response {
    let frames = stream::unfold((beats.into_iter(), state), |(mut beats, state)| async move {
        let frame = loop {
            match beats.next()? {
                Beat::Send(event) => break Ok(Frame::data(event)),
                Beat::Pause(gap) => tokio::time::sleep(gap).await,
                Beat::Repeat(event, gap) => {
                    tokio::time::sleep(gap).await;
                    beats = vec![Beat::Repeat(event.clone(), gap)].into_iter();
                    break Ok(Frame::data(event));
                }
                Beat::AwaitGate(name) => {
                    state.open_gates.subscribe().wait_for(|gates| gates.contains(&name)).await.ok()?;
                }
                Beat::Cut => {
                    // hyper writes out what it holds only once the body has to wait.
                    tokio::task::yield_now().await;
                    break Err(io::ErrorKind::ConnectionAborted.into());
                }
            }
        };
        Some((frame, (beats, state)))
    });
    typed("text/event-stream", StreamBody::new(frames).boxed_unsync())
}

fn refusal(status: u16, message: &str) -> Response {
    let mut response = json_response(&json!({"error": {"message": message, "type": "scripted", "code": null}}));
    *response.status_mut() = StatusCode::from_u16(status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
    response
}

fn json_response(body: &Value) -> Response {
    typed("application/json", body.to_string().map_err(|never| match never {}).boxed_unsync())
}

fn typed(content_type: &'static str, body: UnsyncBoxBody<Bytes, io::Error>) -> Response {
    let mut response = Response::new(body);
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
    response
}
