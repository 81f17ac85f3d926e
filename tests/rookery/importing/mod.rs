//! `rookery import codex`, and the import of a thread on the spot.

mod again;
mod damage;
mod rights;
mod rollout;

use std::fs;

use rollout::*;

use crate::kit::*;

/// What `--json` says of each thread.
async fn import(world: &World, flags: &[&str]) -> Value {
    let ran = world.run(&[&["import", "codex", "--json"], flags].concat()).await;
    let all: Value = ran.stdout.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()).collect();
    assert_eq!(ran.code, Some(column(&all, "/outcome").contains(&json!("failed")).into()), "{ran:?}");
    all
}

/// The first text of each turn.
async fn questions(app: &App, thread: impl Into<Value>) -> Vec<Value> {
    column(&app.read(&thread.into()).await["turns"], "/items/0/content/0/text")
}

#[tokio::test]
async fn a_thread_is_listed_read_and_continued_with_all_that_it_held() {
    let world = World::new().await;
    let (mut thread, file) = (Rollout::new(&world, 1), world.work.join("new.txt"));
    let changes = json!({file.to_str().unwrap(): {"type": "add", "content": "text\n"}});
    thread
        .ask(1, "q1")
        .item(json!({"type": "reasoning", "summary": [{"text": "a plan"}], "encrypted_content": "sealed"}))
        .call("c1", "exec_command", json!({"cmd": "make"}))
        .item(json!({"type": "custom_tool_call", "call_id": "c2", "name": "apply_patch", "input": "a patch"}))
        .shown(json!({"type": "FileChange", "id": "c2", "changes": changes, "status": "completed"}))
        .item(json!({"type": "custom_tool_call_output", "call_id": "c2", "output": "done"}))
        .item(json!({"type": "function_call", "call_id": "c3", "namespace": "mcp__s", "name": "t", "arguments": "{}"}))
        .result("c1", "Wall time: 1.5 seconds\nProcess exited with code 2\nOutput:\nno rule\n")
        .shown(json!({"type": "McpToolCall", "id": "c3", "server": "s", "tool": "t", "status": "completed"}))
        .result("c3", json!([{"text": "found"}, {"image_url": PNG_URL}]))
        .answer("a1")
        .ask(2, "q2")
        .event(json!({"type": "task_complete", "error": {"message": "refused"}}))
        .ask(3, "q3")
        .call("c4", "exec_command", json!({"cmd": "touch again"}))
        .save();
    let names = ["old", "new"].map(|name| json!({"id": thread.id, "thread_name": name}).to_string());
    fs::write(codex_home(&world).join("session_index.jsonl"), names.join("\n")).unwrap();

    assert_has(world.succeed(&["import", "codex"]).await, ".codex: 1 imported\n");
    let (mut app, id) = (world.app().await, json!(thread.id));
    let listed =
        json!([{"id": id, "name": "new", "preview": "q1", "createdAt": 1772600767, "gitInfo": {"branch": "trunk"}}]);
    assert_like(&app.ok("thread/list", json!({})).await["data"], listed);
    let items = json!([
        {"type": "userMessage"},
        {"type": "reasoning", "summary": ["a plan"]},
        {"type": "commandExecution", "exitCode": 2, "aggregatedOutput": "no rule\n", "durationMs": 1500},
        {"type": "fileChange", "status": "completed", "changes": [{"path": file, "diff": "text\n"}]},
        {"type": "mcpToolCall", "server": "s", "tool": "t", "status": "completed"},
        {"type": "agentMessage", "text": "a1"},
    ]);
    let turns = json!([
        {"id": rollout::id(1), "status": "completed", "items": items},
        {"status": "failed", "error": {"message": "refused"}},
        {"status": "interrupted"},
    ]);
    assert_like(&app.ok("thread/resume", json!({"threadId": id})).await["thread"]["turns"], turns);

    assert_eq!(app.play(&id, &[Step::say("on we go")]).await.answer(), "on we go");
    let request = world.last_request();
    let calls = column(&request["input"], "/call_id").into_iter().filter(Value::is_string).collect::<Value>();
    assert_eq!(calls, json!(["c1", "c2", "c1", "c2", "c3", "c3", "c4", "c4"]));
    assert_has(&world.tool_results()[3], "outcome is unknown");
    assert_eq!((&request["model"], world.read("again")), (&json!("their-model"), None));
    ["\"sealed\"", PNG_URL].into_iter().for_each(|kept| assert_has(&request, kept));
    ["other program", "environment_context"].into_iter().for_each(|dropped| assert_lacks(&request, dropped));
    assert_eq!(fs::read_to_string(&thread.path).unwrap(), thread.text());
    world.succeed(&["store", "verify"]).await;
}

