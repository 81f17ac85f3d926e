//! `turn/start`, `turn/steer` and `turn/interrupt`.

use crate::kit::*;

/// Returns once the first half of `abcd` has streamed. The rest waits for the gate `rest`.
async fn begin_streaming(app: &mut App, thread: &Value) -> Value {
    let turn = app.begin(thread, &[Step::say("abcd").chunks(2).gated("rest")]).await;
    app.until("item/agentMessage/delta", json!({"turnId": turn})).await;
    turn
}

#[tokio::test]
async fn each_request_extends_the_last_and_carries_its_reasoning() {
    let world = World::new().await;
    let mut app = world.app().await;
    let thread = app.thread().await;
    app.play(&thread, &[Step::sh("true").thinking("first")]).await;
    world.kill_host();
    let mut app = world.app().await;
    app.ok("thread/resume", json!({"threadId": thread})).await;
    app.play(&thread, &[]).await;

    let requests = world.model.requests();
    assert_eq!(requests.len(), 3);
    for [earlier, later] in requests.array_windows() {
        assert!(later.body["input"].as_array().unwrap().starts_with(earlier.body["input"].as_array().unwrap()));
        for key in ["instructions", "tools", "prompt_cache_key"] {
            assert_eq!(earlier.body.get(key).unwrap(), &later.body[key]);
        }
        assert_eq!(later.authorization, Some(format!("Bearer {API_KEY}")));
        assert_has(&later.body["input"], r#""encrypted_content":"sealed-"#);
    }

    app.play_with(json!({"threadId": thread, "input": text(&script(&[])), "model": "another"})).await;
    assert!(!world.last_request()["input"].to_string().contains("sealed-"));
}

#[tokio::test]
async fn overrides_hold_from_their_turn_on_and_a_schema_for_its_turn_alone() {
    let world = World::new().await;
    let mut app = world.app().await;
    let thread = app.thread_with(json!({"sandbox": "read-only"})).await;
    let schema = json!({"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]});
    let overrides = json!({
        "threadId": thread, "input": text("hi"), "outputSchema": schema, "model": "chosen", "effort": "high",
        "summary": "concise", "serviceTier": "flex", "cwd": world.outside, "approvalPolicy": "never",
        "sandboxPolicy": {"type": "workspaceWrite"},
    });
    app.play_with(overrides).await;
    assert_like(&world.last_request()["text"], json!({"format": {"type": "json_schema", "schema": schema}}));

    app.play(&thread, &[Step::sh("touch here").and(Step::escalated("true", "why not"))]).await;
    let sent =
        json!({"model": "chosen", "reasoning": {"effort": "high", "summary": "concise"}, "service_tier": "flex"});
    assert_like(&world.last_request(), sent);
    assert_eq!(world.last_request()["text"]["format"], Value::Null);
    assert!(world.outside.join("here").exists());
    assert_has(world.tool_results().concat(), "`never`");
}

#[tokio::test]
async fn images_reach_the_model_and_a_local_one_is_read_once() {
    let world = World::new().await;
    world.write("shot.png", PNG);
    let mut app = world.app().await;
    let thread = app.thread().await;
    let span = json!({"byteRange": {"start": 0, "end": 3}, "placeholder": null});
    let input = json!([
        {"type": "text", "text": "compare", "text_elements": [span]},
        {"type": "image", "url": "data:image/gif;base64,R0lGODlh", "detail": "low"},
        {"type": "localImage", "path": world.work.join("shot.png")},
    ]);
    let played = app.play_with(json!({"threadId": thread, "input": input})).await;
    assert_like(&played.items()[0]["content"], input);

    std::fs::remove_file(world.work.join("shot.png")).unwrap();
    app.play(&thread, &[]).await;
    let sent = json!([
        {"type": "input_text", "text": "compare"},
        {"type": "input_image", "image_url": "data:image/gif;base64,R0lGODlh", "detail": "low"},
        {"type": "input_image", "image_url": PNG_URL},
    ]);
    assert_like(&world.user_messages()[0], sent);
}

#[tokio::test]
async fn steering_and_a_second_start_join_the_running_turn() {
    let world = World::new().await;
    let mut app = world.app().await;
    let thread = app.thread().await;
    world.model.teach("started", vec![Step::say("heard both")]);
    let turn = begin_streaming(&mut app, &thread).await;
    let steer =
        json!({"threadId": thread, "expectedTurnId": turn, "input": text("steered"), "clientUserMessageId": "s"});
    assert_eq!(app.ok("turn/steer", steer).await, json!({"turnId": turn}));
    assert_eq!(app.begin_with(json!({"threadId": thread, "input": text("started")})).await, turn);
    world.model.open_gate("rest");

    assert_like(
        &app.finish(&turn).await.items(),
        json!([
            {"type": "userMessage"},
            {"text": "abcd"},
            {"content": text("steered"), "clientId": "s"},
            {"content": text("started")},
            {"text": "heard both"},
        ]),
    );
    assert_eq!(column(&world.user_messages(), "/0/text")[1..], ["steered", "started"]);
}

#[tokio::test]
async fn steering_and_interrupting_need_the_running_turn() {
    let world = World::new().await;
    let mut app = world.app().await;
    let thread = app.thread().await;
    let old = app.play(&thread, &[]).await.turn["id"].take();
    let params = json!({"threadId": thread, "turnId": old, "expectedTurnId": old, "input": text("late")});
    for method in ["turn/steer", "turn/interrupt"] {
        assert_has(app.refused(method, params.clone()).await, "no active turn");
    }
    let turn = begin_streaming(&mut app, &thread).await;
    for method in ["turn/steer", "turn/interrupt"] {
        let expected = format!("expected active turn id {old} but found {turn}").replace('"', "");
        assert_eq!(app.refused(method, params.clone()).await.message, expected);
    }
    world.model.open_gate("rest");
    assert_eq!(app.finish(&turn).await.answer(), "abcd");
}

#[tokio::test]
async fn an_interrupt_completes_the_message_with_its_partial_text() {
    let world = World::new().await;
    let mut app = world.app().await;
    let thread = app.thread().await;
    let turn = begin_streaming(&mut app, &thread).await;
    assert_eq!(app.ok("turn/interrupt", json!({"threadId": thread, "turnId": turn})).await, json!({}));
    let played = app.finish(&turn).await;
    assert_eq!(played.turn["status"], "interrupted");
    assert_like(&played.items_of("agentMessage"), json!([{"text": "ab"}]));
}

#[tokio::test]
async fn an_interrupt_ends_the_commands_whole_tree_and_a_prompt_right_behind_it_gets_its_own_turn() {
    let world = World::new().await;
    let mut app = world.app().await;
    let thread = app.thread().await;
    let turn = app.begin(&thread, &[world.endless_command()]).await;
    app.until("item/commandExecution/outputDelta", json!({"turnId": turn})).await;
    assert!(world.is_endless_command_running());

    let interrupt = app.ok("turn/interrupt", json!({"threadId": thread, "turnId": turn}));
    let steps = [Step::say("next")];
    let (_, next) = tokio::join!(interrupt, app.begin(&thread, &steps));
    let played = app.finish(&turn).await;
    assert_like(&played.items(), json!([{"type": "userMessage"}, {"type": "commandExecution", "status": "failed"}]));
    assert!(!world.is_endless_command_running());
    assert_eq!(app.finish(&next).await.answer(), "next");
}

#[tokio::test]
async fn many_threads_stream_at_once_and_share_connections_afterwards() {
    let world = World::new().await;
    let mut app = world.app().await;
    let mut turns = Vec::new();
    for number in 0..40 {
        let thread = app.thread().await;
        turns.push(app.begin(&thread, &[Step::say(format!("agent {number}")).chunks(3).gated("all")]).await);
    }
    within_patience("all agents to call the model", world.model.wait_for_requests(turns.len())).await;
    world.model.open_gate("all");
    for (number, turn) in turns.iter().enumerate() {
        assert_eq!(app.finish(turn).await.answer(), format!("agent {number}"));
    }
    let thread = app.thread().await;
    app.play(&thread, &[Step::sh("true")]).await;
    assert_eq!(world.model.connections(), turns.len());
}
