//! What runs unasked: commands that plainly read, and those that a rule allows.

use std::fs;

use crate::kit::*;

fn write_rules(world: &World, name: &str, text: &str) {
    fs::create_dir_all(world.home.join("rules")).unwrap();
    fs::write(world.home.join("rules").join(name), text).unwrap();
}

async fn untrusted(app: &App) -> Value {
    app.thread_with(json!({"sandbox": "workspace-write", "approvalPolicy": "untrusted"})).await
}

/// Plays a command that must be asked for, and returns the question.
async fn asked(app: &mut App, thread: &Value, step: Step, decision: impl Into<Value>) -> Value {
    let turn = app.begin(thread, &[step]).await;
    let mut question = app.until(COMMAND_APPROVAL, json!({"turnId": turn})).await;
    app.decide(&question, decision).await;
    app.finish(&turn).await;
    question["params"].take()
}

fn allow(words: &[&str]) -> Value {
    json!({"acceptWithExecpolicyAmendment": {"execpolicy_amendment": words}})
}

#[tokio::test]
async fn what_plainly_reads_runs_unasked_and_cannot_write_even_if_it_is_not_what_it_seems() {
    let world = World::new().await;
    world.commit_project();
    world.git(&["config", "core.fsmonitor", "touch made; false"]);
    world.write("a.txt", "changed\n");
    let mut app = world.app().await;
    for sandbox in ["workspace-write", "danger-full-access"] {
        let thread = app.thread_with(json!({"sandbox": sandbox, "approvalPolicy": "untrusted"})).await;
        let items = app.play(&thread, &[Step::sh("cat a.txt | head -n 1"), Step::sh("git status")]).await.items();
        let read = json!({"type": "read", "name": "a.txt", "path": world.work.join("a.txt")});
        assert_like(&items[1], json!({"aggregatedOutput": "changed\n", "commandActions": [read]}));
        assert_has(&items[2]["aggregatedOutput"], "cannot touch");
        asked(&mut app, &thread, Step::sh("cat a.txt > made"), "decline").await;
    }
    assert_eq!(world.read("made"), None);
}

#[tokio::test]
async fn an_accepted_prefix_outlives_the_host_and_nothing_rides_on_it() {
    let world = World::new().await;
    write_rules(&world, "default.rules", "\u{feff}# Mine\r\nprefix_rule(pattern=['make'])");
    let mut app = world.app().await;
    let (thread, leave) = (app.thread().await, |command: &str| Step::escalated(command, "why"));
    asked(&mut app, &thread, leave("touch ../outside/a"), allow(&["touch"])).await;
    assert_eq!(
        world.read("../home/rules/default.rules").unwrap(),
        "\u{feff}# Mine\r\nprefix_rule(pattern=['make'])\r\nprefix_rule(pattern=[\"touch\"], decision=\"allow\")\r\n"
    );
    world.kill_host();

    let mut app = world.app().await;
    let thread = app.thread().await;
    app.play(&thread, &[leave("cd ../outside && touch b"), Step::sh("touch ../outside/c")]).await;
    assert_eq!(["a", "b", "c"].map(|name| world.outside.join(name).exists()), [true, true, false]);
    for rider in ["touch a | touch b", "touch $(id)", "touch a > b", "touch a; id"] {
        let question = asked(&mut app, &thread, leave(rider), "decline").await;
        assert_eq!(question["proposedExecpolicyAmendment"], Value::Null);
    }
    let fork = app.ok("thread/fork", json!({"threadId": thread, "workspace": "isolated"})).await;
    asked(&mut app, &fork["thread"]["id"], leave("touch a"), "decline").await;
}

#[tokio::test]
async fn a_prefix_that_was_accepted_in_the_sandbox_stays_in_it() {
    let world = World::new().await;
    let mut app = world.app().await;
    let (first, second) = (untrusted(&app).await, untrusted(&app).await);
    let question = asked(&mut app, &first, Step::sh("touch a"), allow(&["touch"])).await;
    assert_eq!(question["proposedExecpolicyAmendment"], json!(["touch", "a"]));
    assert_eq!(app.play(&second, &[Step::sh("touch b")]).await.items()[1]["status"], "completed");
    asked(&mut app, &second, Step::escalated("touch c", "why"), "decline").await;
    assert!(!world.home.join("rules").exists());
}

