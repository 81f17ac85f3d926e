//! What each event of a stream means.

use std::{mem, ops::ControlFlow};

use rookery_domain::{CallFormat, ErrorKind, WebSearch};
use serde::Deserialize;
use serde_json::{Map, Value, value::RawValue};

use super::{SEARCH_TOOL, Seal, searches::Searches};
use crate::{
    Failure, Form,
    items::{Description, Field, Handle, Items, Kind},
    json::{self, Str, parse},
    limits, sse, usage,
    wire::Decode,
};

pub struct Decoder {
    form: Form,
    open: Vec<Block>,
    counts: Map<String, Value>,
    stop_reason: Option<String>,
    searches: Searches,
}

struct Block {
    index: u64,
    handle: Handle,
    kind: Kind,
    seal: Option<Seal>,
    /// A call's input as its start gave it, which holds unless deltas follow.
    input: String,
}

#[derive(Deserialize)]
struct Event<'a> {
    #[serde(rename = "type", borrow)]
    kind: Option<Str<'a>>,
    index: Option<u64>,
    #[serde(borrow, alias = "content_block", alias = "delta")]
    message: Option<&'a RawValue>,
    #[serde(borrow)]
    usage: Option<&'a RawValue>,
    #[serde(borrow)]
    error: Option<&'a RawValue>,
}

/// A message, a block or a delta.
#[derive(Default, Deserialize)]
struct Content<'a> {
    #[serde(rename = "type", borrow)]
    kind: Option<Str<'a>>,
    #[serde(borrow)]
    text: Option<Str<'a>>,
    #[serde(borrow)]
    thinking: Option<Str<'a>>,
    #[serde(borrow)]
    partial_json: Option<Str<'a>>,
    signature: Option<String>,
    data: Option<String>,
    id: Option<String>,
    name: Option<String>,
    #[serde(borrow)]
    input: Option<&'a RawValue>,
    tool_use_id: Option<String>,
    #[serde(borrow)]
    content: Option<&'a RawValue>,
    stop_reason: Option<String>,
    #[serde(borrow)]
    usage: Option<&'a RawValue>,
}

impl Decode for Decoder {
    fn decode(&mut self, sse: sse::Event<'_>, items: &mut Items) -> Result<ControlFlow<()>, Failure> {
        match (sse.name, sse.data) {
            (b"error", error) => return Err(Failure::reported(error)),
            (b"ping", _) => return Ok(ControlFlow::Continue(())),
            (_, b"[DONE]") => return self.run_out(items).map(ControlFlow::Break),
            _ => {}
        }
        let event: Event<'_> = parse(json::text(sse.data)?)?;
        let content = || event.message.map_or_else(|| Ok(Content::default()), |raw| parse(raw.get()));
        let index = event.index.unwrap_or(0);
        match event.kind.as_deref().map_or(sse.name, str::as_bytes) {
            _ if event.error.is_some() => return Err(Failure::reported(sse.data)),
            b"message_start" => self.count(content()?.usage),
            b"content_block_start" => self.start(index, content()?, items)?,
            b"content_block_delta" => self.extend(index, content()?, items)?,
            b"content_block_stop" if self.may_go_on(index) => {}
            b"content_block_stop" => self.stop(index, items)?,
            b"message_delta" => {
                self.stop_reason = content()?.stop_reason.or(self.stop_reason.take());
                self.count(event.usage);
            }
            b"message_stop" => return self.end(items).map(ControlFlow::Break),
            _ => {}
        }
        Ok(ControlFlow::Continue(()))
    }

    fn run_out(&mut self, items: &mut Items) -> Result<(), Failure> {
        if self.stop_reason.is_some() { self.end(items) } else { Err(Failure::cut_short()) }
    }
}

impl Decoder {
    pub fn new(form: Form) -> Self {
        Self { form, open: Vec::new(), counts: Map::new(), stop_reason: None, searches: Searches::default() }
    }

    /// Each count is the total so far, and a later event need not repeat it.
    fn count(&mut self, usage: Option<&RawValue>) {
        let Some(Value::Object(counts)) = usage.map(json::small) else { return };
        for (name, count) in counts {
            let is_news = !self.counts.contains_key(&name) || !(count.is_null() || count == 0);
            if is_news && self.counts.len() < limits::ITEMS {
                self.counts.insert(name, count);
            }
        }
    }

