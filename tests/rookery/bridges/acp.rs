//! Sessions for an editor.

use super::*;

const PERMISSION: &str = "session/request_permission";
const UPDATE: &str = "session/update";

async fn editor_from(command: &mut Command, abilities: Value) -> Peer {
    let mut editor = Peer::spawn(command);
    let agent = editor.ok("initialize", json!({"protocolVersion": 7, "clientCapabilities": abilities})).await;
    assert_like(&agent, json!({"protocolVersion": 1, "agentCapabilities": {"loadSession": true}}));
    editor
}

async fn editor(world: &World) -> Peer {
    editor_from(&mut world.command(&["acp"]), json!({})).await
}

async fn in_session() -> (World, Peer, Value) {
    let world = writable_world().await;
    let mut editor = editor(&world).await;
    let session = editor.new_session(&world).await;
    (world, editor, session)
}

fn prompt(session: &Value, steps: &[Step]) -> Value {
    json!({"sessionId": session, "prompt": text(&script(steps))})
}

fn selected(option: &str) -> Value {
    json!({"outcome": {"outcome": "selected", "optionId": option}})
}

impl Peer {
    async fn new_session(&mut self, world: &World) -> Value {
        self.ok("session/new", json!({"cwd": world.work, "mcpServers": []})).await["sessionId"].take()
    }

    async fn load(&mut self, world: &World, session: &Value) -> Value {
        self.ok("session/load", json!({"sessionId": session, "cwd": world.work, "mcpServers": []})).await
    }

    async fn begin_prompt(&mut self, session: &Value, steps: &[Step]) -> Value {
        self.begin("session/prompt", prompt(session, steps)).await
    }

    async fn stop_reason(&mut self, id: &Value) -> Value {
        self.result(id).await["stopReason"].take()
    }

    async fn play(&mut self, session: &Value, steps: &[Step]) {
        let id = self.begin_prompt(session, steps).await;
        assert_eq!(self.stop_reason(&id).await, "end_turn");
    }

    async fn until_update(&mut self, update: Value) {
        self.app.until(UPDATE, json!({"update": update})).await;
    }

    fn updates(&self, kind: &str) -> Value {
        column(&self.app.all(UPDATE), "/update").into_iter().filter(|update| update["sessionUpdate"] == kind).collect()
    }

    fn chunks(&self, kind: &str) -> Vec<String> {
        column(&self.updates(kind), "/content/text").iter().filter_map(Value::as_str).map(Into::into).collect()
    }

    /// As an editor would show them by now.
    fn tool_calls(&self) -> Value {
        let mut calls = column(&self.updates("tool_call"), "");
        for update in column(&self.updates("tool_call_update"), "") {
            let call = calls.iter_mut().find(|call| call["toolCallId"] == update["toolCallId"]).unwrap();
            update.as_object().unwrap().iter().for_each(|(key, value)| call[key] = value.clone());
        }
        calls.into()
    }
}

