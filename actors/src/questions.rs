//! The server's requests to one client that concern no thread.

use std::{collections::HashMap, sync::Arc};

use parking_lot::Mutex;
use rookery_protocol::rpc::{self, RequestId};
use serde::Serialize;
use serde_json::value::RawValue;
use tokio::sync::oneshot;

use crate::Outbox;

/// Their ids are strings, and those of approvals are integers, so neither can take the other's answer.
pub struct Questions {
    outbox: Arc<Outbox>,
    /// Absent once the client has gone.
    open: Mutex<Option<Open>>,
}

#[derive(Default)]
struct Open {
    asked: u64,
    askers: HashMap<String, oneshot::Sender<Box<RawValue>>>,
}

impl Questions {
    pub fn new(outbox: Arc<Outbox>) -> Self {
        Self { outbox, open: Mutex::new(Some(Open::default())) }
    }

    /// Resolves to the client's result, or to `None` if it answers with an error or goes away.
    pub fn ask<P: Serialize>(&self, method: &str, params: &P) -> impl Future<Output = Option<Box<RawValue>>> + use<P> {
        let (asker, answer) = oneshot::channel();
        if let Some(open) = &mut *self.open.lock() {
            open.asked += 1;
            let id = format!("rookery-{}", open.asked);
            open.askers.retain(|_, asker| !asker.is_closed());
            open.askers.insert(id.clone(), asker);
            self.outbox.push(rpc::request_line(&RequestId::String(id), method, params));
        }
        async { answer.await.ok() }
    }

    pub fn answer(&self, id: &str, result: Option<&RawValue>) {
        let asker = self.open.lock().as_mut().and_then(|open| open.askers.remove(id));
        if let Some((asker, result)) = asker.zip(result) {
            let _ = asker.send(result.to_owned());
        }
    }

    pub fn close(&self) {
        self.open.lock().take();
    }
}
