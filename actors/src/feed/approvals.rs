//! Questions that wait for a client's answer.

use std::sync::{
    Arc,
    atomic::{AtomicI64, Ordering},
};

use rookery_domain::ItemId;
use rookery_protocol::{
    Notification, RequestResolvedNotification, ServerRequest,
    rpc::{self, RequestId},
};
use serde::Serialize;

use super::{Feed, audience::includes};
use crate::Peer;

/// All who are asked get the same id, so that a line is serialised once.
static NEXT_ID: AtomicI64 = AtomicI64::new(0);

pub struct Approval {
    id: i64,
    item: ItemId,
    line: Vec<u8>,
    asked: Vec<Arc<Peer>>,
}

impl Feed {
    pub fn ask(&mut self, item: ItemId, request: &ServerRequest) {
        #[derive(Serialize)]
        struct Question<'a> {
            id: i64,
            #[serde(flatten)]
            request: &'a ServerRequest,
        }
        let id = NEXT_ID.fetch_add(1, Ordering::Relaxed);
        self.approvals.push(Approval { id, item, line: rpc::line(&Question { id, request }), asked: Vec::new() });
        self.ask_around();
    }

    /// The item that a request is about, unless it was answered or withdrawn meanwhile.
    pub fn item_in_question(&self, id: i64) -> Option<ItemId> {
        self.approvals.iter().find(|approval| approval.id == id).map(|approval| approval.item)
    }

    pub fn pending_approvals(&self) -> usize {
        self.approvals.len()
    }

    pub fn withdraw_approvals(&mut self, is_open: impl Fn(ItemId) -> bool) {
        for Approval { id, asked, .. } in self.approvals.extract_if(.., |approval| !is_open(approval.item)) {
            let resolved = RequestResolvedNotification { thread_id: self.thread, request_id: RequestId::Integer(id) };
            let resolved = Notification::ServerRequestResolved(resolved);
            for peer in asked {
                peer.close_question(id);
                peer.notify(&resolved);
            }
        }
    }

    pub(super) fn forget_asking(&mut self, peer: &Arc<Peer>) {
        self.approvals.iter_mut().for_each(|approval| approval.asked.retain(|asked| !Arc::ptr_eq(asked, peer)));
    }

    /// Puts each question to those who may answer it and have not had it yet.
    pub(super) fn ask_around(&mut self) {
        for approval in &mut self.approvals {
            for peer in self.audience.deciders() {
                if !includes(&approval.asked, peer) {
                    peer.ask(approval.id, self.thread, approval.line.clone());
                    approval.asked.push(peer.clone());
                }
            }
        }
    }
}
