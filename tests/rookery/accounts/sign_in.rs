//! Signing in with ChatGPT, and out again.

use tokio::io::{AsyncBufReadExt, BufReader};

use super::{
    issuer::{USER_CODE, WORKSPACE, visit},
    *,
};

/// Returns the login's id, and the address that the issuer sends the browser back to.
async fn begin(site: &Site, app: &App) -> (Value, String) {
    let mut started = app.ok(LOGIN, json!({"type": "chatgpt"})).await;
    (started["loginId"].take(), site.issuer.authorize(started["authUrl"].as_str().unwrap()))
}

#[tokio::test]
async fn a_browser_login_serves_turns_and_is_revoked_at_logout() {
    let site = Site::new().await;
    let mut app = site.app().await;
    let (id, back) = begin(&site, &app).await;
    let (page, _) = back.split_once('?').unwrap();
    assert_has(visit(&format!("{page}?code=browser-code&state=stale")).await, "HTTP/1.1 400");
    assert_has(visit(&back.replace("auth/callback", "favicon.ico")).await, "HTTP/1.1 404");
    assert!(!visit(&format!("{back}&padding={}", "x".repeat(100_000))).await.contains("logged in"));
    assert!(!site.auth.exists());

    assert_has(visit(&back).await, "You are logged in");
    app.until(COMPLETED, json!({"loginId": id, "success": true, "error": null})).await;
    app.until("account/updated", json!({"authMode": "chatgpt", "planType": "pro"})).await;
    assert_eq!(account(&app).await, json!({"type": "chatgpt", "email": "ada@example.com", "planType": "pro"}));
    let tokens = json!({"refresh_token": "refresh-token-1", "account_id": WORKSPACE});
    assert_like(&site.stored(), json!({"auth_mode": "chatgpt", "OPENAI_API_KEY": null, "tokens": tokens}));
    assert_eq!((mode(&site.auth), turn(&mut app).await.answer()), (0o600, "done"));
    assert_eq!(app.ok("account/login/cancel", json!({"loginId": id})).await["status"], "notFound");

    app.ok("account/logout", Value::Null).await;
    assert!(site.issuer.state().refresh_tokens.is_empty() && !site.auth.exists());
}

#[tokio::test]
async fn a_login_that_is_denied_or_not_allowed_saves_nothing() {
    let site = Site::with("forced_chatgpt_workspace_id = 'other'").await;
    let mut app = site.app().await;
    for (instead_of_code, reason) in [
        ("error=access_denied&error_description=%3Cscript%3E", "access_denied"),
        ("error=%3Cscript%3E", "it sent no code"),
        ("code=mistaken", "invalid_grant"),
        ("code=browser-code", "forced_chatgpt_workspace_id"),
    ] {
        let (id, back) = begin(&site, &app).await;
        let page = visit(&back.replace("code=browser-code", instead_of_code)).await;
        assert!(page.contains("The login failed") && !page.contains("script"), "{page}");
        assert_has(&app.until(COMPLETED, json!({"loginId": id, "success": false})).await["params"]["error"], reason);
    }
    assert!(!site.auth.exists());
}

#[tokio::test]
async fn a_login_ends_when_it_is_cancelled_replaced_or_left() {
    let site = Site::new().await;
    let (mut app, other) = (site.app().await, site.app().await);
    let (replaced, _) = begin(&site, &app).await;
    let (id, back) = begin(&site, &app).await;
    app.until(COMPLETED, json!({"loginId": replaced, "success": false})).await;

    let cancel = async |app: &App| app.ok("account/login/cancel", json!({"loginId": id})).await["status"].take();
    assert_eq!([cancel(&other).await, cancel(&app).await, cancel(&app).await], ["notFound", "canceled", "notFound"]);
    app.until(COMPLETED, json!({"loginId": id, "success": false, "error": "the login was cancelled"})).await;

    let (_, left) = begin(&site, &app).await;
    app.close().await;
    let sockets = || fs::read_to_string("/proc/net/tcp").unwrap();
    for url in [back, left] {
        let listening = format!("0100007F:{:04X} 00000000:0000 0A", url::Url::parse(&url).unwrap().port().unwrap());
        eventually("the port to close", async || !sockets().contains(&listening)).await;
    }
}

#[tokio::test]
async fn the_command_signs_in_by_a_device_code_or_in_a_browser() {
    let site = Site::new().await;
    for arguments in [&["login", "--device-auth"][..], &["login"]] {
        let mut login = site.command(arguments).spawn().unwrap();
        let mut lines = BufReader::new(login.stderr.take().unwrap()).lines();
        let mut line = async || within_patience("instructions", lines.next_line()).await.unwrap().unwrap();
        let (instruction, subject) = (line().await, line().await);
        if subject == USER_CODE {
            assert_has(instruction, &format!("{}/codex/device", site.issuer.url));
            eventually("a poll", async || site.issuer.state().device_polls > 0).await;
            site.issuer.state().is_code_entered = true;
        } else {
            visit(&site.issuer.authorize(&subject)).await;
        }
        assert_has(Ran::wait_for(login).await.stdout, "Logged in using ChatGPT (ada@example.com, pro plan)");
    }
    assert_eq!(site.stored()["tokens"]["refresh_token"], "refresh-token-2");

    site.issuer.state().refresh_tokens.clear();
    assert_has(Ran::of(&mut site.command(&["logout"])).await.stderr, "a copy of it may still work");
    assert!(!site.auth.exists());
}

#[tokio::test]
async fn what_keeps_a_login_from_starting_is_named() {
    let site = Site::new().await;
    let port = format!("login.callback_port={}", site.issuer.url.rsplit(':').next().unwrap());
    assert_has(Ran::of(&mut site.command(&["login", "-c", &port])).await.stderr, "set `login.callback_port`");
    site.configure("");
    let app = site.app().await;
    for kind in ["chatgpt", "chatgptDeviceCode"] {
        assert_has(app.refused(LOGIN, json!({"type": kind})).await, "set `login.client_id`");
    }
    site.configure("login.client_id = 'mistaken'");
    assert_has(app.refused(LOGIN, json!({"type": "chatgptDeviceCode"})).await, "invalid_client");
}
