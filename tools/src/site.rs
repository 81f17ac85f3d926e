//! Where a tool runs, and what its sandbox allows there.

use std::{path::PathBuf, sync::Arc};

use rookery_domain::{Environment, Sandbox, Settings, ThreadId};
use rookery_os::process::Confinement;

use crate::HostPaths;

/// What is in these can make a later program run code outside the sandbox.
pub const PROTECTED_NAMES: [&str; 4] = [".git", ".codex", ".rookery", ".agents"];

#[derive(Debug, Clone)]
pub struct Site {
    pub thread: ThreadId,
    pub settings: Arc<Settings>,
    pub environment: Arc<Environment>,
}

impl Site {
    /// For a tool that the policy confined. Should the settings have been loosened since, it may only read.
    pub(crate) fn confinement(&self, host: &HostPaths) -> Confinement {
        confinement(&self.settings, &self.environment, host)
    }
}

pub(crate) fn confinement(settings: &Settings, environment: &Environment, host: &HostPaths) -> Confinement {
    let project = settings.isolation.iter().map(|isolation| &isolation.project);
    let read_only = Confinement {
        protected_names: PROTECTED_NAMES.map(Into::into).into(),
        read_only: project.clone().chain([&host.home]).cloned().collect(),
        hidden: host.secrets.iter().chain(host.named_secrets.lock().iter()).cloned().collect(),
        ..Confinement::default()
    };
    match &settings.sandbox {
        Sandbox::WorkspaceWrite(workspace) => {
            let slash_tmp = (!workspace.exclude_slash_tmp).then(|| PathBuf::from("/tmp"));
            let tmpdir = environment.tmpdir.clone().filter(|_| !workspace.exclude_tmpdir);
            // A writable root inside a read-only one would stay writable.
            let is_off_limits = |root: &PathBuf| {
                let root = root.canonicalize().unwrap_or_else(|_| root.clone());
                project.clone().any(|project| root.starts_with(project) || root.starts_with(&host.workspaces))
            };
            let extra_roots = settings.further_roots().filter(|root| !is_off_limits(root));
            let cwd = (!workspace.only_extra_roots).then_some(&settings.cwd);
            Confinement {
                writable: cwd.into_iter().chain(extra_roots).cloned().collect(),
                // What is undone goes to the first, and the user's own is the better place.
                temporary: tmpdir.into_iter().chain(slash_tmp).filter(|root| !is_off_limits(root)).collect(),
                network: workspace.network,
                ..read_only
            }
        }
        Sandbox::ReadOnly { network } => Confinement { network: *network, ..read_only },
        Sandbox::External { .. } | Sandbox::FullAccess => read_only,
    }
}
