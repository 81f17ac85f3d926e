//! `rookery exec` as scripts and Codex's SDK use it.

use std::process::Stdio;

use rustix::process::Signal;
use tokio::io::AsyncWriteExt;

use crate::kit::*;

fn events(stdout: &str) -> Value {
    stdout.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()).collect()
}

async fn exec_json(world: &World, arguments: &[&str]) -> Value {
    events(&world.succeed(&[&["exec", "--json"], arguments].concat()).await)
}

fn asked(world: &World) -> Vec<Value> {
    column(&world.user_messages(), "/0/text")
}

#[tokio::test]
async fn json_has_an_event_for_each_item_and_the_answer_goes_to_its_file() {
    let world = World::new().await;
    let plan = |status| Step::call("update_plan", &json!({"plan": [{"step": "look", "status": status}]}).to_string());
    let steps = [plan("pending"), Step::sh("echo hi; exit 3").thinking("why"), add_file("a"), plan("completed")];
    let prompt = script(&steps);
    let events = exec_json(&world, &["-s", "workspace-write", "-o", "last", "--skip-git-repo-check", &prompt]).await;
    let item = |kind: &str, item: Value| json!({"type": format!("item.{kind}"), "item": item});
    let list = |completed| json!({"type": "todo_list", "items": [{"text": "look", "completed": completed}]});
    let ran = json!({"type": "command_execution", "aggregated_output": "hi\n", "exit_code": 3, "status": "failed"});
    let changes = json!([{"path": world.work.join("a"), "kind": "add"}]);
    let expected = json!([
        {"type": "thread.started"},
        {"type": "turn.started"},
        item("started", list(false)),
        item("completed", json!({"type": "reasoning", "text": "why"})),
        item("started", json!({"type": "command_execution", "status": "in_progress"})),
        item("completed", ran),
        item("started", json!({"type": "file_change"})),
        item("completed", json!({"type": "file_change", "changes": changes, "status": "completed"})),
        item("updated", list(true)),
        item("completed", json!({"type": "agent_message", "text": "done"})),
        item("completed", list(true)),
        {"type": "turn.completed", "usage": {"cached_input_tokens": 0}},
    ]);
    assert_like(&events, expected);
    assert_eq!(world.read("last").unwrap(), "done");
}

#[tokio::test]
async fn a_failure_or_a_signal_ends_the_events_and_leaves_the_answers_file() {
    let world = World::new().await;
    world.write("last", "earlier");
    let exec = |step| world.command(&["exec", "--json", "-o", "last", &script(&[step])]).spawn().unwrap();
    let failed = Ran::wait_for(exec(Step::say("x").failing([Fault::Status(401)]))).await;
    let busy = exec(world.endless_command());
    eventually("the command to start", async || world.is_endless_command_running()).await;
    send_signal(busy.id().unwrap(), Signal::TERM);
    for (ran, code, cause) in [(failed, 1, "401"), (Ran::wait_for(busy).await, 143, "signal")] {
        let last = events(&ran.stdout).as_array().unwrap().last().unwrap().clone();
        assert_eq!((ran.code, &last["type"]), (Some(code), &json!("turn.failed")));
        assert_has(&last["error"]["message"], cause);
    }
    assert_eq!(world.read("last").unwrap(), "earlier");
}

#[tokio::test]
async fn resume_takes_an_id_or_the_folders_last_thread_and_fork_leaves_it_alone() {
    let world = World::new().await;
    assert_has(world.fail(&["exec", "resume", "--last", "hi"]).await, "no thread has worked in");
    let first = exec_json(&world, &["one"]).await;
    let id = first[0]["thread_id"].as_str().unwrap();
    world.succeed(&["exec", "-C", "../outside", "elsewhere"]).await;
    assert_eq!(exec_json(&world, &["resume", "--last", "two"]).await[0]["thread_id"], id);
    assert_ne!(exec_json(&world, &["fork", id, "aside"]).await[0]["thread_id"], id);
    assert_eq!(asked(&world), ["one", "two", "aside"]);

    world.write("shot.png", PNG);
    let effort = "model_reasoning_effort=\"high\"";
    world
        .succeed(&["exec", "--config", effort, "--model", "other", "resume", id, "--image", "shot.png", "three"])
        .await;
    assert_eq!(asked(&world), ["one", "two", "three"]);
    assert_like(&world.last_request(), json!({"model": "other", "reasoning": {"effort": "high"}}));
    assert_eq!(world.user_messages()[2][1]["image_url"], PNG_URL);
}

