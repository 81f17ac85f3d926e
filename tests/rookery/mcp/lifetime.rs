//! Sharing, stopping and restarting, and servers that misbehave.

use super::*;

async fn ended(pid: u32) {
    eventually("the server to end", async || !is_running(pid)).await;
}

#[tokio::test]
async fn only_equal_settings_share_a_process() {
    let (world, app) = world_with("").await;
    let with = async |config: Value| app.thread_with(json!({"config": config})).await;
    let shared = pid(&app, &app.thread().await).await;
    assert_eq!(pid(&app, &with(json!({"mcp_servers.s.tool_timeout_sec": 5})).await).await, shared);
    assert_ne!(pid(&app, &with(json!({"mcp_servers.s.env.A": "b"})).await).await, shared);
    assert_ne!(pid(&app, &app.thread_with(json!({"cwd": world.outside})).await).await, shared);

    let own = json!({"mcp_servers": {"s": {"per_thread": true}}});
    let (one, other) = (with(own.clone()).await, with(own).await);
    let (ones, others) = (pid(&app, &one).await, pid(&app, &other).await);
    assert!(ones != others && ones != shared);
    app.ok("thread/unsubscribe", json!({"threadId": one})).await;
    ended(ones).await;
    app.ok("config/mcpServer/reload", Value::Null).await;
    ended(shared).await;
    assert_eq!(pid(&app, &other).await, others);
}

#[tokio::test]
async fn an_idle_server_is_stopped_and_its_next_use_starts_it() {
    let world = World::new().await;
    world.configure(table("idle_timeout_sec = 0.05"));
    let app = world.app().await;
    let thread = app.thread().await;
    let first = pid(&app, &thread).await;
    ended(first).await;
    assert_like(&nodes(&app).await, json!([{"name": "s", "status": "notStarted", "restarts": 0}]));
    assert_ne!(pid(&app, &thread).await, first);
}

#[tokio::test]
async fn after_kill_9_nothing_runs_and_the_cut_off_call_is_not_sent_again() {
    let (world, app) = world_with("").await;
    let thread = app.thread().await;
    let (server, turn) = (pid(&app, &thread).await, app.begin(&thread, &[tool("hang")]).await);
    let has_stray = || !processes_where(|argument| world.work.join("stray").as_os_str() == argument).is_empty();
    eventually("the server's child", async || has_stray()).await;
    world.kill_host();
    eventually("both to end", async || !has_stray() && !is_running(server)).await;

    let mut app = world.app().await;
    app.ok("thread/resume", json!({"threadId": thread})).await;
    assert_eq!(app.finish(&turn).await.answer(), "done");
    assert_has(&world.tool_results()[0], "outcome is unknown");
    assert_eq!(heard(&world, "hang"), 1);
}

#[tokio::test]
async fn a_server_that_dies_is_restarted_unasked() {
    let (world, mut app) = world_with("").await;
    let thread = app.thread().await;
    app.play(&thread, &[tool("die")]).await;
    assert_has(&world.tool_results()[0], "ended before it answered");
    let restarted = json!([{"status": "connected", "restarts": 1}]);
    eventually("the restart", async || is_like(&nodes(&app).await, &restarted)).await;
    assert_has(world.succeed(&["status"]).await, "ended with exit code 3: out of cheese");
    assert_eq!((direct(&app, &thread, "echo").await.as_str(), heard(&world, "die")), ("echo", 1));
}

#[tokio::test]
async fn a_server_that_hangs_is_replaced() {
    let (world, mut app) = world_with("").await;
    let (patient, hasty) = (app.thread().await, json!({"config": {"mcp_servers.s.tool_timeout_sec": 0.1}}));
    let stuck = pid(&app, &patient).await;
    app.play(&app.thread_with(hasty).await, &[tool("hang")]).await;
    assert_has(&world.tool_results()[0], "did not answer within 100ms");
    assert_ne!(pid(&app, &patient).await, stuck);
    ended(stuck).await;
}

#[tokio::test]
async fn noise_costs_nothing_and_100_mb_only_that_call() {
    let world = World::new().await;
    world.configure(table("required = true").replace("\"]", "\", '--noisy']"));
    let mut app = world.app().await;
    app.play(&app.thread().await, &[tool("pid"), tool("flood"), tool("pid")]).await;
    let results = world.tool_results();
    assert_has(&results[1], "more than 8 MiB");
    assert!(results[0] == results[2] && results[0].parse::<u32>().is_ok(), "{results:?}");
}

#[tokio::test]
async fn an_answer_that_ends_in_half_an_emoji_arrives() {
    let (world, mut app) = world_with("").await;
    app.play(&app.thread().await, &[tool("trim")]).await;
    assert_eq!(world.tool_results(), ["half \u{fffd}"]);
}

#[tokio::test]
async fn a_failed_start_names_its_true_cause_and_no_secret() {
    let world = World::new().await;
    world.configure(
        "[mcp_servers]\n\
         deaf = { command = 'sh', args = ['-c', 'cat >/dev/null'], startup_timeout_sec = 0.1 }\n\
         quits = { command = 'sh', args = ['-c', 'echo bad key $K >&2; exit 4'], env.K = 'of-the-user' }",
    );
    let errors = column(&world.app().await.ok("mcpServerStatus/list", json!({})).await["data"], "/toolsError");
    assert_has(&errors[0], "did not start within 100ms");
    assert_has(&errors[1], "ended with exit code 4: bad key [redacted]");
}

#[tokio::test]
async fn a_garbled_answer_fails_its_call_at_once_and_a_line_of_a_log_does_not() {
    let (world, mut app) = world_with("tool_timeout_sec = 600").await;
    let garbled = [
        r#"{"jsonrpc": "2.0", "id": ID, "result": {"content": [], "mean": NaN}}"#,
        r#"{"result": {"id": 0, "text": "a \" } 'b", "mean": NaN}, "jsonrpc": "2.0", "id": ID}"#,
        "{\"jsonrpc\":\"2.0\",\"id\":ID,\"result\":{\"text\":\"a raw\nline break\"}}",
        "{'jsonrpc': '2.0', 'id': ID, 'result': {'isError': False}}",
        r#"{"jsonrpc": "2.0", "id": ID, "error": "only words"}"#,
        r#"{"jsonrpc": "2.0", "id": ID}"#,
    ];
    let noise = [
        r#"{"level": "info", "id": ID, "mean": NaN}"#,
        r#"sending {"jsonrpc": "2.0", "id": ID, "result": ...}"#,
        "{'jsonrpc': '2.0', 'id': ID, 'method': 'tools/call'}",
    ];
    let call = |raw, answers| Step::call("mcp__s__echo", &json!({"raw": raw, "answers": answers}).to_string());
    let steps = [&garbled.map(|raw| call(raw, false))[..], &noise.map(|raw| call(raw, true))].concat();
    app.play(&app.thread().await, &steps).await;
    let results = world.tool_results();
    results[..garbled.len()].iter().for_each(|result| assert_has(result, "not a valid JSON-RPC message"));
    assert_eq!(results[garbled.len()..], ["after the noise"; 3]);
}
