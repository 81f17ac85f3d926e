//! OpenAI's Responses API, used without server-side state.

mod decode;
mod entry;
mod event;
#[cfg(any(test, feature = "fuzzing"))]
pub mod playback;
mod request;
mod roster;
#[cfg(test)]
mod tests;

use bytes::Bytes;
use rookery_domain::Entry;

use crate::{
    Call,
    wire::{Decode, Wire},
};

pub struct Responses;

impl Wire for Responses {
    fn path(&self) -> &'static str {
        "responses"
    }

    fn encode(&self, entry: &Entry, origin: &str) -> Option<Vec<u8>> {
        entry::encode(entry, origin)
    }

    fn body(&self, call: &Call<'_>) -> Vec<Bytes> {
        request::body(call)
    }

    fn decoder(&self, call: &Call<'_>) -> Box<dyn Decode> {
        Box::new(decode::Decoder::new(call.settings.origin(), call.transcript.specs().clone()))
    }
}

fn to_json(value: &impl serde::Serialize) -> Vec<u8> {
    serde_json::to_vec(value).expect("strings, lists and structs serialise")
}
