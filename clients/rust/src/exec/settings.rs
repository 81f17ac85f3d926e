//! From the flags of `exec` to the settings that it asks for.

use std::path::{Path, PathBuf};

use rookery_protocol::{
    ApprovalsReviewer, AskForApproval, ConfigLayerSource, ConfigReadParams, SandboxMode, ThreadOverrides,
};
use serde_json::{Map, Value};

use super::args::Options;
use crate::{Client, CommandError, flags::folder};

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
pub async fn named(
    client: &Client,
    options: &Options,
    add_dir: &[PathBuf],
    cwd: &Path,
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
    let mut config = flagged(client).await?;
    config.extend(options.profile.clone().map(|name| ("profile".to_owned(), name.into())));
    let roots: Vec<_> = add_dir.iter().map(|root| folder(cwd, Some(root))).collect();
    if let Some(absent) = roots.iter().find(|root| !root.is_dir()) {
        return Err(CommandError::Usage(format!("--add-dir {} is not a folder", absent.display())));
    }
    Ok(ThreadOverrides {
        cwd: options.cd.as_deref().map(|cd| folder(cwd, Some(cd))),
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

/// Nobody could answer, so a new thread asks for no approval unless a flag says that it should.
pub fn for_new_thread(named: ThreadOverrides) -> ThreadOverrides {
    let is_flagged = named.config.as_ref().is_some_and(|config| config.contains_key(APPROVAL_POLICY));
    let approval_policy = named.approval_policy.or((!is_flagged).then_some(AskForApproval::Never));
    ThreadOverrides { approval_policy, ..named }
}

/// The host has parsed the `-c` flags already.
async fn flagged(client: &Client) -> Result<Map<String, Value>, CommandError> {
    let read = client.request(ConfigReadParams { include_layers: Some(true), cwd: None }).await?;
    let flags = read.layers.into_iter().flatten().find(|layer| layer.metadata.name == ConfigLayerSource::SessionFlags);
    let value = |key: &str| Some((key.to_owned(), flags.as_ref()?.config.get(key)?.clone()));
    Ok(LOGGED_KEYS.into_iter().filter_map(value).collect())
}
