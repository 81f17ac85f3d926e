//! A model that answers approvals in the user's place.

use crate::kit::*;

const STARTED: &str = "item/autoApprovalReview/started";
const COMPLETED: &str = "item/autoApprovalReview/completed";

fn leave_sandbox() -> Step {
    Step::escalated("echo ran >> ../outside/log", "to keep a log")
}

fn verdict(allow: bool) -> Step {
    Step::say(json!({"rationale": "Because.", "risk": "low", "authorization": "high", "allow": allow}).to_string())
}

/// A thread, and the question that the reviewer is asked. Untaught, the model answers that with `ok`.
async fn reviewed_thread(world: &World, app: &mut App) -> (Value, String) {
    let thread = app.thread_with(json!({"sandbox": "workspace-write", "approvalsReviewer": "auto_review"})).await;
    let played = app.play(&thread, &[leave_sandbox()]).await;
    assert_like(&played.all(COMPLETED), json!([{"review": {"status": "denied", "riskLevel": null}}]));
    let question = &world.model.requests()[1].body["input"][0]["content"][1]["text"];
    (thread, question.as_str().unwrap().to_owned())
}

#[tokio::test]
async fn the_reviewer_decides_each_kind_of_request_and_the_client_is_only_told() {
    let world = World::new().await;
    world.configure("sandbox_workspace_write.exclude_slash_tmp = true\nauto_review.policy = 'Logs are fine.'");
    let mut app = world.app().await;
    let (thread, question) = reviewed_thread(&world, &mut app).await;
    let network = Step::call("request_permissions", r#"{"permissions": {"network": {"enabled": true}}}"#);
    let steps = [Step::sh("echo secret | rev"), leave_sandbox(), add_file("../outside/file"), network];
    for (allow, status, log) in [(false, "denied", None), (true, "approved", Some("ran\n"))] {
        world.model.teach(&question, vec![verdict(allow)]);
        let played = app.play(&thread, &steps).await;
        let review = json!({"status": status, "rationale": "Because."});
        let each =
            ["command", "applyPatch", "requestPermissions"].map(|it| json!({"action": {"type": it}, "review": review}));
        assert_like(&played.all(COMPLETED), json!(each));
        assert_eq!(column(&played.all(STARTED), "/reviewId"), column(&played.all(COMPLETED), "/reviewId"));
        assert_eq!(played.all(STARTED)[0]["targetItemId"], played.items()[2]["id"]);
        assert_eq!((world.read("../outside/log").as_deref(), world.read("../outside/file").is_some()), (log, allow));
    }
    assert!(app.seen.iter().all(|message| message.get("id").is_none()));
    let case = world.model.requests().into_iter().rev().nth(1).unwrap().body;
    assert_has(&case, "Logs are fine.");
    assert_has(&case, "echo secret");
    assert_lacks(&case, "terces");
    assert_lacks(&case["tools"], "\"type\"");
}

#[tokio::test]
async fn an_error_refuses_and_a_review_is_paid_for() {
    let world = World::new().await;
    let mut app = world.app().await;
    let (thread, question) = reviewed_thread(&world, &mut app).await;
    world.model.teach(&question, vec![verdict(true).failing([Fault::Status(400)])]);
    let played = app.play(&thread, &[leave_sandbox()]).await;
    assert_like(&played.items(), json!([{}, {"status": "declined"}, {"text": "done"}]));

    let before = column(&played.all("thread/tokenUsage/updated"), "/tokenUsage/total/totalTokens").pop().unwrap();
    let input = text(&script(&[leave_sandbox().and(leave_sandbox())]));
    let played = app.play_with(json!({"threadId": thread, "input": input, "budget": {"modelCalls": 2}})).await;
    assert_has(played.failure(), "2 model calls");
    assert_eq!(world.read("../outside/log").unwrap(), "ran\n");
    let after = column(&played.all("thread/tokenUsage/updated"), "/tokenUsage/total/totalTokens").pop().unwrap();
    assert_eq!(after, before.as_u64().unwrap() + 220);
}

#[tokio::test]
async fn an_interrupt_aborts_a_review_and_a_crash_repeats_it() {
    let world = World::new().await;
    let mut app = world.app().await;
    let (thread, question) = reviewed_thread(&world, &mut app).await;
    world.model.teach(&question, vec![verdict(true).gated("verdict")]);
    let turn = app.begin(&thread, &[leave_sandbox()]).await;
    app.until(STARTED, json!({"turnId": turn})).await;
    app.ok("turn/interrupt", json!({"threadId": thread, "turnId": turn})).await;
    assert_like(&app.finish(&turn).await.all(COMPLETED), json!([{"review": {"status": "aborted"}}]));

    let turn = app.begin(&thread, &[leave_sandbox()]).await;
    let seq = app.until(STARTED, json!({"turnId": turn})).await["params"]["seq"].take();
    world.kill_host();
    world.model.open_gate("verdict");
    let mut app = world.app().await;
    app.ok("thread/resume", json!({"threadId": thread, "afterSeq": seq})).await;
    assert_eq!(column(&app.finish(&turn).await.all(COMPLETED), "/review/status"), ["aborted", "approved"]);
    assert_eq!(world.read("../outside/log").unwrap(), "ran\n");
    world.succeed(&["store", "verify"]).await;
}

#[tokio::test]
async fn a_user_may_have_the_rest_of_a_turn_reviewed_in_return_for_a_permission() {
    let world = World::new().await;
    let mut app = world.app().await;
    let thread = app.thread().await;
    let network = Step::call("request_permissions", r#"{"permissions": {"network": {"enabled": true}}}"#);
    let turn = app.begin(&thread, &[network, Step::sh("touch a")]).await;
    let question = app.until("item/permissions/requestApproval", json!({})).await;
    let result = json!({"permissions": question["params"]["permissions"], "strictAutoReview": true});
    app.send(json!({"id": question["id"], "result": result})).await;
    assert_like(&app.finish(&turn).await.all(COMPLETED), json!([{"review": {"status": "denied"}}]));
    assert_eq!(app.play(&thread, &[Step::sh("touch a")]).await.items()[1]["status"], "completed");
}

#[tokio::test]
async fn the_reviewer_is_told_the_goal_of_a_turn_that_has_no_message() {
    let world = World::new().await;
    let mut app = world.app().await;
    let thread = app.thread_with(json!({"sandbox": "workspace-write", "approvalsReviewer": "auto_review"})).await;
    let objective = script(&[leave_sandbox(), Step::call("update_goal", r#"{"status": "complete"}"#)]);
    app.ok("thread/goal/set", json!({"threadId": thread, "objective": objective})).await;
    app.until("turn/completed", json!({})).await;
    let case = world.model.requests().remove(1).body["input"][0]["content"][0]["text"].take();
    assert_eq!(serde_json::from_str::<Value>(case.as_str().unwrap()).unwrap()["goal"], objective);
}