#[tokio::test]
async fn the_schema_the_key_and_a_further_folder_take_effect() {
    let world = World::new().await;
    world.write("schema.json", "\u{feff}{\"type\": \"object\"}\r\n");
    let prompt = script(&[Step::sh("touch ../outside/made")]);
    let flags = ["exec", "-s", "workspace-write", "--add-dir", "../outside", "--output-schema", "schema.json", &prompt];
    let ran = Ran::of(world.command(&flags).env_remove("OPENAI_API_KEY").env("CODEX_API_KEY", API_KEY)).await;
    assert_eq!(ran.code, Some(0), "{}", ran.stderr);
    assert!(world.outside.join("made").exists());
    assert_eq!(world.last_request()["text"]["format"]["schema"]["type"], "object");

    world.write("schema.json", "[");
    assert_has(world.fail(&flags).await, "schema.json");
    assert_has(world.fail(&["exec", "--add-dir", "absent", "hi"]).await, "absent is not a folder");
    assert_has(world.fail(&["exec", "--yolo", "-s", "read-only", "hi"]).await, "different sandboxes");
}

#[tokio::test]
async fn a_review_prints_its_findings_and_a_worktree_leaves_the_folder_as_it_is() {
    let world = World::new().await;
    world.commit_project();
    let review = script(&[Step::sh("touch by-review"), Step::say("all is well")]);
    assert_eq!(world.succeed(&["exec", "-s", "workspace-write", "review", &review]).await, "all is well\n");
    world.succeed(&["exec", "review", "--base", "main"]).await;
    assert_has(world.user_messages(), "main");

    let events = exec_json(&world, &["-s", "workspace-write", "--worktree", &script(&[add_file("new")])]).await;
    assert!(read_in(&world.app().await.read(&events[0]["thread_id"]).await, "new").is_some());
    assert_eq!((world.read("by-review"), world.read("new")), (None, None));
}

#[tokio::test]
async fn flags_close_and_open_the_network_of_an_earlier_thread_and_keep_its_sandbox() {
    let world = World::new().await;
    let network = |is_open: bool| format!("sandbox_workspace_write.network_access={is_open}");
    let ours = std::fs::read_link("/proc/self/ns/net").unwrap();
    let look = script(&[Step::sh("readlink /proc/self/ns/net")]);
    world.succeed(&["exec", "-s", "workspace-write", "-c", &network(true), "one"]).await;
    for is_open in [false, true] {
        world.succeed(&["exec", "-c", &network(is_open), "resume", "--last", &look]).await;
        let seen = world.tool_results().pop().unwrap();
        assert_eq!(seen.contains(ours.to_str().unwrap()), is_open, "{seen}");
    }
    let reader = exec_json(&world, &["-s", "read-only", "two"]).await;
    let id = reader[0]["thread_id"].as_str().unwrap();
    world.succeed(&["exec", "-c", &network(true), "resume", id, &script(&[Step::sh("touch made")])]).await;
    assert_eq!(world.read("made"), None);
}

