//! What `rookery doctor` finds, in the shape that `--json` prints.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Finding {
    pub verdict: Verdict,
    pub message: String,
    /// What to do about it.
    pub fix: Option<String>,
}

/// From the best to the worst.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Verdict {
    Ok,
    Skipped,
    Warning,
    Fault,
}

impl Finding {
    pub fn ok(message: impl ToString) -> Self {
        Self { verdict: Verdict::Ok, message: message.to_string(), fix: None }
    }

    pub fn skipped(message: impl ToString) -> Self {
        Self { verdict: Verdict::Skipped, ..Self::ok(message) }
    }

    pub fn warning(message: impl ToString, fix: impl ToString) -> Self {
        Self { verdict: Verdict::Warning, message: message.to_string(), fix: Some(fix.to_string()) }
    }

    pub fn fault(message: impl ToString, fix: impl ToString) -> Self {
        Self { verdict: Verdict::Fault, ..Self::warning(message, fix) }
    }
}
