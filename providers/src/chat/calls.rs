//! Puts tool calls together from their deltas.
//!
//! OpenAI numbers each call, and names it once. Other servers leave out the index or the id, give every call the same
//! index, or repeat the id and the name, as they were or as empty strings.

use serde_json::Value;

use super::chunk::CallDelta;
use crate::{Failure, items::Items, json, limits, tools};

/// Some servers start a call with these arguments, and then send the real ones.
const PLACEHOLDER: &str = "{}";

#[derive(Default)]
pub struct Draft {
    index: Option<i64>,
    pub id: String,
    pub name: String,
    pub arguments: String,
    pub extra: Option<Value>,
}

pub fn add(calls: &mut Vec<Draft>, delta: CallDelta<'_>, items: &mut Items) -> Result<(), Failure> {
    let function = delta.function.unwrap_or_default();
    let piece = Draft {
        index: delta.index,
        id: delta.id.as_deref().unwrap_or_default().to_owned(),
        name: function.name.as_deref().unwrap_or_default().to_owned(),
        arguments: json::input(function.arguments)?,
        extra: delta.extra_content.map(|extra| json::opaque(extra, items)).transpose()?,
    };
    items.spend(piece.arguments.len())?;
    match owner(calls, &piece) {
        Some(at) => calls[at].absorb(piece, items),
        None if calls.len() == limits::ITEMS => Err(Failure::nonsense(format_args!("over {} calls", limits::ITEMS))),
        None if piece.is_blank() => Ok(()),
        None => items.spend(piece.id.len() + piece.name.len()).map(|()| calls.push(piece)),
    }
}

/// The call that a piece continues, unless it starts one.
fn owner(calls: &[Draft], piece: &Draft) -> Option<usize> {
    let has_index = |call: &Draft| piece.index.is_none() || call.index == piece.index;
    let at = (calls.iter().rposition(|call| has_index(call) && call.shares_id(piece)))
        .or_else(|| calls.iter().rposition(has_index))
        .or_else(|| calls.len().checked_sub(1).filter(|_| piece.name.is_empty() && piece.id.is_empty()))?;
    let call = &calls[at];
    let is_another = || {
        let has_other_id = !piece.id.is_empty() && !call.id.is_empty() && piece.id != call.id;
        let is_echo = call.shares_id(piece) && (piece.arguments.is_empty() || piece.arguments == call.arguments);
        let is_awaited = call.shares_id(piece) && call.arguments == PLACEHOLDER;
        has_other_id || piece.name != call.name || (!is_echo && !is_awaited && tools::is_object(&call.arguments))
    };
    (piece.name.is_empty() || call.name.is_empty() || !is_another()).then_some(at)
}

impl Draft {
    fn shares_id(&self, other: &Self) -> bool {
        !self.id.is_empty() && self.id == other.id
    }

    fn is_blank(&self) -> bool {
        self.id.is_empty() && self.name.is_empty() && self.arguments.is_empty()
    }

    fn absorb(&mut self, piece: Self, items: &mut Items) -> Result<(), Failure> {
        if self.arguments == PLACEHOLDER && !piece.arguments.trim().is_empty() {
            self.arguments.clear();
        }
        // Some servers end a call by sending it whole.
        if piece.arguments != self.arguments || !tools::is_object(&self.arguments) {
            self.arguments.push_str(&piece.arguments);
        }
        self.extra = piece.extra.or(self.extra.take());
        for (known, given) in [(&mut self.id, piece.id), (&mut self.name, piece.name)] {
            if known.is_empty() {
                items.spend(given.len())?;
                *known = given;
            }
        }
        Ok(())
    }
}
