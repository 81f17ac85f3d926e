//! A review is a turn like any other, under settings that let it only look.

use std::sync::Arc;

use super::{Draft, Refusal};
use crate::{Budget, Ending, Event, Guidance, Settings, Text, TurnId, UserMessage};

impl Draft<'_> {
    pub(super) fn review(
        &mut self,
        id: TurnId,
        (subject, message, guidance): (Text, Arc<UserMessage>, Guidance),
        settings: Settings,
        budget: Budget,
    ) -> Result<(), Refusal> {
        self.prepare_turn(settings)?;
        if self.state().turn.is_some() {
            return Err(Refusal::NoRoomForReview);
        }
        self.start_turn(id, None, budget);
        self.emit_item(|item| Event::ReviewStarted { item, subject });
        self.set_reviewing(true);
        self.guide(guidance);
        // To ask for a review is not to say that the work may go on.
        let is_held = self.state().agenda.is_held;
        self.emit_in_turn(Event::UserSaid(message));
        self.hold(is_held);
        self.advance();
        Ok(())
    }

    pub(super) fn end_review(&mut self, ending: &Ending) {
        let Some(turn) = self.state().turn.as_ref().filter(|turn| turn.is_review) else { return };
        let answer = turn.answer.filter(|_| *ending == Ending::Completed);
        self.emit_item(|item| Event::ReviewEnded { item, answer });
        self.set_reviewing(false);
    }

    pub(super) fn set_reviewing(&mut self, reviews: bool) {
        self.adopt(Settings::clone(&self.state().settings).reviewing(reviews));
    }
}
