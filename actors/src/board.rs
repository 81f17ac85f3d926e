//! Which threads have changed, for clients that watch them all. A change costs a watcher one id until it looks.

use std::{
    collections::HashSet,
    sync::{Arc, Weak},
};

use parking_lot::Mutex;
use rookery_domain::{Event, Summary, ThreadId, wire};
use rookery_persistence::{Direction, Error, Log, Result};
use rookery_protocol::{BoardEntry, Notification, TokenUsageBreakdown, TurnPlanNotification, TurnStatus};
use tokio::sync::Notify;

use crate::{Agents, views};

/// How many of a thread's latest records are searched for its usage or its plan.
const RECENT_RECORDS: usize = 1000;

#[derive(Default)]
pub struct Board(Mutex<Vec<Weak<BoardWatch>>>);

#[derive(Default)]
pub struct BoardWatch {
    changed: Mutex<HashSet<ThreadId>>,
    has_news: Notify,
}

impl Board {
    pub fn touch(&self, thread: ThreadId) {
        self.0.lock().retain(|watch| watch.upgrade().inspect(|watch| watch.touch(thread)).is_some());
    }
}

impl BoardWatch {
    fn touch(&self, thread: ThreadId) {
        self.changed.lock().insert(thread);
        self.has_news.notify_one();
    }

    /// Waits for a change, and takes all that there are.
    pub async fn changes(&self) -> Vec<ThreadId> {
        loop {
            let changed = std::mem::take(&mut *self.changed.lock());
            if !changed.is_empty() {
                return changed.into_iter().collect();
            }
            self.has_news.notified().await;
        }
    }
}

impl Agents {
    /// The loaded threads count as changed, so that one at work is seen however far down the list it is.
    pub fn watch_board(&self) -> Arc<BoardWatch> {
        let watch = Arc::<BoardWatch>::default();
        self.services.board.0.lock().push(Arc::downgrade(&watch));
        self.services.registry.all().iter().for_each(|loaded| watch.touch(loaded.id()));
        watch
    }

    /// Nothing if the thread is gone. Blocks.
    pub fn board_entry(&self, thread: ThreadId) -> Result<Option<BoardEntry>> {
        match views::summary(&self.log(thread)) {
            Err(Error::NoThread(_)) => Ok(None),
            summary => Ok(self.board_entry_of(summary?)),
        }
    }

    /// Nothing if the thread has gone since. Blocks.
    pub fn board_entry_of(&self, summary: Summary) -> Option<BoardEntry> {
        let (thread, log) = (summary.id, self.log(summary.id));
        let read =
            progress(&log).or_else(|error| if let Error::Moved(_) = error { progress(&log) } else { Err(error) });
        let ((turn_status, token_usage), error) = match read {
            Ok(progress) => (progress, None),
            Err(Error::NoThread(_)) => return None,
            Err(error) => ((None, None), Some(error.to_string())),
        };
        let loaded = self.services.registry.get(thread);
        Some(BoardEntry {
            archived: summary.archived,
            thread: views::thread(&log, summary, self.status(thread)),
            turn_status,
            pending_requests: loaded.map_or(0, |loaded| loaded.feed.lock().pending_approvals()),
            token_usage,
            error,
        })
    }

    /// Blocks.
    pub fn latest_plan(&self, thread: ThreadId) -> Result<Option<TurnPlanNotification>> {
        let history = self.log(thread).history()?;
        for record in history.scan(history.last(), Direction::Backward).take(RECENT_RECORDS) {
            let record = record?;
            if let Event::ChecklistUpdated(_) = record.event
                && let Some(Notification::TurnPlanUpdated(plan)) = wire::notification(thread, &record, None)
            {
                return Ok(Some(plan));
            }
        }
        Ok(None)
    }
}

/// The status of the latest turn, and the thread's usage.
fn progress(log: &Log) -> Result<(Option<TurnStatus>, Option<TokenUsageBreakdown>)> {
    let (history, mut turn_status) = (log.history()?, None);
    for record in history.scan(history.last(), Direction::Backward).take(RECENT_RECORDS) {
        let record = record?;
        turn_status = turn_status.or_else(|| wire::turn(&record).map(|turn| turn.status));
        if let Event::ModelFinished(Some(spend)) | Event::Spent(spend) = &record.event {
            return Ok((turn_status.or(record.turn.map(|_| TurnStatus::InProgress)), Some(spend.total.into())));
        }
    }
    Ok((turn_status, None))
}
