//! OpenAI's Responses API, used without server-side state.

mod decode;
mod entry;
mod event;
mod request;
mod roster;
#[cfg(test)]
mod tests;

use bytes::Bytes;
use rookery_domain::{Entry, ToolSpec};

use crate::{
    Call, Form,
    json::{elements, to_json},
    wire::{self, Decode, Wire},
};

pub struct Responses;

impl Wire for Responses {
    fn path(&self) -> &'static str {
        "responses"
    }

    fn takes_turns(&self) -> bool {
        false
    }

    fn instructions(&self, text: &str) -> Vec<u8> {
        to_json(&text)
    }

    fn tools(&self, specs: &[ToolSpec], form: &Form) -> Vec<u8> {
        to_json(&specs.iter().map(|spec| entry::tool(spec, form)).chain(entry::search_tool(form)).collect::<Vec<_>>())
    }

    fn encode(&self, entries: &[Entry], form: &Form, _: bool) -> Vec<u8> {
        elements(entries.iter().filter_map(|entry| entry::item(entry, form)))
    }

    fn body(&self, call: &Call<'_>, _: Option<u64>) -> Vec<Bytes> {
        let transcript = &call.transcript;
        let preamble = [(r#""instructions":"#, transcript.instructions()), (r#""tools":"#, transcript.tools())];
        wire::body(&preamble, r#""input":["#, transcript.history(), &request::Options::of(call))
    }

    fn decoder(&self, form: &Form) -> Box<dyn Decode> {
        Box::new(decode::Decoder::new(form.clone()))
    }
}
