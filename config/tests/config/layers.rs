//! How the file, the profile, the flags and a request become a thread's settings.

use std::{fs, sync::Arc, time::Duration};

use rookery_domain::{Approval, ApprovalKinds, Reviewer, Sandbox, SettingsChange, Workspace};
use rookery_protocol::SandboxMode;
use serde_json::{Value, json};

use crate::Home;

#[test]
fn works_without_a_file() {
    let home = Home::with("");
    fs::remove_file(home.path("config.toml")).unwrap();
    let config = home.load(&[]);
    let settings = config.settings("/project".into());
    assert_eq!(settings.origin(), "openai/gpt-5.5");
    assert_eq!((settings.sandbox, settings.approval), (Sandbox::ReadOnly { network: false }, Approval::OnRequest));
    assert_eq!(config.continue_within(), Duration::from_secs(3600));
    assert_eq!(config.instructions(), Ok(None));
}

#[test]
fn reads_every_setting() {
    let home = Home::with(
        r#"
        model = "m"
        model_provider = "p"
        model_reasoning_effort = "xhigh"
        model_reasoning_summary = "concise"
        model_verbosity = "low"
        service_tier = "fast"
        model_context_window = 200_000
        approval_policy = { granular = { rules = true } }
        approvals_reviewer = "auto_review"
        sandbox_mode = "workspace-write"
        from_the_future = [{ at = 2030-01-01 }]
        [sandbox_workspace_write]
        writable_roots = ["/data", "~/cache", "near"]
        network_access = true
        exclude_slash_tmp = true
        "#,
    );
    let config = home.load(&[("HOME", "/user")]);
    let settings = config.settings("/project".into());
    assert_eq!(settings.origin(), "p/m");
    let words = [settings.effort, settings.summary, settings.verbosity, settings.service_tier];
    assert_eq!(words.map(Option::unwrap), ["xhigh", "concise", "low", "priority"]);
    assert_eq!((settings.context_window, settings.reviewer), (Some(200_000), Reviewer::Automatic));
    assert_eq!(settings.approval, Approval::Granular(ApprovalKinds { rules: true, ..Default::default() }));
    let extra_roots = vec!["/data".into(), "/user/cache".into(), home.path("near")];
    let workspace = Workspace {
        extra_roots,
        network: true,
        exclude_tmpdir: false,
        exclude_slash_tmp: true,
        only_extra_roots: false,
    };
    assert_eq!(settings.sandbox, Sandbox::WorkspaceWrite(workspace));
    assert_eq!(config.sandbox(SandboxMode::WorkspaceWrite), settings.sandbox);
}

#[test]
fn each_layer_beats_those_below() {
    let home = Home::with("model = 'file'\n[profiles.p]\nmodel = 'profile'");
    let cases: [(&[&str], Value, &str); 8] = [
        (&[], json!({}), "file"),
        (&["profile=p"], json!({}), "profile"),
        (&[], json!({"profile": "p"}), "profile"),
        (&["profile=p", "profiles.p.model=edited"], json!({}), "edited"),
        (&["model=first", "model = \"a=b\"", "profile=p"], json!({}), "a=b"),
        (&["model=gpt-5.5 (not TOML)"], json!({}), "gpt-5.5 (not TOML)"),
        (&["model=flag"], json!({"model": "request"}), "request"),
        (&["model=flag"], json!({"model": null}), "flag"),
    ];
    for (flags, map, model) in cases {
        assert_eq!(home.request(flags, map).unwrap().settings("/".into()).model, model);
    }
}

