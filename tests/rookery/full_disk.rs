//! A store that cannot be written: nothing is acknowledged, clients are told, and work goes on afterwards.

use std::{fs, io, process::Stdio};

use rustix::process::{Pid, Resource, Rlimit, getrlimit, prlimit};
use tokio::process::Command;

use crate::kit::*;

/// `rookery app-server`, started by a shell after `prelude`.
async fn app_after(world: &World, shell: &[&str], prelude: &str) -> App {
    let plain = world.command(&[]);
    let mut command = Command::new(shell[0]);
    command
        .args(&shell[1..])
        .args(["-ec", &format!("{prelude}; exec \"$0\" app-server")])
        .arg(plain.as_std().get_program());
    command.env_clear().envs(plain.as_std().get_envs().filter_map(|(name, value)| Some((name, value?))));
    App::start(command.current_dir(&world.work).stdout(Stdio::piped()).kill_on_drop(true)).await
}

/// Leaves a turn in the middle of a response that ends in a command.
async fn half_way(app: &mut App) -> (Value, Value) {
    let thread = app.thread().await;
    let turn =
        app.begin(&thread, &[Step::say("abcd").chunks(2).gated("rest").and(Step::sh("echo ran >> count"))]).await;
    app.until("item/agentMessage/delta", json!({})).await;
    (thread, turn)
}

async fn assert_held_up(world: &World, app: &mut App, cause: &str) {
    assert_has(app.until("warning", json!({})).await, cause);
    assert_has(app.refused("thread/start", json!({})).await, cause);
    assert_eq!(column(&app.all("item/completed"), "/item/type"), ["userMessage"]);
    assert_eq!(world.read("count"), None);
}

async fn assert_went_on(world: &World, app: &mut App, (thread, turn): (Value, Value)) {
    let played = app.finish(&turn).await;
    assert_eq!((played.answer(), &*world.read("count").unwrap()), ("done", "ran\n"));
    assert_eq!(app.read(&thread).await["turns"][0]["items"], played.items());
}

#[tokio::test]
async fn after_a_failed_write_the_store_reopens_and_the_turn_goes_on() {
    let world = World::new().await;
    let mut app = app_after(&world, &["sh"], "trap '' XFSZ").await;
    let running = half_way(&mut app).await;
    let (host, unlimited) = (Pid::from_raw(world.hosts()[0] as i32), getrlimit(Resource::Fsize));
    prlimit(host, Resource::Fsize, Rlimit { current: Some(0), ..unlimited }).unwrap();
    world.model.open_gate("rest");
    assert_held_up(&world, &mut app, "the store cannot be").await;
    assert!(app.ok("server/status", json!({})).await["store"]["failure"].is_string());

    prlimit(host, Resource::Fsize, unlimited).unwrap();
    assert_went_on(&world, &mut app, running.clone()).await;
    world.kill_host();
    assert_eq!(world.app().await.read(&running.0).await["turns"][0]["status"], "completed");
}

#[tokio::test]
#[ignore = "needs user namespaces, to mount a small disk"]
async fn on_a_full_disk_threads_can_be_read_and_deleted_and_turns_wait_for_room() {
    let world = World::new().await;
    let mut app =
        app_after(&world, &["unshare", "-Urm", "sh"], "mount -t tmpfs -o size=24m none \"$ROOKERY_HOME\"").await;
    let spare = app.thread().await;
    let running = half_way(&mut app).await;
    let filler = format!("/proc/{}/root{}/filler", world.hosts()[0], world.home.display());
    let filled = io::copy(&mut io::repeat(0), &mut fs::File::create(&filler).unwrap());
    assert_eq!(filled.unwrap_err().kind(), io::ErrorKind::StorageFull);
    world.model.open_gate("rest");
    assert_held_up(&world, &mut app, "is full").await;
    assert_eq!(app.read(&running.0).await["turns"][0]["status"], "inProgress");

    // Another program may take every last block. A delete needs one or two.
    fs::File::options().write(true).open(&filler).unwrap().set_len(20 << 20).unwrap();
    app.ok("thread/delete", json!({"threadId": spare})).await;
    fs::remove_file(filler).unwrap();
    assert_went_on(&world, &mut app, running).await;
}
