//! What is ordinary works, and what is past a limit is refused while the connection goes on.

use std::process::Stdio;

use rookery_protocol::rpc;
use tokio::io::AsyncWriteExt;

use crate::kit::*;

#[tokio::test]
async fn a_pasted_20_mb_image_is_ordinary() {
    let world = World::new().await;
    let mut app = world.app().await;
    let thread = app.thread().await;
    let url = format!("{}AA{}", PNG_URL.trim_end_matches('='), "AAAA".repeat(20_000_000 / 3));
    app.play_with(json!({"threadId": thread, "input": [{"type": "image", "url": url}]})).await.answer();
    assert!(world.user_messages()[0][0]["image_url"] == url);
}

#[tokio::test]
async fn input_past_a_limit_is_refused_and_leaves_no_trace() {
    let world = World::new().await;
    let mut app = world.app().await;
    let thread = app.thread().await;
    std::fs::File::create(world.work.join("huge.png")).unwrap().set_len(1 << 40).unwrap();
    let deep = (0..200).fold(json!({}), |inner, _| json!({"not": inner}));
    for (mut params, limit) in [
        (json!({"input": text(&"x".repeat((16 << 20) + 1))}), "16 MiB of text"),
        (json!({"input": vec![&text("x")[0]; 1025]}), "1024 parts"),
        (json!({"input": [{"type": "localImage", "path": "huge.png"}]}), "larger than 72 MiB"),
        (json!({"input": text("x"), "outputSchema": deep}), "recursion limit"),
        (json!({"input": text("x"), "model": "m".repeat(257)}), "256 characters"),
        (
            json!({"input": text("x"), "sandboxPolicy": {"type": "workspaceWrite", "writableRoots": vec!["/a/root"; 500]}}),
            "4096 bytes",
        ),
    ] {
        params["threadId"] = thread.clone();
        assert_has(app.refused("turn/start", params).await, limit);
    }

    let mut line = br#"{"id":"long","method":"turn/start","params":{"padding":""#.to_vec();
    line.resize(rpc::MAX_LINE_BYTES + (1 << 20), b'x');
    line.extend(b"\"}}\n");
    app.client.send_line(line).await.unwrap();
    assert_has(app.until_like(json!({"id": "long"})).await, "128 MiB");
    assert_eq!(app.read(&thread).await["turns"], json!([]));
}

#[tokio::test]
async fn a_client_that_stops_reading_is_held_to_its_limits_and_stalls_nobody() {
    let world = World::new().await;
    let mut app = world.app().await;
    let thread = app.thread().await;
    app.play(&thread, &[Step::say("x".repeat(1 << 20))]).await;

    let mut deaf = world.command(&["app-server"]).stdin(Stdio::piped()).spawn().unwrap();
    let request = |method: &str, params: Value| rpc::line(&json!({"id": 1, "method": method, "params": params}));
    let mut lines = request("initialize", json!({"clientInfo": {"name": "deaf", "version": "1"}}));
    lines.extend(request("thread/resume", json!({"threadId": thread})));
    lines.extend(request("thread/read", json!({"threadId": thread, "includeTurns": true})).repeat(6000));
    let mut stdin = deaf.stdin.take().unwrap();
    stdin.write_all(&lines).await.unwrap();
    let unread = async |app: &App| {
        let connections = column(&app.ok("server/status", json!({})).await["connections"], "");
        connections.iter().find(|it| it["client"] == "deaf").map_or(0, |it| it["queuedBytes"].as_u64().unwrap())
    };
    eventually("its answers to pile up", async || unread(&app).await > 8 << 20).await;

    assert_eq!(app.play(&thread, &[Step::say("word ".repeat(2000)).chunks(2000)]).await.answer().len(), 10_000);
    assert!(unread(&app).await < 12 << 20);

    // Once it reads, it finds the requests past the limit refused with the code that clients retry.
    let client = rookery_client::Client::new(deaf.stdout.take().unwrap(), stdin);
    while client.next_raw().await.unwrap()["error"]["code"] != rpc::Error::OVERLOADED {}
}

#[tokio::test]
async fn agents_beyond_the_limit_on_open_files_wait_and_do_not_fail() {
    const AGENTS: usize = 150;
    let world = World::new().await;
    let mut app = App::start(&mut world.command_after("ulimit -n 128", &["app-server"])).await;
    let mut turns = Vec::new();
    for _ in 0..AGENTS {
        turns.push(app.begin(&app.thread().await, &[Step::say("done").gated("all started")]).await);
    }
    assert_has(app.until("warning", json!({})).await, "limit on open files");
    world.model.open_gate("all started");
    for turn in &turns {
        assert_eq!(app.finish(turn).await.answer(), "done");
    }
    assert_eq!(app.all("error"), json!([]));
}

#[tokio::test]
async fn a_client_that_resumes_while_it_is_behind_gets_an_items_text_after_its_start() {
    let world = World::new().await;
    let mut app = world.app().await;
    let thread = app.thread().await;
    app.play(&thread, &[Step::say("x".repeat(2 << 20))]).await;

    let mut slow = world.command(&["app-server"]).stdin(Stdio::piped()).spawn().unwrap();
    let mut stdin = slow.stdin.take().unwrap();
    let request =
        |id: &str, method: &str, params: Value| rpc::line(&json!({"id": id, "method": method, "params": params}));
    let hello = request("hello", "initialize", json!({"clientInfo": {"name": "slow", "version": "1"}}));
    stdin.write_all(&hello).await.unwrap();
    // The new name tells the other client that the resume has been served.
    let mut resume = async |app: &mut App, id: &str, params: Value| {
        let naming = request("naming", "thread/name/set", json!({"threadId": thread, "name": id}));
        stdin.write_all(&[request(id, "thread/resume", params), naming].concat()).await.unwrap();
        app.until("thread/name/updated", json!({"threadName": id})).await;
    };
    resume(&mut app, "first", json!({"threadId": thread})).await;
    let turn = app.begin(&thread, &[Step::say("so far").gated("never")]).await;
    let delta = app.until("item/agentMessage/delta", json!({"turnId": turn})).await["params"].take();
    let seq = app.read(&thread).await["seq"].take();
    resume(&mut app, "again", json!({"threadId": thread, "afterSeq": seq, "excludeTurns": true})).await;

    let client = rookery_client::Client::new(slow.stdout.take().unwrap(), stdin);
    while client.next_raw().await.unwrap()["id"] != "again" {}
    assert_eq!(client.next_raw().await.unwrap()["method"], "item/started");
    assert_eq!(client.next_raw().await.unwrap()["params"], delta);
}
