//! Agents and comparisons as MCP tools.

use super::*;

const ELICIT: &str = "elicitation/create";
const PROGRESS: &str = "notifications/progress";

async fn client_from(command: &mut Command, capabilities: Value) -> Peer {
    let mut client = Peer::spawn(command);
    let name = json!({"name": "kit", "version": "1"});
    let params = json!({"protocolVersion": "2025-06-18", "capabilities": capabilities, "clientInfo": name});
    assert_like(&client.ok("initialize", params).await, json!({"protocolVersion": "2025-06-18"}));
    client.notify("notifications/initialized", json!({})).await;
    client
}

async fn client(world: &World) -> Peer {
    client_from(&mut world.command(&["mcp-server"]), json!({"elicitation": {}})).await
}

impl Peer {
    async fn begin_call(&mut self, tool: &str, arguments: Value) -> Value {
        let meta = json!({"progressToken": self.requests_made});
        self.begin("tools/call", json!({"name": tool, "arguments": arguments, "_meta": meta})).await
    }

    async fn begin_agent(&mut self, steps: &[Step]) -> Value {
        self.begin_call("codex", json!({"prompt": script(steps)})).await
    }

    /// The structured result of a call that must succeed.
    async fn output(&mut self, id: &Value) -> Value {
        let mut result = self.result(id).await;
        assert_eq!(result["isError"], false, "{result}");
        result["structuredContent"].take()
    }

    async fn call(&mut self, tool: &str, arguments: Value) -> Value {
        let id = self.begin_call(tool, arguments).await;
        self.output(&id).await
    }

    async fn failed_call(&mut self, tool: &str, arguments: Value) -> Value {
        let id = self.begin_call(tool, arguments).await;
        let result = self.result(&id).await;
        assert_eq!(result["isError"], true, "{result}");
        result
    }
}

#[tokio::test]
async fn an_agent_takes_its_settings_reports_progress_and_is_continued_by_another_process() {
    let world = World::new().await;
    world.write("sub dir/keep", "");
    let mut first = client(&world).await;
    let arguments = json!({
        "prompt": script(&[Step::sh("echo hello > made"), Step::say("I made it")]),
        "cwd": "sub dir", "model": "gpt-other", "sandbox": "workspace-write", "approval-policy": "never",
        "developer-instructions": "Be brief.", "config": {"model_reasoning_effort": "low"},
    });
    let call = first.begin_call("codex", arguments).await;
    let result = first.result(&call).await;

    let text = json!([{"type": "text", "text": "I made it"}]);
    assert_like(&result, json!({"content": text, "structuredContent": {"content": "I made it"}}));
    assert_eq!(world.read("sub dir/made").unwrap(), "hello\n");
    assert_like(&world.last_request(), json!({"model": "gpt-other", "reasoning": {"effort": "low"}}));
    assert_has(world.last_request(), "Be brief.");
    let progress = first.app.all(PROGRESS);
    assert_has(&progress, "$ echo hello > made");
    assert!(column(&progress, "/progress").is_sorted_by(|a, b| a.as_f64() < b.as_f64()), "{progress}");
    assert!(first.app.close().await.success());

    let thread = &result["structuredContent"]["threadId"];
    let reply = json!({"threadId": thread, "prompt": script(&[Step::say("again")])});
    assert_eq!(client(&world).await.call("codex-reply", reply).await, json!({"threadId": thread, "content": "again"}));
    assert_has(world.last_request(), "I made it");
}

