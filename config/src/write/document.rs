//! One edit of a TOML text, which leaves the rest of it as it is.

use rookery_protocol::MergeStrategy;
use serde_json::Value as Json;
use toml_edit::{Array, DocumentMut, InlineTable, Item, Table, TableLike, Value};

use super::arrays;

struct Editor {
    strategy: MergeStrategy,
    /// Marks the lines to drop. Removing a key from the document would take the comments above it along.
    doomed: String,
}

/// How a table is written, and so how new tables in it must be.
#[derive(Clone, Copy, PartialEq)]
enum Style {
    Header,
    Dotted,
    Inline,
}

/// `text` with `value` at `path`, or without that key if `value` is null.
pub fn edited(text: &str, path: &[&str], value: &Json, strategy: MergeStrategy) -> Result<String, String> {
    let is_plain = !value.is_null() && !value.is_object() && !value.is_array();
    // Removing the table first keeps the comments in it.
    if is_plain && toml_edit::Document::parse(text).is_ok_and(|it| holds_table(it.as_item(), path)) {
        return edited(&edited(text, path, &Json::Null, strategy)?, path, value, strategy);
    }
    let (preamble, body) = text.split_at(preamble_length(text));
    let mut document: DocumentMut = body.parse().map_err(|error: toml_edit::TomlError| error.message().to_owned())?;
    // No text holds its own hash.
    let editor = Editor { strategy, doomed: blake3::hash(text.as_bytes()).to_string() };
    editor.descend(document.as_table_mut(), Style::Header, path, value)?;
    let body: String = document.to_string().split_inclusive('\n').filter(|it| !it.contains(&editor.doomed)).collect();
    let separator = if preamble.is_empty() || preamble.ends_with('\n') { "" } else { "\n" };
    Ok(format!("{preamble}{separator}{body}"))
}

fn holds_table(root: &Item, path: &[&str]) -> bool {
    path.iter().try_fold(root, |item, key| item.get(key)).is_some_and(|item| !item.is_value())
}

/// Comments at the top that belong to no key, such as `#:schema`. A new key must not go above them.
fn preamble_length(text: &str) -> usize {
    let (mut length, mut detached) = (0, 0);
    for line in text.split_inclusive('\n') {
        length += line.len();
        match line.trim() {
            "" => detached = length,
            comment if comment.starts_with("#:") => detached = length,
            comment if comment.starts_with('#') => {}
            _ => return detached,
        }
    }
    length
}

impl Editor {
    fn descend(&self, table: &mut dyn TableLike, style: Style, path: &[&str], value: &Json) -> Result<(), String> {
        let (key, rest) = match path {
            [] => return Ok(()),
            [key] => return self.set(table, style, key, value),
            [key, rest @ ..] => (key, rest),
        };
        if !table.contains_key(key) && !value.is_null() {
            insert(table, style, key, new_table(style, true));
        }
        match table.get_mut(key).map(|item| table_of(item, style)) {
            Some(Some((table, style))) => self.descend(table, style, rest, value),
            _ if value.is_null() => Ok(()),
            _ => Err(format!("`{key}` is not a table")),
        }
    }

    fn set(&self, table: &mut dyn TableLike, style: Style, key: &str, value: &Json) -> Result<(), String> {
        match (table.get_mut(key), value) {
            (None, Json::Null) => {}
            (Some(_), Json::Null) if style == Style::Inline => remove_inline(table, key),
            (Some(item), Json::Null) => self.doom(item),
            (None, Json::Object(_)) => {
                let is_parent = value.as_object().is_some_and(|it| !it.is_empty() && it.values().all(Json::is_object));
                insert(table, style, key, new_table(style, is_parent));
                return self.set(table, style, key, value);
            }
            (Some(item), Json::Object(entries)) if item.is_table_like() => {
                let Some((table, style)) = table_of(item, style) else { return Ok(()) };
                let is_dropped = |key: &&str| self.strategy == MergeStrategy::Replace && !entries.contains_key(*key);
                let dropped: Vec<String> =
                    table.iter().map(|(key, _)| key).filter(is_dropped).map(Into::into).collect();
                dropped.iter().try_for_each(|key| self.set(table, style, key, &Json::Null))?;
                entries.iter().try_for_each(|(key, value)| self.set(table, style, key, value))?;
            }
            // As `[[key]]`, so that a user can add another by hand.
            (None, Json::Array(items)) if style == Style::Header && are_tables(items) => {
                insert(table, style, key, Item::ArrayOfTables([Table::new()].into_iter().collect()));
                return self.set(table, style, key, value);
            }
            (Some(Item::ArrayOfTables(tables)), Json::Array(items)) if are_tables(items) => {
                while tables.len() < items.len() {
                    tables.push(Table::new());
                }
                let whole = Self { strategy: MergeStrategy::Replace, doomed: self.doomed.clone() };
                for (index, table) in tables.iter_mut().enumerate() {
                    whole.replace_element(table, items.get(index))?;
                }
            }
            (Some(Item::Value(old)), _) => replace(old, to_toml(value)?),
            _ => insert(table, style, key, Item::Value(to_toml(value)?)),
        }
        Ok(())
    }

