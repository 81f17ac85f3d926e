//! A thread's settings. They are in its log, so they hold no secret.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::{Mode, ModeChoice, content::is_zero};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Settings {
    pub cwd: PathBuf,
    pub provider: String,
    pub model: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub effort: Option<String>,
    /// `auto`, `concise`, `detailed` or `none`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub summary: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub verbosity: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub service_tier: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub context_window: Option<u64>,
    pub sandbox: Sandbox,
    /// The workspace's folders besides the cwd.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub roots: Vec<PathBuf>,
    pub approval: Approval,
    pub reviewer: Reviewer,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub isolation: Option<Isolation>,
    #[serde(default, skip_serializing_if = "is_zero")]
    pub mode: Mode,
}

/// A thread with this works in a copy of a project, and stays in a sandbox.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Isolation {
    /// The copy's root.
    pub folder: PathBuf,
    /// The project's own root, which is read-only to it.
    pub project: PathBuf,
}

impl Settings {
    /// Names the model that can open the sealed reasoning made under these settings.
    pub fn origin(&self) -> String {
        format!("{}/{}", self.provider, self.model)
    }

    pub fn changed(&self, change: &SettingsChange) -> Self {
        let (mut old, new) = (self.clone(), change.clone());
        // What was chosen for one model may mean nothing to the next, or be refused by it.
        let has_new_provider = new.provider.as_ref().is_some_and(|provider| *provider != old.provider);
        if has_new_provider || new.model.as_ref().is_some_and(|model| *model != old.model) {
            (old.effort, old.context_window) = (None, None);
        }
        if has_new_provider {
            (old.verbosity, old.service_tier) = (None, None);
        }
        old.mode.plans = new.mode.map_or(old.mode.plans, |choice| choice.plans);
        let chosen = new.sandbox.filter(|it| it.confines() || old.isolation.is_none());
        let chosen = chosen.unwrap_or_else(|| old.chosen_sandbox().clone());
        let cwd = new.cwd.unwrap_or(old.cwd);
        let changed = Self {
            roots: new.roots.map_or(old.roots, |roots| roots.into_iter().filter(|root| *root != cwd).collect()),
            cwd,
            provider: new.provider.unwrap_or(old.provider),
            model: new.model.unwrap_or(old.model),
            effort: new.effort.or(old.effort),
            summary: new.summary.or(old.summary),
            verbosity: new.verbosity.or(old.verbosity),
            service_tier: new.service_tier.or(old.service_tier).filter(|tier| !tier.is_empty()),
            context_window: new.context_window.or(old.context_window),
            approval: new.approval.unwrap_or(old.approval),
            reviewer: new.reviewer.unwrap_or(old.reviewer),
            ..old
        };
        changed.with_sandbox(chosen)
    }

    /// The same in `folder`, a copy of `root`. `below_root` leads from there to the cwd.
    pub fn isolated(self, root: &Path, below_root: &Path, folder: PathBuf) -> Self {
        let chosen = Some(self.chosen_sandbox()).filter(|it| it.confines()).cloned();
        let project = self.isolation.map_or_else(|| root.to_owned(), |isolation| isolation.project);
        let isolated = Self {
            cwd: folder.join(below_root).components().collect(),
            isolation: Some(Isolation { folder, project }),
            ..self
        };
        isolated.with_sandbox(chosen.unwrap_or(Sandbox::WorkspaceWrite(Workspace::default())))
    }

    /// The same in the project that its folder is a copy of.
    pub fn in_project(self) -> Self {
        let Some(Isolation { folder, project }) = &self.isolation else { return self };
        let cwd = project.join(self.cwd.strip_prefix(folder).unwrap_or("".as_ref())).components().collect();
        Self { cwd, isolation: None, ..self }
    }

