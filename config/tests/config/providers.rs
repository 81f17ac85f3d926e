//! Which address and key a provider gets.

use std::{sync::Arc, time::Duration};

use rookery_config::{Config, ConfigError};
use rookery_domain::{Network, Secret};
use serde_json::json;

use crate::Home;

fn key_of(config: &Config, provider: &str) -> Option<String> {
    config.access(provider).unwrap().endpoint.key.as_ref().map(|key| key.expose().to_owned())
}

#[test]
fn openai_takes_the_first_key_that_is_set() {
    let home = Home::with("");
    let source = home.source(&[("CODEX_API_KEY", "")], &[]);
    let error = source.load(None).unwrap().access("openai").unwrap_err().to_string();
    assert!(error.contains("OPENAI_API_KEY") && error.contains("auth.json"), "{error}");

    home.write("auth.json", r#"{"OPENAI_API_KEY": "stored", "tokens": null}"#);
    assert_eq!(key_of(&source.load(None).unwrap(), "openai").unwrap(), "stored");
    assert_eq!(key_of(&home.load(&[("OPENAI_API_KEY", "open\r\n")]), "openai").unwrap(), "open");
    home.write("auth.json", "broken");
    let both = home.load(&[("OPENAI_API_KEY", "open"), ("CODEX_API_KEY", "codex")]);
    assert_eq!(key_of(&both, "openai").unwrap(), "codex");
}

#[test]
fn the_openai_url_comes_from_the_configuration_before_the_environment() {
    let url = |config, variable| {
        let loaded = Home::with(config).load(&[("OPENAI_API_KEY", "k"), ("OPENAI_BASE_URL", variable)]);
        loaded.access("openai").unwrap().endpoint.base_url.clone()
    };
    assert_eq!(url("", ""), "https://api.openai.com/v1");
    assert_eq!(url("", "http://localhost/env/"), "http://localhost/env");
    assert_eq!(url("openai_base_url = 'http://localhost/file'", "http://localhost/env"), "http://localhost/file");
}

#[test]
fn a_key_goes_only_to_its_own_provider() {
    let config = Home::with(
        r#"
        [model_providers]
        keyless = { base_url = "http://localhost" }
        own = { base_url = "http://localhost", env_key = "OWN" }
        token = { base_url = "http://localhost", experimental_bearer_token = "token" }
        proxy = { base_url = "http://localhost", requires_openai_auth = true }
        unset = { base_url = "http://localhost", env_key = "UNSET", env_key_instructions = "Ask Ada." }
        nowhere = { env_key = "OWN", requires_openai_auth = true }
        "#,
    )
    .load(&[("OPENAI_API_KEY", "open"), ("CODEX_API_KEY", "codex"), ("OWN", "own")]);
    assert_eq!(key_of(&config, "keyless"), None);
    assert_eq!(["own", "token", "proxy"].map(|id| key_of(&config, id).unwrap()), ["own", "token", "codex"]);
    let error = config.access("unset").unwrap_err().to_string();
    assert!(error.contains("variable UNSET") && error.ends_with("Ask Ada."), "{error}");
    assert!(matches!(config.access("nowhere"), Err(ConfigError::WrongValue { .. })));
}

#[test]
fn reads_a_providers_options() {
    let config = Home::with(
        r#"
        [model_providers.p]
        base_url = "https://localhost/v1"
        http_headers = { X-Fixed = "fixed", X-Both = "file" }
        env_http_headers = { x-both = "BOTH", X-Absent = "ABSENT" }
        query_params = { api-version = "1" }
        request_max_retries = 0
        stream_idle_timeout_ms = 1500
        "#,
    )
    .load(&[
        ("BOTH", "env"),
        ("OPENAI_PROJECT", "not for p"),
        ("https_proxy", "lower"),
        ("HTTPS_PROXY", "upper"),
        ("ALL_PROXY", "all"),
        ("NO_PROXY", "localhost"),
        ("SSL_CERT_DIR", "/a::/b"),
        ("CODEX_CA_CERTIFICATE", "/ca.pem"),
    ]);
    let endpoint = config.access("p").unwrap().endpoint;
    assert_eq!(endpoint.headers, [("x-both".into(), Secret::new("env")), ("X-Fixed".into(), Secret::new("fixed"))]);
    assert_eq!(endpoint.query, [("api-version".into(), "1".into())]);
    assert_eq!((endpoint.max_retries, endpoint.idle_timeout), (0, Duration::from_millis(1500)));
    let network = Network {
        http_proxy: Some(Secret::new("all")),
        https_proxy: Some(Secret::new("lower")),
        no_proxy: Some("localhost".into()),
        cert_file: None,
        cert_dirs: vec!["/a".into(), "/b".into()],
        extra_cert_file: Some("/ca.pem".into()),
    };
    assert_eq!(endpoint.network, network);
}

#[test]
fn an_unusable_provider_fails_only_when_used() {
    let home = Home::with("[model_providers.old]\nbase_url = 'http://localhost'\nwire_api = 'soap'");
    let config = home.load(&[("OPENAI_API_KEY", "k")]);
    assert!(config.access("openai").is_ok() && config.has_provider("old").is_ok());
    assert!(config.access("old").unwrap_err().to_string().contains(":3: `model_providers.old.wire_api`"));
    assert!(config.has_provider("new").unwrap_err().to_string().contains("old, ollama, openai"));
}

#[test]
fn threads_with_equal_access_share_it() {
    let home = Home::with("");
    let source = home.source(&[("OPENAI_API_KEY", "k")], &[]);
    let [plain, other_model, other_url] = [json!({}), json!({"model": "m"}), json!({"openai_base_url": "http://h"})]
        .map(|map| source.load(map.as_object()).unwrap().access("openai").unwrap());
    assert!(Arc::ptr_eq(&plain.endpoint, &other_model.endpoint));
    assert!(Arc::ptr_eq(&plain.environment, &other_url.environment));
    assert_eq!(other_url.endpoint.base_url, "http://h");
}
