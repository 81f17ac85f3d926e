//! Calls that go wrong.

use std::time::Duration;

use rookery_domain::{CallFormat, Entry, ErrorKind::*, Secret};
use rookery_providers::{Failure, StreamEvent};
use rookery_scripted::{Fault, ScriptedModel, Step};
use serde_json::json;
use tokio::{io::AsyncWriteExt, net::TcpSocket};

use crate::support::*;

async fn failure_at(server: &RawServer, caller: &Caller, response: &str) -> Failure {
    tokio::join!(caller.greet(), server.answer(response)).0.unwrap_err()
}

#[tokio::test]
async fn each_fault_has_its_class_and_a_later_attempt_succeeds() {
    let model = ScriptedModel::start().await.unwrap();
    let wait = Duration::from_millis(1500);
    let faults = [
        (Fault::Status(401), Unauthorized, false, None, "test: HTTP 401 Unauthorized: scripted failure 401"),
        (Fault::Status(500), ServerError, true, None, "HTTP 500"),
        (Fault::RetryAfter(429, wait), RateLimited, true, Some(wait), "HTTP 429"),
        (Fault::Cut, StreamCut, true, None, "broke off"),
        (Fault::Garbage, Other, false, None, "malformed event"),
    ];
    let (caller, history) = (Caller::new(model.base_url()), playing(Step::say("hi").failing(faults.map(|row| row.0))));
    for (_, kind, retryable, retry_after, words) in faults {
        let failure = caller.events(&history).await.unwrap_err();
        assert_eq!((failure.error.kind, failure.retryable, failure.retry_after), (kind, retryable, retry_after));
        assert!(failure.error.message.contains(words), "{failure}");
    }
    caller.events(&history).await.unwrap();
}

#[tokio::test]
async fn what_came_before_a_cut_is_delivered() {
    let model = ScriptedModel::start().await.unwrap();
    let history = playing(Step::say("ab").chunks(2).failing([Fault::Cut]));
    let mut stream = Caller::new(model.base_url()).stream(&history).await.unwrap();
    assert!(matches!(stream.next().await, Ok(StreamEvent::MessageStarted { .. })));
    assert!(matches!(stream.next().await, Ok(StreamEvent::Delta { text, .. }) if text == "a"));
    assert_eq!(stream.next().await.unwrap_err().error.kind, StreamCut);
}

#[tokio::test]
async fn silence_times_out_before_the_headers_and_after() {
    let model = ScriptedModel::start().await.unwrap();
    let mut caller = Caller::new(model.base_url());
    caller.endpoint.idle_timeout = Duration::from_secs(3600);
    let history = playing(Step::say("hi").gated("never").failing([Fault::Silence]));
    let (failure, ()) = tokio::join!(caller.events(&history), async {
        model.wait_for_requests(1).await;
        tokio::time::pause();
    });
    let failure = failure.unwrap_err();
    assert!(failure.retryable && failure.error.message.contains("no answer"), "{failure}");

    tokio::time::resume();
    let mut stream = caller.stream(&history).await.unwrap();
    tokio::time::pause();
    let failure = rest(&mut stream).await.unwrap_err();
    assert!(failure.retryable && failure.error.message.contains("silent for 3600s"), "{failure}");
}

#[tokio::test]
async fn an_invalid_history_is_refused() {
    let model = ScriptedModel::start().await.unwrap();
    let orphan = Entry::Result { call_id: "lost".to_owned(), format: CallFormat::Json, output: String::new() };
    let failure = Caller::new(model.base_url()).events(&[orphan]).await.unwrap_err();
    assert!(failure.error.kind == BadRequest && failure.error.message.contains("result for lost"), "{failure}");
}

#[tokio::test]
async fn a_closed_port_is_named_with_the_root_cause() {
    let unheard = TcpSocket::new_v4().unwrap();
    unheard.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let origin = format!("http://{}", unheard.local_addr().unwrap());
    let failure = Caller::new(origin.clone()).greet().await.unwrap_err();
    assert_eq!((failure.error.kind, failure.retryable), (ConnectionFailed, true));
    assert!(failure.error.message.contains(&origin) && failure.error.message.contains("refused"), "{failure}");
}

#[tokio::test]
async fn a_dropped_model_cuts_its_streams() {
    let model = ScriptedModel::start().await.unwrap();
    let mut stream = Caller::new(model.base_url()).stream(&playing(Step::sh("ls").gated("never"))).await.unwrap();
    drop(model);
    assert_eq!(stream.next().await.unwrap_err().error.kind, StreamCut);
}

#[tokio::test]
async fn bad_settings_fail_at_once_and_are_not_quoted() {
    let server = RawServer::start().await;
    let mut callers = [(); 3].map(|()| Caller::new(server.base_url()));
    callers[0].endpoint.base_url = "hunter2:80/v1".to_owned();
    callers[1].endpoint.key = Some(Secret::new("hunter2\nx"));
    callers[2].endpoint.network.http_proxy = Some(Secret::new("http://me:hunter2@[oops"));
    for (caller, words) in callers.iter().zip(["base URL", "authorization", "proxy"]) {
        let failure = caller.greet().await.unwrap_err();
        let message = &failure.error.message;
        assert!(!failure.retryable && message.contains(words) && !message.contains("hunter2"), "{message}");
    }
}

#[tokio::test]
async fn echoed_secrets_are_redacted() {
    let server = RawServer::start().await;
    let mut caller = Caller::new(server.base_url());
    caller.endpoint.headers = vec![("x-token".to_owned(), Secret::new("Token header-secret"))];
    caller.endpoint.query = vec![("sig".to_owned(), "query/secret".to_owned()), ("v".to_owned(), "1".to_owned())];
    caller.endpoint.network.http_proxy = Some(Secret::new(format!("me:p%40ss@{}", server.address())));
    let echo = "sk-test-key, header-secret,\nquery/secret, query%2Fsecret, 1, p@ss, p%40ss, bWU6cEBzcw==, 401";
    let error = json!({"error": {"message": echo}}).to_string();
    let in_stream = format!("{STREAM_HEAD}{}", chunk(&error));
    for response in [refusal("401 Unauthorized", &error), refusal("500 Oops", echo), in_stream] {
        let message = failure_at(&server, &caller, &response).await.error.message;
        assert!(message.ends_with(&format!(": {}401", "[redacted], ".repeat(8))), "{message}");
    }
}

#[tokio::test]
async fn an_endless_error_is_cut_but_not_through_a_secret() {
    let server = RawServer::start().await;
    let caller = Caller::new(server.base_url());
    let (failure, ()) = tokio::join!(caller.greet(), async {
        let (mut socket, _) = server.answer("HTTP/1.1 502 Bad Gateway\r\n\r\n").await;
        while socket.write_all("sk-test-key é".repeat(100).as_bytes()).await.is_ok() {}
    });
    let message = failure.unwrap_err().error.message;
    assert!(message.len() < 1100 && message.contains("é[redacted] é") && !message.contains("sk"), "{message}");
}

#[tokio::test]
async fn a_redirect_is_reported_not_followed() {
    let (server, elsewhere) = (RawServer::start().await, ScriptedModel::start().await.unwrap());
    let target = format!("{}/responses", elsewhere.base_url());
    for status in ["302 Found", "307 Temporary Redirect"] {
        let response = refusal(&format!("{status}\r\nlocation: {target}?ticket=1"), "");
        let failure = failure_at(&server, &Caller::new(server.base_url()), &response).await;
        assert!(!failure.retryable && failure.error.message.contains(&format!("to {target};")), "{failure}");
    }
    assert_eq!(elsewhere.connections(), 0);
}
