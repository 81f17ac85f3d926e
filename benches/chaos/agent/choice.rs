//! What an agent does next.

use rookery_protocol::ThreadId;

use super::{Agent, operation::Operation};
use crate::{
    ledger::Message,
    script::{self, Load},
};

/// These keep the checks after each blow short.
const MAX_THREADS: usize = 3;
const MAX_TURNS: usize = 5;

impl Agent {
    /// Nothing means to listen to the running turn.
    pub(super) fn choose(&mut self, load: Load) -> Option<Operation> {
        let Some((thread, turn)) = self.running() else { return Some(self.choose_at_rest(load)) };
        if self.ledger(thread).ok()?.turns.last()?.id != turn {
            return None;
        }
        // This is rolled for every message that the turn sends.
        Some(match self.rng.u16(..1000) {
            0..12 => {
                let message =
                    Message { client_id: self.new_key(), text: script::text(load, &mut self.rng), answer: None };
                Operation::Steer { thread, turn, message }
            }
            12..16 if self.threads.len() < MAX_THREADS => self.fork(thread, None)?,
            16..18 => Operation::Name { thread, name: self.new_key() },
            18 => Operation::Interrupt { thread, turn },
            19 => Operation::Revert { thread, before: turn },
            20 => Operation::Archive { thread, for_good: false },
            21 => Operation::Delete { thread },
            _ => return None,
        })
    }

    fn choose_at_rest(&mut self, load: Load) -> Operation {
        let Some(ledger) = self.rng.choice(&self.threads) else { return Operation::Start { key: self.new_key() } };
        let (thread, has_room) = (ledger.id, self.threads.len() < MAX_THREADS);
        if ledger.is_archived {
            return Operation::Unarchive { thread };
        }
        let (is_long, kept) = (ledger.turns.len() >= MAX_TURNS, self.rng.usize(..=ledger.turns.len()));
        let first_dropped = ledger.turns.get(kept).map(|turn| turn.id);
        match (self.rng.u8(..100), first_dropped) {
            // It cools the store, which these homes are too small to do unasked. Two at once would wait for each other.
            (60..90, _) if self.index == 0 => Operation::Collect,
            (0..6, _) if has_room => Operation::Start { key: self.new_key() },
            (6..18, _) if has_room && let Some(fork) = self.fork(thread, Some(kept)) => fork,
            (18..25, Some(before)) => Operation::Revert { thread, before },
            (25..30, _) => Operation::Name { thread, name: self.new_key() },
            (30..34, _) => Operation::Archive { thread, for_good: false },
            (34..55, _) if is_long => Operation::Archive { thread, for_good: true },
            (roll, _) if is_long || roll >= 97 => Operation::Delete { thread },
            _ => {
                let (text, answer) = script::turn(load, &mut self.effects, &mut self.rng);
                Operation::Prompt { thread, message: Message { client_id: self.new_key(), text, answer: Some(answer) } }
            }
        }
    }

    /// With the first `kept` turns, or with all.
    fn fork(&mut self, thread: ThreadId, kept: Option<usize>) -> Option<Operation> {
        let key = self.new_key();
        let turns = &self.ledger(thread).ok()?.turns;
        let (inherited, rest) = turns.split_at(kept.unwrap_or(turns.len()));
        Some(Operation::Fork { thread, key, before: rest.first().map(|turn| turn.id), inherited: inherited.to_vec() })
    }

    fn new_key(&mut self) -> String {
        self.keys_made += 1;
        format!("key-{}-{}", self.index, self.keys_made)
    }
}
