//! Summarising a history. The scripted model counts 110 tokens for each response.

use crate::kit::*;

/// The scripted model answers the request for a summary with `notes`.
async fn world() -> World {
    let world = World::new().await;
    world.model.teach(rookery_domain::prompt::SUMMARISE, vec![Step::say("notes")]);
    world
}

fn says(text: &str) -> [Step; 1] {
    [Step::say(text.repeat(5000))]
}

#[tokio::test]
async fn it_changes_what_the_model_sees_and_neither_the_timeline_nor_an_earlier_fork() {
    let world = world().await;
    let mut app = world.app().await;
    let thread = app.thread_with(json!({"developerInstructions": "Be brief."})).await;
    world.model.teach("first question", says("bulk ").into());
    let first = app.play_with(json!({"threadId": thread, "input": text("first question")})).await.turn;
    app.ok("thread/compact/start", json!({"threadId": thread})).await;
    let started = app.until("item/started", json!({"item": {"type": "contextCompaction"}})).await;
    assert_like(&app.finish(&started["params"]["turnId"]).await.items(), json!([{"type": "contextCompaction"}]));

    app.play(&thread, &[]).await;
    let request = world.last_request();
    for part in ["first question", "notes", "Be brief.", "exec_command", "The working folder is"] {
        assert_has(&request, part);
    }
    assert!(!request.to_string().contains("bulk"));
    assert_has(app.read(&thread).await, &"bulk ".repeat(5000));

    world.kill_host();
    let mut app = world.app().await;
    app.play(&thread, &[]).await;
    assert!(column(&world.last_request()["input"], "").starts_with(&column(&request["input"], "")));
    let fork = app.ok("thread/fork", json!({"threadId": thread, "lastTurnId": first["id"]})).await;
    app.play(&fork["thread"]["id"], &[]).await;
    assert_has(world.last_request(), "bulk");
}

#[tokio::test]
async fn it_comes_unasked_near_the_end_of_the_window_and_the_new_message_stays_whole() {
    for setting in ["model_context_window = 120", "model_auto_compact_token_limit = 100"] {
        let world = world().await;
        world.configure(setting);
        let mut app = world.app().await;
        let thread = app.thread().await;
        assert_eq!(app.play(&thread, &[]).await.items_of("contextCompaction"), json!([]));
        let played = app.play(&thread, &says("long ")).await;
        assert_eq!(column(&played.items(), "/type"), ["userMessage", "contextCompaction", "agentMessage"]);
        assert_eq!(played.answer().len(), 25_000);
    }
}

#[tokio::test]
async fn asked_for_in_a_turn_it_comes_before_the_next_call_and_outlives_a_crash() {
    let world = World::new().await;
    world.model.teach(rookery_domain::prompt::SUMMARISE, vec![Step::say("notes").gated("summary")]);
    let app = world.app().await;
    let thread = app.thread().await;
    let turn = app.begin(&thread, &[Step::sh("echo ran | tee -a count").gated("first")]).await;
    app.ok("thread/compact/start", json!({"threadId": thread})).await;
    world.model.open_gate("first");
    world.model.wait_for_requests(2).await;
    assert_has(&world.tool_results()[0], "ran");
    app.begin(&thread, &[Step::say("steered")]).await;
    world.kill_host();

    world.model.open_gate("summary");
    let mut app = world.app().await;
    app.ok("thread/resume", json!({"threadId": thread})).await;
    assert_eq!(app.finish(&turn).await.answer(), "steered");
    assert_eq!((world.tool_results().len(), world.read("count").unwrap()), (0, "ran\n".into()));
}

#[tokio::test]
async fn an_overflow_is_answered_with_a_digest_that_shrinks_until_it_fits() {
    let world = World::new().await;
    let mut app = world.app().await;
    let thread = app.thread().await;
    let too_long = vec![Step::say("fits now").failing([Fault::Status(413)])];
    world.model.teach("bulky", says("bulk ").into());
    // The scripted model refuses each digest that still holds this answer, from the middle of the history.
    world.model.teach("middle", vec![Step::say(script(&too_long))]);
    world.model.teach("last", too_long);
    for prompt in ["bulky", "bulky", "middle", "bulky", "bulky"] {
        app.play_with(json!({"threadId": thread, "input": text(prompt)})).await;
    }
    let played = app.play_with(json!({"threadId": thread, "input": text("last")})).await;
    assert_eq!(column(&played.items(), "/type"), ["userMessage", "contextCompaction", "agentMessage"]);
    assert_eq!((played.answer(), column(&played.all("error"), "/willRetry")), ("fits now", vec![json!(true)]));
    let sizes: Vec<usize> = world.model.requests()[5..].iter().map(|it| it.body["input"].to_string().len()).collect();
    assert!(sizes.len() == 4 && sizes.is_sorted_by(|earlier, later| later < earlier), "{sizes:?}");
}

#[tokio::test]
async fn a_message_that_can_never_fit_fails_its_turn_only() {
    let world = World::new().await;
    let mut app = world.app().await;
    let thread = app.thread().await;
    world.model.teach("huge", vec![Step::say("never").failing([Fault::Status(413); 2])]);
    let played = app.play_with(json!({"threadId": thread, "input": text("huge")})).await;
    assert_eq!(played.turn["error"]["codexErrorInfo"], "contextWindowExceeded");
    assert_eq!(app.play(&thread, &[]).await.answer(), "done");
}

#[tokio::test]
async fn a_turn_keeps_its_own_task_however_long_and_an_empty_thread_has_nothing_to_compact() {
    let world = world().await;
    world.configure("model_auto_compact_token_limit = 100");
    let mut app = world.app().await;
    let thread = app.thread().await;
    assert_has(app.refused("thread/compact/start", json!({"threadId": thread})).await, "no conversation");
    let task = format!("{} {} its last words", script(&[Step::sh("true")]), "long ".repeat(20_000));
    let input = json!([{"type": "text", "text": task}, {"type": "image", "url": PNG_URL}]);
    let played = app.play_with(json!({"threadId": thread, "input": input})).await;
    // The count stays above the limit, and a second compaction would free nothing.
    assert_eq!(column(&played.items_of("contextCompaction"), "/type").len(), 1);
    let kept = world.user_messages()[0].to_string();
    assert!(kept.contains("its last words") && kept.contains(PNG_URL) && kept.len() < 40_000);
}