    fn start(&mut self, index: u64, mut content: Content<'_>, items: &mut Items) -> Result<(), Failure> {
        let last = self.open.last().map(|block| block.index).filter(|last| self.may_go_on(*last));
        match (last, self.open.last_mut()) {
            (Some(_), Some(text)) if content.kind.as_deref() == Some("text") => text.index = index,
            _ => last.into_iter().chain([index]).try_for_each(|index| self.stop(index, items))?,
        }
        match content.kind.as_deref() {
            Some("server_tool_use") if content.name.as_deref() == Some(SEARCH_TOOL) => {
                self.searches.start(index, content.id.unwrap_or_default(), json::input(content.input)?, items)
            }
            Some("web_search_tool_result") => match content.tool_use_id.zip(content.content) {
                Some((id, results)) => self.searches.answer(&id, results, &self.form, items),
                None => Ok(()),
            },
            Some("tool_use") => {
                let [call_id, name] = [&mut content.id, &mut content.name].map(|it| it.take().unwrap_or_default());
                let known = Description { call_id, name, ..Description::default() };
                let input = Some(json::input(content.input)?).filter(|input| !input.is_empty());
                items.spend(input.as_ref().map_or(0, String::len))?;
                let block = self.add(index, Kind::Call(CallFormat::Json), known, items)?;
                block.input = input.unwrap_or_else(|| "{}".to_owned());
                Ok(())
            }
            Some("redacted_thinking") => {
                let data = content.data.unwrap_or_default();
                items.spend(data.len())?;
                self.add(index, Kind::Reasoning, Description::default(), items)?.seal = Some(Seal::Redacted(data));
                Ok(())
            }
            Some("text" | "thinking") => self.extend(index, content, items),
            _ => Ok(()),
        }
    }

    /// Where a model can search, each citation cuts its text into blocks, in the middle of sentences too.
    fn may_go_on(&self, index: u64) -> bool {
        let is_text = self.open.last().is_some_and(|block| (block.index, block.kind) == (index, Kind::Message));
        is_text && self.form.web_search != WebSearch::Off
    }

    /// Opens a text or a thought with its first content, since some servers send no start, and others empty blocks.
    fn extend(&mut self, index: u64, content: Content<'_>, items: &mut Items) -> Result<(), Failure> {
        let [text, thought, input] =
            [&content.text, &content.thinking, &content.partial_json].map(|it| it.as_deref().unwrap_or_default());
        let signature = content.signature.as_deref().unwrap_or_default();
        if !text.is_empty() {
            let handle = self.block(index, Kind::Message, items)?.handle;
            items.extend(handle, Field::Text, text)?;
        }
        if !thought.is_empty() || !signature.is_empty() {
            items.spend(signature.len())?;
            let block = self.block(index, Kind::Reasoning, items)?;
            if let Seal::Signature(known) = block.seal.get_or_insert(Seal::Signature(String::new())) {
                known.push_str(signature);
            }
            items.extend(block.handle, Field::Summary(0), thought)?;
        }
        let is_its_call = |block: &&mut Block| block.index == index && matches!(block.kind, Kind::Call(_));
        if let Some(block) = self.open.iter_mut().find(is_its_call).filter(|_| !input.is_empty()) {
            block.input.clear();
            items.extend(block.handle, Field::Text, input)?;
        }
        self.searches.extend(index, input, items)
    }

    fn block(&mut self, index: u64, kind: Kind, items: &mut Items) -> Result<&mut Block, Failure> {
        match self.open.iter().position(|block| (block.index, block.kind) == (index, kind)) {
            Some(at) => Ok(&mut self.open[at]),
            None => self.add(index, kind, Description::default(), items),
        }
    }

    fn add(&mut self, index: u64, kind: Kind, known: Description, items: &mut Items) -> Result<&mut Block, Failure> {
        let handle = items.open(kind, known)?;
        Ok(self.open.push_mut(Block { index, handle, kind, seal: None, input: String::new() }))
    }

    fn stop(&mut self, index: u64, items: &mut Items) -> Result<(), Failure> {
        self.searches.stop(index);
        for Block { handle, seal, input, .. } in self.open.extract_if(.., |block| block.index == index) {
            let sealed = seal.and_then(|seal| serde_json::to_string(&seal).ok()).map(|data| self.form.seal(&data));
            items.close(handle, Description { text: input, sealed, ..Description::default() })?;
        }
        items.release()
    }

    fn end(&mut self, items: &mut Items) -> Result<(), Failure> {
        let usage = usage::anthropic(&Value::Object(mem::take(&mut self.counts)));
        match self.stop_reason.as_deref() {
            Some("max_tokens") => return Err(items.fit.out_of_tokens(usage)),
            Some(reason @ "model_context_window_exceeded") => {
                return Err(Failure::stopped(ErrorKind::ContextWindowExceeded, reason));
            }
            Some(reason @ ("refusal" | "schema_enforcement_failed")) => {
                return Err(Failure::stopped(ErrorKind::BadRequest, reason));
            }
            _ => {}
        }
        while let Some(block) = self.open.first() {
            self.stop(block.index, items)?;
        }
        items.finish(&[], usage)
    }
}
