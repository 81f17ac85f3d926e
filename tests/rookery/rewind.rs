//! Checkpoints: the diff of a turn, and reverting a thread with its files.

use crate::kit::*;

async fn project() -> (World, App, Value) {
    let world = World::new().await;
    world.commit_project();
    let app = world.app().await;
    let thread = app.thread().await;
    (world, app, thread)
}

fn rewind(thread: &Value, turn: &Value) -> Value {
    json!({"threadId": thread, "beforeTurnId": turn, "restoreFiles": true})
}

#[tokio::test]
async fn a_turns_diff_covers_what_its_commands_changed_and_a_turn_without_tools_records_nothing() {
    let (world, mut app, thread) = project().await;
    app.play(&thread, &[Step::say("hello")]).await;
    assert!(!world.home.join("rookery/checkpoints").exists());
    let played = app.play(&thread, &[add_file("patched"), Step::sh("echo six >> a.txt; echo x > .env")]).await;
    let diff = column(&played.all("turn/diff/updated"), "/diff").pop().unwrap();
    assert_has(&diff, "+six");
    assert_has(&diff, "b/patched");
    assert!(!diff.to_string().contains(".env"), "{diff}");
}

#[tokio::test]
async fn a_rewind_keeps_what_the_user_typed_and_can_be_undone() {
    let (world, mut app, thread) = project().await;
    let first = app.play(&thread, &[Step::sh("sed -i s/one/ONE/ a.txt; touch added")]).await.turn;
    world.write("between", "typed between the turns");
    app.play(&thread, &[add_file("later")]).await;
    world.write("a.txt", "ONE\ntwo\nthree\nfour\nFIVE\n");

    let reverted = app.ok("thread/revert", rewind(&thread, &first["id"])).await;
    assert_eq!(reverted["files"], json!(["a.txt", "added", "later"].map(|name| world.work.join(name))));
    assert_eq!(world.read("a.txt").unwrap(), "one\ntwo\nthree\nfour\nFIVE\n");
    assert_eq!(world.git(&["status", "--porcelain"]), " M a.txt\n?? between\n");

    world.kill_host();
    world.app().await.ok("thread/undoRestore", json!({"threadId": thread})).await;
    assert_eq!(world.read("a.txt").unwrap(), "ONE\ntwo\nthree\nfour\nFIVE\n");
    assert_eq!(world.read("later").unwrap(), "text\n");
}

#[tokio::test]
async fn a_conflict_names_its_files_and_changes_nothing() {
    let (world, mut app, thread) = project().await;
    let turn = app.play(&thread, &[Step::sh("echo agent > a.txt; touch added")]).await.turn;
    world.write("a.txt", "user\n");
    assert_has(app.refused("thread/revert", rewind(&thread, &turn["id"])).await, "a.txt");
    assert_eq!([world.read("a.txt").unwrap(), world.read("added").unwrap()], ["user\n", ""]);
    assert_like(&app.read(&thread).await["turns"], json!([{"id": turn["id"]}]));
}

#[tokio::test]
async fn a_file_that_was_ignored_before_the_turn_is_not_deleted() {
    let (world, mut app, thread) = project().await;
    world.write(".env", "KEY=1");
    let turn = app.play(&thread, &[Step::sh("rm .gitignore")]).await.turn;
    app.ok("thread/revert", rewind(&thread, &turn["id"])).await;
    assert_eq!((world.read(".env").unwrap(), world.git(&["status", "--porcelain"])), ("KEY=1".into(), String::new()));
}

#[tokio::test]
async fn a_rewind_is_refused_if_another_threads_tools_ran_during_the_turn() {
    let (world, mut app, thread) = project().await;
    let turn = app.begin(&thread, &[Step::sh("touch mine"), Step::say("a b").chunks(2).gated("end")]).await;
    app.until("item/agentMessage/delta", json!({"turnId": turn})).await;
    let other = app.thread().await;
    app.play(&other, &[Step::sh("touch theirs")]).await;
    world.model.open_gate("end");
    app.finish(&turn).await;
    assert_has(app.refused("thread/revert", rewind(&thread, &turn)).await, other.as_str().unwrap());
    assert!(world.read("theirs").is_some() && world.read("mine").is_some());
}

#[tokio::test]
async fn what_the_user_typed_while_the_turn_was_parked_is_kept() {
    for crashes in [false, true] {
        let (world, mut app, thread) = project().await;
        let steps = [Step::sh("touch before"), Step::say("a b").chunks(2).gated("go").and(Step::sh("touch after"))];
        let turn = app.begin(&thread, &steps).await;
        app.until("item/agentMessage/delta", json!({"turnId": turn})).await;
        if crashes {
            world.kill_host();
        } else {
            app.close().await;
        }
        let mut app = world.app().await;
        // Starting a host takes longer than a tick of the file system's clock, and a turn parks before this is answered.
        let is_parked = async || app.read(&thread).await["status"]["type"] != "active";
        eventually("the turn to park", is_parked).await;
        world.write("typed", "meanwhile");
        world.model.open_gate("go");
        app.ok("thread/resume", json!({"threadId": thread})).await;
        app.finish(&turn).await;
        assert_eq!(world.git(&["status", "--porcelain"]), "?? after\n?? before\n?? typed\n");
        app.ok("thread/revert", rewind(&thread, &turn)).await;
        assert_eq!(world.git(&["status", "--porcelain"]), "?? typed\n", "crashes: {crashes}");
    }
}

#[tokio::test]
async fn a_rewind_works_after_both_kinds_of_gc_and_without_checkpoints_says_why_not() {
    let (world, mut app, thread) = project().await;
    world.write("untracked", "mine");
    let turn = app.play(&thread, &[Step::sh("rm untracked")]).await.turn;
    world.git(&["gc", "--prune=now"]);
    app.ok("store/gc", json!({})).await;
    app.ok("thread/revert", rewind(&thread, &turn["id"])).await;
    assert_eq!(world.read("untracked").unwrap(), "mine");

    world.configure("workspace.checkpoints = false");
    let turn = app.play(&thread, &[Step::sh("rm untracked")]).await.turn;
    assert_has(app.refused("thread/revert", rewind(&thread, &turn["id"])).await, "checkpoints were off");
}

#[tokio::test]
async fn a_rewind_that_is_cut_off_after_its_files_is_finished() {
    let (world, mut app, thread) = project().await;
    let turn = app.play(&thread, &[add_file("made")]).await.turn;
    app.ok("debug/fault", json!({"threadId": thread, "places": ["merged"]})).await;
    assert_has(app.refused("thread/revert", rewind(&thread, &turn["id"])).await, "cut this request off");
    app.until("thread/reverted", json!({})).await;
    assert_eq!((world.read("made"), app.read(&thread).await["turns"].take()), (None, json!([])));
    app.ok("thread/undoRestore", json!({"threadId": thread})).await;
    assert_eq!(world.read("made").unwrap(), "text\n");
}
