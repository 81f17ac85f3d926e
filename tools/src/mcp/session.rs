//! Requests to a server that is running.

use std::{
    pin::pin,
    sync::{Arc, atomic::Ordering},
    time::Duration,
};

use rmcp::{
    Peer, RoleClient, ServiceError,
    model::{ClientRequest, CustomRequest, ErrorCode},
    service::{PeerRequestOptions, RequestHandle},
};
use rookery_domain::mcp::Link;
use rookery_protocol::{McpResourceReadResponse, McpToolCallResponse};
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};
use tokio::{
    sync::mpsc,
    time::{Instant, sleep, timeout},
};

use super::{
    Caller, Failure, GRACE, MAX_MESSAGE_BYTES, Nobody,
    aside::aside,
    calls::{Calls, Open, Question},
};

pub(super) const LIST_TOOLS: &str = "tools/list";
const MAX_PAGES: usize = 100;
const MAX_WAITING_QUESTIONS: usize = 4;
/// The least time between two reports of a call's progress.
const PROGRESS_PACE: Duration = Duration::from_millis(50);

#[derive(Clone)]
pub struct Session {
    pub(super) link: Arc<Link>,
    pub(super) peer: Peer<RoleClient>,
    pub(super) calls: Arc<Calls>,
}

/// A request that is cancelled if this is dropped before its answer.
struct Pending<'a>(&'a Calls, Option<RequestHandle<RoleClient>>);

impl Session {
    /// Dropping the future cancels the call. The time that the user takes to answer a question does not count.
    pub async fn call_tool(
        &self,
        (tool, arguments, meta): (&str, Value, Option<Map<String, Value>>),
        patience: Duration,
        caller: &impl Caller,
    ) -> Result<McpToolCallResponse, Failure> {
        let params = json!({"name": tool, "arguments": arguments});
        self.request(("tools/call", params, meta), patience, caller).await
    }

    pub async fn read_resource(&self, uri: &str, patience: Duration) -> Result<McpResourceReadResponse, Failure> {
        self.request(("resources/read", json!({"uri": uri}), None), patience, &Nobody).await
    }

    /// With the templates, which many servers do not know of.
    pub async fn resources(&self, patience: Duration) -> Result<[Vec<Value>; 2], Failure> {
        let (resources, templates) = tokio::join!(
            self.list("resources/list", "resources", patience),
            self.list("resources/templates/list", "resourceTemplates", patience)
        );
        Ok([resources?, templates.unwrap_or_default()])
    }

    /// Whether it is still there, knows this session, and has got over any call that was given up.
    pub async fn is_sound(&self) -> bool {
        while self.calls.is_suspect.load(Ordering::Relaxed) {
            let ping = ClientRequest::CustomRequest(CustomRequest::new("ping", None));
            match timeout(GRACE, self.peer.send_request(ping)).await {
                Ok(Err(error)) if self.may_be_forgotten(&error) => return false,
                Ok(Ok(_) | Err(ServiceError::McpError(_))) => self.calls.is_suspect.store(false, Ordering::Relaxed),
                // It may only be busy with a call that someone still wants.
                Err(_) if !self.calls.open.lock().is_empty() => {}
                _ => return false,
            }
        }
        !self.peer.is_transport_closed()
    }

    /// All pages of a list.
    pub(super) async fn list(&self, method: &str, field: &str, patience: Duration) -> Result<Vec<Value>, Failure> {
        let (mut all, mut params, mut bytes, deadline) = (Vec::new(), json!({}), 0, Instant::now() + patience);
        for _ in 0..MAX_PAGES {
            let left = if all.is_empty() { patience } else { deadline.saturating_duration_since(Instant::now()) };
            let mut page: Map<_, _> = self.request((method, params, None), left, &Nobody).await?;
            let entries = page.remove(field).unwrap_or_default();
            let weigh = move || Ok((entries.to_string().len(), serde_json::from_value::<Vec<Value>>(entries)?));
            let (weight, entries) = self.decode(weigh).await?;
            bytes += weight;
            all.extend(entries);
            params = match page.get("nextCursor").and_then(Value::as_str) {
                _ if bytes > MAX_MESSAGE_BYTES => break,
                Some(cursor) if !cursor.is_empty() => json!({"cursor": cursor}),
                _ => return Ok(all),
            };
        }
        let mebibytes = MAX_MESSAGE_BYTES >> 20;
        Err(Failure::new(&self.link, format!("lists more than {MAX_PAGES} pages or {mebibytes} MiB of {field}")))
    }

