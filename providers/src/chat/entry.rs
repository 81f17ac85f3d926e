//! Encodes a history. Many chat templates demand that the user and the assistant take turns.

use rookery_domain::{Dialect, Entry, Json, Output, ToolSpec, UserContent};
use serde::Serialize;
use serde_json::{Map, Value, json};

use super::seal::{Seal, TextField};
use crate::{Form, tools};

const BETWEEN_TEXTS: &str = "\n\n";

/// For all that one side said in a row.
pub fn messages<'a>(entries: &'a [Entry], form: &Form) -> Vec<Message<'a>> {
    let (mut messages, mut content, mut outputs) = (Vec::new(), Vec::new(), Vec::new());
    for entry in entries {
        match entry {
            Entry::Result { call_id, output, .. } => {
                messages.push(Message::Tool { tool_call_id: call_id, content: output });
            }
            Entry::User(parts) => content.extend(parts),
            Entry::Output(output) => outputs.push(output),
            Entry::Instructions(_) | Entry::Tools(_) | Entry::Note(_) => {}
        }
    }
    if !content.is_empty() {
        // Mistral refuses a user's message right after a tool's.
        if !messages.is_empty() && form.is_mistral() {
            messages.push(Message::Assistant(Assistant { content: "Noted.".to_owned(), ..Assistant::default() }));
        }
        messages.push(Message::User { content: user_content(&content) });
    }
    messages.extend(assistant(&outputs, form).map(Message::Assistant));
    messages
}

/// Plain text where that will do, since not every server takes a list.
fn user_content<'a>(content: &[&'a UserContent]) -> Content<'a> {
    let text = |content: &&'a UserContent| match content {
        UserContent::Text(text) => Some(&**text),
        UserContent::Image { .. } => None,
    };
    let part = |content: &&'a UserContent| match content {
        UserContent::Text(text) => Part::Text { text },
        UserContent::Image { url, detail } => {
            let detail = detail.as_deref().filter(|detail| matches!(*detail, "low" | "high"));
            Part::ImageUrl { image_url: Image { url, detail } }
        }
    };
    match content.iter().map(text).collect::<Option<Vec<&str>>>() {
        Some(texts) => Content::Text(texts.join(BETWEEN_TEXTS)),
        None => Content::Parts(content.iter().map(part).collect()),
    }
}

fn assistant<'a>(outputs: &[&'a Output], form: &Form) -> Option<Assistant<'a>> {
    let (mut message, mut texts) = (Assistant::default(), Vec::new());
    let (mut seal, mut thought) = (Seal::default(), String::new());
    for output in outputs {
        match output {
            Output::Message(said) => texts.push(&*said.text),
            Output::Reasoning(reasoning) => {
                // Each seal of a response holds all that the one before it did.
                if let Some(own) = form.unseal(&reasoning.sealed).and_then(|data| serde_json::from_str(data).ok()) {
                    seal = own;
                    thought.extend(reasoning.content.iter().map(|text| &**text));
                }
            }
            Output::Search(_) => {}
            Output::Call(call) => message.tool_calls.push(Call {
                id: &call.call_id,
                function: Invocation { name: &call.name, arguments: &call.input },
                extra_content: None,
            }),
        }
    }
    message.content = texts.join(BETWEEN_TEXTS);
    match seal.field {
        _ if !seal.details.is_empty() => message.reasoning_details = seal.details,
        Some(TextField::Reasoning) => message.reasoning = Some(thought),
        Some(TextField::ReasoningContent) => message.reasoning_content = Some(thought),
        // DeepSeek wants the field on another model's messages too.
        None => message.reasoning_content = form.is_deepseek().then(String::new),
    }
    if seal.extras.is_empty() && form.dialect == Dialect::Gemini {
        // Google's stand-in for calls that another model made.
        seal.extras.push((0, json!({"google": {"thought_signature": "skip_thought_signature_validator"}})));
    }
    for (position, extra) in seal.extras {
        if let Some(call) = message.tool_calls.get_mut(position) {
            call.extra_content = Some(extra);
        }
    }
    (!message.content.is_empty() || !message.tool_calls.is_empty()).then_some(message)
}

pub fn tool(spec: &ToolSpec) -> Tool<'_> {
    let (name, description) = (&spec.name, &spec.description);
    Tool { function: Function { name, description, parameters: tools::parameters(spec) } }
}

#[derive(Serialize)]
#[serde(tag = "role", rename_all = "snake_case")]
pub enum Message<'a> {
    System { content: &'a str },
    User { content: Content<'a> },
    Assistant(Assistant<'a>),
    Tool { tool_call_id: &'a str, content: &'a str },
}

#[derive(Serialize)]
#[serde(untagged)]
pub enum Content<'a> {
    Text(String),
    Parts(Vec<Part<'a>>),
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Part<'a> {
    Text { text: &'a str },
    ImageUrl { image_url: Image<'a> },
}

#[derive(Serialize)]
pub struct Image<'a> {
    url: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    detail: Option<&'a str>,
}

#[derive(Default, Serialize)]
pub struct Assistant<'a> {
    /// Empty rather than null, which templates trip over.
    content: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    reasoning: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reasoning_content: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    reasoning_details: Vec<Map<String, Value>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tool_calls: Vec<Call<'a>>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "function")]
struct Call<'a> {
    id: &'a str,
    function: Invocation<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    extra_content: Option<Value>,
}

#[derive(Serialize)]
struct Invocation<'a> {
    name: &'a str,
    arguments: &'a str,
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "function")]
pub struct Tool<'a> {
    function: Function<'a>,
}

#[derive(Serialize)]
struct Function<'a> {
    name: &'a str,
    description: &'a str,
    parameters: Json,
}
