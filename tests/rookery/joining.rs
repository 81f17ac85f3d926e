//! Opening a thread that is open already, and parameters that are not served.

use crate::kit::*;

#[tokio::test]
async fn a_second_windows_settings_hold_only_from_its_own_turn_on() {
    let world = World::new().await;
    let (mut first, mut second) = (world.app().await, world.app().await);
    let thread = first.thread_with(json!({"sandbox": "read-only"})).await;
    let resumed = second.ok("thread/resume", json!({"threadId": thread, "sandbox": "workspace-write"})).await;
    assert_eq!(resumed["sandbox"]["type"], "workspaceWrite");
    first.play(&thread, &[Step::sh("touch first")]).await;
    second.play(&thread, &[Step::sh("touch second")]).await;
    assert_eq!([world.read("first").is_some(), world.read("second").is_some()], [false, true]);
}

#[tokio::test]
async fn a_refused_request_does_not_cost_a_second_window_its_sandbox() {
    let world = World::new().await;
    let (first, mut second) = (world.app().await, world.app().await);
    for method in ["turn/start", "thread/settings/update"] {
        let thread = first.thread_with(json!({"sandbox": "workspace-write"})).await;
        second.ok("thread/resume", json!({"threadId": thread, "sandbox": "read-only"})).await;
        let roots = vec![format!("/{}", "x".repeat(5000))];
        let too_large = json!({"threadId": thread, "input": text("hi"), "runtimeWorkspaceRoots": roots});
        assert_has(second.refused(method, too_large).await, "4096 bytes");
        second.play(&thread, &[Step::sh("touch written")]).await;
        assert_eq!(world.read("written"), None, "after {method}");
    }
}

#[tokio::test]
async fn a_follower_that_resumes_again_is_asked_again() {
    let world = World::new().await;
    let mut app = world.app().await;
    let thread = app.thread_with(json!({"approvalPolicy": "untrusted"})).await;
    let turn = app.begin(&thread, &[Step::sh("touch a")]).await;
    let request = app.until(COMMAND_APPROVAL, json!({})).await;
    app.ok("thread/resume", json!({"threadId": thread})).await;
    assert_eq!(app.until(COMMAND_APPROVAL, json!({})).await, request);
    app.decide(&request, "accept").await;
    app.finish(&turn).await.answer();
}

#[tokio::test]
async fn what_is_not_served_is_refused_if_it_would_restrict_the_agent_and_a_mode_names_the_model() {
    let world = World::new().await;
    let mut app = world.app().await;
    assert_has(app.refused("thread/start", json!({"environments": []})).await, "environments");
    let thread = app.thread_with(json!({"serviceTier": "flex"})).await;
    let in_mode = |mode| {
        let mode = json!({"mode": mode, "settings": {"model": "chosen"}});
        json!({"threadId": thread, "input": text("hi"), "collaborationMode": mode, "serviceTier": null})
    };
    assert_has(app.refused("turn/start", in_mode("dream")).await, "unknown variant `dream`");
    app.play_with(in_mode("default")).await;
    assert_eq!(
        [&world.last_request()["model"], &world.last_request()["service_tier"]],
        [&json!("chosen"), &Value::Null]
    );
}

#[tokio::test]
async fn a_repeated_message_is_known_after_its_image_has_gone() {
    let world = World::new().await;
    world.write("shot.png", PNG);
    let mut app = world.app().await;
    let input = json!([{"type": "localImage", "path": "shot.png"}]);
    let params = json!({"threadId": app.thread().await, "input": input, "clientUserMessageId": "once"});
    let turn = app.play_with(params.clone()).await.turn;
    std::fs::remove_file(world.work.join("shot.png")).unwrap();
    assert_eq!(app.begin_with(params).await, turn["id"]);
}
