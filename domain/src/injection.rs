//! What an app writes into a model's history. No client is shown it.

use serde::{Deserialize, Serialize};

use crate::{AgentMessage, Part, Text, ToolCall};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Injection {
    Note(Text),
    User(Vec<Part>),
    Agent(AgentMessage),
    /// A call cannot be stored without its result.
    Exchange {
        call: ToolCall,
        result: Text,
    },
}

impl Injection {
    /// Whether it speaks as the model, so that no request may end with it.
    pub(crate) fn is_output(&self) -> bool {
        matches!(self, Self::Agent(_) | Self::Exchange { .. })
    }

    pub fn text_bytes(&self) -> usize {
        let bytes = |part: &Part| if let Part::Text { text, .. } = part { text.len() } else { 0 };
        match self {
            Self::Note(text) | Self::Agent(AgentMessage { text, .. }) => text.len(),
            Self::User(parts) => parts.iter().map(bytes).sum(),
            Self::Exchange { call, result } => call.input.len() + result.len(),
        }
    }
}
