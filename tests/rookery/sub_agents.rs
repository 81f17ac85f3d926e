//! Agents that an agent spawns.

use crate::kit::*;

fn call(tool: &str, arguments: Value) -> Step {
    Step::call(tool, &arguments.to_string())
}

fn spawn(steps: &[Step]) -> Step {
    call("spawn_agent", json!({"message": script(steps)}))
}

fn wait() -> Step {
    call("wait_agent", json!({}))
}

fn first_agent(played: &Played) -> Value {
    played.items_of("collabAgentToolCall")[0]["receiverThreadIds"][0].take()
}

#[tokio::test]
async fn an_agent_is_spawned_messaged_and_closed_and_each_result_arrives_once() {
    let world = World::new().await;
    let mut app = world.app().await;
    let thread = app.thread().await;
    let played = app.play(&thread, &[spawn(&[add_file("made"), Step::say("result one")]), wait(), wait()]).await;
    let agent = first_agent(&played);
    let state = |message: Value| json!({agent.as_str().unwrap(): {"status": "completed", "message": message}});
    let expected = json!([
        {"tool": "spawnAgent", "status": "completed", "senderThreadId": thread},
        {"tool": "wait", "agentsStates": state(json!("result one"))},
        {"tool": "wait", "agentsStates": state(Value::Null)},
    ]);
    assert_like(&played.items_of("collabAgentToolCall"), expected);
    assert_eq!(world.read("made").unwrap(), "text\n");

    let send = call("send_input", json!({"id": agent, "message": script(&[Step::say("result two")])}));
    app.play(&thread, &[send.clone(), wait(), call("close_agent", json!({"id": agent})), send]).await;
    let results = world.tool_results();
    assert_eq!(["result one", "result two"].map(|it| results.concat().matches(it).count()), [1, 1]);
    assert_has(results.last().unwrap(), "no open agent");

    assert_like(&app.ok("thread/list", json!({})).await["data"], json!([{"id": thread}]));
    let children = app.ok("thread/list", json!({"parentThreadId": thread})).await;
    assert_like(&children["data"], json!([{"id": agent, "parentThreadId": thread}]));
    app.ok("thread/delete", json!({"threadId": thread})).await;
    assert_has(app.refused("thread/read", json!({"threadId": agent})).await, "no rollout found");
}

#[tokio::test]
async fn an_agent_inherits_the_effort_only_with_the_model() {
    let world = World::new().await;
    let mut app = world.app().await;
    let started = app.ok("thread/start", json!({"config": {"model_reasoning_effort": "high"}})).await;
    for (model, effort) in [(started["model"].clone(), json!("high")), (json!("another"), Value::Null)] {
        let spawn = call("spawn_agent", json!({"model": model, "message": script(&[Step::say("done")])}));
        let agent = first_agent(&app.play(&started["thread"]["id"], &[spawn, wait()]).await);
        assert_like(&app.read(&agent).await, json!({"model": model, "reasoningEffort": effort}));
    }
}

#[tokio::test]
async fn an_isolated_agents_work_arrives_by_merging() {
    let world = World::new().await;
    world.commit_project();
    let mut app = world.app().await;
    let thread = app.thread().await;
    let isolated =
        call("spawn_agent", json!({"isolated": true, "message": script(&[Step::sh("sed -i s/one/ONE/ a.txt")])}));
    let agent = first_agent(&app.play(&thread, &[isolated, Step::sh("sed -i s/five/FIVE/ a.txt"), wait()]).await);
    assert_eq!(world.read("a.txt").unwrap(), "one\ntwo\nthree\nfour\nFIVE\n");
    let (described, id) = (app.read(&agent).await, json!({"id": agent}));
    let played = app.play(&thread, &[call("merge_agent", id.clone()), call("close_agent", id)]).await;
    assert_like(
        &played.items_of("fileChange"),
        json!([{"status": "completed", "changes": [{"path": world.work.join("a.txt")}]}]),
    );
    assert_eq!(world.read("a.txt").unwrap(), "ONE\ntwo\nthree\nfour\nFIVE\n");
    assert!(!cwd_of(&described).exists());
}

#[tokio::test]
async fn depth_and_count_are_bounded() {
    let world = World::new().await;
    world.configure("[agents]\nmax_threads = 1\nmax_depth = 1");
    let mut app = world.app().await;
    let thread = app.thread().await;
    app.play(&thread, &[spawn(&[spawn(&[])]), spawn(&[]), wait()]).await;
    assert_has(&world.tool_results()[1], "which is the limit");
    assert!(world.model.requests().iter().any(|request| request.body.to_string().contains("cannot have sub-agents")));
    assert_eq!(column(&app.ok("thread/list", json!({"ancestorThreadId": thread})).await["data"], "").len(), 1);
}

#[tokio::test]
async fn an_interrupt_and_a_client_that_leaves_stop_the_whole_tree() {
    for interrupts in [true, false] {
        let world = World::new().await;
        let (app, _keeps_the_host) = (world.app().await, world.app().await);
        let thread = app.thread().await;
        let turn = app.begin(&thread, &[spawn(&[spawn(&[world.endless_command()]), wait()]), wait()]).await;
        eventually("the command", async || world.is_endless_command_running()).await;
        if interrupts {
            app.ok("turn/interrupt", json!({"threadId": thread, "turnId": turn})).await;
        } else {
            app.close().await;
        }
        eventually("the command to stop", async || !world.is_endless_command_running()).await;
    }
}

