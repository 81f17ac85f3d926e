//! `server/status`: a look inside the host.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{ComparisonId, SandboxKind, ThreadId, TurnId};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ServerStatusParams {}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ServerStatusResponse {
    pub version: String,
    pub pid: u32,
    pub home: PathBuf,
    pub uptime_ms: u64,
    pub sandbox: SandboxKind,
    pub connections: Vec<ConnectionStatus>,
    pub store: StoreStatus,
    pub scheduler: SchedulerStatus,
    /// Restarts of threads since the host started.
    pub restarts: u64,
    pub threads: Vec<ThreadNode>,
    #[serde(default)]
    pub comparisons: Vec<ComparisonNode>,
    #[serde(default)]
    pub mcp_servers: Vec<crate::McpServerNode>,
    #[serde(default)]
    pub totals: Totals,
}

/// Since the host started.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Totals {
    pub completed_turns: u64,
    pub interrupted_turns: u64,
    pub failed_turns: u64,
    pub model_calls: u64,
    pub failed_model_calls: u64,
    pub tool_calls: u64,
    pub input_tokens: u64,
    pub output_tokens: u64,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ComparisonNode {
    pub comparison_id: ComparisonId,
    /// The variants that are being prepared, awaited or checked.
    pub variants_at_work: usize,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ConnectionStatus {
    pub client: String,
    pub threads: usize,
    /// What the client has not read yet.
    pub queued_bytes: usize,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct StoreStatus {
    pub disk_bytes: u64,
    /// Commits that wait for the log's writer.
    pub queued_commits: usize,
    pub commits: u64,
    pub syncs: u64,
    /// Why nothing can be written, while that is so.
    pub failure: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SchedulerStatus {
    pub running_turns: usize,
    pub providers: Vec<ProviderStatus>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ProviderStatus {
    pub provider: String,
    pub streaming: usize,
    /// Calls that wait to be let through.
    pub waiting: usize,
}

/// A loaded thread in the supervision tree.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ThreadNode {
    pub thread_id: ThreadId,
    pub health: ThreadHealth,
    pub restarts: u32,
    pub last_failure: Option<String>,
    pub turn_id: Option<TurnId>,
    pub subscribers: usize,
    pub queued_requests: usize,
    pub pending_approvals: usize,
    pub children: Vec<ChildKind>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum ThreadHealth {
    Starting,
    Running,
    Restarting,
    Quarantined,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum ChildKind {
    ModelCall,
    Command,
    Terminal,
    Patch,
    Checkpoint,
    Delegation,
    /// A call to the client or an MCP server, or any small step of a call.
    Tool,
}
