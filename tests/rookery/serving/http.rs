//! Server-sent events, single calls and the operator's endpoints.

use super::*;

impl Response {
    /// The id and the data of the next event.
    async fn event(&mut self) -> (Option<u64>, Value) {
        let (mut id, mut line) = (None, String::new());
        loop {
            line.clear();
            assert_ne!(within_patience("an event", self.body.read_line(&mut line)).await.unwrap(), 0);
            match line.trim_end().split_once(": ") {
                Some(("id", seq)) => id = Some(seq.parse().unwrap()),
                Some(("data", data)) => return (id, data.parse().unwrap()),
                _ => {}
            }
        }
    }

    /// The events up to the first that is like the pattern.
    async fn until(&mut self, pattern: Value) -> Vec<(Option<u64>, Value)> {
        let mut events = vec![self.event().await];
        while !is_like(&events[events.len() - 1].1, &pattern) {
            events.push(self.event().await);
        }
        events
    }

    async fn next_like(&mut self, pattern: Value) -> Value {
        self.until(pattern).await.pop().unwrap().1
    }
}

async fn post(server: &Server, path: &Value, message: Value) -> Response {
    server.request(&format!("POST {}", path.as_str().unwrap()), &[], &format!("{message:#}")).await
}

async fn call(server: &Server, method: &str, params: Value) -> Value {
    let answer = post(server, &json!("/rpc"), json!({"method": method, "params": params})).await.text().await;
    answer.parse::<Value>().unwrap()["result"].take()
}

#[tokio::test]
async fn a_stream_carries_the_whole_protocol() {
    let world = World::new().await;
    let server = Server::start(&world).await;
    let mut stream = server.get("/events", &[]).await;
    let path = stream.event().await.1["messages"].take();
    let hello = json!({"id": 1, "method": "initialize", "params": {"clientInfo": {"name": "page", "version": "1"}}});
    assert_eq!(post(&server, &path, hello).await.status, 202);
    post(&server, &path, json!({"id": 2, "method": "thread/start"})).await;
    let thread = stream.next_like(json!({"id": 2})).await["result"]["thread"]["id"].take();
    let input = text(&script(&[Step::escalated("touch ran", "why"), Step::say("a\n\nid: 9")]));
    post(&server, &path, json!({"id": 3, "method": "turn/start", "params": {"threadId": thread, "input": input}}))
        .await;
    let request = stream.next_like(json!({"method": COMMAND_APPROVAL})).await;
    post(&server, &path, json!({"id": request["id"], "result": {"decision": "accept"}})).await;

    let end = stream.next_like(json!({"method": "turn/completed"})).await;
    assert_eq!(end["params"]["turn"]["items"][0]["text"], "a\n\nid: 9");
    assert!(world.read("ran").is_some());
    assert_has(server.get("/metrics", &[]).await.text().await, "\nrookery_completed_turns_total 1\n");
    drop(stream);
    eventually("the stream to be forgotten", async || post(&server, &path, json!({})).await.status == 410).await;
}

#[tokio::test]
async fn last_event_id_catches_up_across_a_crash_with_no_gap_and_no_repeat() {
    let world = World::new().await;
    let server = Server::start(&world).await;
    let thread = call(&server, "thread/start", json!({"sandbox": "workspace-write"})).await["thread"]["id"].take();
    let url = format!("/events?threadId={}", thread.as_str().unwrap());
    let mut stream = server.get(&url, &[]).await;
    let input = text(&script(&[add_file("one"), add_file("two").gated("go")]));
    call(&server, "turn/start", json!({"threadId": thread, "input": input})).await;
    let mut seen = stream.until(json!({"method": "item/completed", "params": {"item": {"type": "fileChange"}}})).await;

    world.kill_host();
    stream.text().await;
    world.model.open_gate("go");
    eventually("the turn to go on", async || world.read("two").is_some()).await;
    let (cursor, end) = (seen.last().unwrap().0.unwrap(), json!({"method": "turn/completed"}));
    seen.extend(server.get(&url, &[&format!("Last-Event-ID: {cursor}")]).await.until(end.clone()).await);

    let whole = server.get(&format!("{url}&afterSeq=0"), &[]).await.until(end).await;
    let durable = |events: Vec<(Option<u64>, Value)>| -> Vec<_> {
        events.into_iter().filter(|(id, message)| id.is_some() && message["method"].is_string()).collect()
    };
    let seen = durable(seen);
    assert!(seen.len() > 6 && seen.iter().all(|(id, message)| *id == message["params"]["seq"].as_u64()));
    assert_eq!(seen, durable(whole));
}

#[tokio::test]
async fn a_bad_request_names_its_cause() {
    let world = World::new().await;
    let server = Server::start(&world).await;
    let absent = "GET /events?threadId=01900000-0000-7000-8000-000000000000";
    for (line, headers, body, status, cause) in [
        (absent, &[][..], "", 409, "no rollout found"),
        (absent, &["Last-Event-ID: x"], "", 400, "must be a number"),
        ("GET /events?afterSeq=1", &[], "", 400, "one thread"),
        ("POST /rpc", &[], "{", 400, "not a request"),
        ("POST /rpc", &[], r#"{"method": "dance"}"#, 422, "unknown method"),
    ] {
        let response = server.request(line, headers, body).await;
        assert_eq!(response.status, status, "{line}");
        assert_has(response.text().await, cause);
    }
}
