//! What an app adds to a thread besides turns: injected items, and metadata.

use crate::kit::*;

#[tokio::test]
async fn injected_items_reach_the_model_and_never_make_a_request_invalid() {
    let world = World::new().await;
    let mut app = world.app().await;
    let thread = app.thread().await;
    let inject = |items: Value| json!({"threadId": thread, "items": items});
    let call = json!({"type": "function_call", "call_id": "c", "name": "look", "arguments": "{}"});
    let output = json!({"type": "function_call_output", "call_id": "c", "output": "seen"});
    for (items, cause) in [
        (json!([]), "from 1 to"),
        (json!([call]), "has no output"),
        (json!([output]), "items[0]"),
        (json!([{"role": "assistant", "content": " "}]), "empty"),
        (json!([{"role": "user", "content": "lost"}, {"type": "compaction"}]), "items[1]"),
    ] {
        assert_has(app.refused("thread/inject_items", inject(items)).await, cause);
    }

    let turn = app.begin(&thread, &[Step::escalated("true", "to wait")]).await;
    let approval = app.until("item/commandExecution/requestApproval", json!({})).await;
    let note = json!({"type": "message", "role": "developer", "content": [{"type": "input_text", "text": "NOTE"}]});
    app.ok("thread/inject_items", inject(json!([note]))).await;
    app.decide(&approval, "decline").await;
    app.finish(&turn).await.answer();
    assert_has(world.last_request()["input"].as_array().unwrap().last().unwrap(), "NOTE");

    app.ok("thread/inject_items", inject(json!([call, {"role": "assistant", "content": "SAID"}, output]))).await;
    world.kill_host();
    let mut app = world.app().await;
    app.play(&thread, &[]).await.answer();
    assert_has(world.last_request(), "SAID");
    assert_eq!(world.tool_results()[1], "seen");
    assert_lacks(app.read(&thread).await, "SAID");
}

#[tokio::test]
async fn metadata_is_patched_listed_and_forked_and_holds_no_token() {
    let world = World::new().await;
    let mut app = world.app().await;
    let thread = app.thread().await;
    app.play(&thread, &[]).await;
    let patch = |git: Value| json!({"threadId": thread, "gitInfo": git});
    assert_has(app.refused("thread/metadata/update", patch(json!({}))).await, "nothing to update");
    let git = json!({"sha": "abc", "branch": "main", "originUrl": "https://me:token@example.com/a.git"});
    app.ok("thread/metadata/update", patch(git)).await;
    let expected = json!({"sha": "abc", "branch": null, "originUrl": "https://example.com/a.git"});
    assert_eq!(app.ok("thread/metadata/update", patch(json!({"branch": null}))).await["thread"]["gitInfo"], expected);
    app.ok("thread/fork", json!({"threadId": thread})).await;
    assert_eq!(column(&app.ok("thread/list", json!({})).await["data"], "/gitInfo"), [expected.clone(), expected]);
}
