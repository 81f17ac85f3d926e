//! What a server sends unasked, and its way to the call that it concerns.

use std::{
    collections::HashMap,
    sync::{Arc, atomic::AtomicBool},
};

use parking_lot::Mutex;
use rmcp::{
    ClientHandler, ErrorData, RoleClient,
    model::{
        ClientConfig, ElicitRequestParams, ElicitResult, Implementation, ProgressNotificationParam, ProgressToken,
        ProtocolVersion, RequestId,
    },
    service::{InboundStreamOrigin, NotificationContext, RequestContext},
};
use rookery_domain::ThreadId;
use rookery_protocol::{Elicitation, ElicitationAction, McpElicitationResponse, VERSION};
use serde_json::json;
use tokio::sync::{Notify, mpsc, oneshot};

const MAX_PROGRESS_CHARS: usize = 1000;

/// Whom a request is made for.
pub trait Caller: Sync {
    /// Without one, it takes no questions.
    fn thread(&self) -> Option<ThreadId> {
        None
    }

    fn progress(&self, _message: String) {}

    fn elicit(&self, _question: Elicitation) -> impl Future<Output = McpElicitationResponse> + Send {
        async { McpElicitationResponse::default() }
    }
}

pub struct Nobody;

impl Caller for Nobody {}

#[derive(Default)]
pub struct Calls {
    pub open: Mutex<HashMap<RequestId, Open>>,
    /// Held from the sending of a request until it is in `open`, since news of it may come in between.
    pub opening: tokio::sync::Mutex<()>,
    pub tools_changed: Notify,
    /// A request found the connection closed.
    pub broke: Notify,
    /// A request was given up, and the server may still be stuck in it.
    pub is_suspect: AtomicBool,
}

pub struct Open {
    pub thread: Option<ThreadId>,
    pub token: ProgressToken,
    pub progress: mpsc::Sender<String>,
    pub questions: mpsc::Sender<Question>,
    /// One of its questions is open.
    pub is_asking: bool,
}

pub type Question = (Elicitation, oneshot::Sender<McpElicitationResponse>);

impl Calls {
    /// Over stdio a question does not say which call it belongs to. It is never shown in a thread by guess.
    fn ask(&self, origin: Option<&InboundStreamOrigin>, question: Question) -> Option<()> {
        let mut open = self.open.lock();
        let call = if let Some(InboundStreamOrigin::OutboundRequest(id)) = origin {
            open.get_mut(id)?
        } else {
            let all_ask = open.values().all(|call| call.is_asking || call.thread.is_none());
            let mut candidates = open.values_mut().filter(|call| call.thread.is_some() && call.is_asking == all_ask);
            candidates.next().filter(|first| candidates.all(|other| other.thread == first.thread))?
        };
        call.questions.try_send(question).ok()?;
        call.is_asking = true;
        Some(())
    }
}

pub struct Handler(pub Arc<Calls>);

impl ClientHandler for Handler {
    fn get_info(&self) -> ClientConfig {
        let capabilities = serde_json::from_value(json!({"elicitation": {"form": {}, "url": {}}}));
        ClientConfig::new(capabilities.unwrap_or_default(), Implementation::new("rookery", VERSION))
            .with_protocol_version(ProtocolVersion::LATEST_WITH_INITIALIZE)
    }

    async fn create_elicitation(
        &self,
        request: ElicitRequestParams,
        context: RequestContext<RoleClient>,
    ) -> Result<ElicitResult, ErrorData> {
        let invalid = |error: serde_json::Error| ErrorData::invalid_params(error.to_string(), None);
        let question: Elicitation = serde_json::from_value(json!(request)).map_err(invalid)?;
        let (asker, answer) = oneshot::channel();
        drop(self.0.opening.lock().await);
        // With a `_meta` of its own, a server could pass its question off as an approval.
        self.0.ask(context.extensions.get(), (Elicitation { meta: None, ..question }, asker));
        let answer = context.ct.run_until_cancelled(answer).await.and_then(Result::ok);
        let (action, content) = answer.map_or((ElicitationAction::Cancel, None), |it| (it.action, it.content));
        let content = content.filter(|_| action == ElicitationAction::Accept);
        serde_json::from_value(json!({"action": action, "content": content})).map_err(invalid)
    }

    async fn on_progress(&self, params: ProgressNotificationParam, _: NotificationContext<RoleClient>) {
        let message = match (params.message, params.total) {
            (Some(message), _) => format!("{message:.MAX_PROGRESS_CHARS$}"),
            (None, Some(total)) => format!("{} of {total}", params.progress),
            (None, None) => params.progress.to_string(),
        };
        drop(self.0.opening.lock().await);
        if let Some(call) = self.0.open.lock().values().find(|call| call.token == params.progress_token) {
            // A flood is thinned out.
            let _ = call.progress.try_send(message);
        }
    }

    async fn on_tool_list_changed(&self, _: NotificationContext<RoleClient>) {
        self.0.tools_changed.notify_one();
    }
}
