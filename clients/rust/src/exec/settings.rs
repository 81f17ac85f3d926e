//! From the flags of `exec` to the settings that it asks for.

use std::path::{Path, PathBuf};

use rookery_protocol::{ApprovalsReviewer, AskForApproval, SandboxMode, ThreadOverrides};
use serde_json::{Map, Value};

use super::args::Options;
use crate::{CommandError, dial::Place, flags::folder};

const APPROVAL_POLICY: &str = "approval_policy";
/// A thread logs these. A connection's `-c` changes no earlier thread, so the request names them again.
const LOGGED_KEYS: [&str; 13] = [
    APPROVAL_POLICY,
    "approvals_reviewer",
    "developer_instructions",
    "model",
    "model_context_window",
    "model_provider",
    "model_reasoning_effort",
    "model_reasoning_summary",
    "model_verbosity",
    "profile",
    "sandbox_mode",
    "service_tier",
    "sandbox_workspace_write",
];

/// What the flags name, and nothing else.
pub fn named(
    options: &Options,
    add_dir: &[PathBuf],
    flags: &Map<String, Value>,
    place: &Place,
) -> Result<ThreadOverrides, CommandError> {
    let (sandbox, approval_policy) = match (&options.sandbox, options.approve_for_me, options.unconfined) {
        (sandbox, false, false) => (sandbox.clone(), None),
        (None | Some(SandboxMode::WorkspaceWrite), true, false) => {
            (Some(SandboxMode::WorkspaceWrite), Some(AskForApproval::OnRequest))
        }
        (None | Some(SandboxMode::DangerFullAccess), false, true) => {
            (Some(SandboxMode::DangerFullAccess), Some(AskForApproval::Never))
        }
        _ => return Err(CommandError::Usage("the flags name different sandboxes: give only one of them".into())),
    };
    // A remote connection carries no flags, so there the request names them all.
    let (mut config, is_local) = (flags.clone(), matches!(place, Place::Local { .. }));
    config.retain(|key, _| !is_local || LOGGED_KEYS.contains(&key.as_str()));
    config.extend(options.profile.clone().map(|name| ("profile".to_owned(), name.into())));
    let roots: Vec<_> = add_dir.iter().map(|root| folder_in(place, Some(root))).collect();
    if let Some(absent) = roots.iter().find(|root| is_local && !root.is_dir()) {
        return Err(CommandError::Usage(format!("--add-dir {} is not a folder", absent.display())));
    }
    Ok(ThreadOverrides {
        cwd: options.cd.as_deref().map(|cd| folder_in(place, Some(cd))),
        model: options.model.clone(),
        model_provider: options.provider.clone().or(options.oss.then(|| "oss".to_owned())),
        sandbox,
        approval_policy,
        approvals_reviewer: options.approve_for_me.then_some(ApprovalsReviewer::AutoReview),
        runtime_workspace_roots: Some(roots).filter(|roots| !roots.is_empty()),
        config: Some(config),
        ..<_>::default()
    })
}

/// Nobody could answer, so a new thread asks for no approval unless a flag says that it should. A remote server
/// keeps its own policy.
pub fn for_new_thread(named: ThreadOverrides, place: &Place) -> ThreadOverrides {
    if let Place::Remote { .. } = place {
        return named;
    }
    let is_flagged = named.config.as_ref().is_some_and(|config| config.contains_key(APPROVAL_POLICY));
    let approval_policy = named.approval_policy.or((!is_flagged).then_some(AskForApproval::Never));
    ThreadOverrides { approval_policy, ..named }
}

/// A remote server starts a relative path at its own folder.
pub fn folder_in(place: &Place, named: Option<&Path>) -> PathBuf {
    match place {
        Place::Local { cwd } => folder(cwd, named),
        Place::Remote { .. } => named.unwrap_or(".".as_ref()).to_owned(),
    }
}
