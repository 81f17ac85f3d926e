//! A server's result as pieces for the log and the model, and back again for clients.

use rookery_protocol::{McpToolCallResponse, McpToolCallResult};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{KEPT_OUTPUT_BYTES, Piece, Returned, prompt};

/// Where in a result some JSON stands that is neither text nor an image.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    Block,
    Structure,
    /// The content says the same, so the model is not told twice.
    RepeatedStructure,
    Meta,
}

impl Role {
    pub fn is_for_model(self) -> bool {
        matches!(self, Self::Block | Self::Structure)
    }
}

/// Its text is not bounded yet, and its images are not checked.
pub fn returned(McpToolCallResponse { result, is_error }: McpToolCallResponse, duration_ms: u64) -> Returned {
    let mut pieces: Vec<Piece> = result.content.iter().map(piece).collect();
    let structure = result.structured_content.map(|value| match is_repeat(&value, &pieces) {
        true => (Role::RepeatedStructure, value),
        false => (Role::Structure, value),
    });
    for (role, value) in structure.into_iter().chain(result.meta.map(|meta| (Role::Meta, meta))) {
        let json = value.to_string();
        if role.is_for_model() || json.len() <= KEPT_OUTPUT_BYTES {
            pieces.push(Piece::Data { role, json: json.into() });
        }
    }
    Returned { pieces, succeeded: is_error != Some(true), duration_ms }
}

pub fn result(returned: &Returned) -> McpToolCallResult {
    let mut result = McpToolCallResult::default();
    for piece in &returned.pieces {
        match piece {
            Piece::Text(text) => result.content.push(json!({"type": "text", "text": text})),
            Piece::Image(url) => {
                let (kind, data) = url.trim_start_matches("data:").split_once(";base64,").unwrap_or_default();
                result.content.push(json!({"type": "image", "mimeType": kind, "data": data}));
            }
            Piece::Data { role, json } => {
                let value = serde_json::from_str(json).ok();
                match role {
                    Role::Block => result.content.extend(value),
                    Role::Structure | Role::RepeatedStructure => result.structured_content = value,
                    Role::Meta => result.meta = value,
                }
            }
        }
    }
    result
}

fn piece(block: &Value) -> Piece {
    let holder = block.get("resource").unwrap_or(block);
    let kind = holder["mimeType"].as_str().unwrap_or("an unknown type");
    match (block["text"].as_str(), holder["data"].as_str().or(holder["blob"].as_str())) {
        (Some(text), _) => Piece::Text(text.into()),
        // The true type is read from the data later.
        (_, Some(data)) if block["type"] == "image" || kind.starts_with("image/") => {
            Piece::Image(format!("data:;base64,{data}").into())
        }
        (_, Some(_)) => Piece::Text(prompt::left_out(&format!("Data of {kind:.100}"), "it cannot be passed on")),
        (None, None) => Piece::Data { role: Role::Block, json: block.to_string().into() },
    }
}

/// Servers are to repeat their structured content as text, but many only sum it up there.
fn is_repeat(structure: &Value, pieces: &[Piece]) -> bool {
    let wrapped = structure.as_object().filter(|fields| fields.len() == 1).and_then(|fields| fields.values().next());
    pieces.iter().any(|piece| match piece {
        Piece::Text(text) => {
            wrapped.is_some_and(|only| *only == **text)
                || serde_json::from_str::<Value>(text).is_ok_and(|parsed| parsed == *structure)
        }
        Piece::Image(url) => url.split_once(',').is_some_and(|(_, data)| structure.to_string().contains(data)),
        Piece::Data { .. } => false,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(response: &Value) -> Returned {
        returned(serde_json::from_value(response.clone()).unwrap(), 0)
    }

    #[test]
    fn structured_content_is_shown_once() {
        let shown = |text: &str| {
            let returned = read(&json!({"content": [{"text": text}], "structuredContent": {"n": "7"}}));
            returned.texts().map(|text| text.to_string()).collect::<Vec<_>>()
        };
        assert_eq!(shown(r#"{"n": "7"}"#), [r#"{"n": "7"}"#]);
        assert_eq!(shown("7"), ["7"]);
        assert_eq!(shown("Found it."), ["Found it.", r#"{"n":"7"}"#]);
    }

    #[test]
    fn a_client_sees_what_the_server_sent_and_the_model_not_its_meta() {
        let content = json!([{"type": "text", "text": "7"}, {"type": "resource_link", "uri": "a://b", "name": "b"}]);
        let response = json!({"content": content, "structuredContent": {"n": 7}, "_meta": {"private": 1}});
        assert_eq!(json!(result(&read(&response))), response);
        assert!(read(&response).texts().all(|text| !text.contains("private")));
    }
}
