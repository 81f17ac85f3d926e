//! Which tools a thread has, and when that changes.

use super::*;

#[tokio::test]
async fn a_cached_list_starts_no_server() {
    let (world, _) = world_with("").await;
    world.kill_host();
    let mut app = world.app().await;
    app.play(&app.thread().await, &[]).await;
    assert!(offered(&world).contains(&"mcp__s__echo".into()));
    assert_like(&nodes(&app).await, json!([{"status": "notStarted"}]));
}

#[tokio::test]
async fn late_tools_join_at_the_next_turn_and_not_in_this_one() {
    let world = World::new().await;
    world.configure(table("env.GATE = 'open'"));
    let mut app = world.app().await;
    let thread = app.thread().await;
    let turn =
        app.begin(&thread, &[Step::sh("touch open; until grep -q tools/list mcp.log; do sleep 0.01; done")]).await;
    app.until(STARTUP, json!({"threadId": thread, "name": "s", "status": "starting"})).await;
    app.until(STARTUP, json!({"status": "ready"})).await;
    app.finish(&turn).await;
    assert!(offered(&world).is_empty());
    app.play(&thread, &[tool("echo")]).await;
    assert_eq!(world.tool_results()[1], "echo");
}

#[tokio::test]
async fn the_list_changes_only_when_the_server_says_so() {
    let (world, mut app) = world_with("").await;
    let thread = app.thread().await;
    app.play(&thread, &[]).await;
    let first = world.last_request()["tools"].take();
    app.play(&thread, &[tool("grow")]).await;
    assert_eq!(world.last_request()["tools"], first);
    eventually("the new list", async || status(&app).await["tools"]["grown"].is_object()).await;
    app.play(&thread, &[tool("grown")]).await;
    assert_eq!(world.tool_results()[1], "grown");

    let odd = offered(&world).into_iter().find(|name| name.starts_with("mcp__s__odd_name__")).unwrap();
    app.play(&thread, &[Step::call(odd, "")]).await;
    assert_eq!(world.tool_results()[2], "odd.name/é");
}

#[tokio::test]
async fn a_denied_tool_is_neither_offered_nor_callable() {
    let (world, mut app) = world_with("enabled_tools = ['echo', 'pid']\ndisabled_tools = ['pid']").await;
    let thread = app.thread().await;
    app.play(&thread, &[tool("pid")]).await;
    assert_eq!(offered(&world), ["mcp__list_resources", "mcp__read_resource", "mcp__s__echo"]);
    let refusal = app.refused("mcpServer/tool/call", json!({"threadId": thread, "server": "s", "tool": "pid"})).await;
    assert_has(refusal.message, "do not allow");
    assert_eq!(heard(&world, "pid"), 0);
}

#[tokio::test]
async fn a_thread_brings_its_own_servers_and_a_project_only_if_trusted() {
    let world = World::new().await;
    world.write(".codex/config.toml", table("required = true"));
    let mut app = world.app().await;
    let thread = app.thread().await;
    app.play(&thread, &[]).await;
    assert!(offered(&world).is_empty());
    assert_eq!(app.ok("mcpServerStatus/list", json!({})).await["data"], json!([]));

    let config = json!({"mcp_servers": {"own": {"command": "python3", "args": [SERVER], "required": true}}});
    app.ok("thread/resume", json!({"threadId": thread, "config": config})).await;
    app.play(&thread, &[Step::call("mcp__own__echo", "{}")]).await;
    assert_eq!(world.tool_results(), ["echo"]);

    world.configure(format!("projects.{:?}.trust_level = 'trusted'", world.work));
    app.play(&app.thread().await, &[tool("echo")]).await;
    assert_eq!(world.tool_results(), ["echo"]);
}

#[tokio::test]
async fn a_wrong_server_is_named_and_hides_no_other() {
    let others = "[mcp_servers.t]\ncommand = 'no-such-program'\n[mcp_servers.u]\ncommand = 'x'\nargs = 'y'\n\
                  [mcp_servers.v]\ncommand = 'x'\nenabled = false";
    let (world, mut app) = world_with(others).await;
    app.play(&app.thread().await, &[tool("echo")]).await;
    assert_eq!(world.tool_results(), ["echo"]);
    for (name, cause) in [("t", "no-such-program"), ("u", "mcp_servers.u.args")] {
        assert_has(app.until(STARTUP, json!({"name": name, "status": "failed"})).await, cause);
    }
    let page = app.ok("mcpServerStatus/list", json!({"cursor": "u", "limit": 1})).await;
    assert_like(&page, json!({"data": [{"name": "u", "runtimeStatus": "failed"}], "nextCursor": "v"}));

    let needy = app.thread_with(json!({"config": {"mcp_servers.t.required": true}})).await;
    assert_has(app.play(&needy, &[]).await.failure(), "a required MCP server is missing");
}

#[tokio::test]
async fn a_servers_instructions_reach_the_model_once_and_stay_as_they_are() {
    let (world, mut app) = world_with("env.INSTRUCTIONS = 'Knock first.'\ndisabled_tools = ['ask']").await;
    let thread = app.thread().await;
    app.play(&thread, &[tool("echo")]).await;
    let first = world.last_request();
    assert_eq!(first.to_string().matches("Knock first.").count(), 1);

    world.kill_host();
    let mut app = world.app().await;
    app.ok("thread/resume", json!({"threadId": thread})).await;
    app.play(&thread, &[Step::say("again")]).await;
    assert_eq!(world.last_request()["tools"], first["tools"]);
}
