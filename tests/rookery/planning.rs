//! The checklist, plan mode, and settings that change between turns.

use crate::kit::*;

fn mode(name: &str, instructions: Option<&str>) -> Value {
    json!({"mode": name, "settings": {"model": "gpt-5.5", "developer_instructions": instructions}})
}

fn in_mode(thread: &Value, mode: Value, steps: &[Step]) -> Value {
    json!({"threadId": thread, "collaborationMode": mode, "input": text(&script(steps))})
}

#[tokio::test]
async fn a_checklist_is_shown_and_a_late_client_catches_up_on_it() {
    let world = World::new().await;
    let mut app = world.app().await;
    let thread = app.thread().await;
    let list = r#"{"plan": [{"step": "read", "status": "completed"}, {"step": "write", "status": "in_progress"}]}"#;
    let played = app.play(&thread, &[Step::call("update_plan", list), Step::call("update_plan", "{}")]).await;

    let shown = json!({"plan": [{"step": "read", "status": "completed"}, {"step": "write", "status": "inProgress"}]});
    assert_like(&played.all("turn/plan/updated"), json!([shown]));
    assert_has(&world.tool_results()[1], "missing field `plan`");
    let mut late = world.app().await;
    late.ok("thread/resume", json!({"threadId": thread, "afterSeq": 0})).await;
    late.until("turn/plan/updated", shown).await;
}

#[tokio::test]
async fn plan_mode_changes_nothing_even_with_full_access_and_gives_the_rights_back() {
    let world = World::new().await;
    let mut app = world.app().await;
    let thread = app.thread_with(json!({"sandbox": "danger-full-access", "approvalPolicy": "never"})).await;
    let plan = Step::say("Here it is.\n<proposed_plan>\n1. Add it.\n</proposed_plan>").chunks(9);
    let played = app.play_with(in_mode(&thread, mode("plan", None), &[add_file("a"), Step::sh("touch b"), plan])).await;

    assert_eq!([world.read("a"), world.read("b")], [None, None]);
    assert_has(world.notes().concat(), "You are in plan mode");
    assert_like(&played.items_of("agentMessage"), json!([{"text": "Here it is.\n"}]));
    assert_like(&played.items_of("plan"), json!([{"text": "1. Add it.\n"}]));
    let deltas = column(&played.all("item/plan/delta"), "/delta");
    assert_eq!(deltas.iter().filter_map(Value::as_str).collect::<String>(), "1. Add it.\n");

    world.kill_host();
    let mut app = world.app().await;
    let resumed = app.ok("thread/resume", json!({"threadId": thread})).await;
    assert_like(&resumed, json!({"collaborationMode": {"mode": "plan"}, "sandbox": {"type": "dangerFullAccess"}}));
    let outside = world.outside.join("c");
    app.play_with(in_mode(&thread, mode("default", None), &[Step::sh(format!("touch {outside:?}"))])).await;
    assert!(outside.exists());
    assert_has(world.notes().concat(), "no longer planning");
    assert_has(world.last_request(), r"<proposed_plan>\n1. Add it.\n</proposed_plan>");
}

#[tokio::test]
async fn a_planners_sub_agent_cannot_write() {
    let world = World::new().await;
    let mut app = world.app().await;
    let thread = app.thread().await;
    let task = json!({"message": script(&[Step::sh("touch b"), Step::say("tried")])}).to_string();
    let steps = [Step::call("spawn_agent", &task), Step::call("wait_agent", "{}")];
    app.play_with(in_mode(&thread, mode("plan", None), &steps)).await;
    assert_has(&world.tool_results()[1], "tried");
    assert_eq!(world.read("b"), None);
}

#[tokio::test]
async fn an_apps_words_on_a_mode_are_said_once_and_outlast_a_compaction() {
    let world = World::new().await;
    let mut app = world.app().await;
    let (thread, words) = (app.thread().await, "Plan in haiku. ".repeat(1000));
    let times_said = || world.notes().iter().filter(|note| **note == words).count();
    for _ in 0..2 {
        app.play_with(in_mode(&thread, mode("plan", Some(&words)), &[])).await;
        assert_eq!(times_said(), 1);
    }
    app.ok("thread/compact/start", json!({"threadId": thread})).await;
    app.until("turn/completed", json!({})).await;
    app.play(&thread, &[]).await;
    assert_eq!(times_said(), 1);
    assert_has(world.notes().concat(), "You are in plan mode");
}

#[tokio::test]
async fn a_fork_or_a_revert_keeps_the_present_mode_with_its_own_words() {
    let world = World::new().await;
    let mut app = world.app().await;
    for words in [Some("Build it."), None] {
        let thread = app.thread().await;
        let first = app.play_with(in_mode(&thread, mode("plan", Some("Never edit.")), &[])).await.turn;
        app.play_with(in_mode(&thread, mode("default", words), &[])).await;
        let fork = app.ok("thread/fork", json!({"threadId": thread, "lastTurnId": first["id"]})).await;
        app.ok("thread/revert", json!({"threadId": thread, "beforeTurnId": first["id"]})).await;
        for branch in [&fork["thread"]["id"], &thread] {
            app.play(branch, &[]).await;
            let last = world.notes().pop().unwrap();
            assert_has(&last, "instructions on the mode no longer hold");
            assert!(last.ends_with(words.unwrap_or("hold.")), "{last}");
        }
    }
}

#[tokio::test]
async fn settings_change_without_a_turn_and_every_follower_hears() {
    let world = World::new().await;
    world.configure("plan_mode_reasoning_effort = 'high'");
    let (mut app, mut other) = (world.app().await, world.app().await);
    let thread = app.thread().await;
    other.ok("thread/resume", json!({"threadId": thread})).await;
    let modes = app.ok("collaborationMode/list", json!({})).await;
    assert_like(&modes["data"], json!([{"mode": "plan", "reasoning_effort": "high"}, {"mode": "default"}]));

    let change = json!({"threadId": thread, "model": "gpt-5.4", "effort": "low", "permissions": ":read-only"});
    app.ok("thread/settings/update", change).await;
    let settings = json!({"model": "gpt-5.4", "effort": "low", "sandboxPolicy": {"type": "readOnly"}});
    other.until("thread/settings/updated", json!({"threadId": thread, "threadSettings": settings})).await;
    app.play(&thread, &[Step::sh("touch b")]).await;
    assert_like(&world.last_request(), json!({"model": "gpt-5.4", "reasoning": {"effort": "low"}}));
    assert_eq!(world.read("b"), None);
    assert_has(app.refused("thread/settings/update", json!({"threadId": thread, "cwd": "absent"})).await, "absent");
}

#[tokio::test]
async fn requirements_bound_the_web_search() {
    let world = World::new().await;
    world.configure("web_search = 'live'");
    let offers_search = async || {
        world.succeed(&["exec", "hi"]).await;
        column(&world.last_request()["tools"], "/type").contains(&json!("web_search"))
    };
    assert!(offers_search().await);
    std::fs::write(world.home.join("requirements.toml"), "allowed_web_search_modes = ['disabled']").unwrap();
    assert!(!offers_search().await);
}
