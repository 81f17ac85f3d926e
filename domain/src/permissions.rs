//! More folders, or the network, for a thread that stays in its sandbox.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::{Sandbox, Settings, Workspace, action::arguments};

pub const REQUEST_PERMISSIONS: &str = "request_permissions";

/// Of all the folders that a thread is granted. They become part of its sub-agents' settings, which must stay small.
const MAX_PATH_BYTES: usize = 2048;
const MAX_FOLDERS_ASKED: usize = 16;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Permissions {
    /// To write in. From planning on, these are real paths.
    pub folders: Vec<PathBuf>,
    pub network: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct PermissionRequest {
    pub wanted: Permissions,
    pub reason: Option<String>,
}

/// A yes to some permissions.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Permit {
    pub permissions: Permissions,
    pub term: Term,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Term {
    Thread,
    Turn,
    /// A model judges each further command of the turn.
    WatchedTurn,
}

impl PermissionRequest {
    /// Reads a call's arguments. The error is for the model.
    pub fn parse(input: &str) -> Result<Self, String> {
        #[derive(Deserialize)]
        struct Arguments {
            permissions: Wanted,
            reason: Option<String>,
        }
        #[derive(Deserialize)]
        #[serde(deny_unknown_fields)]
        struct Wanted {
            file_system: Option<Files>,
            network: Option<Network>,
        }
        #[derive(Deserialize)]
        struct Files {
            write: Option<Vec<PathBuf>>,
        }
        #[derive(Deserialize)]
        struct Network {
            enabled: Option<bool>,
        }
        let Arguments { permissions: Wanted { file_system, network }, reason } = arguments(REQUEST_PERMISSIONS, input)?;
        let wanted = Permissions {
            folders: file_system.and_then(|files| files.write).unwrap_or_default(),
            network: network.and_then(|network| network.enabled).unwrap_or_default(),
        };
        if wanted.is_empty() {
            return Err("Name a folder to write in, or the network. Reading needs no permission.".into());
        }
        if wanted.folders.len() > MAX_FOLDERS_ASKED {
            return Err(format!("Ask for {MAX_FOLDERS_ASKED} folders at most."));
        }
        Ok(Self { wanted, reason: reason.filter(|reason| !reason.trim().is_empty()) })
    }
}

impl Permissions {
    pub fn is_empty(&self) -> bool {
        self.folders.is_empty() && !self.network
    }

    pub fn fit_beside<'a>(&'a self, granted: impl Iterator<Item = &'a Permit>) -> bool {
        let folders = granted.map(|permit| &permit.permissions).chain([self]).flat_map(|it| &it.folders);
        folders.map(|folder| folder.as_os_str().len()).sum::<usize>() <= MAX_PATH_BYTES
    }

    /// Those of these that `other` covers.
    pub fn within(&self, other: &Self) -> Self {
        let is_covered = |folder: &&PathBuf| other.folders.iter().any(|root| folder.starts_with(root));
        Self {
            folders: self.folders.iter().filter(is_covered).cloned().collect(),
            network: self.network && other.network,
        }
    }

    pub fn are_part_of(&self, settings: &Settings) -> bool {
        let allowed = match &settings.sandbox {
            Sandbox::ReadOnly { network } => Self { folders: Vec::new(), network: *network },
            Sandbox::WorkspaceWrite(workspace) => {
                let cwd = (!workspace.only_extra_roots).then_some(&settings.cwd);
                Self {
                    folders: cwd.into_iter().chain(settings.further_roots()).cloned().collect(),
                    network: workspace.network,
                }
            }
            Sandbox::External { .. } | Sandbox::FullAccess => return true,
        };
        self.within(&allowed) == *self
    }
}

impl Sandbox {
    pub fn widened(self, by: &Permissions) -> Self {
        match self {
            Self::ReadOnly { network } if by.folders.is_empty() => Self::ReadOnly { network: network || by.network },
            Self::ReadOnly { network } => Self::WorkspaceWrite(Workspace {
                extra_roots: by.folders.clone(),
                network: network || by.network,
                exclude_tmpdir: true,
                exclude_slash_tmp: true,
                only_extra_roots: true,
            }),
            Self::WorkspaceWrite(mut workspace) => {
                workspace.extra_roots.extend_from_slice(&by.folders);
                Self::WorkspaceWrite(Workspace { network: workspace.network || by.network, ..workspace })
            }
            open => open,
        }
    }
}
