//! All that a thread tells its clients, in one order. A feed outlives the restarts of its thread's actor.

mod approvals;
mod audience;
mod streaming;
mod wards;

use std::sync::{Arc, Weak};

use approvals::Approval;
pub use approvals::{ClientAnswer, Reach};
use audience::Audience;
use rookery_domain::{Attempt, ErrorKind, Record, Seq, ThreadId, TurnError, TurnId, wire};
use rookery_protocol::{
    ItemCompletedNotification, Notification, ThreadItem, ThreadNotification, ThreadStatus, ThreadStatusNotification,
    Turn, TurnNotification, TurnStatus, WarningNotification,
};
use streaming::InFlight;

use tokio::sync::oneshot;

use crate::{Peer, board::Board, loaded::Loaded};

pub struct Feed {
    thread: ThreadId,
    audience: Audience,
    board: Arc<Board>,
    status: ThreadStatus,
    /// How far clients have been told of the log. Absent until the thread is first loaded.
    pub published: Option<Seq>,
    pub turn: Option<TurnId>,
    in_flight: Vec<InFlight>,
    /// The one model call that may start and extend items.
    streaming: Option<Attempt>,
    approvals: Vec<Approval>,
    wards: Vec<Weak<Loaded>>,
    /// The guardian whose keeper it has.
    kept_through: Option<ThreadId>,
    until_abandoned: Vec<oneshot::Sender<()>>,
}

/// A record, and the earlier one that holds the content which it shows.
pub type Shown<'a> = (&'a Record, Option<&'a Record>);

impl Feed {
    pub fn new(thread: ThreadId, board: Arc<Board>) -> Self {
        Self {
            thread,
            board,
            audience: Audience::new(thread),
            status: ThreadStatus::Idle,
            published: None,
            turn: None,
            in_flight: Vec::new(),
            streaming: None,
            approvals: Vec::new(),
            wards: Vec::new(),
            kept_through: None,
            until_abandoned: Vec::new(),
        }
    }

    /// A new subscriber is first told of the items in flight, and asked what it may answer.
    /// Returns whether the peer now follows the thread.
    pub fn subscribe(&mut self, peer: &Arc<Peer>) -> bool {
        if self.audience.subscribe(peer) {
            self.in_flight.iter().for_each(|item| item.replay(self.thread, peer));
            self.audience_changed();
        }
        audience::includes(self.audience.subscribers(), peer)
    }

    /// A client that resumes a thread may have lost its view of it, as in a reload, though it was subscribed.
    pub fn resume(&mut self, peer: &Arc<Peer>, wants_items_again: bool) {
        if wants_items_again && audience::includes(self.audience.subscribers(), peer) {
            self.in_flight.iter().for_each(|item| item.replay(self.thread, peer));
        }
        self.forget_asking(peer);
        self.subscribe(peer);
        self.ask_around();
    }

    pub fn has_others_than(&self, peer: &Arc<Peer>) -> bool {
        self.audience.all().any(|other| !Arc::ptr_eq(other, peer))
    }

    /// Returns whether it was subscribed.
    pub fn unsubscribe(&mut self, peer: &Arc<Peer>) -> bool {
        let left = self.audience.unsubscribe(peer);
        self.audience_changed();
        left
    }

    pub fn disconnect(&mut self, peer: &Arc<Peer>) {
        self.audience.disconnect(peer);
        self.audience_changed();
    }

    pub fn starter(&self) -> Option<Arc<Peer>> {
        self.audience.starter().cloned()
    }

    pub fn set_starter(&mut self, peer: Option<&Arc<Peer>>) {
        // The host's own orders, such as a parent's, leave the keeper as it is.
        if let Some(client) = peer.filter(|peer| !peer.has_gone() || peer.keeper().is_some()) {
            self.audience.set_keeper(client.keeper());
            self.kept_through = None;
        }
        self.audience.set_starter(peer.filter(|peer| !peer.is_keeper()));
        self.audience_changed();
    }

    pub fn subscribers(&self) -> usize {
        self.audience.subscribers().len()
    }

