//! Requests that wait for a client's answer.

use std::sync::{
    Arc,
    atomic::{AtomicI64, Ordering},
};

use rookery_domain::{ItemId, ThreadState};
use rookery_protocol::{
    Notification, RequestResolvedNotification, ServerRequest,
    rpc::{self, RequestId},
};
use serde::Serialize;
use serde_json::value::RawValue;
use tokio::sync::oneshot;

use super::{Feed, audience::includes};
use crate::Peer;

/// All who are asked get the same id, so that a line is serialised once.
static NEXT_ID: AtomicI64 = AtomicI64::new(0);

/// A client's result, or its error as JSON.
pub type ClientAnswer = Result<Box<RawValue>, String>;

/// Whom a request is put to.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Reach {
    /// All who may answer for the thread, now or later. The first answer wins.
    Deciders,
    /// It makes the client act, so it is never sent twice. It ends unanswered if that client goes away.
    OneClientOnce,
}

pub struct Approval {
    id: i64,
    item: ItemId,
    line: Vec<u8>,
    reach: Reach,
    asked: Vec<Arc<Peer>>,
    /// The running work that wants the answer. That of an approval goes to the thread.
    asker: Option<oneshot::Sender<ClientAnswer>>,
}

impl Feed {
    /// Asks whether an item may run.
    pub fn ask(&mut self, item: ItemId, request: &ServerRequest) {
        self.put(item, request, Reach::Deciders, None);
    }

    /// Asks on behalf of an item that is running. The request is withdrawn when that stops.
    pub fn consult(&mut self, item: ItemId, request: &ServerRequest, reach: Reach) -> oneshot::Receiver<ClientAnswer> {
        let (asker, answer) = oneshot::channel();
        self.put(item, request, reach, Some(asker));
        answer
    }

    fn put(
        &mut self,
        item: ItemId,
        request: &ServerRequest,
        reach: Reach,
        asker: Option<oneshot::Sender<ClientAnswer>>,
    ) {
        #[derive(Serialize)]
        struct Question<'a> {
            id: i64,
            #[serde(flatten)]
            request: &'a ServerRequest,
        }
        let id = NEXT_ID.fetch_add(1, Ordering::Relaxed);
        let line = rpc::line(&Question { id, request });
        self.approvals.push(Approval { id, item, line, reach, asked: Vec::new(), asker });
        self.board.touch(self.thread);
        self.ask_around();
    }

    /// Gives an answer to the work that asked for it. That of an approval comes back.
    pub fn pass_on(&mut self, id: i64, answer: ClientAnswer) -> Option<ClientAnswer> {
        let Some(asker) = self.approvals.iter_mut().find(|approval| approval.id == id)?.asker.take() else {
            return Some(answer);
        };
        let _ = asker.send(answer);
        self.withdraw(|approval| approval.id == id);
        None
    }

    /// The item that a request is about, unless it was answered or withdrawn meanwhile.
    pub fn item_in_question(&self, id: i64) -> Option<ItemId> {
        self.approvals.iter().find(|approval| approval.id == id).map(|approval| approval.item)
    }

    pub fn pending_approvals(&self) -> usize {
        self.approvals.len()
    }

    /// Withdraws the requests that nothing waits for in this state.
    pub fn withdraw_settled(&mut self, state: &ThreadState) {
        self.withdraw(|approval| match &approval.asker {
            Some(asker) => asker.is_closed() || !state.is_busy() || state.call(approval.item).is_none(),
            None => !state.awaits_approval(approval.item),
        });
    }

    pub(super) fn withdraw(&mut self, is_over: impl Fn(&Approval) -> bool) {
        for Approval { id, asked, .. } in self.approvals.extract_if(.., |approval| is_over(approval)) {
            let resolved = RequestResolvedNotification { thread_id: self.thread, request_id: RequestId::Integer(id) };
            let resolved = Notification::ServerRequestResolved(resolved);
            self.board.touch(self.thread);
            for peer in asked {
                peer.close_question(id);
                peer.notify(&resolved);
            }
        }
    }

    pub(super) fn forget_asking(&mut self, peer: &Arc<Peer>) {
        for approval in self.approvals.iter_mut().filter(|approval| approval.reach == Reach::Deciders) {
            approval.asked.retain(|asked| !Arc::ptr_eq(asked, peer));
        }
    }

    /// Puts each request to those who may answer it and have not had it yet.
    pub(super) fn ask_around(&mut self) {
        self.withdraw(|it| it.reach == Reach::OneClientOnce && it.asked.iter().any(|peer| peer.has_gone()));
        for approval in &mut self.approvals {
            for peer in self.audience.deciders() {
                let is_due = approval.reach == Reach::Deciders || approval.asked.is_empty();
                if is_due && !includes(&approval.asked, peer) {
                    peer.ask(approval.id, self.thread, approval.line.clone());
                    approval.asked.push(peer.clone());
                }
            }
        }
    }
}
