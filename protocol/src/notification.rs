//! What the server tells its clients unasked.
//!
//! A notification with a `seq` is durable: it was on disk before it was sent, and `afterSeq` sends it again.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    ComparisonResponse, ItemId, Thread, ThreadId, ThreadItem, ThreadStatus, ThreadTokenUsage, Turn, TurnError, TurnId,
    rpc::RequestId,
};

macro_rules! notifications {
    ($($method:literal => $variant:ident($params:ty),)*) => {
        #[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
        #[serde(tag = "method", content = "params")]
        pub enum Notification {
            $(#[serde(rename = $method)] $variant($params),)*
        }

        pub(crate) fn describe(catalog: &mut crate::bindings::Catalog) {
            $(catalog.notification::<$params>($method);)*
        }

        impl Notification {
            pub fn method(&self) -> &'static str {
                match self {
                    $(Self::$variant(_) => $method,)*
                }
            }
        }
    };
}

notifications! {
    "account/updated" => AccountUpdated(crate::AccountUpdatedNotification),
    "account/login/completed" => LoginCompleted(crate::LoginCompletedNotification),
    "thread/started" => ThreadStarted(Box<ThreadStartedNotification>),
    "board/changed" => BoardChanged(crate::BoardChangedNotification),
    "thread/status/changed" => ThreadStatusChanged(ThreadStatusNotification),
    "thread/name/updated" => ThreadNameUpdated(ThreadNameNotification),
    "thread/goal/updated" => GoalUpdated(crate::GoalNotification),
    "thread/goal/cleared" => GoalCleared(ThreadNotification),
    "thread/queue/changed" => QueueChanged(ThreadNotification),
    "thread/search/partial" => SearchPartial(crate::SearchPartialNotification),
    "thread/archived" => ThreadArchived(ThreadNotification),
    "thread/unarchived" => ThreadUnarchived(ThreadNotification),
    "thread/reverted" => ThreadReverted(ThreadNotification),
    "thread/deleted" => ThreadDeleted(ThreadNotification),
    "thread/settings/updated" => ThreadSettingsUpdated(Box<crate::ThreadSettingsNotification>),
    "thread/closed" => ThreadClosed(ThreadNotification),
    "thread/tokenUsage/updated" => TokenUsageUpdated(TokenUsageNotification),
    "turn/started" => TurnStarted(TurnNotification),
    "turn/completed" => TurnCompleted(TurnNotification),
    "turn/diff/updated" => TurnDiffUpdated(TurnDiffNotification),
    "turn/plan/updated" => TurnPlanUpdated(crate::TurnPlanNotification),
    "item/started" => ItemStarted(ItemStartedNotification),
    "item/completed" => ItemCompleted(ItemCompletedNotification),
    "item/agentMessage/delta" => AgentMessageDelta(DeltaNotification),
    "item/plan/delta" => PlanDelta(DeltaNotification),
    "item/reasoning/summaryPartAdded" => ReasoningSummaryPartAdded(SummaryPartNotification),
    "item/reasoning/summaryTextDelta" => ReasoningSummaryDelta(DeltaNotification),
    "item/reasoning/textDelta" => ReasoningTextDelta(DeltaNotification),
    "item/commandExecution/outputDelta" => CommandOutputDelta(DeltaNotification),
    "item/mcpToolCall/progress" => McpProgress(crate::McpProgressNotification),
    "mcpServer/startupStatus/updated" => McpStartup(crate::McpStartupNotification),
    "mcpServer/oauthLogin/completed" => McpLoginCompleted(crate::McpLoginCompletedNotification),
    "item/autoApprovalReview/started" => AutoReviewStarted(Box<crate::AutoReviewNotification>),
    "item/autoApprovalReview/completed" => AutoReviewCompleted(Box<crate::AutoReviewCompletedNotification>),
    "item/commandExecution/terminalInteraction" => TerminalInteraction(crate::TerminalInteractionNotification),
    "command/exec/outputDelta" => ExecOutput(crate::ExecOutputNotification),
    "serverRequest/resolved" => ServerRequestResolved(RequestResolvedNotification),
    "skills/changed" => SkillsChanged(crate::Empty),
    "fs/changed" => FsChanged(crate::FsChangedNotification),
    "fuzzyFileSearch/sessionUpdated" => FileSearchUpdated(crate::FileSearchUpdatedNotification),
    "fuzzyFileSearch/sessionCompleted" => FileSearchCompleted(crate::FileSearchCompletedNotification),
    "comparison/updated" => ComparisonUpdated(Box<ComparisonResponse>),
    "comparison/completed" => ComparisonCompleted(Box<ComparisonResponse>),
    "account/rateLimits/updated" => RateLimitsUpdated(Box<crate::RateLimitsResponse>),
    "error" => Error(ErrorNotification),
    "warning" => Warning(WarningNotification),
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ThreadStartedNotification {
    pub thread: Thread,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ThreadNotification {
    pub thread_id: ThreadId,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub seq: Option<u64>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ThreadStatusNotification {
    pub thread_id: ThreadId,
    pub status: ThreadStatus,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ThreadNameNotification {
    pub thread_id: ThreadId,
    pub thread_name: Option<String>,
    pub seq: u64,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct TokenUsageNotification {
    pub thread_id: ThreadId,
    pub turn_id: TurnId,
    pub token_usage: ThreadTokenUsage,
    pub seq: u64,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct TurnNotification {
    pub thread_id: ThreadId,
    pub turn: Turn,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub seq: Option<u64>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct TurnDiffNotification {
    pub thread_id: ThreadId,
    pub turn_id: TurnId,
    pub diff: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ItemStartedNotification {
    pub thread_id: ThreadId,
    pub turn_id: TurnId,
    pub item: ThreadItem,
    pub started_at_ms: u64,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ItemCompletedNotification {
    pub thread_id: ThreadId,
    pub turn_id: TurnId,
    pub item: ThreadItem,
    pub completed_at_ms: u64,
    pub seq: u64,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct DeltaNotification {
    pub thread_id: ThreadId,
    pub turn_id: TurnId,
    pub item_id: ItemId,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub summary_index: Option<u32>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub content_index: Option<u32>,
    /// Comes last, so that a queued line can take more text at its end.
    pub delta: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SummaryPartNotification {
    pub thread_id: ThreadId,
    pub turn_id: TurnId,
    pub item_id: ItemId,
    pub summary_index: u32,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RequestResolvedNotification {
    pub thread_id: ThreadId,
    pub request_id: RequestId,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ErrorNotification {
    pub thread_id: ThreadId,
    pub turn_id: TurnId,
    pub error: TurnError,
    pub will_retry: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub seq: Option<u64>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct WarningNotification {
    pub thread_id: Option<ThreadId>,
    pub message: String,
}
