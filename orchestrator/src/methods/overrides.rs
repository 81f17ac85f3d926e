//! From the settings that a request names to a change of a thread's.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use rookery_actors::{changed_settings, check_folder};
use rookery_config::Config;
use rookery_domain::{Sandbox, Settings, SettingsChange, Text, ThreadId, machine::Prompts, wire};
use rookery_protocol::{
    CollaborationMode, Notification, SandboxPolicy, ThreadOverrides, TurnOverrides, Unserved, WarningNotification, rpc,
};

use super::{
    choice::{self, stored_settings},
    permissions, short,
};
use crate::connection::{ConfigMap, Session};

/// What `thread/start`, `thread/resume` or `thread/fork` asks for.
pub struct Asked {
    /// With the layers of the thread's project.
    pub config: Arc<Config>,
    pub map: Option<ConfigMap>,
    pub change: SettingsChange,
    pub prompts: Prompts,
}

impl Asked {
    /// A request about an `existing` thread changes only what it names itself.
    pub async fn read(
        session: &Session,
        overrides: ThreadOverrides,
        existing: Option<ThreadId>,
    ) -> Result<Self, rpc::Error> {
        let ThreadOverrides { cwd, model, service_tier, approval_policy, approvals_reviewer, permissions, .. } =
            overrides;
        let given = overrides.config.filter(|map| !map.is_empty()).map(Arc::new);
        let map = given.clone().or_else(|| session.thread_config(existing?));
        let stored = match existing {
            Some(thread) => stored_settings(session, thread).await,
            None => None,
        };
        let config = session.config(map.as_ref())?;
        let config = match (existing, &stored) {
            (None, _) => {
                let cwd = session.resolve(cwd.as_deref().unwrap_or("".as_ref()));
                config.in_folder(&cwd).map_err(rpc::Error::invalid)?
            }
            (Some(_), Some(stored)) => for_moved_thread(session, &config, stored, cwd.as_deref())?,
            (Some(_), None) => config,
        };

        let common = TurnOverrides {
            cwd,
            model,
            model_provider: overrides.model_provider,
            service_tier: service_tier.map(Some),
            approval_policy,
            approvals_reviewer,
            permissions,
            runtime_workspace_roots: overrides.runtime_workspace_roots,
            unserved: overrides.unserved,
            ..<_>::default()
        };
        let sandbox = overrides.sandbox.map(|mode| config.sandbox(mode));
        let own = change(session, &config, common, sandbox)?;
        let mut change = if given.is_some() { config.thread_change().then(own) } else { own };
        // That table is part of a stored sandbox, so naming it renews the sandbox.
        if given.iter().flat_map(|map| map.keys()).any(|key| key.starts_with("sandbox_workspace_write"))
            && stored.as_ref().is_some_and(|stored| matches!(stored.chosen_sandbox(), Sandbox::WorkspaceWrite(_)))
        {
            change.sandbox.get_or_insert_with(|| config.sandbox(rookery_protocol::SandboxMode::WorkspaceWrite));
        }
        let change = permitted(session, &config, change, stored.as_deref());
        if existing.is_none() {
            config.closed_keys().for_each(|note| warn(session, note));
        }
        let change = match existing {
            Some(thread) => choice::for_thread(session, &config, thread, change).await?,
            None => change,
        };

        let applies = |key: &str| existing.is_none() || given.as_ref().is_some_and(|map| map.contains_key(key));
        let text = |text: Option<String>| text.filter(|text| !text.trim().is_empty()).map(Text::from);
        let mut prompts = Prompts {
            instructions: text(overrides.base_instructions),
            briefing: text(overrides.developer_instructions),
            mode: None,
            tools: overrides.dynamic_tools.map(wire::client_tools).transpose().map_err(rpc::Error::invalid)?,
        };
        if prompts.instructions.is_none() && (applies("instructions") || applies("model_instructions_file")) {
            prompts.instructions = text(config.instructions().map_err(rpc::Error::invalid)?);
        }
        if prompts.briefing.is_none() && applies("developer_instructions") {
            prompts.briefing = text(config.developer_instructions().map(String::from));
        }
        Ok(Self { config, map, change, prompts })
    }
}

