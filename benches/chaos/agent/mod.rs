//! A careful client: it does one thing at a time, remembers every acknowledgement, and retries what got none.

mod audit;
mod choice;
mod operation;
mod session;

pub use audit::Depth;
use fastrand::Rng;
use operation::Operation;
use rookery_protocol::{ThreadId, TurnId};
pub use session::Session;

use crate::{
    effects::Effects,
    failure::{Failure, Outcome},
    ledger::Ledger,
};

/// What outlives the host. At most one of an agent's threads runs a turn, since they share a workspace.
pub struct Agent {
    pub effects: Effects,
    index: usize,
    rng: Rng,
    keys_made: usize,
    threads: Vec<Ledger>,
    /// Archived for good, so that old data has to survive all later blows.
    shelved: Vec<Ledger>,
    deleted: Vec<ThreadId>,
    /// Sent, and not answered.
    unanswered: Option<Operation>,
    /// The last operation, if it was answered and a repeat of it must change nothing.
    repeatable: Option<Operation>,
    /// The newest thread, and the `idempotencyKey` that made it.
    newest: Option<(String, ThreadId)>,
}

impl Agent {
    pub fn new(index: usize, effects: Effects, rng: Rng) -> Self {
        Self {
            effects,
            index,
            rng,
            keys_made: 0,
            threads: Vec::new(),
            shelved: Vec::new(),
            deleted: Vec::new(),
            unanswered: None,
            repeatable: None,
            newest: None,
        }
    }

    pub fn ledgers(&self) -> impl Iterator<Item = &Ledger> {
        self.threads.iter().chain(&self.shelved)
    }

    fn ledger(&mut self, id: ThreadId) -> Outcome<&mut Ledger> {
        let ledger = self.threads.iter_mut().chain(&mut self.shelved).find(|ledger| ledger.id == id);
        ledger.ok_or_else(|| Failure::Violation(format!("news came of thread {id}, which should not exist")))
    }

    fn take_ledger(&mut self, id: ThreadId) -> Option<Ledger> {
        self.threads.extract_if(.., |ledger| ledger.id == id).next()
    }

    fn forget(&mut self, id: ThreadId) {
        self.take_ledger(id);
        self.deleted.push(id);
    }

    fn running(&self) -> Option<(ThreadId, TurnId)> {
        self.threads.iter().find_map(|ledger| Some((ledger.id, ledger.running()?)))
    }
}
