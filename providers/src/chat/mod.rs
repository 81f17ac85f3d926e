//! OpenAI's Chat Completions API, as its many imitations speak it.

mod calls;
mod chunk;
mod decode;
mod entry;
mod request;
mod seal;
mod think;

use bytes::Bytes;
use rookery_domain::{Entry, ToolSpec};

use crate::{
    Call, Form,
    json::{elements, to_json},
    wire::{self, Decode, Wire},
};

pub struct Chat;

impl Wire for Chat {
    fn path(&self) -> &'static str {
        "chat/completions"
    }

    fn takes_turns(&self) -> bool {
        true
    }

    fn instructions(&self, text: &str) -> Vec<u8> {
        to_json(&entry::Message::System { content: text })
    }

    fn tools(&self, specs: &[ToolSpec], _: &Form) -> Vec<u8> {
        to_json(&specs.iter().map(entry::tool).collect::<Vec<_>>())
    }

    fn encode(&self, entries: &[Entry], form: &Form, _: bool) -> Vec<u8> {
        elements(entry::messages(entries, form))
    }

    fn body(&self, call: &Call<'_>, _: Option<u64>) -> Vec<Bytes> {
        let mut transcript = call.transcript.clone();
        request::schema_in_words(call).iter().for_each(|note| transcript.push(note));
        let mut history = transcript.history();
        if let Some(system) = transcript.instructions() {
            let comma = history.first().map(|_| Bytes::from(","));
            history.splice(..0, [system.clone()].into_iter().chain(comma));
        }
        wire::body(&[(r#""tools":"#, transcript.tools())], r#""messages":["#, history, &request::options(call))
    }

    fn decoder(&self, form: &Form) -> Box<dyn Decode> {
        Box::new(decode::Decoder::new(form.clone()))
    }
}
