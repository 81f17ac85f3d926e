//! A provider that fails.

use std::time::{Duration, Instant};

use crate::kit::*;

const AT_ONCE: Fault = Fault::RetryAfter(503, Duration::from_millis(1));

async fn play_with_provider(world: &World, setting: Value, step: Step) -> Played {
    let mut app = world.app().await;
    let thread = app.thread_with(json!({"config": {"model_providers": {"openai": setting}}})).await;
    app.play(&thread, &[step]).await
}

#[tokio::test]
async fn a_failed_or_cut_call_is_sent_again_unchanged() {
    let world = World::new().await;
    let step = Step::say("abcd").chunks(2).failing([Fault::Status(500), Fault::Cut]);
    let played = play_with_provider(&world, json!({}), step).await;
    assert_eq!(played.answer(), "abcd");
    assert_like(&played.all("error"), json!([{"willRetry": true}, {"willRetry": true}]));
    assert_like(&played.items_of("agentMessage"), json!([{"text": "ab"}, {"text": "abcd"}]));
    let bodies: Vec<Value> = world.model.requests().into_iter().map(|request| request.body).collect();
    assert_eq!(bodies, vec![world.last_request(); 3]);
}

#[tokio::test]
async fn retry_after_is_honoured() {
    let world = World::new().await;
    let (wait, start) = (Duration::from_millis(700), Instant::now());
    let played = play_with_provider(&world, json!({}), Step::say("ok").failing([Fault::RetryAfter(429, wait)])).await;
    assert_eq!(played.answer(), "ok");
    assert!(start.elapsed() >= wait);
}

#[tokio::test]
async fn the_wait_for_a_retry_can_be_interrupted() {
    let world = World::new().await;
    let mut app = world.app().await;
    let thread = app.thread().await;
    let turn = app.begin(&thread, &[Step::say("no").failing([Fault::RetryAfter(429, Duration::from_secs(50))])]).await;
    app.until("error", json!({"willRetry": true})).await;
    app.ok("turn/interrupt", json!({"threadId": thread, "turnId": turn})).await;
    assert_eq!(app.finish(&turn).await.turn["status"], "interrupted");
    assert_eq!(world.model.requests().len(), 1);
}

#[tokio::test]
async fn retries_run_out() {
    let world = World::new().await;
    let limits = json!({"request_max_retries": 2, "stream_max_retries": 2});
    let played = play_with_provider(&world, limits, Step::say("never").failing([AT_ONCE; 9])).await;
    assert_has(played.failure(), "503");
    assert_eq!(column(&played.all("error"), "/willRetry"), [true, true, false]);
    assert_eq!(world.model.requests().len(), 3);
}

#[tokio::test]
async fn a_refusal_is_not_retried() {
    for (status, info) in [(400, "badRequest"), (401, "unauthorized")] {
        let world = World::new().await;
        let played = play_with_provider(&world, json!({}), Step::say("never").failing([Fault::Status(status)])).await;
        assert_has(played.failure(), &format!("scripted failure {status}"));
        assert_eq!(played.turn["error"]["codexErrorInfo"], info);
        assert_eq!(world.model.requests().len(), 1);
    }
}

#[tokio::test]
async fn a_silent_provider_is_given_up_on() {
    let world = World::new().await;
    let step = Step::say("at last").failing([Fault::Silence]);
    let played = play_with_provider(&world, json!({"stream_idle_timeout_ms": 300}), step).await;
    assert_eq!(played.answer(), "at last");
    assert_eq!(played.all("error")[0]["willRetry"], true);
}
