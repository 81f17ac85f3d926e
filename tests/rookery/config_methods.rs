//! `config/*` and `configRequirements/read`.

use std::fs;

use futures_util::future::join_all;

use crate::kit::*;

fn edit(key: &str, value: impl Into<Value>) -> Value {
    json!({"keyPath": key, "value": value.into(), "mergeStrategy": "replace"})
}

fn with(mut params: Value, key: &str, value: Value) -> Value {
    params[key] = value;
    params
}

#[tokio::test]
async fn each_value_has_its_origin_and_an_untrusted_layer_its_reason() {
    let world = World::new().await;
    let user = "model = 'user'\nprofile = 'p'\napproval_policy = 'on-failure'\n[profiles.p]\nmodel_verbosity = 'low'\n";
    world.configure(user);
    world.commit_project();
    world.write(".codex/config.toml", "model = 'project'");
    world.write(".rookery/config.toml", "[workspace]\ncopy = ['deps']");
    let app = App::start(&mut world.command(&["app-server", "-c", "service_tier=flex"])).await;
    let read = async || app.ok("config/read", json!({"cwd": ".", "includeLayers": true})).await;

    let (report, file) = (read().await, world.home.join("config.toml"));
    let config = json!({"model": "user", "sandbox_mode": "read-only", "approval_policy": "on-request"});
    assert_like(&report["config"], with(config, "workspace", json!({"copy": ["deps"]})));
    let origins = json!({
        "model": {"name": {"type": "user", "file": file, "profile": null}},
        "model_verbosity": {"name": {"type": "user", "file": file, "profile": "p"}},
        "service_tier": {"name": {"type": "sessionFlags"}},
        "workspace.copy.0": {"name": {"type": "project", "dotCodexFolder": world.work.join(".rookery")}},
    });
    assert_like(&report["origins"], origins);
    assert_eq!(column(&report["layers"], "/name/type"), ["sessionFlags", "project", "project", "user", "user"]);
    assert_has(&report["layers"][2]["disabledReason"], "not trusted");

    app.ok("config/value/write", edit(&format!("projects.{:?}.trust_level", world.work), "trusted")).await;
    let report = read().await;
    assert_like(&report["layers"][2], json!({"config": {"model": "project"}, "disabledReason": null}));
    assert_like(&report["config"], json!({"model": "project", "sandbox_mode": "workspace-write"}));
    assert_like(&app.ok("config/read", json!({})).await, json!({"config": {"model": "user"}, "layers": null}));

    for (key, layer, value) in
        [("model", "project", "project"), ("model_verbosity", "user", "low"), ("service_tier", "sessionFlags", "flex")]
    {
        let overridden = json!({"overridingLayer": {"name": {"type": layer}}, "effectiveValue": value});
        let written = app.ok("config/value/write", edit(key, "high")).await;
        assert_like(&written, json!({"status": "okOverridden", "overriddenMetadata": overridden}));
    }
}

#[tokio::test]
async fn a_write_honours_its_version_and_path_and_a_batch_is_all_or_nothing() {
    let world = World::new().await;
    world.configure("# mine\nmodel = 'old' # why\n");
    let (app, file) = (world.app().await, world.home.join("config.toml"));
    let version = app.ok("config/read", json!({})).await["origins"]["model"]["version"].take();
    let guarded = with(with(edit("model", "new"), "expectedVersion", version), "filePath", json!(file));
    let written = app.ok("config/value/write", guarded.clone()).await;
    assert_like(&written, json!({"status": "ok", "filePath": file, "overriddenMetadata": null}));
    assert_eq!(app.ok("config/read", json!({})).await["origins"]["model"]["version"], written["version"]);

    for (method, params, code) in [
        ("config/value/write", guarded, "configVersionConflict"),
        ("config/value/write", with(edit("model", "x"), "filePath", json!("other.toml")), "configLayerReadonly"),
        ("config/batchWrite", json!({"edits": [edit("model", "x"), edit("sandbox_mode", 1)]}), "configValidationError"),
    ] {
        assert_eq!(app.refused(method, params).await.data.unwrap()["config_write_error_code"], code);
    }
    assert_eq!(fs::read_to_string(&file).unwrap(), "# mine\nmodel = \"new\" # why\n");
    assert_eq!(app.ok("thread/start", json!({})).await["model"], "new");
}

#[tokio::test]
async fn writers_at_once_lose_no_edit() {
    let world = World::new().await;
    let apps = [world.app().await, world.app().await];
    join_all((0..20).map(|n| apps[n % 2].ok("config/value/write", edit(&format!("notes.n{n}"), n)))).await;
    assert_eq!(apps[0].ok("config/read", json!({})).await["config"]["notes"].as_object().unwrap().len(), 20);
}

#[tokio::test]
async fn the_requirements_that_are_reported_are_enforced() {
    let world = World::new().await;
    let mut app = world.app().await;
    assert_eq!(app.ok("configRequirements/read", Value::Null).await, json!({"requirements": null}));
    let older = app.thread_with(json!({"sandbox": "danger-full-access"})).await;

    let bounds = "allowed_sandbox_modes = ['read-only']\nallowed_approval_policies = ['on-request']\nother = 1";
    fs::write(world.home.join("requirements.toml"), bounds).unwrap();
    let reported = json!({"allowedSandboxModes": ["read-only"], "allowedApprovalPolicies": ["on-request"]});
    assert_like(&app.ok("configRequirements/read", json!({})).await["requirements"], reported);
    let started = app.ok("thread/start", json!({"sandbox": "danger-full-access", "approvalPolicy": "never"})).await;
    assert_like(&started, json!({"sandbox": {"type": "readOnly"}, "approvalPolicy": "on-request"}));
    assert_has(app.until("warning", json!({})).await, "`danger-full-access` is not allowed");

    let turn = json!({"threadId": older, "input": text(&script(&[Step::sh("touch made")]))});
    assert_has(app.refused("turn/start", turn.clone()).await, "requirements.toml");
    assert_eq!(app.ok("thread/resume", json!({"threadId": older})).await["sandbox"]["type"], "readOnly");
    app.play_with(with(turn, "sandboxPolicy", json!({"type": "dangerFullAccess"}))).await.answer();
    assert_eq!(world.read("made"), None);
}
