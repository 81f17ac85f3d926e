//! What a confinement means for reads and writes that the host makes itself.

use std::io;
use std::path::Path;

use super::Confinement;
use super::plan::{Access, Baselines, Mode, Plan};

impl Confinement {
    /// Gives the access that a confined command has to any real path. Blocks.
    pub fn reach(&self, cwd: &Path) -> io::Result<impl Fn(&Path) -> Access + use<>> {
        // The strongest mode names all that is protected, where the other only watches some of it.
        let plan = Plan::new(self, cwd, Mode::Namespaces, &mut Baselines::default())?;
        Ok(move |path: &Path| match path {
            // The host could read the environment of other processes there, keys and all.
            _ if path.starts_with("/proc") => Access::Hidden,
            _ if path.ancestors().any(|it| plan.watched.contains_key(it)) => {
                plan.zones.access(path).max(Access::ReadOnly)
            }
            _ => plan.zones.access(path),
        })
    }
}
