//! A project's own configuration, on each path that leads to a turn.

use std::fs;

use crate::kit::*;

fn marking(mark: &str) -> String {
    format!("shell_environment_policy.set.MARK = '{mark}'\n")
}

async fn trusted_project() -> World {
    let world = World::new().await;
    world.write(".codex/config.toml", marking("root"));
    world.write("sub/.rookery/config.toml", marking("sub") + "model = 'sub'\nmodel_provider = 'elsewhere'");
    world.commit_project();
    world.configure(format!("{}[projects.{:?}]\ntrust_level = 'trusted'", marking("user"), world.work));
    world
}

/// What a command sees in a turn with these parameters.
async fn mark(app: &mut App, mut params: Value) -> Value {
    params["input"] = text(&script(&[Step::sh("printf %s \"$MARK\"")]));
    app.play_with(params).await.items_of("commandExecution")[0]["aggregatedOutput"].take()
}

#[tokio::test]
async fn the_layer_follows_the_threads_own_cwd() {
    let world = trusted_project().await;
    let mut app = world.app().await;
    let started = app.ok("thread/start", json!({"cwd": "sub"})).await;
    assert_like(&started, json!({"model": "sub", "modelProvider": "openai"}));
    assert_has(app.until("warning", json!({})).await, "model_provider");
    let thread = &started["thread"]["id"];
    assert_eq!(mark(&mut app, json!({"threadId": thread})).await, "sub");

    world.write("sub/.rookery/config.toml", marking("edited") + "sandbox_workspace_write.network_access = true");
    let mut other = App::start(world.command(&["app-server"]).current_dir(&world.outside)).await;
    for method in ["thread/fork", "thread/resume"] {
        let opened = other.ok(method, json!({"threadId": thread, "sandbox": "workspace-write"})).await;
        assert_eq!(opened["sandbox"]["networkAccess"], true, "{method}");
        assert_eq!(mark(&mut other, json!({"threadId": opened["thread"]["id"]})).await, "edited");
    }
    assert_eq!(mark(&mut other, json!({"threadId": thread, "cwd": world.work})).await, "root");
    let elsewhere = tempfile::tempdir().unwrap();
    assert_eq!(mark(&mut other, json!({"threadId": thread, "cwd": elsewhere.path()})).await, "user");
}

#[tokio::test]
async fn forks_variants_and_agents_read_the_project_and_never_their_copy() {
    let world = trusted_project().await;
    let mut app = world.rookery_app().await;
    let thread = app.thread_with(json!({"cwd": "sub"})).await;
    let fork = app.ok("thread/fork", json!({"threadId": thread, "workspace": "isolated"})).await;
    fs::write(cwd_of(&fork).join(".rookery/config.toml"), marking("copy")).unwrap();
    let fork = &fork["thread"]["id"];
    assert_eq!(mark(&mut app, json!({"threadId": fork})).await, "sub");

    let note = Step::sh("printf %s \"$MARK\" > seen");
    let variants = json!([{"label": "only", "input": text(&script(std::slice::from_ref(&note)))}]);
    let check = "printf '%s %s' \"$(cat seen)\" \"$MARK\"";
    app.ok("comparison/start", json!({"threadId": fork, "variants": variants, "check": check})).await;
    let completed = app.until("comparison/completed", json!({})).await;
    assert_eq!(completed["params"]["comparison"]["variants"][0]["check"]["output"], "sub sub");

    let spawn = Step::call("spawn_agent", &json!({"message": script(&[note])}).to_string());
    app.play(&thread, &[spawn, Step::call("wait_agent", "{}")]).await;
    assert_eq!(world.read("sub/seen").unwrap(), "sub");
}

#[tokio::test]
async fn an_untrusted_project_changes_nothing_even_when_it_is_broken() {
    let world = World::new().await;
    world.configure(marking("user"));
    let trust = format!("projects.{:?}.trust_level = 'trusted'", world.work);
    world.write(".codex/config.toml", marking("project") + "sandbox_mode = 'danger-full-access'\n" + &trust);
    world.write(".rookery/config.toml", "\nnot toml");
    let mut app = world.app().await;
    let started = app.ok("thread/start", json!({})).await;
    assert_eq!(started["sandbox"]["type"], "readOnly");
    assert_eq!(mark(&mut app, json!({"threadId": started["thread"]["id"]})).await, "user");
    let report = app.ok("config/read", json!({"cwd": world.work, "includeLayers": true})).await;
    assert_has(&report["layers"][0]["disabledReason"], ".rookery/config.toml:2");
}
