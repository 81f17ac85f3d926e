//! API keys, and which credential counts.

use std::{fs::Permissions, os::unix::fs::symlink};

use super::*;

const KEY: &str = "sk-stored-0123456789";

/// Runs the binary with `input` on its stdin.
async fn feed(site: &Site, input: &str, arguments: &[&str]) -> Ran {
    let prelude = format!("printf '{input}' > ../stdin; exec < ../stdin");
    Ran::of(&mut site.without_key(site.world.command_after(&prelude, arguments))).await
}

fn last_key(site: &Site) -> String {
    site.world.model.requests().pop().unwrap().authorization.unwrap().replace("Bearer ", "")
}

#[tokio::test]
async fn a_key_serves_every_connection_until_logout() {
    let site = Site::new().await;
    let start = async || App::start(site.world.command(&["app-server"]).env_remove("OPENAI_API_KEY")).await;
    let (mut app, mut other) = (start().await, start().await);
    assert_like(&app.ok("account/read", json!({})).await, json!({"account": null, "requiresOpenaiAuth": true}));
    assert_has(turn(&mut app).await.failure(), "rookery login");

    assert_eq!(app.ok(LOGIN, json!({"type": "apiKey", "apiKey": KEY})).await, json!({"type": "apiKey"}));
    app.until(COMPLETED, json!({"loginId": null, "success": true, "error": null})).await;
    other.until("account/updated", json!({"authMode": "apikey", "planType": null})).await;
    assert_eq!(account(&other).await, json!({"type": "apiKey"}));
    assert_eq!((site.stored(), mode(&site.auth)), (json!({"auth_mode": "apikey", "OPENAI_API_KEY": KEY}), 0o600));
    assert_eq!((turn(&mut other).await.answer(), &*last_key(&site)), ("done", KEY));
    site.assert_never_stored(&KEY.into()).await;

    app.ok("account/logout", Value::Null).await;
    other.until("account/updated", json!({"authMode": null})).await;
    assert_eq!((account(&other).await, site.auth.exists()), (Value::Null, false));
}

#[tokio::test]
async fn a_linked_file_stays_linked_becomes_private_and_keeps_what_is_not_ours() {
    let site = Site::new().await;
    let shared = site.world.outside.join("auth.json");
    symlink("../outside/auth.json", &site.auth).unwrap();
    site.log_in_elsewhere(3600);
    fs::set_permissions(&shared, Permissions::from_mode(0o644)).unwrap();
    let mut app = site.app().await;
    let thread = app.thread().await;
    app.play(&thread, &[Step::sh("echo ran; cat ../outside/auth.json")]).await.answer();
    let output = site.world.tool_results().concat();
    assert!(output.contains("ran\n") && !output.contains("refresh-token"), "{output}");

    app.ok(LOGIN, json!({"type": "apiKey", "apiKey": KEY})).await;
    assert_eq!(site.stored(), json!({"unknown": [1], "auth_mode": "apikey", "OPENAI_API_KEY": KEY}));
    assert_eq!((site.auth.is_symlink(), mode(&shared)), (true, 0o600));
    app.ok("account/logout", Value::Null).await;
    assert_eq!(site.stored(), json!({"unknown": [1]}));

    fs::write(&shared, "{\"OPENAI_API_KEY\": sk-hush").unwrap();
    let problem = app.ok("account/read", json!({})).await["problem"].to_string();
    assert!(problem.contains("auth.json:1") && !problem.contains("hush"), "{problem}");
    app.ok("account/logout", Value::Null).await;
    assert!(!shared.exists());
    app.ok(LOGIN, json!({"type": "apiKey", "apiKey": KEY})).await;
    assert_eq!((site.auth.is_symlink(), mode(&shared)), (true, 0o600));
}

#[tokio::test]
async fn the_commands_take_a_key_from_stdin_alone() {
    let site = Site::new().await;
    let run = async |arguments: &[&str]| Ran::of(&mut site.command(arguments)).await;
    let status = run(&["login", "status"]).await;
    assert_eq!((status.code, status.stdout.starts_with("Not logged in")), (Some(1), true));
    let refused = run(&["login", "--api-key", KEY]).await;
    assert!(refused.stderr.contains("--with-api-key") && !refused.stderr.contains(KEY), "{refused:?}");
    assert_has(run(&["login", "--with-api-key"]).await.stderr, "the API key is empty");
    let refused = feed(&site, "sk-hush two", &["login", "--with-api-key"]).await;
    assert!(refused.stderr.contains("a space") && !refused.stderr.contains("hush") && !site.auth.exists());

    assert_eq!(feed(&site, &format!("{KEY}\\r\\n"), &["login", "--with-api-key"]).await.code, Some(0));
    assert_eq!(site.stored()["OPENAI_API_KEY"], KEY);
    let status = run(&["login", "status"]).await;
    assert_eq!(status.stdout, format!("Logged in using an API key, from {}\n", site.auth.display()));
    assert_has(site.world.succeed(&["logout"]).await, "from the environment variable OPENAI_API_KEY");
    assert_eq!(run(&["login", "status"]).await.code, Some(1));
}

