//! `requirements.toml`: bounds on a thread's rights that no layer and no request can lift.

use std::path::{Path, PathBuf};

use rookery_domain::{Approval, ApprovalKinds, Reviewer, Rule, Sandbox, Settings, SettingsChange, WebSearch};
use rookery_protocol::{ConfigRequirements, SandboxMode};

use crate::{ConfigError, file::read_text, layer::Node, lookup::Lookup, rules::required};

const SYSTEM_FILE: &str = "/etc/codex/requirements.toml";
const HOME_FILE: &str = "requirements.toml";

const SANDBOXES: Kind = Kind {
    key: "allowed_sandbox_modes",
    names: &["read-only", "workspace-write", "danger-full-access", "external-sandbox"],
    aliases: &[],
};
const APPROVALS: Kind = Kind {
    key: "allowed_approval_policies",
    names: &["untrusted", "on-request", "granular", "never"],
    aliases: &[("on-failure", "on-request")],
};
const REVIEWERS: Kind = Kind {
    key: "allowed_approvals_reviewers",
    names: &["user", "auto_review"],
    aliases: &[("guardian_subagent", "auto_review")],
};

const SEARCHES: Kind =
    Kind { key: "allowed_web_search_modes", names: &["disabled", "cached", "indexed", "live"], aliases: &[] };

struct Kind {
    key: &'static str,
    names: &'static [&'static str],
    aliases: &'static [(&'static str, &'static str)],
}

