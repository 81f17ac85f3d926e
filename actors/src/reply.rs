//! The way to answer one request, exactly once.

use std::sync::Arc;

use parking_lot::Mutex;
use rookery_protocol::rpc::{self, RequestId};
use serde::Serialize;
use tokio::sync::oneshot;

use crate::Outbox;

/// A thread answers through this itself, so that the answer precedes the notifications that follow from it.
/// The first answer counts. If all clones are dropped without one, as in a panic, the client gets an error.
#[derive(Clone)]
pub struct Reply(Arc<Pending>);

struct Pending {
    asker: Asker,
    /// Later requests about the same thread wait until this is dropped.
    place: Mutex<Option<oneshot::Sender<()>>>,
    /// What the request holds until it is answered. Absent from then on.
    held: Mutex<Option<Vec<Box<dyn Send>>>>,
}

enum Asker {
    Client(RequestId, Arc<Outbox>),
    /// It learns only whether the request worked.
    Host(Mutex<Option<oneshot::Sender<Result<(), rpc::Error>>>>),
}

impl Reply {
    pub fn new(id: RequestId, outbox: Arc<Outbox>) -> Self {
        Self::to(Asker::Client(id, outbox))
    }

    pub(crate) fn internal() -> (Self, oneshot::Receiver<Result<(), rpc::Error>>) {
        let (sender, receiver) = oneshot::channel();
        (Self::to(Asker::Host(Mutex::new(Some(sender)))), receiver)
    }

    fn to(asker: Asker) -> Self {
        Self(Arc::new(Pending { asker, place: Mutex::default(), held: Mutex::new(Some(Vec::new())) }))
    }

    pub fn id(&self) -> Option<&RequestId> {
        if let Asker::Client(id, _) = &self.0.asker { Some(id) } else { None }
    }

    pub(crate) fn is_awaited(&self) -> bool {
        !matches!(&self.0.asker, Asker::Host(sender) if sender.lock().as_ref().is_none_or(oneshot::Sender::is_closed))
    }

    /// Keeps `guard` until the request is answered.
    pub fn hold(&self, guard: impl Send + 'static) {
        if let Some(held) = &mut *self.0.held.lock() {
            held.push(Box::new(guard));
        }
    }

    /// Resolves once the request is answered, or has made way.
    pub fn take_place(&self) -> oneshot::Receiver<()> {
        let (place, freed) = oneshot::channel();
        *self.0.place.lock() = Some(place);
        freed
    }

    pub(crate) fn make_way(&self) {
        self.0.place.lock().take();
    }

    /// Resolves when nobody can read the answer any more.
    pub async fn unwanted(&self) {
        match &self.0.asker {
            Asker::Client(_, outbox) => outbox.closed().await,
            Asker::Host(_) => std::future::pending().await,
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
        match &self.0.asker {
            Asker::Client(id, _) => rpc::response_line(id, result),
            Asker::Host(_) => Vec::new(),
        }
    }

    pub fn send_encoded(&self, line: Vec<u8>) {
        self.0.answer(Ok(line));
    }
}

impl Pending {
    fn answer(&self, outcome: Result<Vec<u8>, &rpc::Error>) {
        let Some(_held) = self.held.lock().take() else { return };
        let _place = self.place.lock().take();
        match &self.asker {
            Asker::Client(id, outbox) => {
                outbox.push_answer(outcome.unwrap_or_else(|error| rpc::error_line(Some(id), error)))
            }
            Asker::Host(sender) => {
                drop(sender.lock().take().map(|it| it.send(outcome.map(drop).map_err(Clone::clone))))
            }
        }
    }

    fn fail(&self, error: &rpc::Error) {
        self.answer(Err(error));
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
