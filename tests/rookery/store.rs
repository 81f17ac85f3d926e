//! `rookery store`, and the stored format.

use std::{fs, path::PathBuf, process::Stdio};

use tokio::{io::AsyncWriteExt, process::Command};

use crate::kit::*;

const FOUND_PROBLEMS: Option<i32> = Some(3);

/// The stdout of a command that must succeed.
async fn store(world: &World, arguments: &[&str]) -> String {
    let ran = world.run(&[&["store"], arguments].concat()).await;
    assert_eq!((ran.code, &*ran.stderr), (Some(0), ""), "{}", ran.stdout);
    ran.stdout
}

async fn import(world: &World, file: impl AsRef<[u8]>) -> Ran {
    world.write("backup.jsonl", file);
    world.run(&["store", "import", "backup.jsonl"]).await
}

/// A thread with one turn, whose message is `said`.
async fn thread_that_said(app: &mut App, said: &str) -> Value {
    let thread = app.thread().await;
    app.play_with(json!({"threadId": thread, "input": text(said)})).await.answer();
    thread
}

async fn fork(app: &App, thread: &Value) -> Value {
    app.ok("thread/fork", json!({"threadId": thread})).await["thread"]["id"].take()
}

/// Text that hardly compresses.
fn noise(bytes: usize) -> String {
    let mut random = fastrand::Rng::with_seed(1);
    (0..bytes).map(|_| random.alphanumeric()).collect()
}

fn payloads(world: &World) -> Vec<PathBuf> {
    fs::read_dir(world.home.join("rookery/store/payloads")).unwrap().map(|entry| entry.unwrap().path()).collect()
}

#[tokio::test]
async fn an_export_taken_while_an_agent_runs_comes_back_the_same_in_another_home() {
    let (world, other) = (World::new().await, World::new().await);
    let mut app = world.app().await;
    // It takes two pieces to send.
    let parent = thread_that_said(&mut app, &noise(1_100_000)).await;
    let forks = [fork(&app, &parent).await, fork(&app, &parent).await];
    app.ok("thread/delete", json!({"threadId": parent})).await;
    let running = app.begin(&forks[0], &[Step::sh("echo ran"), Step::say("abcd").chunks(2).gated("rest")]).await;
    app.until("item/agentMessage/delta", json!({"turnId": running})).await;

    let file = store(&world, &["export"]).await;
    assert!(file.len() < 1_200_000 && file.lines().all(|line| serde_json::from_str::<Value>(line).is_ok()));
    assert_eq!(import(&other, &file).await.stdout, "imported 2 threads; 0 here already, 0 refused\n");
    assert!(store(&other, &["export"]).await == file);
    let again = import(&other, format!("\u{feff}{}", file.replace('\n', "\r\n"))).await;
    assert_eq!((again.code, &*again.stdout), (Some(0), "imported 0 threads; 2 here already, 0 refused\n"));
    assert_eq!(payloads(&other).len(), payloads(&world).len());

    let mut restored = other.app().await;
    assert!(restored.read(&forks[1]).await["turns"] == app.read(&forks[1]).await["turns"]);
    other.model.open_gate("rest");
    restored.ok("thread/resume", json!({"threadId": forks[0]})).await;
    assert_eq!(restored.finish(&running).await.answer(), "abcd");
    world.model.open_gate("rest");
    assert_eq!(app.finish(&running).await.answer(), "abcd");
}

#[tokio::test]
async fn a_deleted_thread_is_restored_from_its_own_export() {
    let world = World::new().await;
    let mut app = world.app().await;
    let (thread, _) = (thread_that_said(&mut app, "wanted").await, thread_that_said(&mut app, "a bystander").await);
    let file = store(&world, &["export", thread.as_str().unwrap()]).await;
    assert!(file.contains("wanted") && !file.contains("a bystander"));
    app.ok("thread/delete", json!({"threadId": thread})).await;
    let gone = world.run(&["store", "export", thread.as_str().unwrap()]).await;
    assert_eq!((gone.code, &*gone.stdout), (Some(1), ""));

    assert_has(import(&world, file).await.stdout, "imported 1 thread;");
    app.ok("thread/resume", json!({"threadId": thread})).await;
    assert_eq!(app.play(&thread, &[Step::say("back")]).await.answer(), "back");
    assert_has(world.user_messages(), "wanted");
}

