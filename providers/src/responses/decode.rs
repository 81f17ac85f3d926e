//! What each event of a stream means.

use std::ops::ControlFlow;

use rookery_domain::{CallFormat, ErrorKind};

use super::{
    event::{self, Event, Item, Response, Typed},
    roster::{Address, Roster},
};
use crate::{
    Failure, Form,
    items::{Description, Field, Handle, Items, Kind},
    json::{self, parse},
    sse,
    wire::Decode,
};

pub struct Decoder {
    form: Form,
    roster: Roster,
}

#[derive(Clone, Copy)]
enum Meaning {
    Delta(Kind),
    SummaryDelta,
    ContentDelta,
    ItemAdded,
    ItemDone,
    /// The response is over, with this status unless it states its own.
    End(&'static str),
    Error,
}

impl Meaning {
    fn of(kind: Option<&str>, event_name: &[u8]) -> Option<Self> {
        Some(match kind.map_or(event_name, str::as_bytes) {
            b"response.output_text.delta" | b"response.refusal.delta" => Self::Delta(Kind::Message),
            b"response.function_call_arguments.delta" => Self::Delta(Kind::Call(CallFormat::Json)),
            b"response.custom_tool_call_input.delta" => Self::Delta(Kind::Call(CallFormat::Freeform)),
            b"response.reasoning_summary_text.delta" => Self::SummaryDelta,
            b"response.reasoning_text.delta" | b"response.reasoning.delta" => Self::ContentDelta,
            b"response.output_item.added" => Self::ItemAdded,
            b"response.output_item.done" => Self::ItemDone,
            b"response.completed" | b"response.done" => Self::End("completed"),
            b"response.incomplete" => Self::End("incomplete"),
            b"response.failed" => Self::End("failed"),
            b"error" | b"response.error" => Self::Error,
            _ => return None,
        })
    }
}

impl Decode for Decoder {
    fn decode(&mut self, sse: sse::Event<'_>, items: &mut Items) -> Result<ControlFlow<()>, Failure> {
        let json = json::text(sse.data)?;
        let event: Event<'_> = match serde_json::from_str(json) {
            Ok(event) => event,
            Err(error) => return misfit(json, sse.name, &error).map(ControlFlow::Continue),
        };
        match Meaning::of(event.kind.as_deref(), sse.name) {
            Some(Meaning::Delta(kind)) => self.delta(&event, kind, Field::Text, items)?,
            Some(Meaning::SummaryDelta) => {
                self.delta(&event, Kind::Reasoning, Field::Summary(event.summary_index.unwrap_or(0)), items)?;
            }
            Some(Meaning::ContentDelta) => {
                self.delta(&event, Kind::Reasoning, Field::Content(event.content_index.unwrap_or(0)), items)?;
            }
            Some(Meaning::ItemAdded) => self.item_added(&event, items)?,
            Some(Meaning::ItemDone) => self.item_done(&event, items)?,
            Some(Meaning::End(status)) => return self.end(&event, status, items).map(ControlFlow::Break),
            Some(Meaning::Error) => return Err(Failure::reported(sse.data)),
            None if event.kind.is_none() && event.error.is_some() => return Err(Failure::reported(sse.data)),
            None => {}
        }
        Ok(ControlFlow::Continue(()))
    }
}

/// Judges data that does not have the shape of an [`Event`], which is fine only in an event of an unknown type.
fn misfit(data: &str, event_name: &[u8], error: &serde_json::Error) -> Result<(), Failure> {
    let is_unknown = |typed: Typed<'_>| Meaning::of(typed.kind.as_deref(), event_name).is_none();
    match event_name {
        _ if data == "[DONE]" => Err(Failure::cut_short()),
        b"error" => Err(Failure::reported(data.as_bytes())),
        b"ping" | b"keepalive" => Ok(()),
        _ if serde_json::from_str(data).is_ok_and(is_unknown) => Ok(()),
        _ => Err(Failure::nonsense(format_args!("a malformed event ({error}): {data}"))),
    }
}

impl Decoder {
    pub fn new(form: Form) -> Self {
        Self { form, roster: Roster::default() }
    }

    fn delta(&mut self, event: &Event<'_>, kind: Kind, field: Field, items: &mut Items) -> Result<(), Failure> {
        let Some(text) = event.delta.as_deref().filter(|text| !text.is_empty()) else { return Ok(()) };
        let address = Address { kind, id: event.item_id.as_deref(), index: event.output_index, call_id: None };
        let handle = match self.roster.find(address, items) {
            Some(handle) => handle,
            // A call is nothing without its name, and the event that brings the name has all the input too.
            None if matches!(kind, Kind::Call(_)) => return Ok(()),
            None => self.open(address, Description::default(), items)?,
        };
        items.extend(handle, field, text)
    }

