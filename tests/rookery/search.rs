//! Searching what was said. The scripted model says `ok` to a message without a script.

use crate::kit::*;

async fn thread_of(app: &mut App, messages: &[&str]) -> (Value, Vec<Value>) {
    let (thread, mut turns) = (app.thread().await, Vec::new());
    for message in messages {
        turns.push(app.play_with(json!({"threadId": thread, "input": text(message)})).await.turn["id"].take());
    }
    (thread, turns)
}

async fn found(app: &App, term: &str) -> Vec<Value> {
    column(&app.ok("thread/search", json!({"searchTerm": term})).await["data"], "/thread/id")
}

#[tokio::test]
async fn messages_are_found_in_any_case_and_the_output_of_tools_is_not() {
    let world = World::new().await;
    let mut app = world.app().await;
    let mut random = fastrand::Rng::with_seed(1);
    let noise: String = (0..50_000).map(|_| random.digit(10)).collect();
    let (large, _) = thread_of(&mut app, &[&format!("{noise} a \"Größe\"\nof {noise}")]).await;
    world.model.teach("work", vec![Step::sh("echo printed"), Step::say("The answer is PARSNIP.")]);
    let (working, _) = thread_of(&mut app, &["work"]).await;

    // The second time, the first search has left its sketches.
    for _ in 0..2 {
        assert_eq!(found(&app, "printed").await, [""; 0]);
        assert_eq!(found(&app, " \"GRÖßE\"\nOf ").await, std::slice::from_ref(&large));
        let page = app.ok("thread/search", json!({"searchTerm": "parsnip"})).await;
        assert_like(&page["data"], json!([{"thread": {"id": working}, "snippet": "The answer is PARSNIP."}]));
    }
    assert_has(app.refused("thread/search", json!({"searchTerm": " "})).await, "must not be empty");
    assert_has(app.refused("thread/search", json!({"searchTerm": "a", "cursor": "x"})).await, "invalid cursor");
    assert_has(world.succeed(&["threads", "search", "Parsnip"]).await, "The answer is PARSNIP.");
}

#[tokio::test]
async fn a_search_follows_new_turns_forks_reverts_and_archiving() {
    let world = World::new().await;
    let mut app = world.app().await;
    let (thread, turns) = thread_of(&mut app, &["apples", "bananas"]).await;
    let early = app.ok("thread/fork", json!({"threadId": thread, "lastTurnId": turns[0]})).await["thread"]["id"].take();
    assert_eq!(found(&app, "cherries").await, [""; 0]);
    app.play_with(json!({"threadId": thread, "input": text("cherries")})).await;
    assert_eq!(found(&app, "cherries").await, std::slice::from_ref(&thread));
    assert_eq!(found(&app, "bananas").await, std::slice::from_ref(&thread));
    assert_eq!(found(&app, "apples").await, [early.clone(), thread.clone()]);

    app.ok("thread/revert", json!({"threadId": thread, "beforeTurnId": turns[1]})).await;
    assert_eq!(found(&app, "bananas").await, [""; 0]);
    app.ok("thread/archive", json!({"threadId": thread})).await;
    assert_eq!(found(&app, "apples").await, [early]);
    let archived = app.ok("thread/search", json!({"searchTerm": "apples", "archived": true})).await;
    assert_eq!(column(&archived["data"], "/thread/id"), [thread]);
}

#[tokio::test]
async fn pages_reach_every_match_once_and_a_stream_can_be_cancelled() {
    let world = World::new().await;
    let mut app = world.app().await;
    let (mut matching, (other, _)) = (Vec::new(), thread_of(&mut app, &["straw"]).await);
    for _ in 0..4 {
        matching.push(thread_of(&mut app, &["needle"]).await.0);
        for _ in 0..35 {
            app.ok("thread/fork", json!({"threadId": other, "excludeTurns": true})).await;
        }
    }
    let asking = |cursor: &Value| json!({"searchTerm": "needle", "limit": 2, "sortDirection": "asc", "cursor": cursor});
    let first = app.ok("thread/search/stream", asking(&Value::Null)).await;
    let second = app.ok("thread/search", asking(&first["nextCursor"])).await;
    assert_eq!([&first, &second].map(|page| column(&page["data"], "/thread/id")).concat(), matching);
    assert_eq!(second["nextCursor"], Value::Null);
    app.catch_up().await;
    let partials = column(&app.all("thread/search/partial"), "/data");
    assert_eq!(partials.iter().flat_map(|data| column(data, "/thread/id")).collect::<Vec<_>>(), matching[..2]);

    let search = json!({"id": "s", "method": "thread/search/stream", "params": {"searchTerm": "nowhere"}});
    let cancel = json!({"id": "c", "method": "thread/search/stream/cancel", "params": {"requestId": "s"}});
    app.client.send_line(format!("{search}\n{cancel}\n").into_bytes()).await.unwrap();
    assert_has(&app.until_like(json!({"id": "s"})).await["error"]["message"], "cancelled");
}

#[tokio::test]
async fn occurrences_come_in_order_and_lead_to_their_turns() {
    let world = World::new().await;
    let mut app = world.app().await;
    let (parent, turns) = thread_of(&mut app, &["none", "😀 Pear and pear"]).await;
    for ephemeral in [false, true] {
        let thread =
            app.ok("thread/fork", json!({"threadId": parent, "ephemeral": ephemeral})).await["thread"]["id"].take();
        let last = app.play_with(json!({"threadId": thread, "input": text("PEARS")})).await.turn;
        let (mut all, mut cursor) = (Vec::new(), Value::Null);
        while all.is_empty() || !cursor.is_null() {
            let params = json!({"threadId": thread, "searchTerm": "pear", "limit": 1, "cursor": cursor});
            let mut page = app.ok("thread/searchOccurrences", params).await;
            all.push(page["data"][0].take());
            cursor = page["nextCursor"].take();
        }
        let at =
            |turn: &Value, start: u32| json!({"turnId": turn, "snippetMatchRange": {"start": start, "end": start + 4}});
        assert_like(&json!(all), json!([at(&turns[1], 3), at(&turns[1], 12), at(&last["id"], 0)]));
        let page = app.ok("thread/turns/list", json!({"threadId": thread, "cursor": all[0]["turnCursor"]})).await;
        assert_eq!(page["data"][0]["id"], turns[1]);
    }
}