#[tokio::test]
async fn damage_is_named_sets_the_exit_code_and_stops_no_other_thread() {
    let (world, other) = (World::new().await, World::new().await);
    let mut app = world.app().await;
    let (damaged, sound) = (thread_that_said(&mut app, &noise(9000)).await, thread_that_said(&mut app, "fine").await);
    assert_has(store(&world, &["verify"]).await, "no damage");
    fs::write(&payloads(&world)[0], "scribble").unwrap();

    let (verified, exported) =
        (world.run(&["store", "verify", "--rebuild"]).await, world.run(&["store", "export"]).await);
    let imported = import(&other, &exported.stdout).await;
    for (code, report) in
        [(verified.code, verified.stdout), (exported.code, exported.stderr), (imported.code, imported.stderr)]
    {
        assert_eq!(code, FOUND_PROBLEMS, "{report}");
        assert!(report.contains(damaged.as_str().unwrap()) && !report.contains(sound.as_str().unwrap()), "{report}");
    }
    assert_eq!(column(&other.app().await.ok("thread/list", json!({})).await["data"], "/id"), [sound]);
}

#[tokio::test]
async fn a_damaged_thread_stays_on_the_board_with_the_cause() {
    let world = World::new().await;
    let mut app = world.rookery_app().await;
    let (sound, damaged) = (thread_that_said(&mut app, "fine").await, app.thread().await);
    // A turn that spends nothing leaves its message among the records that the board reads.
    app.play(&damaged, &[Step::say(noise(9000)).failing([Fault::Status(401)])]).await;
    payloads(&world).iter().for_each(|payload| fs::write(payload, "scribble").unwrap());

    let listed = app.ok("board/list", json!({})).await["data"].take();
    assert_like(&listed, json!([{"thread": {"id": damaged}}, {"thread": {"id": sound}, "error": null}]));
    assert_has(&listed[0]["error"], "damaged");
    app.ok("board/watch", json!({})).await;
    let changed = app.until("board/changed", json!({})).await["params"].take();
    assert_eq!(changed["removed"], json!([]));
    assert!(column(&changed["entries"], "/error").contains(&listed[0]["error"]), "{changed}");
}

#[tokio::test]
async fn a_bad_file_is_refused_with_its_line() {
    let world = World::new().await;
    let bad = import(&world, "{\"rookery_export\":{\"format\":1}}\n\n{\"segment\":{}}\n").await;
    assert_eq!(bad.code, Some(1));
    assert_has(bad.stderr, "backup.jsonl, line 3: missing field `owner`");
    assert_has(world.run(&["store", "import", "absent"]).await.stderr, "cannot read absent");

    let app = world.app().await;
    assert_has(app.refused("store/export", json!({"offset": 7})).await, "start again from 0");
    assert_has(app.refused("store/import", json!({"dataBase64": "?", "last": true})).await, "not Base64");
}

#[tokio::test]
async fn an_import_whose_client_or_host_is_killed_leaves_nothing_and_can_be_repeated() {
    let (world, other) = (World::new().await, World::new().await);
    let mut app = world.app().await;
    let thread = thread_that_said(&mut app, &noise(9000)).await;
    app.play_with(json!({"threadId": thread, "input": text(&"long ".repeat(220_000))})).await;
    let file = store(&world, &["export"]).await;

    for kills_host in [false, true] {
        let _keeps_the_host = other.app().await;
        let mut importing = other.command(&["store", "import", "-"]).stdin(Stdio::piped()).spawn().unwrap();
        importing.stdin.as_mut().unwrap().write_all(&file.as_bytes()[..file.len() - 100]).await.unwrap();
        eventually("the first piece to be read", async || !payloads(&other).is_empty()).await;
        if kills_host {
            other.kill_host();
        }
        importing.kill().await.unwrap();
        assert_has(store(&other, &["verify"]).await, "checked 0 threads");
        eventually("its files to go", async || payloads(&other).is_empty()).await;
    }
    assert_has(import(&other, &file).await.stdout, "imported 1 thread;");
}

