//! Turns the file, the flags and a request's map into one kind of tree, whose values remember their origin.

use std::{
    collections::{BTreeMap, btree_map},
    path::Path,
    sync::Arc,
};

use serde_json::{Map, Value};
use toml::de::{DeTable, DeValue};

use crate::{ConfigError, Origin};

/// Trees are walked recursively, so a dotted key must not make one arbitrarily deep.
const MAX_KEY_PARTS: usize = 32;

#[derive(Clone)]
pub struct Node {
    pub origin: Origin,
    pub content: Content,
}

#[derive(Clone)]
pub enum Content {
    Table(BTreeMap<String, Node>),
    /// Anything else. An array is replaced whole, so its elements need no origin of their own.
    Plain(Value),
}

impl Node {
    pub fn empty() -> Self {
        Self { origin: Origin::Default, content: Content::Table(BTreeMap::new()) }
    }

    pub fn from_file(path: &Path, text: &str) -> Result<Self, ConfigError> {
        let path = Arc::<Path>::from(path);
        let line_ends: Vec<usize> = text.match_indices('\n').map(|(offset, _)| offset).collect();
        let origin_at =
            |offset| Origin::File { path: path.clone(), line: line_ends.partition_point(|&end| end < offset) + 1 };
        // Only the error's message is used: its `Display` quotes the line.
        let table = DeTable::parse(text).map_err(|error| {
            let offset = error.span().map_or(0, |span| span.start);
            let reason = format!("this is not valid TOML: {}", pasting_slip(text, offset).unwrap_or(error.message()));
            ConfigError::Syntax { origin: origin_at(offset), reason }
        })?;
        Ok(Self::from_toml(&DeValue::Table(table.into_inner()), 0, &origin_at))
    }

    pub fn from_flags(flags: &[String]) -> Result<Self, ConfigError> {
        let mut layer = Self::empty();
        for (flag, position) in flags.iter().zip(1..) {
            let key = split_unquoted(flag, '=').next().filter(|key| key.len() < flag.len());
            let key = key.ok_or(ConfigError::MalformedFlag { position })?;
            let text = flag[key.len() + 1..].trim();
            let origin = Origin::Flag(key.trim().into());
            let node = match DeValue::parse(text) {
                Ok(value) => Self::from_toml(value.get_ref(), 0, &|_| origin.clone()),
                Err(_) => Self { origin, content: Content::Plain(text.into()) },
            };
            layer.overlay(&node.nested_under(key)?);
        }
        Ok(layer)
    }

    pub fn from_request(map: &Map<String, Value>) -> Result<Self, ConfigError> {
        let mut layer = Self::empty();
        for (key, value) in map.iter().filter(|(_, value)| !value.is_null()) {
            layer.overlay(&Self::from_json(value, &Origin::Request(key.as_str().into())).nested_under(key)?);
        }
        Ok(layer)
    }

    pub fn merged<'a>(layers: impl IntoIterator<Item = &'a Self>) -> Self {
        let mut all = Self::empty();
        layers.into_iter().for_each(|layer| all.overlay(layer));
        all
    }

    /// None, unless this is a table.
    pub fn entries(&self) -> btree_map::Iter<'_, String, Self> {
        match &self.content {
            Content::Table(entries) => entries.iter(),
            Content::Plain(_) => btree_map::Iter::default(),
        }
    }

    pub fn at(&self, path: &[impl AsRef<str>]) -> Option<&Self> {
        path.iter().try_fold(self, |node, key| match &node.content {
            Content::Table(entries) => entries.get(key.as_ref()),
            Content::Plain(_) => None,
        })
    }

    pub fn at_mut(&mut self, path: &[impl AsRef<str>]) -> Option<&mut Self> {
        path.iter().try_fold(self, |node, key| node.table_mut()?.get_mut(key.as_ref()))
    }

    pub fn remove(&mut self, path: &[impl AsRef<str>]) -> Option<Self> {
        let (key, parent) = path.split_last()?;
        self.at_mut(parent)?.table_mut()?.remove(key.as_ref())
    }

    pub fn to_json(&self) -> Value {
        match &self.content {
            Content::Table(entries) => entries.iter().map(|(key, node)| (key.clone(), node.to_json())).collect(),
            Content::Plain(value) => value.clone(),
        }
    }

    /// Changes with any value, and not with comments or layout.
    pub fn version(&self) -> String {
        format!("blake3:{}", blake3::hash(self.to_json().to_string().as_bytes()))
    }

    fn table_mut(&mut self) -> Option<&mut BTreeMap<String, Self>> {
        match &mut self.content {
            Content::Table(entries) => Some(entries),
            Content::Plain(_) => None,
        }
    }

    /// Tables merge key by key. Any other value replaces what was there.
    pub fn overlay(&mut self, upper: &Self) {
        let (Content::Table(lower), Content::Table(entries)) = (&mut self.content, &upper.content) else {
            *self = upper.clone();
            return;
        };
        for (key, node) in entries {
            match lower.entry(key.clone()) {
                btree_map::Entry::Occupied(mut slot) => slot.get_mut().overlay(node),
                btree_map::Entry::Vacant(slot) => drop(slot.insert(node.clone())),
            }
        }
    }

    fn from_toml(value: &DeValue, offset: usize, origin_at: &impl Fn(usize) -> Origin) -> Self {
        let content = match value {
            DeValue::Table(table) => Content::Table(
                table
                    .iter()
                    .map(|(key, value)| {
                        (key.get_ref().to_string(), Self::from_toml(value.get_ref(), key.span().start, origin_at))
                    })
                    .collect(),
            ),
            other => Content::Plain(to_json(other)),
        };
        Self { origin: origin_at(offset), content }
    }

    fn from_json(value: &Value, origin: &Origin) -> Self {
        let content = match value {
            Value::Object(map) => Content::Table(
                map.iter()
                    .filter(|(_, value)| !value.is_null())
                    .map(|(key, value)| (key.clone(), Self::from_json(value, origin)))
                    .collect(),
            ),
            other => Content::Plain(other.clone()),
        };
        Self { origin: origin.clone(), content }
    }

    /// Wraps this value in a table for each part of `dotted_key`.
    fn nested_under(self, dotted_key: &str) -> Result<Self, ConfigError> {
        let parts =
            key_parts(dotted_key).map_err(|reason| ConfigError::Syntax { origin: self.origin.clone(), reason })?;
        Ok(parts.into_iter().rev().fold(self, |node, part| Self {
            origin: node.origin.clone(),
            content: Content::Table(BTreeMap::from([(part, node)])),
        }))
    }
}

