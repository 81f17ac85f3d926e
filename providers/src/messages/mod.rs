//! Anthropic's Messages API.

mod decode;
mod entry;
mod request;
mod schema;
mod searches;

use bytes::Bytes;
pub use request::headers;
use rookery_domain::{Entry, ToolSpec};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::{
    Call, Form,
    json::{elements, to_json},
    wire::{self, Decode, Wire},
};

pub struct Messages;

/// What makes a block of thinking valid when it is sent back. It is stored as the reasoning's sealed data.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Seal {
    Signature(String),
    Redacted(String),
}

/// A search and its encrypted results, which go back as they came.
#[derive(Serialize, Deserialize)]
struct SearchSeal {
    id: String,
    input: Box<RawValue>,
    results: Box<RawValue>,
}

const SEARCH_TOOL: &str = "web_search";

impl Wire for Messages {
    fn path(&self) -> &'static str {
        "messages"
    }

    fn takes_turns(&self) -> bool {
        true
    }

    fn instructions(&self, text: &str) -> Vec<u8> {
        to_json(&entry::system(text))
    }

    fn tools(&self, specs: &[ToolSpec], form: &Form) -> Vec<u8> {
        to_json(&specs.iter().map(entry::tool).chain(entry::search_tool(specs, form)).collect::<Vec<_>>())
    }

    fn encode(&self, entries: &[Entry], form: &Form, is_last: bool) -> Vec<u8> {
        elements(entry::message(entries, form, is_last))
    }

    fn body(&self, call: &Call<'_>, window: Option<u64>) -> Vec<Bytes> {
        let transcript = &call.transcript;
        let preamble = [(r#""tools":"#, transcript.tools()), (r#""system":"#, transcript.instructions())];
        wire::body(&preamble, r#""messages":["#, transcript.history(), &request::Options::of(call, window))
    }

    fn decoder(&self, form: &Form) -> Box<dyn Decode> {
        Box::new(decode::Decoder::new(form.clone()))
    }
}
