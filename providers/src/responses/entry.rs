//! Encodes the entries of a history.
//!
//! Items carry no ids: with `store: false` a server has nothing to look them up in.

use rookery_domain::{CallFormat, Entry, Json, Output, ToolCall, ToolSpec, UserContent, WebSearch};
use serde::Serialize;
use serde_json::value::RawValue;

use crate::{Form, tools};

/// `None` if the model is not to see it.
pub fn item<'a>(entry: &'a Entry, form: &Form) -> Option<Item<'a>> {
    Some(match entry {
        Entry::Instructions(_) | Entry::Tools(_) => return None,
        Entry::Note(text) => message("developer", [Part::InputText { text }], None)?,
        Entry::User(content) => message("user", content.iter().map(user_part), None)?,
        Entry::Output(Output::Message(said)) => {
            message("assistant", [Part::OutputText { text: &said.text }], said.phase.as_deref())?
        }
        Entry::Output(Output::Reasoning(reasoning)) => Item::Reasoning {
            encrypted_content: form.unseal(&reasoning.sealed)?,
            summary: reasoning.summary.iter().map(|text| Part::SummaryText { text }).collect(),
        },
        Entry::Output(Output::Search(search)) => {
            Item::WebSearchCall { status: "completed", action: serde_json::from_str(form.unseal_search(search)?).ok()? }
        }
        Entry::Output(Output::Call(ToolCall { call_id, name, format, input, .. })) => match format {
            CallFormat::Json => Item::FunctionCall { call_id, name, arguments: input },
            CallFormat::Freeform => Item::CustomToolCall { call_id, name, input },
        },
        Entry::Result { call_id, format: CallFormat::Freeform, output } if form.takes_custom_tools() => {
            Item::CustomToolCallOutput { call_id, output }
        }
        Entry::Result { call_id, output, .. } => Item::FunctionCallOutput { call_id, output },
    })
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

pub fn tool<'a>(spec: &'a ToolSpec, form: &Form) -> Tool<'a> {
    let ToolSpec { name, description, parameters } = spec;
    if parameters.is_none() && form.takes_custom_tools() {
        return Tool::Custom { name, description };
    }
    // Strict mode, the default, would make every optional argument required.
    Tool::Function { name, description, parameters: tools::parameters(spec), strict: false }
}

pub fn search_tool(form: &Form) -> Option<Tool<'static>> {
    match form.web_search {
        WebSearch::Off => None,
        WebSearch::Cached => Some(Tool::WebSearch { external_web_access: Some(false) }),
        WebSearch::Live => Some(Tool::WebSearch { external_web_access: None }),
    }
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Item<'a> {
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
    WebSearchCall {
        status: &'a str,
        action: &'a RawValue,
    },
    FunctionCall {
        call_id: &'a str,
        name: &'a str,
        arguments: &'a str,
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
pub enum Part<'a> {
    InputText { text: &'a str },
    InputImage { image_url: &'a str, detail: &'a str },
    OutputText { text: &'a str },
    SummaryText { text: &'a str },
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Tool<'a> {
    Function {
        name: &'a str,
        description: &'a str,
        parameters: Json,
        strict: bool,
    },
    Custom {
        name: &'a str,
        description: &'a str,
    },
    WebSearch {
        #[serde(skip_serializing_if = "Option::is_none")]
        external_web_access: Option<bool>,
    },
}
