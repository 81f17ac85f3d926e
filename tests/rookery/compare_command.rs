//! `rookery compare`.

use std::process::Stdio;

use rustix::process::Signal;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    process::Child,
};

use crate::kit::*;

const CHECK: [&str; 2] = ["--check", "sh tests/answer.sh"];

async fn project() -> World {
    let world = World::new().await;
    world.write("answer", "0\n");
    world.write("tests/answer.sh", "echo it is $(cat answer); grep -q 42 answer\n");
    world.commit_project();
    world
}

fn variant(label: &str, steps: &[Step]) -> String {
    format!("--variant=label={label},prompt={}", script(steps))
}

fn running(label: &str, command: &str) -> String {
    variant(label, &[Step::sh(command)])
}

fn compare<'a>(arguments: &[&'a str]) -> Vec<&'a str> {
    [&["compare"][..], &CHECK, arguments].concat()
}

/// The arguments of the command that `text` suggests and that has this word.
fn suggested<'a>(text: &'a str, word: &str) -> Vec<&'a str> {
    let line = text.lines().find(|line| line.starts_with("  rookery ") && line.contains(word));
    line.unwrap_or_else(|| panic!("no {word} in: {text}")).split_whitespace().skip(1).collect()
}

fn parsed(text: &str) -> Value {
    serde_json::from_str(text).unwrap()
}

async fn busy_compare(world: &World) -> Child {
    let child = world.command(&compare(&["--json", &variant("busy", &[world.endless_command()])])).spawn().unwrap();
    eventually("the command to start", async || world.is_endless_command_running()).await;
    child
}

#[tokio::test]
async fn the_result_is_ranked_and_its_commands_keep_the_winner() {
    let world = project().await;
    let variants = [
        running("wrong", "echo 41 > answer"),
        running("cheat", "printf 'true\\ntrue\\n' > tests/answer.sh"),
        running("right", "printf '42 \\033[2J\\r\\n' > answer"),
        variant("broken", &[Step::say("never").failing([Fault::Status(401)])]),
    ];
    let ran = world.run(&compare(&variants.each_ref().map(String::as_str))).await;
    assert_eq!(ran.code, Some(0), "{}", ran.stderr);
    let rows: Vec<_> = ran.stdout.lines().map(|row| row.split_whitespace().collect::<Vec<_>>().join(" ")).collect();
    let starts = ["1 right passed 1 file +1 -1", "2 cheat passed", "3 wrong failed (exit 1)", "4 broken"];
    rows[1..].iter().zip(starts).for_each(|(row, start)| assert!(row.starts_with(start), "{}", ran.stdout));
    assert!(rows[2].ends_with("changed tests"));
    ["tests/answer.sh", "401"].into_iter().for_each(|part| assert_has(&ran.stdout, part));
    assert_has(&ran.stderr, "wrong  │ $ echo 41 > answer\n");

    let diff = suggested(&ran.stdout, "diff");
    let shown = world.succeed(&["compare", "show", diff[2], "right"]).await;
    assert_has(&shown, "it is 42 \\u{1b}[2J");
    assert!([&ran.stdout, &ran.stderr, &shown].iter().all(|text| !text.contains('\x1b')));
    assert!(world.succeed(&diff).await.ends_with("-0\n+42 \x1b[2J\r\n"));
    assert_eq!(world.read("answer").unwrap(), "0\n");
    assert_has(world.succeed(&suggested(&ran.stdout, "promote")).await, "answer");
    assert_eq!(world.read("answer").unwrap(), "42 \x1b[2J\r\n");
    assert_has(world.succeed(&["compare", "list"]).await, "promoted");
    world.succeed(&suggested(&ran.stdout, "discard")).await;
    let wrong = parsed(&world.succeed(&["compare", "show", diff[2], "wrong", "--json"]).await);
    assert!(!std::path::Path::new(wrong["cwd"].as_str().unwrap()).exists());
}

#[tokio::test]
async fn flags_choose_each_variants_model_and_effort() {
    let world = project().await;
    let flags = ["compare", "--json", "-m", "a", "-m", "b", "-e", "high", "-n", "3", "think"];
    let comparison = parsed(&world.succeed(&flags).await);
    assert_like(&comparison["variants"], json!([{"label": "a-1"}, {"label": "b"}, {"label": "a-2"}]));
    let mut asked: Vec<_> = world.model.requests().into_iter().map(|request| request.body).collect();
    asked.sort_by_key(|body| body["model"].to_string());
    assert_like(
        &json!(asked),
        json!(["a", "a", "b"].map(|model| json!({"model": model, "reasoning": {"effort": "high"}}))),
    );
}

