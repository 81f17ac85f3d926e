//! What a call gives, and who must agree to it.

use super::*;

#[tokio::test]
async fn results_reach_the_model_and_the_client_and_read_the_same_later() {
    let (world, mut app) = world_with("").await;
    let thread = app.thread().await;
    let echo = Step::call("mcp__s__echo", r#"{"text": "hi"}"#);
    let played = app.play(&thread, &[echo, tool("fail"), tool("picture")]).await;

    let result = json!({"content": [{"type": "text", "text": "hi"}], "structuredContent": null});
    let shown = json!([{"type": "image", "mimeType": "image/png"}, {"type": "text"}]);
    let items = json!([
        {"server": "s", "tool": "echo", "status": "completed", "arguments": {"text": "hi"}, "result": result},
        {"status": "failed", "result": {"content": [{"text": "no such row"}]}},
        {"status": "completed", "result": {"content": shown}},
    ]);
    assert_like(&played.items_of("mcpToolCall"), items);
    assert_eq!(world.tool_results()[..2], ["hi", "The call failed.\nno such row"]);
    assert_has(&world.tool_results()[2], "An image was left out");
    assert_has(world.user_messages(), "data:image/png;base64,iVBOR");
    assert_eq!(app.read(&thread).await["turns"][0]["items"], played.items());
}

#[tokio::test]
async fn resources_are_there_for_the_client_and_the_model() {
    let (world, mut app) = world_with("").await;
    assert_like(&status(&app).await["resources"], json!([{"uri": "note://one"}]));
    let read = app.ok("mcpServer/resource/read", json!({"server": "s", "uri": "note://one"})).await;
    assert_like(&read, json!({"contents": [{"uri": "note://one", "text": "The first note."}]}));

    let steps = [
        Step::call("mcp__list_resources", r#"{"server": "s"}"#),
        Step::call("mcp__read_resource", r#"{"server": "s", "uri": "note://one"}"#),
        Step::call("mcp__read_resource", r#"{"server": "t", "uri": "note://one"}"#),
    ];
    app.play(&app.thread().await, &steps).await;
    assert_has(&world.tool_results()[0], "note://one");
    assert_eq!(world.tool_results()[1..], ["The first note.", "there is no MCP server `t`"]);
}

#[tokio::test]
async fn a_call_that_may_write_needs_a_yes_which_can_last() {
    let (world, mut app) = world_with("").await;
    let thread = app.thread().await;
    let turn = app.begin(&thread, &vec![tool("write"); 5]).await;
    let lasting = json!({"action": "accept", "_meta": {"persist": "session"}});
    for result in [json!({"action": "decline"}), json!({"decision": "accept"}), json!({"action": "accept"}), lasting] {
        let asked = app.until(ELICITATION, json!({"serverName": "s", "_meta": {"tool_name": "write"}})).await;
        app.send(json!({"id": asked["id"], "result": result})).await;
    }
    let statuses = column(&app.finish(&turn).await.items_of("mcpToolCall"), "/status");
    assert_eq!(statuses, ["failed", "failed", "completed", "completed", "completed"]);
    assert_eq!(heard(&world, "write"), 3);
}

#[tokio::test]
async fn where_nobody_may_be_asked_the_sandbox_and_the_settings_decide() {
    let (world, mut app) = world_with("").await;
    for (sandbox, mode, called, runs) in [
        ("workspace-write", "auto", "echo", true),
        ("workspace-write", "auto", "write", false),
        ("danger-full-access", "auto", "write", true),
        ("read-only", "approve", "write", true),
        ("danger-full-access", "prompt", "echo", false),
    ] {
        let config = json!({format!("mcp_servers.s.tools.{called}.approval_mode"): mode});
        let thread = app.thread_with(json!({"sandbox": sandbox, "approvalPolicy": "never", "config": config})).await;
        let before = heard(&world, called);
        app.play(&thread, &[tool(called)]).await;
        assert_eq!(heard(&world, called) - before, usize::from(runs), "{sandbox} {mode} {called}");
    }
}

#[tokio::test]
async fn a_server_reports_progress_and_asks_the_user_if_it_may() {
    let (world, mut app) = world_with("").await;
    let thread = app.thread().await;
    let turn = app.begin(&thread, &[tool("ask")]).await;
    let asked = app.until(ELICITATION, json!({"turnId": turn, "mode": "form", "message": "Who?", "_meta": null})).await;
    app.until("item/mcpToolCall/progress", json!({"turnId": turn, "message": "half way"})).await;
    app.send(json!({"id": asked["id"], "result": {"action": "accept", "content": {"name": "me"}}})).await;
    app.finish(&turn).await;
    assert_eq!(world.tool_results(), [r#"{"action": "accept", "content": {"name": "me"}}"#]);

    app.play(&app.thread_with(json!({"approvalPolicy": "never"})).await, &[tool("ask")]).await;
    assert_eq!(world.tool_results(), [r#"{"action": "decline"}"#]);

    let params = json!({"threadId": thread, "server": "s", "tool": "ask"});
    app.send(json!({"id": "direct", "method": "mcpServer/tool/call", "params": params})).await;
    let asked = app.until(ELICITATION, json!({"turnId": null})).await;
    app.send(json!({"id": asked["id"], "result": {"action": "cancel"}})).await;
    app.until_like(json!({"id": "direct", "result": {"content": [{"text": r#"{"action": "cancel"}"#}]}})).await;
}

#[tokio::test]
async fn an_interrupt_cancels_the_call_and_keeps_the_server() {
    let (world, mut app) = world_with("").await;
    let thread = app.thread().await;
    let (first, turn) = (pid(&app, &thread).await, app.begin(&thread, &[tool("ignore")]).await);
    eventually("the call", async || heard(&world, "ignore") == 1).await;
    app.ok("turn/interrupt", json!({"threadId": thread, "turnId": turn})).await;
    assert_has(app.finish(&turn).await.items_of("mcpToolCall"), "outcome is unknown");
    eventually("the cancellation", async || heard(&world, "notifications/cancelled") == 1).await;
    assert_eq!(pid(&app, &thread).await, first);
}

#[tokio::test]
async fn a_server_sees_only_the_variables_that_it_is_given() {
    let world = World::new().await;
    world.configure(table("env = { GIVEN = 'a b' }\nenv_vars = ['PASSED']"));
    let app = App::start(world.command(&["app-server"]).env("PASSED", "c").env("OTHER", "d")).await;
    let seen: Value = direct(&app, &app.thread().await, "env").await.parse().unwrap();
    assert_eq!([&seen["GIVEN"], &seen["PASSED"]], ["a b", "c"]);
    assert!(seen["PATH"].is_string() && seen["OTHER"].is_null() && seen["OPENAI_API_KEY"].is_null(), "{seen}");
}

#[tokio::test]
async fn the_automatic_reviewer_judges_a_call_in_place_of_the_client() {
    let (world, mut app) = world_with("").await;
    let thread = app.thread_with(json!({"approvalsReviewer": "auto_review"})).await;
    let played = app.play(&thread, &[tool("write")]).await;
    let action = json!({"type": "mcpToolCall", "server": "s", "toolName": "write"});
    let denied = json!([{"action": action, "review": {"status": "denied"}}]);
    assert_like(&played.all("item/autoApprovalReview/completed"), denied);
    assert_eq!((heard(&world, "write"), played.all(ELICITATION)), (0, json!([])));
}

#[tokio::test]
async fn a_standing_approval_does_not_let_a_planning_thread_or_its_agent_write() {
    let (world, mut app) = world_with("default_tools_approval_mode = 'approve'").await;
    let thread = app.thread_with(json!({"sandbox": "danger-full-access", "approvalPolicy": "never"})).await;
    let spawn = Step::call("spawn_agent", &json!({"message": script(&[tool("write"), tool("echo")])}).to_string());
    let (input, mode) = (
        text(&script(&[tool("write"), spawn, Step::call("wait_agent", "{}")])),
        json!({"mode": "plan", "settings": {"model": ""}}),
    );
    app.play_with(json!({"threadId": thread, "input": input, "collaborationMode": mode})).await.answer();
    assert_eq!((heard(&world, "write"), heard(&world, "echo")), (0, 1));
}

#[tokio::test]
async fn a_sub_agent_has_its_parents_servers_and_asks_its_parents_client() {
    let (world, mut app) = world_with("").await;
    let config = json!({"mcp_servers.s.tools.echo.approval_mode": "prompt"});
    let spawn = Step::call("spawn_agent", &json!({"message": script(&[tool("echo")])}).to_string());
    let turn =
        app.begin(&app.thread_with(json!({"config": config})).await, &[spawn, Step::call("wait_agent", "{}")]).await;
    let asked = app.until(ELICITATION, json!({"_meta": {"tool_name": "echo"}})).await;
    app.send(json!({"id": asked["id"], "result": {"action": "accept"}})).await;
    app.finish(&turn).await;
    assert_eq!((heard(&world, "echo"), heard(&world, "initialize")), (1, 1));
}

#[tokio::test]
async fn an_automatic_reviewer_sees_the_arguments_and_decides() {
    let (world, mut app) = world_with("").await;
    let thread = app.thread_with(json!({"sandbox": "workspace-write", "approvalsReviewer": "auto_review"})).await;
    let played = app.play(&thread, &[Step::call("mcp__s__write", r#"{"row": 7}"#)]).await;
    let action = json!({"type": "mcpToolCall", "server": "s", "toolName": "write"});
    assert_like(&played.all("item/autoApprovalReview/completed"), json!([{"action": action}]));
    assert_eq!(heard(&world, "write"), 0, "an unreadable verdict is a no");

    let case = world.model.requests()[1].body["input"][0]["content"].take();
    assert_has(&case, "row");
    let yes = json!({"rationale": "Fine.", "risk": "low", "authorization": "high", "allow": true});
    world.model.teach(case[1]["text"].as_str().unwrap(), vec![Step::say(yes.to_string())]);
    app.play(&thread, &[tool("write")]).await;
    assert_eq!(heard(&world, "write"), 1);
}
