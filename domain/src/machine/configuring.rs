//! New settings and instructions.

use std::sync::Arc;

use super::{Draft, Prompts, Refusal};
use crate::{Event, Lender, Settings};

impl Draft<'_> {
    pub(super) fn configure(&mut self, settings: Settings) -> Result<(), Refusal> {
        let current = &self.state().settings;
        for (setting, differs) in
            [("provider", settings.provider != current.provider), ("cwd", settings.cwd != current.cwd)]
        {
            if differs && self.state().is_busy() {
                return Err(Refusal::InUse(setting));
            }
        }
        self.adopt(settings.reviewing(self.state().turn.as_ref().is_some_and(|turn| turn.is_review)));
        Ok(())
    }

    pub(super) fn adopt(&mut self, settings: Settings) {
        if settings != *self.state().settings {
            let earlier = self.state().settings.clone();
            self.emit(Event::Configured(Arc::new(settings)));
            self.revoke_grants_of(&earlier);
        }
    }

    pub(super) fn revoke_grants_of(&mut self, earlier: &Settings) {
        if !self.state().grants.is_empty() && !self.state().settings.keeps_grants_of(earlier) {
            self.emit(Event::GrantsRevoked);
        }
    }

    pub(super) fn instruct(&mut self, Prompts { instructions, briefing, mode, tools }: Prompts) {
        let lent = tools.map(|tools| Event::Lent { lender: Lender::Client, tools });
        for event in [instructions.map(Event::Instructed), briefing.map(Event::Briefed), lent].into_iter().flatten() {
            self.emit(event);
        }
        if let Some(words) = mode {
            self.guide_mode(&words);
        }
    }
}
