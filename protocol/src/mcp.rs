//! MCP servers. What a server says of itself, its tools and its results passes through as it came.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::{ItemId, ThreadId, ToolStatus, TurnId};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct McpToolCall {
    pub server: String,
    pub tool: String,
    /// Never `declined`, which this item lacks.
    pub status: ToolStatus,
    pub arguments: Value,
    pub read_only_hint: Option<bool>,
    pub result: Option<McpToolCallResult>,
    pub error: Option<McpToolCallError>,
    pub duration_ms: Option<u64>,
    pub app_context: Option<Value>,
    pub plugin_id: Option<String>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct McpToolCallResult {
    pub content: Vec<Value>,
    pub structured_content: Option<Value>,
    #[serde(rename = "_meta")]
    pub meta: Option<Value>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct McpToolCallError {
    pub message: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct McpProgressNotification {
    pub thread_id: ThreadId,
    pub turn_id: TurnId,
    pub item_id: ItemId,
    pub message: String,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct McpStatusListParams {
    pub cursor: Option<String>,
    pub limit: Option<u32>,
    pub detail: Option<McpStatusDetail>,
    pub server_name: Option<String>,
    pub thread_id: Option<ThreadId>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum McpStatusDetail {
    Full,
    /// Starts no server whose tools are known.
    ToolsAndAuthOnly,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct McpStatusListResponse {
    pub data: Vec<McpServerStatus>,
    pub next_cursor: Option<String>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct McpServerStatus {
    pub name: String,
    pub auth_status: McpAuthStatus,
    pub runtime_status: McpRuntimeStatus,
    pub server_info: Option<Value>,
    pub server_capabilities: Option<Value>,
    pub tools: BTreeMap<String, Value>,
    pub tools_error: Option<String>,
    pub resources: Vec<Value>,
    pub resource_templates: Vec<Value>,
    pub plugin_id: Option<String>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum McpAuthStatus {
    #[default]
    Unsupported,
    NotLoggedIn,
    BearerToken,
    OAuth,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum McpRuntimeStatus {
    #[default]
    NotStarted,
    Starting,
    Connected,
    AuthenticationRequired,
    Failed,
    Disabled,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct McpStartupNotification {
    pub thread_id: Option<ThreadId>,
    pub name: String,
    pub status: McpStartupState,
    pub error: Option<String>,
    pub failure_reason: Option<McpFailureReason>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum McpStartupState {
    Starting,
    Ready,
    Failed,
    Cancelled,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum McpFailureReason {
    ReauthenticationRequired,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct McpToolCallParams {
    pub thread_id: ThreadId,
    pub server: String,
    pub tool: String,
    pub arguments: Option<Map<String, Value>>,
    #[serde(rename = "_meta")]
    pub meta: Option<Map<String, Value>>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct McpToolCallResponse {
    #[serde(flatten)]
    pub result: McpToolCallResult,
    pub is_error: Option<bool>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct McpResourceReadParams {
    pub thread_id: Option<ThreadId>,
    pub server: String,
    pub uri: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct McpResourceReadResponse {
    pub contents: Vec<Value>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct McpReloadParams {}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct McpLoginParams {
    pub name: String,
    pub scopes: Option<Vec<String>>,
    pub thread_id: Option<ThreadId>,
    pub timeout_secs: Option<u32>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct McpLoginResponse {
    pub authorization_url: String,
    pub login_id: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct McpLoginCompletedNotification {
    pub name: String,
    pub thread_id: Option<ThreadId>,
    pub login_id: Option<String>,
    pub success: bool,
    pub error: Option<String>,
}

/// Rookery's own.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct McpLogoutParams {
    pub name: String,
    pub thread_id: Option<ThreadId>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct McpLogoutResponse {
    pub was_logged_in: bool,
}

/// A server's question to the user, or the approval of a call to it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct McpElicitationParams {
    pub thread_id: ThreadId,
    pub turn_id: Option<TurnId>,
    pub server_name: String,
    #[serde(flatten)]
    pub elicitation: Elicitation,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Elicitation {
    pub message: String,
    #[serde(flatten)]
    pub mode: ElicitationMode,
    #[serde(rename = "_meta")]
    pub meta: Option<Map<String, Value>>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "mode", rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum ElicitationMode {
    Form { requested_schema: Value },
    Url { url: String, elicitation_id: String },
}

impl Elicitation {
    pub const METHOD: &str = "mcpServer/elicitation/request";
    /// The key in `_meta` that marks an approval.
    pub const APPROVAL_KIND: &str = "codex_approval_kind";

    /// The arguments of the call, if this asks for its approval.
    pub fn call_to_approve(&self) -> Option<&Value> {
        self.meta.as_ref().filter(|meta| meta.contains_key(Self::APPROVAL_KIND))?.get("tool_params")
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct McpElicitationResponse {
    pub action: ElicitationAction,
    pub content: Option<Value>,
    #[serde(rename = "_meta")]
    pub meta: Option<Value>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum ElicitationAction {
    Accept,
    #[default]
    Decline,
    Cancel,
}

/// An MCP server in the supervision tree.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct McpServerNode {
    pub name: String,
    /// The one thread that it serves, unless it is shared.
    pub thread_id: Option<ThreadId>,
    pub status: McpRuntimeStatus,
    pub calls: usize,
    pub restarts: u32,
    pub last_failure: Option<String>,
}
