//! Requests, and what to do with their answers.
//!
//! Answers are taken in one order with notifications, which `Client::request` does not promise. Catching up relies on it.

use std::collections::{BTreeMap, VecDeque};

use rookery_client::{ClientError, outcome};
use rookery_protocol::{
    Request,
    rpc::{self, RequestId},
};
use serde_json::Value;

use crate::app::App;

/// Clear of the ids that the client itself has used.
const FIRST_ID: i64 = 1 << 32;

pub type Answer<R> = Result<<R as Request>::Response, ClientError>;
pub type Deed = Box<dyn FnOnce(&mut App)>;
type Then = Box<dyn FnOnce(&mut App, Result<Value, ClientError>)>;

#[derive(Default)]
pub struct Link {
    is_up: bool,
    count: i64,
    unsent: VecDeque<Vec<u8>>,
    awaited: BTreeMap<i64, Awaited>,
}

struct Awaited {
    /// Its line, if it is to be sent again on a new connection.
    again: Option<Vec<u8>>,
    then: Then,
}

impl App {
    /// Fails with `HostGone` if there is no connection, or it is lost first.
    pub fn request<R: Request>(&mut self, params: R, then: impl FnOnce(&mut Self, Answer<R>) + 'static) {
        if self.link.is_up {
            self.link.file(params, false, then);
        } else {
            then(self, Err(ClientError::HostGone));
        }
    }

    /// Sends a request on each connection until it is answered, so a repeat must do no harm.
    pub fn insist<R: Request>(&mut self, params: R, then: impl FnOnce(&mut Self, Answer<R>) + 'static) {
        self.link.file(params, true, then);
    }

    /// A request whose failure the user is told of.
    pub fn attempt<R: Request>(&mut self, params: R, then: impl FnOnce(&mut Self, R::Response) + 'static) {
        self.request(params, |app, answer| match answer {
            Ok(response) => then(app, response),
            Err(cause) => app.complain(cause),
        });
    }
}

impl Link {
    fn file<R: Request>(&mut self, params: R, insists: bool, then: impl FnOnce(&mut App, Answer<R>) + 'static) {
        self.count += 1;
        let id = FIRST_ID + self.count;
        let line = rpc::request_line(&RequestId::Integer(id), R::METHOD, &params);
        let read = |value| serde_json::from_value(value).map_err(|cause| ClientError::Unreadable(cause.to_string()));
        let then: Then = Box::new(move |app, answer| then(app, answer.and_then(read)));
        self.awaited.insert(id, Awaited { again: insists.then(|| line.clone()), then });
        self.send(line);
    }

    pub fn send(&mut self, line: Vec<u8>) {
        if self.is_up {
            self.unsent.push_back(line);
        }
    }

    pub fn is_up(&self) -> bool {
        self.is_up
    }

    pub fn unsent(&self) -> Option<&[u8]> {
        self.unsent.front().map(Vec::as_slice)
    }

    pub fn sent(&mut self) {
        self.unsent.pop_front();
    }

    /// What is to be done about a message, if it is an awaited answer.
    pub fn answered(&mut self, message: Value) -> Option<Deed> {
        let Awaited { then, .. } = self.awaited.remove(&message["id"].as_i64()?)?;
        Some(Box::new(|app| then(app, outcome(message))))
    }

    /// Returns the lines that are insisted on, for the caller to send once it has resumed its threads.
    pub fn come_up(&mut self) -> Vec<Vec<u8>> {
        self.is_up = true;
        self.awaited.values().filter_map(|awaited| awaited.again.clone()).collect()
    }

    /// Returns what is to be done about the requests that will never be answered.
    pub fn go_down(&mut self) -> Vec<Deed> {
        self.is_up = false;
        self.unsent.clear();
        let lost = self.awaited.extract_if(.., |_, awaited| awaited.again.is_none());
        lost.map(|(_, Awaited { then, .. })| Box::new(|app: &mut App| then(app, Err(ClientError::HostGone))) as Deed)
            .collect()
    }
}
