//! The life of items, and that what was seen live is what is read later.

use crate::kit::*;

fn every_kind_of_item() -> [Step; 3] {
    [
        Step::say("looking").thinking("a plan").and(Step::sh("echo out; echo err >&2")),
        add_file("note.txt"),
        Step::say("añswer € in pieces").chunks(5),
    ]
}

#[tokio::test]
async fn each_item_starts_then_streams_then_completes_once() {
    let world = World::new().await;
    let mut app = world.app().await;
    let thread = app.thread().await;
    let played = app.play(&thread, &every_kind_of_item()).await;
    assert_like(
        &played.items(),
        json!([
            {"type": "userMessage", "content": [{"type": "text", "text_elements": []}]},
            {"type": "reasoning", "summary": ["a plan"]},
            {"type": "agentMessage", "text": "looking", "phase": null},
            {"type": "commandExecution", "status": "completed", "exitCode": 0, "processId": null, "cwd": world.work},
            {"type": "fileChange", "status": "completed", "changes": [{"kind": {"type": "add"}}]},
            {"type": "agentMessage"},
        ]),
    );
    let streamed = ["", "a plan", "looking", "out\nerr\n", "", "añswer € in pieces"];
    for (id, streamed) in column(&played.items(), "/id").iter().zip(streamed) {
        let is_about_item = |event: &&Value| [&event["params"]["itemId"], &event["params"]["item"]["id"]].contains(&id);
        let life: Vec<&Value> = played.events.iter().filter(is_about_item).collect();
        let [first, between @ .., last] = &life[..] else { panic!("{life:#?}") };
        assert_eq!([&first["method"], &last["method"]], ["item/started", "item/completed"]);
        assert!(between.iter().all(|event| event["params"]["item"].is_null()), "{life:#?}");
        assert_eq!(between.iter().filter_map(|event| event["params"]["delta"].as_str()).collect::<String>(), streamed);
    }
}

#[tokio::test]
async fn a_turn_is_announced_after_its_response_and_ends_with_a_summary() {
    let world = World::new().await;
    let mut app = world.app().await;
    let thread = app.thread().await;
    let params = json!({"threadId": thread, "input": text(&script(&every_kind_of_item()))});
    app.send(json!({"id": "turn", "method": "turn/start", "params": params})).await;
    let started = app.until_like(json!({"id": "turn"})).await["result"]["turn"].take();
    assert_like(&started, json!({"status": "inProgress", "error": null}));
    assert_eq!(app.all("turn/started"), json!([]));

    let played = app.finish(&started["id"]).await;
    assert_eq!(played.events[0]["method"], "turn/started");
    assert_like(&played.turn, json!({"error": null, "itemsView": "summary", "items": [played.items()[5]]}));
    let seqs: Vec<u64> = app.seen.iter().filter_map(|event| event["params"]["seq"].as_u64()).collect();
    assert!(seqs.len() > 6 && seqs.is_sorted_by(|earlier, later| earlier < later), "{seqs:?}");
}

#[tokio::test]
async fn usage_diff_and_status_are_reported() {
    let world = World::new().await;
    let mut app = world.app().await;
    let thread = app.thread().await;
    let played = app.play(&thread, &every_kind_of_item()).await;

    let usage = played.all("thread/tokenUsage/updated");
    assert_eq!(column(&usage, "/tokenUsage/total/totalTokens"), [110, 220, 330]);
    assert_like(&usage[2]["tokenUsage"], json!({"last": {"inputTokens": 100}, "modelContextWindow": 272_000}));
    assert_has(column(&played.all("turn/diff/updated"), "/diff").pop().unwrap(), "+text");
    app.until("thread/status/changed", json!({"threadId": thread, "status": {"type": "idle"}})).await;
    assert_eq!(column(&app.all("thread/status/changed"), "/status/type"), ["active", "idle"]);
}

#[tokio::test]
async fn what_was_seen_live_is_what_a_later_host_reads() {
    let world = World::new().await;
    let mut app = world.app().await;
    let thread = app.thread().await;
    let completed = app.play(&thread, &every_kind_of_item()).await;
    let failed = app.play(&thread, &[Step::say("no").failing([Fault::Cut, Fault::Status(400)])]).await;
    let turn = app.begin(&thread, &[Step::say("cut off").chunks(2).gated("never")]).await;
    app.until("item/agentMessage/delta", json!({"turnId": turn})).await;
    app.ok("turn/interrupt", json!({"threadId": thread, "turnId": turn})).await;
    let interrupted = app.finish(&turn).await;

    let live = [completed, failed, interrupted].map(|played| {
        let mut turn = played.turn.clone();
        (turn["items"], turn["itemsView"]) = (played.items(), "full".into());
        turn
    });
    assert_eq!(column(&json!(live), "/status"), ["completed", "failed", "interrupted"]);
    assert_eq!(app.read(&thread).await["turns"], json!(live));
    world.kill_host();
    assert_eq!(world.app().await.read(&thread).await["turns"], json!(live));
}
