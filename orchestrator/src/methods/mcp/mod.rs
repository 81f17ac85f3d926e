//! `mcpServer/*`, `mcpServerStatus/list` and `config/mcpServer/reload`.

mod login;
mod status;

use std::sync::Arc;

pub use login::McpLogins;
pub(super) use login::{login, logout};
use rookery_actors::{FIRST_TURN_PATIENCE, McpServer};
use rookery_config::Config;
use rookery_domain::ThreadId;
use rookery_protocol::{
    Elicitation, Empty, McpElicitationParams, McpElicitationResponse, McpReloadParams, McpResourceReadParams,
    McpToolCallParams, rpc,
};
use rookery_tools::mcp::{Caller, Failure};
use serde::Serialize;
pub(super) use status::list;
use tokio::time::{Instant, timeout_at};

use super::{Call, Handled, blocking};

/// How many of a connection's threads get their lists at a reload. The others' next turn asks for them.
const MAX_RELOADED_THREADS: usize = 16;

/// The servers of a thread, or else those of a new thread where the client was started.
struct Scope {
    config: Arc<Config>,
    settings: Arc<rookery_domain::Settings>,
    thread: Option<ThreadId>,
}

impl Scope {
    async fn of(call: &Call, thread: Option<ThreadId>) -> Result<Self, rpc::Error> {
        let config = call.session.config(thread.and_then(|thread| call.session.thread_config(thread)).as_ref())?;
        let (config, settings) = match thread {
            Some(thread) => {
                let log = call.agents().log(thread);
                let settings = call.agents().read(move || log.summary()).await?.settings;
                (config.for_thread(&settings), settings)
            }
            None => {
                let folder = call.session.resolve("".as_ref());
                (config.in_folder(&folder), config.settings(folder).into())
            }
        };
        Ok(Self { config: config.map_err(rpc::Error::invalid)?, settings, thread })
    }

    fn server(&self, call: &Call, name: &str) -> Result<McpServer, rpc::Error> {
        call.agents().mcp_server(&self.config, name, (&self.settings, self.thread)).map_err(rpc::Error::invalid)
    }
}

/// The client acts for the user here, so nothing is approved and nothing is logged.
pub(super) async fn call_tool(call: Call, params: McpToolCallParams) -> Handled {
    let McpToolCallParams { thread_id, server: name, tool, arguments, meta } = params;
    let server = Scope::of(&call, Some(thread_id)).await?.server(&call, &name)?;
    if !server.terms.allows(&tool) {
        return Err(rpc::Error::invalid(format!("the settings of `{name:.100}` do not allow the tool `{tool:.100}`")));
    }
    let (request, caller) =
        ((&*tool, arguments.unwrap_or_default().into(), meta), Direct { call: &call, thread_id, name });
    answer(&call, async { server.lease().await?.call_tool(request, server.terms.tool_timeout, &caller).await }).await
}

pub(super) async fn read_resource(call: Call, params: McpResourceReadParams) -> Handled {
    let server = Scope::of(&call, params.thread_id).await?.server(&call, &params.server)?;
    answer(&call, async { server.lease().await?.read_resource(&params.uri, server.terms.tool_timeout).await }).await
}

/// Waits for the new lists as long as a first turn would, so that the next turn has them.
pub(super) async fn reload(call: Call, _: McpReloadParams) -> Handled {
    call.session.config(None)?;
    call.agents().reload_mcp_servers();
    let mut starting = Vec::new();
    for thread in call.peer.followed(None, MAX_RELOADED_THREADS) {
        // What is wrong with a thread's own settings is for its turn to report.
        let Ok(scope) = Scope::of(&call, Some(thread)).await else { continue };
        for entry in &scope.config.mcp_servers {
            if let Ok(server) = scope.server(&call, &entry.name)
                && server.prepare().await
            {
                starting.push(server);
            }
        }
    }
    let deadline = Instant::now() + FIRST_TURN_PATIENCE;
    for server in starting {
        let _ = timeout_at(deadline, server.ready()).await;
    }
    call.answer(&Empty {})
}

/// The request is cancelled if the client goes away.
async fn answer<T: Serialize + Send + 'static>(
    call: &Call,
    request: impl Future<Output = Result<T, Failure>>,
) -> Handled {
    let result = tokio::select! {
        result = request => result.map_err(rpc::Error::internal)?,
        () = call.session.closed() => return Ok(()),
    };
    call.session.wait_for_room(&call.reply).await;
    let reply = call.reply.clone();
    blocking(move || reply.send(&result)).await
}

/// A call outside any turn, whose questions go to the client that made it.
struct Direct<'a> {
    call: &'a Call,
    thread_id: ThreadId,
    name: String,
}

impl Caller for Direct<'_> {
    fn thread(&self) -> Option<ThreadId> {
        Some(self.thread_id)
    }

    async fn elicit(&self, elicitation: Elicitation) -> McpElicitationResponse {
        let params = McpElicitationParams {
            thread_id: self.thread_id,
            turn_id: None,
            server_name: self.name.clone(),
            elicitation,
        };
        let result = self.call.session.questions.ask(Elicitation::METHOD, &params).await;
        result.and_then(|result| serde_json::from_str(result.get()).ok()).unwrap_or_default()
    }
}
