//! `rookery exec`.

use std::process::Stdio;

use rustix::process::Signal;
use tokio::{io::AsyncWriteExt, process::Child};

use crate::kit::*;

async fn exec_threads(app: &App) -> Vec<Value> {
    column(&app.ok("thread/list", json!({"sourceKinds": ["exec"]})).await["data"], "/id")
}

async fn busy_exec(world: &World) -> Child {
    let child = world.command(&["exec", &script(&[world.endless_command()])]).spawn().unwrap();
    eventually("the command to start", async || world.is_endless_command_running()).await;
    child
}

#[tokio::test]
async fn progress_goes_to_stderr_and_only_the_answer_to_stdout() {
    let world = World::new().await;
    let steps = [
        Step::say("Looking.").thinking("a plan").and(Step::sh("seq 12; exit 3")),
        add_file("note.txt").failing([Fault::Status(500)]),
        Step::say("Two\nlines.").chunks(4),
    ];
    let ran = world.run(&["exec", "-s", "workspace-write", &script(&steps)]).await;
    assert_eq!((ran.code, &*ran.stdout), (Some(0), "Two\nlines.\n"), "{}", ran.stderr);
    for part in [
        "thinking: a plan\nLooking.\n$ seq 12; exit 3\n  | … 2 of 12 lines left out\n  | 3\n",
        "  | 12\n  exit 3: seq 12; exit 3\nretrying: ",
        "\nadded note.txt\nTwo\nlines.\n",
    ] {
        assert_has(&ran.stderr, part);
    }
    assert_eq!(exec_threads(&world.app().await).await.len(), 1);
}

#[tokio::test]
async fn neither_the_model_nor_a_command_can_send_escape_codes_to_the_terminal() {
    let world = World::new().await;
    let steps = [Step::say("\x1b[2J").thinking("\u{9b}2J").and(Step::sh("printf '\\033]0;title\\007' # \x1b[H"))];
    let ran = world.run(&["exec", &script(&steps)]).await;
    assert_has(&ran.stderr, "]0;title");
    assert!(ran.stderr.chars().all(|character| character == '\n' || !character.is_control()), "{:?}", ran.stderr);
}

#[tokio::test]
async fn the_prompt_may_come_from_stdin_but_not_be_missing() {
    let world = World::new().await;
    for arguments in [&["exec"][..], &["exec", "-"]] {
        let mut child = world.command(arguments).stdin(Stdio::piped()).spawn().unwrap();
        child.stdin.take().unwrap().write_all(script(&[Step::say("read it")]).as_bytes()).await.unwrap();
        assert_eq!(Ran::wait_for(child).await.stdout, "read it\n");
    }
    let ran = world.run(&["exec"]).await;
    assert_eq!(ran.code, Some(1));
    assert_has(ran.stderr, "no prompt");
}

#[tokio::test]
async fn what_is_piped_in_follows_the_prompt() {
    let world = World::new().await;
    for (piped, prompt) in [(&b"+caf\xe9\n"[..], "review this\n\n+caf\u{fffd}\n"), (b"\n", "review this")] {
        let mut child = world.command(&["exec", "review this"]).stdin(Stdio::piped()).spawn().unwrap();
        child.stdin.take().unwrap().write_all(piped).await.unwrap();
        assert_eq!(Ran::wait_for(child).await.code, Some(0));
        assert_eq!(world.user_messages()[0][0]["text"], prompt);
    }
}

#[tokio::test]
async fn flags_choose_the_model_folder_images_and_whether_to_keep_the_thread() {
    let world = World::new().await;
    world.write("shot.png", PNG);
    let prompt = script(&[Step::sh("touch here")]);
    let flags = ["-m", "chosen", "-s", "workspace-write", "-C", "../outside", "-i", "shot.png", "--ephemeral"];
    let ran = world.run(&[&["exec"][..], &flags, &[&prompt]].concat()).await;
    assert_eq!(ran.code, Some(0), "{}", ran.stderr);
    assert_eq!(world.last_request()["model"], "chosen");
    assert_eq!(world.user_messages()[0][1]["image_url"], PNG_URL);
    assert!(world.outside.join("here").exists());
    assert!(exec_threads(&world.app().await).await.is_empty());
}

#[tokio::test]
async fn nobody_is_asked_to_leave_the_sandbox() {
    let world = World::new().await;
    let ran =
        world.run(&["exec", "-c", "approval_policy=on-request", &script(&[Step::escalated("touch x", "why")])]).await;
    assert_eq!((ran.code, world.read("x")), (Some(0), None));
    assert_has(ran.stderr, "not run: touch x");
}

#[tokio::test]
async fn a_failure_exits_with_1_and_prints_no_answer() {
    let world = World::new().await;
    let failing = script(&[Step::say("early").and(Step::sh("true")), Step::say("never").failing([Fault::Status(401)])]);
    for (ran, cause) in [
        (world.run(&["exec", &failing]).await, "401"),
        (world.run(&["exec", "-C", "absent", "hi"]).await, "absent"),
        (Ran::of(world.command(&["exec", "hi"]).env_remove("OPENAI_API_KEY")).await, "OPENAI_API_KEY"),
    ] {
        assert_eq!((ran.code, &*ran.stdout), (Some(1), ""));
        assert_has(ran.stderr.lines().last().unwrap(), cause);
    }
}

#[tokio::test]
async fn a_signal_interrupts_the_turn_before_the_process_ends() {
    for (signal, code) in [(Signal::INT, 130), (Signal::TERM, 143)] {
        let world = World::new().await;
        let child = busy_exec(&world).await;
        send_signal(child.id().unwrap(), signal);
        assert_eq!(Ran::wait_for(child).await.code, Some(code));
        assert!(!world.is_endless_command_running());
        let app = world.app().await;
        assert_like(&app.read(&exec_threads(&app).await[0]).await["turns"], json!([{"status": "interrupted"}]));
    }
}

#[tokio::test]
async fn the_hosts_death_is_a_failure() {
    let world = World::new().await;
    let child = busy_exec(&world).await;
    world.kill_host();
    let ran = Ran::wait_for(child).await;
    assert_eq!(ran.code, Some(1));
    assert_has(ran.stderr, "the host");
}
