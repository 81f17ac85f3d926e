//! After a restart: catching up, retrying, and holding the server to all that it acknowledged.

use std::collections::BTreeSet;

use rookery_protocol::{StoreVerifyParams, ThreadId, ThreadListParams, ThreadReadParams, ThreadResumeParams, rpc};
use serde_json::json;

use super::{Session, operation::Operation};
use crate::failure::{Failure, Outcome, require};

/// How many notifications a catch-up asks for that were heard already.
const MAX_REWIND: usize = 8;
const RECENT_DELETIONS: usize = 3;

#[derive(Clone, Copy, PartialEq)]
pub enum Depth {
    /// The threads in use, and the last few that were deleted.
    Recent,
    Everything,
}

impl Depth {
    fn of<T>(self, all: &[T], recent: usize) -> &[T] {
        if self == Self::Everything { all } else { &all[all.len().saturating_sub(recent)..] }
    }
}

impl Session<'_> {
    pub async fn recover(&mut self, depth: Depth) -> Outcome {
        for thread in self.threads(depth) {
            self.catch_up(thread).await.map_err(|failure| failure.within(format_args!("thread {thread}")))?;
        }
        if let Some(unanswered) = self.agent.unanswered.clone() {
            self.perform(unanswered).await?;
            self.figures.count("checks: unanswered requests retried");
        } else if let Some(answered) = self.agent.repeatable.clone().filter(|_| self.agent.rng.bool()) {
            // As if its answer had been lost on the way.
            self.perform(answered).await?;
            self.figures.count("checks: answered requests repeated");
        }
        self.audit(depth).await
    }

    fn threads(&self, depth: Depth) -> Vec<ThreadId> {
        self.agent.threads.iter().chain(depth.of(&self.agent.shelved, 0)).map(|ledger| ledger.id).collect()
    }

    async fn catch_up(&mut self, thread: ThreadId) -> Outcome {
        let rewind = self.agent.rng.usize(..=MAX_REWIND);
        let cursor = self.agent.ledger(thread)?.rewind(rewind);
        let params = json!({"threadId": thread, "afterSeq": cursor, "excludeTurns": true, "continueTurn": false});
        let Err(refusal) = self.try_call::<ThreadResumeParams>(params).await? else { return Ok(()) };
        // Only a revert or a deletion whose answer never came may stand in the way.
        match self.agent.unanswered {
            Some(Operation::Delete { thread: doomed }) if doomed == thread && is_unknown_thread(&refusal) => {
                self.agent.forget(thread);
            }
            Some(Operation::Revert { thread: reverted, before })
                if reverted == thread && refusal.message.contains("before a revert") =>
            {
                let read = self.call::<ThreadReadParams>(json!({"threadId": thread})).await?;
                self.agent.ledger(thread)?.revert(before, &read.thread);
            }
            _ => return Err(Failure::Violation(format!("it cannot be resumed: {refusal}"))),
        }
        self.agent.unanswered = None;
        self.figures.count("checks: unanswered reverts and deletions found done");
        Ok(())
    }

    /// Also continues a parked turn.
    pub async fn audit(&mut self, depth: Depth) -> Outcome {
        for thread in self.threads(depth) {
            // Unlike a read, a resume is answered in step with the thread's notifications.
            let stored = self.call::<ThreadResumeParams>(json!({"threadId": thread})).await?.thread;
            let compared = self.agent.ledger(thread)?.compare(&stored);
            compared.map_err(|failure| failure.within(format_args!("thread {thread}")))?;
            self.figures.count("checks: threads compared");
            self.figures.add("checks: items compared", stored.turns.iter().map(|turn| turn.items.len()).sum());
        }
        for thread in depth.of(&self.agent.deleted, RECENT_DELETIONS).to_vec() {
            let read = self.try_call::<ThreadReadParams>(json!({"threadId": thread})).await?;
            require!(read.is_err_and(|refusal| is_unknown_thread(&refusal)), "the deleted thread {thread} is back");
        }
        self.check_list(false).await?;
        if depth == Depth::Everything { self.check_list(true).await } else { Ok(()) }
    }

    /// Finds a thread that a retry made twice, and an archiving that was lost.
    async fn check_list(&mut self, archived: bool) -> Outcome {
        let (mut listed, mut cursor) = (BTreeSet::new(), None);
        loop {
            let params = json!({"cwd": self.agent.effects.workspace, "archived": archived, "cursor": cursor});
            let page = self.call::<ThreadListParams>(params).await?;
            listed.extend(page.data.iter().map(|thread| thread.id));
            cursor = page.next_cursor;
            if cursor.is_none() {
                break;
            }
        }
        for ledger in self.agent.ledgers().filter(|ledger| ledger.is_archived == archived) {
            // Lists leave out a thread that has nothing to show.
            let is_blank = ledger.turns.is_empty() && ledger.name.is_none();
            require!(listed.remove(&ledger.id) || is_blank, "{} is not listed as archived: {archived}", ledger.id);
        }
        require!(listed.is_empty(), "{listed:?} should not be listed as archived: {archived}");
        Ok(())
    }

    /// Blank threads too.
    pub async fn count_stored_threads(&mut self) -> Outcome<u64> {
        Ok(self.call::<StoreVerifyParams>(json!({})).await?.threads)
    }
}

fn is_unknown_thread(refusal: &rpc::Error) -> bool {
    refusal.message.contains("no rollout found")
}
