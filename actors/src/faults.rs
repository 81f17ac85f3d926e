//! Panics on request, to test supervision. Only a debug build with the feature `faults` has them.

use rookery_domain::ThreadId;
use serde::Deserialize;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Place {
    /// A model call, after each delta.
    Model,
    Tool,
    /// A thread, as it takes the result of a model call or a tool.
    Thread,
    /// A thread, between committing such a result and telling of it.
    Committed,
    /// A thread or a comparison, between merging files and logging that it has.
    Merged,
}

#[cfg(all(feature = "faults", debug_assertions))]
static ARMED: parking_lot::Mutex<Vec<(ThreadId, Place)>> = parking_lot::Mutex::new(Vec::new());

/// Makes the thread panic when it next passes `place`.
#[cfg(all(feature = "faults", debug_assertions))]
pub fn arm(thread: ThreadId, place: Place) {
    ARMED.lock().push((thread, place));
}

pub(crate) fn pass(_thread: ThreadId, _place: Place) {
    #[cfg(all(feature = "faults", debug_assertions))]
    {
        let armed = ARMED.lock().extract_if(.., |armed| *armed == (_thread, _place)).next();
        assert!(armed.is_none(), "an injected fault at {_place:?}");
    }
}
