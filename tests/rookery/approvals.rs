//! Requests from the server, and what each answer does.

use crate::kit::*;

/// Leaves a line in a file outside the sandbox each time that it runs.
fn leave_sandbox() -> Step {
    Step::escalated("echo ran >> ../outside/log", "to keep a log")
}

fn runs(world: &World) -> usize {
    world.read("../outside/log").unwrap_or_default().lines().count()
}

#[tokio::test]
async fn an_approval_holds_up_only_its_own_turn() {
    let world = World::new().await;
    let mut app = world.app().await;
    let (thread, other) = (app.thread().await, app.thread().await);
    let turn = app.begin(&thread, &[leave_sandbox()]).await;
    let item = app.until("item/started", json!({"item": {"type": "commandExecution"}})).await["params"]["item"].take();
    let question = app.until(COMMAND_APPROVAL, json!({"threadId": thread, "turnId": turn})).await;
    assert_like(
        &question["params"],
        json!({"itemId": item["id"], "command": item["command"], "cwd": world.work, "reason": "to keep a log"}),
    );
    app.until("thread/status/changed", json!({"status": {"activeFlags": ["waitingOnApproval"]}})).await;
    assert_eq!(app.play(&other, &[Step::sh("true")]).await.answer(), "done");
    assert_eq!(runs(&world), 0);

    app.decide(&question, "accept").await;
    app.until("serverRequest/resolved", json!({"threadId": thread, "requestId": question["id"]})).await;
    assert_eq!(app.finish(&turn).await.items()[1]["status"], "completed");
    assert_eq!(runs(&world), 1);
}

#[tokio::test]
async fn anything_but_a_yes_is_a_no_and_the_turn_goes_on() {
    let world = World::new().await;
    let mut app = world.app().await;
    let thread = app.thread().await;
    let deny = json!({"applyNetworkPolicyAmendment": {"network_policy_amendment": {"host": "h", "action": "deny"}}});
    for mut answer in [
        json!({"result": {"decision": "decline"}}),
        json!({"result": {"decision": deny}}),
        json!({"result": {"decision": "perhaps"}}),
        json!({"result": {}}),
        json!({"result": null}),
        json!({"error": {"code": -32601, "message": "no handler"}}),
    ] {
        let turn = app.begin(&thread, &[leave_sandbox()]).await;
        answer["id"] = app.until(COMMAND_APPROVAL, json!({"turnId": turn})).await["id"].take();
        app.send(answer).await;
        assert_like(&app.finish(&turn).await.items(), json!([{}, {"status": "declined"}, {"text": "done"}]));
    }
    assert_eq!(runs(&world), 0);
}

#[tokio::test]
async fn cancel_or_an_interrupt_withdraws_the_question_and_a_late_yes_runs_nothing() {
    let world = World::new().await;
    let mut app = world.app().await;
    let thread = app.thread().await;
    for cancels in [true, false] {
        let turn = app.begin(&thread, &[leave_sandbox()]).await;
        let question = app.until(COMMAND_APPROVAL, json!({"turnId": turn})).await;
        if cancels {
            app.decide(&question, "cancel").await;
        } else {
            app.ok("turn/interrupt", json!({"threadId": thread, "turnId": turn})).await;
        }
        app.until("serverRequest/resolved", json!({"requestId": question["id"]})).await;
        let played = app.finish(&turn).await;
        assert_eq!([&played.turn["status"], &played.items()[1]["status"]], ["interrupted", "declined"]);
        app.decide(&question, "accept").await;
    }
    app.play(&thread, &[]).await;
    assert_eq!(runs(&world), 0);
}

#[tokio::test]
async fn a_lasting_yes_spares_its_thread_the_next_question() {
    let world = World::new().await;
    let mut app = world.app().await;
    let touch = |name: &str| {
        let command = format!("touch ../outside/{name}");
        let arguments = json!({"cmd": command, "sandbox_permissions": "require_escalated", "prefix_rule": ["touch"]});
        Step::call("exec_command", &arguments.to_string())
    };
    let by_prefix = json!({"acceptWithExecpolicyAmendment": {"execpolicy_amendment": ["touch"]}});
    for (decision, next) in [(json!("acceptForSession"), "first"), (by_prefix, "second")] {
        let thread = app.thread().await;
        let turn = app.begin(&thread, &[touch("first")]).await;
        let question = app.until(COMMAND_APPROVAL, json!({"turnId": turn})).await;
        assert!(column(&question["params"]["availableDecisions"], "").contains(&decision));
        app.decide(&question, decision).await;
        app.finish(&turn).await;
        assert_eq!(app.play(&thread, &[touch(next)]).await.items()[1]["status"], "completed");
    }
}

