//! Calls to MCP servers, and their approvals.

use rookery_protocol::{
    ApprovalSubject, Elicitation, ElicitationAction, ElicitationMode, McpElicitationParams, McpElicitationResponse,
    McpToolCall, McpToolCallError, ServerRequest, ToolStatus,
};
use serde_json::json;

use crate::{LentCall, Outcome, mcp, policy::Answer, prompt};

pub(super) fn item(call: &LentCall, status: ToolStatus, outcome: Option<&Outcome>) -> Box<McpToolCall> {
    let returned = if let Some(Outcome::Returned(returned)) = outcome { Some(returned) } else { None };
    let error = outcome.filter(|_| returned.is_none()).map(|it| McpToolCallError { message: prompt::result(it, 0) });
    Box::new(McpToolCall {
        server: call.server(),
        tool: call.address.tool.clone(),
        status: if status == ToolStatus::Declined { ToolStatus::Failed } else { status },
        arguments: call.parsed_arguments(),
        read_only_hint: Some(call.read_only),
        result: returned.map(mcp::result),
        error,
        duration_ms: returned.map(|returned| returned.duration_ms),
        app_context: None,
        plugin_id: None,
    })
}

/// The protocol has no approval of its own for these. Clients know it as a form without fields, by its `_meta`.
pub(super) fn approval(subject: ApprovalSubject, call: &LentCall) -> ServerRequest {
    let (server_name, tool) = (call.server(), &call.address.tool);
    let meta = [
        (Elicitation::APPROVAL_KIND, json!("mcp_tool_call")),
        ("persist", json!("session")),
        ("tool_name", json!(tool)),
        ("tool_params", call.parsed_arguments()),
    ];
    ServerRequest::McpElicitation(McpElicitationParams {
        thread_id: subject.thread_id,
        turn_id: Some(subject.turn_id),
        server_name: server_name.clone(),
        elicitation: Elicitation {
            message: format!("May the agent call {tool:?} on the MCP server {server_name:?}?"),
            mode: ElicitationMode::Form { requested_schema: json!({"type": "object", "properties": {}}) },
            meta: Some(meta.into_iter().map(|(key, value)| (key.to_owned(), value)).collect()),
        },
    })
}

pub(super) fn answer(result: &str) -> Answer {
    let response: McpElicitationResponse = serde_json::from_str(result).unwrap_or_default();
    let persists = response.meta.is_some_and(|meta| meta["persist"] == "session" || meta["persist"] == "always");
    match response.action {
        ElicitationAction::Accept if persists => Answer::Always,
        ElicitationAction::Accept => Answer::Once,
        // For a form, cancelling only means that it was closed.
        ElicitationAction::Decline | ElicitationAction::Cancel => Answer::No,
    }
}
