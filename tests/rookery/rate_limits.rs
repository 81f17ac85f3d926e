//! Waiting for a provider's rate limit.

use std::time::Duration;

use crate::kit::*;

#[tokio::test]
async fn a_rate_limit_is_waited_out_however_often_it_comes() {
    let world = World::new().await;
    world.configure("[model_providers.openai]\nrequest_max_retries = 0\nstream_max_retries = 0");
    let mut app = world.app().await;
    let thread = app.thread().await;
    let played = app.play(&thread, &[Step::say("at last").failing([Fault::RetryAfter(429, Duration::ZERO); 4])]).await;
    assert_eq!(played.answer(), "at last");
    assert_eq!(column(&played.all("error"), "/error/codexErrorInfo"), ["rateLimitExceeded"; 4]);
}

#[tokio::test]
async fn one_wait_holds_every_thread_of_that_key_visibly_and_no_other_key() {
    let world = World::new().await;
    let mut app = world.app().await;
    let [first, second] = [app.thread().await, app.thread().await];
    app.begin(&first, &[Step::say("no").failing([Fault::RetryAfter(429, Duration::from_secs(600))])]).await;
    app.until("error", json!({"willRetry": true})).await;
    let turn = app.begin(&second, &[]).await;
    assert_has(app.until("warning", json!({"threadId": second})).await, "waits for the rate limit of openai");
    assert_like(&app.ok("server/status", json!({})).await["scheduler"]["providers"], json!([{"waiting": 2}]));
    app.ok("turn/interrupt", json!({"threadId": second, "turnId": turn})).await;
    assert_eq!(world.model.requests().len(), 1);

    let mut other = App::start(world.command(&["app-server"]).env("OPENAI_API_KEY", "sk-another-key-0123")).await;
    let thread = other.thread().await;
    assert_eq!(other.play(&thread, &[]).await.answer(), "done");
}

#[tokio::test]
async fn an_exhausted_quota_fails_at_once() {
    let world = World::new().await;
    let mut app = world.app().await;
    let thread = app.thread().await;
    let played = app.play(&thread, &[Step::say("no").failing([Fault::Status(402)])]).await;
    assert_eq!(
        (&played.turn["error"]["codexErrorInfo"], world.model.requests().len()),
        (&json!("usageLimitExceeded"), 1)
    );
    let limits = app.ok("account/rateLimits/read", json!({})).await;
    assert_like(&limits, json!({"rateLimits": {"limitId": "openai", "primary": null}}));
}

#[tokio::test]
async fn a_model_that_is_barred_for_long_holds_up_no_other() {
    let world = World::new().await;
    let mut app = world.app().await;
    let [barred, other] = [app.thread().await, app.thread_with(json!({"model": "other"})).await];
    app.begin(&barred, &[Step::say("no").failing([Fault::RetryAfter(429, Duration::from_secs(7200))])]).await;
    assert_has(app.until("warning", json!({"threadId": barred})).await, "openai, for 71");
    assert_eq!(app.play(&other, &[]).await.answer(), "done");
}
