//! Plans, and the mode in which an agent only plans.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{ThreadId, TurnId};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct TurnPlanNotification {
    pub thread_id: ThreadId,
    pub turn_id: TurnId,
    pub explanation: Option<String>,
    pub plan: Vec<TurnPlanStep>,
    pub seq: u64,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct TurnPlanStep {
    pub step: String,
    pub status: TurnPlanStepStatus,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum TurnPlanStepStatus {
    Pending,
    InProgress,
    Completed,
}
