//! Reading and writing the JSON of any API.

use std::{borrow::Cow, fmt, marker::PhantomData, ops::Deref};

use serde::{Deserialize, Deserializer, Serialize, de};
use serde_json::{Value, value::RawValue};

use crate::{Failure, items::Items, limits};

const LABEL_BYTES: usize = 256;

pub fn to_json(value: &impl Serialize) -> Vec<u8> {
    serde_json::to_vec(value).expect("strings, lists and structs serialise")
}

/// The elements of an array, with their commas and without its brackets.
pub fn elements(values: impl IntoIterator<Item = impl Serialize>) -> Vec<u8> {
    let mut json = Vec::new();
    for value in values {
        json.extend(json.first().map(|_| b','));
        serde_json::to_writer(&mut json, &value).expect("strings, lists and structs serialise");
    }
    json
}

pub fn text(event: &[u8]) -> Result<&str, Failure> {
    str::from_utf8(event).map_err(|_| Failure::nonsense("an event that is not valid UTF-8"))
}

/// Null if it is too large to be a few counts or labels, since a tree takes far more memory than its text.
pub fn small(raw: &RawValue) -> Value {
    Some(raw.get())
        .filter(|json| json.len() < limits::ERROR_BYTES)
        .and_then(|json| json.parse().ok())
        .unwrap_or_default()
}

/// A flat object, such as a signature with its labels, that is kept to be sent back.
pub fn opaque(raw: &RawValue, items: &mut Items) -> Result<Value, Failure> {
    // Each value of a tree costs memory, however short it is. Labels that come with every token are merged away.
    let commas = memchr::memchr_iter(b',', raw.get().as_bytes()).count();
    items.spend((raw.get().len() + commas * size_of::<Value>()).saturating_sub(LABEL_BYTES))?;
    parse(raw.get())
}

/// A call's input, which some servers send as an object instead of a string.
pub fn input(raw: Option<&RawValue>) -> Result<String, Failure> {
    match raw.map(RawValue::get) {
        Some(json) if json.starts_with('"') => parse(json),
        json => Ok(json.unwrap_or_default().to_owned()),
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
