//! A thread's history in the form in which it is sent.

use std::{borrow::Cow, mem, slice, sync::Arc};

use bytes::Bytes;
use rookery_domain::{Entry, Output, Recent, ToolSpec, UserContent};

use crate::{Form, portable::Adapter, refusal::Dispensable, wire};

/// Chunks are merged up to this size: few enough to write in a few calls, small enough that `push` copies little.
const CHUNK_BYTES: usize = 64 << 10;

/// A thread's history, already encoded for one API and model.
///
/// It only grows, so each request starts with the bytes of the one before. Clones share their bytes.
#[derive(Clone)]
pub struct Transcript {
    form: Form,
    instructions: Option<Bytes>,
    tools: Option<Bytes>,
    specs: Arc<[ToolSpec]>,
    /// The elements of a JSON array, with their commas.
    history: Vec<Bytes>,
    /// What the side that spoke last has said, where the next entry may have to join its message.
    open: Vec<Entry>,
    adapter: Adapter,
    size: Size,
}

/// Bytes, before any encoding.
#[derive(Clone, Copy, Default)]
struct Size {
    /// What every model is sure to read.
    text: usize,
    images: usize,
}

impl Transcript {
    pub fn new(form: Form) -> Self {
        let (specs, history, open, adapter, size) = Default::default();
        Self { form, instructions: None, tools: None, specs, history, open, adapter, size }
    }

    pub fn push(&mut self, entry: &Entry) {
        let wire = wire::of(self.form.api);
        match entry {
            Entry::Instructions(text) => {
                self.instructions = (!text.is_empty()).then(|| shared(wire.instructions(text)))
            }
            Entry::Tools(specs) => {
                self.tools = (!specs.is_empty()).then(|| shared(wire.tools(specs, &self.form)));
                self.specs = specs.clone();
            }
            _ => {
                let entry = self.adapter.adapt(entry, &self.form);
                self.size.add(&entry);
                if wire.takes_turns() {
                    self.join(entry);
                } else {
                    self.append(&wire.encode(slice::from_ref(&entry), &self.form, false));
                }
            }
        }
    }

    /// The bytes held.
    pub fn weight(&self) -> usize {
        let mut open = Size::default();
        self.open.iter().for_each(|entry| open.add(entry));
        let encoded = self.instructions.iter().chain(&self.tools).chain(&self.history).map(Bytes::len);
        encoded.sum::<usize>() + open.text + open.images
    }

    fn join(&mut self, entry: Cow<'_, Entry>) {
        if self.open.last().is_some_and(|last| is_output(last) != is_output(&entry)) {
            let closed = mem::take(&mut self.open);
            self.append(&wire::of(self.form.api).encode(&closed, &self.form, false));
        }
        self.open.push(entry.into_owned());
    }

    /// Absorbs the last chunks while they are not much larger than the new one, so that a byte is copied only a
    /// logarithmic number of times, and only that many chunks are short.
    fn append(&mut self, json: &[u8]) {
        if json.is_empty() {
            return;
        }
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

    pub(crate) fn form(&self) -> &Form {
        &self.form
    }

    pub(crate) fn text_bytes(&self) -> usize {
        self.instructions.as_ref().map_or(0, Bytes::len) + self.size.text
    }

    pub(crate) fn dispensable(&self) -> Arc<Dispensable> {
        self.adapter.dispensable.clone()
    }

    /// All of it, as a request's list.
    pub(crate) fn history(&self) -> Vec<Bytes> {
        let mut chunks = self.history.clone();
        let last = wire::of(self.form.api).encode(&self.open, &self.form, true);
        if !last.is_empty() {
            chunks.extend(chunks.first().map(|_| Bytes::from(",")));
            chunks.push(last.into());
        }
        chunks
    }
}

fn is_output(entry: &Entry) -> bool {
    matches!(entry, Entry::Output(_))
}

impl Size {
    fn add(&mut self, entry: &Entry) {
        match entry {
            Entry::Note(text) => self.text += text.len(),
            Entry::User(content) => content.iter().for_each(|part| match part {
                UserContent::Text(text) => self.text += text.len(),
                UserContent::Image { url, .. } => self.images += url.len(),
            }),
            Entry::Output(Output::Message(message)) => self.text += message.text.len(),
            Entry::Output(Output::Call(call)) => self.text += call.input.len(),
            Entry::Result { output, .. } => self.text += output.len(),
            Entry::Instructions(_) | Entry::Tools(_) | Entry::Output(Output::Reasoning(_) | Output::Search(_)) => {}
        }
    }
}

/// Most threads have the same instructions and tools, and they are most of a young thread's transcript.
fn shared(json: Vec<u8>) -> Bytes {
    static PREAMBLES: Recent<Bytes> = Recent::new();
    PREAMBLES.share(json.into_boxed_slice().into())
}

#[cfg(test)]
mod tests {
    use rookery_domain::{Dialect, WireApi};

    use super::*;

    #[test]
    fn many_entries_make_few_chunks_and_leave_clones_alone() {
        let mut transcript =
            Transcript::new(Form::new(WireApi::Responses, Dialect::OpenAi, "openai/gpt-5.5".to_owned()));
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
