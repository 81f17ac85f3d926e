//! The items of one response. However a server words them, they leave here as well-formed events.

use std::{collections::VecDeque, sync::Arc};

use rookery_domain::{
    AgentMessage, CallFormat, Channel, ItemId, Output, Reasoning, Sealed, Search, Text, ToolCall, ToolSpec, Usage,
};

use crate::{Failure, StreamEvent, limits, tools, window::Fit};

/// OpenAI refuses longer call ids, and a history may move to it from any provider.
const CALL_ID_BYTES: usize = 64;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Message,
    Reasoning,
    Call(CallFormat),
    Search,
}

/// What a delta extends. Parts go by the server's numbers, which may be anything.
#[derive(Clone, Copy)]
pub enum Field {
    /// A message's text, a call's input, or what a search sought, as JSON.
    Text,
    Summary(u64),
    Content(u64),
}

/// What a server says of an item as a whole. What it leaves empty is taken from what it said before.
#[derive(Default)]
pub struct Description {
    pub text: String,
    pub phase: Option<String>,
    pub summary: Vec<String>,
    pub content: Vec<String>,
    pub sealed: Option<Sealed>,
    pub call_id: String,
    pub name: String,
}

/// Names an item within its response.
pub type Handle = usize;

#[derive(Default)]
pub struct Items {
    pub fit: Fit,
    tools: Arc<[ToolSpec]>,
    items: Vec<Item>,
    /// The items whose output is still to come, in the response's order.
    waiting: VecDeque<Handle>,
    events: VecDeque<StreamEvent>,
    call_ids: Vec<String>,
    bytes: usize,
}

struct Item {
    id: ItemId,
    kind: Kind,
    closed: bool,
    known: Description,
    /// The server's number for each of the parts in `known`.
    summary_numbers: Vec<u64>,
    content_numbers: Vec<u64>,
}

impl Items {
    pub fn new(tools: Arc<[ToolSpec]>, fit: Fit) -> Self {
        Self { fit, tools, ..Self::default() }
    }

    pub fn open(&mut self, kind: Kind, known: Description) -> Result<Handle, Failure> {
        let (handle, id) = (self.items.len(), ItemId::generate());
        if handle == limits::ITEMS {
            return Err(Failure::nonsense(format_args!("over {} items in one response", limits::ITEMS)));
        }
        // Text is left to the deltas and to the end, which would repeat it.
        let known = Description { phase: known.phase, call_id: known.call_id, name: known.name, ..Default::default() };
        self.spend(known.bytes())?;
        match kind {
            Kind::Message => self.events.push_back(StreamEvent::MessageStarted { id, phase: known.phase.clone() }),
            Kind::Reasoning => self.events.push_back(StreamEvent::ReasoningStarted { id }),
            Kind::Call(_) | Kind::Search => {}
        }
        self.items.push(Item { id, kind, closed: false, known, summary_numbers: vec![], content_numbers: vec![] });
        self.waiting.push_back(handle);
        Ok(handle)
    }

    pub fn is_open(&self, handle: Handle) -> bool {
        !self.items[handle].closed
    }

    pub fn extend(&mut self, handle: Handle, field: Field, text: &str) -> Result<(), Failure> {
        if text.is_empty() || !self.is_open(handle) {
            return Ok(());
        }
        self.spend(text.len())?;
        let Item { id, kind, known, summary_numbers, content_numbers, .. } = &mut self.items[handle];
        let channel = match field {
            Field::Text => {
                known.text.push_str(text);
                Channel::Message
            }
            Field::Summary(number) => {
                Channel::ReasoningSummary(extend_part(&mut known.summary, summary_numbers, number, text)?)
            }
            Field::Content(number) => {
                Channel::ReasoningContent(extend_part(&mut known.content, content_numbers, number, text)?)
            }
        };
        match self.events.back_mut() {
            _ if matches!(kind, Kind::Call(_) | Kind::Search) => {}
            Some(StreamEvent::Delta { id: last_id, channel: last, text: merged })
                if (*last_id, *last) == (*id, channel) =>
            {
                merged.push_str(text);
            }
            _ => self.events.push_back(StreamEvent::Delta { id: *id, channel, text: text.to_owned() }),
        }
        Ok(())
    }

    /// Takes the last word on an open item. Its output waits for [`release`](Self::release).
    pub fn close(&mut self, handle: Handle, last: Description) -> Result<(), Failure> {
        let item = &mut self.items[handle];
        let before = item.known.bytes();
        item.known.update(last);
        item.closed = true;
        let grown = item.known.bytes().saturating_sub(before);
        self.spend(grown)
    }

    /// Emits the outputs that no open item precedes.
    pub fn release(&mut self) -> Result<(), Failure> {
        while let Some(handle) = self.waiting.pop_front_if(|handle| self.items[*handle].closed) {
            self.emit(handle)?;
        }
        Ok(())
    }

