//! Work that goes on without its clients, and many clients on one thread.

use super::*;

pub async fn appears(world: &World, name: &str) {
    eventually(name, async || world.read(name).is_some()).await;
}

async fn all_unload(server: &Server, world: &World) {
    let is_empty = async || server.get("/metrics", &[]).await.text().await.contains("\nrookery_loaded_threads 0\n");
    eventually("every thread to be unloaded", is_empty).await;
    assert_eq!(std::fs::read_dir(world.home.join("rookery/host/kept")).unwrap().count(), 0);
}

#[tokio::test]
async fn a_turn_goes_on_when_its_tab_closes_and_the_next_tab_gets_its_approval() {
    let world = World::new().await;
    let server = Server::start(&world).await;
    let first = server.tab().await;
    let thread = first.thread().await;
    let turn = first.begin(&thread, &[add_file("alone").gated("go"), Step::escalated("touch approved", "why")]).await;
    close(&server, first).await;
    world.model.open_gate("go");
    appears(&world, "alone").await;

    let mut second = server.tab().await;
    second.ok("thread/resume", json!({"threadId": thread})).await;
    let request = second.until(COMMAND_APPROVAL, json!({})).await;
    second.decide(&request, "accept").await;
    assert_eq!(second.finish(&turn).await.answer(), "done");
    assert!(world.read("approved").is_some());
    drop(second);
    all_unload(&server, &world).await;
}

#[tokio::test]
async fn serve_continues_its_own_turns_after_a_crash_and_after_a_stop_and_no_others() {
    let world = World::new().await;
    let server = Server::start(&world).await;
    let (tab, app) = (server.tab().await, world.app().await);
    tab.begin(&tab.thread().await, &[add_file("one").gated("one"), add_file("two").gated("two")]).await;
    let others = app.thread().await;
    app.begin(&others, &[add_file("foreign").gated("one")]).await;
    world.kill_host();
    world.model.open_gate("one");
    appears(&world, "one").await;

    let mut socket = server.socket().await;
    assert_eq!(server.stop().await.code, Some(0));
    assert!(matches!(socket.next().await, Some(Ok(Message::Close(Some(frame)))) if u16::from(frame.code) == 1012));
    let watcher = world.app().await;
    eventually("the turn to park", async || watcher.ok("server/status", json!({})).await["threads"] == json!([])).await;
    world.model.open_gate("two");
    let server = Server::start(&world).await;
    appears(&world, "two").await;
    all_unload(&server, &world).await;
    assert_eq!(watcher.read(&others).await["turns"][0]["status"], "inProgress");
    assert_eq!(world.read("foreign"), None);
}

#[tokio::test]
async fn a_sub_agent_that_outlasts_its_parents_turn_is_kept_through_a_crash() {
    let world = World::new().await;
    let server = Server::start(&world).await;
    let mut tab = server.tab().await;
    let task = json!({"message": script(&[add_file("one").gated("one"), add_file("two").gated("two")])});
    tab.play(&tab.thread().await, &[Step::call("spawn_agent", &task.to_string())]).await;
    close(&server, tab).await;
    world.model.open_gate("one");
    appears(&world, "one").await;
    world.kill_host();
    world.model.open_gate("two");
    appears(&world, "two").await;
    all_unload(&server, &world).await;
}

#[tokio::test]
async fn a_comparison_is_kept_through_a_crash() {
    let world = World::new().await;
    let server = Server::start(&world).await;
    let tab = server.tab().await;
    let variants = json!([{"label": "a", "input": text(&script(&[add_file("a").gated("go")]))}]);
    let params = json!({"threadId": tab.thread().await, "variants": variants, "check": "test -e a"});
    let id = tab.ok("comparison/start", params).await["comparison"]["id"].take();
    close(&server, tab).await;
    world.kill_host();
    world.model.open_gate("go");

    let (watcher, passed) =
        (world.app().await, json!({"status": "completed", "variants": [{"check": {"exitCode": 0}}]}));
    let read = async || watcher.ok("comparison/read", json!({"comparisonId": id})).await["comparison"].take();
    eventually("the comparison to end", async || is_like(&read().await, &passed)).await;
    all_unload(&server, &world).await;
}

