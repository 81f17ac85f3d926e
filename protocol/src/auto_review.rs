//! A model's answer to an approval, in the user's place.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{ItemId, PermissionSet, ThreadId, TurnId};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct AutoReviewNotification {
    pub thread_id: ThreadId,
    pub turn_id: TurnId,
    pub review_id: String,
    pub target_item_id: Option<ItemId>,
    pub started_at_ms: u64,
    pub review: AutoReview,
    pub action: AutoReviewAction,
    pub seq: u64,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct AutoReviewCompletedNotification {
    #[serde(flatten)]
    pub about: AutoReviewNotification,
    pub completed_at_ms: u64,
    pub decision_source: AutoReviewSource,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum AutoReviewSource {
    Agent,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct AutoReview {
    pub status: AutoReviewStatus,
    pub risk_level: Option<RiskLevel>,
    pub user_authorization: Option<UserAuthorization>,
    pub rationale: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum AutoReviewStatus {
    InProgress,
    Approved,
    Denied,
    TimedOut,
    Aborted,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum RiskLevel {
    Low,
    Medium,
    High,
    Critical,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum UserAuthorization {
    Unknown,
    Low,
    Medium,
    High,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum AutoReviewAction {
    Command {
        source: ReviewedCommandSource,
        command: String,
        cwd: PathBuf,
    },
    ApplyPatch {
        cwd: PathBuf,
        files: Vec<PathBuf>,
    },
    McpToolCall {
        server: String,
        tool_name: String,
        tool_title: Option<String>,
        connector_id: Option<String>,
        connector_name: Option<String>,
    },
    RequestPermissions {
        reason: Option<String>,
        permissions: PermissionSet,
    },
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum ReviewedCommandSource {
    UnifiedExec,
}
