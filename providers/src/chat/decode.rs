//! What each chunk of a stream means.
//!
//! Only `[DONE]` or the end of the body ends a response: usage follows the finish reason, and some proxies put a finish
//! reason in every chunk.

use std::{mem, ops::ControlFlow};

use rookery_domain::{CallFormat, ErrorKind, Usage};
use serde_json::{Map, Value, value::RawValue};

use super::{
    calls::{self, Draft},
    chunk::{Chunk, Delta, Part},
    seal::{Seal, TextField},
    think::{Split, Splitter},
};
use crate::{
    Failure, Form,
    items::{Description, Field, Handle, Items, Kind},
    json::{self, List, Str, parse},
    limits, sse, usage,
    wire::Decode,
};

pub struct Decoder {
    form: Form,
    reasoning: Option<Handle>,
    message: Option<Handle>,
    splitter: Splitter,
    seal: Seal,
    /// Whether the seal has grown since a reasoning item last took it.
    has_unsealed: bool,
    calls: Vec<Draft>,
    finish_reason: Option<String>,
    usage: Option<Usage>,
}

impl Decode for Decoder {
    fn decode(&mut self, event: sse::Event<'_>, items: &mut Items) -> Result<ControlFlow<()>, Failure> {
        match (event.name, event.data) {
            (b"error", error) => return Err(Failure::reported(error)),
            (b"ping" | b"keepalive", _) => return Ok(ControlFlow::Continue(())),
            (_, b"[DONE]") => return self.end(items).map(ControlFlow::Break),
            _ => {}
        }
        let chunk: Chunk<'_> = parse(json::text(event.data)?)?;
        if chunk.error.is_some() || (chunk.choices.is_none() && chunk.message.is_some()) {
            return Err(Failure::reported(event.data));
        }
        self.usage = chunk.usage.and_then(|counts| usage::openai(&json::small(counts))).or(self.usage);
        if let Some(choice) = chunk.choices.and_then(|choices| choices.0.into_iter().next()) {
            if let Some(error) = choice.error {
                return Err(Failure::reported(error.get().as_bytes()));
            }
            choice.delta.map_or(Ok(()), |delta| self.delta(delta, items))?;
            if let Some(reason) = choice.finish_reason.filter(|reason| !reason.is_empty()) {
                self.finish_reason = Some(reason.to_lowercase());
            }
        }
        Ok(ControlFlow::Continue(()))
    }

    fn run_out(&mut self, items: &mut Items) -> Result<(), Failure> {
        if self.finish_reason.is_some() { self.end(items) } else { Err(Failure::cut_short()) }
    }
}

impl Decoder {
    pub fn new(form: Form) -> Self {
        let (splitter, seal, calls, finish_reason, usage) = Default::default();
        Self { form, reasoning: None, message: None, splitter, seal, has_unsealed: false, calls, finish_reason, usage }
    }

    fn delta(&mut self, delta: Delta<'_>, items: &mut Items) -> Result<(), Failure> {
        // Servers that fill several of these fields put the same text in each.
        let fields = [(TextField::ReasoningContent, delta.reasoning_content), (TextField::Reasoning, delta.reasoning)];
        let thought = fields.into_iter().find_map(|(field, text)| Some((field, text.filter(|it| !it.is_empty())?)));
        if let Some((field, text)) = &thought {
            self.seal.field = Some(*field);
            self.think(text, items)?;
        }
        for detail in delta.reasoning_details.into_iter().flat_map(|details| details.0) {
            let Value::Object(detail) = json::opaque(detail, items)? else { continue };
            self.detail(detail, thought.is_none(), items)?;
        }
        delta.content.map_or(Ok(()), |content| self.content(content, items))?;
        self.say(delta.refusal.as_deref().unwrap_or_default(), items)?;
        delta.tool_calls.into_iter().flat_map(|list| list.0).try_for_each(|it| calls::add(&mut self.calls, it, items))
    }

    fn detail(&mut self, detail: Map<String, Value>, is_news: bool, items: &mut Items) -> Result<(), Failure> {
        for text in ["text", "summary"].iter().filter_map(|key| detail.get(*key)?.as_str()) {
            items.spend(text.len())?;
            self.think(if is_news { text } else { "" }, items)?;
        }
        self.seal.add_detail(detail);
        self.has_unsealed = true;
        if self.seal.details.len() > limits::ITEMS {
            return Err(Failure::nonsense(format_args!("over {} blocks of reasoning", limits::ITEMS)));
        }
        Ok(())
    }

