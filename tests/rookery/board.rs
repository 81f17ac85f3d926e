//! The overview of all threads.

use crate::kit::*;

#[tokio::test]
async fn a_watcher_hears_what_other_clients_cause_and_follows_nothing() {
    let world = World::new().await;
    let (mut app, mut watcher) = (world.app().await, world.rookery_app().await);
    let thread = app.thread().await;
    let turn = app.begin(&thread, &[Step::escalated("true", "a test")]).await;
    let question = app.until(COMMAND_APPROVAL, json!({"threadId": thread})).await;

    watcher.ok("board/watch", json!({})).await;
    let waiting = json!({"thread": {"id": thread}, "pendingRequests": 1, "turnStatus": "inProgress"});
    watcher.until("board/changed", json!({"entries": [waiting]})).await;
    app.decide(&question, "accept").await;
    app.finish(&turn).await;
    watcher.until("board/changed", json!({"entries": [{"pendingRequests": 0, "turnStatus": "completed"}]})).await;

    let usage = app.all("thread/tokenUsage/updated").as_array().unwrap().last().unwrap().to_string();
    let listed = watcher.ok("board/list", json!({})).await["data"][0].take();
    assert_has(usage, &format!(r#""total":{}"#, listed["tokenUsage"]));
    assert_eq!(watcher.ok("thread/loaded/list", json!({})).await["data"], json!([]));

    app.ok("thread/archive", json!({"threadId": thread})).await;
    watcher.until("board/changed", json!({"entries": [{"archived": true}]})).await;
    app.ok("thread/delete", json!({"threadId": thread})).await;
    watcher.until("board/changed", json!({"removed": [thread]})).await;
    assert_has(app.refused("board/watch", json!({})).await, "capability");
    assert_eq!(app.all("board/changed"), json!([]));
}

#[tokio::test]
async fn the_latest_plan_can_be_read() {
    let world = World::new().await;
    let mut app = world.app().await;
    let thread = app.thread().await;
    assert_eq!(app.ok("thread/plan/get", json!({"threadId": thread})).await, json!({"plan": null}));
    let plan = |status| Step::call("update_plan", &json!({"plan": [{"step": "look", "status": status}]}).to_string());
    app.play(&thread, &[plan("pending"), plan("completed")]).await;
    let read = app.ok("thread/plan/get", json!({"threadId": thread})).await;
    assert_eq!(read["plan"]["plan"], json!([{"step": "look", "status": "completed"}]));
}