#[tokio::test]
async fn the_tree_continues_after_a_crash_and_its_approvals_reach_the_root() {
    let world = World::new().await;
    let mut app = world.app().await;
    let thread = app.thread_with(json!({"sandbox": "workspace-write", "approvalPolicy": "untrusted"})).await;
    let grandchild = [Step::sh("echo once >> made")];
    let turn = app.begin(&thread, &[spawn(&[spawn(&grandchild), wait(), Step::say("the result")]), wait()]).await;
    app.until(COMMAND_APPROVAL, json!({})).await;
    world.kill_host();

    let mut app = world.app().await;
    app.ok("thread/resume", json!({"threadId": thread})).await;
    let request = app.until(COMMAND_APPROVAL, json!({})).await;
    app.decide(&request, "accept").await;
    app.finish(&turn).await.answer();
    assert_eq!(world.tool_results().concat().matches("the result").count(), 1);
    assert_eq!(world.read("made").unwrap(), "once\n");
    assert_eq!(column(&app.ok("thread/list", json!({"ancestorThreadId": thread})).await["data"], "").len(), 2);
}

#[tokio::test]
async fn an_agent_loses_the_rights_that_its_parent_loses() {
    let world = World::new().await;
    let mut app = world.app().await;
    let thread = app.thread().await;
    let agent = first_agent(&app.play(&thread, &[spawn(&[Step::sh("touch made").gated("go")])]).await);
    app.play_with(json!({"threadId": thread, "input": text("hi"), "sandboxPolicy": {"type": "readOnly"}})).await;
    assert_eq!(app.ok("thread/resume", json!({"threadId": agent})).await["sandbox"]["type"], "readOnly");
    world.model.open_gate("go");
    app.play(&thread, &[wait()]).await;
    assert_eq!(world.read("made"), None);
}

#[tokio::test]
async fn an_agent_that_outlasts_the_turn_can_be_interrupted_and_stops_a_rewind_and_gets_no_rights_from_a_client() {
    let world = World::new().await;
    let mut app = world.app().await;
    let thread = app.thread().await;
    let played = app.play(&thread, &[spawn(&[world.endless_command().gated("go")])]).await;
    world.model.open_gate("go");
    eventually("the command", async || world.is_endless_command_running()).await;
    app.ok("turn/interrupt", json!({"threadId": thread, "turnId": played.turn["id"]})).await;
    assert!(!world.is_endless_command_running());
    let rewind = json!({"threadId": thread, "beforeTurnId": played.turn["id"], "restoreFiles": true});
    assert_has(app.refused("thread/revert", rewind).await, "sub-agent");
    let resume = json!({"threadId": first_agent(&played), "sandbox": "danger-full-access"});
    assert_eq!(app.ok("thread/resume", resume).await["sandbox"]["type"], "workspaceWrite");
}

#[tokio::test]
async fn a_merge_that_was_rewound_can_be_done_again_whatever_its_files_are_called() {
    let world = World::new().await;
    let mut app = world.app().await;
    let thread = app.thread().await;
    let task = script(&[Step::sh("touch made \"$(printf 'odd\\377')\"")]);
    let agent = first_agent(
        &app.play(&thread, &[call("spawn_agent", json!({"isolated": true, "message": task})), wait()]).await,
    );
    for _ in 0..2 {
        let turn = app.play(&thread, &[call("merge_agent", json!({"id": agent}))]).await.turn;
        assert_eq!(std::fs::read_dir(&world.work).unwrap().count(), 2);
        app.ok("thread/revert", json!({"threadId": thread, "beforeTurnId": turn["id"], "restoreFiles": true})).await;
        assert_eq!(world.read("made"), None);
    }
    app.play(&thread, &[call("close_agent", json!({"id": agent}))]).await;
    assert_eq!(read_in(&app.read(&agent).await, "made").unwrap(), "");
}

#[tokio::test]
async fn exec_interrupts_the_agents_that_outlast_its_turn() {
    let world = World::new().await;
    let ran = world.run(&["exec", &script(&[spawn(&[Step::say("never").gated("shut")])])]).await;
    assert_has(ran.stderr, "interrupted the sub-agents");
    let app = world.app().await;
    let agent = app.ok("thread/list", json!({"sourceKinds": ["subAgent"]})).await["data"][0]["id"].take();
    assert_like(&app.read(&agent).await["turns"], json!([{"status": "interrupted"}]));
}

#[tokio::test]
async fn a_quarantined_parent_stops_its_agents_and_takes_them_along() {
    let world = World::new().await;
    let mut app = world.app().await;
    let thread = app.thread().await;
    let agent = first_agent(&app.play(&thread, &[spawn(&[world.endless_command()])]).await);
    eventually("the command", async || world.is_endless_command_running()).await;
    app.ok("debug/fault", json!({"threadId": thread, "places": (["thread"; 5])})).await;
    assert_has(app.play(&thread, &[]).await.failure(), "quarantined");
    eventually("the command to stop", async || !world.is_endless_command_running()).await;
    app.ok("thread/delete", json!({"threadId": thread})).await;
    assert_has(app.refused("thread/read", json!({"threadId": agent})).await, "no rollout found");
}