#[tokio::test]
async fn a_turn_streams_and_another_editor_finds_and_replays_it() {
    let (world, mut live, session) = in_session().await;
    world.write("a.txt", "one\r\ntwo\r\n");
    let steps = [
        Step::call("update_plan", r#"{"plan": [{"step": "edit", "status": "in_progress"}]}"#).thinking("Let me see."),
        Step::sh("cat a.txt"),
        Step::patch("*** Begin Patch\n*** Update File: a.txt\n@@\n one\n-two\n+2\n*** End Patch"),
        Step::sh("echo oops; exit 3"),
        Step::say("It is édited.").chunks(4),
    ];
    live.play(&session, &steps).await;
    assert_like(&live.updates("plan"), json!([{"entries": [{"content": "edit", "status": "in_progress"}]}]));
    assert_eq!(live.updates("user_message_chunk"), json!([]));

    let mut later = editor(&world).await;
    let listed = later.ok("session/list", json!({"cwd": world.work})).await;
    assert_like(&listed["sessions"], json!([{"sessionId": session, "cwd": world.work}]));
    assert_eq!(later.ok("session/list", json!({"cwd": world.outside})).await["sessions"], json!([]));
    later.load(&world, &session).await;
    assert_eq!(later.chunks("user_message_chunk"), [script(&steps)]);

    let path = world.work.join("a.txt");
    let diff = json!({"type": "diff", "path": path, "oldText": "one\r\ntwo\r\n", "newText": "one\r\n2\r\n"});
    let calls = json!([
        {"kind": "read", "status": "completed", "locations": [{"path": path}]},
        {"kind": "edit", "status": "completed", "title": "Edit a.txt", "locations": [{"line": 1}], "content": [diff]},
        {"kind": "execute", "status": "failed", "title": "echo oops; exit 3", "rawOutput": {"exitCode": 3},
         "content": [{"content": {"text": "```\noops\n```"}}]},
    ]);
    for editor in [&live, &later] {
        assert_eq!(editor.chunks("agent_message_chunk").concat(), "It is édited.");
        assert_eq!(editor.chunks("agent_thought_chunk").concat(), "Let me see.");
        assert_like(&editor.tool_calls(), calls.clone());
    }
    later.play(&session, &[]).await;
    assert_has(world.last_request(), "It is édited.");
}

#[tokio::test]
async fn images_and_resources_reach_the_model() {
    let (world, mut editor, session) = in_session().await;
    let blocks = json!([
        {"type": "text", "text": "Look"},
        {"type": "image", "mimeType": "image/png", "data": PNG_URL.split_once(',').unwrap().1},
        {"type": "resource", "resource": {"uri": "file:///unsaved.rs", "text": "fn unsaved() {}"}},
        {"type": "resource_link", "name": "linked.rs", "uri": "file:///linked.rs"},
    ]);
    editor.ok("session/prompt", json!({"sessionId": session, "prompt": blocks})).await;
    for part in ["Look", PNG_URL, "file:///unsaved.rs", "fn unsaved() {}", "file:///linked.rs"] {
        assert_has(world.user_messages(), part);
    }
}

#[tokio::test]
async fn only_an_offered_yes_gives_permission() {
    let (world, mut editor, session) = in_session().await;
    let answers = [
        ("rejected", selected("reject")),
        ("invented", selected("yes")),
        ("empty", json!({})),
        ("allowed", selected("allow-always")),
    ];
    let mut steps = Vec::from(answers.each_ref().map(|(name, _)| escape(&world, name)));
    steps.push(escape(&world, "allowed"));
    let turn = editor.begin_prompt(&session, &steps).await;
    for (name, answer) in answers {
        let asked = editor.answer(PERMISSION, answer).await;
        assert_eq!(column(&asked["options"], "/kind"), ["allow_once", "allow_always", "reject_once"]);
        [name, "to get out"].iter().for_each(|part| assert_has(&asked["toolCall"]["content"], part));
    }
    assert_eq!(editor.stop_reason(&turn).await, "end_turn");
    assert_eq!(escaped(&world), ["allowed"]);
    assert_eq!(column(&editor.tool_calls(), "/status"), ["failed", "failed", "failed", "completed", "completed"]);

    let turn = editor.begin_prompt(&session, &[Step::escalated("echo \x1b]0; ; hidden \x07", "to hide")]).await;
    let asked = editor.answer(PERMISSION, json!({"outcome": {"outcome": "cancelled"}})).await;
    assert_has(&asked["toolCall"]["content"], "hidden");
    assert_eq!(editor.stop_reason(&turn).await, "cancelled");
}

#[tokio::test]
async fn a_wider_sandbox_is_a_permission_and_a_question_is_a_form() {
    let world = writable_world().await;
    let mut editor = editor_from(&mut world.command(&["acp"]), json!({"elicitation": {"form": {}}})).await;
    let session = editor.new_session(&world).await;
    let wish = json!({"permissions": {"file_system": {"write": [world.outside]}}, "reason": "to build"});
    let write = Step::sh(format!("touch {:?}", world.outside.join("built")));
    let steps = [question(), Step::call("request_permissions", &wish.to_string()), write];
    let turn = editor.begin_prompt(&session, &steps).await;

    let form = editor.answer("elicitation/create", json!({"action": "accept", "content": {"db": "Redis"}})).await;
    assert_like(&form, json!({"sessionId": session, "mode": "form", "message": "Which one?"}));
    assert_has(editor.answer(PERMISSION, selected("allow")).await, world.outside.to_str().unwrap());
    editor.result(&turn).await;
    assert_has(&world.tool_results()[0], "Redis");
    assert_eq!(escaped(&world), ["built"]);
}

#[tokio::test]
async fn output_is_live_and_a_cancel_stops_only_its_own_session() {
    let (world, mut editor, session) = in_session().await;
    let other = editor.new_session(&world).await;
    let waiting = editor.begin_prompt(&other, &[Step::say("later").gated("other")]).await;
    let busy = editor.begin_prompt(&session, &[world.endless_command()]).await;
    editor.until_update(json!({"content": [{"content": {"text": "```\nstarted\n```"}}]})).await;

    editor.notify("session/cancel", json!({"sessionId": session})).await;
    assert_eq!(editor.stop_reason(&busy).await, "cancelled");
    assert_eq!(column(&editor.tool_calls(), "/status"), ["failed"]);
    until_stopped(&world).await;
    world.model.open_gate("other");
    assert_eq!(editor.stop_reason(&waiting).await, "end_turn");

    let hasty = editor.begin_prompt(&session, &[world.endless_command()]).await;
    editor.notify("session/cancel", json!({"sessionId": session})).await;
    assert_eq!(editor.stop_reason(&hasty).await, "cancelled");
    editor.notify("session/cancel", json!({"sessionId": session})).await;
    editor.play(&session, &[]).await;
}

#[tokio::test]
async fn closing_a_session_cancels_its_turn_and_withdraws_its_question() {
    let (world, mut editor, session) = in_session().await;
    let turn = editor.begin_prompt(&session, &[escape(&world, "out")]).await;
    let asked = editor.app.until(PERMISSION, json!({})).await;

    editor.ok("session/close", json!({"sessionId": session})).await;
    assert_eq!(editor.stop_reason(&turn).await, "cancelled");
    editor.app.until("$/cancel_request", json!({"requestId": asked["id"]})).await;
    assert_has(editor.refused("session/prompt", prompt(&session, &[])).await, "not open");
    assert_eq!(turn_statuses(&world).await, ["interrupted"]);
}

#[tokio::test]
async fn modes_are_enforced_and_kept_with_the_model() {
    let (world, mut editor, session) = in_session().await;
    let outside = Step::sh(format!("touch {:?}", world.outside.join("out")));
    for (mode, writes_inside, writes_outside) in [
        ("read-only", false, false),
        ("workspace", true, false),
        ("danger-full-access", true, true),
        ("plan", false, false),
    ] {
        editor.ok("session/set_mode", json!({"sessionId": session, "modeId": mode})).await;
        editor.play(&session, &[Step::sh(format!("touch {mode}")), outside.clone()]).await;
        let wrote = (world.read(mode).is_some(), std::fs::remove_file(world.outside.join("out")).is_ok());
        assert_eq!(wrote, (writes_inside, writes_outside), "{mode}");
    }
    editor.ok("session/set_config_option", json!({"sessionId": session, "configId": "effort", "value": "high"})).await;
    editor.play(&session, &[]).await;
    assert_eq!(world.last_request()["reasoning"]["effort"], "high");
    let choice = json!({"sessionId": session, "configId": "model", "value": "gpt-other"});
    let chosen = json!([{"id": "mode", "currentValue": "plan"}, {"id": "model", "currentValue": "gpt-other"}]);
    assert_like(&editor.ok("session/set_config_option", choice).await["configOptions"], chosen.clone());

    world.kill_host();
    let loaded = self::editor(&world).await.load(&world, &session).await;
    assert_like(&loaded, json!({"modes": {"currentModeId": "plan"}, "configOptions": chosen}));
    editor.play(&session, &[]).await;
    assert_eq!(world.last_request()["model"], "gpt-other");
}

#[tokio::test]
async fn the_editors_servers_join_the_configured_ones_and_outlive_the_host() {
    let world = World::new().await;
    let server = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/rookery/mcp/server.py");
    world.configure(format!("[mcp_servers.own]\ncommand = 'python3'\nargs = [{server:?}]\nrequired = true\n"));
    let mut editor = editor(&world).await;
    let given =
        json!({"name": "given", "command": "python3", "args": [server], "env": [{"name": "A", "value": "b.c"}]});
    let session = editor.ok("session/new", json!({"cwd": world.work, "mcpServers": [given]})).await["sessionId"].take();

    let steps = [Step::call("mcp__own__write", "{}"), Step::call("mcp__given__env", "{}")];
    let turn = editor.begin_prompt(&session, &steps).await;
    editor.app.until(PERMISSION, json!({})).await;
    world.kill_host_once();
    editor.answer(PERMISSION, selected("allow")).await;
    editor.result(&turn).await;
    assert_eq!(world.tool_results()[0], "write");
    assert_has(&world.tool_results()[1], r#""A": "b.c""#);
    let calls = json!([{"title": "own.write", "status": "completed"}, {"title": "given.env", "status": "completed"}]);
    assert_like(&editor.tool_calls(), calls);
}

#[tokio::test]
async fn further_folders_and_the_configured_sandbox_outlast_a_change_of_mode() {
    let world = World::new().await;
    let [given, configured] = ["given", "configured"].map(|name| world.outside.join(name));
    [&given, &configured].iter().for_each(|folder| std::fs::create_dir(folder).unwrap());
    world.configure(format!("{WRITABLE}sandbox_workspace_write.writable_roots = [{configured:?}]"));
    let mut editor = editor(&world).await;
    let place = json!({"cwd": world.work, "additionalDirectories": [given], "mcpServers": []});
    let session = editor.ok("session/new", place).await["sessionId"].take();
    for mode in ["read-only", "workspace"] {
        editor.ok("session/set_mode", json!({"sessionId": session, "modeId": mode})).await;
    }
    editor.play(&session, &[Step::sh(format!("touch {given:?}/a {configured:?}/a"))]).await;
    assert_eq!([given, configured].map(|folder| folder.join("a").exists()), [true, true]);
}

#[tokio::test]
async fn a_sub_agent_asks_through_its_parent_and_a_second_prompt_steers() {
    let (world, mut editor, session) = in_session().await;
    let task = json!({"message": script(&[escape(&world, "out"), Step::say("from below")])});
    let steps = [Step::call("spawn_agent", &task.to_string()), Step::call("wait_agent", "{}")];
    let first = editor.begin_prompt(&session, &steps).await;
    editor.answer(PERMISSION, selected("allow")).await;
    editor.result(&first).await;
    assert_eq!(escaped(&world), ["out"]);
    assert_eq!(editor.chunks("agent_message_chunk").concat(), "done");
    assert_has(editor.tool_calls(), "from below");

    let first = editor.begin_prompt(&session, &[escape(&world, "other")]).await;
    let second = editor.begin("session/prompt", json!({"sessionId": session, "prompt": text("and this")})).await;
    editor.answer(PERMISSION, selected("reject")).await;
    assert_eq!([editor.stop_reason(&first).await, editor.stop_reason(&second).await], ["end_turn"; 2]);
    assert_has(world.user_messages(), "and this");
    assert_eq!(turn_statuses(&world).await, ["completed"; 2]);
}

#[tokio::test]
async fn a_prompt_outlives_its_host() {
    let (world, mut editor, session) = in_session().await;
    let steps = [Step::say("First.").and(world.endless_command()), Step::say("Second.")];
    let turn = editor.begin_prompt(&session, &steps).await;
    until_busy(&world).await;
    world.kill_host_once();

    assert_eq!(editor.stop_reason(&turn).await, "end_turn");
    assert_eq!(editor.chunks("agent_message_chunk").concat(), "First.Second.");
    assert_has(editor.chunks("agent_thought_chunk").concat(), "host died");
    assert_eq!(column(&editor.tool_calls(), "/status"), ["failed"]);
}

#[tokio::test]
async fn the_end_of_stdin_parks_a_turn_until_the_next_prompt() {
    let (world, mut first, session) = in_session().await;
    first.begin_prompt(&session, &[world.endless_command()]).await;
    until_busy(&world).await;
    assert!(first.app.close().await.success());
    until_stopped(&world).await;

    let mut second = editor(&world).await;
    second.load(&world, &session).await;
    world.kill_host();
    second.ok("session/set_mode", json!({"sessionId": session, "modeId": "read-only"})).await;
    let thread = world.app().await.read(&session).await;
    assert_like(&thread, json!({"status": {"type": "idle"}, "turns": [{"status": "inProgress"}]}));
    second.play(&session, &[]).await;
    assert_eq!(turn_statuses(&world).await, ["completed"]);
}

#[tokio::test]
async fn errors_name_their_cause_and_the_agent_goes_on() {
    let (world, mut editor, session) = in_session().await;
    let absent = "01900000-0000-7000-8000-000000000000";
    let audio = json!([{"type": "audio", "mimeType": "audio/wav", "data": ""}]);
    for (method, params, cause) in [
        ("session/other", json!({}), "unknown method"),
        ("session/new", json!({"mcpServers": []}), "cwd"),
        ("session/new", json!({"cwd": "relative", "mcpServers": []}), "absolute"),
        ("session/new", json!({"cwd": world.work.join("absent"), "mcpServers": []}), "absent"),
        ("session/load", json!({"sessionId": "7", "cwd": world.work, "mcpServers": []}), "no session 7"),
        ("session/load", json!({"sessionId": absent, "cwd": world.work, "mcpServers": []}), absent),
        ("session/prompt", prompt(&json!(absent), &[]), "not open"),
        ("session/prompt", json!({"sessionId": session, "prompt": audio}), "audio"),
        ("session/prompt", json!({"sessionId": session, "prompt": []}), "empty"),
        ("session/set_mode", json!({"sessionId": session, "modeId": "other"}), "read-only"),
    ] {
        assert_has(&editor.refused(method, params).await["message"], cause);
    }
    editor.app.client.send_line("{not JSON\r\n\r\n").await.unwrap();
    editor.app.until_like(json!({"id": null, "error": {"code": -32700}})).await;
    let wrong_key = prompt(&session, &[Step::say("never").failing([Fault::Status(401)])]);
    assert_eq!(editor.refused("session/prompt", wrong_key).await["code"], -32000);
    editor.play(&session, &[]).await;

    let mut keyless = editor_from(world.command(&["acp"]).env_remove("OPENAI_API_KEY"), json!({})).await;
    let session = keyless.new_session(&world).await;
    assert_has(keyless.refused("session/prompt", prompt(&session, &[])).await, "OPENAI_API_KEY");
}

#[tokio::test]
async fn a_prompt_outlasts_loading_its_session_and_the_replay_has_the_text_so_far() {
    let (world, mut editor, session) = in_session().await;
    let steps = [Step::sh("echo one"), Step::say("abcd").chunks(2).gated("go")];
    let id = editor.begin_prompt(&session, &steps).await;
    editor.until_update(json!({"content": {"text": "ab"}})).await;
    editor.ok("session/resume", json!({"sessionId": session, "cwd": world.work})).await;
    assert_eq!(editor.chunks("agent_message_chunk"), ["ab"]);
    editor.load(&world, &session).await;
    world.model.open_gate("go");
    assert_eq!(editor.stop_reason(&id).await, "end_turn");
    assert_eq!(editor.chunks("user_message_chunk"), [script(&steps)]);
    assert_eq!(editor.chunks("agent_message_chunk"), ["ab", "ab", "cd"]);
    assert_eq!(column(&editor.updates("tool_call"), "/status"), ["in_progress", "completed"]);
}

#[tokio::test]
async fn loading_a_session_asks_its_open_question_again() {
    let (world, mut editor, session) = in_session().await;
    let id = editor.begin_prompt(&session, &[escape(&world, "made")]).await;
    editor.app.until(PERMISSION, json!({})).await;
    editor.load(&world, &session).await;
    editor.answer(PERMISSION, selected("allow")).await;
    assert_eq!(editor.stop_reason(&id).await, "end_turn");
    assert_eq!(escaped(&world), ["made"]);
}
