//! `AGENTS.md` and `additionalContext`.

use std::{fs, os::unix::fs::symlink};

use crate::kit::*;

async fn project() -> World {
    let world = World::new().await;
    world.commit_project();
    world.model.teach(rookery_domain::prompt::SUMMARISE, vec![Step::say("notes")]);
    world
}

/// What the model is sent in one more turn.
async fn sent(world: &World, app: &mut App, thread: &Value) -> String {
    app.play(thread, &[]).await.answer();
    world.sent_text()
}

async fn compact(app: &mut App, thread: &Value) {
    app.ok("thread/compact/start", json!({"threadId": thread})).await;
    let started = app.until("item/started", json!({"item": {"type": "contextCompaction"}})).await;
    app.finish(&started["params"]["turnId"]).await;
}

fn input(world: &World) -> Vec<Value> {
    column(&world.last_request()["input"], "")
}

#[tokio::test]
async fn files_come_from_the_home_and_from_the_root_down_before_the_message() {
    let world = project().await;
    world.configure("project_doc_fallback_filenames = ['TEAM.md']");
    let counted = ["../home/AGENTS.md", "AGENTS.md", "a/AGENTS.override.md", "a/b/TEAM.md"];
    let others = ["../AGENTS.md", "TEAM.md", "a/AGENTS.md", "a/b/c/AGENTS.md", "z/AGENTS.md"];
    counted.iter().for_each(|name| world.write(name, format!("Rule of {name}.")));
    others.iter().for_each(|name| world.write(name, "Stray rule."));
    let mut app = world.app().await;
    let started = app.ok("thread/start", json!({"cwd": "a/b"})).await;
    let sources = json!(counted.map(|name| world.work.join(name).canonicalize().unwrap()));
    assert_eq!(started["instructionSources"], sources);

    let thread = &started["thread"]["id"];
    let text = sent(&world, &mut app, thread).await;
    let at = |part: &str| text.find(part).unwrap();
    assert!(counted.map(|name| at(&format!("Rule of {name}."))).is_sorted());
    assert!(at("Rule of a/b") < at(&script(&[])));
    assert_lacks(&text, "Stray");
    assert_lacks(app.read(thread).await, "Rule of");
    for method in ["thread/resume", "thread/fork"] {
        assert_eq!(app.ok(method, json!({"threadId": thread})).await["instructionSources"], sources);
    }
}

#[tokio::test]
async fn markers_say_where_the_root_is_and_the_limit_is_for_all_files_together() {
    let world = project().await;
    world.write("AGENTS.md", "0123456789");
    world.write("a/AGENTS.md", "abcdéfghij");
    world.write("a/.top", "");
    let mut app = world.app().await;
    for (config, count) in [
        (json!({"project_root_markers": [".top"]}), 1),
        (json!({"project_root_markers": []}), 1),
        (json!({"project_doc_max_bytes": 0}), 0),
    ] {
        let started = app.ok("thread/start", json!({"cwd": "a", "config": config})).await;
        assert_eq!(started["instructionSources"].as_array().unwrap().len(), count, "{config}");
    }
    let thread = app.thread_with(json!({"cwd": "a", "config": {"project_doc_max_bytes": 15}})).await;
    assert_has(sent(&world, &mut app, &thread).await, "abcd\n[The rest is left out");
    assert_has(app.until("warning", json!({"threadId": thread})).await, "project_doc_max_bytes");
    let outward = json!({"config": {"project_doc_fallback_filenames": ["../secret"]}});
    assert_has(app.refused("thread/start", outward).await, "an array of file names");
}

#[tokio::test]
async fn a_change_is_added_once_and_compaction_keeps_only_the_latest_whole() {
    let world = project().await;
    world.write("AGENTS.md", "Use tabs.");
    let mut app = world.app().await;
    let thread = app.thread().await;
    sent(&world, &mut app, &thread).await;
    let before = input(&world);

    world.kill_host();
    let_files_settle().await;
    let mut app = world.app().await;
    assert_eq!(sent(&world, &mut app, &thread).await.matches("Use tabs.").count(), 1);
    world.write("AGENTS.md", "Use gaps.");
    assert_has(sent(&world, &mut app, &thread).await, "Use gaps.");
    let long = "Keep lines short. ".repeat(1500) + "End.";
    world.write("AGENTS.md", &long);
    sent(&world, &mut app, &thread).await;
    assert_eq!(sent(&world, &mut app, &thread).await.matches(&long).count(), 1);
    assert!(input(&world).starts_with(&before));

    compact(&mut app, &thread).await;
    let text = sent(&world, &mut app, &thread).await;
    assert_eq!([&long, "Use tabs.", "no longer hold"].map(|part| text.matches(part).count()), [1, 0, 0]);
    fs::remove_file(world.work.join("AGENTS.md")).unwrap();
    assert_has(sent(&world, &mut app, &thread).await, "no longer hold");
}

