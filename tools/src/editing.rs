//! `apply_patch` within a thread's sandbox. Everything here blocks.

use std::{io, path::Path};

use rookery_domain::{Outcome, PatchPlan};
use rookery_os::{inherited::with_umask, process::Access};

use crate::{
    Site, Tools,
    patch::{self, Plan, TurnDiff},
    site::PROTECTED_NAMES,
};

impl Tools {
    /// What the patch would do. The error is for the model.
    pub fn plan_patch(&self, text: &str, site: &Site) -> Result<PatchPlan, String> {
        let (plan, within_sandbox) = self.plan_within_reach(text, site)?;
        let mut targets = plan.targets();
        targets.sort();
        Ok(PatchPlan { changes: plan.changes(), targets, within_sandbox })
    }

    /// Plans again, since the files may have changed while the user thought it over.
    pub fn apply_patch(&self, text: &str, judged: &PatchPlan, site: &Site, diff: &mut TurnDiff) -> Outcome {
        let applied = self.plan_within_reach(text, site).and_then(|(plan, within_sandbox)| {
            let targets_were_judged = plan.targets().iter().all(|target| judged.targets.binary_search(target).is_ok());
            if !targets_were_judged || (judged.within_sandbox && !within_sandbox) {
                return Err(failure("its paths lead elsewhere than when it was checked; send it again"));
            }
            with_umask(site.environment.umask, || plan.apply(&self.paths.journals, diff).map_err(failure))
        });
        applied.map_or_else(Outcome::Failed, |()| Outcome::Patched)
    }

    /// Also says whether the sandbox allows all of it.
    fn plan_within_reach(&self, text: &str, site: &Site) -> Result<(Plan, bool), String> {
        let access = self.reach(site).map_err(failure)?;
        // Even a plan that is refused shows what is in its files.
        let plan =
            patch::plan_without(text, &site.settings.cwd, &|path| access(path) == Access::Hidden).map_err(failure)?;
        let within_sandbox = plan.targets().iter().all(|target| access(target) == Access::Writable);
        Ok((plan, within_sandbox))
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
            let is_protected = names.any(|name| PROTECTED_NAMES.iter().any(|protected| name == *protected));
            access(path).max(if is_protected { Access::ReadOnly } else { Access::Writable })
        })
    }
}

fn failure(cause: impl std::fmt::Display) -> String {
    format!("The patch failed: {cause}")
}
