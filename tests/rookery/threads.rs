//! Making, opening, changing and removing threads.

use crate::kit::*;

/// A thread whose three turns answer `one`, `two` and `three`, and those turns' ids.
pub async fn thread_of_three_turns(app: &mut App) -> (Value, Vec<Value>) {
    let (thread, mut turns) = (app.thread().await, Vec::new());
    for answer in ["one", "two", "three"] {
        turns.push(app.play(&thread, &[Step::say(answer)]).await.turn["id"].take());
    }
    (thread, turns)
}

fn answers(thread: &Value) -> Vec<Value> {
    column(&thread["turns"], "/items/1/text")
}

async fn listed(app: &App, params: Value) -> Vec<Value> {
    column(&app.ok("thread/list", params).await["data"], "/id")
}

#[tokio::test]
async fn start_takes_its_settings_and_a_later_host_resumes_them() {
    let world = World::new().await;
    let mut app = world.app().await;
    let params = json!({
        "cwd": world.outside, "model": "chosen", "sandbox": "danger-full-access", "approvalPolicy": "untrusted",
        "baseInstructions": "You are terse.", "developerInstructions": "Use tabs.", "threadSource": "review",
        "config": {"model_reasoning_effort": "low"},
    });
    let settings = json!({
        "cwd": world.outside, "model": "chosen", "modelProvider": "openai", "reasoningEffort": "low",
        "sandbox": {"type": "dangerFullAccess"}, "approvalPolicy": "untrusted", "approvalsReviewer": "user",
        "thread": {"source": "vscode", "threadSource": "review", "ephemeral": false, "status": {"type": "idle"}},
    });
    let started = app.ok("thread/start", params).await;
    assert_like(&started, settings.clone());
    let thread = &started["thread"]["id"];
    app.until("thread/started", json!({"thread": {"id": thread}})).await;
    app.play(thread, &[Step::say("one")]).await;

    world.kill_host();
    let mut app = world.app().await;
    let resumed = app.ok("thread/resume", json!({"threadId": thread})).await;
    assert_like(&resumed, settings);
    assert_eq!(answers(&resumed["thread"]), ["one"]);
    app.play(thread, &[]).await;
    assert_like(&world.last_request(), json!({"model": "chosen", "instructions": "You are terse."}));
    assert_eq!(world.last_request()["input"].to_string().matches("Use tabs.").count(), 1);
}

#[tokio::test]
async fn resume_may_change_settings_and_page_the_turns() {
    let world = World::new().await;
    let mut app = world.app().await;
    let (thread, turns) = thread_of_three_turns(&mut app).await;
    let params = json!({
        "threadId": thread, "model": "other", "sandbox": "read-only", "excludeTurns": true,
        "initialTurnsPage": {"limit": 2},
    });
    let resumed = app.ok("thread/resume", params).await;
    assert_like(&resumed, json!({"model": "other", "sandbox": {"type": "readOnly"}, "thread": {"turns": []}}));
    assert_like(&resumed["initialTurnsPage"]["data"], json!([{"id": turns[2]}, {"id": turns[1]}]));
    let rest = json!({"threadId": thread, "cursor": resumed["initialTurnsPage"]["nextCursor"]});
    assert_like(&app.ok("thread/turns/list", rest).await, json!({"data": [{"id": turns[0]}], "nextCursor": null}));

    let newest =
        json!({"threadId": thread, "cursor": resumed["itemsBackwardsCursor"], "sortDirection": "desc", "limit": 1});
    assert_like(&app.ok("thread/items/list", newest).await["data"], json!([{"item": {"text": "three"}}]));
}

#[tokio::test]
async fn read_loads_nothing_and_gives_turns_only_on_request() {
    let world = World::new().await;
    let (thread, _) = thread_of_three_turns(&mut world.app().await).await;
    world.kill_host();
    let app = world.app().await;
    let read = app.ok("thread/read", json!({"threadId": thread})).await;
    assert_like(&read["thread"], json!({"turns": [], "status": {"type": "notLoaded"}, "cwd": world.work}));
    assert_eq!(answers(&app.read(&thread).await), ["one", "two", "three"]);
    assert_eq!(app.ok("thread/loaded/list", json!({})).await["data"], json!([]));
}

