//! Several apps on one home.

use std::{fs, os::unix::fs::PermissionsExt};

use rookery_scripted::ScriptedModel;
use rustix::process::Signal;

use crate::kit::*;

#[tokio::test]
async fn each_app_brings_its_own_folder_settings_environment_and_provider() {
    let world = World::new().await;
    let other_model = ScriptedModel::start().await.unwrap();
    other_model.record();
    let mut first = App::start(world.command(&["app-server", "-c", "model=first"]).env("ONLY_FIRST", "1")).await;
    let mut command = world.command(&["app-server", "-c", "model=second"]);
    command.current_dir(&world.outside).env("ONLY_SECOND", "2");
    let mut second =
        App::start(command.env("OPENAI_BASE_URL", other_model.base_url()).env("OPENAI_API_KEY", "other")).await;
    assert_eq!(world.hosts().len(), 1);

    let report = [Step::sh("echo $ONLY_FIRST$ONLY_SECOND ${PWD##*/}")];
    let (of_first, of_second) = (first.thread().await, second.thread().await);
    assert_eq!(first.play(&of_first, &report).await.items()[1]["aggregatedOutput"], "1 work\n");
    assert_eq!(second.play(&of_second, &report).await.items()[1]["aggregatedOutput"], "2 outside\n");
    // The thread keeps its settings, and the turn takes the rest from who starts it.
    assert_eq!(second.play(&of_first, &report).await.items()[1]["aggregatedOutput"], "2 work\n");

    let calls = |model: &ScriptedModel| -> Value {
        model
            .requests()
            .iter()
            .step_by(2)
            .map(|request| json!([request.body["model"], request.authorization]))
            .collect()
    };
    assert_eq!(calls(&world.model), json!([["first", format!("Bearer {API_KEY}")]]));
    assert_eq!(calls(&other_model), json!([["second", "Bearer other"], ["first", "Bearer other"]]));
}

#[tokio::test]
async fn a_second_app_follows_a_turn_that_outlasts_the_first() {
    let world = World::new().await;
    let mut first = world.app().await;
    let thread = first.thread().await;
    let turn = first.begin(&thread, &[Step::say("abcd").chunks(2).gated("rest")]).await;
    first.until("item/agentMessage/delta", json!({})).await;

    let mut second = world.app().await;
    let resumed = second.ok("thread/resume", json!({"threadId": thread})).await;
    assert_like(&resumed["thread"], json!({"status": {"type": "active"}, "turns": [{"status": "inProgress"}]}));
    assert!(first.close().await.success());
    world.model.open_gate("rest");
    assert_eq!(second.finish(&turn).await.answer(), "abcd");
    assert_eq!(world.model.requests().len(), 1);
}

#[tokio::test]
async fn apps_that_start_at_once_share_one_host_which_leaves_after_the_last() {
    let world = World::new().await;
    let apps: Vec<App> = (0..6).map(|_| App::spawn(&mut world.command(&["app-server"]))).collect();
    let mut pids = Vec::new();
    for app in &apps {
        app.initialize(Value::Null).await;
        pids.push(app.ok("server/status", json!({})).await["pid"].take());
    }
    pids.dedup();
    assert_eq!(pids.len(), 1);
    for app in apps {
        assert!(app.close().await.success());
    }
    eventually("the host to leave", async || world.hosts().is_empty()).await;
}

#[tokio::test]
async fn the_host_keeps_nothing_of_its_starters_environment() {
    let world = World::new().await;
    let _app = world.app().await;
    // A host that hides its environment from its own user keeps it from commands too.
    let environment = fs::read_to_string(format!("/proc/{}/environ", world.hosts()[0])).unwrap_or_default();
    assert!(!environment.contains(API_KEY), "{environment}");
}

#[tokio::test]
async fn status_shows_the_threads_of_another_app() {
    let world = World::new().await;
    let mut app = world.app().await;
    let thread = app.thread().await;
    let turn = app.begin(&thread, &[world.endless_command()]).await;
    app.until("item/commandExecution/outputDelta", json!({})).await;

    let tree = world.run(&["status"]).await;
    assert_eq!(tree.code, Some(0));
    let branch = format!("{thread}: in turn {turn}, 1 subscriber\n        └── command");
    assert_has(&tree.stdout, &branch.replace('"', ""));
    let status: Value = world.run(&["status", "--json"]).await.stdout.parse().unwrap();
    assert_like(&status, json!({"home": world.home, "threads": [{"threadId": thread, "children": ["command"]}]}));
}

