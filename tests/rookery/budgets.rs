//! Budgets and prices. The scripted model counts 100 tokens in and 10 out for each response.

use crate::kit::*;

fn long_task() -> Value {
    text(&script(&vec![Step::sh("true"); 50]))
}

#[track_caller]
fn assert_spent(played: &Played, reason: &str) {
    assert_has(played.failure(), reason);
    assert_eq!(played.turn["error"]["codexErrorInfo"], "sessionBudgetExceeded");
}

#[tokio::test]
async fn a_turns_budget_ends_it_after_its_tools_and_leaves_the_next_turn_alone() {
    for (budget, reason, calls) in
        [(json!({"modelCalls": 3}), "turn's budget of 3 model calls", 3), (json!({"tokens": 200}), "200 tokens", 2)]
    {
        let world = World::new().await;
        let mut app = world.app().await;
        let thread = app.thread().await;
        let played = app.play_with(json!({"threadId": thread, "input": long_task(), "budget": budget})).await;
        assert_spent(&played, reason);
        assert_eq!(column(&played.items_of("commandExecution"), "/status"), vec!["completed"; calls]);
        assert_eq!(app.play(&thread, &vec![Step::sh("true"); 4]).await.answer(), "done");
    }
}

#[tokio::test]
async fn time_cuts_a_command_off_and_a_misspelt_limit_is_refused() {
    let world = World::new().await;
    world.configure("budget.turn.time = '1s'");
    let mut app = world.app().await;
    let thread = app.thread().await;
    assert_spent(&app.play(&thread, &[world.endless_command()]).await, "1 seconds");
    assert!(!world.is_endless_command_running());
    assert_has(app.refused("thread/start", json!({"budget": {"token": 1}})).await, "token");
}

#[tokio::test]
async fn a_threads_budget_covers_its_sub_agents_and_outlives_a_crash_and_a_revert() {
    let world = World::new().await;
    let mut app = world.app().await;
    let thread = app.thread_with(json!({"budget": {"modelCalls": 8}})).await;
    let spawn = Step::call("spawn_agent", &json!({"message": script(&[Step::sh("true")])}).to_string());
    let first = app.play(&thread, &[spawn, Step::call("wait_agent", "{}")]).await.turn;
    assert_eq!(world.model.requests().len(), 5);
    app.ok("thread/revert", json!({"threadId": thread, "beforeTurnId": first["id"]})).await;
    world.kill_host();

    let mut app = world.app().await;
    assert_spent(&app.play_with(json!({"threadId": thread, "input": long_task()})).await, "thread's budget of 8");
    assert_spent(&app.play(&thread, &[]).await, "thread's budget of 8");
    let agent = app.ok("thread/list", json!({"parentThreadId": thread})).await["data"][0]["id"].take();
    assert_spent(&app.play(&agent, &[]).await, "thread's budget of 8");
    assert_eq!(world.model.requests().len(), 8);
    app.ok("thread/resume", json!({"threadId": thread, "budget": {"modelCalls": 9}})).await;
    assert_eq!(app.play(&thread, &[]).await.answer(), "done");
}

#[tokio::test]
async fn variants_share_a_comparisons_budget_and_are_still_checked() {
    let world = World::new().await;
    let mut app = world.rookery_app().await;
    let variants = ["a", "b", "c"].map(|label| json!({"label": label, "input": long_task()}));
    let params =
        json!({"threadId": app.thread().await, "variants": variants, "check": "true", "budget": {"modelCalls": 7}});
    app.ok("comparison/start", params).await;
    let result = app.until("comparison/completed", json!({})).await;
    let spent = json!({"status": "failed", "error": "the comparison's budget of 7 model calls is spent", "check": {"exitCode": 0}});
    assert_like(&result["params"]["comparison"]["variants"], json!([spent, spent, spent]));
    assert_eq!(world.model.requests().len(), 7);
}

#[tokio::test]
async fn a_cost_is_shown_only_where_there_is_a_price() {
    let world = World::new().await;
    world.configure("[prices.'priced-1.5']\ninput = 2\noutput = 10.5");
    let mut app = world.app().await;
    for (model, cost) in [("priced-1.5", json!(0.00061)), ("other", Value::Null)] {
        let thread = app.thread_with(json!({"model": model})).await;
        let played = app.play(&thread, &[Step::sh("true")]).await;
        assert_eq!(played.all("thread/tokenUsage/updated")[1]["tokenUsage"]["total"]["costUsd"], cost);
    }
}
