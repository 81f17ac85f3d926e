//! `apply_patch` and `merge_agent` within a thread's sandbox. Everything here blocks.

use std::{
    io,
    path::{Path, PathBuf},
};

use rookery_domain::{Checkpoint, Isolation, Outcome, PatchPlan, ThreadId, machine::Edit, shown_paths};
use rookery_os::{files::fold_case, inherited::with_umask, process::Access};

use crate::{
    Site, Tools,
    patch::{self, Plan, TurnDiff},
    site::PROTECTED_NAMES,
    workspace::{Folder, Merge, WorkspaceError},
};

enum Planned {
    Patch(Plan),
    /// A sub-agent's folder, and the files that it has now.
    Merge(Box<Merge>, Folder, Checkpoint),
}

impl Tools {
    /// What the edit would do. The error is for the model.
    pub fn plan_edit(&self, edit: &Edit, site: &Site) -> Result<PatchPlan, String> {
        let (plan, targets, within_sandbox) = self.plan_within_reach(edit, site)?;
        let (changes, merges) = match plan {
            Planned::Patch(plan) => (plan.changes(), None),
            Planned::Merge(merge, folder, _) => (merge.changes(), Some(folder.name())),
        };
        Ok(PatchPlan { changes, targets, within_sandbox, merges })
    }

    /// Plans again, since the files may have changed while the user thought it over.
    pub fn apply_edit(&self, edit: &Edit, judged: &PatchPlan, site: &Site, diff: &mut TurnDiff) -> Outcome {
        let applied = self.plan_within_reach(edit, site).and_then(|(plan, targets, within_sandbox)| {
            let targets_were_judged = targets.iter().all(|target| judged.targets.binary_search(target).is_ok());
            if !targets_were_judged || (judged.within_sandbox && !within_sandbox) {
                return Err(failure("its paths lead elsewhere than when it was checked; send it again"));
            }
            with_umask(site.environment.umask, || match plan {
                Planned::Patch(plan) => plan.apply(&self.paths.journals, diff).map_err(failure),
                Planned::Merge(merge, folder, files) => {
                    merge.apply().map_err(failure)?;
                    // Without this note, the next merge finds these changes there already.
                    let _ = folder.set_merged(&files);
                    Ok(())
                }
            })
        });
        applied.map_or_else(Outcome::Failed, |()| Outcome::Patched)
    }

    /// Also gives its targets, and says whether the sandbox allows them all.
    fn plan_within_reach(&self, edit: &Edit, site: &Site) -> Result<(Planned, Vec<PathBuf>, bool), String> {
        let access = self.reach(site).map_err(failure)?;
        let plan = match edit {
            // Even a plan that is refused shows what is in its files.
            Edit::Patch(text) => Planned::Patch(
                patch::plan_without(text, &site.settings.cwd, &|path| access(path) == Access::Hidden)
                    .map_err(failure)?,
            ),
            Edit::Merge(agent) => self.plan_merge(*agent).map_err(|cause| format!("Nothing was merged: {cause}"))?,
        };
        let targets = match &plan {
            Planned::Patch(plan) => plan.targets(),
            Planned::Merge(merge, ..) if merge.is_empty() => return Err("That agent has no changes to merge.".into()),
            Planned::Merge(merge, ..) => merge.targets(),
        };
        let beyond: Vec<_> = targets.iter().filter(|target| access(target) != Access::Writable).collect();
        if let Some(Isolation { folder, project }) = &site.settings.isolation
            && let Some(target) =
                beyond.iter().find(|it| it.starts_with(project) || self.workspaces.folder_at(it).is_some())
            && !target.starts_with(folder)
        {
            return Err(failure(format!("{target:?} is not yours to change. Your copy of the project is {folder:?}")));
        }
        let within_sandbox = beyond.is_empty();
        Ok((plan, shown_paths(targets), within_sandbox))
    }

    fn plan_merge(&self, agent: ThreadId) -> Result<Planned, WorkspaceError> {
        let folder = self.workspaces.folder(agent);
        let (merge, after) = self.workspaces.plan_handover(&folder)?;
        Ok(Planned::Merge(Box::new(merge), folder, after))
    }

    /// What the thread's sandbox allows with any real path.
    pub(crate) fn reach(&self, site: &Site) -> io::Result<impl Fn(&Path) -> Access + use<>> {
        let root = site.settings.cwd.canonicalize()?;
        let sandbox =
            site.settings.sandbox.confines().then(|| site.confinement(&self.paths).reach(&root)).transpose()?;
        Ok(move |path: &Path| {
            let Some(access) = &sandbox else { return Access::Writable };
            // The sandbox does not search the whole tree for nested repositories, but an edit names its paths.
            let mut names = path.strip_prefix(&root).into_iter().flatten();
            let is_protected = names.any(|name| PROTECTED_NAMES.map(Path::new).contains(&&*fold_case(name.as_ref())));
            access(path).max(if is_protected { Access::ReadOnly } else { Access::Writable })
        })
    }
}

fn failure(cause: impl std::fmt::Display) -> String {
    format!("The patch failed: {cause}")
}
