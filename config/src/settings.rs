//! The keys that become a thread's settings, and their defaults.

use std::{
    num::NonZeroU64,
    path::{Path, PathBuf},
};

use rookery_domain::{Approval, ApprovalKinds, Reviewer, Sandbox, Settings, SettingsChange, Workspace};
use rookery_protocol::SandboxMode;

use crate::{
    ConfigError,
    connection::Connection,
    lookup::Lookup,
    presets::OPENAI_MODEL,
    provider::OPENAI,
    trust::{Projects, Trust},
};

const SANDBOX_MODES: &[(&str, SandboxMode)] = &[
    ("read-only", SandboxMode::ReadOnly),
    ("workspace-write", SandboxMode::WorkspaceWrite),
    ("danger-full-access", SandboxMode::DangerFullAccess),
];

const APPROVAL_POLICIES: &[(&str, Approval)] = &[
    ("untrusted", Approval::Untrusted),
    ("on-request", Approval::OnRequest),
    ("on-failure", Approval::OnRequest),
    ("never", Approval::Never),
];

const REVIEWERS: &[(&str, Reviewer)] =
    &[("user", Reviewer::User), ("auto_review", Reviewer::Automatic), ("guardian_subagent", Reviewer::Automatic)];

pub struct ThreadDefaults {
    pub configured: SettingsChange,
    workspace: Workspace,
    projects: Projects,
}

impl ThreadDefaults {
    pub fn read(all: &Lookup, connection: &Connection) -> Result<Self, ConfigError> {
        let workspace = read_workspace(&all.get("sandbox_workspace_write").table()?, connection)?;
        let configured = SettingsChange {
            cwd: None,
            provider: all.get("model_provider").text()?,
            model: all.get("model").text()?,
            // Models keep gaining levels, so the provider judges this one.
            effort: all.get("model_reasoning_effort").text()?,
            summary: all.get("model_reasoning_summary").word(&["auto", "concise", "detailed", "none"])?,
            verbosity: all.get("model_verbosity").word(&["low", "medium", "high"])?,
            service_tier: all.get("service_tier").text()?.map(api_service_tier),
            context_window: all.get("model_context_window").value("a whole number above 0")?.map(NonZeroU64::get),
            sandbox: all.get("sandbox_mode").choice(SANDBOX_MODES)?.map(|mode| sandbox(mode, &workspace)),
            roots: None,
            approval: read_approval(&all.get("approval_policy"))?,
            reviewer: all.get("approvals_reviewer").choice(REVIEWERS)?,
            mode: None,
        };
        Ok(Self { configured, workspace, projects: Projects::read(all.get("projects"))? })
    }

    pub fn settings(&self, cwd: PathBuf) -> Settings {
        let (mode, approval) = match self.projects.trust(&cwd) {
            None => (SandboxMode::ReadOnly, Approval::OnRequest),
            Some(Trust::Trusted) => (SandboxMode::WorkspaceWrite, Approval::OnRequest),
            Some(Trust::Untrusted) => (SandboxMode::WorkspaceWrite, Approval::Untrusted),
        };
        let built_in = Settings {
            cwd,
            provider: OPENAI.to_owned(),
            model: OPENAI_MODEL.to_owned(),
            effort: None,
            summary: None,
            verbosity: None,
            service_tier: None,
            context_window: None,
            sandbox: self.sandbox(mode),
            roots: Vec::new(),
            approval,
            reviewer: Reviewer::User,
            isolation: None,
            mode: Default::default(),
        };
        built_in.changed(&self.configured)
    }

    pub fn trusts(&self, folder: &Path) -> bool {
        matches!(self.projects.trust(folder), Some(Trust::Trusted))
    }

    pub fn sandbox(&self, mode: SandboxMode) -> Sandbox {
        sandbox(mode, &self.workspace)
    }

    /// The configured values of just those keys that `layer` sets.
    pub fn named_in(&self, layer: &Lookup) -> SettingsChange {
        let sets = |key| layer.get(key).node().is_some();
        let all = self.configured.clone();
        SettingsChange {
            cwd: None,
            provider: all.provider.filter(|_| sets("model_provider")),
            model: all.model.filter(|_| sets("model")),
            effort: all.effort.filter(|_| sets("model_reasoning_effort")),
            summary: all.summary.filter(|_| sets("model_reasoning_summary")),
            verbosity: all.verbosity.filter(|_| sets("model_verbosity")),
            service_tier: all.service_tier.filter(|_| sets("service_tier")),
            context_window: all.context_window.filter(|_| sets("model_context_window")),
            sandbox: all.sandbox.filter(|_| sets("sandbox_mode")),
            roots: None,
            approval: all.approval.filter(|_| sets("approval_policy")),
            reviewer: all.reviewer.filter(|_| sets("approvals_reviewer")),
            mode: None,
        }
    }
}

fn sandbox(mode: SandboxMode, workspace: &Workspace) -> Sandbox {
    match mode {
        SandboxMode::ReadOnly => Sandbox::ReadOnly { network: false },
        SandboxMode::WorkspaceWrite => Sandbox::WorkspaceWrite(workspace.clone()),
        SandboxMode::DangerFullAccess => Sandbox::FullAccess,
    }
}

/// Users say `fast`, and the API `priority`.
pub fn api_service_tier(tier: String) -> String {
    if tier == "fast" { "priority".to_owned() } else { tier }
}

fn read_workspace(table: &Lookup, connection: &Connection) -> Result<Workspace, ConfigError> {
    let flag = |key| table.get(key).flag().map(Option::unwrap_or_default);
    let roots = table.get("writable_roots").texts()?;
    // It would resolve to the home, which holds the keys.
    if roots.iter().any(String::is_empty) {
        return Err(table.get("writable_roots").wrong("an array of paths, none of them empty"));
    }
    Ok(Workspace {
        extra_roots: roots.iter().map(|root| connection.resolve(root)).collect(),
        network: flag("network_access")?,
        exclude_tmpdir: flag("exclude_tmpdir_env_var")?,
        exclude_slash_tmp: flag("exclude_slash_tmp")?,
        only_extra_roots: false,
    })
}

fn read_approval(policy: &Lookup) -> Result<Option<Approval>, ConfigError> {
    if !policy.is_table() {
        return policy.choice(APPROVAL_POLICIES);
    }
    let granular = policy.get("granular");
    if !granular.is_table() {
        return Err(granular.wrong("a table such as { sandbox_approval = true }"));
    }
    let flag = |key| granular.get(key).flag().map(Option::unwrap_or_default);
    Ok(Some(Approval::Granular(ApprovalKinds {
        sandbox_approval: flag("sandbox_approval")?,
        rules: flag("rules")?,
        mcp_elicitations: flag("mcp_elicitations")?,
        request_permissions: flag("request_permissions")?,
        skill_approval: flag("skill_approval")?,
    })))
}