#[tokio::test]
async fn another_providers_key_goes_to_it_alone_and_to_no_command() {
    let site = Site::new().await;
    let url = site.world.model.base_url();
    site.configure(&format!("model_providers.own = {{ base_url = '{url}', env_key = 'OWN_KEY' }}"));
    assert_has(feed(&site, KEY, &["login", "--provider", "typo"]).await.stderr, "unknown model provider");
    assert_has(feed(&site, KEY, &["login", "--provider", "own"]).await.stdout, "keys.json");
    assert_eq!((mode(&site.world.home.join("rookery/keys.json")), site.auth.exists()), (0o600, false));

    let mut app = App::start(site.command(&["app-server"]).env("COPY", KEY)).await;
    assert_eq!(account(&app).await, Value::Null);
    let thread = app.thread_with(json!({"modelProvider": "own", "sandbox": "workspace-write"})).await;
    app.play(&thread, &[Step::sh("echo ran; env; cat ../home/rookery/keys.json")]).await.answer();
    let output = site.world.tool_results().concat();
    assert!(output.contains("ran\n") && !output.contains(KEY), "{output}");
    assert_eq!(last_key(&site), KEY);

    let moved = ["login", "status", "--provider", "own", "-c", "model_providers.own.base_url='http://other.invalid'"];
    assert_has(Ran::of(&mut site.command(&moved)).await.stdout, "the stored key is for another address");

    site.world.succeed(&["logout", "--provider", "own"]).await;
    assert_has(app.play(&thread, &[]).await.failure(), "OWN_KEY");
}

#[tokio::test]
async fn a_login_outranks_only_the_common_variable_and_goes_only_to_its_backend() {
    let site = Site::new().await;
    site.log_in_elsewhere(3600);
    let start = async |name, value: &str| App::start(site.command(&["app-server"]).env(name, value)).await;
    assert_eq!(account(&start("OPENAI_API_KEY", KEY).await).await["type"], "chatgpt");
    assert_eq!(account(&start("CODEX_API_KEY", KEY).await).await["type"], "apiKey");

    let mut elsewhere = start("OPENAI_BASE_URL", &site.world.model.base_url()).await;
    assert_has(turn(&mut elsewhere).await.failure(), "sent only to `chatgpt_base_url`");
    assert!(site.world.model.requests().is_empty());
    turn(&mut site.world.app().await).await.answer();
    assert_eq!(last_key(&site), API_KEY);
}

#[tokio::test]
async fn restrictions_hold_for_new_logins_and_for_stored_ones() {
    let site = Site::new().await;
    site.log_in_elsewhere(3600);
    let app = site.app().await;
    let key = json!({"type": "apiKey", "apiKey": KEY});
    let supplied = json!({"type": "chatgptAuthTokens", "accessToken": "a", "chatgptAccountId": "b"});
    for (setting, value, login, keeps_account) in [
        ("forced_login_method", "'chatgpt'", &key, true),
        ("forced_login_method", "'api'", &json!({"type": "chatgpt"}), false),
        ("forced_login_method", "'api'", &supplied, false),
        ("forced_chatgpt_workspace_id", "'other'", &supplied, false),
        ("forced_chatgpt_workspace_id", "['other', 'workspace-0001']", &supplied, true),
        ("cli_auth_credentials_store", "'keyring'", &key, false),
        ("cli_auth_credentials_store", "'ephemeral'", &json!({"type": "chatgptDeviceCode"}), false),
    ] {
        site.configure(&format!("{setting} = {value}"));
        assert_has(app.refused(LOGIN, login.clone()).await, setting);
        assert_eq!(account(&app).await.is_object(), keeps_account, "{setting} = {value}");
    }
    assert_eq!(site.stored()["auth_mode"], "chatgpt");
}
