//! `review/start`.

use crate::kit::*;

async fn review(app: &App, thread: &Value, target: Value) -> Value {
    let mut started = app.ok("review/start", json!({"threadId": thread, "target": target})).await;
    assert_eq!(started["reviewThreadId"], *thread);
    started["turn"]["id"].take()
}

fn scripted(steps: &[Step]) -> Value {
    json!({"type": "custom", "instructions": script(steps)})
}

async fn assert_can_write(world: &World, app: &mut App, thread: &Value, name: &str) {
    app.play(thread, &[add_file(name)]).await.answer();
    assert!(world.read(name).is_some());
}

#[tokio::test]
async fn a_review_only_looks_and_the_next_turn_can_act_on_it() {
    let world = World::new().await;
    world.configure("review_model = 'gpt-5.4'");
    let mut app = world.app().await;
    let thread = app.thread().await;
    let turn = review(&app, &thread, scripted(&[add_file("a"), Step::sh("touch b"), Step::say("One fault.")])).await;
    let played = app.finish(&turn).await;

    let kinds = ["enteredReviewMode", "userMessage", "commandExecution", "agentMessage", "exitedReviewMode"];
    assert_eq!(column(&played.items(), "/type"), kinds);
    assert_eq!(played.items()[4]["review"], "One fault.");
    assert_eq!(app.read(&thread).await["turns"][0]["items"], played.items());
    assert_eq!([world.read("a"), world.read("b")], [None, None]);
    assert_eq!(world.last_request()["model"], "gpt-5.4");
    assert_has(world.notes().concat(), "you are a code reviewer");

    assert_can_write(&world, &mut app, &thread, "fix").await;
    assert_ne!(world.last_request()["model"], "gpt-5.4");
    assert_has(world.last_request(), "One fault.");
}

#[tokio::test]
async fn the_command_that_each_target_suggests_shows_its_change() {
    let world = World::new().await;
    world.write("a", "base\n");
    world.commit_project();
    world.git(&["branch", "it's;$(main)"]);
    world.write("a", "committed\n");
    world.git(&["commit", "-qam", "second"]);
    let mut app = world.app().await;
    let thread = app.thread().await;

    let sha = world.git(&["rev-parse", "HEAD"]);
    for target in [json!({"type": "baseBranch", "branch": "it's;$(main)"}), json!({"type": "commit", "sha": sha})] {
        let turn = review(&app, &thread, target).await;
        let asked = app.finish(&turn).await.items()[1]["content"][0]["text"].take();
        app.play(&thread, &[Step::sh(asked.as_str().unwrap().lines().last().unwrap())]).await;
        assert_has(world.tool_results().pop().unwrap(), "-base\n+committed");
    }
    let turn = review(&app, &thread, json!({"type": "uncommittedChanges"})).await;
    assert_eq!(app.finish(&turn).await.items()[0]["review"], "uncommitted changes");
    for branch in ["", "--output=x", "a\nb"] {
        let target = json!({"type": "baseBranch", "branch": branch});
        assert_has(app.refused("review/start", json!({"threadId": thread, "target": target})).await, "must name");
    }
}

#[tokio::test]
async fn a_review_outlives_a_crash_and_binds_no_fork_and_no_later_turn() {
    let world = World::new().await;
    let mut app = world.app().await;
    let thread = app.thread().await;
    app.play(&thread, &[]).await;
    let turn =
        review(&app, &thread, scripted(&[Step::sh("touch b").gated("go"), Step::say("no").gated("never")])).await;
    let second = json!({"threadId": thread, "target": {"type": "uncommittedChanges"}});
    assert_has(app.refused("review/start", second).await, "a turn of its own");
    for (name, cut) in [("whole", json!(null)), ("before", turn.clone())] {
        let fork = app.ok("thread/fork", json!({"threadId": thread, "beforeTurnId": cut})).await["thread"]["id"].take();
        assert_can_write(&world, &mut app, &fork, name).await;
    }

    world.kill_host();
    world.model.open_gate("go");
    let mut app = world.app().await;
    app.ok("thread/resume", json!({"threadId": thread, "sandbox": "workspace-write"})).await;
    app.until("item/completed", json!({"item": {"type": "commandExecution"}})).await;
    assert_eq!(world.read("b"), None);
    app.ok("turn/interrupt", json!({"threadId": thread, "turnId": turn})).await;
    assert_like(&app.finish(&turn).await.items_of("exitedReviewMode"), json!([{}]));
    assert_can_write(&world, &mut app, &thread, "later").await;
}