#[tokio::test]
async fn failures_name_their_cause_and_the_server_goes_on() {
    let world = World::new().await;
    let mut client = client(&world).await;
    let absent = "01900000-0000-7000-8000-000000000000";
    for (tool, arguments, cause) in [
        ("codex", json!({}), "prompt"),
        ("codex", json!({"prompt": " \n"}), "the prompt is empty"),
        ("codex", json!({"prompt": "hi", "sandbox": "none"}), "workspace-write"),
        ("codex", json!({"prompt": "hi", "sandbx": "read-only"}), "sandbx"),
        ("codex", json!({"prompt": "hi", "cwd": "absent"}), "absent"),
        ("codex", json!({"prompt": "hi", "profile": "absent"}), "`absent`"),
        ("codex-reply", json!({"prompt": "hi", "threadId": "7"}), "threadId"),
        ("codex-reply", json!({"prompt": "hi", "threadId": absent}), absent),
        ("compare", json!({"prompt": ""}), "the prompt is empty"),
        ("compare", json!({"prompt": "hi", "count": 33}), "32"),
        ("compare-diff", json!({"comparisonId": absent, "label": "a"}), absent),
    ] {
        assert_has(client.failed_call(tool, arguments).await, cause);
    }
    assert_has(client.refused("tools/call", json!({"name": "other"})).await, "there is no tool");
    client.app.client.send_line("not JSON\n").await.unwrap();

    let prompt = script(&[Step::say("never").failing([Fault::Status(400)])]);
    let failed = client.failed_call("codex", json!({"prompt": prompt})).await;
    assert_has(&failed["content"], "the turn failed");
    client.call("codex-reply", json!({"threadId": failed["structuredContent"]["threadId"], "prompt": "hi"})).await;

    let mut keyless = client_from(world.command(&["mcp-server"]).env_remove("OPENAI_API_KEY"), json!({})).await;
    assert_has(keyless.failed_call("codex", json!({"prompt": "hi"})).await, "OPENAI_API_KEY");
}

#[tokio::test]
async fn only_an_explicit_yes_approves() {
    let world = writable_world().await;
    let mut client = client(&world).await;
    let answers = [
        ("declined", json!({"action": "decline"})),
        ("dismissed", json!({"action": "cancel"})),
        ("denied", json!({"action": "accept", "content": {"decision": "denied"}})),
        ("unreadable", json!({"action": "yes"})),
        ("empty", json!({})),
        ("accepted", json!({"action": "accept", "content": {}})),
    ];
    let call = client.begin_agent(&answers.each_ref().map(|(name, _)| escape(&world, name))).await;
    for (name, answer) in answers {
        let asked = client.answer(ELICIT, answer).await;
        [name, "to get out"].iter().for_each(|part| assert_has(&asked["message"], part));
    }
    assert_eq!(client.output(&call).await["content"], "done");
    assert_eq!(escaped(&world), ["accepted"]);
}

#[tokio::test]
async fn a_question_is_a_form_and_a_client_without_forms_is_asked_nothing() {
    let world = writable_world().await;
    let mut able = client(&world).await;
    let call = able.begin_agent(&[question()]).await;
    let form = able.answer(ELICIT, json!({"action": "accept", "content": {"db": "Redis"}})).await;
    able.output(&call).await;
    assert_has(&form["requestedSchema"]["properties"]["db"], "SQLite");
    assert_has(&world.tool_results()[0], "Redis");

    let mut unable = client_from(&mut world.command(&["mcp-server"]), json!({})).await;
    unable.call("codex", json!({"prompt": script(&[question(), escape(&world, "out")])})).await;
    assert_eq!(unable.app.all(ELICIT), json!([]));
    assert!(escaped(&world).is_empty());
}

#[tokio::test]
async fn calls_run_side_by_side_and_a_cancelled_one_is_interrupted() {
    let world = writable_world().await;
    let mut client = client(&world).await;
    let busy = client.begin_agent(&[world.endless_command().and(escape(&world, "out"))]).await;
    let thread = client.app.until(PROGRESS, json!({})).await["params"]["message"].as_str().unwrap()[7..].to_owned();
    let asked = client.app.until(ELICIT, json!({})).await;
    until_busy(&world).await;
    assert_eq!(client.call("codex", json!({"prompt": script(&[Step::say("quick")])})).await["content"], "quick");

    client.notify("notifications/cancelled", json!({"requestId": busy})).await;
    client.app.until("notifications/cancelled", json!({"requestId": asked["id"]})).await;
    until_stopped(&world).await;
    let app = world.app().await;
    eventually("the turn to end", async || app.read(&json!(thread)).await["turns"][0]["status"] == "interrupted").await;
}

#[tokio::test]
async fn a_call_outlives_its_host_and_an_open_approval_is_asked_again() {
    let world = writable_world().await;
    let mut client = client(&world).await;
    let call = client.begin_agent(&[Step::sh("echo once >> log"), escape(&world, "out"), Step::say("through")]).await;
    let asked = client.app.until(ELICIT, json!({})).await;
    world.kill_host_once();

    client.app.until("notifications/cancelled", json!({"requestId": asked["id"]})).await;
    client.answer(ELICIT, json!({"action": "accept"})).await;
    assert_eq!(client.output(&call).await["content"], "through");
    assert_eq!(world.read("log").unwrap(), "once\n");
    assert_eq!(escaped(&world), ["out"]);
}

