//! Scripts: what the model is to answer, one response a step.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::json;

const MARKER: &str = "SCRIPTED ";

/// One response of the model.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Step {
    pub(crate) actions: Vec<Action>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) thinking: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) chunks: Option<usize>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) gap: Option<Duration>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) repeats_after: Option<Duration>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) gate: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) faults: Vec<Fault>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Action {
    Say(String),
    Call { name: String, arguments: String },
    Patch(String),
    Search(String),
}

/// A way for an attempt to fail.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Fault {
    Status(u16),
    RetryAfter(u16, Duration),
    /// Drops the connection after the first text delta, or before the calls if there is no text.
    Cut,
    /// Streams an event that is not JSON.
    Garbage,
    /// Never answers.
    Silence,
}

/// A user message that carries its own script.
pub fn script(steps: &[Step]) -> String {
    format!("{MARKER}{}", json!(steps))
}

/// The script in a message, which may have other text around it.
pub(crate) fn script_in(message: &str) -> Option<Vec<Step>> {
    message.match_indices(MARKER).find_map(|(at, _)| {
        Vec::deserialize(&mut serde_json::Deserializer::from_str(&message[at + MARKER.len()..])).ok()
    })
}

impl Step {
    fn of(action: Action) -> Self {
        let (thinking, chunks, gap, repeats_after, gate, faults) = Default::default();
        Self { actions: vec![action], thinking, chunks, gap, repeats_after, gate, faults }
    }

    pub fn say(text: impl Into<String>) -> Self {
        Self::of(Action::Say(text.into()))
    }

    pub fn sh(command: impl Into<String>) -> Self {
        Self::call("exec_command", &json!({ "cmd": command.into() }).to_string())
    }

    /// Asks to run a command outside the sandbox.
    pub fn escalated(command: impl Into<String>, justification: impl Into<String>) -> Self {
        let arguments = json!({
            "cmd": command.into(),
            "sandbox_permissions": "require_escalated",
            "justification": justification.into(),
        });
        Self::call("exec_command", &arguments.to_string())
    }

    pub fn patch(text: impl Into<String>) -> Self {
        Self::of(Action::Patch(text.into()))
    }

    /// Searches the web, as a provider does by itself. Only the Responses API has this.
    pub fn search(query: impl Into<String>) -> Self {
        Self::of(Action::Search(query.into()))
    }

    /// Calls a function tool. The arguments are sent as they are, valid or not.
    pub fn call(name: impl Into<String>, arguments: &str) -> Self {
        Self::of(Action::Call { name: name.into(), arguments: arguments.to_owned() })
    }

    /// The outputs of both steps, in one response. Where both set an option, this step's holds.
    pub fn and(mut self, other: Self) -> Self {
        self.actions.extend(other.actions);
        self.faults.extend(other.faults);
        Self {
            thinking: self.thinking.or(other.thinking),
            chunks: self.chunks.or(other.chunks),
            gap: self.gap.or(other.gap),
            repeats_after: self.repeats_after.or(other.repeats_after),
            gate: self.gate.or(other.gate),
            ..self
        }
    }

    /// Begins the response with sealed reasoning that has this summary.
    pub fn thinking(self, summary: impl Into<String>) -> Self {
        Self { thinking: Some(summary.into()), ..self }
    }

    /// Streams each text, summary and function's arguments in `count` deltas, or in one for each character if there
    /// are fewer.
    pub fn chunks(self, count: usize) -> Self {
        Self { chunks: Some(count), ..self }
    }

    /// Pauses after each text delta.
    pub fn gap(self, gap: Duration) -> Self {
        Self { gap: Some(gap), ..self }
    }

    /// Sends its first text delta again after each `gap`, for as long as the caller listens.
    pub fn endless(self, gap: Duration) -> Self {
        Self { repeats_after: Some(gap), ..self }
    }

    /// Waits for the gate to open, after the first text delta, or before the calls if there is no text.
    pub fn gated(self, name: impl Into<String>) -> Self {
        Self { gate: Some(name.into()), ..self }
    }

    /// Makes the first attempts at this step fail in these ways. Threads that play the same prompt share the count.
    pub fn failing(self, faults: impl IntoIterator<Item = Fault>) -> Self {
        Self { faults: faults.into_iter().collect(), ..self }
    }
}
