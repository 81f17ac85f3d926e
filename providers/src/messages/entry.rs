//! Encodes a history.
//!
//! Two blocks carry a cache mark: the system prompt, which with the tools is shared between threads, and the last block
//! of the request, from which the next request reads on.

use rookery_domain::{Entry, Json, Output, Reasoning, Search, ToolSpec, UserContent, WebSearch};
use serde::Serialize;
use serde_json::value::RawValue;

use super::{SEARCH_TOOL, Seal, SearchSeal};
use crate::{Form, tools};

pub fn system(text: &str) -> [Marked<'_>; 1] {
    [Marked { block: Block::Text { text }, cache_control: Some(Ephemeral {}) }]
}

pub fn tool(spec: &ToolSpec) -> Tool<'_> {
    Tool::Function { name: &spec.name, description: &spec.description, input_schema: tools::parameters(spec) }
}

/// Its name is fixed, so it gives way to a client's tool of that name.
pub fn search_tool(specs: &[ToolSpec], form: &Form) -> Option<Tool<'static>> {
    let is_offered = form.web_search == WebSearch::Live && specs.iter().all(|spec| spec.name != SEARCH_TOOL);
    is_offered.then_some(Tool::Hosted { r#type: "web_search_20250305", name: SEARCH_TOOL })
}

/// One message for all that one side said in a row, so that every result is in the message after its call.
pub fn message<'a>(entries: &'a [Entry], form: &Form, is_last: bool) -> Option<Message<'a>> {
    let mut blocks = Vec::new();
    for entry in entries {
        match entry {
            Entry::Result { call_id, output, .. } => {
                blocks.push(Block::ToolResult { tool_use_id: call_id, content: output });
            }
            Entry::User(content) => blocks.extend(content.iter().map(user_block)),
            Entry::Output(Output::Message(said)) => blocks.push(Block::Text { text: &said.text }),
            Entry::Output(Output::Reasoning(reasoning)) => blocks.extend(thinking(reasoning, form)),
            Entry::Output(Output::Search(search)) => blocks.extend(searching(search, form).into_iter().flatten()),
            Entry::Output(Output::Call(call)) => {
                let input = serde_json::from_str(&call.input).unwrap_or(RawValue::NULL);
                blocks.push(Block::ToolUse { id: &call.call_id, name: &call.name, input });
            }
            Entry::Instructions(_) | Entry::Tools(_) | Entry::Note(_) => {}
        }
    }
    blocks.retain(|block| !matches!(block, Block::Text { text } if text.trim().is_empty()));
    let mut content: Vec<Marked<'_>> = blocks.into_iter().map(|block| Marked { block, cache_control: None }).collect();
    content.last_mut()?.cache_control = is_last.then_some(Ephemeral {});
    Some(Message { role: if matches!(entries.first()?, Entry::Output(_)) { "assistant" } else { "user" }, content })
}

fn user_block(content: &UserContent) -> Block<'_> {
    match content {
        UserContent::Text(text) => Block::Text { text },
        UserContent::Image { url, .. } => Block::Image {
            source: match url.strip_prefix("data:").and_then(|rest| rest.split_once(";base64,")) {
                Some((media_type, data)) => Source::Base64 { media_type, data },
                None => Source::Url { url },
            },
        },
    }
}

fn thinking<'a>(reasoning: &Reasoning, form: &Form) -> Option<Block<'a>> {
    Some(match serde_json::from_str(form.unseal(&reasoning.sealed)?).ok()? {
        Seal::Signature(signature) => Block::Thinking { thinking: reasoning.summary.concat(), signature },
        Seal::Redacted(data) => Block::RedactedThinking { data },
    })
}

fn searching<'a>(search: &Search, form: &Form) -> Option<[Block<'a>; 2]> {
    let SearchSeal { id, input, results } = serde_json::from_str(form.unseal_search(search)?).ok()?;
    Some([
        Block::ServerToolUse { id: id.clone(), name: SEARCH_TOOL, input },
        Block::WebSearchToolResult { tool_use_id: id, content: results },
    ])
}

#[derive(Serialize)]
pub struct Message<'a> {
    role: &'static str,
    content: Vec<Marked<'a>>,
}

#[derive(Serialize)]
pub struct Marked<'a> {
    #[serde(flatten)]
    block: Block<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    cache_control: Option<Ephemeral>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "ephemeral")]
struct Ephemeral {}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Block<'a> {
    Text { text: &'a str },
    Image { source: Source<'a> },
    Thinking { thinking: String, signature: String },
    RedactedThinking { data: String },
    ToolUse { id: &'a str, name: &'a str, input: &'a RawValue },
    ToolResult { tool_use_id: &'a str, content: &'a str },
    ServerToolUse { id: String, name: &'a str, input: Box<RawValue> },
    WebSearchToolResult { tool_use_id: String, content: Box<RawValue> },
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Source<'a> {
    Base64 { media_type: &'a str, data: &'a str },
    Url { url: &'a str },
}

#[derive(Serialize)]
#[serde(untagged)]
pub enum Tool<'a> {
    Function { name: &'a str, description: &'a str, input_schema: Json },
    Hosted { r#type: &'a str, name: &'a str },
}