#[tokio::test]
async fn gc_shrinks_the_store_under_a_running_agent() {
    let world = World::new().await;
    let mut app = world.app().await;
    let deleted = thread_that_said(&mut app, &noise(900_000)).await;
    let thread = app.thread().await;
    let turn = app.begin(&thread, &[Step::say("abcd").chunks(2).gated("rest")]).await;
    let size = async |app: &App| app.ok("server/status", json!({})).await["store"]["diskBytes"].as_u64().unwrap();
    let before = size(&app).await;
    app.ok("thread/delete", json!({"threadId": deleted})).await;

    assert_has(store(&world, &["gc"]).await, "the store took");
    assert!(size(&app).await < before && payloads(&world).is_empty());
    world.model.open_gate("rest");
    assert_eq!(app.finish(&turn).await.answer(), "abcd");
    world.kill_host();
    assert_like(&world.app().await.read(&thread).await["turns"], json!([{"status": "completed"}]));
}

#[tokio::test]
async fn forks_of_unused_forks_stay_shallow_and_have_the_last_ones_settings() {
    let world = World::new().await;
    let mut app = world.app().await;
    let mut thread = thread_that_said(&mut app, "hello").await;
    for model in ["one", "two", "three"] {
        thread = app.ok("thread/fork", json!({"threadId": thread, "model": model})).await["thread"]["id"].take();
    }
    let last = fork(&app, &thread).await;
    app.ok("thread/delete", json!({"threadId": thread})).await;
    app.play_with(json!({"threadId": last, "input": text("again")})).await.answer();

    assert_eq!(column(&world.user_messages(), "/0/text"), ["hello", "again"]);
    assert_eq!(world.last_request()["model"], "three");
    assert_eq!(store(&world, &["export", last.as_str().unwrap()]).await.matches(r#"{"segment":"#).count(), 2);
    assert_has(store(&world, &["verify"]).await, "no damage");
}

/// The archive holds a store that the binary wrote, and what `thread/read` then gave. It must never change.
#[tokio::test]
async fn a_store_of_format_1_opens_whole() {
    let world = World::new().await;
    let archive = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/rookery/store/format-1.tar.gz");
    assert!(Command::new("tar").args(["-xzf", archive]).current_dir(&world.home).status().await.unwrap().success());
    let threads: Value = serde_json::from_slice(&fs::read(world.home.join("threads.json")).unwrap()).unwrap();
    world.configure("recovery.continue_within = 9999999999");

    assert_eq!(store(&world, &["verify"]).await, "checked 6 threads and 75 records: no damage\n");
    let mut app = world.app().await;
    for thread in threads.as_object().unwrap().values() {
        assert_like(&app.read(&thread["id"]).await, thread.clone());
    }
    let names = async |archived| column(&app.ok("thread/list", json!({"archived": archived})).await["data"], "/name");
    assert_eq!(names(false).await, ["parked", "large, from a deleted parent", "fork of a fork", "fork", "reverted"]);
    assert_eq!(names(true).await, ["archived"]);

    let reverted = &threads["reverted"];
    assert_eq!(app.thread_with(json!({"idempotencyKey": "fixture-key", "cwd": world.work})).await, reverted["id"]);
    let repeat = json!({"threadId": reverted["id"], "clientUserMessageId": "fixture-message", "input": text("again")});
    assert_eq!(app.begin_with(repeat).await, reverted["turns"][0]["id"]);

    world.model.open_gate("rest");
    app.ok("thread/resume", json!({"threadId": threads["parked"]["id"], "cwd": world.work})).await;
    assert_eq!(app.finish(&threads["parked"]["turns"][0]["id"]).await.answer(), "continued");
    assert_has(&world.tool_results()[0], "ran");
}
