//! Turns that outlive their host.

use std::fs;

use rustix::process::Signal;

use crate::kit::*;

const DELTA: &str = "item/agentMessage/delta";

/// Kills the host, and checks that the app's process says so.
async fn crash(world: &World, mut app: App) {
    world.kill_host();
    assert_eq!(app.exit().await.code(), Some(1));
}

async fn resumed(world: &World, thread: &Value) -> App {
    let app = world.app().await;
    app.ok("thread/resume", json!({"threadId": thread})).await;
    app
}

/// A turn that has run one command, and is in the middle of its answer.
async fn half_answered(world: &World) -> (App, Value, Value) {
    let mut app = world.app().await;
    let thread = app.thread().await;
    let turn = app.begin(&thread, &[Step::sh("echo ran >> count"), Step::say("abcd").chunks(2).gated("rest")]).await;
    app.until(DELTA, json!({})).await;
    (app, thread, turn)
}

fn durable(events: &[Value]) -> Vec<Value> {
    events.iter().filter(|event| event["params"]["seq"].is_u64()).cloned().collect()
}

#[tokio::test]
async fn a_finished_tool_stays_finished_and_the_cut_off_request_is_sent_again() {
    let world = World::new().await;
    let (app, thread, turn) = half_answered(&world).await;
    crash(&world, app).await;
    world.model.open_gate("rest");

    let mut app = resumed(&world, &thread).await;
    let played = app.finish(&turn).await;
    assert_eq!(played.answer(), "abcd");
    assert_like(&played.all("turn/started"), json!([{"turn": {"id": turn}}]));
    assert_eq!(world.read("count").unwrap(), "ran\n");
    let requests = world.model.requests();
    assert_eq!((requests.len(), &requests[2].body), (3, &requests[1].body));
    let items = json!([{"type": "userMessage"}, {"type": "commandExecution"}, {"text": "abcd"}]);
    assert_like(&app.read(&thread).await["turns"], json!([{"status": "completed", "items": items}]));
}

#[tokio::test]
async fn a_cut_off_command_dies_and_is_reported_as_unknown_and_steered_input_is_kept() {
    let world = World::new().await;
    let mut app = world.app().await;
    let thread = app.thread().await;
    let turn = app.begin(&thread, &[world.endless_command()]).await;
    app.until("item/commandExecution/outputDelta", json!({})).await;
    let steer = json!({"threadId": thread, "expectedTurnId": turn, "input": text(&script(&[Step::say("steered")]))});
    app.ok("turn/steer", steer).await;
    crash(&world, app).await;
    eventually("the command to die", async || !world.is_endless_command_running()).await;

    let played = resumed(&world, &thread).await.finish(&turn).await;
    assert_eq!(played.answer(), "steered");
    assert_has(&world.tool_results()[0], "outcome is unknown");
    assert!(!world.is_endless_command_running());
}

#[tokio::test]
async fn a_pending_approval_is_asked_again_after_a_crash_and_after_quitting() {
    let world = World::new().await;
    let mut app = world.app().await;
    let thread = app.thread().await;
    let turn = app.begin(&thread, &[Step::escalated("echo ran >> count", "why")]).await;
    let subject = json!({"itemId": app.until(COMMAND_APPROVAL, json!({})).await["params"]["itemId"]});
    crash(&world, app).await;

    let mut app = resumed(&world, &thread).await;
    app.until(COMMAND_APPROVAL, subject.clone()).await;
    assert!(app.close().await.success());

    let mut app = resumed(&world, &thread).await;
    let question = app.until(COMMAND_APPROVAL, subject).await;
    assert_eq!(world.read("count"), None);
    app.decide(&question, "accept").await;
    let played = app.finish(&turn).await;
    assert_eq!((played.answer(), &*world.read("count").unwrap()), ("done", "ran\n"));
    assert_eq!(column(&played.all("item/started"), "/item/id"), column(&played.items(), "/id"));
}

