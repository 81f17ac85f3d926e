//! The three APIs. The model thinks in the terms of Responses, and the other two are translated on the way in and out.

use serde_json::Value;

use crate::{chat, messages};

#[derive(Clone, Copy)]
pub(crate) enum Api {
    Responses,
    Chat,
    Messages,
}

impl Api {
    pub fn at(path: &str) -> Option<Self> {
        let all = [("/responses", Self::Responses), ("/chat/completions", Self::Chat), ("/messages", Self::Messages)];
        all.into_iter().find_map(|(end, api)| path.ends_with(end).then_some(api))
    }

    /// A request's history as input items, unless a strict server of this API would refuse it.
    pub fn input(self, body: &Value) -> Result<std::borrow::Cow<'_, [Value]>, String> {
        let list = |key: &str| body[key].as_array().ok_or_else(|| format!("{key} is not a list"));
        Ok(match self {
            Self::Responses => list("input")?.into(),
            Self::Chat => chat::input(list("messages")?)?.into(),
            Self::Messages => messages::input(list("messages")?)?.into(),
        })
    }

    /// What this API sends where Responses sends `event`.
    pub fn render(self, event: &Value) -> String {
        let named = |event: &Value| format!("event: {}\ndata: {event}\n\n", event["type"].as_str().unwrap_or_default());
        match self {
            Self::Responses => named(event),
            Self::Chat => chat::chunks(event).iter().map(|chunk| format!("data: {chunk}\n\n")).collect(),
            Self::Messages => messages::events(event).iter().map(named).collect(),
        }
    }
}

/// What an event says of a call's input, as the arguments of a function.
pub(crate) fn arguments(event: &Value) -> Value {
    match event["type"] == "response.custom_tool_call_input.delta" {
        true => serde_json::json!({"input": event["delta"]}).to_string().into(),
        false => event["delta"].clone(),
    }
}
