//! Importing a second time.

use super::*;

async fn unload(app: &mut App, thread: &str) {
    app.ok("thread/unsubscribe", json!({"threadId": thread})).await;
    app.until("thread/closed", json!({"threadId": thread})).await;
}

#[tokio::test]
async fn what_codex_has_added_is_added_and_a_turn_that_it_has_finished_is_made_whole() {
    let world = World::new().await;
    let mut thread = Rollout::new(&world, 1);
    thread.turn(1).save();
    for outcome in ["imported", "unchanged"] {
        assert_like(&import(&world, &[]).await, json!([{"outcome": outcome}]));
    }
    thread.ask(2, "q2").call("c", "exec_command", json!({"cmd": "make"})).save();
    assert_like(&import(&world, &[]).await, json!([{"outcome": "updated", "continuedAs": null}]));

    thread.result("c", "Wall time: 1 seconds\nExit code: 0\nOutput:\nbuilt").answer("a2");
    thread.rights(profile(&[])).turn(3).save();
    let resumed = world.app().await.ok("thread/resume", json!({"threadId": thread.id})).await;
    let finished = json!({"status": "completed", "items": [{}, {"aggregatedOutput": "built"}, {"text": "a2"}]});
    assert_like(&resumed, json!({"sandbox": {"type": "readOnly"}, "thread": {"turns": [{}, finished, {"id": id(3)}]}}));
    world.succeed(&["store", "verify"]).await;
}

#[tokio::test]
async fn when_both_have_gone_on_codexs_version_becomes_a_fork_that_goes_on_following_it() {
    let world = World::new().await;
    let mut thread = Rollout::new(&world, 1);
    thread.turn(1).save();
    world.succeed(&["exec", "resume", &thread.id, "ours"]).await;
    thread.rights(profile(&[(path(&world.work), "write")])).save();
    assert_like(&import(&world, &[]).await, json!([{"outcome": "unchanged"}]));

    thread.turn(2).save();
    let forked = import(&world, &[]).await;
    let fork = forked[0]["continuedAs"].clone();
    assert_eq!(forked[0]["outcome"], "forked");
    thread.turn(3).save();
    assert_like(&import(&world, &[]).await, json!([{"outcome": "updated", "continuedAs": fork}]));
    let app = world.app().await;
    assert_eq!(questions(&app, &*thread.id).await, ["q1", "ours"]);
    assert_eq!(questions(&app, fork).await, ["q1", "q2", "q3"]);
    world.succeed(&["store", "verify"]).await;
}

#[tokio::test]
async fn an_open_thread_waits_and_what_was_changed_here_stays() {
    let world = World::new().await;
    let (mut thread, mut app) = (Rollout::new(&world, 1), world.app().await);
    thread.turn(1).save();
    app.ok("thread/resume", json!({"threadId": thread.id, "sandbox": "read-only"})).await;
    app.ok("thread/name/set", json!({"threadId": thread.id, "name": "mine"})).await;
    thread.rights(json!({"type": "disabled"})).turn(2).save();
    assert_has(&import(&world, &[]).await[0]["notes"], "a client has it open");

    unload(&mut app, &thread.id).await;
    let resumed = app.ok("thread/resume", json!({"threadId": thread.id})).await;
    assert_like(&resumed, json!({"sandbox": {"type": "readOnly"}, "thread": {"name": "mine", "turns": [{}, {}]}}));

    app.ok("thread/revert", json!({"threadId": thread.id, "beforeTurnId": id(2)})).await;
    unload(&mut app, &thread.id).await;
    thread.turn(3).save();
    assert_like(&import(&world, &[]).await, json!([{"outcome": "forked"}]));
    assert_eq!(questions(&app, &*thread.id).await, ["q1"]);
}

#[tokio::test]
async fn a_file_that_has_lost_turns_takes_none_away() {
    let world = World::new().await;
    Rollout::new(&world, 1).turn(1).turn(2).save();
    import(&world, &[]).await;
    Rollout::new(&world, 1).turn(1).save();
    assert_like(&import(&world, &[]).await, json!([{"outcome": "unchanged"}]));
    assert_eq!(questions(&world.app().await, id(1)).await, ["q1", "q2"]);
}
