//! Which parts of the file system a command may write, read, or not see.

use std::collections::BTreeMap;
use std::path::Path;

use serde::{Deserialize, Serialize};

pub use crate::process::Access;
use crate::process::real_path::RealPath;

/// The nearest zone above a path decides its access, except that nothing inside a hidden zone can be reached.
#[derive(Default, Serialize, Deserialize)]
pub struct Zones(BTreeMap<RealPath, Access>);

impl Zones {
    /// Of two zones at one path, the stricter wins.
    pub fn add(&mut self, path: &Path, access: Access) {
        let zone = self.0.entry(path.into()).or_insert(access);
        *zone = access.max(*zone);
    }

    pub fn access(&self, path: &Path) -> Access {
        self.covering(path).unwrap_or(Access::ReadOnly)
    }

    pub fn covering(&self, path: &Path) -> Option<Access> {
        let above = path.ancestors().filter_map(|folder| self.0.get(folder).copied());
        above.reduce(|nearest, outer| if outer == Access::Hidden { outer } else { nearest })
    }

    /// Whether the folder that holds `path` is writable, so that `path` could be created, renamed or removed.
    pub fn is_replaceable(&self, path: &Path) -> bool {
        path.parent().is_some_and(|folder| self.access(folder) == Access::Writable)
    }

    /// Outer zones come before those inside them.
    pub fn iter(&self) -> impl Iterator<Item = (&Path, Access)> {
        self.0.iter().map(|(path, access)| (&**path, *access))
    }

    pub fn with(&self, wanted: Access) -> impl Iterator<Item = &Path> {
        self.iter().filter(move |&(_, access)| access == wanted).map(|(path, _)| path)
    }

    /// The zones strictly inside `folder` that are not writable.
    pub fn limits_inside(&self, folder: &Path) -> Vec<&Path> {
        let inside = self.iter().filter(|&(path, _)| path != folder && path.starts_with(folder));
        inside.filter(|&(_, access)| access != Access::Writable).map(|(path, _)| path).collect()
    }
}
