//! Goals and queues.

use crate::kit::*;

fn about(thread: &Value) -> Value {
    json!({"threadId": thread})
}

async fn add(app: &App, thread: &Value, message: &str) -> Value {
    let params = json!({"threadId": thread, "input": text(message), "clientUserMessageId": message});
    app.ok("thread/queue/add", params).await["queuedSubmission"]["id"].take()
}

async fn queued(app: &App, thread: &Value) -> Vec<Value> {
    column(&app.ok("thread/queue/list", about(thread)).await["data"], "/input/0/text")
}

async fn endings(app: &mut App, count: usize) -> Vec<Value> {
    let mut endings = Vec::new();
    for _ in 0..count {
        endings.push(app.until("turn/completed", json!({})).await["params"]["turn"]["status"].take());
    }
    endings
}

async fn goal(app: &App, thread: &Value) -> Value {
    app.ok("thread/goal/get", about(thread)).await["goal"].take()
}

fn has_goal_tools(world: &World) -> bool {
    column(&world.last_request()["tools"], "/name").contains(&json!("update_goal"))
}

#[tokio::test]
async fn queued_messages_can_be_edited_and_run_once_each_through_a_crash() {
    let world = World::new().await;
    let mut app = world.app().await;
    let thread = app.thread().await;
    app.begin(&thread, &[world.endless_command()]).await;
    app.until("item/commandExecution/outputDelta", json!({})).await;
    let ids = [add(&app, &thread, "a").await, add(&app, &thread, "b").await, add(&app, &thread, "c").await];
    assert_eq!(add(&app, &thread, "a").await, ids[0]);
    app.ok("thread/queue/update", json!({"threadId": thread, "queuedSubmissionId": ids[0], "input": text("A")})).await;
    for deleted in [true, false] {
        let answer = app.ok("thread/queue/delete", json!({"threadId": thread, "queuedSubmissionId": ids[1]})).await;
        assert_eq!(answer["deleted"], deleted);
    }
    let order = |ids: Value| json!({"threadId": thread, "queuedSubmissionIds": ids});
    assert_has(app.refused("thread/queue/reorder", order(json!(ids))).await, "every queued submission");
    app.ok("thread/queue/reorder", order(json!([ids[2], ids[0]]))).await;
    assert_has(app.refused("thread/queue/start", about(&thread)).await, "unfinished turn");
    app.until("thread/queue/changed", about(&thread)).await;

    world.kill_host();
    let mut app = world.app().await;
    assert_eq!(queued(&app, &thread).await, ["c", "A"]);
    app.ok("thread/resume", about(&thread)).await;
    assert_eq!(endings(&mut app, 3).await, ["completed"; 3]);
    add(&app, &thread, "c").await;
    add(&app, &thread, "d").await;
    endings(&mut app, 1).await;
    assert_eq!(column(&world.user_messages(), "/0/text")[1..], ["c", "A", "d"]);
}

#[tokio::test]
async fn an_interrupt_and_a_revert_hold_the_queue_and_the_goal_and_a_fork_has_neither() {
    let world = World::new().await;
    let mut app = world.app().await;
    let thread = app.thread().await;
    let turn = app.begin(&thread, &[Step::say("never").gated("shut")]).await;
    app.ok("thread/goal/set", json!({"threadId": thread, "objective": "win"})).await;
    add(&app, &thread, "a").await;
    let second = add(&app, &thread, "b").await;
    let fork = app.ok("thread/fork", about(&thread)).await["thread"]["id"].take();
    assert_eq!((queued(&app, &fork).await, goal(&app, &fork).await), (vec![], Value::Null));
    let heir = app.ok("thread/fork", json!({"threadId": thread, "deferGoalContinuation": true})).await;
    assert_like(&goal(&app, &heir["thread"]["id"]).await, json!({"objective": "win", "status": "active"}));

    app.ok("turn/interrupt", json!({"threadId": thread, "turnId": turn})).await;
    app.ok("thread/revert", json!({"threadId": thread, "beforeTurnId": turn})).await;
    for method in ["thread/archive", "thread/unarchive", "thread/resume"] {
        app.ok(method, about(&thread)).await;
    }
    assert_like(&goal(&app, &thread).await, json!({"objective": "win", "status": "paused"}));
    assert_eq!(queued(&app, &thread).await, ["a", "b"]);
    app.ok("thread/queue/start", json!({"threadId": thread, "queuedSubmissionId": second})).await;
    assert_eq!(endings(&mut app, 3).await, ["interrupted", "completed", "completed"]);
    assert_eq!(column(&world.user_messages(), "/0/text"), ["b", "a"]);
    assert_eq!(app.read(&heir["thread"]["id"]).await["turns"].as_array().unwrap().len(), 1);
    world.succeed(&["store", "verify"]).await;
}

