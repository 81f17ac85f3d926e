//! The agent's tools. They enforce what the policy decided, and never decide it.

mod editing;
mod output;
pub mod patch;
mod shell;
mod site;
pub mod workspace;

use std::path::PathBuf;

use rookery_os::process::{Launcher, Sandbox};
pub use site::Site;
use tokio::sync::Semaphore;

/// Further commands wait for one of these to end.
const MAX_RUNNING_COMMANDS: usize = 1024;

/// One for the whole host.
pub struct Tools {
    launcher: Launcher,
    commands: Semaphore,
    paths: HostPaths,
}

/// The host's own files.
#[derive(Debug, Clone)]
pub struct HostPaths {
    /// No sandboxed tool changes this, even where it lies in a workspace.
    pub home: PathBuf,
    /// No sandboxed tool sees these.
    pub secrets: Vec<PathBuf>,
    /// Where a patch notes what it is about to do.
    pub journals: PathBuf,
}

impl Tools {
    /// Settles the patches that a crash cut off, and finds out which sandbox works. Blocks.
    pub fn open(paths: HostPaths) -> Self {
        for problem in patch::recover(&paths.journals) {
            tracing::error!(problem);
        }
        Self { launcher: Launcher::probe(), commands: Semaphore::new(MAX_RUNNING_COMMANDS), paths }
    }

    pub fn sandbox(&self) -> Sandbox {
        self.launcher.sandbox()
    }
}
