//! A thread as requests describe it, and the checks on what they may set.

use std::path::Path;

use rookery_domain::{Sandbox, Settings, Summary, wire};
use rookery_persistence::{History, Log, Result, timeline};
use rookery_protocol::{Thread, ThreadOpenResponse, ThreadStatus, rpc};

/// Settings are part of a thread's summary, which must stay small for sled's sake.
const MAX_SETTINGS_BYTES: usize = 4096;

pub fn thread(log: &Log, summary: Summary, status: ThreadStatus) -> Thread {
    Thread { ephemeral: log.is_ephemeral(), ..wire::thread(summary, status) }
}

pub fn add_history(thread: &mut Thread, history: &History, include_turns: bool) -> Result<()> {
    thread.seq = Some(history.last().0);
    if include_turns {
        thread.turns = timeline::all_turns(history)?;
    }
    Ok(())
}

pub fn opened(thread: Thread, settings: &Settings) -> ThreadOpenResponse {
    let extra_roots =
        if let Sandbox::WorkspaceWrite(workspace) = &settings.sandbox { &workspace.extra_roots[..] } else { &[] };
    ThreadOpenResponse {
        thread,
        model: settings.model.clone(),
        model_provider: settings.provider.clone(),
        service_tier: settings.service_tier.clone(),
        reasoning_effort: settings.effort.clone(),
        cwd: settings.cwd.clone(),
        runtime_workspace_roots: [&settings.cwd].into_iter().chain(extra_roots).cloned().collect(),
        instruction_sources: Vec::new(),
        approval_policy: settings.approval.into(),
        approvals_reviewer: settings.reviewer.into(),
        sandbox: settings.sandbox.clone().into(),
        active_permission_profile: None,
        initial_turns_page: None,
        cursors: <_>::default(),
    }
}

pub fn checked(settings: Settings) -> Result<Settings, rpc::Error> {
    match serde_json::to_vec(&settings) {
        Ok(json) if json.len() <= MAX_SETTINGS_BYTES => Ok(settings),
        Ok(_) => Err(rpc::Error::invalid(format!(
            "a thread's cwd, model and writable roots may take {MAX_SETTINGS_BYTES} bytes together"
        ))),
        Err(cause) => Err(rpc::Error::invalid(format!("the thread's settings cannot be stored: {cause}"))),
    }
}

pub fn check_folder(cwd: &Path) -> Result<(), rpc::Error> {
    let problem = match cwd.metadata() {
        Ok(found) if found.is_dir() => return Ok(()),
        Ok(_) => "it is not a folder".to_owned(),
        Err(cause) => cause.to_string(),
    };
    Err(rpc::Error::invalid(format!("cannot work in the cwd {:.1000}: {problem}", cwd.display().to_string())))
}