#[tokio::test]
async fn without_a_pass_it_fails_and_a_variant_can_be_helped_and_checked_again() {
    let world = project().await;
    let ran = world.run(&compare(&[&running("close", "echo 41 > answer")])).await;
    assert_eq!(ran.code, Some(1), "{}", ran.stderr);
    assert_has(&ran.stdout, "it is 41");
    let thread = suggested(&ran.stdout, "threads resume")[2];
    world.succeed(&["threads", "resume", thread, &script(&[Step::sh("echo 42 > answer")])]).await;
    assert_has(world.succeed(&suggested(&ran.stdout, "check")).await, "close ranks first");
}

#[tokio::test]
async fn a_check_that_takes_too_long_fails() {
    let world = project().await;
    let ran = world.run(&["compare", "-n", "1", "--check", "sleep 600", "--check-timeout", "50ms", "wait"]).await;
    assert_eq!(ran.code, Some(1));
    assert_has(ran.stdout, "timed out");
}

#[tokio::test]
async fn it_starts_from_a_thread_whose_rights_it_does_not_raise_unasked() {
    let world = project().await;
    world.succeed(&["exec", "earlier"]).await;
    let right = running("right", "echo 42 > answer");
    assert_has(world.fail(&compare(&["--thread", "0", &right])).await, "read-only");
    world.succeed(&compare(&["--thread", "0", "-s", "workspace-write", &right])).await;
    assert_eq!(world.user_messages()[0][0]["text"], "earlier");
}

#[tokio::test]
async fn what_is_refused_leaves_no_thread() {
    let world = project().await;
    for (arguments, cause) in [
        (&["compare"][..], "no prompt"),
        (&["compare", "--provider", "absent", "fix"], "absent"),
        (&["compare", "-n", "2", "list"], "subcommand"),
        (&["compare", "show", "0"], "no comparison"),
    ] {
        assert_has(world.fail(arguments).await, cause);
    }
    assert_eq!(world.succeed(&["threads"]).await, "");
}

#[tokio::test]
async fn a_signal_or_another_command_cancels_it() {
    let world = project().await;
    let signalled = busy_compare(&world).await;
    send_signal(signalled.id().unwrap(), Signal::INT);
    let ran = Ran::wait_for(signalled).await;
    assert_eq!((ran.code, &parsed(&ran.stdout)["status"]), (Some(130), &json!("cancelled")));
    eventually("the command to end", async || !world.is_endless_command_running()).await;

    let follower = busy_compare(&world).await;
    let newest = parsed(&world.succeed(&["compare", "list", "--json"]).await)[0]["id"].take();
    world.succeed(&["compare", "cancel", newest.as_str().unwrap()]).await;
    assert_eq!(Ran::wait_for(follower).await.code, Some(1));
}

#[tokio::test]
async fn after_a_crash_it_names_the_command_that_continues_it() {
    let world = project().await;
    let steps = [Step::sh("echo 4 > answer"), Step::sh("sed -i s/4/42/ answer").gated("go")];
    let child = world.command(&compare(&[&variant("slow", &steps)])).spawn().unwrap();
    world.model.wait_for_requests(2).await;
    world.kill_host();
    let ran = Ran::wait_for(child).await;
    assert_eq!(ran.code, Some(1));
    world.model.open_gate("go");
    let resume = suggested(&ran.stderr, "resume");
    let keyless = Ran::of(world.command(&resume).env_remove("OPENAI_API_KEY")).await;
    assert_eq!(keyless.code, Some(1));
    assert_has(keyless.stderr, "OPENAI_API_KEY");
    assert_has(world.succeed(&resume).await, "slow ranks first");
}

#[tokio::test]
async fn only_a_terminal_is_asked_for_approvals_and_only_a_yes_allows() {
    let world = project().await;
    let touch = |name| Step::escalated(format!("touch {:?}", world.outside.join(name)), "why");
    let bold = variant("bold", &["refused", "allowed"].map(touch));
    world.succeed(&["compare", &bold]).await;
    assert_eq!(world.read("../outside/allowed"), None);

    let on_terminal = r#"exec python3 -c 'import pty, sys; pty.spawn(sys.argv[1:])' "$0" "$@""#;
    let mut child = world.command_after(on_terminal, &["compare", &bold]).stdin(Stdio::piped()).spawn().unwrap();
    let (mut keyboard, mut screen) = (child.stdin.take().unwrap(), child.stdout.take().unwrap());
    for (awaited, typed) in [("VARIANT", ""), ("[y/N]", "sure\n"), ("[y/N]", "y\n"), ("ranks first", "")] {
        let mut seen = Vec::new();
        while !seen.ends_with(awaited.as_bytes()) {
            seen.push(within_patience(awaited, screen.read_u8()).await.unwrap());
        }
        keyboard.write_all(typed.as_bytes()).await.unwrap();
    }
    assert_eq!((world.read("../outside/refused"), world.read("../outside/allowed")), (None, Some(String::new())));
}