pub async fn for_turn(
    session: &Session,
    config: &Arc<Config>,
    thread: ThreadId,
    mut overrides: TurnOverrides,
) -> Result<SettingsChange, rpc::Error> {
    // Only a profile's writable roots need the project here. The thread's actor adds its layers for the turn itself.
    let stored = if overrides.permissions.is_some() { stored_settings(session, thread).await } else { None };
    let config = &match stored {
        Some(stored) => for_moved_thread(session, config, &stored, overrides.cwd.as_deref())?,
        None => config.clone(),
    };
    let sandbox = overrides.sandbox_policy.take().map(sandbox_of).transpose()?;
    if let Some(CollaborationMode { settings, .. }) = overrides.collaboration_mode.clone() {
        overrides.model = settings.model.filter(|model| !model.is_empty()).or(overrides.model);
        overrides.effort = settings.reasoning_effort.or(overrides.effort);
    }
    let change = permitted(session, config, change(session, config, overrides, sandbox)?, None);
    choice::for_thread(session, config, thread, change).await
}

/// With the layers of the project that the thread is in once it has moved to `cwd`.
fn for_moved_thread(
    session: &Session,
    config: &Arc<Config>,
    stored: &Settings,
    cwd: Option<&Path>,
) -> Result<Arc<Config>, rpc::Error> {
    let moving = SettingsChange { cwd: cwd.map(|cwd| session.resolve(cwd)), ..<_>::default() };
    // Whether an isolated thread may leave its folder is decided with the move itself.
    let moved =
        changed_settings(stored, &moving).or_else(|_| changed_settings(&stored.clone().in_project(), &moving))?;
    config.for_thread(&moved).map_err(rpc::Error::invalid)
}

/// `change`, and an allowed value for each that `requirements.toml` forbids, in it or in the `stored` settings.
fn permitted(session: &Session, config: &Config, change: SettingsChange, stored: Option<&Settings>) -> SettingsChange {
    let (corrections, notes) =
        config.corrections(&stored.map(Settings::rights).unwrap_or_default().then(change.clone()));
    notes.into_iter().for_each(|note| warn(session, note));
    change.then(corrections)
}

/// Refuses what would take rights away if it were served.
fn check_unserved(unserved: &Unserved) -> Result<(), rpc::Error> {
    if unserved.environments.as_ref().is_some_and(Vec::is_empty) {
        return Err(rpc::Error::invalid("`environments: []` is not served: an agent always has its tools"));
    }
    Ok(())
}

pub fn sandbox_of(policy: SandboxPolicy) -> Result<Sandbox, rpc::Error> {
    let sandbox = Sandbox::from(policy);
    if let Sandbox::WorkspaceWrite(workspace) = &sandbox {
        check_roots(&workspace.extra_roots)?;
    }
    Ok(sandbox)
}

fn check_roots(roots: &[PathBuf]) -> Result<(), rpc::Error> {
    let Some(root) = roots.iter().find(|root| root.is_relative()) else { return Ok(()) };
    Err(rpc::Error::invalid(format!("the writable root {:.200} is not absolute", root.display().to_string())))
}

pub fn warn(session: &Session, message: String) {
    if let Some(peer) = session.peer.get() {
        peer.notify(&Notification::Warning(WarningNotification { thread_id: None, message }));
    }
}

fn change(
    session: &Session,
    config: &Config,
    overrides: TurnOverrides,
    sandbox: Option<Sandbox>,
) -> Result<SettingsChange, rpc::Error> {
    check_unserved(&overrides.unserved)?;
    let profile = overrides.permissions.as_deref().map(permissions::profile).transpose()?;
    if profile.is_some() && sandbox.is_some() {
        return Err(rpc::Error::invalid("`permissions` takes the place of a sandbox: give only one of them"));
    }
    check_roots(overrides.runtime_workspace_roots.as_deref().unwrap_or_default())?;
    let existing_folder = |cwd: PathBuf| {
        let cwd = session.resolve(&cwd);
        check_folder(&cwd).map(|()| cwd)
    };
    Ok(SettingsChange {
        cwd: overrides.cwd.map(existing_folder).transpose()?,
        provider: short("modelProvider", overrides.model_provider)?,
        model: short("model", overrides.model)?,
        effort: short("effort", overrides.effort)?,
        summary: overrides.summary.and_then(wire::name_of),
        service_tier: match overrides.service_tier {
            Some(None) => Some(String::new()),
            tier => short("serviceTier", tier.flatten())?.map(rookery_config::api_service_tier),
        },
        sandbox: sandbox.or(profile.map(|mode| config.sandbox(mode))),
        roots: overrides.runtime_workspace_roots,
        approval: overrides.approval_policy.map(Into::into),
        reviewer: overrides.approvals_reviewer.map(Into::into),
        mode: overrides.collaboration_mode.as_ref().map(wire::mode_choice).transpose().map_err(rpc::Error::invalid)?,
        ..SettingsChange::default()
    })
}
