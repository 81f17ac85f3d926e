//! Threads, and the requests that make, open and change them.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::{
    ApprovalsReviewer, AskForApproval, SandboxMode, SandboxPolicy, ThreadId, Turn, TurnId, TurnsPage, TurnsPageOptions,
};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Thread {
    pub id: ThreadId,
    pub session_id: ThreadId,
    pub forked_from_id: Option<ThreadId>,
    /// The agent that spawned this one.
    pub parent_thread_id: Option<ThreadId>,
    pub name: Option<String>,
    /// The start of the first message.
    pub preview: String,
    pub ephemeral: bool,
    pub history_mode: HistoryMode,
    pub model: String,
    pub model_provider: String,
    pub reasoning_effort: Option<String>,
    /// Unix time in seconds.
    pub created_at: u64,
    pub updated_at: u64,
    pub recency_at: u64,
    pub status: ThreadStatus,
    pub cwd: PathBuf,
    pub cli_version: String,
    pub originator: Option<String>,
    pub source: SessionSource,
    pub thread_source: Option<String>,
    pub git_info: Option<crate::GitInfo>,
    pub daybreak_enabled: Option<bool>,
    #[serde(flatten)]
    pub unused: UnusedThreadFields,
    pub turns: Vec<Turn>,
    /// How far the log had come when this was read: a cursor for `afterSeq`. Lists leave it out.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub seq: Option<u64>,
}

/// Fields of Codex's that Rookery has no value for.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct UnusedThreadFields {
    path: Option<String>,
    project_id: Option<String>,
    agent_nickname: Option<String>,
    agent_role: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum HistoryMode {
    Paginated,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum SessionSource {
    Vscode,
    Exec,
    SubAgent(SubAgentSource),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum SubAgentSource {
    ThreadSpawn { parent_thread_id: ThreadId, depth: u32 },
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum ThreadStatus {
    NotLoaded,
    Idle,
    SystemError,
    Active { active_flags: Vec<ActiveFlag> },
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum ActiveFlag {
    WaitingOnApproval,
    WaitingOnUserInput,
}

/// Settings that `thread/start`, `thread/resume` and `thread/fork` all take.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ThreadOverrides {
    pub cwd: Option<PathBuf>,
    pub model: Option<String>,
    pub model_provider: Option<String>,
    pub service_tier: Option<String>,
    pub approval_policy: Option<AskForApproval>,
    pub approvals_reviewer: Option<ApprovalsReviewer>,
    pub sandbox: Option<SandboxMode>,
    /// A built-in permission profile, in place of `sandbox`.
    pub permissions: Option<String>,
    /// Writable like the cwd. They take the place of those that the thread had.
    pub runtime_workspace_roots: Option<Vec<PathBuf>>,
    pub base_instructions: Option<String>,
    pub developer_instructions: Option<String>,
    /// The client's own tools. They take the place of those that the thread had.
    pub dynamic_tools: Option<Vec<crate::DynamicToolSpec>>,
    /// Keys of `config.toml`, dotted or nested.
    pub config: Option<Map<String, Value>>,
    /// For the thread and its sub-agents together.
    pub budget: Option<crate::Budget>,
    #[serde(flatten)]
    pub unserved: Unserved,
}

/// Parameters of Codex's that Rookery does not serve. They are read so that a client is not silently misled.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Unserved {
    pub environments: Option<Vec<Value>>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ThreadStartParams {
    #[serde(flatten)]
    pub overrides: ThreadOverrides,
    pub ephemeral: Option<bool>,
    pub thread_source: Option<String>,
    /// A repeat of this key returns the thread that the first made.
    pub idempotency_key: Option<String>,
    /// What `thread/list` files the thread under. The default is `vscode`.
    pub source: Option<SessionSource>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ThreadResumeParams {
    pub thread_id: ThreadId,
    #[serde(flatten)]
    pub overrides: ThreadOverrides,
    pub exclude_turns: Option<bool>,
    pub initial_turns_page: Option<TurnsPageOptions>,
    /// Sends each durable notification after this one before going live.
    pub after_seq: Option<u64>,
    /// `false` leaves a parked turn parked.
    pub continue_turn: Option<bool>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ThreadForkParams {
    pub thread_id: ThreadId,
    #[serde(flatten)]
    pub overrides: ThreadOverrides,
    /// The last turn that the fork has.
    pub last_turn_id: Option<TurnId>,
    /// The first turn that the fork lacks.
    pub before_turn_id: Option<TurnId>,
    pub exclude_turns: Option<bool>,
    pub ephemeral: Option<bool>,
    pub thread_source: Option<String>,
    pub idempotency_key: Option<String>,
    pub workspace: Option<ForkWorkspace>,
    /// The fork gets the goal, which waits until a turn has been started there.
    pub defer_goal_continuation: Option<bool>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum ForkWorkspace {
    Shared,
    /// In a folder of its own, which the answer's `cwd` names.
    Isolated,
}

/// The answer to `thread/start`, `thread/resume` and `thread/fork`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ThreadOpenResponse {
    pub thread: Thread,
    pub model: String,
    pub model_provider: String,
    pub service_tier: Option<String>,
    pub reasoning_effort: Option<String>,
    pub cwd: PathBuf,
    pub runtime_workspace_roots: Vec<PathBuf>,
    pub instruction_sources: Vec<PathBuf>,
    pub approval_policy: AskForApproval,
    pub approvals_reviewer: ApprovalsReviewer,
    pub sandbox: SandboxPolicy,
    pub active_permission_profile: Option<Value>,
    pub collaboration_mode: Option<crate::CollaborationMode>,
    pub initial_turns_page: Option<TurnsPage>,
    #[serde(flatten)]
    pub cursors: BackwardsCursors,
}

/// Where to start paging back from a thread's end.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct BackwardsCursors {
    pub turns_backwards_cursor: Option<String>,
    pub items_backwards_cursor: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ThreadReadParams {
    pub thread_id: ThreadId,
    pub include_turns: Option<bool>,
}

/// The answer to `thread/read` and `thread/unarchive`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ThreadResponse {
    pub thread: Thread,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ThreadArchiveParams {
    pub thread_id: ThreadId,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ThreadUnarchiveParams {
    pub thread_id: ThreadId,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ThreadDeleteParams {
    pub thread_id: ThreadId,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ThreadRevertParams {
    pub thread_id: ThreadId,
    pub before_turn_id: TurnId,
    /// Also undoes what the reverted turns did to files.
    pub restore_files: Option<bool>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ThreadCompactParams {
    pub thread_id: ThreadId,
}

/// Puts back the files that the thread's last `restoreFiles` changed.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ThreadUndoRestoreParams {
    pub thread_id: ThreadId,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ThreadUndoRestoreResponse {
    pub files: Vec<PathBuf>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ThreadRevertResponse {
    pub thread: Thread,
    #[serde(flatten)]
    pub cursors: BackwardsCursors,
    /// What `restoreFiles` changed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub files: Option<Vec<PathBuf>>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ThreadUnsubscribeParams {
    pub thread_id: ThreadId,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ThreadUnsubscribeResponse {
    pub status: UnsubscribeStatus,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum UnsubscribeStatus {
    NotLoaded,
    NotSubscribed,
    Unsubscribed,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ThreadSetNameParams {
    pub thread_id: ThreadId,
    pub name: String,
}
