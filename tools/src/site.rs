//! Where a tool runs, and what its sandbox allows there.

use std::{iter, path::PathBuf, sync::Arc};

use rookery_domain::{Environment, Sandbox, Settings, ThreadId};
use rookery_os::process::Confinement;

use crate::HostPaths;

/// What is in these can make a later program run code outside the sandbox.
pub(crate) const PROTECTED_NAMES: [&str; 4] = [".git", ".codex", ".rookery", ".agents"];

#[derive(Debug, Clone)]
pub struct Site {
    pub thread: ThreadId,
    pub settings: Arc<Settings>,
    pub environment: Arc<Environment>,
}

impl Site {
    /// For a tool that the policy confined. Should the settings have been loosened since, it may only read.
    pub(crate) fn confinement(&self, host: &HostPaths) -> Confinement {
        let read_only = Confinement {
            protected_names: PROTECTED_NAMES.map(Into::into).into(),
            read_only: vec![host.home.clone()],
            hidden: host.secrets.clone(),
            ..Confinement::default()
        };
        match &self.settings.sandbox {
            Sandbox::WorkspaceWrite(workspace) => {
                let slash_tmp = (!workspace.exclude_slash_tmp).then(|| PathBuf::from("/tmp"));
                let tmpdir = self.environment.tmpdir.clone().filter(|_| !workspace.exclude_tmpdir);
                Confinement {
                    writable: iter::once(&self.settings.cwd).chain(&workspace.extra_roots).cloned().collect(),
                    temporary: slash_tmp.into_iter().chain(tmpdir).collect(),
                    network: workspace.network,
                    ..read_only
                }
            }
            Sandbox::ReadOnly { network } => Confinement { network: *network, ..read_only },
            Sandbox::External { .. } | Sandbox::FullAccess => read_only,
        }
    }
}
