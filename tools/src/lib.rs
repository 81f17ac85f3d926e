//! The agent's tools. They enforce what the policy decided, and never decide it.

mod editing;
mod evidence;
pub mod file_search;
pub mod files;
pub mod guidance;
pub mod images;
pub mod mcp;
mod output;
pub mod patch;
mod permissions;
mod program;
mod shell;
mod site;
pub mod workspace;

use std::{collections::BTreeSet, path::PathBuf, sync::Arc};

use parking_lot::Mutex;
pub use program::{Program, Started};
use rookery_os::process::{Launcher, Sandbox};
pub use shell::Running;
pub use site::{PROTECTED_NAMES, Site};
use tokio::sync::Semaphore;
use workspace::Workspaces;

/// Further commands wait for one of these to end.
const MAX_RUNNING_COMMANDS: usize = 1024;
/// How many more may run on between calls.
const MAX_BACKGROUND_COMMANDS: usize = 1024;

/// One for the whole host.
pub struct Tools {
    pub workspaces: Workspaces,
    pub guides: guidance::Guides,
    pub finder: file_search::Finder,
    pub watcher: Arc<files::Watcher>,
    launcher: Launcher,
    commands: Arc<Semaphore>,
    terminals: Arc<Semaphore>,
    paths: HostPaths,
}

/// The host's own files.
#[derive(Debug, Clone)]
pub struct HostPaths {
    /// No sandboxed tool changes this, even where it lies in a workspace.
    pub home: PathBuf,
    /// No sandboxed tool sees these.
    pub secrets: Vec<PathBuf>,
    /// Nor the files that clients have named.
    pub named_secrets: Arc<Mutex<BTreeSet<PathBuf>>>,
    /// Where a patch notes what it is about to do.
    pub journals: PathBuf,
    /// What holds the checkpoints and the isolated folders.
    pub workspaces: PathBuf,
    /// What holds the tool lists of MCP servers.
    pub mcp_cache: PathBuf,
}

impl Tools {
    /// Settles the patches that a crash cut off, and finds out which sandbox works. Blocks.
    pub fn open(paths: HostPaths) -> Self {
        for problem in patch::recover(&paths.journals) {
            tracing::error!(problem);
        }
        let workspaces = Workspaces::new(paths.workspaces.clone(), paths.home.clone(), paths.journals.clone());
        Self {
            workspaces,
            guides: guidance::Guides::new(paths.secrets.clone()),
            finder: <_>::default(),
            watcher: Arc::default(),
            launcher: Launcher::probe(),
            commands: Semaphore::new(MAX_RUNNING_COMMANDS).into(),
            terminals: Semaphore::new(MAX_BACKGROUND_COMMANDS).into(),
            paths,
        }
    }

    /// Hides these files from every sandboxed tool that starts from now on.
    pub fn hide(&self, files: impl IntoIterator<Item = PathBuf>) {
        self.paths.named_secrets.lock().extend(files);
    }

    pub fn home(&self) -> &std::path::Path {
        &self.paths.home
    }

    pub fn sandbox(&self) -> Sandbox {
        self.launcher.sandbox()
    }
}
