//! The shape of a stream's chunks, borrowed from its buffer. Any field may be absent or null.

use serde::Deserialize;
use serde_json::value::RawValue;

use crate::json::{List, Str};

#[derive(Deserialize)]
pub struct Chunk<'a> {
    #[serde(borrow)]
    pub choices: Option<List<Choice<'a>>>,
    #[serde(borrow)]
    pub usage: Option<&'a RawValue>,
    #[serde(borrow)]
    pub error: Option<&'a RawValue>,
    /// With no choices, the chunk is itself an error, as Alibaba and vLLM word one.
    #[serde(borrow)]
    pub message: Option<&'a RawValue>,
}

#[derive(Deserialize)]
pub struct Choice<'a> {
    #[serde(borrow)]
    pub delta: Option<Delta<'a>>,
    #[serde(borrow)]
    pub finish_reason: Option<Str<'a>>,
    #[serde(borrow)]
    pub error: Option<&'a RawValue>,
}

#[derive(Deserialize)]
pub struct Delta<'a> {
    /// A string, or a list of [`Part`]s.
    #[serde(borrow)]
    pub content: Option<&'a RawValue>,
    #[serde(borrow)]
    pub refusal: Option<Str<'a>>,
    #[serde(borrow)]
    pub reasoning: Option<Str<'a>>,
    #[serde(borrow)]
    pub reasoning_content: Option<Str<'a>>,
    #[serde(borrow)]
    pub reasoning_details: Option<List<&'a RawValue>>,
    #[serde(borrow)]
    pub tool_calls: Option<List<CallDelta<'a>>>,
}

/// Mistral's reasoning models send these.
#[derive(Deserialize)]
pub struct Part {
    pub text: Option<String>,
    pub thinking: Option<List<Thought>>,
}

#[derive(Deserialize)]
pub struct Thought {
    pub text: Option<String>,
}

#[derive(Deserialize)]
pub struct CallDelta<'a> {
    pub index: Option<i64>,
    #[serde(borrow)]
    pub id: Option<Str<'a>>,
    #[serde(borrow)]
    pub function: Option<Function<'a>>,
    #[serde(borrow)]
    pub extra_content: Option<&'a RawValue>,
}

#[derive(Default, Deserialize)]
pub struct Function<'a> {
    #[serde(borrow)]
    pub name: Option<Str<'a>>,
    #[serde(borrow)]
    pub arguments: Option<&'a RawValue>,
}