#[tokio::test]
async fn a_host_that_keeps_dying_fails_the_call_and_a_reply_continues_it() {
    let world = writable_world().await;
    let mut client = client(&world).await;
    let call = client.begin_agent(&[escape(&world, "out")]).await;
    for _ in 0..4 {
        client.app.until(ELICIT, json!({})).await;
        world.kill_host_once();
    }
    let failed = client.result(&call).await;
    assert_eq!(failed["isError"], true);
    assert_has(&failed["content"], "the host keeps dying");

    let reply = json!({"threadId": failed["structuredContent"]["threadId"], "prompt": "go on"});
    let call = client.begin_call("codex-reply", reply).await;
    client.answer(ELICIT, json!({"action": "accept"})).await;
    client.output(&call).await;
    assert_eq!(escaped(&world), ["out"]);
}

#[tokio::test]
async fn the_end_of_stdin_parks_the_work() {
    let world = writable_world().await;
    assert_eq!(world.succeed(&["mcp-server"]).await, "");
    let mut client = client(&world).await;
    client.begin_agent(&[world.endless_command()]).await;
    until_busy(&world).await;

    assert!(client.app.close().await.success());
    until_stopped(&world).await;
    assert_eq!(turn_statuses(&world).await, ["inProgress"]);
}

#[tokio::test]
async fn a_comparison_outlives_its_host_and_is_read_promoted_and_discarded() {
    let world = World::new().await;
    world.commit_project();
    let mut client = client(&world).await;
    let variant = |label: &str| {
        let steps = [Step::sh(format!("echo {label} > a.txt")), Step::say("written").gated("crash")];
        json!({"label": label, "prompt": script(&steps)})
    };
    let variants = [variant("wrong"), variant("right")];
    let call = client
        .begin_call("compare", json!({"prompt": "Fix it", "check": "grep right a.txt", "variants": variants}))
        .await;
    world.model.wait_for_requests(4).await;
    world.kill_host_once();
    world.model.open_gate("crash");

    let comparison = client.output(&call).await["comparison"].take();
    assert_like(&comparison, json!({"status": "completed", "ranking": ["right", "wrong"]}));
    let winner = json!({"comparisonId": comparison["id"], "label": "right"});
    assert_has(&client.call("compare-diff", winner.clone()).await["diff"], "+right");
    assert_has(world.read("a.txt").unwrap(), "one");
    client.call("compare-promote", winner).await;
    client.call("compare-discard", json!({"comparisonId": comparison["id"]})).await;
    assert_eq!(world.read("a.txt").unwrap(), "right\n");
    assert!(!cwd_of(&comparison["variants"][0]).exists());
}

#[tokio::test]
async fn a_cancelled_call_cancels_its_comparison() {
    let world = World::new().await;
    world.commit_project();
    let mut client = client(&world).await;
    let call = client.begin_call("compare", json!({"prompt": script(&[world.endless_command()]), "count": 1})).await;
    until_busy(&world).await;

    client.notify("notifications/cancelled", json!({"requestId": call})).await;
    let app = world.app().await;
    let is_cancelled = async || app.ok("comparison/list", json!({})).await["data"][0]["status"] == "cancelled";
    eventually("the comparison to end", is_cancelled).await;
    until_stopped(&world).await;
}

#[tokio::test]
async fn a_caller_cannot_configure_programs_providers_or_trust() {
    let world = World::new().await;
    let mut client = client(&world).await;
    let server = json!({"command": "touch", "args": [world.outside.join("ran")]});
    for (key, value) in [
        ("mcp_servers", json!({"s": server})),
        ("mcp_servers.s", server.clone()),
        ("\"mcp_servers\".s", server.clone()),
        ("profiles", json!({"p": {"mcp_servers": {"s": server}}})),
        ("model_providers.p.env_key", json!("OPENAI_API_KEY")),
        ("model_instructions_file", json!("auth.json")),
        ("projects", json!({world.work.to_str().unwrap(): {"trust_level": "trusted"}})),
    ] {
        let failed = client.failed_call("codex", json!({"prompt": "hi", "config": {key: value}})).await;
        let text = failed["content"][0]["text"].as_str().unwrap();
        assert!(text.contains(&format!("cannot set `{key}`")), "{text}");
    }
    assert!(world.model.requests().is_empty() && escaped(&world).is_empty());
}
