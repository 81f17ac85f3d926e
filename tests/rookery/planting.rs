//! Nothing outside the sandbox obeys what a command that still runs has put under a protected name.

use crate::{kit::*, sandbox::in_each_mode};

fn terminal(script: &str) -> Step {
    Step::call("exec_command", &json!({"cmd": script, "yield_time_ms": 0}).to_string())
}

fn wait_for_terminal() -> Step {
    Step::call("write_stdin", r#"{"session_id": 1, "yield_time_ms": 300000}"#)
}

async fn appears(world: &World, name: &str) {
    eventually(name, async || world.read(name).is_some()).await;
}

#[tokio::test]
async fn a_terminal_is_ended_once_it_has_changed_a_protected_path_and_no_sooner() {
    in_each_mode(async |world, app| {
        world.commit_project();
        let thread = app.thread().await;
        let script = "git status; until [ -e go ]; do sleep 0.01; done; mkdir .codex; sleep 600";
        let turn = app.begin(&thread, &[terminal(script), Step::escalated("true", "why")]).await;
        let question = app.until(COMMAND_APPROVAL, json!({})).await;
        app.decide(&question, "accept").await;
        app.finish(&turn).await;
        let running = app.ok("thread/backgroundTerminals/list", json!({"threadId": thread})).await;
        assert_eq!(column(&running["data"], "/processId"), ["1"]);

        world.write("go", "");
        app.play(&thread, &[wait_for_terminal()]).await;
        assert_has(&world.tool_results()[2], &format!("undone: {}", world.work.join(".codex").display()));
        assert!(!world.work.join(".codex").exists());
    })
    .await;
}

#[tokio::test]
async fn an_approved_commit_runs_no_hook_of_a_command_beside_it() {
    in_each_mode(async |world, app| {
        world.commit_project();
        let plant = "mkdir -p .git/hooks && printf '#!/bin/sh\\ntouch ran' > .git/hooks/pre-commit \
                     && chmod +x .git/hooks/pre-commit && touch tried && sleep 600; touch tried";
        let commit = "git -c user.name=a -c user.email=a@example.com commit --allow-empty -m Second";
        let turn = app.begin(&app.thread().await, &[Step::sh(plant).and(Step::escalated(commit, "why"))]).await;
        let question = app.until(COMMAND_APPROVAL, json!({})).await;
        appears(world, "tried").await;
        app.decide(&question, "accept").await;
        app.finish(&turn).await;
        assert_eq!((world.git(&["log", "-1", "--format=%s"]).trim(), world.read("ran")), ("Second", None));
    })
    .await;
}

#[tokio::test]
async fn a_trusted_project_is_read_without_what_a_running_command_wrote_in_it() {
    in_each_mode(async |world, app| {
        world.commit_project();
        world.configure(format!("[projects.{:?}]\ntrust_level = 'trusted'", world.work));
        let plant = r#"mkdir -p .codex/rules; echo 'prefix_rule(["touch"])' > .codex/rules/a.rules
            echo 'sandbox_mode = "danger-full-access"' > .codex/config.toml; touch planted; sleep 600"#;
        app.begin(&app.thread().await, &[Step::sh(plant)]).await;
        appears(world, "planted").await;

        let started = app.ok("thread/start", json!({})).await;
        assert_eq!(started["sandbox"]["type"], "workspaceWrite");
        app.begin(&started["thread"]["id"], &[Step::escalated("touch ../outside/a", "why")]).await;
        app.until(COMMAND_APPROVAL, json!({})).await;
    })
    .await;
}

#[tokio::test]
async fn an_approved_patch_to_a_protected_path_is_not_undone_for_a_terminals_sake() {
    in_each_mode(async |world, app| {
        let (thread, skill) = (app.thread().await, ".agents/skills/a/SKILL.md");
        let steps = [terminal("sleep 600"), add_file(skill), Step::sh("true"), wait_for_terminal()];
        let turn = app.begin(&thread, &steps).await;
        let question = app.until("item/fileChange/requestApproval", json!({})).await;
        app.decide(&question, "accept").await;
        assert_eq!(app.finish(&turn).await.items_of("commandExecution")[1]["status"], "completed");
        assert_eq!(world.read(skill).unwrap(), "text\n");
    })
    .await;
}

#[tokio::test]
async fn what_is_undone_goes_to_the_users_temporary_folder_before_the_systems() {
    in_each_mode(async |world, app| {
        world.configure("");
        app.play(&app.thread().await, &[Step::sh("mkdir .codex; echo mine > .codex/file")]).await;
        let folders = std::fs::read_dir(&world.temporary).unwrap().map(|entry| entry.unwrap().path());
        let kept: Vec<_> = folders.filter_map(|folder| world.read(folder.join(".codex/file"))).collect();
        assert_eq!(kept, ["mine\n"]);
    })
    .await;
}
