//! `mcpServerStatus/list`.

use std::time::Duration;

use futures_util::future::join_all;
use rookery_actors::McpServer;
use rookery_config::McpEntry;
use rookery_protocol::{
    McpRuntimeStatus, McpServerStatus, McpStatusDetail, McpStatusListParams, McpStatusListResponse,
};
use rookery_tools::mcp::{Failure, Tool};
use serde_json::{Value, json};
use tokio::time::timeout;

use super::{Call, Handled, Scope, answer};

/// A slower server is reported as it stands.
const PATIENCE: Duration = Duration::from_secs(10);

pub async fn list(call: Call, params: McpStatusListParams) -> Handled {
    let McpStatusListParams { cursor, limit, detail, server_name, thread_id } = params;
    let scope = Scope::of(&call, thread_id).await?;
    let mut entries = scope.config.mcp_servers.iter().filter(|entry| {
        server_name.as_ref().is_none_or(|name| entry.name == *name)
            && cursor.as_ref().is_none_or(|it| entry.name >= *it)
    });
    let page = entries.by_ref().take(limit.map_or(usize::MAX, |limit| limit.max(1) as usize));
    let describing =
        join_all(page.map(|entry| describe(&call, &scope, entry, detail.unwrap_or(McpStatusDetail::Full))));
    let next_cursor = entries.next().map(|entry| entry.name.clone());
    answer(&call, async { Ok(McpStatusListResponse { data: describing.await, next_cursor }) }).await
}

async fn describe(call: &Call, scope: &Scope, entry: &McpEntry, detail: McpStatusDetail) -> McpServerStatus {
    let mut status = McpServerStatus { name: entry.name.clone(), ..<_>::default() };
    let server = match scope.server(call, &entry.name) {
        Ok(server) => server,
        Err(_) if !entry.enabled => return McpServerStatus { runtime_status: McpRuntimeStatus::Disabled, ..status },
        Err(error) => {
            return McpServerStatus {
                runtime_status: McpRuntimeStatus::Failed,
                tools_error: Some(error.message),
                ..status
            };
        }
    };
    match timeout(PATIENCE, ask(&server, detail)).await {
        Ok(Ok(found)) => [status.resources, status.resource_templates] = found,
        Ok(Err(failure)) => status.tools_error = Some(failure.message),
        Err(_) => status.tools_error = Some(format!("it has not answered within {PATIENCE:?}")),
    }
    if let Some(listing) = server.listing() {
        let allowed = listing.tools.iter().filter(|tool| server.terms.allows(&tool.spec.name));
        status.tools = allowed.map(|tool: &Tool| (tool.spec.name.clone(), json!(tool.definition))).collect();
        (status.server_info, status.server_capabilities) =
            (Some(listing.info.clone()), Some(listing.capabilities.clone()));
    }
    McpServerStatus { runtime_status: server.status(), auth_status: server.auth_status().await, ..status }
}

/// Learns its tools, and returns its resources and their templates if they are wanted.
async fn ask(server: &McpServer, detail: McpStatusDetail) -> Result<[Vec<Value>; 2], Failure> {
    if detail == McpStatusDetail::ToolsAndAuthOnly {
        if server.prepare().await {
            server.ready().await?;
        }
        return Ok(<_>::default());
    }
    let lease = server.lease().await?;
    if !server.listing().is_some_and(|listing| listing.has_resources()) {
        return Ok(<_>::default());
    }
    // Its tools are of use without them.
    Ok(lease.resources(PATIENCE).await.unwrap_or_default())
}
