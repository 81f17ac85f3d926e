//! `apply_patch` within a thread's sandbox. Everything here blocks.

use rookery_domain::{Outcome, PatchPlan};
use rookery_os::process::Access;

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
            plan.apply(&self.paths.journals, diff).map_err(failure)
        });
        applied.map_or_else(Outcome::Failed, |()| Outcome::Patched)
    }

    /// Also says whether the sandbox allows all of it.
    fn plan_within_reach(&self, text: &str, site: &Site) -> Result<(Plan, bool), String> {
        let cwd = &site.settings.cwd;
        let plan = patch::plan(text, cwd).map_err(failure)?;
        if !site.settings.sandbox.confines() {
            return Ok((plan, true));
        }
        let targets = plan.targets();
        match site.confinement(&self.paths).access(cwd, &targets).map_err(failure)? {
            // Even asking would show what is in them.
            Access::Hidden => Err(failure("it names Rookery's own secrets or store")),
            Access::ReadOnly => Ok((plan, false)),
            Access::Writable => {
                // The sandbox does not search the whole tree for nested repositories, but a patch names its paths.
                let root = cwd.canonicalize().map_err(failure)?;
                let mut names = targets.iter().filter_map(|target| target.strip_prefix(&root).ok()).flatten();
                let is_protected = names.any(|name| PROTECTED_NAMES.iter().any(|protected| name == *protected));
                Ok((plan, !is_protected))
            }
        }
    }
}

fn failure(cause: impl std::fmt::Display) -> String {
    format!("The patch failed: {cause}")
}