    /// Where `workspace-write` allows writing, besides the cwd and temporary folders.
    pub fn further_roots(&self) -> impl Iterator<Item = &PathBuf> {
        let (own, extra) = match self.chosen_sandbox() {
            Sandbox::WorkspaceWrite(workspace) if workspace.only_extra_roots => (&[][..], &workspace.extra_roots[..]),
            Sandbox::WorkspaceWrite(workspace) => (&self.roots[..], &workspace.extra_roots[..]),
            _ => (&self.roots[..], &[][..]),
        };
        own.iter().chain(extra)
    }

    /// Whether a yes that was given under `earlier` still means the same.
    pub fn keeps_grants_of(&self, earlier: &Self) -> bool {
        (self.chosen_sandbox(), self.approval, &self.cwd) == (earlier.chosen_sandbox(), earlier.approval, &earlier.cwd)
    }

    /// Those that say what the thread may do.
    pub fn rights(&self) -> SettingsChange {
        SettingsChange {
            sandbox: Some(self.sandbox.clone()),
            roots: Some(self.roots.clone()),
            approval: Some(self.approval),
            reviewer: Some(self.reviewer),
            ..SettingsChange::default()
        }
    }
}

/// The settings that a request or a layer of configuration names. The rest stay as they are.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct SettingsChange {
    pub cwd: Option<PathBuf>,
    pub provider: Option<String>,
    pub model: Option<String>,
    pub effort: Option<String>,
    pub summary: Option<String>,
    pub verbosity: Option<String>,
    /// Empty for none.
    pub service_tier: Option<String>,
    pub context_window: Option<u64>,
    pub sandbox: Option<Sandbox>,
    pub roots: Option<Vec<PathBuf>>,
    pub approval: Option<Approval>,
    pub reviewer: Option<Reviewer>,
    pub mode: Option<ModeChoice>,
}

impl SettingsChange {
    /// Both changes. Where both name a setting, the later holds.
    pub fn then(mut self, later: Self) -> Self {
        if self.provider.is_some() && later.provider.is_some() && self.provider != later.provider {
            (self.model, self.effort, self.context_window) = (None, None, None);
        }
        Self {
            cwd: later.cwd.or(self.cwd),
            provider: later.provider.or(self.provider),
            model: later.model.or(self.model),
            effort: later.effort.or(self.effort),
            summary: later.summary.or(self.summary),
            verbosity: later.verbosity.or(self.verbosity),
            service_tier: later.service_tier.or(self.service_tier),
            context_window: later.context_window.or(self.context_window),
            sandbox: later.sandbox.or(self.sandbox),
            roots: later.roots.or(self.roots),
            approval: later.approval.or(self.approval),
            reviewer: later.reviewer.or(self.reviewer),
            mode: later.mode.or(self.mode),
        }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Sandbox {
    ReadOnly {
        network: bool,
    },
    WorkspaceWrite(Workspace),
    /// The client says that the whole host is confined already.
    External {
        network: bool,
    },
    FullAccess,
}

impl Sandbox {
    pub fn confines(&self) -> bool {
        matches!(self, Self::ReadOnly { .. } | Self::WorkspaceWrite(_))
    }
}

/// What `workspace-write` allows besides writing in the cwd.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Workspace {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub extra_roots: Vec<PathBuf>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub network: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub exclude_tmpdir: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub exclude_slash_tmp: bool,
    /// It is `read-only`, widened by some folders, so not even the cwd is writable.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub only_extra_roots: bool,
}

/// When the user is asked.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Approval {
    /// Before every patch, and every command that does more than plainly read.
    Untrusted,
    /// When the agent wants to leave the sandbox.
    OnRequest,
    /// As `OnRequest`, for the kinds that are switched on. The others are refused.
    Granular(ApprovalKinds),
    Never,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct ApprovalKinds {
    pub sandbox_approval: bool,
    pub rules: bool,
    pub mcp_elicitations: bool,
    pub request_permissions: bool,
    pub skill_approval: bool,
}

/// Who answers approvals.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reviewer {
    User,
    Automatic,
}