#[tokio::test]
async fn a_fork_takes_the_turns_it_is_told_to_and_then_goes_its_own_way() {
    let world = World::new().await;
    let mut app = world.app().await;
    let (parent, turns) = thread_of_three_turns(&mut app).await;
    for (key, value, expected) in [
        ("workspace", json!("shared"), &["one", "two", "three"][..]),
        ("lastTurnId", turns[1].clone(), &["one", "two"]),
        ("beforeTurnId", turns[1].clone(), &["one"]),
        ("beforeTurnId", turns[0].clone(), &[]),
    ] {
        let fork = app.ok("thread/fork", json!({"threadId": parent, key: value, "model": "forks"})).await;
        assert_like(&fork, json!({"model": "forks", "thread": {"forkedFromId": parent}}));
        assert_eq!(answers(&fork["thread"]), expected);
        app.play(&fork["thread"]["id"], &[Step::say("own")]).await;
        assert_eq!(column(&world.user_messages(), "").len(), expected.len() + 1);
        assert_eq!(answers(&app.read(&fork["thread"]["id"]).await), [expected, &["own"]].concat());
    }
    let bare = app.ok("thread/fork", json!({"threadId": parent, "excludeTurns": true})).await;
    assert_eq!(bare["thread"]["turns"], json!([]));
    assert_eq!(answers(&app.read(&parent).await), ["one", "two", "three"]);
}

#[tokio::test]
async fn a_fork_of_a_running_turn_has_it_interrupted_and_the_parent_runs_on() {
    let world = World::new().await;
    let mut app = world.app().await;
    let parent = app.thread().await;
    let turn = app.begin(&parent, &[Step::escalated("echo ran >> log", "why not")]).await;
    let question = app.until(COMMAND_APPROVAL, json!({})).await;

    let fork = app.ok("thread/fork", json!({"threadId": parent})).await["thread"].take();
    assert_like(&fork["turns"], json!([{"id": turn, "status": "interrupted"}]));
    assert_eq!(app.play(&fork["id"], &[]).await.answer(), "done");
    app.decide(&question, "accept").await;
    assert_eq!(app.finish(&turn).await.answer(), "done");
    assert_eq!(world.read("log").unwrap(), "ran\n");
}

#[tokio::test]
async fn a_revert_drops_later_turns_and_neither_it_nor_a_delete_changes_a_fork() {
    let world = World::new().await;
    let mut app = world.app().await;
    let (thread, turns) = thread_of_three_turns(&mut app).await;
    let fork = app.ok("thread/fork", json!({"threadId": thread})).await["thread"]["id"].take();

    app.ok("thread/revert", json!({"threadId": thread, "beforeTurnId": turns[1]})).await;
    app.until("thread/reverted", json!({"threadId": thread})).await;
    app.play(&thread, &[Step::say("instead")]).await;
    assert_eq!(answers(&app.read(&thread).await), ["one", "instead"]);
    assert!(!world.last_request()["input"].to_string().contains("three"));
    let again = app.refused("thread/revert", json!({"threadId": thread, "beforeTurnId": turns[2]})).await;
    assert_has(again, turns[2].as_str().unwrap());

    app.ok("thread/delete", json!({"threadId": thread})).await;
    app.until("thread/deleted", json!({"threadId": thread})).await;
    assert_has(app.refused("thread/resume", json!({"threadId": thread})).await, "no rollout found");
    world.kill_host();
    let app = world.app().await;
    assert_eq!(answers(&app.read(&fork).await), ["one", "two", "three"]);
    assert_eq!(listed(&app, json!({})).await, [fork]);
}

