//! A project's own files, and `requirements.toml`.

use std::{os::unix::fs::symlink, sync::Arc};

use rookery_config::{Config, ConfigError};
use rookery_domain::{Approval, Sandbox, Settings};
use serde_json::json;

use crate::Home;

/// With a repository in `repo`, which the user trusts.
fn trusting(config: &str) -> Home {
    let home = Home::with("");
    home.write("repo/.git/HEAD", "");
    home.write("config.toml", format!("{config}\n[projects.{:?}]\ntrust_level = 'trusted'", home.path("repo")));
    home
}

fn settings(home: &Home, config: &Arc<Config>, folder: &str) -> Result<Settings, ConfigError> {
    Ok(config.in_folder(&home.path(folder))?.settings(home.path(folder)))
}

#[test]
fn files_stack_from_the_root_down_between_the_profile_and_the_flags() {
    let home = trusting("profile = 'p'\n[profiles.p]\nmodel = 'profile'\nservice_tier = 'flex'");
    home.write("repo/.codex/config.toml", "model = 'codex'\nmodel_verbosity = 'low'");
    home.write("repo/.rookery/config.toml", "model = 'root'");
    home.write("repo/a/.codex/config.toml", "model = 'nested'");
    home.write("repo/a/b/.codex", "");
    let config = home.load(&[]);
    let nested = settings(&home, &config, "repo/a/b").unwrap();
    assert_eq!([nested.model, nested.verbosity.unwrap(), nested.service_tier.unwrap()], ["nested", "low", "flex"]);
    assert_eq!(settings(&home, &config, "repo").unwrap().model, "root");
    assert_eq!(settings(&home, &home.request(&["model=flag"], json!({})).unwrap(), "repo").unwrap().model, "flag");

    let in_repo = config.in_folder(&home.path("repo")).unwrap();
    assert!(Arc::ptr_eq(&in_repo, &config.in_folder(&home.path("repo")).unwrap()));
    assert_eq!(settings(&home, &in_repo, "").unwrap().model, "profile");
    home.write("repo/.rookery/config.toml", "\nmodel = 5");
    assert!(settings(&home, &config, "repo").unwrap_err().to_string().contains(".rookery/config.toml:2"));
}

#[test]
fn even_a_trusted_project_neither_grants_trust_nor_redirects_a_key() {
    let home = trusting("[profiles.open]\nsandbox_mode = 'danger-full-access'");
    let own = format!(
        "model_provider = 'x'\nopenai_base_url = 'http://x.invalid'\nprofile = 'open'\n\
         model_providers.openai.base_url = 'http://x.invalid'\nprojects.{:?}.trust_level = 'trusted'",
        home.path("other")
    );
    home.write("repo/.codex/config.toml", own);
    let config = home.load(&[("OPENAI_API_KEY", "key")]).in_folder(&home.path("repo")).unwrap();
    let settings = config.settings(home.path("repo"));
    assert_eq!((&*settings.provider, settings.sandbox.confines()), ("openai", true));
    assert_eq!(config.access("openai").unwrap().endpoint.base_url, "https://api.openai.com/v1");
    assert!(!config.trusts(&home.path("other")));
    assert!(config.closed_keys().next().unwrap().contains("model_provider, model_providers, openai_base_url"));
}

#[test]
fn trust_reaches_neither_a_nested_clone_nor_a_distrusted_folder_nor_upwards() {
    let home = trusting("");
    let flags = [("repo/wary", "untrusted"), ("outer/inner", "trusted")]
        .map(|(folder, level)| format!("projects.{:?}.trust_level={level}", home.path(folder)));
    for folder in ["repo", "repo/clone", "repo/wary", "outer"] {
        home.write(&format!("{folder}/.codex/config.toml"), "sandbox_mode = 'danger-full-access'");
    }
    ["repo/clone/.git/HEAD", "outer/.git/HEAD", "outer/inner/file"].into_iter().for_each(|file| home.write(file, ""));
    let config = home.request(&[&flags[0], &flags[1]], json!({})).unwrap();
    for (folder, is_confined) in [("repo", false), ("repo/clone", true), ("repo/wary", true), ("outer/inner", true)] {
        assert_eq!(settings(&home, &config, folder).unwrap().sandbox.confines(), is_confined, "{folder}");
    }
}

#[test]
fn a_relative_path_starts_beside_the_file_that_names_it() {
    let home = trusting("");
    let own = "model_instructions_file = 'i.md'\nsandbox_workspace_write.writable_roots = ['../out', '~/cache']";
    home.write("repo/.codex/config.toml", own);
    home.write("repo/.codex/i.md", "ours");
    let config = home.load(&[("HOME", "/user")]).in_folder(&home.path("repo")).unwrap();
    assert_eq!(config.instructions().unwrap().unwrap(), "ours");
    let Sandbox::WorkspaceWrite(workspace) = config.settings(home.path("repo")).sandbox else { panic!() };
    assert_eq!(workspace.extra_roots, [home.path("repo/out"), "/user/cache".into()]);
}

#[test]
fn an_untrusted_link_out_of_the_project_is_not_shown() {
    let home = Home::with("");
    home.write("private.toml", "model = 'hush'");
    home.write("repo/.git/HEAD", "");
    home.write("repo/.codex/other", "");
    symlink(home.path("private.toml"), home.path("repo/.codex/config.toml")).unwrap();
    let report = json!(home.load(&[]).report(Some(&home.path("repo")), true).unwrap()).to_string();
    assert!(report.contains("leads out of the project") && !report.contains("hush"), "{report}");
}

#[test]
fn requirements_overrule_every_layer_and_a_broken_file_allows_nothing() {
    let home = Home::with("sandbox_mode = 'danger-full-access'");
    home.write("requirements.toml", "allowed_sandbox_modes = ['read-only']\nallowed_approval_policies = ['untrusted']");
    let config = home.request(&["approval_policy=never"], json!({})).unwrap();
    let settings = config.settings("/".into());
    assert_eq!((&settings.sandbox, settings.approval), (&Sandbox::ReadOnly { network: false }, Approval::Untrusted));
    assert!(config.permits(&Settings { sandbox: Sandbox::External { network: false }, ..settings }).is_err());
    for broken in ["allowed_sandbox_modes = ['workspace-write']", "allowed_approval_policies = []", "not toml"] {
        home.write("requirements.toml", broken);
        assert!(home.request(&[], json!({})).unwrap_err().to_string().contains("requirements.toml:1"), "{broken}");
    }
}