#[tokio::test]
async fn quitting_or_stopping_the_host_parks_the_turn_and_ends_its_command() {
    for stops_host in [false, true] {
        let world = World::new().await;
        let mut app = world.app().await;
        let thread = app.thread().await;
        let turn = app.begin(&thread, &[world.endless_command(), Step::sh("touch later")]).await;
        app.until("item/commandExecution/outputDelta", json!({})).await;
        if stops_host {
            send_signal(world.hosts()[0], Signal::TERM);
            assert!(!app.exit().await.success());
        } else {
            assert!(app.close().await.success());
        }
        eventually("the command to die", async || !world.is_endless_command_running()).await;

        let mut app = world.app().await;
        let parked = app.ok("thread/resume", json!({"threadId": thread, "continueTurn": false})).await;
        assert_like(&parked["thread"], json!({"status": {"type": "idle"}, "turns": [{"status": "inProgress"}]}));
        assert_like(&app.ok("server/status", json!({})).await["scheduler"], json!({"runningTurns": 0}));
        assert_eq!((world.model.requests().len(), world.read("later")), (1, None));

        app.ok("thread/resume", json!({"threadId": thread})).await;
        assert_eq!(app.finish(&turn).await.answer(), "done");
        assert_has(&world.tool_results()[0], "when the turn was stopped");
        assert!(world.read("later").is_some());
    }
}

#[tokio::test]
async fn a_turn_that_was_parked_too_long_ends_as_interrupted() {
    let world = World::new().await;
    let (app, thread, turn) = half_answered(&world).await;
    crash(&world, app).await;
    let mut app = App::start(&mut world.command(&["app-server", "-c", "recovery.continue_within=0"])).await;
    app.ok("thread/resume", json!({"threadId": thread})).await;
    assert_eq!(app.finish(&turn).await.turn["status"], "interrupted");
    assert_eq!(world.model.requests().len(), 2);
    assert_eq!(app.play(&thread, &[Step::say("next")]).await.answer(), "next");
}

#[tokio::test]
async fn without_credentials_a_turn_stays_parked() {
    let world = World::new().await;
    let (app, thread, turn) = half_answered(&world).await;
    crash(&world, app).await;
    world.model.open_gate("rest");

    let mut keyless = App::start(world.command(&["app-server"]).env_remove("OPENAI_API_KEY")).await;
    keyless.ok("thread/resume", json!({"threadId": thread})).await;
    assert_has(keyless.until("warning", json!({"threadId": thread})).await, "OPENAI_API_KEY");
    assert_has(keyless.refused("turn/start", json!({"threadId": thread, "input": text("go")})).await, "stays parked");
    assert_eq!(resumed(&world, &thread).await.finish(&turn).await.answer(), "abcd");
}

#[tokio::test]
async fn retried_requests_happen_once() {
    let world = World::new().await;
    let start = json!({"idempotencyKey": "start", "sandbox": "workspace-write"});
    let mut app = world.app().await;
    let thread = app.thread_with(start.clone()).await;
    let fork = json!({"threadId": thread, "idempotencyKey": "fork"});
    let forked = app.ok("thread/fork", fork.clone()).await["thread"]["id"].take();
    let input = text(&script(&[Step::say("abcd").chunks(2).gated("rest")]));
    let prompt = json!({"threadId": thread, "input": input, "clientUserMessageId": "first"});
    let turn = app.begin_with(prompt.clone()).await;
    let steer =
        json!({"threadId": thread, "expectedTurnId": turn, "input": text("more"), "clientUserMessageId": "second"});
    app.ok("turn/steer", steer.clone()).await;
    app.until(DELTA, json!({})).await;
    crash(&world, app).await;
    world.model.open_gate("rest");

    let mut app = world.app().await;
    assert_eq!(app.thread_with(start).await, thread);
    assert_eq!(app.begin_with(prompt.clone()).await, turn);
    app.finish(&turn).await.answer();
    assert_eq!(app.ok("turn/steer", steer).await["turnId"], turn);
    assert_like(&app.ok("turn/start", prompt).await, json!({"turn": {"id": turn, "status": "completed"}}));
    let turns = app.read(&thread).await["turns"].take();
    assert_eq!(column(&turns, "/id"), [turn]);
    let client_ids: Vec<_> = column(&turns[0]["items"], "/clientId").into_iter().filter(Value::is_string).collect();
    assert_eq!(client_ids, ["first", "second"]);

    app.ok("thread/delete", json!({"threadId": thread})).await;
    assert_eq!(app.ok("thread/fork", fork).await["thread"]["id"], forked);
}