#[tokio::test]
async fn deleting_a_busy_thread_ends_its_command() {
    let world = World::new().await;
    let mut app = world.app().await;
    let thread = app.thread().await;
    let turn = app.begin(&thread, &[world.endless_command()]).await;
    app.until("item/commandExecution/outputDelta", json!({})).await;
    app.ok("thread/delete", json!({"threadId": thread})).await;
    assert_eq!(app.finish(&turn).await.turn["status"], "interrupted");
    assert!(!world.is_endless_command_running());
}

#[tokio::test]
async fn an_archived_thread_is_listed_apart_and_rests_until_it_is_unarchived() {
    let world = World::new().await;
    let mut app = world.app().await;
    let (thread, _) = thread_of_three_turns(&mut app).await;
    let id = json!({"threadId": thread});
    app.ok("thread/archive", id.clone()).await;
    app.until("thread/archived", id.clone()).await;
    assert_eq!(
        json!([listed(&app, json!({})).await, listed(&app, json!({"archived": true})).await]),
        json!([[], [thread]])
    );
    assert_has(app.refused("turn/start", json!({"threadId": thread, "input": text("hi")})).await, "archived");
    assert_eq!(answers(&app.read(&thread).await).len(), 3);

    assert_eq!(app.ok("thread/unarchive", id.clone()).await["thread"]["id"], thread);
    app.until("thread/unarchived", id).await;
    assert_eq!(app.play(&thread, &[]).await.answer(), "done");
    assert_eq!(listed(&app, json!({})).await, [thread]);
}

#[tokio::test]
async fn a_name_is_announced_and_kept() {
    let world = World::new().await;
    let mut app = world.app().await;
    let thread = app.thread().await;
    app.ok("thread/name/set", json!({"threadId": thread, "name": "Größe"})).await;
    app.until("thread/name/updated", json!({"threadId": thread, "threadName": "Größe"})).await;
    assert_has(app.refused("thread/name/set", json!({"threadId": thread, "name": " "})).await, "name");
    world.kill_host();
    assert_eq!(world.app().await.read(&thread).await["name"], "Größe");
}

#[tokio::test]
async fn unsubscribing_ends_notifications_and_a_turn_start_brings_them_back() {
    let world = World::new().await;
    let (mut app, mut other) = (world.app().await, world.app().await);
    let thread = app.thread().await;
    let id = json!({"threadId": thread});
    other.ok("thread/resume", id.clone()).await;
    assert_eq!(app.ok("thread/unsubscribe", id.clone()).await["status"], "unsubscribed");
    assert_eq!(app.ok("thread/unsubscribe", id).await["status"], "notSubscribed");
    assert_eq!(app.ok("thread/loaded/list", json!({})).await["data"], json!([]));

    other.play(&thread, &[]).await;
    assert_eq!(app.play(&thread, &[Step::say("mine")]).await.answer(), "mine");
    assert_like(&app.all("turn/completed"), json!([{"turn": {"items": [{"text": "mine"}]}}]));
}

#[tokio::test]
async fn an_ephemeral_thread_or_fork_works_and_is_neither_listed_nor_kept() {
    let world = World::new().await;
    let mut app = world.app().await;
    let (kept, _) = thread_of_three_turns(&mut app).await;
    let mut ephemerals = Vec::new();
    for (method, turns) in [("thread/start", 2), ("thread/fork", 5)] {
        let mut thread = app.ok(method, json!({"threadId": kept, "ephemeral": true})).await["thread"].take();
        assert_eq!(thread["ephemeral"], true);
        app.play(&thread["id"], &[]).await;
        app.play(&thread["id"], &[]).await;
        assert_eq!(column(&world.user_messages(), "").len(), turns);
        ephemerals.push(thread["id"].take());
    }
    assert_eq!(listed(&app, json!({})).await, [kept]);
    world.kill_host();
    let app = world.app().await;
    for thread in ephemerals {
        assert_has(app.refused("thread/resume", json!({"threadId": thread})).await, "no rollout found");
    }
}