#[tokio::test]
async fn the_strictest_rule_holds_wherever_its_command_stands() {
    let world = World::new().await;
    write_rules(
        &world,
        "a.rules",
        "prefix_rule(['touch'])\nprefix_rule(['ls'], decision='prompt', justification='Hm')",
    );
    write_rules(&world, "b.rules", "prefix_rule(['touch', ['x', 'y']], decision='forbidden', justification='Use z')");
    let mut app = world.app().await;
    let thread = app.thread_with(json!({"sandbox": "danger-full-access"})).await;
    let long = format!("echo {}; touch x", "a".repeat(9000));
    for command in ["touch x", "/bin/touch 'y'", "echo \"$(A=1 touch x)\" | cat", "if true; then touch y; fi", &long] {
        let item = app.play(&thread, &[Step::sh(command)]).await.items()[1].take();
        assert_eq!(item["status"], "declined", "{command}");
        assert_has(&item["aggregatedOutput"], "Use z");
    }
    assert_eq!(app.play(&thread, &[Step::sh("echo touch x")]).await.items()[1]["status"], "completed");
    assert_eq!(asked(&mut app, &thread, Step::sh("ls"), "accept").await["reason"], "Hm");

    write_rules(&world, "b.rules", "\nprefix_rule(['touch'], decision='forbiden')");
    let refusal = app.refused("turn/start", json!({"threadId": thread, "input": text("hi")})).await;
    assert_has(&refusal, "b.rules");
    assert_has(refusal, "line 2");
}

#[tokio::test]
async fn a_projects_rules_count_once_it_is_trusted() {
    let world = World::new().await;
    world.commit_project();
    world.write(".codex/rules/team.rules", "prefix_rule(pattern=['touch'])");
    let mut app = world.app().await;
    let thread = untrusted(&app).await;
    asked(&mut app, &thread, Step::sh("touch a"), "decline").await;
    world.configure(format!("[projects.{:?}]\ntrust_level = 'trusted'", world.work));
    assert_eq!(app.play(&thread, &[Step::sh("touch a")]).await.items()[1]["status"], "completed");
}

fn set_mode(thread: &Value, name: &str) -> Value {
    json!({"threadId": thread, "collaborationMode": {"mode": name, "settings": {"model": "m"}}})
}

#[tokio::test]
async fn no_rule_lets_a_planners_sub_agent_out_of_the_sandbox() {
    let world = World::new().await;
    write_rules(&world, "a.rules", "prefix_rule(['touch'])");
    let mut app = world.app().await;
    let thread = app.thread().await;
    app.ok("thread/settings/update", set_mode(&thread, "plan")).await;
    let task = json!({"message": script(&[Step::escalated("touch a", "why")])});
    app.begin(&thread, &[Step::call("spawn_agent", &task.to_string()), Step::call("wait_agent", "{}")]).await;
    app.until(COMMAND_APPROVAL, json!({})).await;
    assert_eq!(world.read("a"), None);
}

#[tokio::test]
async fn a_yes_for_the_session_outlasts_planning_and_one_given_there_stays_there() {
    let world = World::new().await;
    let mut app = world.app().await;
    let thread = untrusted(&app).await;
    asked(&mut app, &thread, Step::sh("touch a"), "acceptForSession").await;
    app.ok("thread/settings/update", set_mode(&thread, "plan")).await;
    asked(&mut app, &thread, Step::sh("touch b"), "acceptForSession").await;
    app.ok("thread/settings/update", set_mode(&thread, "default")).await;
    assert_eq!(app.play(&thread, &[Step::sh("touch a")]).await.items()[1]["status"], "completed");
    asked(&mut app, &thread, Step::sh("touch b"), "decline").await;
}
