//! `config.toml` and `-c`, as an app meets them.

use crate::kit::*;

#[tokio::test]
async fn flags_override_the_file_and_a_request_overrides_both() {
    let world = World::new().await;
    world.configure("model = 'file'\nmodel_reasoning_effort = 'low'\napproval_policy = 'never'\n[unknown]\nkey = 1\n");
    let arguments =
        ["--config", "model=flag", "app-server", "-c", "model_reasoning_effort=\"high\"", "--enable", "any"];
    let app = App::start(&mut world.command(&arguments)).await;
    let started = app.ok("thread/start", json!({})).await;
    assert_like(&started, json!({"model": "flag", "reasoningEffort": "high", "approvalPolicy": "never"}));
    assert_eq!(app.ok("thread/start", json!({"config": {"model": "map"}})).await["model"], "map");
    assert_eq!(app.ok("thread/start", json!({"config": {"model": "map"}, "model": "field"})).await["model"], "field");
}

#[tokio::test]
async fn only_a_trusted_project_is_writable_by_default() {
    let world = World::new().await;
    world.configure(format!("[projects.{:?}]\ntrust_level = 'trusted'\n", world.work));
    let app = world.app().await;
    for (cwd, sandbox) in [(&world.work, "workspaceWrite"), (&world.outside, "readOnly")] {
        assert_eq!(app.ok("thread/start", json!({"cwd": cwd})).await["sandbox"]["type"], sandbox);
    }
}

#[tokio::test]
async fn a_provider_from_the_file_gets_its_own_key() {
    let world = World::new().await;
    let url = world.model.base_url();
    world.configure(format!("model_provider = 'ours'\n[model_providers.ours]\nbase_url = '{url}'\nenv_key = 'OURS'\n"));
    let mut app = App::start(world.command(&["app-server"]).env("OURS", "our-key").env_remove("OPENAI_BASE_URL")).await;
    let thread = app.thread().await;
    app.play(&thread, &[]).await;
    assert_eq!(world.model.requests()[0].authorization.as_deref(), Some("Bearer our-key"));
    assert_has(app.refused("thread/start", json!({"modelProvider": "theirs"})).await, "`theirs`");
}

#[tokio::test]
async fn a_wrong_value_names_its_place_and_mending_it_needs_no_restart() {
    let world = World::new().await;
    let app = world.app().await;
    for broken in ["model = 'fine'\nsandbox_mode = 'everything'\n", "model = 'fine'\nnot toml\n"] {
        world.configure(broken);
        assert_has(app.refused("thread/start", json!({})).await, "config.toml:2");
    }
    world.configure("model = 'mended'\n");
    assert_eq!(app.ok("thread/start", json!({})).await["model"], "mended");
    assert_has(app.refused("thread/start", json!({"config": {"approval_policy": 5}})).await, "approval_policy");
}

#[tokio::test]
async fn the_command_line_reports_a_wrong_file_or_flag() {
    let world = World::new().await;
    for (toml, flag, cause) in [
        ("\n\nmodel = 5\n", "unknown=1", "config.toml:3"),
        ("", "sandbox_mode=everything", "-c sandbox_mode"),
        ("", "no-value", "key=value"),
    ] {
        world.configure(toml);
        let ran = world.run(&["exec", "-c", flag, "hello"]).await;
        assert_eq!((ran.code, &*ran.stdout), (Some(1), ""));
        assert_has(ran.stderr, cause);
    }
}

#[tokio::test]
async fn flags_count_after_every_word_of_a_command() {
    let world = World::new().await;
    let server = |name| format!("mcp_servers.{name}.command=true");
    let listed =
        world.succeed(&["-c", &server("one"), "mcp", "-c", &server("two"), "list", "-c", &server("three")]).await;
    ["one", "two", "three"].into_iter().for_each(|name| assert_has(&listed, name));
}

#[tokio::test]
async fn a_resume_can_close_the_network_without_naming_the_sandbox() {
    let world = World::new().await;
    let app = world.app().await;
    let network = |is_open: bool| json!({"sandbox_workspace_write.network_access": is_open});
    let thread = app.thread_with(json!({"sandbox": "workspace-write", "config": network(true)})).await;
    let resumed = app.ok("thread/resume", json!({"threadId": thread, "config": network(false)})).await;
    assert_like(&resumed["sandbox"], json!({"type": "workspaceWrite", "networkAccess": false}));
}
