//! Tokens that a client supplies and renews.

use super::{issuer::WORKSPACE, *};

const REFRESH: &str = "account/chatgptAuthTokens/refresh";

fn new_tokens(site: &Site) -> Value {
    let access = site.issuer.state().issue(3600)["access_token"].take();
    json!({"type": "chatgptAuthTokens", "accessToken": access, "chatgptAccountId": WORKSPACE, "chatgptPlanType": "team"})
}

#[tokio::test]
async fn they_serve_one_connection_and_touch_no_file() {
    let site = Site::new().await;
    let (mut app, mut other, tokens) = (site.app().await, site.app().await, new_tokens(&site));
    assert_eq!(app.ok(LOGIN, tokens.clone()).await, json!({"type": "chatgptAuthTokens"}));
    app.until("account/updated", json!({"authMode": "chatgptAuthTokens", "planType": "team"})).await;
    assert_eq!(account(&app).await, json!({"type": "chatgpt", "email": null, "planType": "team"}));
    assert_eq!((turn(&mut app).await.answer(), site.auth.exists()), ("done", false));
    assert_has(turn(&mut other).await.failure(), "has no API key");
    assert_eq!(other.all("account/updated"), json!([]));
    site.assert_never_stored(&tokens["accessToken"]).await;

    site.log_in_elsewhere(3600);
    app.ok("account/logout", Value::Null).await;
    app.until("account/updated", json!({"authMode": "chatgpt", "planType": "pro"})).await;
}

#[tokio::test]
async fn the_client_is_asked_once_for_all_its_threads() {
    let site = Site::new().await;
    let mut app = site.app().await;
    app.ok(LOGIN, new_tokens(&site)).await;
    site.issuer.state().admitted.clear();
    let mut turns = Vec::new();
    for _ in 0..3 {
        turns.push(app.begin(&app.thread().await, &[]).await);
    }
    let request = app.until(REFRESH, json!({"reason": "unauthorized", "previousAccountId": WORKSPACE})).await;
    assert!(request["id"].is_string(), "approvals have integers");
    app.send(json!({"id": request["id"], "result": new_tokens(&site)})).await;
    for turn in &turns {
        assert_eq!(app.finish(turn).await.answer(), "done");
    }
    assert_eq!((app.all(REFRESH).as_array().unwrap().len(), site.issuer.state().refreshes), (1, 0));
}

#[tokio::test]
async fn a_client_that_does_not_renew_them_fails_the_turn() {
    let site = Site::new().await;
    let mut app = site.app().await;
    app.ok(LOGIN, new_tokens(&site)).await;
    site.issuer.state().admitted.clear();
    let thread = app.thread().await;
    for (member, content, reason) in [
        ("error", json!({"code": -1, "message": "no"}), "it answered with an error"),
        ("result", json!({"decision": "accept"}), "lacks `accessToken`"),
        ("result", json!({"accessToken": "", "chatgptAccountId": WORKSPACE}), "the access token is empty"),
    ] {
        let turn = app.begin(&thread, &[]).await;
        let request = app.until(REFRESH, json!({})).await;
        app.send(json!({"id": request["id"], member: content})).await;
        assert_has(app.finish(&turn).await.failure(), reason);
    }

    let turn = app.begin(&thread, &[]).await;
    app.until(REFRESH, json!({})).await;
    let mut follower = site.app().await;
    follower.ok("thread/resume", json!({"threadId": thread})).await;
    app.close().await;
    assert_has(follower.finish(&turn).await.failure(), "has logged out or gone");
}
