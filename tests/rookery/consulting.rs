//! The client's own tools, and questions to the user.

use crate::kit::*;

const TOOL_CALL: &str = "item/tool/call";
const QUESTION: &str = "item/tool/requestUserInput";

fn ticket_tool() -> Value {
    json!({"name": "ticket", "description": "Reads a ticket.", "inputSchema": {"type": "object"}})
}

fn question() -> Step {
    let options = json!([{"label": "Postgres"}, {"label": "SQLite", "description": "One file."}]);
    let questions = json!({"questions": [{"id": "db", "question": "Which one?", "options": options}]});
    Step::call("request_user_input", &questions.to_string())
}

async fn after_crash(world: &World, mut app: App, thread: &Value) -> App {
    world.kill_host();
    app.exit().await;
    let app = world.app().await;
    app.ok("thread/resume", json!({"threadId": thread})).await;
    app
}

#[tokio::test]
async fn a_clients_tools_are_called_side_by_side_and_their_results_reach_the_model() {
    let world = World::new().await;
    let mut app = world.app().await;
    let group = json!({"type": "namespace", "name": "jira", "description": "", "tools": [ticket_tool()]});
    let thread = app.thread_with(json!({"dynamicTools": [ticket_tool(), group], "approvalPolicy": "untrusted"})).await;
    let calls =
        Step::call("ticket", r#"{"id":7}"#).and(Step::call("jira__ticket", "")).and(Step::call("tickets", "{}"));
    let turn = app.begin(&thread, &[calls]).await;

    let plain = app.until(TOOL_CALL, json!({"tool": "ticket", "namespace": null, "arguments": {"id": 7}})).await;
    let grouped = app.until(TOOL_CALL, json!({"tool": "ticket", "namespace": "jira"})).await;
    app.send(json!({"id": grouped["id"], "error": {"code": 1, "message": "no token"}})).await;
    let content = json!([
        {"type": "inputText", "text": "It is open."},
        {"type": "inputImage", "imageUrl": PNG_URL},
        {"type": "inputImage", "imageUrl": "data:image/png;base64,AAAA"},
    ]);
    app.send(json!({"id": plain["id"], "result": {"success": true, "contentItems": content}})).await;
    let played = app.finish(&turn).await;

    let mut statuses = column(&played.items_of("dynamicToolCall"), "/status");
    statuses.sort_by_key(Value::to_string);
    assert_eq!(statuses, ["completed", "failed"]);
    let results = world.tool_results().concat();
    for part in ["It is open.", "An image was left out", "no token", "There is no tool `tickets`"] {
        assert_has(&results, part);
    }
    assert_eq!(world.user_messages()[1][1]["image_url"], PNG_URL);
}

#[tokio::test]
async fn a_call_that_a_crash_cut_off_is_never_sent_again_and_the_tools_remain() {
    let world = World::new().await;
    let mut app = world.app().await;
    let thread = app.thread_with(json!({"dynamicTools": [ticket_tool()]})).await;
    let turn = app.begin(&thread, &[Step::call("ticket", "{}")]).await;
    app.until(TOOL_CALL, json!({})).await;

    let mut app = after_crash(&world, app, &thread).await;
    assert_eq!(app.finish(&turn).await.answer(), "done");
    assert_eq!(app.all(TOOL_CALL), json!([]));
    assert_has(&world.tool_results()[0], "its outcome is unknown");

    app.ok("thread/compact/start", json!({"threadId": thread})).await;
    app.until("turn/completed", json!({})).await;
    let fork = app.ok("thread/fork", json!({"threadId": thread})).await["thread"]["id"].take();
    let turn = app.begin(&fork, &[Step::call("ticket", "{}")]).await;
    let call = app.until(TOOL_CALL, json!({"threadId": fork})).await;
    app.ok("turn/interrupt", json!({"threadId": fork, "turnId": turn})).await;
    app.until("serverRequest/resolved", json!({"requestId": call["id"]})).await;
    assert_eq!(app.finish(&turn).await.turn["status"], "interrupted");
    assert!(column(&world.last_request()["tools"], "/name").contains(&json!("ticket")));
}

#[tokio::test]
async fn a_call_goes_to_one_client_and_not_to_another_when_that_leaves() {
    let world = World::new().await;
    let (mut owner, mut other) = (world.app().await, world.rookery_app().await);
    let thread = owner.thread_with(json!({"dynamicTools": [ticket_tool()]})).await;
    other.ok("thread/resume", json!({"threadId": thread})).await;
    let turn = owner.begin(&thread, &[Step::call("ticket", "{}")]).await;
    owner.until(TOOL_CALL, json!({})).await;
    owner.close().await;

    assert_eq!(other.finish(&turn).await.answer(), "done");
    assert_eq!(other.all(TOOL_CALL), json!([]));
    assert_has(&world.tool_results()[0], "its outcome is unknown");
}

#[tokio::test]
async fn tools_that_no_model_would_take_are_refused() {
    let world = World::new().await;
    let app = world.app().await;
    let many: Vec<_> =
        (0..513).map(|n| json!({"name": format!("t{n}"), "description": "", "inputSchema": {}})).collect();
    for (tools, cause) in [
        (json!([ticket_tool(), ticket_tool()]), "a name of its own"),
        (json!([{"name": "a", "description": "", "inputSchema": {"type": "string"}}]), "of the type `object`"),
        (json!([{"name": "a", "description": "", "inputSchema": 1}]), "a JSON Schema object"),
        (json!(many), "512 tools"),
    ] {
        assert_has(app.refused("thread/start", json!({"dynamicTools": tools})).await, cause);
    }
}

#[tokio::test]
async fn a_question_is_asked_again_after_a_crash() {
    let world = World::new().await;
    let mut app = world.app().await;
    let thread = app.thread().await;
    let turn = app.begin(&thread, &[question()]).await;
    let first = app.until(QUESTION, json!({"questions": [{"id": "db", "question": "Which one?"}]})).await;
    app.until("thread/status/changed", json!({"status": {"activeFlags": ["waitingOnUserInput"]}})).await;

    let mut app = after_crash(&world, app, &thread).await;
    let again = app.until(QUESTION, first["params"].clone()).await;
    app.send(json!({"id": again["id"], "result": {"answers": {"db": {"answers": ["SQLite"]}}}})).await;
    assert_eq!(app.finish(&turn).await.answer(), "done");
    assert_has(&world.tool_results()[0], "db: SQLite");
}

#[tokio::test]
async fn a_question_that_nobody_can_answer_does_not_stop_the_work() {
    let world = World::new().await;
    assert_eq!(world.succeed(&["exec", &script(&[question()])]).await.trim(), "done");
    assert_has(&world.tool_results()[0], "Nobody answered");
}

#[tokio::test]
async fn the_agent_sees_an_image_but_no_other_file_and_no_secret() {
    let world = World::new().await;
    world.write("shot.png", PNG);
    world.write("notes.png", "text");
    std::fs::write(world.home.join("auth.json"), "{}").unwrap();
    std::os::unix::fs::symlink(world.home.join("auth.json"), world.work.join("link.png")).unwrap();
    let mut app = world.app().await;
    let thread = app.thread().await;
    let view = |path: &str| Step::call("view_image", &json!({"path": path}).to_string());
    let played = app.play(&thread, &["shot.png", "notes.png", "link.png", "absent.png"].map(view)).await;

    assert_like(&played.items_of("imageView"), json!([{"path": world.work.join("shot.png")}]));
    assert_eq!(world.user_messages()[1][1]["image_url"], PNG_URL);
    for (result, cause) in world.tool_results()[1..].iter().zip(["not PNG", "the sandbox hides it", "No such file"]) {
        assert_has(result, cause);
    }
}
