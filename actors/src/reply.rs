//! The way to answer one request, exactly once.

use std::sync::Arc;

use parking_lot::Mutex;
use rookery_protocol::rpc::{self, RequestId};
use serde::Serialize;

use crate::Outbox;

/// A thread answers through this itself, so that the answer precedes the notifications that follow from it.
/// The first answer counts. If all clones are dropped without one, as in a panic, the client gets an error.
#[derive(Clone)]
pub struct Reply(Arc<Pending>);

struct Pending {
    id: RequestId,
    outbox: Arc<Outbox>,
    /// What the request holds until it is answered. Absent from then on.
    held: Mutex<Option<Vec<Box<dyn Send>>>>,
}

impl Reply {
    pub fn new(id: RequestId, outbox: Arc<Outbox>) -> Self {
        Self(Arc::new(Pending { id, outbox, held: Mutex::new(Some(Vec::new())) }))
    }

    /// Keeps `guard` until the request is answered.
    pub fn hold(&self, guard: impl Send + 'static) {
        if let Some(held) = &mut *self.0.held.lock() {
            held.push(Box::new(guard));
        }
    }

    pub fn send(&self, result: &impl Serialize) {
        self.send_encoded(self.encode(result));
    }

    pub fn fail(&self, error: &rpc::Error) {
        self.0.fail(error);
    }

    /// For an answer so large that it is better serialised off the runtime's threads.
    pub fn encode(&self, result: &impl Serialize) -> Vec<u8> {
        rpc::response_line(&self.0.id, result)
    }

    pub fn send_encoded(&self, line: Vec<u8>) {
        self.0.answer(|| line);
    }
}

impl Pending {
    fn answer(&self, line: impl FnOnce() -> Vec<u8>) {
        let held = self.held.lock().take();
        if held.is_some() {
            self.outbox.push(line());
        }
    }

    fn fail(&self, error: &rpc::Error) {
        self.answer(|| rpc::error_line(Some(&self.id), error));
    }
}

impl Drop for Pending {
    fn drop(&mut self) {
        if self.held.get_mut().is_some() {
            self.fail(&rpc::Error::internal(
                "a fault in the server cut this request off; read the thread to see whether it took effect",
            ));
        }
    }
}