    async fn request<T: DeserializeOwned + Send + 'static>(
        &self,
        (method, params, meta): (&str, Value, Option<Map<String, Value>>),
        patience: Duration,
        caller: &impl Caller,
    ) -> Result<T, Failure> {
        let request = ClientRequest::CustomRequest(CustomRequest::new(method, Some(params)));
        let mut options = PeerRequestOptions::no_options();
        options.meta = meta.and_then(|meta| serde_json::from_value(meta.into()).ok());
        let opening = self.calls.opening.lock().await;
        let handle = self.peer.send_request_with_option(request, options).await.map_err(|error| self.failed(&error))?;

        let ((progress, mut reports), (questions, mut asked)) =
            (mpsc::channel(1), mpsc::channel(MAX_WAITING_QUESTIONS));
        let (id, token) = (handle.id.clone(), handle.progress_token.clone());
        let open = Open { thread: caller.thread(), token, progress, questions, is_asking: false };
        self.calls.open.lock().insert(id.clone(), open);
        drop(opening);
        let mut pending = Pending(&self.calls, None);
        let response = &mut pending.1.insert(handle).rx;

        let relay_progress = async {
            while let Some(message) = reports.recv().await {
                caller.progress(message);
                sleep(PROGRESS_PACE).await;
            }
        };
        let relay_questions = async {
            while let Ok(Some(question)) = timeout(patience, asked.recv()).await {
                let (question, mut asker): Question = question;
                let answer = tokio::select! {
                    answer = caller.elicit(question) => Some(answer),
                    () = asker.closed() => None,
                };
                self.calls.open.lock().entry(id.clone()).and_modify(|call| call.is_asking = false);
                if let Some(answer) = answer {
                    let _ = asker.send(answer);
                }
            }
        };
        let response = tokio::select! {
            biased;
            () = pin!(relay_progress) => None,
            response = response => Some(response.unwrap_or(Err(ServiceError::TransportClosed))),
            () = pin!(relay_questions) => None,
        };
        let late = || Failure::cut_off(&self.link, format!("did not answer within {patience:?}"));
        let response = response.ok_or_else(late)?;
        pending.close();
        // A list is asked for at each start, so its error must not call for another.
        if method != LIST_TOOLS && response.as_ref().is_err_and(|error| self.may_be_forgotten(error)) {
            self.calls.is_suspect.store(true, Ordering::Relaxed);
        }
        let response = response.map_err(|error| self.failed(&error))?;
        self.decode(move || serde_json::from_value(json!(response))).await
    }

    /// A service that has restarted should say 404 to a session that it does not know. Many answer with an error instead.
    fn may_be_forgotten(&self, error: &ServiceError) -> bool {
        self.link.remote().is_some()
            && matches!(error, ServiceError::McpError(error) if error.code != ErrorCode::METHOD_NOT_FOUND)
    }

    fn failed(&self, error: &ServiceError) -> Failure {
        match error {
            ServiceError::TransportClosed if self.link.remote().is_none() => self.calls.broke.notify_one(),
            ServiceError::TransportClosed | ServiceError::TransportSend(_) => {
                self.calls.is_suspect.store(true, Ordering::Relaxed);
            }
            _ => {}
        }
        Failure::of_request(&self.link, error)
    }

    /// An answer may have megabytes, so `read` runs where it was parsed.
    pub(super) async fn decode<T: Send + 'static>(
        &self,
        read: impl FnOnce() -> serde_json::Result<T> + Send + 'static,
    ) -> Result<T, Failure> {
        let read = aside(async { read() }).await.and_then(|read| Ok(read?));
        read.map_err(|error| Failure::new(&self.link, format!("gave an answer that is not valid: {error}")))
    }
}

impl Pending<'_> {
    fn close(&mut self) -> Option<RequestHandle<RoleClient>> {
        self.1.take().inspect(|handle| drop(self.0.open.lock().remove(&handle.id)))
    }
}

impl Drop for Pending<'_> {
    fn drop(&mut self) {
        if let Some(handle) = self.close() {
            self.0.is_suspect.store(true, Ordering::Relaxed);
            tokio::spawn(timeout(GRACE, handle.cancel(None)));
        }
    }
}
