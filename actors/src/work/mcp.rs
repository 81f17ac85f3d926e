//! A turn's work with MCP servers: borrowing their tools, and calling one.

use std::sync::Arc;

use rookery_config::Config;
use rookery_domain::{
    Attempt, ErrorKind, ItemId, LentCall, Outcome, Seq, Settings, ThreadId, TurnError, TurnId,
    machine::Input,
    mcp::{self, READ_RESOURCE},
};
use rookery_protocol::{
    Elicitation, McpElicitationParams, McpElicitationResponse, McpProgressNotification, McpToolCallResponse,
    McpToolCallResult, Notification, ServerRequest,
};
use rookery_tools::{
    images,
    mcp::{Caller, Failure, Session},
};
use serde_json::{Value, json};
use tokio::{
    sync::oneshot,
    time::{Duration, Instant},
};

use super::{Job, Parent, lent_at};
use crate::{activity::Writing, feed::Reach, loaded::Loaded, mcp::lend, services::blocking};

/// Comes before a turn's first model call.
pub struct Borrowing {
    pub attempt: Attempt,
    pub config: Arc<Config>,
    pub settings: Arc<Settings>,
    /// Where the log lists the tools that the thread has.
    pub earlier: Option<Seq>,
}

impl Job for Borrowing {
    async fn run(self, parent: &Parent) -> Input {
        let (Self { attempt, config, settings, earlier }, log) = (self, parent.loaded.log.clone());
        let news = async {
            let read = move || earlier.map(|seq| lent_at(&log.history()?, seq)).transpose();
            let earlier = parent.services.read(read).await.map_err(|error| error.to_string())?;
            let tools = lend(parent, &config, &settings, earlier.as_deref()).await?;
            Ok(Some(tools).filter(|tools| Some(tools) != earlier.as_ref()))
        };
        news.await.map_or_else(|cause| Self::failed(attempt, cause), |tools| Input::Borrowed { attempt, tools })
    }
}

impl Borrowing {
    pub fn failed(attempt: Attempt, message: String) -> Input {
        let error = TurnError { kind: ErrorKind::Other, message };
        Input::ModelFailed { attempt, partial: Vec::new(), error, retry_in: None }
    }
}

pub struct McpCall {
    pub turn: TurnId,
    pub item: ItemId,
    pub call: LentCall,
    pub config: Arc<Config>,
    pub settings: Arc<Settings>,
    /// The call is cancelled when its sender is dropped.
    pub stop: oneshot::Receiver<()>,
    pub writing: Option<Writing>,
}

impl Job for McpCall {
    async fn run(self, parent: &Parent) -> Input {
        Input::ToolDone { item: self.item, outcome: self.outcome(parent).await.unwrap_or_else(Outcome::Failed) }
    }
}

impl McpCall {
    async fn outcome(self, Parent { services, loaded, .. }: &Parent) -> Result<Outcome, String> {
        let Self { turn, item, call, config, settings, mut stop, writing: _writing } = self;
        let (name, start) = (call.server(), Instant::now());
        let server = services.mcp_server(&config, &name, (&settings, Some(loaded.id())))?;
        if call.address.group.is_some() && !server.terms.allows(&call.address.tool) {
            return Err(format!("the settings of the MCP server `{name:.100}` no longer allow this tool"));
        }
        let lease = tokio::select! {
            biased;
            _ = &mut stop => return Ok(Outcome::NotRun),
            lease = server.lease() => lease.map_err(|failure| failure.message)?,
        };
        let caller = InTurn { loaded, turn, item, server: name, may_ask: mcp::may_elicit(settings.approval) };
        let response = tokio::select! {
            biased;
            response = send(&lease, &call, server.terms.tool_timeout, &caller) => response.map_err(|it| it.message)?,
            _ = stop => return Ok(Outcome::Unknown),
        };
        let duration_ms = start.elapsed().as_millis() as u64;
        Ok(Outcome::Returned(blocking(move || images::admitted(mcp::returned(response, duration_ms))).await))
    }
}

async fn send(
    session: &Session,
    call: &LentCall,
    patience: Duration,
    caller: &InTurn<'_>,
) -> Result<McpToolCallResponse, Failure> {
    let (tool, arguments) = (call.address.tool.as_str(), call.parsed_arguments());
    let content: Vec<Value> = match &call.address.group {
        Some(_) => return session.call_tool((tool, arguments, None), patience, caller).await,
        None if tool == READ_RESOURCE => {
            let read = session.read_resource(arguments["uri"].as_str().unwrap_or_default(), patience).await?;
            let block = |resource: Value| match resource.get("text") {
                Some(text) => json!({"type": "text", "text": text}),
                None => json!({"type": "resource", "resource": resource}),
            };
            read.contents.into_iter().map(block).collect()
        }
        None => {
            let [resources, templates] = session.resources(patience).await?;
            vec![json!({"type": "text", "text": json!({"resources": resources, "templates": templates}).to_string()})]
        }
    };
    Ok(McpToolCallResponse { result: McpToolCallResult { content, ..<_>::default() }, is_error: None })
}

struct InTurn<'a> {
    loaded: &'a Loaded,
    turn: TurnId,
    item: ItemId,
    server: String,
    may_ask: bool,
}

impl Caller for InTurn<'_> {
    fn thread(&self) -> Option<ThreadId> {
        Some(self.loaded.id())
    }

    fn progress(&self, message: String) {
        let (thread_id, turn_id, item_id) = (self.loaded.id(), self.turn, self.item);
        let progress = McpProgressNotification { thread_id, turn_id, item_id, message };
        self.loaded.feed.lock().notify(&Notification::McpProgress(progress));
    }

    async fn elicit(&self, elicitation: Elicitation) -> McpElicitationResponse {
        if !self.may_ask {
            return McpElicitationResponse::default();
        }
        let (thread_id, turn_id, server_name) = (self.loaded.id(), Some(self.turn), self.server.clone());
        let request =
            ServerRequest::McpElicitation(McpElicitationParams { thread_id, turn_id, server_name, elicitation });
        let answer = self.loaded.feed.lock().consult(self.item, &request, Reach::Deciders);
        let result = answer.await.ok().and_then(Result::ok);
        result.and_then(|result| serde_json::from_str(result.get()).ok()).unwrap_or_default()
    }
}
