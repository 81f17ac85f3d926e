//! What a confinement means for writes that the host makes itself.

use std::io;
use std::path::{Path, PathBuf};

use super::Confinement;
use super::plan::{Access, Baselines, Mode, Plan};

impl Confinement {
    /// The least access that a confined command has to any of these real paths. Blocks.
    pub fn access(&self, cwd: &Path, paths: &[PathBuf]) -> io::Result<Access> {
        // The strongest mode names all that is protected, where the other only watches some of it.
        let plan = Plan::new(self, cwd, Mode::Namespaces, &mut Baselines::default())?;
        let access = |path: &PathBuf| {
            let is_watched = path.ancestors().any(|above| plan.watched.contains_key(above));
            plan.zones.access(path).max(if is_watched { Access::ReadOnly } else { Access::Writable })
        };
        Ok(paths.iter().map(access).max().unwrap_or(Access::Writable))
    }
}