#[test]
fn dotted_and_nested_keys_merge_into_tables() {
    let home = Home::with("[sandbox_workspace_write]\nwritable_roots = ['/data']");
    let map = json!({
        "sandbox_workspace_write.network_access": true,
        "sandbox_workspace_write": {"exclude_slash_tmp": true, "writable_roots": null},
    });
    let config = home.request(&[r#"projects."/a.b=c".trust_level=trusted"#], map).unwrap();
    let workspace = Workspace {
        extra_roots: vec!["/data".into()],
        network: true,
        exclude_tmpdir: false,
        exclude_slash_tmp: true,
        only_extra_roots: false,
    };
    assert_eq!(config.settings("/a.b=c".into()).sandbox, Sandbox::WorkspaceWrite(workspace));
}

#[test]
fn a_thread_change_holds_only_what_the_request_named() {
    let home = Home::with("model = 'file'\nsandbox_mode = 'workspace-write'\n[profiles.p]\nmodel_verbosity = 'low'");
    let change = |flags, map| home.request(flags, map).unwrap().thread_change();
    let map = json!({"approval_policy": "on-failure", "sandbox_workspace_write.network_access": true});
    let approval = SettingsChange { approval: Some(Approval::OnRequest), ..Default::default() };
    assert_eq!(change(&["profile=p", "service_tier=flex"], map), approval);
    let verbosity = SettingsChange { verbosity: Some("low".into()), ..Default::default() };
    assert_eq!(change(&[], json!({"profile": "p"})), verbosity);
}

#[test]
fn trust_chooses_the_default_sandbox_and_approval() {
    let home = Home::with("");
    let entry = |folder, level| format!("[projects.'{}']\ntrust_level = '{level}'\n", home.path(folder).display());
    home.write("config.toml", entry("repo/", "trusted") + &entry("plain", "trusted") + &entry("wary", "untrusted"));
    for file in ["repo/.git/HEAD", "repo/sub/a", "repo/clone/.git/HEAD", "plain/sub/a", "wary/a"] {
        home.write(file, "");
    }
    home.write("repo/.git/worktrees/linked/gitdir", format!("{}\n", home.path("linked/.git").display()));
    home.write("linked/.git", "gitdir: ../repo/.git/worktrees/linked\n");
    home.write("pretender/.git", "gitdir: ../repo/.git/worktrees/linked\n");
    std::os::unix::fs::symlink("repo", home.path("link")).unwrap();

    let config = home.load(&[]);
    let defaults = |folder| {
        let settings = config.settings(home.path(folder));
        (matches!(settings.sandbox, Sandbox::WorkspaceWrite(_)), settings.approval)
    };
    for folder in ["repo", "repo/sub", "link/sub", "linked", "plain"] {
        assert_eq!(defaults(folder), (true, Approval::OnRequest), "{folder}");
    }
    for folder in ["repo/clone", "plain/sub", "pretender", "repo/..", "missing"] {
        assert_eq!(defaults(folder), (false, Approval::OnRequest), "{folder}");
    }
    assert_eq!(defaults("wary"), (true, Approval::Untrusted));
}

#[test]
fn notices_an_edit_that_keeps_the_size_and_the_time() {
    let home = Home::with("model = 'a'");
    let source = home.source(&[], &[]);
    assert!(Arc::ptr_eq(&source.load(None).unwrap(), &source.load(None).unwrap()));
    let path = home.path("config.toml");
    let modified = path.metadata().unwrap().modified().unwrap();
    home.write("config.toml", "model = 'b'");
    fs::File::options().write(true).open(path).unwrap().set_modified(modified).unwrap();
    assert_eq!(source.load(None).unwrap().settings("/".into()).model, "b");
}

#[test]
fn files_with_a_bom_and_crlf_read_like_clean_ones() {
    let home = Home::with(
        "\u{feff}developer_instructions = '''\r\na\r\nb'''\r\ninstructions = 'inline'\r\nmodel_instructions_file = 'i.md'",
    );
    home.write("i.md", "\u{feff}one\r\ntwo\r\n");
    home.write("auth.json", "\u{feff}{\r\n\"OPENAI_API_KEY\": \"stored\"}\r\n");
    let config = home.load(&[]);
    assert_eq!(config.developer_instructions(), Some("a\nb"));
    assert_eq!(config.instructions().unwrap().unwrap(), "one\ntwo");
    assert_eq!(config.access("openai").unwrap().endpoint.key.as_ref().unwrap().expose(), "stored");
}

#[test]
fn a_duration_is_seconds_or_text() {
    let home = Home::with("");
    for (value, millis) in [("0", 0), ("90", 90_000), ("0.5", 500), ("90m", 5_400_000), ("'1h 1s'", 3_601_000)] {
        let config = home.request(&[&format!("recovery.continue_within={value}")], json!({})).unwrap();
        assert_eq!(config.continue_within(), Duration::from_millis(millis));
    }
}