#[tokio::test]
async fn forks_and_sub_agents_have_them_once() {
    let world = project().await;
    world.write(".gitignore", "AGENTS.override.md\n");
    world.write("AGENTS.override.md", "Use tabs.");
    let mut app = world.app().await;
    let thread = app.thread().await;
    let task = json!({"message": "the agent's task"}).to_string();
    app.play(&thread, &[Step::call("spawn_agent", &task), Step::call("wait_agent", "{}")]).await;
    let mut requests = world.model.requests().into_iter().map(|request| request.body["input"].to_string());
    assert_has(requests.find(|input| !input.contains("spawn_agent")).unwrap(), "Use tabs.");
    for workspace in ["shared", "isolated"] {
        let fork = app.ok("thread/fork", json!({"threadId": thread, "workspace": workspace})).await;
        let text = sent(&world, &mut app, &fork["thread"]["id"]).await;
        assert_eq!(["Use tabs.", "no longer hold"].map(|part| text.matches(part).count()), [1, 0], "{workspace}");
    }
}

#[tokio::test]
async fn a_file_as_editors_save_it_reads_like_a_clean_one() {
    let world = project().await;
    let mut app = world.app().await;
    let utf16: Vec<u8> = "\u{feff}Oné.\r\nTwo.\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
    world.write("../outside/shared.md", "Oné.\nTwo.");
    for content in ["\u{feff}Oné.\r\nTwo.\r\n".as_bytes(), &utf16, &[]] {
        world.write("AGENTS.md", content);
        if content.is_empty() {
            fs::remove_file(world.work.join("AGENTS.md")).unwrap();
            symlink(world.outside.join("shared.md"), world.work.join("AGENTS.md")).unwrap();
        }
        let thread = app.thread().await;
        assert_has(sent(&world, &mut app, &thread).await, "\">\nOné.\nTwo.\n</instructions>");
    }
    assert_eq!(app.all("warning"), json!([]));
}

#[tokio::test]
async fn a_fifo_a_vast_file_and_links_to_secrets_cost_one_warning_each() {
    let world = project().await;
    world.configure("# hidden words");
    world.write("../outside/id_key", "hidden words");
    world.write("a/b/c/AGENTS.md", "Good rule.");
    make_fifo(&world.work.join("AGENTS.md"));
    symlink(world.home.join("config.toml"), world.work.join("a/AGENTS.md")).unwrap();
    symlink(world.outside.join("id_key"), world.work.join("a/b/AGENTS.md")).unwrap();
    let vast = fs::File::create(world.home.join("AGENTS.md")).unwrap();
    vast.set_len(1 << 36).unwrap();
    let mut app = world.app().await;
    let thread = app.thread_with(json!({"cwd": "a/b/c"})).await;
    sent(&world, &mut app, &thread).await;
    let text = sent(&world, &mut app, &thread).await;
    assert!(text.contains("Good rule.") && !text.contains("hidden words") && text.len() < 1 << 20);
    let warnings = app.all("warning").to_string();
    for cause in ["not a regular file", "agents may not read", "not Markdown", "cut short"] {
        assert_eq!(warnings.matches(cause).count(), 1, "{cause}: {warnings}");
    }
}

#[tokio::test]
async fn context_is_sent_when_it_changes_and_only_the_apps_own_has_authority() {
    let world = project().await;
    let mut app = world.app().await;
    let thread = app.thread().await;
    let turn = |context: Value| json!({"threadId": thread, "input": text("go"), "additionalContext": context});
    let entries = |page: &str| json!({"editor": {"kind": "application", "value": "Line 7."}, "page": {"kind": "untrusted", "value": page}});
    let counts = || ["Line 7.", "First page.", "Next page."].map(|part| world.sent_text().matches(part).count());
    app.play_with(turn(entries("First page."))).await;
    assert_has(world.notes().concat(), "Line 7.");
    assert_lacks(world.notes().concat(), "First page.");
    app.play_with(turn(Value::Null)).await;
    let second = app.play_with(turn(entries("Next page."))).await.turn;
    assert_eq!(counts(), [1, 1, 1]);
    assert_eq!(world.sent_text().matches("This replaces").count(), 1);

    app.ok("thread/revert", json!({"threadId": thread, "beforeTurnId": second["id"]})).await;
    compact(&mut app, &thread).await;
    app.play_with(turn(Value::Null)).await;
    assert_eq!(counts(), [1, 1, 0]);
    app.play_with(turn(json!({}))).await;
    compact(&mut app, &thread).await;
    app.play_with(turn(Value::Null)).await;
    assert_eq!(counts(), [0, 0, 0]);
    assert_eq!(app.all("warning"), json!([]));
    assert_has(app.refused("turn/start", turn(entries(&"x".repeat(1 << 20)))).await, "1 MiB");
}

#[tokio::test]
async fn context_that_steers_parts_no_call_from_its_result() {
    let world = project().await;
    let mut app = world.app().await;
    let thread = app.thread().await;
    let turn = app.begin(&thread, &[Step::sh("until [ -e go ]; do sleep 0.01; done")]).await;
    app.until("item/started", json!({"item": {"type": "commandExecution"}})).await;
    let context = json!({"editor": {"kind": "application", "value": "Line 7."}});
    let steer =
        json!({"threadId": thread, "expectedTurnId": turn, "input": text("more"), "additionalContext": context});
    app.ok("turn/steer", steer).await;
    world.write("go", "");
    app.finish(&turn).await.answer();
    assert!(world.sent_text().ends_with("Line 7.\nmore"));
    assert_eq!(input(&world).iter().rev().nth(2).unwrap()["type"], "function_call_output");
}