#[tokio::test]
async fn a_comparisons_budget_covers_a_sub_agent_that_starts_after_the_tab_has_closed() {
    let world = World::new().await;
    let server = Server::start(&world).await;
    let tab = server.tab().await;
    let task = json!({"message": script(&vec![Step::sh("true"); 12])});
    let steps = [Step::call("spawn_agent", &task.to_string()).gated("go"), Step::call("wait_agent", "{}")];
    let variants = json!([{"label": "a", "input": text(&script(&steps))}]);
    let params = json!({"threadId": tab.thread().await, "variants": variants, "budget": {"modelCalls": 5}});
    let id = tab.ok("comparison/start", params).await["comparison"]["id"].take();
    close(&server, tab).await;
    world.model.open_gate("go");

    let watcher = world.app().await;
    let read = async || watcher.ok("comparison/read", json!({"comparisonId": id})).await["comparison"].take();
    eventually("the comparison to end", async || read().await["status"] == "completed").await;
    assert_eq!(world.model.requests().len(), 5);
}

#[tokio::test]
async fn all_clients_see_one_order_and_the_first_answer_wins() {
    let world = World::new().await;
    let server = Server::start(&world).await;
    let mut apps =
        [server.tab().await, tab(server.socket().await, json!({"rookery": true})).await, world.rookery_app().await];
    let thread = apps[0].thread().await;
    for app in &apps[1..] {
        app.ok("thread/resume", json!({"threadId": thread})).await;
    }
    let turn = apps[0].begin(&thread, &[Step::escalated("touch ran", "why")]).await;
    let mut request = Value::Null;
    for app in &mut apps {
        request = app.until(COMMAND_APPROVAL, json!({})).await;
    }
    apps[1].decide(&request, "decline").await;

    let mut orders = Vec::new();
    for app in &mut apps {
        app.until("serverRequest/resolved", json!({"requestId": request["id"]})).await;
        app.decide(&request, "accept").await;
        let events = app.finish(&turn).await.events;
        orders.push(events.into_iter().filter(|event| event["params"]["seq"].is_u64()).collect::<Vec<_>>());
    }
    assert!(orders[0].len() > 4 && orders.iter().all(|order| *order == orders[0]));
    assert_eq!(world.read("ran"), None);
}

#[tokio::test]
async fn a_starter_that_stops_answering_heartbeats_gives_way_to_a_follower() {
    let world = World::new().await;
    let server = Server::start_with(&world, &["--port", "0", "--heartbeat", "0.2"]).await;
    let mut follower = world.app().await;
    let thread = follower.thread().await;
    let mut asleep = server.socket().await;
    let input = text(&script(&[Step::escalated("true", "why")]));
    for message in [
        json!({"id": 1, "method": "initialize", "params": {"clientInfo": {"name": "asleep", "version": "1"}}}),
        json!({"id": 2, "method": "turn/start", "params": {"threadId": thread, "input": input}}),
    ] {
        asleep.send(Message::text(format!("{message:#}"))).await.unwrap();
    }
    follower.until(COMMAND_APPROVAL, json!({})).await;
}

fn finishing_goal(thread: &Value, step: Step) -> Value {
    let objective = script(&[step, Step::call("update_goal", r#"{"status": "complete"}"#)]);
    json!({"threadId": thread, "objective": objective})
}

#[tokio::test]
async fn a_queue_and_a_goal_go_on_without_their_tab_and_through_a_crash() {
    let world = World::new().await;
    let server = Server::start(&world).await;
    let tab = server.tab().await;
    let thread = tab.thread().await;
    for name in ["one", "two", "three"] {
        let input = text(&script(&[add_file(name).gated(name)]));
        tab.ok("thread/queue/add", json!({"threadId": thread, "input": input})).await;
    }
    tab.ok("thread/goal/set", finishing_goal(&thread, add_file("goal"))).await;
    close(&server, tab).await;
    ["one", "two"].into_iter().for_each(|gate| world.model.open_gate(gate));
    appears(&world, "two").await;
    world.kill_host();
    world.model.open_gate("three");
    appears(&world, "goal").await;
    assert!(world.read("three").is_some());
    all_unload(&server, &world).await;
}

#[tokio::test]
async fn serve_starts_a_goal_that_a_crash_caught_between_turns_and_then_lets_its_thread_go() {
    let world = World::new().await;
    // Without a key, the goal is due and cannot start.
    let mut app = App::start(world.command(&["app-server"]).env_remove("OPENAI_API_KEY")).await;
    let thread = app.thread().await;
    app.ok("thread/goal/set", finishing_goal(&thread, add_file("goal"))).await;
    app.until("warning", json!({"threadId": thread})).await;
    world.kill_host();
    world.write(&format!("../home/rookery/host/kept/{}", thread.as_str().unwrap()), "");

    let server = Server::start(&world).await;
    appears(&world, "goal").await;
    all_unload(&server, &world).await;
}