    fn replace_element(&self, table: &mut Table, value: Option<&Json>) -> Result<(), String> {
        let Some(Json::Object(entries)) = value else {
            self.doom_table(table);
            return Ok(());
        };
        let dropped = table.iter_mut().filter(|(key, _)| !entries.contains_key(key.get()));
        dropped.for_each(|(_, item)| self.doom(item));
        entries.iter().try_for_each(|(key, value)| self.set(table, Style::Header, key, value))
    }

    fn doom(&self, item: &mut Item) {
        match item {
            Item::Table(table) => self.doom_table(table),
            Item::ArrayOfTables(tables) => tables.iter_mut().for_each(|table| self.doom_table(table)),
            _ => *item = toml_edit::value(&self.doomed),
        }
    }

    fn doom_table(&self, table: &mut Table) {
        table.decor_mut().set_suffix(format!("#{}", self.doomed));
        table.iter_mut().for_each(|(_, item)| self.doom(item));
    }
}

fn are_tables(items: &[Json]) -> bool {
    !items.is_empty() && items.iter().all(Json::is_object)
}

fn insert(table: &mut dyn TableLike, style: Style, key: &str, item: Item) {
    table.insert(key, item);
    // The space before an inline table's `}` belongs to what was its last value.
    if style == Style::Inline {
        respace(table);
    }
}

fn respace(table: &mut dyn TableLike) {
    for value in table.iter_mut().filter_map(|(_, item)| item.as_value_mut()) {
        if value.decor().suffix().and_then(|it| it.as_str()).is_some_and(|it| it.trim_matches(' ').is_empty()) {
            value.decor_mut().clear();
        }
    }
}

fn remove_inline(table: &mut dyn TableLike, key: &str) {
    table.remove(key);
    respace(table);
}

/// An implicit table has no header of its own while it holds only tables.
fn new_table(parent: Style, is_implicit: bool) -> Item {
    if parent == Style::Inline {
        return Item::Value(InlineTable::new().into());
    }
    let mut table = Table::new();
    table.set_implicit(is_implicit);
    table.set_dotted(parent == Style::Dotted && is_implicit);
    Item::Table(table)
}

fn table_of(item: &mut Item, parent: Style) -> Option<(&mut dyn TableLike, Style)> {
    let is_inline = parent == Style::Inline || item.is_value();
    let table = item.as_table_like_mut()?;
    let style = if table.is_dotted() { Style::Dotted } else { Style::Header };
    Some((table, if is_inline { Style::Inline } else { style }))
}

/// Keeps the old value's spacing and comment, and its spelling if it is the same.
fn replace(old: &mut Value, mut new: Value) {
    if arrays::is_same(old, &new) {
        return;
    }
    if let (Value::Array(old), Value::Array(new)) = (&*old, &mut new) {
        arrays::lay_out_like(old, new);
    }
    *new.decor_mut() = old.decor().clone();
    *old = new;
}

fn to_toml(value: &Json) -> Result<Value, String> {
    Ok(match value {
        Json::Null => return Err("TOML has no null to put in an array".into()),
        Json::Bool(flag) => (*flag).into(),
        Json::String(text) => text.into(),
        Json::Number(number) => match (number.as_i64(), number.as_f64().filter(|_| number.is_f64())) {
            (Some(whole), _) => whole.into(),
            (_, Some(fraction)) => fraction.into(),
            _ => return Err("the number is too large for TOML".into()),
        },
        Json::Array(items) => items.iter().map(to_toml).collect::<Result<Array, _>>()?.into(),
        Json::Object(entries) => (entries.iter().filter(|(_, value)| !value.is_null()))
            .map(|(key, value)| Ok((key, to_toml(value)?)))
            .collect::<Result<InlineTable, String>>()?
            .into(),
    })
}
