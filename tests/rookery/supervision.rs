//! Panics, injected through `debug/fault`, which only the debug build of the tests has.

#![cfg(debug_assertions)]

use crate::kit::*;

async fn thread_that_panics(app: &App, places: &[&str]) -> Value {
    let thread = app.thread().await;
    app.ok("debug/fault", json!({"threadId": thread, "places": places})).await;
    thread
}

async fn node(app: &App, thread: &Value) -> Value {
    let status = app.ok("server/status", json!({})).await;
    column(&status["threads"], "").into_iter().find(|node| node["threadId"] == *thread).unwrap()
}

/// Each item started once and completed once, and the log holds just those.
async fn assert_whole(app: &App, thread: &Value, played: &Played) {
    assert_eq!(column(&played.all("item/started"), "/item/id"), column(&played.items(), "/id"));
    assert_eq!(app.read(thread).await["turns"][0]["items"], played.items());
}

#[tokio::test]
async fn a_panic_in_a_model_call_retries_that_call() {
    let world = World::new().await;
    let mut app = world.app().await;
    let thread = thread_that_panics(&app, &["model"]).await;
    let played = app.play(&thread, &[Step::say("answer")]).await;
    assert_eq!(played.answer(), "answer");
    assert_like(&played.all("error"), json!([{"willRetry": true}]));
    assert_whole(&app, &thread, &played).await;
    assert_eq!(node(&app, &thread).await["restarts"], 0);
}

#[tokio::test]
async fn a_panic_in_a_tool_fails_that_call_and_ends_its_processes() {
    let world = World::new().await;
    let mut app = world.app().await;
    let thread = thread_that_panics(&app, &["tool", "tool"]).await;
    let played = app.play(&thread, &[world.endless_command(), add_file("new"), Step::sh("echo fine")]).await;
    assert_eq!(played.answer(), "done");
    for (result, expected) in world.tool_results().iter().zip(["outcome is unknown", "A fault in Rookery", "fine"]) {
        assert_has(result, expected);
    }
    assert_eq!(world.read("new"), None);
    eventually("the command to die", async || !world.is_endless_command_running()).await;
    assert_whole(&app, &thread, &played).await;
    assert_eq!(node(&app, &thread).await["restarts"], 0);
}

#[tokio::test]
async fn a_panic_in_a_thread_restarts_it_under_its_subscribers_and_no_other_thread_notices() {
    let world = World::new().await;
    let mut app = world.app().await;
    let bystander = app.thread().await;
    let waiting = app.begin(&bystander, &[Step::say("abcd").chunks(2).gated("rest")]).await;

    for places in [&["thread"][..], &["committed"], &["thread", "committed", "thread"]] {
        let thread = thread_that_panics(&app, places).await;
        let played = app
            .play(&thread, &[Step::say("first").and(add_file(&format!("{}", places.len()))), Step::say("last")])
            .await;
        assert_eq!(played.answer(), "last");
        assert_whole(&app, &thread, &played).await;
        assert_like(&node(&app, &thread).await, json!({"health": "running", "restarts": places.len()}));
    }

    world.model.open_gate("rest");
    let played = app.finish(&waiting).await;
    assert_eq!((played.answer(), column(&played.all("turn/started"), "").len()), ("abcd", 1));
    assert_eq!(node(&app, &bystander).await["restarts"], 0);
    assert_eq!(app.ok("server/status", json!({})).await["restarts"], 5);
}

#[tokio::test]
async fn a_restart_asks_again_and_runs_nothing_twice() {
    let world = World::new().await;
    let mut app = world.app().await;
    let thread = app.thread().await;
    let both = Step::escalated("echo a >> count", "a").and(Step::escalated("echo b >> count", "b"));
    // After the turn's checkpoint, the next result is that of the approved command.
    let turn = app.begin(&thread, &[Step::sh("true"), both]).await;
    let first = app.until(COMMAND_APPROVAL, json!({"reason": "a"})).await;
    let second = app.until(COMMAND_APPROVAL, json!({"reason": "b"})).await;
    app.ok("debug/fault", json!({"threadId": thread, "places": ["thread"]})).await;
    app.decide(&first, "accept").await;

    app.until("serverRequest/resolved", json!({"requestId": second["id"]})).await;
    let again = app.until(COMMAND_APPROVAL, json!({"reason": "b"})).await;
    app.decide(&again, "accept").await;
    let played = app.finish(&turn).await;
    assert_eq!((played.answer(), &*world.read("count").unwrap()), ("done", "a\nb\n"));
    assert_whole(&app, &thread, &played).await;
}

#[tokio::test]
async fn a_thread_that_keeps_failing_is_quarantined_and_can_be_read_forked_exported_and_deleted() {
    let world = World::new().await;
    let mut app = world.app().await;
    let thread = thread_that_panics(&app, &["thread"; 5]).await;
    let played = app.play(&thread, &[Step::say("never stored")]).await;
    assert_has(played.failure(), "quarantined");
    assert_whole(&app, &thread, &played).await;
    assert_like(
        &node(&app, &thread).await,
        json!({"health": "quarantined", "lastFailure": "an injected fault at Thread"}),
    );
    assert_has(
        app.refused("turn/start", json!({"threadId": thread, "input": text("more")})).await,
        "an injected fault",
    );
    assert_eq!(app.read(&thread).await["status"]["type"], "systemError");
    assert_has(world.run(&["status"]).await.stdout, "an injected fault");
    assert_has(world.run(&["store", "export", thread.as_str().unwrap()]).await.stdout, "never stored");

    let fork = app.ok("thread/fork", json!({"threadId": thread})).await["thread"]["id"].take();
    assert_eq!(app.play(&fork, &[Step::say("alive")]).await.answer(), "alive");
    app.ok("thread/delete", json!({"threadId": thread})).await;
    assert_has(app.refused("thread/resume", json!({"threadId": thread})).await, "no rollout found");
}

#[tokio::test]
async fn a_client_sees_its_turn_end_even_if_that_cannot_be_logged() {
    let world = World::new().await;
    let mut app = world.app().await;
    let thread = thread_that_panics(&app, &["committed"; 6]).await;
    let played = app.play(&thread, &[Step::say("x").gated("never").failing([Fault::Status(500)])]).await;
    assert_has(played.failure(), "quarantined");
}

#[tokio::test]
async fn the_log_is_json_with_thread_and_turn_ids_and_no_secret() {
    let world = World::new().await;
    let mut app = world.app().await;
    let thread = thread_that_panics(&app, &["thread"]).await;
    let steps = [Step::sh("echo private words"), Step::say("private words").failing([Fault::Status(401)])];
    let turn = app.play(&thread, &steps).await.turn["id"].take();
    app.catch_up().await;

    let log = std::fs::read_to_string(world.home.join("rookery/logs/host.log")).unwrap();
    let lines: Vec<Value> = log.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    for message in ["a thread failed", "a model call failed", "a turn ended"] {
        let wanted = json!({"message": message, "thread": thread, "turn": turn});
        assert!(lines.iter().any(|line| is_like(line, &wanted)), "{wanted} is not in {log}");
    }
    assert!(!log.contains(API_KEY) && !log.contains("private words"), "{log}");
}
