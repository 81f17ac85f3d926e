//! Each mistake gets an error that names its cause, and all else goes on.

use crate::kit::*;

const UNKNOWN_ID: &str = "01900000-0000-7000-8000-000000000000";

#[tokio::test]
async fn broken_lines_are_answered_and_disturb_no_turn() {
    let world = World::new().await;
    let mut app = world.app().await;
    let thread = app.thread().await;
    let turn = app.begin(&thread, &[Step::say("unharmed").gated("later")]).await;
    for (line, id, code) in [
        (&b"{\"meth"[..], Value::Null, -32700),
        (b"{\"id\": 1, \"method\": \"\xff\"}", json!(1), -32700),
        (b"[1, 2]", Value::Null, -32600),
        (b"{\"id\": \"a\", \"method\": 5}", json!("a"), -32600),
        (b"{\"id\": \"b\"}", json!("b"), -32600),
    ] {
        app.client.send_line([line, b"\n"].concat()).await.unwrap();
        assert_like(&app.until_like(json!({"error": {}})).await, json!({"id": id, "error": {"code": code}}));
    }
    // None of these is a request, so none has an answer.
    app.client.send_line("\n \r\n{\"method\": \"unknown\"}\n{\"id\": 99, \"result\": {}}\n").await.unwrap();
    world.model.open_gate("later");
    assert_eq!(app.finish(&turn).await.answer(), "unharmed");
    app.catch_up().await;
    assert_eq!(app.seen.iter().filter(|message| message["error"].is_object()).count(), 5);
}

#[tokio::test]
async fn wrong_parameters_are_named_and_leave_no_trace() {
    let world = World::new().await;
    world.write("notes.txt", "no image");
    let mut app = world.app().await;
    let thread = app.thread().await;
    let with_input = |input: Value| json!({"threadId": thread, "input": input});
    for (method, params, cause) in [
        ("thread/nonsense", json!({}), "unknown method"),
        ("thread/start", json!([1]), "must be an object"),
        ("thread/start", json!({"sandbox": "everything"}), "everything"),
        ("thread/start", json!({"permissions": "everything"}), "everything"),
        ("thread/start", json!({"cwd": world.work.join("absent")}), "absent"),
        ("thread/start", json!({"cwd": world.work.join("notes.txt")}), "notes.txt"),
        ("thread/read", json!({}), "threadId"),
        ("thread/read", json!({"threadId": "../x"}), "invalid thread id"),
        ("thread/list", json!({"limit": -1}), "limit"),
        ("thread/list", json!({"cursor": "nonsense"}), "cursor"),
        ("thread/turns/list", json!({"threadId": thread, "cursor": "nonsense"}), "cursor"),
        ("thread/items/list", json!({"threadId": thread, "cursor": "nonsense"}), "cursor"),
        ("thread/fork", json!({"threadId": thread, "lastTurnId": UNKNOWN_ID}), UNKNOWN_ID),
        ("thread/revert", json!({"threadId": thread, "beforeTurnId": UNKNOWN_ID}), UNKNOWN_ID),
        ("turn/start", with_input(json!("text")), "input"),
        ("turn/start", with_input(json!([])), "input"),
        ("turn/start", with_input(text(" \n")), "input"),
        ("turn/start", with_input(json!([{"type": "smell"}])), "smell"),
        ("turn/start", with_input(json!([{"type": "localImage", "path": "absent.png"}])), "absent.png"),
        ("turn/start", with_input(json!([{"type": "localImage", "path": "notes.txt"}])), "notes.txt"),
        ("turn/start", json!({"threadId": thread, "input": text("hi"), "cwd": "absent"}), "absent"),
    ] {
        let error = app.refused(method, params).await;
        assert_eq!(error.code, -32600, "{method}: {error}");
        assert_has(error, cause);
    }
    let turn = app.play(&thread, &[]).await.turn["id"].take();
    assert_like(&app.read(&thread).await, json!({"cwd": world.work, "turns": [{"id": turn}]}));
    assert_eq!(app.ok("thread/loaded/list", json!({})).await["data"], json!([thread]));
}

#[tokio::test]
async fn every_method_says_the_same_of_an_unknown_thread() {
    let world = World::new().await;
    let app = world.app().await;
    let params = json!({
        "threadId": UNKNOWN_ID, "beforeTurnId": UNKNOWN_ID, "turnId": UNKNOWN_ID, "expectedTurnId": UNKNOWN_ID,
        "name": "name", "input": text("hi"),
    });
    let of_threads =
        ["resume", "fork", "read", "turns/list", "items/list", "archive", "unarchive", "delete", "revert", "name/set"];
    let of_turns = ["start", "steer", "interrupt"].map(|name| format!("turn/{name}"));
    for method in of_threads.map(|name| format!("thread/{name}")).into_iter().chain(of_turns) {
        let error = app.refused(&method, params.clone()).await;
        assert_eq!(
            (error.code, error.message),
            (-32600, format!("no rollout found for thread id {UNKNOWN_ID}")),
            "{method}"
        );
    }
    assert_eq!(app.ok("thread/unsubscribe", params).await["status"], "notLoaded");
}

#[tokio::test]
async fn a_missing_key_is_named_and_the_thread_works_for_an_app_that_has_one() {
    let world = World::new().await;
    let mut keyless = App::start(world.command(&["app-server"]).env_remove("OPENAI_API_KEY")).await;
    let thread = keyless.thread().await;
    assert_has(keyless.play(&thread, &[]).await.failure(), "OPENAI_API_KEY");
    assert!(world.model.requests().is_empty());
    assert_eq!(world.app().await.play(&thread, &[]).await.answer(), "done");
}

#[tokio::test]
async fn a_working_folder_that_vanishes_fails_the_command_and_not_the_turn() {
    let world = World::new().await;
    let mut app = world.app().await;
    let thread = app.thread_with(json!({"cwd": world.outside})).await;
    let turn = app.begin(&thread, &[Step::sh("true").gated("gone")]).await;
    std::fs::remove_dir(&world.outside).unwrap();
    world.model.open_gate("gone");
    assert_like(&app.finish(&turn).await.items(), json!([{}, {"status": "failed"}, {"text": "done"}]));
    assert_has(&world.tool_results()[0], world.outside.to_str().unwrap());
}

#[tokio::test]
async fn a_model_is_told_what_was_wrong_with_its_calls() {
    let world = World::new().await;
    let mut app = world.app().await;
    let thread = app.thread().await;
    let steps = [Step::call("browse", "{}"), Step::call("exec_command", "{\"cmd\": "), Step::patch("no patch")];
    assert_eq!(app.play(&thread, &steps).await.answer(), "done");
    for (position, cause) in ["no tool `browse`", "not valid", "Begin Patch"].into_iter().enumerate() {
        assert_has(&world.tool_results()[position], cause);
    }
}

#[tokio::test]
async fn a_stream_of_garbage_or_of_nothing_costs_one_turn_at_most() {
    let world = World::new().await;
    let mut app = world.app().await;
    let no_retries = json!({"request_max_retries": 0, "stream_max_retries": 0});
    let thread = app.thread_with(json!({"config": {"model_providers.openai": no_retries}})).await;
    assert_has(app.play(&thread, &[Step::say("never").failing([Fault::Garbage])]).await.failure(), "malformed event");
    assert_eq!(app.play(&thread, &[Step::say("")]).await.turn["status"], "completed");
    assert_eq!(app.play(&thread, &[]).await.answer(), "done");
}
