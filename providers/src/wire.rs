//! What differs between model APIs. Each API is a module that implements [`Wire`].

use std::ops::ControlFlow;

use bytes::Bytes;
use rookery_domain::{Entry, ToolSpec, WireApi};

use crate::{Call, Failure, Form, chat::Chat, items::Items, messages::Messages, responses::Responses, sse};

pub trait Wire: Sync {
    /// Follows the base URL.
    fn path(&self) -> &'static str;

    /// Whether all that one side says in a row must be one message.
    fn takes_turns(&self) -> bool;

    fn instructions(&self, text: &str) -> Vec<u8>;

    fn tools(&self, specs: &[ToolSpec], form: &Form) -> Vec<u8>;

    /// Elements of the history's JSON array, if any, for entries of one side. `is_last` if they end a request.
    fn encode(&self, entries: &[Entry], form: &Form, is_last: bool) -> Vec<u8>;

    /// A request's body: the transcript's own chunks, with the settings around them.
    fn body(&self, call: &Call<'_>, window: Option<u64>) -> Vec<Bytes>;

    fn decoder(&self, form: &Form) -> Box<dyn Decode>;
}

/// Reads the events of one response.
pub trait Decode: Send {
    /// Tells `items` what the event means, and breaks if it was the last.
    fn decode(&mut self, event: sse::Event<'_>, items: &mut Items) -> Result<ControlFlow<()>, Failure>;

    /// The body has ended in good order, though no event was the last.
    fn run_out(&mut self, _: &mut Items) -> Result<(), Failure> {
        Err(Failure::cut_short())
    }
}

pub fn of(api: WireApi) -> &'static dyn Wire {
    match api {
        WireApi::Responses => &Responses,
        WireApi::Chat => &Chat,
        WireApi::Messages => &Messages,
    }
}

/// Puts a body together. The options follow the history, so a change to them leaves its prefix as it was.
pub fn body(
    preamble: &[(&'static str, Option<&Bytes>)],
    list: &'static str,
    history: Vec<Bytes>,
    options: &impl serde::Serialize,
) -> Vec<Bytes> {
    let mut chunks = vec![Bytes::from("{")];
    for (key, value) in preamble {
        chunks.extend(value.iter().flat_map(|value| [Bytes::from(*key), Bytes::clone(value), ",".into()]));
    }
    chunks.push(list.into());
    chunks.extend(history);
    // The options are an object of their own, whose closing brace ends the body.
    chunks.push([b"],", &crate::json::to_json(options)[1..]].concat().into());
    chunks
}
