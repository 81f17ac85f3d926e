//! `debug/fault`: makes one of a thread's actors panic. Release builds lack it.

use rookery_actors::faults::{self, Place};
use rookery_domain::ThreadId;
use rookery_protocol::Empty;
use serde::Deserialize;

use super::Call;

pub const METHOD: &str = "debug/fault";

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Params {
    thread_id: ThreadId,
    /// One panic for each.
    places: Vec<Place>,
}

pub(super) fn arm(call: &Call, params: Params) {
    params.places.into_iter().for_each(|place| faults::arm(params.thread_id, place));
    call.reply.send(&Empty {});
}
