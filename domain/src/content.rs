//! What users and models say, in no provider's terms.

use std::{ops::Add, path::PathBuf, sync::Arc};

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::{ItemId, Text, prompt};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct UserMessage {
    pub id: ItemId,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub client_id: Option<String>,
    pub parts: Vec<Part>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Part {
    Text {
        text: Text,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        spans: Vec<Span>,
    },
    /// A local image is read once, into a `data:` URL, so that history does not change with the file.
    Image {
        url: Text,
        path: Option<PathBuf>,
        detail: Option<String>,
    },
    Skill {
        name: String,
        path: String,
    },
    /// What a skill said when the message called for it. Clients are not shown this.
    SkillText(Text),
    Mention {
        name: String,
        path: String,
    },
}

/// Bytes of a text that the client draws specially.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Span {
    pub start: u64,
    pub end: u64,
    pub placeholder: Option<String>,
}

/// One finished piece of a model's response.
#[derive(Debug, Clone, PartialEq)]
pub enum Output {
    Message(AgentMessage),
    Reasoning(Reasoning),
    Call(ToolCall),
    Search(Arc<Search>),
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct AgentMessage {
    pub id: ItemId,
    pub text: Text,
    /// The provider's label, such as `commentary` or `final_answer`, which it wants back. Or [`Self::PLAN`].
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub phase: Option<String>,
}

impl AgentMessage {
    /// The phase of the part of a message that stood between the tags of a proposed plan.
    pub const PLAN: &str = "proposed_plan";

    pub fn is_plan(&self) -> bool {
        self.phase.as_deref() == Some(Self::PLAN)
    }

    pub(crate) fn as_written(&self) -> Self {
        if !self.is_plan() {
            return self.clone();
        }
        let text = [prompt::PLAN_OPENS, self.text.trim_end(), prompt::PLAN_CLOSES].join("\n").into();
        Self { id: self.id, text, phase: None }
    }
}

/// A step on the web that the provider took for the model.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Search {
    pub id: ItemId,
    pub sought: Sought,
    pub sealed: Option<Sealed>,
}

/// In the words that all providers use.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Sought {
    pub query: Option<String>,
    pub queries: Option<Vec<String>>,
    pub url: Option<String>,
    /// What was looked for in the page at `url`.
    pub pattern: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Reasoning {
    pub id: ItemId,
    pub summary: Vec<Text>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub content: Vec<Text>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sealed: Option<Sealed>,
}

/// Reasoning or results that only the model that made it can read.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Sealed {
    /// See [`Settings::origin`](crate::Settings::origin).
    pub origin: String,
    pub data: Text,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ToolCall {
    pub id: ItemId,
    /// The provider's id, which pairs the call with its result.
    pub call_id: String,
    pub name: String,
    pub format: CallFormat,
    /// Exactly what the model wrote, valid or not.
    pub input: Text,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CallFormat {
    Json,
    Freeform,
}

/// A tool as the model is told of it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ToolSpec {
    pub name: String,
    pub description: String,
    /// The JSON Schema of its arguments. A tool without one takes free-form text.
    pub parameters: Option<Json>,
}

/// JSON that is carried, never looked into.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Json(pub Arc<RawValue>);

impl From<&serde_json::Value> for Json {
    fn from(value: &serde_json::Value) -> Self {
        Self(serde_json::value::to_raw_value(value).expect("a JSON value serialises").into())
    }
}

impl Json {
    pub fn value(&self) -> serde_json::Value {
        serde_json::from_str(self.0.get()).unwrap_or_default()
    }
}

impl PartialEq for Json {
    fn eq(&self, other: &Self) -> bool {
        self.0.get() == other.0.get()
    }
}

/// One element of the history that a model is sent.
#[derive(Debug, Clone, PartialEq)]
pub enum Entry {
    /// Replaces the system prompt.
    Instructions(Text),
    /// Replaces the tools on offer.
    Tools(Arc<[ToolSpec]>),
    /// Something that the app or Rookery tells the model, in the `developer` role.
    Note(Text),
    User(Vec<UserContent>),
    Output(Output),
    Result {
        call_id: String,
        format: CallFormat,
        output: String,
    },
}

#[derive(Debug, Clone, PartialEq)]
pub enum UserContent {
    Text(Text),
    Image { url: Text, detail: Option<String> },
}

/// The stream of an item that a delta extends.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Channel {
    Message,
    ReasoningSummary(u32),
    ReasoningContent(u32),
    CommandOutput,
}

/// Tokens. `cached` and `written` are part of `input`, and `reasoning` part of `output`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Usage {
    pub input: u64,
    pub cached: u64,
    /// Written to the cache, where the provider charges for that.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub written: u64,
    pub output: u64,
    pub reasoning: u64,
    /// In billionths of a US dollar. Zero if no price is known.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub cost: u64,
}

pub(crate) fn is_zero<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

impl Add for Usage {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            input: self.input.saturating_add(other.input),
            cached: self.cached.saturating_add(other.cached),
            written: self.written.saturating_add(other.written),
            output: self.output.saturating_add(other.output),
            reasoning: self.reasoning.saturating_add(other.reasoning),
            cost: self.cost.saturating_add(other.cost),
        }
    }
}

/// Why a model call or a turn failed.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TurnError {
    pub kind: ErrorKind,
    pub message: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ErrorKind {
    Unauthorized,
    BadRequest,
    ModelNotFound,
    ContextWindowExceeded,
    QuotaExhausted,
    BudgetSpent,
    RateLimited,
    Overloaded,
    ServerError,
    ConnectionFailed,
    StreamCut,
    Other,
}

/// What a patch does to one file.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct FileChange {
    /// Absolute.
    pub path: PathBuf,
    pub kind: ChangeKind,
    /// The whole text of an added or deleted file, or the unified hunks of an updated one.
    pub diff: Text,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ChangeKind {
    Add,
    Delete,
    Update { move_to: Option<PathBuf> },
}
