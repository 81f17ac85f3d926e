//! More folders, or the network, within the sandbox.

use std::fs;

use crate::kit::*;

const REQUEST: &str = "item/permissions/requestApproval";

fn ask_for(permissions: Value) -> Step {
    Step::call("request_permissions", &json!({"permissions": permissions, "reason": "to build"}).to_string())
}

fn folder(path: impl Into<Value>) -> Step {
    ask_for(json!({"file_system": {"write": [path.into()]}}))
}

async fn grant(app: &mut App, turn: &Value, scope: &str) -> Played {
    let question = app.until(REQUEST, json!({"turnId": turn})).await;
    let result = json!({"permissions": question["params"]["permissions"], "scope": scope});
    app.send(json!({"id": question["id"], "result": result})).await;
    app.finish(turn).await
}

fn statuses(played: &Played) -> Vec<Value> {
    column(&played.items_of("commandExecution"), "/status")
}

#[tokio::test]
async fn a_folder_is_granted_for_its_scope_and_nothing_else_with_it() {
    let world = World::new().await;
    let mut app = world.app().await;
    let (outside, inside) = (Step::sh("touch ../outside/a"), Step::sh("touch a"));
    for (scope, later) in [("turn", "failed"), ("session", "completed")] {
        let thread = app.thread_with(json!({"sandbox": "read-only"})).await;
        let steps = [outside.clone(), folder("../outside"), outside.clone(), inside.clone(), folder("../outside/.")];
        let turn = app.begin(&thread, &[&steps[..], &[add_file("../outside/b")]].concat()).await;
        let played = grant(&mut app, &turn, scope).await;
        let asked = json!({"fileSystem": {"write": [world.outside]}, "network": null});
        assert_like(&played.all(REQUEST), json!([{"permissions": asked, "reason": "to build", "cwd": world.work}]));
        assert_eq!(statuses(&played), ["failed", "completed", "failed"]);
        assert_eq!(played.items_of("fileChange")[0]["status"], "completed");
        assert_eq!(statuses(&app.play(&thread, std::slice::from_ref(&outside)).await), [later]);
    }
}

#[tokio::test]
async fn only_what_was_both_asked_for_and_given_counts_and_a_crash_asks_again() {
    let world = World::new().await;
    let mut app = world.app().await;
    let thread = app.thread().await;
    let connect = Step::sh(format!(
        "bash -c 'echo > /dev/tcp/{}'",
        world.model.base_url()[7..].replace("/v1", "").replace(':', "/")
    ));
    let both = ask_for(json!({"network": {"enabled": true}, "file_system": {"write": [world.outside]}}));
    let writes = Step::sh("touch ../outside/a || touch ../a");
    let turn = app.begin(&thread, &[connect.clone(), both, connect, writes]).await;
    app.until(REQUEST, json!({})).await;
    world.kill_host();

    let mut app = world.app().await;
    app.ok("thread/resume", json!({"threadId": thread})).await;
    let question = app.until(REQUEST, json!({})).await;
    let given = json!({"network": {"enabled": true}, "fileSystem": {"write": [world.home]}});
    app.send(json!({"id": question["id"], "result": {"permissions": given}})).await;
    app.finish(&turn).await;
    let items = app.read(&thread).await["turns"][0]["items"].take();
    assert_like(&items, json!([{}, {"status": "failed"}, {"status": "completed"}, {"status": "failed"}, {}]));

    for result in [json!({}), json!({"permissions": {}}), json!({"decision": "decline"})] {
        let turn = app.begin(&thread, &[folder("../outside"), Step::sh("touch ../outside/a")]).await;
        let question = app.until(REQUEST, json!({"turnId": turn})).await;
        app.send(json!({"id": question["id"], "result": result})).await;
        assert_eq!(statuses(&app.finish(&turn).await), ["failed"]);
    }
}

#[tokio::test]
async fn the_home_and_a_forks_project_are_never_granted_even_with_the_folder_above_them() {
    let world = World::new().await;
    world.commit_project();
    std::os::unix::fs::symlink(&world.home, world.outside.join("link")).unwrap();
    let mut app = world.app().await;
    let fork = app.ok("thread/fork", json!({"threadId": app.thread().await, "workspace": "isolated"})).await;
    let fork = &fork["thread"]["id"];
    let refused =
        [world.home.join("rookery/store"), world.outside.join("link"), world.work.clone(), "/".into(), "none".into()];
    app.play(fork, &refused.map(|path| folder(json!(path)))).await;
    assert_eq!(world.tool_results().concat().matches("cannot be granted").count(), 5);

    let touch = |folder: &std::path::Path| Step::sh(format!("touch {:?}", folder.join("new")));
    let secret = Step::sh(format!("grep sandbox {:?}", world.home.join("config.toml")));
    let steps = [folder("~"), touch(&world.outside), touch(&world.work), touch(&world.home), secret];
    let turn = app.begin(fork, &steps).await;
    assert_eq!(statuses(&grant(&mut app, &turn, "turn").await), ["completed", "failed", "failed", "failed"]);
}

#[tokio::test]
async fn a_sub_agent_has_what_its_parent_has_for_as_long_and_asks_for_no_more() {
    let world = World::new().await;
    let mut app = world.app().await;
    let thread = app.thread().await;
    let task = script(&[Step::sh("touch ../outside/during"), ask_for(json!({"network": {"enabled": true}}))]);
    let spawn = Step::call("spawn_agent", &json!({"message": task}).to_string());
    let turn = app.begin(&thread, &[folder("../outside"), spawn, Step::call("wait_agent", "{}")]).await;
    let agent = grant(&mut app, &turn, "turn").await.items_of("collabAgentToolCall")[0]["receiverThreadIds"][0].take();
    app.play(&agent, &[Step::sh("touch ../outside/after")]).await;
    assert_has(world.tool_results().concat(), "cannot widen");
    assert_eq!(["during", "after"].map(|name| world.outside.join(name).exists()), [true, false]);
}

#[tokio::test]
async fn workspace_roots_are_writable_until_they_are_replaced() {
    let world = World::new().await;
    let mut app = world.app().await;
    let roots = json!([world.work, world.outside]);
    let started = app.ok("thread/start", json!({"permissions": ":workspace", "runtimeWorkspaceRoots": roots})).await;
    assert_eq!(started["runtimeWorkspaceRoots"], roots);
    let (thread, input) = (&started["thread"]["id"], text(&script(&[Step::sh("touch ../outside/a")])));
    for (key, value, status) in [
        ("permissions", json!(":read-only"), "failed"),
        ("permissions", json!(":workspace"), "completed"),
        ("runtimeWorkspaceRoots", json!([world.work]), "failed"),
    ] {
        assert_eq!(statuses(&app.play_with(json!({"threadId": thread, "input": input, key: value})).await), [status]);
    }
    assert_has(app.refused("thread/start", json!({"runtimeWorkspaceRoots": ["here"]})).await, "not absolute");
}

#[tokio::test]
async fn profiles_are_listed_with_what_the_requirements_allow() {
    let world = World::new().await;
    fs::write(world.home.join("requirements.toml"), "allowed_sandbox_modes = ['read-only', 'workspace-write']")
        .unwrap();
    let app = world.app().await;
    let first = app.ok("permissionProfile/list", json!({"limit": 2})).await;
    assert_like(&first["data"], json!([{"id": ":read-only", "allowed": true}, {"id": ":workspace", "allowed": true}]));
    let rest = app.ok("permissionProfile/list", json!({"cursor": first["nextCursor"]})).await;
    assert_like(&rest, json!({"data": [{"id": ":danger-full-access", "allowed": false}], "nextCursor": null}));
}
