//! A thread's history in the form in which it is sent.

use std::{collections::VecDeque, sync::Arc};

use bytes::Bytes;
use parking_lot::Mutex;
use rookery_domain::{Entry, ToolSpec, WireApi};

use crate::wire;

/// Chunks are merged up to this size: few enough to write in a few calls, small enough that `push` copies little.
const CHUNK_BYTES: usize = 64 << 10;
const MAX_SHARED_PREAMBLES: usize = 16;

/// A thread's history, already encoded for one API and model.
///
/// It only grows, so each request starts with the bytes of the one before. Clones share their bytes.
#[derive(Clone)]
pub struct Transcript {
    api: WireApi,
    origin: Arc<str>,
    instructions: Option<Bytes>,
    tools: Option<Bytes>,
    specs: Arc<[ToolSpec]>,
    /// The elements of a JSON array, with their commas.
    history: Vec<Bytes>,
}

impl Transcript {
    /// `origin` is [`Settings::origin`](rookery_domain::Settings::origin) of the calls that will send it.
    pub fn new(api: WireApi, origin: String) -> Self {
        Self { api, origin: origin.into(), instructions: None, tools: None, specs: Arc::default(), history: Vec::new() }
    }

    pub fn push(&mut self, entry: &Entry) {
        let json = wire::of(self.api).encode(entry, &self.origin);
        match (entry, json) {
            (Entry::Instructions(_), json) => self.instructions = json.map(shared),
            (Entry::Tools(specs), json) => (self.tools, self.specs) = (json.map(shared), specs.clone()),
            (_, Some(json)) => self.append(&json),
            (_, None) => {}
        }
    }

    /// The bytes held.
    pub fn weight(&self) -> usize {
        self.instructions.iter().chain(&self.tools).chain(&self.history).map(Bytes::len).sum()
    }

    /// Absorbs the last chunks while they are not much larger than the new one, so that a byte is copied only a
    /// logarithmic number of times, and only that many chunks are short.
    fn append(&mut self, json: &[u8]) {
        let comma: &[u8] = if self.history.is_empty() { b"" } else { b"," };
        let (mut kept, mut size) = (self.history.len(), comma.len() + json.len());
        for chunk in self.history.iter().rev() {
            if chunk.len() > 2 * size || chunk.len() + size > CHUNK_BYTES {
                break;
            }
            (kept, size) = (kept - 1, size + chunk.len());
        }
        let mut merged = Vec::with_capacity(size);
        self.history.drain(kept..).for_each(|chunk| merged.extend_from_slice(&chunk));
        merged.extend_from_slice(comma);
        merged.extend_from_slice(json);
        self.history.push(merged.into());
    }

    pub(crate) fn instructions(&self) -> Option<&Bytes> {
        self.instructions.as_ref()
    }

    pub(crate) fn tools(&self) -> Option<&Bytes> {
        self.tools.as_ref()
    }

    pub(crate) fn specs(&self) -> &Arc<[ToolSpec]> {
        &self.specs
    }

    pub(crate) fn history(&self) -> &[Bytes] {
        &self.history
    }
}

/// Most threads have the same instructions and tools, and they are most of a young thread's transcript.
fn shared(json: Vec<u8>) -> Bytes {
    static RECENT: Mutex<VecDeque<Bytes>> = Mutex::new(VecDeque::new());
    let mut recent = RECENT.lock();
    let known = recent.iter().position(|known| *known == json).and_then(|at| recent.remove(at));
    let bytes = known.unwrap_or_else(|| json.into_boxed_slice().into());
    recent.truncate(MAX_SHARED_PREAMBLES - 1);
    recent.push_front(bytes.clone());
    bytes
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn many_entries_make_few_chunks_and_leave_clones_alone() {
        let mut transcript = Transcript::new(WireApi::Responses, "openai/gpt-5.5".to_owned());
        let mut push = |numbers: std::ops::Range<usize>| {
            numbers.for_each(|number| transcript.push(&Entry::Note(format!("note {number}").into())));
            transcript.clone()
        };
        let (early, late) = (push(0..5_000), push(5_000..12_000));
        let (early_bytes, late_bytes) = (early.history.concat(), late.history.concat());

        assert!(late_bytes.starts_with(&early_bytes) && late_bytes.len() > 1_000_000);
        assert_eq!(late.weight(), late_bytes.len());
        assert!(late.history.len() < 40, "{} chunks", late.history.len());
        assert_eq!(early.history[0].as_ptr(), late.history[0].as_ptr());
        let notes: Vec<serde_json::Value> = serde_json::from_slice(&[b"[", &early_bytes[..], b"]"].concat()).unwrap();
        assert_eq!(notes.len(), 5_000);
    }
}
