//! What commands see.

use std::{path::Path, sync::Arc};

use rookery_domain::Environment;

use crate::Home;

fn environment(config: &str, env: &[(&str, &str)]) -> Arc<Environment> {
    let home = Home::with(&format!("{config}\n[model_providers.local]\nbase_url = 'http://localhost'"));
    home.write("auth.json", r#"{"OPENAI_API_KEY": "stored-0123456789"}"#);
    home.load(env).access("local").unwrap().environment.clone()
}

fn names(environment: &Environment) -> String {
    environment.variables.iter().map(|(name, _)| name.to_str().unwrap()).collect::<Vec<_>>().join(" ")
}

#[test]
fn no_provider_key_reaches_a_command() {
    let config = r#"
        shell_environment_policy.set = { OPENAI_API_KEY = "again", SMUGGLED = "own-0123456789" }
        [model_providers.unused]
        env_key = "OWN"
        experimental_bearer_token = "inline-0123456789"
        http_headers = { Authorization = "Bearer header-0123456789", Accept = "application/json" }
        env_http_headers = { X-Team = "TEAM" }
    "#;
    let env = [
        ("OWN", "own-0123456789"),
        ("TEAM", "the-big-project"),
        ("ANTHROPIC_API_KEY", "short"),
        ("COPY", "short"),
        ("IN_A_URL", "https://own-0123456789@localhost"),
        ("INLINE", "inline-0123456789"),
        ("HEADER", "header-0123456789"),
        ("STORED", "stored-0123456789"),
        ("APP_TOKEN", "shorter"),
        ("FORMAT", "application/json"),
        ("PATH", "/the-big-project/bin"),
    ];
    assert_eq!(names(&environment(config, &env)), "APP_TOKEN FORMAT PATH");
}

#[test]
fn the_policy_filters_in_order() {
    let env = [("PATH", "/bin"), ("AWS_REGION", "x"), ("GH_TOKEN", "y")];
    let cases = [
        ("", "AWS_REGION GH_TOKEN PATH"),
        ("inherit = 'core'", "PATH"),
        ("inherit = 'none'\nset = { NEW = '' }", "NEW"),
        ("ignore_default_excludes = false", "AWS_REGION PATH"),
        ("exclude = ['aws_*']\nset = { AWS_PROFILE = 'p' }", "AWS_PROFILE GH_TOKEN PATH"),
        ("include_only = ['P?TH']\nset = { NEW = 'n' }", "PATH"),
        ("filters = { '*_*' = 'include', 'GH*' = 'exclude' }", "AWS_REGION"),
    ];
    for (policy, expected) in cases {
        assert_eq!(names(&environment(&format!("[shell_environment_policy]\n{policy}"), &env)), expected);
    }
}

#[test]
fn the_shell_is_a_posix_one_that_exists() {
    let shells = Home::with("");
    shells.write("zsh", "");
    shells.write("fish", "");
    let shell = |path: &Path| environment("", &[("SHELL", path.to_str().unwrap())]).shell.clone();
    assert_eq!(shell(&shells.path("zsh")), shells.path("zsh"));
    let fallback = environment("", &[]).shell.clone();
    assert!(fallback.is_absolute() && fallback.exists());
    for unfit in [shells.path("fish"), shells.path("ksh"), "zsh".into()] {
        assert_eq!(shell(&unfit), fallback);
    }
}

#[test]
fn a_relative_tmpdir_is_not_one() {
    let tmpdir = |value| environment("", &[("TMPDIR", value)]).tmpdir.clone();
    assert_eq!((tmpdir("/scratch"), tmpdir("scratch")), (Some("/scratch".into()), None));
}