#[tokio::test]
async fn stdin_follows_its_byte_order_mark_and_images_may_be_a_list() {
    let world = World::new().await;
    let wide: Vec<u8> = "\u{feff}héllo".encode_utf16().flat_map(u16::to_le_bytes).collect();
    for piped in ["\u{feff}héllo".as_bytes(), &wide] {
        let mut child = world.command(&["exec"]).stdin(Stdio::piped()).spawn().unwrap();
        child.stdin.take().unwrap().write_all(piped).await.unwrap();
        assert_eq!(Ran::wait_for(child).await.code, Some(0));
        assert_eq!(asked(&world), ["héllo"]);
    }
    for name in ["a.png", "b.png", "c,d.png"] {
        world.write(name, PNG);
    }
    world.succeed(&["exec", "-i", "a.png,b.png", "-i", "c,d.png", "look"]).await;
    assert_eq!(world.user_messages().to_string().matches(PNG_URL).count(), 3);
}

#[tokio::test]
async fn an_answers_file_without_a_folder_is_refused_before_the_turn() {
    let world = World::new().await;
    for file in ["absent/last", "."] {
        assert_has(world.fail(&["exec", "-o", file, "hi"]).await, "cannot write the answer");
    }
    assert!(world.model.requests().is_empty());
}

#[tokio::test]
async fn json_has_the_calls_to_sub_agents_and_mcp_servers() {
    let world = World::new().await;
    let server = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/rookery/mcp/server.py");
    world.configure(format!("[mcp_servers.s]\ncommand = 'python3'\nargs = [{server:?}]\ncwd = '.'\n"));
    // This keeps the host up, with the server's tools known.
    let app = world.app().await;
    app.ok("mcpServerStatus/list", json!({})).await;
    let spawn = Step::call("spawn_agent", &json!({"message": script(&[Step::say("found")])}).to_string());
    let steps = [spawn, Step::call("wait_agent", "{}"), Step::call("mcp__s__pid", "{}")];
    let events = exec_json(&world, &["--yolo", &script(&steps)]).await;
    let completed = events.as_array().unwrap().iter().filter(|event| event["type"] == "item.completed");
    let items: Value = completed.map(|event| event["item"].clone()).collect();
    let agent = items[0]["receiver_thread_ids"][0].as_str().unwrap();
    let expected = json!([
        {"type": "collab_tool_call", "tool": "spawn_agent", "sender_thread_id": events[0]["thread_id"]},
        {"tool": "wait", "agents_states": {agent: {"status": "completed", "message": "found"}}},
        {"type": "mcp_tool_call", "server": "s", "tool": "pid", "result": {"content": [{"type": "text"}]}},
        {"type": "agent_message", "text": "done"},
    ]);
    assert_like(&items, expected);
}

#[tokio::test]
async fn approve_for_me_follows_the_reviewers_verdict() {
    let world = World::new().await;
    let prompt = script(&[Step::escalated("echo ran > ../outside/log", "to keep a log")]);
    world.succeed(&["exec", "--approve-for-me", &prompt]).await;
    assert_eq!(world.read("../outside/log"), None);

    let question = world.model.requests()[1].body["input"][0]["content"][1]["text"].as_str().unwrap().to_owned();
    let yes = json!({"rationale": "Fine.", "risk": "low", "authorization": "high", "allow": true});
    world.model.teach(&question, vec![Step::say(yes.to_string())]);
    world.succeed(&["exec", "--approve-for-me", &prompt]).await;
    assert_eq!(world.read("../outside/log").unwrap(), "ran\n");
}

#[tokio::test]
async fn json_has_a_web_search() {
    let world = World::new().await;
    let events = exec_json(&world, &[&script(&[Step::search("rooks").and(Step::say("birds"))])]).await;
    let expected = json!([
        {"type": "thread.started"},
        {"type": "turn.started"},
        {"type": "item.started", "item": {"type": "web_search"}},
        {"type": "item.completed", "item": {"id": events[2]["item"]["id"], "type": "web_search", "query": "rooks"}},
        {"type": "item.completed", "item": {"type": "agent_message", "text": "birds"}},
        {"type": "turn.completed"},
    ]);
    assert_like(&events, expected);
}
