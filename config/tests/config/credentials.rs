//! When a ChatGPT login stands in for a key, and where it is sent.

use serde_json::json;

use crate::Home;

fn logged_in(config: &str) -> Home {
    let home = Home::with(config);
    home.write("auth.json", json!({"tokens": {"access_token": "first", "account_id": "ours"}}).to_string());
    home
}

#[test]
fn a_login_replaces_openais_own_address_and_no_other() {
    let home = logged_in(
        r#"
        [model_providers]
        alias = { requires_openai_auth = true }
        gateway = { requires_openai_auth = true, base_url = "https://gateway.invalid/v1" }
        keyless = { base_url = "https://api.openai.com/v1" }
        "#,
    );
    let config = home.load(&[("OPENAI_API_KEY", "key")]);
    for (provider, url, has_login) in [
        ("openai", "https://chatgpt.com/backend-api/codex", true),
        ("alias", "https://chatgpt.com/backend-api/codex", true),
        ("gateway", "https://gateway.invalid/v1", false),
        ("keyless", "https://api.openai.com/v1", false),
    ] {
        let endpoint = config.access(provider).unwrap().endpoint;
        assert_eq!((&*endpoint.base_url, endpoint.login.is_some()), (url, has_login), "{provider}");
        assert!(!has_login || endpoint.key.is_none());
    }
}

#[test]
fn an_endpoint_stays_the_same_as_its_tokens_rotate() {
    let home = logged_in("");
    let endpoint = || home.load(&[]).access("openai").unwrap().endpoint;
    let first = endpoint();
    home.write("auth.json", json!({"tokens": {"access_token": "second", "account_id": "ours"}}).to_string());
    assert_eq!(endpoint(), first);
    home.write("auth.json", json!({"tokens": {"access_token": "third", "account_id": "theirs"}}).to_string());
    assert_ne!(endpoint().account_id(), first.account_id());
}

#[test]
fn the_mode_says_which_of_a_files_credentials_counts() {
    let home = Home::with("");
    for (mode, has_login) in [(json!("chatgpt"), true), (json!("apikey"), false), (json!(null), false)] {
        let file = json!({"auth_mode": mode, "OPENAI_API_KEY": "key", "tokens": {"access_token": "token"}});
        home.write("auth.json", file.to_string());
        assert_eq!(home.load(&[]).access("openai").unwrap().endpoint.login.is_some(), has_login, "{mode}");
    }
}

#[test]
fn a_stored_key_goes_only_to_the_address_that_it_was_stored_for() {
    let (own, gateway) = ("https://api.anthropic.com", "https://gateway.invalid");
    for (stored, url, expected) in [
        (json!({"key": "k", "origin": own}), own, Some("k")),
        (json!({"key": "k", "origin": own}), gateway, None),
        (json!({"key": "k", "origin": gateway}), gateway, Some("k")),
        (json!("k"), own, Some("k")),
        (json!("k"), gateway, None),
    ] {
        let home = Home::with(&format!("model_providers.anthropic.base_url = '{url}/v1'"));
        home.write("rookery/keys.json", json!({ "anthropic": stored }).to_string());
        let endpoint = home.load(&[]).endpoint("anthropic").unwrap();
        assert_eq!(endpoint.key.as_ref().map(|key| key.expose()), expected, "{stored} {url}");
    }
}