/// The allowed names of one kind, if they are bounded.
#[derive(Default, PartialEq)]
struct Allowed(Option<Vec<&'static str>>);

#[derive(Default, PartialEq)]
pub struct Requirements {
    pub files: Vec<PathBuf>,
    /// Keys that Codex may enforce, and Rookery does not.
    pub unenforced: Vec<String>,
    pub rules: Vec<Rule>,
    sandboxes: Allowed,
    approvals: Allowed,
    reviewers: Allowed,
    searches: Allowed,
}

impl Requirements {
    /// The administrator's file and the home's. Only what both allow is allowed.
    pub fn read(home: &Path) -> Result<Self, ConfigError> {
        let mut all = Self::default();
        for path in [PathBuf::from(SYSTEM_FILE), home.join(HOME_FILE)] {
            let Some(text) = read_text(&path)? else { continue };
            let node = Node::from_file(&path, &text)?;
            let file = Lookup::root(&node);
            all.sandboxes.narrow(&SANDBOXES, &file)?;
            all.approvals.narrow(&APPROVALS, &file)?;
            all.reviewers.narrow(&REVIEWERS, &file)?;
            all.searches.narrow(&SEARCHES, &file)?;
            all.rules.extend(required::read(&file)?);
            if !all.sandboxes.has("read-only") {
                return Err(file.get(SANDBOXES.key).wrong("a list that includes read-only"));
            }
            let is_enforced =
                |key: &str| [SANDBOXES.key, APPROVALS.key, REVIEWERS.key, SEARCHES.key, required::KEY].contains(&key);
            all.unenforced.extend(node.entries().map(|(key, _)| key).filter(|key| !is_enforced(key)).cloned());
            all.files.push(path);
        }
        Ok(all)
    }

    pub fn describe(&self) -> Option<ConfigRequirements> {
        let is_bounded = [&self.sandboxes, &self.approvals, &self.reviewers, &self.searches]
            .iter()
            .any(|allowed| allowed.0.is_some());
        is_bounded.then(|| ConfigRequirements {
            allowed_sandbox_modes: self.sandboxes.each(|name| serde_json::from_value(name.into()).ok()),
            allowed_approval_policies: self.approvals.each(|name| Some(approval_named(name).into())),
            allowed_approvals_reviewers: self.reviewers.each(|name| Some(reviewer_named(name).into())),
            allowed_web_search_modes: self.searches.each(|name| Some(name.to_owned())),
        })
    }

    /// The configured web search, or the most that is allowed of it. Nothing if it is left to the provider.
    pub fn web_search(&self, all: &Lookup) -> Result<Option<WebSearch>, ConfigError> {
        let wanted = all.get("web_search").word(SEARCHES.names)?;
        let may_use_cache = self.searches.has("cached") || self.searches.has("indexed");
        Ok(match wanted.as_deref() {
            Some("live") if self.searches.has("live") => Some(WebSearch::Live),
            Some("disabled") => Some(WebSearch::Off),
            _ if !may_use_cache => Some(WebSearch::Off),
            other => other.map(|_| WebSearch::Cached),
        })
    }

    /// What takes the place of each forbidden value in `wanted`, and a line for the user about each.
    pub fn corrections(
        &self,
        wanted: &SettingsChange,
        sandbox: impl Fn(SandboxMode) -> Sandbox,
    ) -> (SettingsChange, Vec<String>) {
        let (mut corrections, mut notes) = (SettingsChange::default(), Vec::new());
        let mut note = |refusal: String, name: &str| notes.push(format!("{refusal}, so `{name}` takes its place"));
        if let Some(refusal) = self.refusal(&self.sandboxes, wanted.sandbox.as_ref().map(sandbox_name)) {
            let may_write = self.sandboxes.has("workspace-write");
            let allowed = sandbox(if may_write { SandboxMode::WorkspaceWrite } else { SandboxMode::ReadOnly });
            note(refusal, sandbox_name(&allowed));
            corrections.sandbox = Some(allowed);
        }
        if let Some(refusal) = self.refusal(&self.approvals, wanted.approval.map(approval_name)) {
            note(refusal, self.approvals.first());
            corrections.approval = Some(approval_named(self.approvals.first()));
        }
        if let Some(refusal) = self.refusal(&self.reviewers, wanted.reviewer.map(reviewer_name)) {
            note(refusal, self.reviewers.first());
            corrections.reviewer = Some(reviewer_named(self.reviewers.first()));
        }
        (corrections, notes)
    }

    pub fn check(&self, settings: &Settings) -> Result<(), ConfigError> {
        let refusal = (self.refusal(&self.sandboxes, Some(sandbox_name(&settings.sandbox))))
            .or_else(|| self.refusal(&self.approvals, Some(approval_name(settings.approval))))
            .or_else(|| self.refusal(&self.reviewers, Some(reviewer_name(settings.reviewer))));
        refusal.map_or(Ok(()), |refusal| Err(ConfigError::Forbidden { refusal }))
    }

    fn refusal(&self, allowed: &Allowed, name: Option<&str>) -> Option<String> {
        let name = name.filter(|name| !allowed.has(name))?;
        let files: Vec<_> = self.files.iter().map(|path| path.to_string_lossy()).collect();
        Some(format!("`{name}` is not allowed by {}", files.join(" and ")))
    }
}

impl Allowed {
    fn narrow(&mut self, kind: &Kind, file: &Lookup) -> Result<(), ConfigError> {
        let entry = file.get(kind.key);
        let expected = format!("a list of one or more of: {}", kind.names.join(", "));
        let Some(listed) = entry.value::<Vec<serde_json::Value>>(&expected)? else { return Ok(()) };
        let known = |value: &serde_json::Value| {
            let word = value.as_str().or_else(|| value.get("granular").map(|_| "granular"))?;
            let word = kind.aliases.iter().find(|(alias, _)| *alias == word).map_or(word, |(_, name)| name);
            kind.names.iter().copied().find(|name| *name == word)
        };
        let names: Option<Vec<_>> = listed.iter().map(known).collect();
        let mut names = names.filter(|names| !names.is_empty()).ok_or_else(|| entry.wrong(expected))?;
        names.retain(|name| self.has(name));
        if names.is_empty() {
            return Err(entry.wrong(format!("a list that shares a value with that of {SYSTEM_FILE}")));
        }
        self.0 = Some(names);
        Ok(())
    }

    fn has(&self, name: &str) -> bool {
        self.0.as_ref().is_none_or(|names| names.contains(&name))
    }

    fn first(&self) -> &'static str {
        self.0.iter().flatten().next().copied().unwrap_or_default()
    }

    fn each<T>(&self, convert: impl Fn(&str) -> Option<T>) -> Option<Vec<T>> {
        Some(self.0.as_ref()?.iter().copied().filter_map(convert).collect())
    }
}

pub fn sandbox_name(sandbox: &Sandbox) -> &'static str {
    match sandbox {
        Sandbox::ReadOnly { .. } => "read-only",
        Sandbox::WorkspaceWrite(_) => "workspace-write",
        Sandbox::External { .. } => "external-sandbox",
        Sandbox::FullAccess => "danger-full-access",
    }
}

pub fn approval_name(approval: Approval) -> &'static str {
    match approval {
        Approval::Untrusted => "untrusted",
        Approval::OnRequest => "on-request",
        Approval::Granular(_) => "granular",
        Approval::Never => "never",
    }
}

fn approval_named(name: &str) -> Approval {
    let others = [Approval::OnRequest, Approval::Granular(ApprovalKinds::default()), Approval::Never];
    others.into_iter().find(|approval| approval_name(*approval) == name).unwrap_or(Approval::Untrusted)
}

fn reviewer_name(reviewer: Reviewer) -> &'static str {
    match reviewer {
        Reviewer::User => "user",
        Reviewer::Automatic => "auto_review",
    }
}

fn reviewer_named(name: &str) -> Reviewer {
    if name == reviewer_name(Reviewer::Automatic) { Reviewer::Automatic } else { Reviewer::User }
}
