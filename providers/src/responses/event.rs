//! The shapes of a stream's events, borrowed from its buffer.
//!
//! Whatever servers disagree on, or only some events need, stays raw until it is used.

use std::{borrow::Cow, fmt, marker::PhantomData, ops::Deref};

use rookery_domain::{CallFormat, Usage};
use serde::{Deserialize, Deserializer, de};
use serde_json::value::RawValue;

use crate::{Failure, items::Kind, limits};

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
}

impl<'a> Item<'a> {
    /// `None` for an item of a type that Rookery has no use for.
    pub fn parse(raw: &'a RawValue) -> Result<Option<(Kind, Self)>, Failure> {
        let kind = |name: Option<&str>| match name? {
            "message" => Some(Kind::Message),
            "reasoning" => Some(Kind::Reasoning),
            "function_call" => Some(Kind::Call(CallFormat::Json)),
            "custom_tool_call" => Some(Kind::Call(CallFormat::Freeform)),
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

/// A call's input, which some servers send as an object instead of a string.
pub fn input(raw: Option<&RawValue>) -> Result<String, Failure> {
    match raw.map(RawValue::get) {
        Some(json) if json.starts_with('"') => parse(json),
        json => Ok(json.unwrap_or_default().to_owned()),
    }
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
    /// A count that makes no sense is not worth losing the response for.
    pub fn usage(&self) -> Option<Usage> {
        #[derive(Deserialize)]
        struct Counts {
            input_tokens: u64,
            output_tokens: u64,
            input_tokens_details: Option<Details>,
            output_tokens_details: Option<Details>,
        }
        #[derive(Deserialize)]
        struct Details {
            cached_tokens: Option<u64>,
            reasoning_tokens: Option<u64>,
        }

        let counts: Counts = serde_json::from_str(self.usage?.get()).ok()?;
        Some(Usage {
            cost: 0,
            input: counts.input_tokens,
            cached: counts.input_tokens_details.and_then(|details| details.cached_tokens).unwrap_or(0),
            output: counts.output_tokens,
            reasoning: counts.output_tokens_details.and_then(|details| details.reasoning_tokens).unwrap_or(0),
        })
    }
}

pub fn parse<'a, T: Deserialize<'a>>(json: &'a str) -> Result<T, Failure> {
    serde_json::from_str(json).map_err(|error| Failure::nonsense(format_args!("a malformed event ({error}): {json}")))
}

/// A string that is copied only if it has escapes. Inside an `Option`, serde would always copy a bare `Cow`.
#[derive(Deserialize)]
#[serde(transparent)]
pub struct Str<'a>(#[serde(borrow)] Cow<'a, str>);

impl Deref for Str<'_> {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

/// A list of limited length, since its elements take far more memory than the JSON for them.
pub struct List<T>(pub Vec<T>);

impl<'de, T: Deserialize<'de>> Deserialize<'de> for List<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Visitor<T>(PhantomData<T>);

        impl<'de, T: Deserialize<'de>> de::Visitor<'de> for Visitor<T> {
            type Value = List<T>;

            fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
                write!(formatter, "a list of at most {} elements", limits::ITEMS)
            }

            fn visit_seq<A: de::SeqAccess<'de>>(self, mut elements: A) -> Result<List<T>, A::Error> {
                let mut list = Vec::new();
                while let Some(element) = elements.next_element()? {
                    if list.len() == limits::ITEMS {
                        return Err(de::Error::invalid_length(list.len() + 1, &self));
                    }
                    list.push(element);
                }
                Ok(List(list))
            }
        }

        deserializer.deserialize_seq(Visitor(PhantomData))
    }
}
