//! Paging, sorting and filtering threads, turns and items.

use crate::{kit::*, threads::thread_of_three_turns};

/// What the entries of all pages have at `pointer`, two to a page.
async fn paged(app: &App, method: &str, mut params: Value, pointer: &str) -> Value {
    let mut entries = Vec::new();
    params["limit"] = 2.into();
    loop {
        let mut page = app.ok(method, params.clone()).await;
        let found = column(&page["data"], pointer);
        assert!(found.len() <= 2, "{page:#}");
        entries.extend(found);
        params["cursor"] = page["nextCursor"].take();
        if params["cursor"].is_null() {
            return entries.into();
        }
    }
}

#[tokio::test]
async fn threads_are_paged_sorted_filtered_and_searched() {
    let world = World::new().await;
    let mut app = world.app().await;
    let mut ids = Vec::new();
    for (prompt, cwd) in [("apple", &world.work), ("birch", &world.outside), ("cedar", &world.work)] {
        let thread = app.thread_with(json!({"cwd": cwd})).await;
        app.play_with(json!({"threadId": thread, "input": text(prompt)})).await;
        ids.push(thread);
    }
    app.thread().await;
    assert_eq!(world.run(&["exec", "daisy"]).await.code, Some(0));
    app.ok("thread/name/set", json!({"threadId": ids[1], "name": "Fix the Parser"})).await;
    app.play(&ids[0], &[]).await;

    for (params, expected) in [
        (json!({}), json!(["cedar", "birch", "apple"])),
        (json!({"sortKey": "created_at", "sortDirection": "asc"}), json!(["apple", "birch", "cedar"])),
        (json!({"sortKey": "updated_at"}), json!(["apple", "cedar", "birch"])),
        (json!({"cwd": world.work}), json!(["cedar", "apple"])),
        (json!({"cwd": [world.outside, world.home]}), json!(["birch"])),
        (json!({"searchTerm": "the pars"}), json!(["birch"])),
        (json!({"searchTerm": "CED"}), json!(["cedar"])),
        (json!({"modelProviders": ["another"]}), json!([])),
        (json!({"sourceKinds": ["exec"]}), json!(["daisy"])),
        (json!({"originators": ["rookery_exec"], "sourceKinds": ["exec", "vscode"]}), json!(["daisy"])),
        (json!({"includedThreadIds": ids[..2], "excludedThreadIds": [ids[0]]}), json!(["birch"])),
    ] {
        assert_eq!(paged(&app, "thread/list", params.clone(), "/preview").await, expected, "{params}");
    }
}

#[tokio::test]
async fn loaded_threads_are_those_that_this_client_follows() {
    let world = World::new().await;
    let (app, other) = (world.app().await, world.app().await);
    let ours = json!([app.thread().await, app.thread().await, app.thread().await]);
    other.thread().await;
    assert_eq!(paged(&app, "thread/loaded/list", json!({}), "").await, ours);
}

#[tokio::test]
async fn turns_are_paged_both_ways_in_each_view() {
    let world = World::new().await;
    let mut app = world.app().await;
    let (thread, turns) = thread_of_three_turns(&mut app).await;
    let method = "thread/turns/list";
    assert_eq!(paged(&app, method, json!({"threadId": thread}), "/id").await, json!([turns[2], turns[1], turns[0]]));
    let whole = json!({"threadId": thread, "sortDirection": "asc", "itemsView": "full"});
    assert_eq!(paged(&app, method, whole, "").await, app.read(&thread).await["turns"]);

    app.play(&thread, &[Step::say("aside").and(Step::sh("true"))]).await;
    for (view, items) in [("notLoaded", json!([])), ("summary", json!([{"type": "userMessage"}, {"text": "done"}]))] {
        let page = app.ok(method, json!({"threadId": thread, "limit": 1, "itemsView": view})).await;
        assert_like(&page["data"], json!([{"itemsView": view, "items": items}]));
    }
}

#[tokio::test]
async fn items_are_paged_across_a_forks_border_and_within_a_turn() {
    let world = World::new().await;
    let mut app = world.app().await;
    let (parent, turns) = thread_of_three_turns(&mut app).await;
    let thread =
        app.ok("thread/fork", json!({"threadId": parent, "lastTurnId": turns[1]})).await["thread"]["id"].take();
    let own = app.play(&thread, &[Step::say("aside").and(Step::sh("true"))]).await;
    let (method, turn) = ("thread/items/list", &own.turn["id"]);

    let mut texts = vec![None, Some("one"), None, Some("two"), None, Some("aside"), None, Some("done")];
    assert_eq!(paged(&app, method, json!({"threadId": thread}), "/item/text").await, json!(texts));
    texts.reverse();
    assert_eq!(
        paged(&app, method, json!({"threadId": thread, "sortDirection": "desc"}), "/item/text").await,
        json!(texts)
    );
    assert_eq!(paged(&app, method, json!({"threadId": thread, "turnId": turn}), "/item").await, own.items());
    let anchored =
        json!({"threadId": thread, "turnId": turn, "cursor": {"type": "item", "itemId": own.items()[2]["id"]}});
    assert_eq!(paged(&app, method, anchored, "/item/text").await, json!(["done"]));
}