#[tokio::test]
async fn after_any_seq_a_client_gets_the_rest_and_then_the_text_in_flight() {
    let world = World::new().await;
    let (mut app, thread, turn) = half_answered(&world).await;
    app.ok("thread/name/set", json!({"threadId": thread, "name": "named"})).await;
    app.catch_up().await;
    let live = durable(&app.seen);
    let seqs: Vec<u64> = live.iter().filter_map(|event| event["params"]["seq"].as_u64()).collect();
    assert!(seqs.len() >= 5 && seqs.is_sorted_by(|earlier, later| earlier < later), "{seqs:?}");

    let mut followers = Vec::new();
    for (known, after) in [0].into_iter().chain(seqs).enumerate() {
        let mut follower = world.app().await;
        follower.ok("thread/resume", json!({"threadId": thread, "afterSeq": after, "excludeTurns": true})).await;
        follower.catch_up().await;
        let (missed, in_flight) = follower.seen.split_at(live.len() - known);
        assert_eq!(missed, &live[known..]);
        assert_like(&json!(in_flight[..2]), json!([{"method": "item/started"}, {"params": {"delta": "ab"}}]));
        followers.push((known, follower));
    }
    world.model.open_gate("rest");
    app.finish(&turn).await;
    for (known, follower) in &mut followers {
        let deltas = column(&follower.finish(&turn).await.all(DELTA), "/delta");
        assert_eq!(deltas.iter().filter_map(Value::as_str).collect::<String>(), "abcd");
        assert_eq!(durable(&follower.seen), durable(&app.seen)[*known..]);
    }
}

#[tokio::test]
async fn a_cursor_from_before_a_revert_or_from_the_future_is_refused() {
    let world = World::new().await;
    let mut app = world.app().await;
    let thread = app.thread().await;
    let turn = app.play(&thread, &[]).await.turn["id"].take();
    let before = app.read(&thread).await["seq"].as_u64().unwrap();
    let after =
        app.ok("thread/revert", json!({"threadId": thread, "beforeTurnId": turn})).await["thread"]["seq"].take();
    assert!(after.as_u64().unwrap() > before);
    for stale in [before, before + 1000] {
        let error = app.refused("thread/resume", json!({"threadId": thread, "afterSeq": stale})).await;
        assert_has(error, "read the thread again");
    }
    app.ok("thread/resume", json!({"threadId": thread, "afterSeq": after})).await;
}

#[tokio::test]
async fn a_patch_that_a_kill_cuts_off_is_whole_or_absent_before_anything_else_runs() {
    const FILES: usize = 400;
    let world = World::new().await;
    (0..FILES).for_each(|number| world.write(&format!("src/{number}"), "old\n"));
    let updates: String = (0..FILES).map(|number| format!("*** Update File: src/{number}\n@@\n-old\n+new\n")).collect();
    let app = world.app().await;
    let thread = app.thread().await;
    let turn = app.begin(&thread, &[Step::patch(format!("*** Begin Patch\n{updates}*** End Patch"))]).await;
    let entries = || fs::read_dir(world.work.join("src")).unwrap().map(|entry| entry.unwrap().path());
    eventually("the patch to begin", async || entries().count() > FILES || world.read("src/0").unwrap() == "new\n")
        .await;
    crash(&world, app).await;

    let mut app = world.app().await;
    let mut contents: Vec<_> = entries().map(|path| fs::read_to_string(path).unwrap()).collect();
    assert_eq!(contents.len(), FILES);
    contents.dedup();
    assert_eq!(contents.len(), 1, "{contents:?}");
    app.ok("thread/resume", json!({"threadId": thread, "afterSeq": 0})).await;
    assert_eq!(app.finish(&turn).await.answer(), "done");
}