    fn content(&mut self, content: &RawValue, items: &mut Items) -> Result<(), Failure> {
        if !content.get().starts_with('[') {
            return self.text(&parse::<Str<'_>>(content.get())?, items);
        }
        for Part { text, thinking } in parse::<List<Part>>(content.get())?.0 {
            let mut thoughts = thinking.into_iter().flat_map(|list| list.0).filter_map(|thought| thought.text);
            thoughts.try_for_each(|thought| self.think(&thought, items))?;
            self.text(&text.unwrap_or_default(), items)?;
        }
        Ok(())
    }

    fn text(&mut self, text: &str, items: &mut Items) -> Result<(), Failure> {
        if self.splitter.is_past_thought() {
            return self.say(text, items);
        }
        let split = self.splitter.push(text);
        self.take(split, items)
    }

    fn take(&mut self, split: Split, items: &mut Items) -> Result<(), Failure> {
        // A model that does not think still writes the tags, with blank lines between them.
        self.think(if self.reasoning.is_some() { &split.thought } else { split.thought.trim_start() }, items)?;
        self.say(&split.answer, items)
    }

    fn think(&mut self, text: &str, items: &mut Items) -> Result<(), Failure> {
        if text.is_empty() {
            return Ok(());
        }
        let handle = opened(&mut self.reasoning, Kind::Reasoning, items)?;
        items.extend(handle, Field::Content(0), text)
    }

    fn say(&mut self, text: &str, items: &mut Items) -> Result<(), Failure> {
        if text.is_empty() {
            return Ok(());
        }
        // Once the message has begun, further reasoning is one more item, which lasts to the end.
        if self.message.is_none() {
            self.close_reasoning(items)?;
            items.release()?;
        }
        let handle = opened(&mut self.message, Kind::Message, items)?;
        items.extend(handle, Field::Text, text)
    }

    fn close_reasoning(&mut self, items: &mut Items) -> Result<(), Failure> {
        if self.message.is_none() && !self.seal.details.is_empty() {
            opened(&mut self.reasoning, Kind::Reasoning, items)?;
        }
        let Some(handle) = self.reasoning.take() else { return Ok(()) };
        let data = serde_json::to_string(&self.seal).ok().filter(|_| self.seal != Seal::default());
        self.has_unsealed = false;
        items.close(handle, Description { sealed: data.map(|data| self.form.seal(&data)), ..Description::default() })
    }

    fn end(&mut self, items: &mut Items) -> Result<(), Failure> {
        let rest = self.splitter.finish();
        self.take(rest, items)?;
        match self.finish_reason.as_deref() {
            Some("length" | "max_tokens") => return Err(items.fit.out_of_tokens(self.usage)),
            Some(reason @ "model_length") => return Err(Failure::stopped(ErrorKind::ContextWindowExceeded, reason)),
            Some(reason) if reason.starts_with("content_filter") => {
                return Err(Failure::stopped(ErrorKind::BadRequest, reason));
            }
            Some(reason)
                if reason.contains("malformed")
                    || reason.contains("error")
                    || ["abort", "insufficient_system_resource"].contains(&reason) =>
            {
                return Err(Failure::stopped(ErrorKind::StreamCut, reason));
            }
            None if self.message.is_none() && self.calls.is_empty() => return Err(Failure::cut_short()),
            _ => {}
        }
        let mut calls = mem::take(&mut self.calls);
        self.seal.extras = calls.iter_mut().enumerate().filter_map(|(at, it)| Some((at, it.extra.take()?))).collect();
        if !self.seal.extras.is_empty() || (self.has_unsealed && !calls.is_empty()) {
            opened(&mut self.reasoning, Kind::Reasoning, items)?;
        }
        self.close_reasoning(items)?;
        for Draft { id, name, arguments, .. } in calls {
            let handle =
                items.open(Kind::Call(CallFormat::Json), Description { call_id: id, name, ..<_>::default() })?;
            items.extend(handle, Field::Text, if arguments.trim().is_empty() { "{}" } else { &arguments })?;
        }
        items.finish(&[], self.usage)
    }
}

fn opened(slot: &mut Option<Handle>, kind: Kind, items: &mut Items) -> Result<Handle, Failure> {
    let handle = slot.map_or_else(|| items.open(kind, Description::default()), Ok)?;
    Ok(*slot.insert(handle))
}
