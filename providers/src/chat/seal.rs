//! What a server wants back of its model's reasoning. It is stored as the reasoning's sealed data.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

const MAX_LABELS: usize = 16;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Seal {
    /// The field in which the reasoning's text came, and goes back.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub field: Option<TextField>,
    /// OpenRouter's `reasoning_details`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub details: Vec<Map<String, Value>>,
    /// Gemini's `extra_content`, which holds a thought signature, by the position of its call.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub extras: Vec<(usize, Value)>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TextField {
    Reasoning,
    ReasoningContent,
}

impl Seal {
    /// A block comes in pieces, the last of which has the signature of them all.
    pub fn add_detail(&mut self, piece: Map<String, Value>) {
        let continues = |last: &&mut Map<String, Value>| {
            ["type", "index"].iter().all(|key| last.get(*key) == piece.get(*key))
                && !piece.contains_key("data")
                && last.get("signature").is_none_or(is_blank)
        };
        let Some(last) = self.details.last_mut().filter(continues) else { return self.details.push(piece) };
        for (key, value) in piece {
            let has_room = last.len() < MAX_LABELS;
            match (last.get_mut(&key), value) {
                (Some(Value::String(text)), Value::String(more)) if key == "text" || key == "summary" => {
                    text.push_str(&more);
                }
                (_, value) if is_blank(&value) => {}
                (None, _) if !has_room => {}
                (_, value) => drop(last.insert(key, value)),
            }
        }
    }
}

fn is_blank(value: &Value) -> bool {
    value.is_null() || value == ""
}
