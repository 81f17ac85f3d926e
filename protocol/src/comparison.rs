//! `comparison/*`: several ways to do one task, each in an isolated fork, judged by a command.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{ComparisonId, ThreadId, TokenUsageBreakdown, UserInput};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Comparison {
    pub id: ComparisonId,
    /// The parent, which the variants are forks of.
    pub thread_id: ThreadId,
    pub status: ComparisonStatus,
    /// Unix time in seconds.
    pub created_at: u64,
    /// The start of the first variant's prompt.
    pub preview: String,
    pub check: Option<String>,
    /// Every label, best first.
    pub ranking: Vec<String>,
    pub variants: Vec<Variant>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum ComparisonStatus {
    /// Also while it is parked. Resuming its parent continues it.
    Running,
    Completed,
    Cancelled,
    Promoted,
    Discarded,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Variant {
    pub label: String,
    /// The thread exists once the variant is past `preparing`.
    pub thread_id: ThreadId,
    pub cwd: PathBuf,
    pub model: String,
    pub model_provider: String,
    pub effort: Option<String>,
    pub status: VariantStatus,
    /// Why it failed.
    pub error: Option<String>,
    pub check: Option<CheckResult>,
    pub diff_stat: DiffStat,
    /// Changing tests is how an agent games a check.
    pub changed_test_files: Vec<String>,
    /// What the user should know, such as that its folder lacks the project's ignored files.
    pub notes: Vec<String>,
    /// Its own, without the parent's.
    pub token_usage: TokenUsageBreakdown,
    /// How long its turns took, without the check.
    pub duration_ms: u64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum VariantStatus {
    Preparing,
    Running,
    Checking,
    /// Its turn completed. `check` says whether the result is any good.
    Completed,
    Failed,
    Interrupted,
    Cancelled,
    Promoted,
    Discarded,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct CheckResult {
    /// Never 0 after a timeout.
    pub exit_code: i32,
    pub output: String,
    pub duration_ms: u64,
    pub timed_out: bool,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct DiffStat {
    pub files: u64,
    pub insertions: u64,
    pub deletions: u64,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ComparisonStartParams {
    pub thread_id: ThreadId,
    pub variants: Vec<VariantParams>,
    /// A shell command that exits with 0 if a variant is good.
    pub check: Option<String>,
    pub check_timeout_ms: Option<u64>,
    /// For all variants together.
    pub budget: Option<crate::Budget>,
    pub idempotency_key: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct VariantParams {
    pub label: String,
    pub input: Vec<UserInput>,
    pub model: Option<String>,
    pub model_provider: Option<String>,
    pub effort: Option<String>,
}

/// The answer to most of these methods, and the params of `comparison/updated` and `comparison/completed`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ComparisonResponse {
    pub comparison: Comparison,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ComparisonReadParams {
    pub comparison_id: ComparisonId,
}

/// Newest first.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ComparisonListParams {
    pub thread_id: Option<ThreadId>,
    pub cursor: Option<String>,
    pub limit: Option<u32>,
}

pub type ComparisonsPage = crate::Page<Comparison>;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ComparisonCancelParams {
    pub comparison_id: ComparisonId,
}

/// Judges variants again as they are now, once their running turns have ended.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ComparisonCheckParams {
    pub comparison_id: ComparisonId,
    /// All, if absent.
    pub label: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ComparisonDiffParams {
    pub comparison_id: ComparisonId,
    pub label: String,
    /// In place of its work: what changed in its folder during the last check, and was put back.
    #[serde(default)]
    pub undone: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ComparisonDiffResponse {
    pub diff: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ComparisonPromoteParams {
    pub comparison_id: ComparisonId,
    pub label: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ComparisonPromoteResponse {
    pub comparison: Comparison,
    /// What changed in the parent's folder.
    pub files: Vec<PathBuf>,
}

/// Removes the variants' folders, and archives their threads.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ComparisonDiscardParams {
    pub comparison_id: ComparisonId,
    /// All, if absent.
    pub label: Option<String>,
}
