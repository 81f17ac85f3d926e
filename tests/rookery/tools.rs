//! `exec_command` and `apply_patch`, from the model's call to its result.

use std::{fs, os::unix::fs::PermissionsExt};

use crate::kit::*;

#[tokio::test]
async fn a_commands_output_and_exit_code_reach_the_client_and_the_model() {
    let world = World::new().await;
    world.write("sub/file", "inside\n");
    let mut app = world.app().await;
    let thread = app.thread().await;
    let arguments = json!({"cmd": r"cat file - ; printf '\377'; echo $CODEX_THREAD_ID; exit 3", "workdir": "sub"});
    let played = app.play(&thread, &[Step::call("exec_command", &arguments.to_string())]).await;
    let output = format!("inside\n\u{fffd}{}\n", thread.as_str().unwrap());
    assert_like(
        &played.items_of("commandExecution"),
        json!([{"status": "failed", "exitCode": 3, "aggregatedOutput": output, "cwd": world.work.join("sub")}]),
    );
    assert_has(&world.tool_results()[0], "Exit code 3");
    assert_has(&world.tool_results()[0], &output);
}

#[tokio::test]
async fn the_commands_of_one_response_run_side_by_side() {
    let world = World::new().await;
    let mut app = world.app().await;
    let thread = app.thread().await;
    let meet = |mine, theirs| Step::sh(format!("touch {mine}; until [ -e {theirs} ]; do sleep 0.01; done"));
    let played = app.play(&thread, &[meet("a", "b").and(meet("b", "a"))]).await;
    assert_eq!(column(&played.items_of("commandExecution"), "/exitCode"), [0, 0]);
    assert_eq!(world.model.requests().len(), 2);
}

#[tokio::test]
async fn of_a_flood_of_output_the_head_and_the_tail_are_kept() {
    let world = World::new().await;
    let mut app = world.app().await;
    let thread = app.thread().await;
    let played = app.play(&thread, &[Step::sh("echo first; yes middle | head -c 8000000; echo last")]).await;
    let shown = played.items()[1]["aggregatedOutput"].take();
    for (kept, limit) in [(shown.as_str().unwrap(), 140_000), (&world.tool_results()[0], 40_000)] {
        assert!(kept.len() < limit && kept.contains("first\n") && kept.ends_with("last\n"), "{} bytes", kept.len());
    }
    assert!(played.all("item/commandExecution/outputDelta").to_string().len() < 2_000_000);
}

#[tokio::test]
async fn a_command_that_takes_too_long_is_killed() {
    let world = World::new().await;
    let mut app = world.app().await;
    let thread = app.thread().await;
    let played = app.play(&thread, &[Step::call("exec_command", r#"{"cmd": "sleep 600", "timeout_ms": 50}"#)]).await;
    assert_eq!(played.items()[1]["status"], "failed");
    assert_has(&world.tool_results()[0], "Timed out");
}

#[tokio::test]
async fn a_patch_adds_updates_moves_and_deletes_and_leaves_other_bytes_alone() {
    let world = World::new().await;
    world.write("run.sh", "keep  \r\nold\r\nlast");
    fs::set_permissions(world.work.join("run.sh"), fs::Permissions::from_mode(0o750)).unwrap();
    world.write("from.txt", "a\n");
    world.write("gone.txt", "bye\n");
    let patch = "*** Begin Patch
*** Add File: new/file.txt
+fresh
*** Update File: run.sh
@@
 keep
-old
+new
*** Update File: from.txt
*** Move to: to.txt
@@
-a
+b
*** Delete File: gone.txt
*** End Patch";
    let mut app = world.app().await;
    let thread = app.thread().await;
    let played = app.play(&thread, &[Step::patch(patch).and(Step::sh("cat to.txt"))]).await;

    let files = ["new/file.txt", "run.sh", "to.txt", "from.txt", "gone.txt"].map(|name| world.read(name));
    assert_eq!(json!(files), json!(["fresh\n", "keep  \r\nnew\r\nlast", "b\n", null, null]));
    assert_eq!(fs::metadata(world.work.join("run.sh")).unwrap().permissions().mode() & 0o777, 0o750);
    let changes = json!([
        {"kind": {"type": "delete"}},
        {"path": world.work.join("new/file.txt"), "kind": {"type": "add"}},
        {"kind": {"type": "update", "move_path": null}},
        {"kind": {"type": "update", "move_path": world.work.join("to.txt")}},
    ]);
    assert_like(&played.items()[1], json!({"status": "completed", "changes": changes}));
    assert_eq!(played.items()[2]["aggregatedOutput"], "b\n");
}

#[tokio::test]
async fn a_patch_that_does_not_fit_changes_nothing_and_says_why() {
    let world = World::new().await;
    world.write("file.txt", "text\n");
    let patch = "*** Begin Patch\n*** Add File: new.txt\n+x\n*** Update File: file.txt\n@@\n-absent\n+y\n*** End Patch";
    let mut app = world.app().await;
    let thread = app.thread().await;
    assert_eq!(app.play(&thread, &[Step::patch(patch)]).await.answer(), "done");
    assert_eq!((world.read("new.txt"), world.read("file.txt")), (None, Some("text\n".into())));
    assert_has(&world.tool_results()[0], "file.txt");
}

#[tokio::test]
async fn a_turns_diff_is_the_net_change_of_its_own_patches() {
    let world = World::new().await;
    world.write("file.txt", "one\n");
    let change = |from, to| {
        Step::patch(format!("*** Begin Patch\n*** Update File: file.txt\n@@\n-{from}\n+{to}\n*** End Patch"))
    };
    let mut app = world.app().await;
    let thread = app.thread().await;
    for (steps, net) in [
        (vec![change("one", "two"), change("two", "three")], "-one\n+three\n"),
        (vec![change("three", "four")], "-three\n+four\n"),
    ] {
        let diffs = column(&app.play(&thread, &steps).await.all("turn/diff/updated"), "/diff");
        assert_has(diffs.last().unwrap().as_str().unwrap(), net);
    }
}
