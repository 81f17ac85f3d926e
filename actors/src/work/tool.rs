//! Tool executions.

use std::{path::PathBuf, sync::Arc};

use rookery_domain::{
    Action, Attempt, Channel, Command, ItemId, PatchPlan, TurnId,
    machine::{Edit, Input},
};
use rookery_protocol::{Notification, ThreadStatus, TurnDiffNotification};
use rookery_tools::{Site, patch::TurnDiff, workspace::Workspaces};
use tokio::sync::{Mutex, oneshot};

use super::{Job, Parent};
use crate::{
    activity::Writing,
    faults::{self, Place},
    files::root_of,
    services::blocking,
};

/// Records the files before a turn changes them.
pub struct Checkpointing {
    pub attempt: Attempt,
    pub site: Site,
}

impl Job for Checkpointing {
    async fn run(self, Parent { services, loaded, .. }: &Parent) -> Input {
        let (Site { settings, environment, .. }, runner) = (self.site, loaded.runner.lock().clone());
        let (cwd, activity, loaded) = (settings.cwd.clone(), services.activity.clone(), loaded.clone());
        let runner = runner.as_ref().map(Arc::downgrade).unwrap_or_default();
        let record = move |all: &Workspaces| {
            let root = root_of(all, &cwd)?;
            runner.upgrade().inspect(|runner| *runner.watching.lock() = Some(activity.watch(&root, &loaded)));
            all.checkpoint(&root, Some(&environment))
        };
        Input::FilesBefore { attempt: self.attempt, files: services.in_folder(&settings.cwd, record).await }
    }
}

pub struct CommandRun {
    pub item: ItemId,
    pub command: Command,
    pub site: Site,
    pub confined: bool,
    /// The command is killed when its sender is dropped.
    pub stop: oneshot::Receiver<()>,
    pub writing: Option<Writing>,
}

impl Job for CommandRun {
    async fn run(self, parent: &Parent) -> Input {
        let Self { item, command, site, confined, stop, writing: _writing } = self;
        let stream = |text: &str| {
            parent.loaded.feed.lock().extend(item, Channel::CommandOutput, text);
            faults::pass(site.thread, Place::Tool);
        };
        let stop = async { drop(stop.await) };
        Input::ToolDone {
            item,
            outcome: parent.services.tools.run_command(&command, &site, confined, stop, stream).await,
        }
    }
}

pub struct ImageViewing {
    pub item: ItemId,
    pub path: PathBuf,
    pub site: Site,
}

impl Job for ImageViewing {
    async fn run(self, parent: &Parent) -> Input {
        let (Self { item, path, site }, services) = (self, parent.services.clone());
        Input::ToolDone { item, outcome: blocking(move || services.tools.view_image(&path, &site)).await }
    }
}

pub struct PatchPlanning {
    pub attempt: Attempt,
    pub item: ItemId,
    pub edit: Edit,
    pub site: Site,
}

impl Job for PatchPlanning {
    async fn run(self, parent: &Parent) -> Input {
        let (Self { attempt, item, edit, site }, services) = (self, parent.services.clone());
        faults::pass(site.thread, Place::Tool);
        let plan = match edit {
            Edit::Merge(agent) if matches!(services.status(agent), ThreadStatus::Active { .. }) => {
                Err("That agent is still at work. Wait for it first.".into())
            }
            edit => blocking(move || services.tools.plan_edit(&edit, &site)).await,
        };
        Input::Planned { attempt, item, plan: plan.map(Action::Patch) }
    }
}

/// It is never stopped midway: it is short, and all or nothing.
pub struct PatchRun {
    pub turn: TurnId,
    pub item: ItemId,
    pub edit: Edit,
    pub plan: PatchPlan,
    pub site: Site,
    pub diff: Arc<Mutex<TurnDiff>>,
    pub writing: Writing,
}

impl Job for PatchRun {
    async fn run(self, parent: &Parent) -> Input {
        let (Self { turn, item, edit, plan, site, diff, writing }, services) = (self, parent.services.clone());
        // A merge shows in the diff that ends the turn.
        let is_patch = plan.merges.is_none();
        services.tools.make_way_for(&plan.targets).await;
        let mut diff = diff.lock_owned().await;
        let (outcome, diff) = blocking(move || {
            let outcome = services.tools.apply_edit(&edit, &plan, &site, &mut diff);
            drop(writing);
            let cwd = &site.settings.cwd;
            let root = cwd.ancestors().find(|folder| folder.join(".git").exists()).unwrap_or(cwd);
            let diff = (is_patch && outcome == rookery_domain::Outcome::Patched).then(|| diff.render(root));
            (outcome, diff)
        })
        .await;
        if let Some(diff) = diff {
            let diff = TurnDiffNotification { thread_id: parent.loaded.id(), turn_id: turn, diff };
            parent.loaded.feed.lock().notify(&Notification::TurnDiffUpdated(diff));
        }
        Input::ToolDone { item, outcome }
    }
}
