//! Giving up root's powers. Mounts and Landlock confine a command even if it may ignore file modes.

use std::io;

use rustix::thread::{
    CapabilitySet, CapabilitySets, capabilities, remove_capability_from_bounding_set, set_capabilities,
};

use crate::process::plan::{Mode, Plan};

const AS_OWNER: CapabilitySet = CapabilitySet::DAC_OVERRIDE.union(CapabilitySet::FOWNER);

/// Runs in the command's process.
pub fn drop_for_good(plan: &Plan) -> io::Result<()> {
    // In namespaces there is no broker to change the modes of that user's files.
    let needed = match (plan.ignores_file_modes, plan.mode) {
        (true, Mode::Namespaces) => AS_OWNER,
        (true, Mode::Landlock) => CapabilitySet::DAC_OVERRIDE,
        (false, _) => CapabilitySet::empty(),
    };
    let kept = capabilities(None)?.permitted & needed;
    let all = (0..u64::BITS).map(|bit| CapabilitySet::from_bits_retain(1 << bit));
    // An ordinary user may not shrink the bounding set, but with no new privileges gains nothing from it either.
    let _ = all.filter(|&capability| !kept.contains(capability)).try_for_each(remove_capability_from_bounding_set);
    Ok(set_capabilities(
        None,
        CapabilitySets { effective: kept, permitted: kept, inheritable: CapabilitySet::empty() },
    )?)
}

/// A keeper that is root must do no more for the command than the owner of the workspace could.
pub fn lower_during(plan: &Plan, work: impl FnOnce() -> io::Result<()>) -> io::Result<()> {
    let held = capabilities(None)?;
    let effective = if plan.ignores_file_modes { held.effective & AS_OWNER } else { CapabilitySet::empty() };
    set_capabilities(None, CapabilitySets { effective, ..held })?;
    let outcome = work();
    set_capabilities(None, held)?;
    outcome
}
