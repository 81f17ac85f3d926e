//! Editing the user's file, and showing it without its secrets.

use std::{
    fs::{self, Permissions},
    os::unix::fs::{PermissionsExt, symlink},
};

use rookery_config::WriteError;
use rookery_protocol::ConfigWriteResponse;
use serde_json::{Value, json};

use crate::Home;

impl Home {
    fn edit(&self, key: &str, value: Value, strategy: &str) -> Result<ConfigWriteResponse, WriteError> {
        let params = json!({"edits": [{"keyPath": key, "value": value, "mergeStrategy": strategy}]});
        self.source(&[], &[]).write(&serde_json::from_value(params).unwrap(), &self.path(""))
    }

    fn text(&self) -> String {
        fs::read_to_string(self.path("config.toml")).unwrap()
    }
}

#[test]
fn an_edit_changes_its_own_lines_and_no_others() {
    let list = "a = [ # all\n  'x', # ex\n  # about y\n  'y' # why\n]\n";
    let cases = [
        ("# top\nmodel  =  'a' # why\nz = 0x10\n", "model", json!("b"), "# top\nmodel  =  \"b\" # why\nz = 0x10\n"),
        ("\u{feff}# top\r\na = 1\r\n", "b", json!(2), "\u{feff}# top\r\na = 1\r\nb = 2\r\n"),
        ("# only a note", "a", json!(1), "# only a note\na = 1\n"),
        ("#:schema s\n# on t\n[t]\n", "a", json!(1), "#:schema s\na = 1\n# on t\n[t]\n"),
        ("# top\na = [\n1] # gone\nb = 2\n", "a", Value::Null, "# top\nb = 2\n"),
        ("# on t\n[t] # gone\na = 1\n[t.u]\nb.c = 2\n# on v\n[v]\n", "t", Value::Null, "# on t\n# on v\n[v]\n"),
        ("a = 1", "no.such", Value::Null, "a = 1"),
        ("a = 1\n", "p.\"/x.y\".b", json!(true), "a = 1\n\n[p.\"/x.y\"]\nb = true\n"),
        ("t.a = 1\n", "t.b.c", json!(2), "t.a = 1\nt.b.c = 2\n"),
        ("t = { a = 1 } # why\n", "t.b.c", json!(2), "t = { a = 1, b = { c = 2 } } # why\n"),
        ("t = { a = 1, b = 2 }\n", "t.b", Value::Null, "t = { a = 1 }\n"),
        ("[t]\n# on a\na = 'x' # why\nb = 2\n", "t", json!({"a": "x", "c": 3}), "[t]\n# on a\na = 'x' # why\nc = 3\n"),
        ("# on t\nt = 1 # why\n", "t", json!({"a": 1}), "# on t\nt = { a = 1 } # why\n"),
        ("# on t\n[t]\n# on a\na = 1\n", "t", json!(1), "# on t\n# on a\nt = 1\n"),
        (list, "a", json!(["y", "z"]), "a = [ # all\n  # about y\n  'y', # why\n  \"z\",\n]\n"),
        ("[[h]]\na = 1 # why\n[[h]]\na = 2\n", "h", json!([{"a": 3}]), "[[h]]\na = 3 # why\n"),
    ];
    let wrong = cases.into_iter().filter_map(|(before, key, value, after)| {
        let home = Home::with(before);
        let outcome = home.edit(key, value, "replace").map(drop);
        (outcome.is_err() || home.text() != after).then(|| (before, outcome, home.text()))
    });
    assert_eq!(format!("{:#?}", wrong.collect::<Vec<_>>()), "[]");

    let home = Home::with("[t]\na = 1\nb = 2\n[t.u]\nc = 3\n");
    home.edit("t", json!({"b": null, "u": {"d": 4}}), "upsert").unwrap();
    assert_eq!(home.text(), "[t]\na = 1\n[t.u]\nc = 3\nd = 4\n");
}

#[test]
fn a_link_and_the_mode_stay_and_a_new_file_is_private() {
    let home = Home::with("");
    let (link, real) = (home.path("config.toml"), home.path("dotfiles/real.toml"));
    let mode = || real.metadata().unwrap().permissions().mode() & 0o777;
    fs::remove_file(&link).unwrap();
    fs::create_dir(home.path("dotfiles")).unwrap();
    symlink("dotfiles/real.toml", &link).unwrap();
    home.edit("model", json!("a"), "replace").unwrap();
    assert_eq!(mode(), 0o600);
    fs::set_permissions(&real, Permissions::from_mode(0o664)).unwrap();
    home.edit("model", json!("b"), "replace").unwrap();
    assert_eq!((link.is_symlink(), mode(), &*home.text()), (true, 0o664, "model = \"b\"\n"));
    assert_eq!(home.path("dotfiles").read_dir().unwrap().count(), 1);
    fs::set_permissions(&real, Permissions::from_mode(0o444)).unwrap();
    assert_eq!(home.edit("model", json!("c"), "replace").unwrap_err().code(), "configLayerReadonly");
}

