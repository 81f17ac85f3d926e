//! Tools that a thread borrows, from its client or from MCP servers.

use std::{collections::HashSet, sync::Arc};

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::{
    Json, KEPT_OUTPUT_BYTES, Text, ToolCall, ToolSpec,
    action::arguments,
    mcp::{Consent, Role},
    prompt,
};

/// What every provider takes.
const MAX_NAME_BYTES: usize = 64;
const DIGEST_CHARS: usize = 8;
const MCP_PREFIX: &str = "mcp__";

/// In the order in which a model is told of their tools.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Lender {
    Client,
    Mcp,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct LentTool {
    pub spec: ToolSpec,
    pub address: Address,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub read_only: bool,
    #[serde(default, skip_serializing_if = "Consent::is_default")]
    pub consent: Consent,
}

/// What a lender calls its tool.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Address {
    /// The MCP server, or the client's namespace.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub group: Option<String>,
    pub tool: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct LentCall {
    pub lender: Lender,
    pub address: Address,
    pub read_only: bool,
    #[serde(default, skip_serializing_if = "Consent::is_default")]
    pub consent: Consent,
    /// Always an object.
    pub arguments: Json,
}

/// What a tool gave back, when that is no command's output.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Returned {
    pub pieces: Vec<Piece>,
    pub succeeded: bool,
    pub duration_ms: u64,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Piece {
    Text(Text),
    /// A URL that providers are known to take, since it stays in every later request.
    Image(Text),
    Data {
        role: Role,
        json: Text,
    },
}

impl Returned {
    pub fn text(text: impl Into<Text>) -> Self {
        Self { pieces: vec![Piece::Text(text.into())], succeeded: true, duration_ms: 0 }
    }

    pub fn texts(&self) -> impl Iterator<Item = &Text> {
        self.pieces.iter().filter_map(|piece| match piece {
            Piece::Text(text) => Some(text),
            Piece::Data { role, json } => role.is_for_model().then_some(json),
            Piece::Image(_) => None,
        })
    }

    pub fn images(&self) -> impl Iterator<Item = &Text> {
        self.pieces.iter().filter_map(|piece| if let Piece::Image(url) = piece { Some(url) } else { None })
    }

    /// With no more text than is kept of a command's output.
    pub fn clipped(self) -> Self {
        if self.texts().map(|text| text.len() + 1).sum::<usize>() <= KEPT_OUTPUT_BYTES {
            return self;
        }
        let whole = self.texts().map(|text| &**text).collect::<Vec<_>>().join("\n");
        let text = Piece::Text(prompt::head_and_tail(&whole, KEPT_OUTPUT_BYTES).into());
        Self { pieces: [text].into_iter().chain(self.images().cloned().map(Piece::Image)).collect(), ..self }
    }
}

impl LentCall {
    /// What `call` means, given the tools on loan. The error is for the model.
    pub fn parse(call: &ToolCall, loans: &[(Lender, Arc<[LentTool]>)]) -> Result<Self, String> {
        let mut tools = loans.iter().flat_map(|(lender, tools)| tools.iter().map(move |tool| (*lender, tool)));
        let (lender, tool) =
            tools.find(|(_, tool)| tool.spec.name == call.name).ok_or_else(|| prompt::no_such_tool(&call.name))?;
        // Some models write nothing at all for a tool without parameters.
        let given: Map<String, Value> =
            if call.input.trim().is_empty() { Map::new() } else { arguments(&call.name, &call.input)? };
        let arguments = Json::from(&Value::Object(given));
        Ok(Self { lender, address: tool.address.clone(), read_only: tool.read_only, consent: tool.consent, arguments })
    }
}

/// Gives one lender's tools names that every provider takes, and that no other tool has.
pub struct Namer {
    lender: Lender,
    taken: HashSet<String>,
}

impl Namer {
    pub fn new(lender: Lender) -> Self {
        Self { lender, taken: HashSet::new() }
    }

    /// A name that cannot stand as it is ends in a digest of the address, so it does not depend on the other tools.
    pub fn name(&mut self, address: &Address) -> String {
        let prefix = if self.lender == Lender::Mcp { MCP_PREFIX } else { "" };
        let plain = match &address.group {
            Some(group) => format!("{prefix}{group}__{}", address.tool),
            None => format!("{prefix}{}", address.tool),
        };
        let is_legal = |c: char| c.is_ascii_alphanumeric() || c == '_' || c == '-';
        let mut name: String = plain.chars().map(|c| if is_legal(c) { c } else { '_' }).collect();
        let is_reserved = prompt::is_built_in(&name) || (self.lender != Lender::Mcp && name.starts_with(MCP_PREFIX));
        if is_reserved || !name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_') {
            name.insert_str(0, "app_");
        }
        let mut salt = 0u32;
        while (salt == 0 && name != plain) || name.len() > MAX_NAME_BYTES || self.taken.contains(&name) {
            let digest = blake3::hash(format!("{salt}{:?}{:?}", address.group, address.tool).as_bytes()).to_hex();
            name.truncate(MAX_NAME_BYTES - DIGEST_CHARS - 1);
            name = format!("{name}_{}", &digest[..DIGEST_CHARS]);
            salt += 1;
        }
        self.taken.insert(name.clone());
        name
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_legal_and_distinct_and_plain_where_they_can_be() {
        let long = "x".repeat(200);
        let addresses = [
            (None, "ticket"),
            (Some("jira"), "ticket"),
            (None, "jira__ticket"),
            (None, "exec_command"),
            (None, "mcp__a__b"),
            (None, "a.b"),
            (None, "a/b"),
            (None, "1st"),
            (None, "größe"),
            (Some(&*long), "one"),
            (Some(&*long), "two"),
        ];
        let mut namer = Namer::new(Lender::Client);
        let names =
            addresses.map(|(group, tool)| namer.name(&Address { group: group.map(Into::into), tool: tool.into() }));

        assert_eq!(names[..2], ["ticket", "jira__ticket"]);
        assert_eq!(names.iter().collect::<HashSet<_>>().len(), names.len());
        for name in &names {
            assert!(name.len() <= 64 && name.starts_with(char::is_alphabetic), "{name}");
            assert!(name.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c)), "{name}");
            assert!(!prompt::is_built_in(name) && !name.starts_with(MCP_PREFIX), "{name}");
        }
        let echo = Address { group: Some("demo".into()), tool: "echo".into() };
        assert_eq!(Namer::new(Lender::Mcp).name(&echo), "mcp__demo__echo");
    }
}