#[tokio::test]
async fn a_goal_takes_turns_until_the_model_ends_it_and_outlives_its_client() {
    let world = World::new().await;
    let mut app = world.app().await;
    let thread = app.thread().await;
    assert_has(app.refused("thread/goal/set", about(&thread)).await, "has no goal");
    let set = |objective: &str| json!({"threadId": thread, "objective": objective});
    assert_has(app.refused("thread/goal/set", set(" ")).await, "must not be empty");
    app.ok("thread/goal/set", set("talk")).await;
    app.until("thread/goal/updated", json!({"goal": {"status": "blocked"}})).await;
    assert_eq!(endings(&mut app, 3).await, ["completed"; 3]);
    assert!(has_goal_tools(&world));
    assert_eq!(app.ok("thread/goal/clear", about(&thread)).await["cleared"], true);
    app.play(&thread, &[]).await;
    assert!(!has_goal_tools(&world));

    let steps = [world.endless_command(), Step::call("update_goal", r#"{"status": "complete", "reason": "seen"}"#)];
    app.ok("thread/goal/set", set(&script(&steps))).await;
    app.until("item/commandExecution/outputDelta", json!({})).await;
    app.close().await;
    eventually("the turn to park", async || !world.is_endless_command_running()).await;
    let mut app = world.app().await;
    app.ok("thread/resume", about(&thread)).await;
    app.until("thread/goal/updated", json!({"goal": {"status": "complete", "reason": "seen"}})).await;
    assert_eq!(endings(&mut app, 1).await, ["completed"]);
    assert!(goal(&app, &thread).await["tokensUsed"].as_u64().unwrap() > 0);
    assert_eq!(app.read(&thread).await["turns"].as_array().unwrap().len(), 5);
}

#[tokio::test]
async fn a_failure_blocks_the_goal_and_a_compaction_keeps_it() {
    let world = World::new().await;
    let mut app = world.app().await;
    let thread = app.thread().await;
    let objective = script(&[Step::say("no").failing([Fault::Status(400)])]);
    app.ok("thread/goal/set", json!({"threadId": thread, "objective": objective})).await;
    assert_eq!(endings(&mut app, 1).await, ["failed"]);
    assert_eq!(goal(&app, &thread).await["status"], "blocked");
    app.play(&thread, &[]).await;
    app.ok("thread/compact/start", about(&thread)).await;
    assert_eq!(endings(&mut app, 1).await, ["completed"]);
    app.play(&thread, &[Step::call("get_goal", "{}")]).await;
    assert!(has_goal_tools(&world) && world.tool_results()[0].ends_with(&objective));
}

#[tokio::test]
async fn turns_that_start_by_themselves_get_their_skills_and_the_latest_instructions() {
    let world = World::new().await;
    for name in ["one", "two"] {
        world.write(&format!(".agents/skills/{name}/SKILL.md"), format!("---\ndescription: d\n---\nBody of {name}."));
    }
    let mut app = world.app().await;
    let (thread, times_sent) = (app.thread().await, |text: &str| world.sent_text().matches(text).count());
    app.begin(&thread, &[Step::sh("echo First rule > AGENTS.md").gated("go")]).await;
    add(&app, &thread, &format!("$one {}", script(&[Step::sh("echo Second rule > AGENTS.md")]))).await;
    app.ok("thread/goal/set", json!({"threadId": thread, "objective": format!("$two {}", script(&[]))})).await;
    world.model.open_gate("go");
    endings(&mut app, 5).await;
    assert_eq!(["Body of one", "Body of two", "\nFirst rule", "\nSecond rule"].map(times_sent), [1; 4]);

    for (cleared, times) in [(false, 1), (true, 0)] {
        if cleared {
            app.ok("thread/goal/clear", about(&thread)).await;
        }
        app.ok("thread/compact/start", about(&thread)).await;
        endings(&mut app, 1).await;
        app.play(&thread, &[]).await;
        assert_eq!(times_sent("Body of two"), times);
    }
}

#[tokio::test]
async fn a_goal_waits_for_plan_mode_to_end_and_a_review_releases_no_queue() {
    let world = World::new().await;
    let mut app = world.app().await;
    let thread = app.thread().await;
    let mode = |name| json!({"threadId": thread, "collaborationMode": {"mode": name, "settings": {"model": "m"}}});
    app.ok("thread/settings/update", mode("plan")).await;
    app.ok("thread/goal/set", json!({"threadId": thread, "objective": script(&[Step::say("a").gated("shut")])})).await;
    app.ok("thread/settings/update", mode("default")).await;
    let turn = app.until("turn/started", json!({})).await["params"]["turn"]["id"].take();

    add(&app, &thread, "a").await;
    app.ok("turn/interrupt", json!({"threadId": thread, "turnId": turn})).await;
    let target = json!({"type": "custom", "instructions": script(&[])});
    app.ok("review/start", json!({"threadId": thread, "target": target})).await;
    assert_eq!(endings(&mut app, 2).await, ["interrupted", "completed"]);
    // The thread's actor answers this, after it has started whatever was due.
    app.ok("thread/goal/clear", about(&thread)).await;
    assert_eq!(queued(&app, &thread).await, ["a"]);
}
