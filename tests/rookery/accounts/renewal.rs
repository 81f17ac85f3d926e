//! Keeping a stored login fresh, beside a Codex that shares it.

use super::*;

/// A turn whose token the backend has rejected, and whose refresh waits for the issuer's answer.
async fn stalled_turn(site: &Site, app: &App) -> (Value, Value) {
    site.log_in_elsewhere(3600);
    site.issuer.state().admitted.clear();
    site.issuer.stall_refreshes(true);
    let thread = app.thread().await;
    let turn = app.begin(&thread, &[]).await;
    eventually("a refresh", async || site.issuer.state().refreshes == 1).await;
    (thread, turn)
}

#[tokio::test]
async fn one_refresh_serves_all_threads_and_connections() {
    for is_expired in [true, false] {
        let site = Site::new().await;
        // Without a client id: the token names its own.
        site.configure("");
        let old = site.log_in_elsewhere(if is_expired { -10 } else { 3600 });
        site.issuer.state().admitted.clear();
        site.issuer.stall_refreshes(true);
        let mut apps = [site.app().await, site.app().await];
        let mut turns = Vec::new();
        for index in 0..8 {
            turns.push(apps[index % 2].begin(&apps[index % 2].thread().await, &[]).await);
        }
        site.issuer.stall_refreshes(false);
        for (index, turn) in turns.iter().enumerate() {
            let played = apps[index % 2].finish(turn).await;
            assert_eq!((played.answer(), played.all("error")), ("done", json!([])));
        }

        let tokens = json!({"refresh_token": "refresh-token-2", "later": "kept"});
        assert_like(&site.stored(), json!({"auth_mode": "chatgpt", "tokens": tokens, "unknown": [1]}));
        assert_eq!((mode(&site.auth), site.stored()["last_refresh"].is_string()), (0o600, true));
        let state = site.issuer.state();
        assert_eq!((state.refreshes, state.calls.iter().all(|token| old["access_token"] != *token)), (1, is_expired));
    }
}

#[tokio::test]
async fn a_running_turn_takes_the_tokens_that_codex_has_rotated_and_stops_at_a_logout() {
    let site = Site::new().await;
    site.log_in_elsewhere(3600);
    let mut app = site.app().await;
    let thread = app.thread().await;
    let turn = app.begin(&thread, &[Step::sh("true").gated("first"), Step::sh("true").gated("second")]).await;
    within_patience("a call", site.world.model.wait_for_requests(1)).await;
    let rotated = site.log_in_elsewhere(3600);
    site.world.model.open_gate("first");
    within_patience("a call", site.world.model.wait_for_requests(2)).await;
    assert_eq!(rotated["access_token"], site.issuer.state().calls[1]);

    app.ok("account/logout", Value::Null).await;
    site.world.model.open_gate("second");
    assert_has(app.finish(&turn).await.failure(), "log in again");
    assert_eq!(site.issuer.state().refreshes, 0);
}

#[tokio::test]
async fn a_refresh_that_loses_to_codex_takes_its_tokens() {
    for refresh_status in [None, Some(401)] {
        let site = Site::new().await;
        site.issuer.state().refresh_status = refresh_status;
        let mut app = site.app().await;
        let (_, turn) = stalled_turn(&site, &app).await;
        let theirs = site.log_in_elsewhere(3600);
        site.issuer.stall_refreshes(false);
        assert_eq!(app.finish(&turn).await.answer(), "done");
        assert_eq!(site.stored()["tokens"], theirs);
    }
}

#[tokio::test]
async fn a_rotated_token_is_saved_though_its_turn_is_interrupted_and_its_host_told_to_stop() {
    let site = Site::new().await;
    let mut app = site.app().await;
    let (thread, turn) = stalled_turn(&site, &app).await;
    app.ok("turn/interrupt", json!({"threadId": thread, "turnId": turn})).await;
    assert_eq!(app.finish(&turn).await.turn["status"], "interrupted");
    send_signal(site.world.hosts()[0], rustix::process::Signal::TERM);
    app.exit().await;
    site.issuer.stall_refreshes(false);
    eventually("the host to end", async || site.world.hosts().is_empty()).await;
    assert_eq!(site.stored()["tokens"]["refresh_token"], "refresh-token-2");
}

