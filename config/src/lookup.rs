//! Typed reads from a tree of layers. A wrong value is reported by its origin and key, never by its content.

use std::{
    cell::RefCell,
    collections::{BTreeMap, BTreeSet},
};

use serde::de::DeserializeOwned;

use crate::{
    ConfigError, Origin,
    layer::{Content, Node},
};

/// One key of the configuration, set or not.
pub struct Lookup<'a> {
    key: String,
    node: Option<&'a Node>,
    /// That of the enclosing table, for a key that is not set.
    origin: &'a Origin,
    asked: Option<&'a Asked>,
}

/// The names that were looked up in each table. So the known keys are those that are read, and need no list.
#[derive(Default)]
pub struct Asked(RefCell<BTreeMap<String, BTreeSet<String>>>);

impl Asked {
    pub fn names_in(&self, table: &Lookup) -> Vec<String> {
        self.0.borrow().get(&table.key).into_iter().flatten().cloned().collect()
    }
}

impl<'a> Lookup<'a> {
    pub fn root(node: &'a Node) -> Self {
        Self { key: String::new(), node: Some(node), origin: &node.origin, asked: None }
    }

    pub fn noting(node: &'a Node, asked: &'a Asked) -> Self {
        Self { asked: Some(asked), ..Self::root(node) }
    }

    pub fn node(&self) -> Option<&'a Node> {
        self.node
    }

    pub fn get(&self, name: &str) -> Self {
        if let Some(asked) = self.asked {
            asked.0.borrow_mut().entry(self.key.clone()).or_default().insert(name.to_owned());
        }
        let node = self.children().and_then(|children| children.get(name));
        let is_bare = name.chars().all(|character| character.is_alphanumeric() || matches!(character, '_' | '-'));
        let (dot, quote) = (if self.key.is_empty() { "" } else { "." }, if is_bare { "" } else { "\"" });
        let key = format!("{}{dot}{quote}{name}{quote}", self.key);
        Self { key, node, origin: node.map_or(self.origin, |node| &node.origin), asked: self.asked }
    }

    pub fn is_table(&self) -> bool {
        self.children().is_some()
    }

    /// Checks that this key, if it is set, is a table.
    pub fn table(self) -> Result<Self, ConfigError> {
        if self.node.is_none() || self.is_table() { Ok(self) } else { Err(self.wrong("a table")) }
    }

    pub fn entries(self) -> Result<Vec<(&'a str, Self)>, ConfigError> {
        let table = self.table()?;
        Ok(table.children().into_iter().flatten().map(|(name, _)| (name.as_str(), table.get(name))).collect())
    }

    pub fn value<T: DeserializeOwned>(&self, expected: &str) -> Result<Option<T>, ConfigError> {
        match self.node.map(|node| &node.content) {
            None => Ok(None),
            Some(Content::Plain(value)) => T::deserialize(value).map(Some).map_err(|_| {
                let is_quoted = value.as_str().is_some_and(|text| serde_json::from_str::<T>(text).is_ok());
                self.wrong(format!("{expected}{}", if is_quoted { ", without quotes" } else { "" }))
            }),
            Some(Content::Table(_)) => Err(self.wrong(expected)),
        }
    }

    /// Blank text counts as not set.
    pub fn text(&self) -> Result<Option<String>, ConfigError> {
        Ok(self.value::<String>("text in quotes")?.filter(|text| !text.trim().is_empty()))
    }

    pub fn texts(&self) -> Result<Vec<String>, ConfigError> {
        Ok(self.value("an array of texts")?.unwrap_or_default())
    }

    pub fn text_table(self) -> Result<Vec<(String, String)>, ConfigError> {
        let text = |entry: Self| entry.value("text in quotes").map(Option::unwrap_or_default);
        self.entries()?.into_iter().map(|(name, entry)| Ok((name.to_owned(), text(entry)?))).collect()
    }

    pub fn flag(&self) -> Result<Option<bool>, ConfigError> {
        self.value("true or false")
    }

    pub fn choice<T: Clone>(&self, choices: &[(&str, T)]) -> Result<Option<T>, ConfigError> {
        if self.node.is_none() {
            return Ok(None);
        }
        let given = self.text().ok().flatten();
        match choices.iter().find(|(name, _)| Some(*name) == given.as_deref()) {
            Some((_, chosen)) => Ok(Some(chosen.clone())),
            None => {
                let names: Vec<&str> = choices.iter().map(|(name, _)| *name).collect();
                Err(self.wrong(format!("one of: {}", names.join(", "))))
            }
        }
    }

    pub fn word(&self, words: &[&str]) -> Result<Option<String>, ConfigError> {
        let choices: Vec<(&str, &str)> = words.iter().map(|&word| (word, word)).collect();
        Ok(self.choice(&choices)?.map(str::to_owned))
    }

    pub fn wrong(&self, expected: impl Into<String>) -> ConfigError {
        ConfigError::WrongValue { origin: self.origin.clone(), key: self.key.clone(), expected: expected.into() }
    }

    fn children(&self) -> Option<&'a BTreeMap<String, Node>> {
        match &self.node?.content {
            Content::Table(children) => Some(children),
            Content::Plain(_) => None,
        }
    }
}
