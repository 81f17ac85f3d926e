//! One connection to a host, over any reader and writer.

mod inbox;
#[cfg(test)]
mod tests;

use std::{
    io,
    sync::{
        Arc,
        atomic::{AtomicI64, Ordering},
    },
};

use rookery_os::socket::{self, BlockingStream};
use rookery_protocol::{
    Capabilities, ClientInfo, InitializeParams, InitializeResponse, Notification, Request, ServerRequest, VERSION,
    rpc::{self, RequestId},
};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::{
    io::{AsyncRead, AsyncWrite, AsyncWriteExt},
    sync::mpsc,
    task::AbortHandle,
};

use self::inbox::Inbox;
pub use self::inbox::outcome;

pub(crate) const MAX_UNSENT_LINES: usize = 64;

/// Requests may run side by side, and beside [`next`](Self::next). Dropping the client closes the connection.
pub struct Client {
    inbox: Arc<Inbox>,
    /// A task writes these, so that a cancelled request never leaves half a line.
    outbox: Option<mpsc::Sender<Vec<u8>>>,
    reading: AbortHandle,
    next_id: AtomicI64,
}

/// What the host sent unasked.
#[derive(Debug, Clone, PartialEq)]
pub enum Event {
    Notification(Box<Notification>),
    /// It waits for [`Client::answer`] or [`Client::refuse`]. A newer host may ask what this release cannot read.
    Request(RequestId, Option<Box<ServerRequest>>),
    /// A notification that this release cannot read, or the response to a line from [`Client::send_line`].
    Other(Value),
}

#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub enum ClientError {
    #[error(transparent)]
    Refused(rpc::Error),
    #[error("the connection to the host was lost: it has stopped or crashed")]
    HostGone,
    #[error("the host sent something unreadable: {0}")]
    Unreadable(String),
    #[error("the request cannot be written as JSON: {0}")]
    Unwritable(String),
}

impl Client {
    /// Needs a tokio runtime.
    pub fn new(
        reader: impl AsyncRead + Send + Unpin + 'static,
        writer: impl AsyncWrite + Send + Unpin + 'static,
    ) -> Self {
        let inbox = Arc::new(Inbox::default());
        let (outbox, unsent) = mpsc::channel(MAX_UNSENT_LINES);
        tokio::spawn(write_lines(unsent, writer));
        let reading = tokio::spawn(inbox.clone().fill(reader)).abort_handle();
        Self { inbox, outbox: Some(outbox), reading, next_id: AtomicI64::new(1) }
    }

    /// Speaks through the socket that attaching to a host gave.
    pub fn over(stream: BlockingStream) -> io::Result<Self> {
        let (reader, writer) = socket::into_async(stream)?.into_split();
        Ok(Self::new(reader, writer))
    }

    /// Shakes hands as a client of this name that knows Rookery's extensions.
    pub async fn initialize(&self, name: &str) -> Result<InitializeResponse, ClientError> {
        let client_info = ClientInfo { name: name.into(), title: None, version: VERSION.into() };
        let capabilities = Some(Capabilities { rookery: Some(true), ..<_>::default() });
        let response = self.request(InitializeParams { client_info, capabilities }).await?;
        self.send_line(rpc::line(&json!({ "method": "initialized" }))).await?;
        Ok(response)
    }

    pub async fn request<R: Request>(&self, params: R) -> Result<R::Response, ClientError> {
        let params = serde_json::to_value(params).map_err(|cause| ClientError::Unwritable(cause.to_string()))?;
        serde_json::from_value(self.request_raw(R::METHOD, params).await?)
            .map_err(|cause| ClientError::Unreadable(format!("the answer to {}: {cause}", R::METHOD)))
    }

    pub async fn request_raw(&self, method: &str, params: Value) -> Result<Value, ClientError> {
        let id = RequestId::Integer(self.next_id.fetch_add(1, Ordering::Relaxed));
        let response = self.inbox.expect_response(id.clone());
        self.send_line(rpc::request_line(&id, method, &params)).await?;
        response.await
    }

    /// The oldest event not yet taken. What arrived before the host went away is still given. Cancelling loses nothing.
    pub async fn next(&self) -> Result<Event, ClientError> {
        let message = self.next_raw().await?;
        Ok(match RequestId::deserialize(&message["id"]) {
            Ok(id) if message["method"].is_string() => Event::Request(id, Box::deserialize(&message).ok()),
            _ => Box::deserialize(&message).map_or_else(|_| Event::Other(message.clone()), Event::Notification),
        })
    }

    /// As [`next`](Self::next), but the whole message as it was sent.
    pub async fn next_raw(&self) -> Result<Value, ClientError> {
        self.inbox.take().await
    }

    pub async fn answer(&self, id: &RequestId, result: &impl Serialize) -> Result<(), ClientError> {
        self.send_line(rpc::response_line(id, result)).await
    }

    pub async fn refuse(&self, id: &RequestId, reason: &str) -> Result<(), ClientError> {
        self.send_line(rpc::error_line(Some(id), &rpc::Error::invalid(reason))).await
    }

    /// Sends these bytes as they are, so they should end with a newline. A response to them comes as an event.
    pub async fn send_line(&self, line: impl Into<Vec<u8>>) -> Result<(), ClientError> {
        self.outbox.as_ref().ok_or(ClientError::HostGone)?.send(line.into()).await.map_err(|_| ClientError::HostGone)
    }

    /// Ends the host's input once all is sent. Events can still be taken.
    pub fn finish_sending(&mut self) {
        self.outbox = None;
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        self.reading.abort();
    }
}

/// A failure needs no report: the reader meets it too, after the host's last words.
pub(crate) async fn write_lines(
    mut lines: mpsc::Receiver<Vec<u8>>,
    mut writer: impl AsyncWrite + Unpin,
) -> io::Result<()> {
    while let Some(line) = lines.recv().await {
        writer.write_all(&line).await?;
        writer.flush().await?;
    }
    writer.shutdown().await
}