#[tokio::test]
async fn a_rotated_token_that_cannot_be_saved_is_kept_and_not_used() {
    let site = Site::new().await;
    let mut app = site.app().await;
    let (_, stalled) = stalled_turn(&site, &app).await;
    let file = fs::read(&site.auth).unwrap();
    fs::remove_file(&site.auth).and_then(|()| fs::create_dir(&site.auth)).unwrap();
    site.issuer.stall_refreshes(false);
    assert_has(app.finish(&stalled).await.failure(), "not used until it is saved");
    assert_eq!(site.issuer.state().calls.len(), 1);

    fs::remove_dir(&site.auth).and_then(|()| fs::write(&site.auth, file)).unwrap();
    assert_eq!(turn(&mut app).await.answer(), "done");
    assert_eq!(
        (site.issuer.state().refreshes, &site.stored()["tokens"]["refresh_token"]),
        (1, &json!("refresh-token-2"))
    );
}

#[tokio::test]
async fn a_refused_refresh_is_not_repeated_and_says_to_log_in_again() {
    let site = Site::new().await;
    let tokens = site.log_in_elsewhere(3600);
    site.issuer.state().admitted.clear();
    site.issuer.state().refresh_tokens.clear();
    let mut app = site.app().await;
    for _ in 0..2 {
        assert_has(turn(&mut app).await.failure(), "refresh_token_reused): log in again");
    }
    assert_has(&app.ok("account/read", json!({})).await["problem"], "log in again");
    assert_eq!(Ran::of(&mut site.command(&["login", "status"])).await.code, Some(1));
    let read = app.ok("account/read", json!({"refreshToken": true})).await;
    assert_eq!((&read["account"], site.issuer.state().refreshes), (&Value::Null, 1));
    assert!(!json!([app.seen, read]).to_string().contains("refresh-token"));
    site.assert_never_stored(&tokens["refresh_token"]).await;

    site.log_in_elsewhere(3600);
    assert_eq!(account(&app).await["type"], "chatgpt");
    assert_eq!(app.ok("account/read", json!({"refreshToken": true})).await["account"]["type"], "chatgpt");
    assert_eq!(site.stored()["tokens"]["refresh_token"], "refresh-token-3");
}

#[tokio::test]
async fn a_token_that_still_works_outlasts_an_issuers_outage() {
    let site = Site::new().await;
    site.log_in_elsewhere(200);
    site.issuer.state().refresh_status = Some(503);
    let mut app = site.app().await;
    for _ in 0..2 {
        assert_eq!(turn(&mut app).await.answer(), "done");
    }
    assert_eq!(site.issuer.state().refreshes, 1);
}

#[tokio::test]
async fn only_a_401_is_sent_again_and_no_token_reaches_an_error_or_a_command() {
    let site = Site::new().await;
    let tokens = site.log_in_elsewhere(3600);
    let [access, refresh] = ["access_token", "refresh_token"].map(|name| tokens[name].as_str().unwrap());
    let mut app = App::start(site.command(&["app-server"]).env("ONE", access).env("TWO", refresh)).await;
    let thread = app.thread().await;
    app.play(&thread, &[Step::sh("echo \"<$ONE$TWO>\"")]).await.answer();
    assert_has(site.world.tool_results().concat(), "<>");

    for (status, calls, refreshes) in [(403, 3, 0), (401, 5, 1)] {
        site.issuer.state().backend_status = Some(status);
        assert_has(app.play(&thread, &[]).await.failure(), "not for [redacted]");
        let state = site.issuer.state();
        assert_eq!((state.calls.len(), state.refreshes), (calls, refreshes));
    }
    site.assert_never_stored(&tokens["access_token"]).await;
    site.assert_never_stored(&site.stored()["tokens"]["access_token"]).await;
}

#[tokio::test]
async fn a_token_that_still_works_does_not_wait_for_a_slow_issuer() {
    let site = Site::new().await;
    site.log_in_elsewhere(200);
    site.issuer.stall_refreshes(true);
    let mut app = site.app().await;
    assert_eq!(turn(&mut app).await.answer(), "done");
    site.issuer.stall_refreshes(false);
    eventually("the new tokens", async || site.stored()["tokens"]["refresh_token"] == "refresh-token-2").await;
    assert_eq!(site.issuer.state().refreshes, 1);
}