    /// Ends the response. `order` is the server's last word on the order of the items that it lists.
    pub fn finish(&mut self, order: &[Handle], usage: Option<Usage>) -> Result<(), Failure> {
        self.fit.check_usage(usage)?;
        let mut listed = order.iter().filter(|handle| self.waiting.contains(handle));
        let place = |handle| if order.contains(handle) { listed.next() } else { Some(handle) };
        let outputs: Vec<Handle> = self.waiting.iter().filter_map(place).copied().collect();
        outputs.into_iter().try_for_each(|handle| self.emit(handle))?;
        self.events.push_back(StreamEvent::Finished(usage));
        Ok(())
    }

    pub fn next_event(&mut self) -> Option<StreamEvent> {
        self.events.pop_front()
    }

    pub fn is_idle(&self) -> bool {
        self.events.is_empty()
    }

    /// Whether the next event could still grow.
    pub fn has_only_a_delta(&self) -> bool {
        self.events.len() == 1 && matches!(self.events.front(), Some(StreamEvent::Delta { .. }))
    }

    fn emit(&mut self, handle: Handle) -> Result<(), Failure> {
        let item = &mut self.items[handle];
        let (id, known) = (item.id, std::mem::take(&mut item.known));
        let texts = |parts: Vec<String>| parts.into_iter().map(Text::from).collect();
        let output = match item.kind {
            Kind::Message => Output::Message(AgentMessage { id, text: known.text.into(), phase: known.phase }),
            Kind::Reasoning => Output::Reasoning(Reasoning {
                id,
                summary: texts(known.summary),
                content: texts(known.content),
                sealed: known.sealed,
            }),
            Kind::Search => {
                let sought = serde_json::from_str(&known.text).unwrap_or_default();
                Output::Search(Arc::new(Search { id, sought, sealed: known.sealed }))
            }
            Kind::Call(_) if known.name.is_empty() => return Err(Failure::nonsense("a tool call without a name")),
            Kind::Call(format) => {
                let call_id = self.unique_call_id(known.call_id, id);
                let is_freeform = |tool: &ToolSpec| tool.name == known.name && tool.parameters.is_none();
                let (format, input) = match format {
                    CallFormat::Json if self.tools.iter().any(is_freeform) => {
                        (CallFormat::Freeform, tools::unwrap(known.text))
                    }
                    _ => (format, known.text),
                };
                Output::Call(ToolCall { id, call_id, name: known.name, format, input: input.into() })
            }
        };
        self.events.push_back(StreamEvent::Output(output));
        Ok(())
    }

    fn unique_call_id(&mut self, given: String, item: ItemId) -> String {
        if given.is_empty() || given.len() > CALL_ID_BYTES || self.call_ids.contains(&given) {
            return format!("call_{:032x}", u128::from_be_bytes(*item.as_bytes()));
        }
        self.call_ids.push(given.clone());
        given
    }

    /// Counts bytes that are kept for this response.
    pub fn spend(&mut self, bytes: usize) -> Result<(), Failure> {
        self.bytes += bytes;
        if self.bytes > limits::OUTPUT_BYTES {
            return Err(Failure::nonsense(format_args!("over {} MiB of output", limits::OUTPUT_BYTES >> 20)));
        }
        Ok(())
    }
}

/// Returns the part's own index, which counts parts in the order they appeared.
fn extend_part(parts: &mut Vec<String>, numbers: &mut Vec<u64>, number: u64, text: &str) -> Result<u32, Failure> {
    let index = numbers.iter().rposition(|known| *known == number).unwrap_or(numbers.len());
    if index == limits::ITEMS {
        return Err(Failure::nonsense(format_args!("over {} parts in one item", limits::ITEMS)));
    }
    if index == numbers.len() {
        numbers.push(number);
        parts.push(String::new());
    }
    parts[index].push_str(text);
    Ok(index as u32)
}

impl Description {
    fn update(&mut self, last: Self) {
        for (old, new) in [(&mut self.text, last.text), (&mut self.call_id, last.call_id), (&mut self.name, last.name)]
        {
            if !new.is_empty() {
                *old = new;
            }
        }
        for (old, new) in [(&mut self.summary, last.summary), (&mut self.content, last.content)] {
            // With fewer parts, deltas that were sent would have no place in the output.
            if new.len() >= old.len() {
                *old = new;
            }
        }
        self.phase = last.phase.or(self.phase.take());
        self.sealed = last.sealed;
    }

    fn bytes(&self) -> usize {
        let texts = [&self.text, &self.call_id, &self.name].into_iter().chain(&self.phase);
        let sealed = self.sealed.as_ref().map_or(0, |sealed| sealed.data.len());
        texts.chain(&self.summary).chain(&self.content).map(String::len).sum::<usize>() + sealed
    }
}
