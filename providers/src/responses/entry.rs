//! Encodes the entries of a history.
//!
//! Items carry no ids: with `store: false` a server has nothing to look them up in.

use std::borrow::Cow;

use rookery_domain::{CallFormat, Entry, Json, Output, ToolCall, ToolSpec, UserContent};
use serde::Serialize;
use serde_json::json;

use super::to_json;
use crate::models::Family;

pub fn encode(entry: &Entry, origin: &str) -> Option<Vec<u8>> {
    // Other models refuse `custom` tools, so they get each as a function of one string, which the decoder unwraps.
    let custom_tools = Family::of(origin) == Family::Current;
    let item = match entry {
        Entry::Instructions(text) => return (!text.is_empty()).then(|| to_json(text)),
        Entry::Tools(specs) => {
            let tools: Vec<Tool<'_>> = specs.iter().map(|spec| tool(spec, custom_tools)).collect();
            return (!tools.is_empty()).then(|| to_json(&tools));
        }
        Entry::Note(text) => message("developer", [Part::InputText { text }], None)?,
        Entry::User(content) => message("user", content.iter().map(user_part), None)?,
        Entry::Output(Output::Message(said)) => {
            message("assistant", [Part::OutputText { text: &said.text }], said.phase.as_deref())?
        }
        Entry::Output(Output::Reasoning(reasoning)) => Item::Reasoning {
            encrypted_content: &reasoning.sealed.as_ref().filter(|sealed| sealed.origin == origin)?.data,
            summary: reasoning.summary.iter().map(|text| Part::SummaryText { text }).collect(),
        },
        Entry::Output(Output::Call(ToolCall { call_id, name, format, input, .. })) => match format {
            CallFormat::Json => Item::FunctionCall { call_id, name, arguments: Cow::Borrowed(input) },
            CallFormat::Freeform if custom_tools => Item::CustomToolCall { call_id, name, input },
            CallFormat::Freeform => {
                Item::FunctionCall { call_id, name, arguments: json!({ "input": input }).to_string().into() }
            }
        },
        Entry::Result { call_id, format: CallFormat::Freeform, output } if custom_tools => {
            Item::CustomToolCallOutput { call_id, output }
        }
        Entry::Result { call_id, output, .. } => Item::FunctionCallOutput { call_id, output },
    };
    Some(to_json(&item))
}

/// `None` if it would be empty, which servers refuse.
fn message<'a>(role: &'a str, parts: impl IntoIterator<Item = Part<'a>>, phase: Option<&'a str>) -> Option<Item<'a>> {
    let is_empty = |part: &Part<'_>| matches!(part, Part::InputText { text: "" } | Part::OutputText { text: "" });
    let content: Vec<Part<'_>> = parts.into_iter().filter(|part| !is_empty(part)).collect();
    (!content.is_empty()).then_some(Item::Message { role, content, phase })
}

fn user_part(content: &UserContent) -> Part<'_> {
    match content {
        UserContent::Text(text) => Part::InputText { text },
        UserContent::Image { url, detail } => {
            Part::InputImage { image_url: url, detail: detail.as_deref().unwrap_or("auto") }
        }
    }
}

fn tool(spec: &ToolSpec, custom_tools: bool) -> Tool<'_> {
    let ToolSpec { name, description, parameters } = spec;
    let parameters = match parameters {
        Some(parameters) => parameters.clone(),
        None if custom_tools => return Tool::Custom { name, description },
        None => Json::from(&json!({
            "type": "object",
            "properties": {"input": {"type": "string", "description": "The tool's whole input, as plain text."}},
            "required": ["input"],
        })),
    };
    // Strict mode, the default, would make every optional argument required.
    Tool::Function { name, description, parameters, strict: false }
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Item<'a> {
    Message {
        role: &'a str,
        content: Vec<Part<'a>>,
        #[serde(skip_serializing_if = "Option::is_none")]
        phase: Option<&'a str>,
    },
    Reasoning {
        summary: Vec<Part<'a>>,
        encrypted_content: &'a str,
    },
    FunctionCall {
        call_id: &'a str,
        name: &'a str,
        arguments: Cow<'a, str>,
    },
    CustomToolCall {
        call_id: &'a str,
        name: &'a str,
        input: &'a str,
    },
    FunctionCallOutput {
        call_id: &'a str,
        output: &'a str,
    },
    CustomToolCallOutput {
        call_id: &'a str,
        output: &'a str,
    },
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Part<'a> {
    InputText { text: &'a str },
    InputImage { image_url: &'a str, detail: &'a str },
    OutputText { text: &'a str },
    SummaryText { text: &'a str },
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Tool<'a> {
    Function { name: &'a str, description: &'a str, parameters: Json, strict: bool },
    Custom { name: &'a str, description: &'a str },
}
