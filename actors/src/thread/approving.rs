//! The effects that lead to an approval, or follow from one.

use std::{sync::Arc, time::Duration};

use rookery_domain::{Action, Assessment, Attempt, ItemId, machine::Input};

use super::{Fault, Thread, children::Brake};
use crate::{services::blocking, transcripts::Wanted, work::Assessing};

impl Thread {
    pub(super) async fn assess(
        &mut self,
        attempt: Attempt,
        item: ItemId,
        action: Arc<Action>,
        confined: bool,
    ) -> Result<(), Fault> {
        let runner = self.runner()?;
        let failed = move |cause| Input::Assessed {
            attempt,
            item,
            assessment: Assessment::Failed(cause),
            usage: None,
            estimate: 0,
        };
        let access = match &runner.access {
            Ok(access) => access,
            Err(cause) => {
                self.note(failed(cause.to_string()));
                return Ok(());
            }
        };
        let mut call = self.model_call(&runner, access, attempt, Duration::ZERO)?;
        let form = self.me.services.providers.form(&access.endpoint, &call.settings);
        call.transcript = Wanted::new(&self.state, form.without_search());
        call.output_schema = None;
        let (state, users_policy) = (self.state.clone(), runner.config.auto_review_policy.clone());
        self.spawn(Assessing { call, item, action, confined, state, users_policy }, Brake::Kill, failed).await
    }

    /// The rule is on disk before its first command starts.
    pub(super) async fn remember_prefix(&mut self, words: Vec<String>, confined: bool) -> Result<(), Fault> {
        let config = self.runner()?.config.clone();
        if let Err(error) = blocking(move || config.remember_prefix(&words, confined)).await {
            self.me
                .loaded
                .feed
                .lock()
                .warn(format!("The rule was not saved, and holds for this thread alone: {error}"));
        }
        Ok(())
    }
}
