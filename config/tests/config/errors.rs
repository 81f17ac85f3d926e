//! Errors say where the mistake is, and repeat no secret.

use std::fs;

use proptest::{prelude::*, test_runner::RngSeed};
use serde_json::json;

use crate::Home;

fn error_of(config: &str) -> String {
    let error = Home::with(config).request(&[], json!({})).and_then(|config| config.access("p")).unwrap_err();
    format!("{error}\n{error:?}")
}

#[test]
fn a_wrong_value_names_its_line_and_key() {
    let cases = [
        ("\r\n\r\nsandbox_mode = 'open'", "config.toml:3: `sandbox_mode` must be one of: read-only,"),
        ("model = 5", "config.toml:1: `model` must be text"),
        ("model_context_window = -1", "`model_context_window` must be a whole number"),
        ("model_context_window = 99999999999999999999", "config.toml:1:"),
        ("[approval_policy.granular]\nrules = 1", ":2: `approval_policy.granular.rules` must be true or false"),
        ("approval_policy = { other = 1 }", ":1: `approval_policy.granular` must be a table"),
        ("[projects.'/a.b']\ntrust_level = 'yes'", ":2: `projects.\"/a.b\".trust_level`"),
        ("sandbox_workspace_write = true", "`sandbox_workspace_write` must be a table"),
        ("sandbox_workspace_write.writable_roots = ['']", "none of them empty"),
        ("recovery.continue_within = -5", "`recovery.continue_within` must be a number of seconds"),
        ("recovery.continue_within = 'soon'", "`recovery.continue_within` must be a number of seconds"),
        (
            "profile = 'x'\n[profiles.a]\n[profiles.b]",
            ":1: `profile` must be the name of a [profiles.NAME] table (a, b), which `x` is not",
        ),
        ("profile = 'a'\n[profiles.a]\nmodel_verbosity = 'x'", ":3: `model_verbosity`"),
        ("\n[model_providers.p]\nenv_key = 'K'", ":2: `model_providers.p.base_url` must be an http"),
        ("[shell_environment_policy.set]\n'A=B' = 'c'", "`shell_environment_policy.set` must be"),
        ("model_context_window = '5'", "above 0, without quotes"),
        ("\nmodel =\u{a0}'a'", "config.toml:2: this is not valid TOML: it has a no-break"),
        ("model = “a”", "curly quotes"),
        ("```toml\nmodel = 'a'\n```", "Markdown fence"),
        ("model = 'a'\nmodel = 'b'", "config.toml:2: this is not valid TOML"),
    ];
    for (config, expected) in cases {
        let error = error_of(config);
        assert!(error.contains(expected), "{error}");
    }
}

#[test]
fn a_wrong_override_names_its_flag_or_request_key() {
    let home = Home::with("model = 'fine'");
    let error = |flags, map| home.request(flags, map).unwrap_err().to_string();
    assert_eq!(error(&["model=[]"], json!({})), "-c model: `model` must be text in quotes");
    assert_eq!(error(&["a=1", "sk-hush"], json!({})), "-c flag number 2 must have the form key=value");
    assert!(error(&["a..b=1"], json!({})).starts_with("-c a..b: a key must be"));
    assert!(error(&[], json!({"model": 1})).starts_with("the request's config key `model`: "));
    assert!(error(&[], json!({"a.".repeat(100_000) + "a": 1})).ends_with("names joined by dots"));
}

#[test]
fn no_error_repeats_a_secret() {
    let lines = [
        "experimental_bearer_token = sk-hush",
        "experimental_bearer_token = \"sk-hush",
        "experimental_bearer_token = ['sk-hush']",
        "http_headers = 'Authorization: sk-hush'",
        "requires_openai_auth = 'sk-hush'",
        "wire_api = 'sk-hush'",
        "env_key = 'sk-hush'",
        "env_key = 'gsk_hush0123456789abcdef'",
    ];
    for line in lines {
        let error = error_of(&format!("[model_providers.p]\nbase_url = 'http://localhost'\n{line}"));
        assert!(!error.contains("hush"), "{error}");
    }
    assert!(!error_of("model_providers.p.base_url = 'http://localhost?key=hush'").contains("hush"));

    let home = Home::with("");
    home.write("auth.json", "\n\"sk-hush\"");
    let error = home.load(&[]).access("openai").unwrap_err().to_string();
    assert!(error.contains("auth.json:2:") && !error.contains("hush"), "{error}");
}

#[test]
fn an_unreadable_file_is_named() {
    let home = Home::with("model_instructions_file = 'gone.md'");
    assert!(home.load(&[]).instructions().unwrap_err().to_string().contains("gone.md"));
    let error = || home.request(&[], json!({})).unwrap_err().to_string();
    home.write("config.toml", b"\xff\xfem\0");
    assert!(error().ends_with("config.toml: save it as UTF-8"));
    fs::remove_file(home.path("config.toml")).unwrap();
    fs::create_dir(home.path("config.toml")).unwrap();
    assert!(error().ends_with("not a regular file"));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn no_text_panics(text in r#"(model|profiles?|recovery|continue_within|[.="'\[\]{},\n é\x00]|1e999|nan|-1){0,12}"#) {
        let results = [
            Home::with(&text).request(&[], json!({})),
            Home::with("").request(&[&text], json!({&text: &text})),
        ];
        for error in results.into_iter().filter_map(Result::err) {
            let error = error.to_string();
            prop_assert!(["config.toml:", "-c ", "config key"].iter().any(|origin| error.contains(origin)), "{}", error);
        }
    }
}
