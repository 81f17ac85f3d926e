//! Tool executions.

use std::sync::Arc;

use rookery_domain::{Attempt, Channel, Command, ItemId, PatchPlan, Text, TurnId, machine::Input};
use rookery_protocol::{Notification, TurnDiffNotification};
use rookery_tools::{Site, patch::TurnDiff};
use tokio::sync::{Mutex, oneshot};

use super::{Job, Parent};
use crate::{
    faults::{self, Place},
    services::blocking,
};

pub struct CommandRun {
    pub item: ItemId,
    pub command: Command,
    pub site: Site,
    pub confined: bool,
    /// The command is killed when its sender is dropped.
    pub stop: oneshot::Receiver<()>,
}

impl Job for CommandRun {
    async fn run(self, parent: &Parent) -> Input {
        let Self { item, command, site, confined, stop } = self;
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

pub struct PatchPlanning {
    pub attempt: Attempt,
    pub item: ItemId,
    pub patch: Text,
    pub site: Site,
}

impl Job for PatchPlanning {
    async fn run(self, parent: &Parent) -> Input {
        let (Self { attempt, item, patch, site }, services) = (self, parent.services.clone());
        faults::pass(site.thread, Place::Tool);
        Input::PatchPlanned { attempt, item, plan: blocking(move || services.tools.plan_patch(&patch, &site)).await }
    }
}

/// It is never stopped midway: it is short, and all or nothing.
pub struct PatchRun {
    pub turn: TurnId,
    pub item: ItemId,
    pub patch: Text,
    pub plan: PatchPlan,
    pub site: Site,
    pub diff: Arc<Mutex<TurnDiff>>,
}

impl Job for PatchRun {
    async fn run(self, parent: &Parent) -> Input {
        let (Self { turn, item, patch, plan, site, diff }, services) = (self, parent.services.clone());
        let mut diff = diff.lock_owned().await;
        let (outcome, diff) = blocking(move || {
            let outcome = services.tools.apply_patch(&patch, &plan, &site, &mut diff);
            let cwd = &site.settings.cwd;
            (outcome, diff.render(cwd.ancestors().find(|folder| folder.join(".git").exists()).unwrap_or(cwd)))
        })
        .await;
        if outcome == rookery_domain::Outcome::Patched {
            let diff = TurnDiffNotification { thread_id: parent.loaded.id(), turn_id: turn, diff };
            parent.loaded.feed.lock().notify(&Notification::TurnDiffUpdated(diff));
        }
        Input::ToolDone { item, outcome }
    }
}
