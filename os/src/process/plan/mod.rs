//! Turns a `Confinement` into real paths and what must hold for each. Runs in the host and changes nothing.

mod baselines;
mod protect;
mod snapshot;
mod zones;

use std::collections::{BTreeMap, BTreeSet};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

pub use baselines::{Baseline, Baselines};
pub use snapshot::{Snapshot, names_in};
pub use zones::{Access, Zones};

use super::Confinement;
use super::failure::{Failure, Result, Step};
use super::real_path::RealPath;
use baselines::{Kind, Trail};
use protect::Protector;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Mode {
    Namespaces,
    Landlock,
}

#[derive(Serialize, Deserialize)]
pub struct Plan {
    pub mode: Mode,
    pub network: bool,
    pub runs_on: bool,
    /// Root is working in another user's folder, as in a container, and so must keep its right to ignore file modes.
    pub ignores_file_modes: bool,
    /// What the kernel enforces.
    pub zones: Zones,
    pub temporary: Vec<RealPath>,
    /// Folders and links on the way to a zone, which must not be renamed or removed.
    pub pinned: BTreeSet<RealPath>,
    /// What the kernel cannot protect, to be put back afterwards.
    pub watched: BTreeMap<RealPath, Arc<Baseline>>,
}

impl Plan {
    pub fn new(confinement: &Confinement, cwd: &Path, mode: Mode, baselines: &mut Baselines) -> Result<Plan> {
        baselines.forget_unused();
        let follow = |paths: &[PathBuf]| -> Result<Vec<Trail>> {
            let follow_one = |path: &PathBuf| baselines.follow(&cwd.join(path)).step(format_args!("resolve {path:?}"));
            paths.iter().map(follow_one).collect()
        };
        let (hidden, read_only) = (follow(&confinement.hidden)?, follow(&confinement.read_only)?);
        let (mut writable, mut temporary) = (follow(&confinement.writable)?, follow(&confinement.temporary)?);

        let mut limits = Zones::default();
        hidden.iter().for_each(|trail| limits.add(&trail.end, Access::Hidden));
        read_only.iter().for_each(|trail| limits.add(&trail.end, Access::ReadOnly));
        writable.retain(|root| root.kind != Kind::Missing);
        temporary.retain(|root| root.kind == Kind::Folder && limits.covering(&root.end).is_none());
        let roots: Vec<&Trail> = writable.iter().chain(&temporary).collect();

        let mut plan = Plan {
            mode,
            network: confinement.network,
            runs_on: confinement.runs_on,
            ignores_file_modes: writable.iter().map(|root| &*root.end).chain([cwd]).any(is_foreign_to_root),
            zones: add_roots(limits, &roots)?,
            temporary: temporary.iter().map(|root| root.end.clone()).collect(),
            pinned: BTreeSet::new(),
            watched: BTreeMap::new(),
        };
        let mut protector = Protector::new(&mut plan, baselines, &confinement.protected_names);
        hidden.iter().chain(&read_only).try_for_each(|limit| protector.limit(limit))?;
        roots.iter().try_for_each(|root| protector.pin(root))?;
        writable.iter().try_for_each(|root| protector.workspace(&root.end, cwd))?;
        Ok(plan)
    }
}

fn is_foreign_to_root(folder: &Path) -> bool {
    rustix::process::geteuid().is_root() && folder.metadata().is_ok_and(|found| found.uid() != 0)
}

/// A command could point a link under one root anywhere, and so choose what the next command may write. A root
/// that is reached through such a link must therefore add nothing to the others.
fn add_roots(mut zones: Zones, roots: &[&Trail]) -> Result<Zones> {
    let mut doubtful = Vec::new();
    for root in roots {
        if zones.access(&root.end) == Access::Hidden {
            return Err(Failure::new(format!("cannot make {} writable: it is hidden", root.end.display())));
        }
        let under_another = |link: &&RealPath| roots.iter().any(|it| it.end != root.end && link.starts_with(&*it.end));
        match root.links.iter().find(under_another) {
            Some(link) => doubtful.push((root, link)),
            None => zones.add(&root.end, Access::Writable),
        }
    }
    match doubtful.into_iter().find(|(root, _)| zones.access(&root.end) != Access::Writable) {
        Some((root, link)) => Err(Failure::new(format!(
            "cannot make {} writable through the link {}, which sandboxed commands can change: name its real path",
            root.end.display(),
            link.display()
        ))),
        None => Ok(zones),
    }
}
