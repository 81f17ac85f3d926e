//! The portable back end, which Linux falls back to where no process can adopt orphans.

use crate::kit::*;

async fn portable_app(world: &World) -> App {
    let mut command = world.command(&["app-server"]);
    let app = without_adoption(|| App::spawn(&mut command));
    assert_eq!(app.initialize(Value::Null).await["rookery"]["sandbox"], "none");
    app
}

async fn approve(app: &mut App, turn: &Value) {
    let question = app.until(COMMAND_APPROVAL, json!({"turnId": turn})).await;
    app.decide(&question, "accept").await;
}

/// A thread and its turn, whose command has left its session.
async fn running_endlessly(world: &World, app: &mut App) -> (Value, Value) {
    let thread = app.thread().await;
    let turn = app.begin(&thread, &[world.endless_command()]).await;
    approve(app, &turn).await;
    app.until("item/commandExecution/outputDelta", json!({"turnId": turn})).await;
    assert!(world.is_endless_command_running());
    (thread, turn)
}

#[tokio::test]
async fn a_command_runs_only_once_it_is_approved() {
    let world = World::new().await;
    let mut app = portable_app(&world).await;
    let thread = app.thread().await;
    let turn = app.begin(&thread, &[Step::sh("echo > no"), Step::sh("echo yes | tee yes; exit 3")]).await;
    let question = app.until(COMMAND_APPROVAL, json!({"turnId": turn})).await;
    app.decide(&question, "decline").await;
    let question = app.until(COMMAND_APPROVAL, json!({"turnId": turn})).await;
    assert_has(&question["params"]["command"], "tee yes");
    assert_eq!(world.read("yes"), None);
    app.decide(&question, "accept").await;
    let expected = json!([{"status": "declined"}, {"exitCode": 3, "aggregatedOutput": "yes\n"}]);
    assert_like(&app.finish(&turn).await.items_of("commandExecution"), expected);
    assert_eq!((world.read("no"), world.read("yes").as_deref()), (None, Some("yes\n")));
}

#[tokio::test]
async fn a_patch_in_the_workspace_is_applied() {
    let world = World::new().await;
    let mut app = portable_app(&world).await;
    let thread = app.thread().await;
    let played = app.play(&thread, &[add_file("new")]).await;
    assert_like(&played.items_of("fileChange"), json!([{"status": "completed"}]));
    assert_eq!(world.read("new").as_deref(), Some("text\n"));
}

#[tokio::test]
async fn a_protected_path_is_protected_in_any_case() {
    let world = World::new().await;
    let mut app = portable_app(&world).await;
    let thread = app.thread().await;
    for path in [".CODEX/config.toml", "deep/.Git/config", ".agent\u{17f}/skill"] {
        let turn = app.begin(&thread, &[add_file(path)]).await;
        let question = app.until("item/fileChange/requestApproval", json!({"turnId": turn})).await;
        app.decide(&question, "decline").await;
        app.finish(&turn).await;
        assert_eq!(world.read(path), None);
    }
}

#[tokio::test]
async fn an_interrupt_ends_the_whole_command() {
    let world = World::new().await;
    let mut app = portable_app(&world).await;
    let (thread, turn) = running_endlessly(&world, &mut app).await;
    app.ok("turn/interrupt", json!({"threadId": thread, "turnId": turn})).await;
    assert_eq!(app.finish(&turn).await.turn["status"], "interrupted");
    eventually("the command to end", async || !world.is_endless_command_running()).await;
}

#[tokio::test]
async fn a_killed_host_leaves_no_process_and_its_turn_goes_on() {
    let world = World::new().await;
    let mut app = portable_app(&world).await;
    let (thread, turn) = running_endlessly(&world, &mut app).await;
    world.kill_host();
    eventually("the command to end", async || !world.is_endless_command_running()).await;

    let mut app = portable_app(&world).await;
    app.ok("thread/resume", json!({"threadId": thread})).await;
    assert_eq!(app.finish(&turn).await.answer(), "done");
    assert_has(&world.tool_results()[0], "unknown");
}