    /// Nobody follows the thread or its guardian, whoever started its turn has gone, and nobody keeps it.
    pub fn is_abandoned(&self) -> bool {
        self.audience.is_empty()
    }

    pub fn status(&self) -> ThreadStatus {
        self.status.clone()
    }

    pub fn set_status(&mut self, status: &ThreadStatus) {
        if self.status != *status {
            self.status = status.clone();
            self.board.touch(self.thread);
            self.notify(&self.status_notification());
        }
    }

    pub fn notify(&self, notification: &Notification) {
        self.audience.notify(notification, None);
    }

    pub fn warn(&self, message: String) {
        self.notify(&Notification::Warning(WarningNotification { thread_id: Some(self.thread), message }));
    }

    /// Tells of durable records, after which the thread has `status`. `requester` hears of them even if it does not
    /// follow the thread.
    pub fn publish<'a>(
        &mut self,
        records: impl Iterator<Item = Shown<'a>>,
        status: &ThreadStatus,
        requester: Option<&Arc<Peer>>,
    ) {
        self.board.touch(self.thread);
        for (record, referent) in records {
            if let Some((turn, item)) = record.turn.zip(wire::started_item(record)) {
                self.start_item(turn, item, None);
            }
            if let Some(notification) = wire::notification(self.thread, record, referent) {
                match &notification {
                    Notification::ItemCompleted(completed) => self.complete_item(completed, referent),
                    // A client that sees a turn end must find the thread idle already.
                    Notification::TurnStarted(_) | Notification::TurnCompleted(_) => self.set_status(status),
                    _ => {}
                }
                self.audience.notify(&notification, requester);
                if let Notification::ThreadArchived(_) = notification {
                    self.audience.clear();
                    self.audience_changed();
                }
            }
            self.published = Some(record.seq);
        }
        self.set_status(status);
    }

    /// An item that did not stream starts as it completes.
    fn complete_item(&mut self, completed: &ItemCompletedNotification, referent: Option<&Record>) {
        let whole = || ThreadItem { completed_at_ms: None, ..completed.item.clone() };
        self.start_item(completed.turn_id, referent.and_then(wire::started_item).unwrap_or_else(whole), None);
        self.in_flight.retain(|open| open.id() != completed.item.id);
    }

    /// The last resort when not even a turn's end can be logged, so that no client waits for ever.
    pub fn give_up_turn(&mut self, message: String) {
        self.withdraw(|_| true);
        self.in_flight.clear();
        if let Some(id) = self.turn.take() {
            let error = Some((&TurnError { kind: ErrorKind::Other, message }).into());
            let turn = Turn { status: TurnStatus::Failed, error, started_at: None, ..wire::running_turn(id, 0) };
            self.notify(&Notification::TurnCompleted(TurnNotification { thread_id: self.thread, turn, seq: None }));
        }
    }

    /// Frees what a turn needed. A starter that follows the thread goes on answering for its wards.
    pub fn rest(&mut self) {
        if self.audience.has_absent_starter() {
            self.set_starter(None);
        }
        self.in_flight.shrink_to_fit();
        self.approvals.shrink_to_fit();
    }

    pub fn announce_deletion(&mut self, requester: &Arc<Peer>) {
        self.withdraw(|_| true);
        self.in_flight.clear();
        self.board.touch(self.thread);
        self.audience.notify(&Notification::ThreadDeleted(self.about_thread()), Some(requester));
        self.audience.clear();
        self.audience_changed();
    }

    /// Tells the client whose leaving let the thread be unloaded.
    pub fn announce_unloading(&mut self) {
        self.status = ThreadStatus::NotLoaded;
        self.board.touch(self.thread);
        if let Some(peer) = self.audience.last_to_leave.take() {
            peer.notify(&self.status_notification());
            peer.notify(&Notification::ThreadClosed(self.about_thread()));
        }
    }

    fn about_thread(&self) -> ThreadNotification {
        ThreadNotification { thread_id: self.thread, seq: None }
    }

    fn status_notification(&self) -> Notification {
        Notification::ThreadStatusChanged(ThreadStatusNotification { thread_id: self.thread, status: self.status() })
    }
}
