//! What a model is told of its thread's goal.

use std::sync::{Arc, LazyLock};

use serde_json::json;

use super::tools::{field, function};
use crate::{GET_GOAL, Goal, Text, ToolSpec, UPDATE_GOAL, wire};

pub const GOAL_CLEARED: &str = "This thread has no goal any more. Do only what the user asks from here on.";

pub const NO_GOAL: &str = "This thread has no goal.";

pub const GOAL_CHANGED: &str =
    "Nothing was recorded, since the user has changed the objective. Judge your work against the new one.";

pub fn goal_tools() -> Arc<[ToolSpec]> {
    static TOOLS: LazyLock<Arc<[ToolSpec]>> = LazyLock::new(|| {
        let verdict = json!({
            "status": {"type": "string", "enum": ["complete", "blocked"]},
            "reason": field("string", "One sentence for the user: how you checked it, or what you need."),
        });
        let read = "Reads the goal that the user has set for this thread: its objective, status and budget.";
        let update = "Ends the work on the goal. Say complete once you have checked that all of the objective is met, \
                      and blocked if you cannot go further without the user. Until then you are given turn after turn.";
        [function(GET_GOAL, read, json!({}), &[]), function(UPDATE_GOAL, update, verdict, &["status"])].into()
    });
    TOOLS.clone()
}

/// Opens a turn that the goal has started.
pub fn pursue(objective: &str, tokens_left: Option<u64>) -> Text {
    let budget = tokens_left.map(|left| format!(" Its budget has {left} tokens left.")).unwrap_or_default();
    let task = format!(
        "This turn began by itself, and the user may be away. Work on the goal that they set.{budget} See how things \
         stand, and take the next step. Call {UPDATE_GOAL} when all of it is done and checked, or when you are blocked."
    );
    with_objective(&task, objective).into()
}

pub fn with_objective(text: &str, objective: &str) -> String {
    format!("{text}\n\nThe objective:\n{objective}")
}

pub fn standing(goal: &Goal) -> String {
    let status = wire::name_of(goal.status).unwrap_or_default();
    let budget = goal.token_budget.map(|budget| format!(" of {budget}")).unwrap_or_default();
    format!("The goal is {status}. It has taken {}{budget} tokens, and {} s.", goal.tokens, goal.ms / 1000)
}
