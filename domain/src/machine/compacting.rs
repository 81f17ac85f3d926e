//! When a turn has its history summarised: on request, near the end of the window, and after an overflow.

use super::{Draft, Refusal};
use crate::{Compacting, Compaction, Event, Spend, TurnId, Usage};

impl Draft<'_> {
    /// A running turn does it before its next model call. Otherwise it is a turn of its own.
    pub(super) fn request_compaction(&mut self, id: TurnId) -> Result<(), Refusal> {
        if self.state().archived {
            return Err(Refusal::Archived);
        }
        self.expire();
        let is_new = self.state().turn.is_none();
        if is_new && self.state().context == 0 && self.state().usage == Usage::default() {
            return Err(Refusal::NothingToCompact);
        }
        if is_new {
            self.push(Some(id), Event::TurnStarted { output_schema: None });
        }
        self.emit_in_turn(Event::CompactionRequested);
        if is_new {
            self.advance()
        } else {
            self.unpark()
        }
        Ok(())
    }

    pub(super) fn is_compaction_due(&self) -> bool {
        let window = self.state().settings.context_window.or(self.facts.context_window);
        let limit = window.map(|window| window / 10 * 9).into_iter().chain(self.facts.compact_at).min();
        // Where a compaction leaves nearly as much as the limit, another is worth it only after real growth.
        let least = self.state().least_context;
        self.state().turn.as_ref().is_some_and(|turn| turn.wants_compaction)
            || limit.is_some_and(|limit| self.state().context >= limit.max(least + least / 4).max(1))
    }

    pub(super) fn start_compaction(&mut self, overflowed: bool) {
        self.emit_item(|item| Event::CompactionStarted { item, overflowed });
    }

    pub(super) fn compacted(&mut self, compaction: Box<Compaction>, usage: Option<Usage>, context: u64) {
        if let Some(usage) = usage {
            let spend = Spend { context, ..self.spend(usage) };
            self.emit_in_turn(Event::Spent(spend));
        }
        self.end_compaction(Some(compaction));
        self.advance();
    }

    pub(super) fn end_compaction(&mut self, result: Option<Box<Compaction>>) {
        if let Some(Compacting { item, .. }) = self.state().turn.as_ref().and_then(|turn| turn.compacting) {
            self.emit_in_turn(Event::CompactionEnded { item, result });
        }
    }
}
