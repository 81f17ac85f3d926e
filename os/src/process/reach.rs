//! What a confinement means for reads and writes that the host makes itself.

use std::io;
use std::path::Path;

use super::Confinement;
use super::plan::{Access, Baselines, Mode, Plan, Zones};
use crate::files::fold_case;

impl Confinement {
    /// Gives the access that a confined command has to any real path. Blocks.
    pub fn reach(&self, cwd: &Path) -> io::Result<impl Fn(&Path) -> Access + use<>> {
        // The strongest mode names all that is protected, where the other only watches some of it.
        let plan = Plan::new(self, cwd, Mode::Namespaces, &mut Baselines::default())?;
        // Where the file system ignores case, as on macOS, `.CODEX` is `.codex`. So limits hold in any case.
        let mut limits = Zones::default();
        plan.zones.iter().for_each(|(zone, access)| limits.add(&fold_case(zone), access));
        let watched: Vec<_> = plan.watched.keys().map(|path| fold_case(path)).collect();
        Ok(move |path: &Path| {
            let folded = fold_case(path);
            let access = plan.zones.access(path).max(limits.access(&folded));
            match path {
                // The host could read the environment of other processes there, keys and all.
                _ if path.starts_with("/proc") => Access::Hidden,
                _ if watched.iter().any(|it| folded.starts_with(it)) => access.max(Access::ReadOnly),
                _ => access,
            }
        })
    }
}