/// What a web page or a word processor left at `offset`. It is hard to see, and the parser's message does not name it.
fn pasting_slip(text: &str, offset: usize) -> Option<&'static str> {
    let (before, after) = text.split_at_checked(offset)?;
    let line = text[before.rfind('\n').map_or(0, |end| end + 1)..].lines().next()?;
    if line.starts_with("```") {
        Some("remove the Markdown fence")
    } else if after.starts_with(['“', '”', '‘', '’']) {
        Some("it has curly quotes, where TOML needs straight ones")
    } else {
        let has_odd_space = line.contains(['\u{a0}', '\u{202f}', '\u{200b}', '\u{3000}']);
        has_odd_space.then_some("it has a no-break or other special space; type the line again")
    }
}

/// A part that holds a dot is quoted. Unlike in TOML, no other needs to be.
pub fn key_parts(dotted_key: &str) -> Result<Vec<String>, String> {
    let strict = Some(dotted_key).filter(|key| key.contains('\\')).and_then(|key| toml_edit::Key::parse(key).ok());
    let parts: Vec<String> = match strict {
        Some(keys) => keys.iter().map(|key| key.get().to_owned()).collect(),
        None => split_unquoted(dotted_key, '.').map(|part| unquote(part).to_owned()).take(MAX_KEY_PARTS + 1).collect(),
    };
    if parts.len() > MAX_KEY_PARTS || parts.iter().any(String::is_empty) {
        return Err(format!("a key must be 1 to {MAX_KEY_PARTS} names joined by dots"));
    }
    Ok(parts)
}

/// A number that JSON cannot hold becomes null, which no key accepts.
pub fn to_json(value: &DeValue) -> Value {
    match value {
        DeValue::String(text) => text.as_ref().into(),
        DeValue::Integer(number) => i64::from_str_radix(number.as_str(), number.radix()).ok().into(),
        DeValue::Float(number) => number.as_str().parse::<f64>().ok().into(),
        DeValue::Boolean(flag) => (*flag).into(),
        DeValue::Datetime(time) => time.to_string().into(),
        DeValue::Array(items) => items.iter().map(|item| to_json(item.get_ref())).collect(),
        DeValue::Table(table) => {
            table.iter().map(|(key, value)| (key.get_ref().to_string(), to_json(value.get_ref()))).collect()
        }
    }
}

fn split_unquoted(text: &str, separator: char) -> impl Iterator<Item = &str> {
    let mut open_quote = None;
    text.split(move |character| {
        match open_quote {
            Some(quote) if character == quote => open_quote = None,
            None if matches!(character, '"' | '\'') => open_quote = Some(character),
            _ => {}
        }
        open_quote.is_none() && character == separator
    })
}

fn unquote(part: &str) -> &str {
    let part = part.trim();
    ['"', '\''].into_iter().find_map(|quote| part.strip_prefix(quote)?.strip_suffix(quote)).unwrap_or(part)
}