#[test]
fn a_value_that_would_break_the_file_is_refused() {
    let before = "profile = 'p'\nmodel = 'm'\n[profiles.p]\nmodel_verbosity = 'low'\n";
    let home = Home::with(before);
    let cases = [
        ("model", json!(5), "`model` must be text"),
        ("model_verbosity", json!("hidden by the profile"), "must be one of"),
        ("profiles.unused.sandbox_mode", json!("open"), "`sandbox_mode` must be one of"),
        ("model_providers.x.wire_api", json!("smoke"), "`model_providers.x.wire_api` must be"),
        ("model_provider", json!("nobody"), "unknown model provider"),
        ("profile", json!("none"), "`profile` must be the name"),
        ("profiles.p", Value::Null, "`profile` must be the name"),
        ("model.part", json!(1), "`model` is not a table"),
        ("a..b", json!(1), "names joined by dots"),
        ("list", json!([null]), "no null"),
        ("big", json!(u64::MAX), "too large"),
    ];
    for (key, value, cause) in cases {
        let error = home.edit(key, value, "replace").unwrap_err().to_string();
        assert!(error.contains(cause) && home.text() == before, "{key}: {error}");
    }
    home.edit("model_providers.unfinished.env_key", json!("KEY"), "replace").unwrap();
}

#[test]
fn wrong_values_are_mended_one_at_a_time_but_not_wrong_syntax() {
    let home = Home::with("model = 5\nsandbox_mode = 'open'\n");
    assert!(home.edit("sandbox_mode", json!("still wrong"), "replace").is_err());
    home.edit("sandbox_mode", json!("read-only"), "replace").unwrap();
    home.edit("model", Value::Null, "replace").unwrap();
    assert_eq!(home.text(), "sandbox_mode = \"read-only\"\n");
    home.write("config.toml", "\nnot toml");
    assert!(home.edit("model", json!("m"), "replace").unwrap_err().to_string().contains("config.toml:2"));
}

const SECRETS: &str = r#"
openai_base_url = "https://ada:hush@proxy.invalid/v1"
developer_instructions = "The key: ask at https://a.invalid/?q"
[model_providers.p]
base_url = "https://p.invalid"
env_key = "sk-hush"
experimental_bearer_token = "hush"
http_headers = { Authorization = "Bearer hush", X-Routing = "hush" }
query_params = { sig = "hush", api-version = "1" }
[profiles.other.model_providers.p]
experimental_bearer_token = "hush"
[mcp_servers.m]
url = "https://m.invalid/?k=hush"
args = ["serve", "--api-key", "hush", "--token=hush", "Authorization: Bearer hush"]
env = { ANY = "hush" }
[shell_environment_policy.set]
GH_TOKEN = "hush"
DATABASE_URL = "postgres://ada:hush@db"
"#;

#[test]
fn no_secret_is_shown_and_writing_back_what_was_shown_loses_none() {
    let home = Home::with(SECRETS);
    let config = home.request(&["model_providers.p.http_headers.api-key=hush"], json!({})).unwrap();
    let report = config.report(None, true).unwrap();
    assert!(!json!(report).to_string().contains("hush"), "{report:#?}");
    assert_eq!(report.config["model_providers"]["p"]["query_params"], json!({"api-version": "1", "sig": "[redacted]"}));
    assert_eq!(report.config["developer_instructions"], "The key: ask at https://a.invalid/?q");

    let mut shown = report.layers.unwrap().pop().unwrap().config;
    shown["model_providers"]["p"]["name"] = "P".into();
    shown["mcp_servers"]["m"]["args"].as_array_mut().unwrap().push("-v".into());
    for (key, value) in shown.as_object().unwrap() {
        home.edit(key, value.clone(), "replace").unwrap();
    }
    let expected = SECRETS.replace("\"1\" }\n", "\"1\" }\nname = \"P\"\n").replace("hush\"]", "hush\", \"-v\"]");
    assert_eq!(home.text(), expected);

    for (key, value) in [
        ("model_providers.copy", shown["model_providers"]["p"].clone()),
        ("mcp_servers.m.args", json!(["--api-key", "[redacted]"])),
        ("openai_base_url", json!("https://[redacted]@elsewhere.invalid/v1")),
        ("model_providers.p.http_headers.Other", json!("Bearer [redacted]")),
    ] {
        assert!(home.edit(key, value, "replace").unwrap_err().to_string().contains("give the real one"), "{key}");
    }
}