#[tokio::test]
async fn an_approval_says_whether_it_leaves_the_sandbox_whatever_reason_the_model_gives() {
    let world = World::new().await;
    let mut app = world.app().await;
    for (step, leaves) in [(Step::sh("touch a"), false), (Step::escalated("touch a", "it stays inside"), true)] {
        let policy = if leaves { "on-request" } else { "untrusted" };
        let thread = app.thread_with(json!({"sandbox": "workspace-write", "approvalPolicy": policy})).await;
        let turn = app.begin(&thread, &[step]).await;
        let question = app.until(COMMAND_APPROVAL, json!({"turnId": turn})).await;
        assert_eq!(question["params"]["leavesSandbox"], leaves);
    }
}

#[tokio::test]
async fn a_patch_outside_the_sandbox_is_shown_and_needs_a_yes() {
    let world = World::new().await;
    let mut app = world.app().await;
    let thread = app.thread().await;
    for (decision, status, content) in [("decline", "declined", None), ("accept", "completed", Some("text\n"))] {
        let turn = app.begin(&thread, &[add_file("../outside/file")]).await;
        let question = app.until("item/fileChange/requestApproval", json!({"turnId": turn})).await;
        let item = json!({"id": question["params"]["itemId"], "changes": [{"diff": "text\n"}]});
        app.until("item/started", json!({"item": item})).await;
        app.decide(&question, decision).await;
        assert_eq!(app.finish(&turn).await.items()[1]["status"], status);
        assert_eq!(world.read("../outside/file").as_deref(), content);
    }
}

#[tokio::test]
async fn untrusted_asks_for_a_command_that_writes_and_a_yes_keeps_it_in_the_sandbox() {
    let world = World::new().await;
    let mut app = world.app().await;
    let thread = app.thread_with(json!({"sandbox": "workspace-write", "approvalPolicy": "untrusted"})).await;
    let turn = app.begin(&thread, &[Step::sh("touch inside; echo ran >> ../outside/log")]).await;
    let question = app.until(COMMAND_APPROVAL, json!({})).await;
    app.decide(&question, "accept").await;
    app.finish(&turn).await;
    assert_eq!((world.read("inside").is_some(), runs(&world)), (true, 0));
}

#[tokio::test]
async fn where_nobody_may_be_asked_leaving_the_sandbox_is_refused() {
    let world = World::new().await;
    let mut app = world.app().await;
    let granular = json!({"granular": {"sandbox_approval": false, "rules": true, "mcp_elicitations": true}});
    for params in [
        json!({"approvalPolicy": "never"}),
        json!({"approvalPolicy": granular}),
        json!({"approvalsReviewer": "auto_review"}),
    ] {
        let thread = app.thread_with(params).await;
        let played = app.play(&thread, &[leave_sandbox(), add_file("../outside/log")]).await;
        assert_like(&played.items(), json!([{}, {"status": "declined"}, {"status": "declined"}, {"text": "done"}]));
    }
    assert_eq!(runs(&world), 0);
}

#[tokio::test]
async fn an_ordinary_follower_is_asked_only_once_the_starter_has_gone() {
    let world = World::new().await;
    let (mut starter, mut follower) = (world.app().await, world.app().await);
    let mut console = App::spawn(&mut world.command(&["app-server"]));
    console.initialize(json!({"rookery": true})).await;
    let thread = starter.thread().await;
    for app in [&follower, &console] {
        app.ok("thread/resume", json!({"threadId": thread})).await;
    }
    let turn = starter.begin(&thread, &[leave_sandbox()]).await;
    let question = starter.until(COMMAND_APPROVAL, json!({})).await;
    console.until(COMMAND_APPROVAL, json!({})).await;
    follower.decide(&question, "accept").await;
    follower.catch_up().await;
    assert_eq!(follower.all(COMMAND_APPROVAL), json!([]));

    starter.close().await;
    let question = follower.until(COMMAND_APPROVAL, json!({})).await;
    follower.decide(&question, "decline").await;
    console.until("serverRequest/resolved", json!({"threadId": thread})).await;
    assert_eq!(follower.finish(&turn).await.answer(), "done");
    assert_eq!(runs(&world), 0);
}
