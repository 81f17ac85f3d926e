//! Recording what a turn did to its folder.

use std::time::{Duration, SystemTime};

use rookery_domain::{
    Checkpoint, Event, Recorded,
    machine::{self, Decision, Input},
};
use rookery_protocol::{Notification, TurnDiffNotification};

use super::{Fault, Thread};
use crate::heartbeat;

impl Thread {
    /// As `decide`. If the input ends or parks a turn that may have changed files, they are recorded first.
    pub(super) async fn decide_with_files(&mut self, input: Input) -> Result<Decision, Fault> {
        let Some(before) = self.state.tracked_since().cloned() else { return Ok(self.decide(input)?) };
        let plain = self.decide(input.clone())?;
        if !plain.records.iter().any(|it| matches!(it.event, Event::TurnEnded { .. } | Event::TurnParked { .. })) {
            return Ok(plain);
        }
        let files = self.files_after(before, &input).await;
        let mut decision = self.decide(Input::FilesAfter(files))?;
        if let Some(sharing) = self.news_of_sharing() {
            decision = self.with_facts(|facts| machine::decide_further(decision, sharing, facts))?;
        }
        // In a shared folder the diff would show the work of others, so that of the patches stands.
        if let Some(turn) = decision.state.turn.as_ref().filter(|turn| !turn.shares_folder)
            && turn.spans.last().is_some_and(|span| span.before != span.after)
            && self.me.loaded.feed.lock().subscribers() > 0
            && let Ok(diff) = self.me.services.diff(&self.state.settings.cwd, turn.spans.clone()).await
        {
            let diff = TurnDiffNotification { thread_id: self.me.loaded.id(), turn_id: turn.id, diff };
            self.me.loaded.feed.lock().notify(&Notification::TurnDiffUpdated(diff));
        }
        Ok(self.with_facts(|facts| machine::decide_further(decision, input, facts))?)
    }

    async fn files_after(&mut self, before: Checkpoint, input: &Input) -> Recorded {
        let Input::Recover { since, .. } = input else { return self.me.services.checkpoint_again(&before).await };
        // What changed after the turn's tools died is the user's.
        let last_write = match self.state.has_tools_under_way() {
            true => Duration::from_millis(*since) + 2 * heartbeat::WHILE_WRITING,
            false => Duration::from_millis(self.state.at + 1),
        };
        let root = before.root.clone();
        self.me
            .services
            .in_folder(&root, move |all| all.checkpoint_until(&before, SystemTime::UNIX_EPOCH + last_write))
            .await
    }

    /// That another thread has written in the turn's folder, if the log does not say so yet.
    pub(super) fn news_of_sharing(&self) -> Option<Input> {
        let turn = self.state.turn.as_ref().filter(|turn| !turn.shares_folder)?.id;
        let with = self.me.loaded.runner.lock().as_ref()?.watching.lock().as_ref()?.met()?;
        Some(Input::FolderShared { turn, with })
    }
}