async fn output_of(app: &mut App, command: &str) -> Value {
    let thread = app.thread().await;
    app.play(&thread, &[Step::sh(command)]).await.items()[1]["aggregatedOutput"].take()
}

#[tokio::test]
async fn each_apps_umask_holds_for_its_own_commands_and_patches() {
    let world = World::new().await;
    let mut apps = Vec::new();
    for mask in [0, 0o077, 0o022] {
        apps.push((mask, App::start(&mut world.command_after(&format!("umask {mask:03o}"), &["app-server"])).await));
    }
    // Where `unshare` is forbidden, patches have the host's umask.
    let can_unshare = apps[0].1.ok("server/status", json!({})).await["sandbox"] == "namespaces";
    for (mask, app) in &mut apps {
        let thread = app.thread().await;
        app.play(&thread, &[add_file(&format!("{mask}/patched")), Step::sh(format!("touch {mask}/touched"))]).await;
        let mode = |name| fs::metadata(world.work.join(format!("{mask}/{name}"))).unwrap().permissions().mode() & 0o777;
        assert_eq!(mode("touched"), 0o666 & !*mask);
        let modes = [mode(""), mode("patched")];
        assert!(modes == [0o777 & !*mask, 0o666 & !*mask] || (!can_unshare && modes == [0o755, 0o644]), "{modes:?}");
    }
}

#[tokio::test]
async fn the_starters_soft_limits_and_ignored_signals_reach_neither_the_host_nor_commands() {
    let report = "ulimit -St; ulimit -Sf; ulimit -Sv; ulimit -Ss; ulimit -Sn; grep '^Sig[BI]' /proc/self/status";
    let usual = output_of(&mut World::new().await.app().await, report).await;
    let world = World::new().await;
    let prelude = "ulimit -St 900; ulimit -Sf 1; ulimit -Sv 8000000; ulimit -Ss 4096; ulimit -Sn 64; trap '' HUP";
    let _starter = App::start(&mut world.command_after(prelude, &["app-server"])).await;
    assert_eq!(output_of(&mut world.app().await, report).await, usual);
    assert_has(&usual, "SigIgn:\\t0000000000000000");
    let pipe_and_file_size = 1 << (libc::SIGPIPE - 1) | 1 << (libc::SIGXFSZ - 1);
    let host = fs::read_to_string(format!("/proc/{}/status", world.hosts()[0])).unwrap();
    assert_has(host, &format!("SigIgn:\t{pipe_and_file_size:016x}"));
}

#[tokio::test]
async fn an_idle_host_with_restrictions_that_it_cannot_lift_gives_way() {
    let world = World::new().await;
    let ran = Ran::of(&mut world.command_after("ulimit -t 900; renice -n 15 -p $$", &["exec", "hi"])).await;
    assert_eq!(ran.code, Some(0), "{}", ran.stderr);
    let report = "nice; ulimit -t";
    let usual = output_of(&mut World::new().await.app().await, report).await;
    let found = output_of(&mut world.app().await, report).await;
    // Tests that are restricted themselves would start no better host.
    assert!(found == usual || rookery_os::inherited::is_restricted(), "{found}");
}

#[tokio::test]
async fn a_host_whose_home_was_deleted_leaves_the_next_one_alone() {
    for signal in [None, Some(Signal::TERM)] {
        let world = World::new().await;
        let first = world.app().await;
        first.thread().await;
        let old = world.hosts()[0];
        send_signal(old, Signal::STOP);
        fs::remove_dir_all(&world.home).unwrap();
        let second = world.app().await;
        let thread = second.thread().await;
        signal.into_iter().chain([Signal::CONT]).for_each(|signal| send_signal(old, signal));
        eventually("the old host to exit", async || !is_running(old)).await;
        assert_eq!(world.app().await.read(&thread).await["id"], thread);
        assert_eq!(world.hosts().len(), 1);
    }
}

#[tokio::test]
async fn a_host_does_not_bring_its_deleted_home_back() {
    let world = World::new().await;
    assert_eq!(world.run(&["exec", "hi"]).await.code, Some(0));
    fs::remove_dir_all(&world.home).unwrap();
    eventually("the host to exit", async || world.hosts().is_empty()).await;
    assert!(!world.home.exists());
}

#[tokio::test]
async fn a_host_that_cannot_start_is_one_error_with_its_cause() {
    let world = World::new().await;
    world.write("../home/rookery/store/format", "nonsense");
    let ran = world.run(&["status"]).await;
    assert_eq!((ran.code, ran.stderr.matches("error: ").count()), (Some(1), 1), "{}", ran.stderr);
    assert_has(&ran.stderr, "the file `format` holds no number");
}
