//! `rookery doctor`.

use std::{
    fs::{self, Permissions},
    net::TcpListener,
    os::unix::fs::PermissionsExt,
};

use crate::kit::*;

async fn world() -> World {
    let world = World::new().await;
    world.model.publish("/v1/models", json!({"data": [{"id": "gpt-5.5"}, {"id": "other"}]}));
    world
}

/// The report, once its exit code is known to agree with it.
async fn examine(world: &World, flags: &[&str]) -> Value {
    let ran = world.run(&[&["doctor", "--json"], flags].concat()).await;
    let report: Value = serde_json::from_str(&ran.stdout).unwrap_or_else(|_| panic!("{ran:?}"));
    assert_eq!(ran.code, Some(if report["ok"] == true { 0 } else { 1 }));
    assert!(!ran.stdout.contains(API_KEY) && !ran.stdout.contains("hush"), "{report:#}");
    report
}

#[track_caller]
fn assert_finds(area: &Value, verdict: &str, message: &str, fix: &str) {
    let has = |text: &Value, part: &str| text.as_str().unwrap_or_default().contains(part);
    let mut findings = area.as_array().unwrap().iter();
    assert!(
        findings.any(|it| it["verdict"] == verdict && has(&it["message"], message) && has(&it["fix"], fix)),
        "{area:#}"
    );
}

#[tokio::test]
async fn a_sound_set_up_passes_without_a_call_to_a_model() {
    let world = world().await;
    let report = world.succeed(&["doctor"]).await;
    for part in ["openai has a key from", "OPENAI_API_KEY", "lists 2 models", "gets gpt-5.5", "no damage", "0 faults"] {
        assert_has(&report, part);
    }
    assert!(!report.contains("ollama") && world.model.requests().is_empty(), "{report}");
}

#[tokio::test]
async fn ignored_keys_are_warnings_with_their_likely_meaning() {
    let world = world().await;
    world.configure(
        "modle = 'x'\nmodel = 'gone'\nnotify = ['x']\n[agents]\nmax_thread = 1\nsandbox_mode = 'read-only'\n\
         [mcp_servers.m]\nmodel = 'x'",
    );
    world.write(".codex/config.toml", "model_provider = 'x'");
    let report = examine(&world, &["-c", "aproval_policy=never"]).await;
    assert_eq!(report["ok"], true);
    for (verdict, message, fix) in [
        ("warning", "config.toml:1: `modle` is unknown", "`model`?"),
        ("warning", "config.toml:5: `agents.max_thread`", "`max_threads`?"),
        ("warning", "config.toml:6: `agents.sandbox_mode`", "above the first [table]"),
        ("warning", "config.toml:8: `mcp_servers.m.model`", "above the first [table]"),
        ("warning", "-c aproval_policy", "`approval_policy`?"),
        ("warning", "not trusted", "trust_level"),
        ("ok", "have no effect here: notify", ""),
    ] {
        assert_finds(&report["configuration"], verdict, message, fix);
    }
    assert_finds(&report["providers"], "warning", "gone, which openai does not list", "rookery models");
    let trusted = examine(&world, &["-c", &format!("projects.{:?}.trust_level=trusted", world.work)]).await;
    assert_finds(&trusted["configuration"], "warning", "`model_provider` is ignored", "move it to");
}

#[tokio::test]
async fn a_broken_file_or_a_host_that_cannot_start_leaves_the_rest_checked() {
    let world = world().await;
    world.configure("model = 5\nsandbox_mode = 'open'\n");
    let report = examine(&world, &["-c", "hush"]).await;
    for place in ["config.toml:1", "config.toml:2", "-c flag number 1"] {
        assert_finds(&report["configuration"], "fault", place, "correct that");
    }
    assert_finds(&report["providers"], "skipped", "", "");
    assert_finds(&report["store"], "ok", "no damage", "");

    world.kill_host();
    fs::remove_dir_all(world.home.join("rookery")).unwrap();
    fs::write(world.home.join("rookery"), "in the way").unwrap();
    world.configure("\nnot toml");
    let report = examine(&world, &[]).await;
    assert_finds(&report["configuration"], "fault", "config.toml:2", "correct that line");
    assert_finds(&report["host"], "fault", "home", "ROOKERY_HOME");
    assert_finds(&report["store"], "skipped", "", "");
}

#[tokio::test]
async fn each_provider_that_is_set_up_is_checked_with_its_credentials() {
    let world = world().await;
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let (rude, url) = (listener.local_addr().unwrap(), world.model.base_url());
    std::thread::spawn(move || listener.incoming().for_each(drop));
    world.configure(format!(
        "[model_providers.keyless]\nbase_url = '{url}'\nenv_key = 'UNSET'\n\
         [model_providers.rude]\nbase_url = 'http://{rude}/v1'\nexperimental_bearer_token = 'hush'"
    ));
    let auth = world.home.join("auth.json");
    fs::write(&auth, r#"{"OPENAI_API_KEY": "hush"}"#).unwrap();
    fs::set_permissions(&auth, Permissions::from_mode(0o644)).unwrap();
    let report = examine(&world, &["--quick"]).await;
    assert_finds(&report["credentials"], "fault", "auth.json is open to other users", "chmod 600");
    assert_finds(&report["credentials"], "fault", "`keyless` has no API key", "UNSET");
    assert_finds(&report["providers"], "fault", "rude", &rude.to_string());
    assert_finds(&report["providers"], "ok", "openai answers", "");
}

#[tokio::test]
async fn the_weaker_sandbox_is_named() {
    let world = world().await;
    let doctor = without_namespaces(|| world.command(&["doctor", "--json"]).spawn().unwrap());
    let report: Value = serde_json::from_str(&Ran::wait_for(doctor).await.stdout).unwrap();
    assert_ne!(report["sandbox"][0]["verdict"], "ok");
    assert_has(&report["sandbox"][0]["fix"], "user namespaces");
}

#[tokio::test]
async fn a_key_that_may_not_list_models_is_only_a_warning() {
    use std::io::{BufRead, BufReader, Write};

    let world = world().await;
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    world.configure(format!("[model_providers.strict]\nbase_url = 'http://{}/v1'", listener.local_addr().unwrap()));
    std::thread::spawn(move || {
        for mut socket in listener.incoming().flatten() {
            BufReader::new(&socket).lines().map_while(Result::ok).find(String::is_empty);
            socket.write_all(b"HTTP/1.1 403 Forbidden\r\nconnection: close\r\ncontent-length: 0\r\n\r\n").unwrap();
        }
    });
    assert_finds(&examine(&world, &["--quick"]).await["providers"], "warning", "strict: HTTP 403", "Turns may work");
}
