//! Several apps on one home.

use rookery_scripted::ScriptedModel;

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
    let environment = std::fs::read_to_string(format!("/proc/{}/environ", world.hosts()[0])).unwrap_or_default();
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
