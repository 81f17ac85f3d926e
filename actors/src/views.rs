//! A thread as requests describe it.

use rookery_domain::{Settings, Source, Summary, wire};
use rookery_persistence::{Error, History, Log, Result, timeline};
use rookery_protocol::{Thread, ThreadOpenResponse, ThreadStatus};

/// A comparison's log is stored as a thread's is, but it is none.
pub fn summary(log: &Log) -> Result<Summary> {
    Some(log.summary()?)
        .filter(|summary| summary.origin.source != Source::Comparison)
        .ok_or(Error::NoThread(log.thread()))
}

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
    ThreadOpenResponse {
        thread,
        model: settings.model.clone(),
        model_provider: settings.provider.clone(),
        service_tier: settings.service_tier.clone(),
        reasoning_effort: settings.effort.clone(),
        cwd: settings.cwd.clone(),
        runtime_workspace_roots: [&settings.cwd].into_iter().chain(settings.further_roots()).cloned().collect(),
        instruction_sources: Vec::new(),
        approval_policy: settings.approval.into(),
        approvals_reviewer: settings.reviewer.into(),
        sandbox: settings.chosen_sandbox().clone().into(),
        collaboration_mode: Some(wire::collaboration_mode(settings)),
        active_permission_profile: None,
        initial_turns_page: None,
        cursors: <_>::default(),
    }
}
