//! `rookery mcp-server`: agents and comparisons as tools, for any MCP client.

mod agent;
mod call;
mod caller;
mod comparing;

use std::{borrow::Cow, io};

use rmcp::{
    ErrorData, RoleServer, ServerHandler, ServiceExt,
    model::{
        CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation, InitializeResult,
        ListToolsResult, PaginatedRequestParams, ProtocolVersion, ServerCapabilities, Tool, ToolAnnotations,
    },
    service::{RequestContext, ServerInitializeError},
};
use rookery_protocol::{VERSION, rpc};
use schemars::JsonSchema;
use serde::{Serialize, de::DeserializeOwned};
use tokio::sync::Semaphore;
use tokio_util::{io::InspectReader, sync::CancellationToken};

use self::call::Call;
use crate::{
    CommandError,
    bridge::{self, BridgeError, Dialer, MAX_CONNECTIONS},
};

/// Serves until stdin ends.
pub fn serve(dialer: Dialer) -> Result<(), BridgeError> {
    let input_ended = CancellationToken::new();
    let server = Server {
        dialer,
        configs: <_>::default(),
        room: Semaphore::new(MAX_CONNECTIONS),
        input_ended: input_ended.clone(),
    };
    bridge::run(async {
        let input = InspectReader::new(tokio::io::stdin(), move |bytes| {
            if bytes.is_empty() {
                input_ended.cancel();
            }
        });
        match server.serve((input, tokio::io::stdout())).await {
            Ok(running) => running.waiting().await.map(drop).map_err(|cause| BridgeError::Stdio(cause.into())),
            Err(ServerInitializeError::ConnectionClosed(_)) => Ok(()),
            Err(cause) => Err(BridgeError::Stdio(io::Error::other(cause.to_string()))),
        }
    })
}

struct Server {
    dialer: Dialer,
    configs: agent::Configs,
    room: Semaphore,
    input_ended: CancellationToken,
}

/// A tool, by its arguments.
trait Arguments: DeserializeOwned + JsonSchema + 'static {
    const NAME: &str;
    const DESCRIPTION: &str;
    const ONLY_READS: bool = false;
    type Output: Serialize + JsonSchema + 'static;

    async fn run(self, call: Call<'_>) -> Result<Reply<Self::Output>, BridgeError>;
}

struct Reply<T> {
    /// For a client that does not read `output`.
    text: String,
    output: T,
    is_error: bool,
}

impl<T> Reply<T> {
    fn success(text: String, output: T) -> Self {
        Self { text, output, is_error: false }
    }
}

impl ServerHandler for Server {
    fn get_info(&self) -> InitializeResult {
        InitializeResult::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("rookery", VERSION).with_title("Rookery"))
    }

    /// Later versions forbid a server to ask anything while a call runs, which approvals need.
    fn supported_protocol_versions(&self) -> Cow<'static, [ProtocolVersion]> {
        ProtocolVersion::known_up_to(&ProtocolVersion::V_2025_11_25).into()
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        Ok(ListToolsResult::with_all_items(vec![
            tool::<agent::Start>(),
            tool::<agent::Continue>(),
            tool::<comparing::Compare>(),
            tool::<comparing::Diff>(),
            tool::<comparing::Promote>(),
            tool::<comparing::Discard>(),
        ]))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let call = Call::new(self, context);
        let outcome = match &*request.name {
            agent::Start::NAME => run::<agent::Start>(request, call).await,
            agent::Continue::NAME => run::<agent::Continue>(request, call).await,
            comparing::Compare::NAME => run::<comparing::Compare>(request, call).await,
            comparing::Diff::NAME => run::<comparing::Diff>(request, call).await,
            comparing::Promote::NAME => run::<comparing::Promote>(request, call).await,
            comparing::Discard::NAME => run::<comparing::Discard>(request, call).await,
            unknown => return Err(ErrorData::invalid_params(format!("there is no tool {unknown:?}"), None)),
        };
        // As a result, so that the calling model gets to read it.
        let failure = |error: BridgeError| CallToolResult::error(vec![ContentBlock::text(error.to_string())]);
        Ok(CallToolResponse::Complete(outcome.unwrap_or_else(failure)))
    }
}

fn tool<A: Arguments>() -> Tool {
    Tool::new(A::NAME, A::DESCRIPTION, serde_json::Map::new())
        .with_input_schema::<A>()
        .with_output_schema::<A::Output>()
        .with_annotations(ToolAnnotations::new().read_only(A::ONLY_READS))
}

async fn run<A: Arguments>(request: CallToolRequestParams, call: Call<'_>) -> Result<CallToolResult, BridgeError> {
    let usage = |message: String| CommandError::Usage(message);
    let _room = (call.server.room.try_acquire())
        .map_err(|_| usage(format!("{MAX_CONNECTIONS} calls are running already: try again when one has ended")))?;
    let raw = serde_json::value::to_raw_value(&request.arguments.unwrap_or_default());
    let raw = raw.map_err(|cause| usage(cause.to_string()))?;
    let arguments: A = rpc::parse_params(A::NAME, Some(&raw)).map_err(|error| usage(error.message))?;
    let Reply { text, output, is_error } = arguments.run(call).await?;
    let mut result = CallToolResult::success(vec![ContentBlock::text(text)]);
    (result.structured_content, result.is_error) = (Some(serde_json::json!(output)), Some(is_error));
    Ok(result)
}