    fn item_added(&mut self, event: &Event<'_>, items: &mut Items) -> Result<(), Failure> {
        let Some((kind, item)) = event.item.map(Item::parse).transpose()?.flatten() else { return Ok(()) };
        let address = address(kind, &item, event.output_index);
        if !self.roster.exact(address).is_some_and(|handle| items.is_open(handle)) {
            self.open(address, labels(&item), items)?;
        }
        Ok(())
    }

    fn item_done(&mut self, event: &Event<'_>, items: &mut Items) -> Result<(), Failure> {
        let Some((kind, item)) = event.item.map(Item::parse).transpose()?.flatten() else { return Ok(()) };
        let address = address(kind, &item, event.output_index);
        self.close(self.roster.find(address, items), address, &item, items)?;
        items.release()
    }

    fn end(&mut self, event: &Event<'_>, status: &str, items: &mut Items) -> Result<(), Failure> {
        let response: Response<'_> = event.response.map(|raw| parse(raw.get())).transpose()?.unwrap_or_default();
        match (response.error, response.status.as_deref().filter(|_| status == "completed").unwrap_or(status)) {
            (Some(error), "failed") => return Err(Failure::reported(error.get().as_bytes())),
            (None, "failed" | "cancelled") => {
                return Err(Failure::transient(ErrorKind::ServerError, "the response failed, with no reason given"));
            }
            (_, "incomplete") => return Err(incomplete(&response, items)),
            _ => {}
        }
        let listed = response.output.iter().flat_map(|list| &list.0).filter_map(|raw| Item::parse(raw).transpose());
        let listed: Vec<(Kind, Item<'_>)> = listed.collect::<Result<_, _>>()?;
        let addresses: Vec<Address<'_>> = listed.iter().map(|(kind, item)| address(*kind, item, None)).collect();
        let mut order = Vec::with_capacity(listed.len());
        for (known, (address, (_, item))) in self.roster.pair(&addresses).into_iter().zip(addresses.iter().zip(&listed))
        {
            order.push(self.close(known, *address, item, items)?);
        }
        items.finish(&order, response.usage())
    }

    fn open(&mut self, address: Address<'_>, known: Description, items: &mut Items) -> Result<Handle, Failure> {
        items.spend(address.id.map_or(0, str::len))?;
        let handle = items.open(address.kind, known)?;
        self.roster.add(handle, address);
        Ok(handle)
    }

    /// Takes a finished item, which is new unless `known`, and may have been closed before.
    fn close(
        &mut self,
        known: Option<Handle>,
        address: Address<'_>,
        item: &Item<'_>,
        items: &mut Items,
    ) -> Result<Handle, Failure> {
        let handle = known.map_or_else(|| self.open(address, labels(item), items), Ok)?;
        if items.is_open(handle) {
            items.close(handle, self.describe(address.kind, item)?)?;
        }
        Ok(handle)
    }

    fn describe(&self, kind: Kind, item: &Item<'_>) -> Result<Description, Failure> {
        let mut described = labels(item);
        match kind {
            Kind::Message => described.text = event::texts(item.content)?.concat(),
            Kind::Reasoning => {
                let sealed = item.encrypted_content.as_deref().filter(|data| !data.is_empty());
                described.sealed = sealed.map(|data| self.form.seal(data));
                described.summary = event::texts(item.summary)?;
                described.content = event::texts(item.content)?;
            }
            Kind::Search => {
                described.text = json::input(item.action)?;
                described.sealed = item.action.map(|action| self.form.seal(action.get()));
            }
            Kind::Call(CallFormat::Json) => described.text = json::input(item.arguments)?,
            Kind::Call(CallFormat::Freeform) => described.text = json::input(item.input)?,
        }
        Ok(described)
    }
}

fn address<'a>(kind: Kind, item: &'a Item<'_>, index: Option<u64>) -> Address<'a> {
    Address { kind, id: item.id.as_deref(), index, call_id: item.call_id.as_deref() }
}

fn labels(item: &Item<'_>) -> Description {
    Description {
        phase: item.phase.clone().filter(|phase| !phase.is_empty()),
        call_id: item.call_id.clone().unwrap_or_default(),
        name: item.name.clone().unwrap_or_default(),
        ..Default::default()
    }
}

fn incomplete(response: &Response<'_>, items: &Items) -> Failure {
    match response.incomplete_details.as_ref().and_then(|details| details.reason.as_deref()) {
        Some(reason @ "content_filter") => Failure::stopped(ErrorKind::BadRequest, reason),
        Some("max_output_tokens" | "max_tokens") => items.fit.out_of_tokens(response.usage()),
        reason => Failure::stopped(ErrorKind::StreamCut, reason.unwrap_or("no reason given")),
    }
}
