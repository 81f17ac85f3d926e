//! What a model is told of sub-agents.

use serde_json::json;

use super::{
    head_and_tail,
    tools::{field, function},
};
use crate::{AgentReport, AgentStatus, CLOSE_AGENT, MERGE_AGENT, SEND_INPUT, SPAWN_AGENT, ToolSpec, WAIT_AGENT};

const REPORT_BYTES: usize = 32 << 10;

pub const FOR_SUB_AGENT: &str =
    "Another agent gave you this task, and reads only your last message. Put all that it needs there.";

pub(super) fn tools() -> [ToolSpec; 5] {
    let id = field("string", "The agent's id.");
    [
        function(
            SPAWN_AGENT,
            "Starts another agent on a task, and returns its id at once. It sees none of this conversation. Use it only \
             for large parts that can go on side by side, and get its result with wait_agent before you finish.",
            json!({
                "message": field("string", "The whole task."),
                "isolated": field("boolean", "Give it a copy of the files, for merge_agent. By default it shares yours."),
                "model": field("string", "By default, yours."),
            }),
            &["message"],
        ),
        function(
            SEND_INPUT,
            "Sends an agent a message. It steers an agent that is at work, and starts one that has finished.",
            json!({"id": id, "message": field("string", "The message.")}),
            &["id", "message"],
        ),
        function(
            WAIT_AGENT,
            "Waits until one of the agents has finished, and returns each result that you have not had yet.",
            json!({
                "ids": {"type": "array", "items": {"type": "string"}, "description": "By default, all open agents."},
                "timeout_ms": field("integer", "By default 600000, ten minutes."),
            }),
            &[],
        ),
        function(
            MERGE_AGENT,
            "Merges a finished isolated agent's changes into your folder: all of them or, on a conflict, none.",
            json!({"id": id}),
            &["id"],
        ),
        function(
            CLOSE_AGENT,
            "Stops an agent and frees its place. Merge its changes first.",
            json!({"id": id}),
            &["id"],
        ),
    ]
}

pub(super) fn reports(reports: &[AgentReport]) -> String {
    let describe = |AgentReport { agent, status, message, .. }: &AgentReport| {
        let status = match status {
            AgentStatus::Running => "is at work",
            AgentStatus::Completed => "has finished",
            AgentStatus::Interrupted => "was interrupted",
            AgentStatus::Failed => "has failed",
            AgentStatus::Closed => "is closed",
            AgentStatus::Missing => "no longer exists",
        };
        let message = message.as_ref().map(|message| format!("\n{}", head_and_tail(message, REPORT_BYTES)));
        format!("Agent {agent} {status}.{}", message.unwrap_or_default())
    };
    reports.iter().map(describe).collect::<Vec<_>>().join("\n\n")
}