#[tokio::test]
async fn a_compaction_holds_for_the_model_and_clients_read_everything() {
    let world = World::new().await;
    let mut thread = Rollout::new(&world, 1);
    thread.turn(1).ask(2, "q2").call("c", "tool", json!({})).result("c", "much").message("assistant", "the notes");
    thread.lines.last_mut().unwrap()["metadata"] = json!({"compaction_output": true});
    thread.line("compacted", json!({"message": "the notes"})).answer("a2").save();

    world.succeed(&["exec", "resume", &thread.id, "go on"]).await;
    let sent = world.sent_text();
    assert!(sent.contains("q1\nq2\n") && sent.contains("the notes\na2\ngo on") && !sent.contains("a1\n"), "{sent}");
    let items =
        json!([{"type": "userMessage"}, {"type": "dynamicToolCall"}, {"type": "contextCompaction"}, {"text": "a2"}]);
    assert_like(&world.app().await.read(&json!(thread.id)).await["turns"][1]["items"], items);
}

#[tokio::test]
async fn forks_reverts_and_archives_come_over_as_codex_shows_them() {
    let world = World::new().await;
    let mut parent = Rollout::new(&world, 1);
    let cut = parent.turn(1).lines.len();
    parent.turn(2).save();
    let mut fork = parent.branch(&world, 2, parent.lines.len(), false);
    fork.path = codex_home(&world).join("archived_sessions").join(fork.path.file_name().unwrap());
    fork.turn(3).save();
    parent.branch(&world, 3, cut, true).turn(4).save();

    assert_like(&import(&world, &[]).await, json!([{"outcome": "imported"}, {"outcome": "imported"}]));
    let app = world.app().await;
    assert_eq!(questions(&app, &*parent.id).await, ["q1", "q4"]);
    app.ok("thread/delete", json!({"threadId": parent.id})).await;
    assert_eq!(questions(&app, &*fork.id).await, ["q1", "q2", "q3"]);
    let archived = app.ok("thread/list", json!({"archived": true})).await;
    assert_like(&archived["data"], json!([{"id": fork.id, "forkedFromId": parent.id, "preview": "q1"}]));

    // The fork still needs the deleted parent's records, so the id cannot be used again.
    app.refused("thread/resume", json!({"threadId": parent.id})).await;
    assert_like(&import(&world, &[]).await, json!([{"outcome": "skipped"}, {"outcome": "unchanged"}]));
    let again = import(&world, &["--force", &parent.id]).await;
    assert_eq!(questions(&app, again[0]["continuedAs"].clone()).await, ["q1", "q4"]);
    world.succeed(&["store", "verify"]).await;
}

#[tokio::test]
async fn an_old_file_has_no_marks_of_turns_and_its_own_way_to_take_them_back() {
    let world = World::new().await;
    let mut thread = Rollout::new(&world, 1);
    for question in ["kept", "taken back"] {
        thread
            .message("user", question)
            .event(json!({"type": "user_message", "message": question}))
            .call("c", "shell", json!({"command": ["bash", "-lc", "ls"]}))
            .result("c", json!({"output": "a.txt", "metadata": {"exit_code": 0}}).to_string())
            .message("assistant", "done");
    }
    thread.event(json!({"type": "thread_rolled_back", "num_turns": 1})).save();
    let items = json!([{"content": [{"text": "kept"}]}, {"command": "bash -c ls", "aggregatedOutput": "a.txt"}, {}]);
    let read = world.app().await.read(&json!(thread.id)).await;
    assert_like(&read["turns"], json!([{"status": "completed", "items": items}]));
}

#[tokio::test]
async fn a_request_imports_the_thread_that_it_names_once_however_many_ask() {
    let world = World::new().await;
    let (first, second) = (world.app().await, world.app().await);
    for (number, method) in (1..).zip(["thread/read", "thread/resume", "thread/fork"]) {
        Rollout::new(&world, number).turn(1).save();
        let params = json!({"threadId": id(number), "includeTurns": true});
        for answer in <[_; 2]>::from(tokio::join!(first.ok(method, params.clone()), second.ok(method, params))) {
            assert_like(&answer["thread"]["turns"], json!([{"id": id(1)}]));
        }
    }
    assert_has(first.refused("thread/resume", json!({"threadId": id(9)})).await.message, "no rollout found");
}

#[tokio::test]
async fn more_threads_than_one_request_takes_all_come_over() {
    let world = World::new().await;
    (1..=201).for_each(|number| Rollout::new(&world, number).save());
    Rollout::new(&world, 202).turn(1).save();
    assert_has(world.succeed(&["import", "codex"]).await, ": 1 imported, 201 skipped\n");
    assert_has(world.fail(&["import", "codex", "--from", "nowhere"]).await, "nowhere is no folder");
}
