//! The shapes of a stream's events, borrowed from its buffer.
//!
//! Whatever servers disagree on, or only some events need, stays raw until it is used.

use rookery_domain::{CallFormat, Usage};
use serde::{Deserialize, de};
use serde_json::value::RawValue;

use crate::{
    Failure,
    items::Kind,
    json::{self, List, Str, parse},
    usage,
};

#[derive(Deserialize)]
pub struct Event<'a> {
    #[serde(rename = "type", borrow)]
    pub kind: Option<Str<'a>>,
    #[serde(borrow)]
    pub item_id: Option<Str<'a>>,
    pub output_index: Option<u64>,
    pub summary_index: Option<u64>,
    pub content_index: Option<u64>,
    #[serde(borrow)]
    pub delta: Option<Str<'a>>,
    #[serde(borrow)]
    pub item: Option<&'a RawValue>,
    #[serde(borrow)]
    pub response: Option<&'a RawValue>,
    pub error: Option<de::IgnoredAny>,
}

/// All that an event or an item of an unknown type is sure to have in common with the others.
#[derive(Deserialize)]
pub struct Typed<'a> {
    #[serde(rename = "type", borrow)]
    pub kind: Option<Str<'a>>,
}

#[derive(Deserialize)]
pub struct Item<'a> {
    #[serde(rename = "type", borrow)]
    kind: Option<Str<'a>>,
    #[serde(borrow)]
    pub id: Option<Str<'a>>,
    pub call_id: Option<String>,
    pub name: Option<String>,
    pub phase: Option<String>,
    #[serde(borrow)]
    pub encrypted_content: Option<Str<'a>>,
    #[serde(borrow)]
    pub content: Option<&'a RawValue>,
    #[serde(borrow)]
    pub summary: Option<&'a RawValue>,
    #[serde(borrow)]
    pub arguments: Option<&'a RawValue>,
    #[serde(borrow)]
    pub input: Option<&'a RawValue>,
    #[serde(borrow)]
    pub action: Option<&'a RawValue>,
}

impl<'a> Item<'a> {
    /// `None` for an item of a type that Rookery has no use for.
    pub fn parse(raw: &'a RawValue) -> Result<Option<(Kind, Self)>, Failure> {
        let kind = |name: Option<&str>| match name? {
            "message" => Some(Kind::Message),
            "reasoning" => Some(Kind::Reasoning),
            "function_call" => Some(Kind::Call(CallFormat::Json)),
            "custom_tool_call" => Some(Kind::Call(CallFormat::Freeform)),
            "web_search_call" => Some(Kind::Search),
            _ => None,
        };
        match parse::<Self>(raw.get()) {
            Ok(item) => Ok(kind(item.kind.as_deref()).map(|kind| (kind, item))),
            Err(_) if kind(parse::<Typed<'_>>(raw.get())?.kind.as_deref()).is_none() => Ok(None),
            Err(failure) => Err(failure),
        }
    }
}

/// The texts of a list of parts, or of a plain string, without the empty ones.
pub fn texts(parts: Option<&RawValue>) -> Result<Vec<String>, Failure> {
    #[derive(Deserialize)]
    struct Part {
        text: Option<String>,
        refusal: Option<String>,
    }

    let mut texts = match parts.map(RawValue::get) {
        None => Vec::new(),
        Some(json) if json.starts_with('"') => vec![parse(json)?],
        Some(json) => parse::<List<Part>>(json)?.0.into_iter().filter_map(|part| part.text.or(part.refusal)).collect(),
    };
    texts.retain(|text| !text.is_empty());
    Ok(texts)
}

#[derive(Default, Deserialize)]
pub struct Response<'a> {
    #[serde(borrow)]
    pub status: Option<Str<'a>>,
    #[serde(borrow)]
    pub output: Option<List<&'a RawValue>>,
    #[serde(borrow)]
    pub error: Option<&'a RawValue>,
    pub incomplete_details: Option<IncompleteDetails>,
    #[serde(borrow)]
    usage: Option<&'a RawValue>,
}

#[derive(Deserialize)]
pub struct IncompleteDetails {
    pub reason: Option<String>,
}

impl Response<'_> {
    pub fn usage(&self) -> Option<Usage> {
        usage::openai(&json::small(self.usage?))
    }
}
