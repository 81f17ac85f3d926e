//! What differs between model APIs. Each API is a module that implements [`Wire`].

use std::ops::ControlFlow;

use bytes::Bytes;
use rookery_domain::{Entry, WireApi};

use crate::{Call, Failure, items::Items, responses::Responses, sse};

pub trait Wire: Sync {
    /// Follows the base URL.
    fn path(&self) -> &'static str;

    /// An entry as JSON for the model that `origin` names, or `None` if that model is not to see it.
    fn encode(&self, entry: &Entry, origin: &str) -> Option<Vec<u8>>;

    /// A request's body: the transcript's own chunks, with the settings around them.
    fn body(&self, call: &Call<'_>) -> Vec<Bytes>;

    fn decoder(&self, call: &Call<'_>) -> Box<dyn Decode>;
}

/// Reads the events of one response.
pub trait Decode: Send {
    /// Tells `items` what the event means, and breaks if it was the last.
    fn decode(&mut self, event: sse::Event<'_>, items: &mut Items) -> Result<ControlFlow<()>, Failure>;
}

pub fn of(api: WireApi) -> &'static dyn Wire {
    match api {
        WireApi::Responses => &Responses,
    }
}
