//! An overview of all threads that stays live without loading or following any. An extension.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Thread, ThreadId, ThreadListParams, TokenUsageBreakdown, TurnPlanNotification, TurnStatus};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct BoardEntry {
    pub thread: Thread,
    pub archived: bool,
    /// Of its latest turn. One that is in progress while the thread is not active is parked.
    pub turn_status: Option<TurnStatus>,
    /// Approvals and questions that wait for an answer. Resume the thread to be asked them.
    pub pending_requests: usize,
    pub token_usage: Option<TokenUsageBreakdown>,
    /// Why its log cannot be read. The turn's status and the usage are then unknown.
    pub error: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct BoardListParams {
    #[serde(flatten)]
    pub query: ThreadListParams,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct BoardWatchParams {}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct BoardChangedNotification {
    pub entries: Vec<BoardEntry>,
    /// Threads that are gone.
    pub removed: Vec<ThreadId>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PlanGetParams {
    pub thread_id: ThreadId,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PlanGetResponse {
    /// The latest `turn/plan/updated`.
    pub plan: Option<TurnPlanNotification>,
}
