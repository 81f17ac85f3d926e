//! Items: the units of a turn, each of which starts, may stream, and completes.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{CollabAgentToolCall, ItemId, Text};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ThreadItem {
    pub id: ItemId,
    #[serde(flatten)]
    pub body: ItemBody,
    pub started_at_ms: Option<u64>,
    pub completed_at_ms: Option<u64>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum ItemBody {
    UserMessage {
        client_id: Option<String>,
        content: Vec<UserInput>,
    },
    AgentMessage(AgentMessage),
    Reasoning {
        summary: Vec<Text>,
        content: Vec<Text>,
    },
    CommandExecution(CommandExecution),
    FileChange {
        changes: Vec<FileUpdateChange>,
        status: ToolStatus,
    },
    CollabAgentToolCall(CollabAgentToolCall),
    McpToolCall(Box<crate::McpToolCall>),
    DynamicToolCall(crate::DynamicToolCall),
    Plan {
        text: Text,
    },
    WebSearch {
        query: String,
        action: Option<WebSearchAction>,
        results: Option<Vec<serde_json::Value>>,
    },
    EnteredReviewMode {
        review: Text,
    },
    ExitedReviewMode {
        review: Text,
    },
    ImageView {
        path: PathBuf,
    },
    ContextCompaction {
        /// The turn ended first, so nothing was compacted.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        abandoned: bool,
    },
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum UserInput {
    Text {
        text: Text,
        #[serde(default, rename = "text_elements")]
        text_elements: Vec<TextElement>,
    },
    Image {
        url: Text,
        detail: Option<ImageDetail>,
    },
    LocalImage {
        path: PathBuf,
        detail: Option<ImageDetail>,
    },
    Skill {
        name: String,
        path: String,
    },
    Mention {
        name: String,
        path: String,
    },
}

impl UserInput {
    pub fn text(text: impl Into<Text>) -> Self {
        Self::Text { text: text.into(), text_elements: Vec::new() }
    }
}

/// A span of a message that the client draws specially.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct TextElement {
    pub byte_range: ByteRange,
    pub placeholder: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ByteRange {
    pub start: u64,
    pub end: u64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum ImageDetail {
    Auto,
    Low,
    High,
    Original,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct AgentMessage {
    pub text: Text,
    pub phase: Option<MessagePhase>,
    pub memory_citation: Option<Value>,
    pub moderation: Option<Value>,
    pub delivery: Option<Value>,
    pub questions: Option<Value>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum MessagePhase {
    Commentary,
    PartialAnswer,
    FinalAnswer,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct CommandExecution {
    pub command: String,
    pub cwd: PathBuf,
    pub status: ToolStatus,
    pub source: CommandSource,
    pub command_actions: Vec<CommandAction>,
    pub aggregated_output: Option<Text>,
    pub exit_code: Option<i32>,
    pub duration_ms: Option<u64>,
    pub process_id: Option<String>,
    pub plugin_id: Option<String>,
    pub script_path: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum CommandSource {
    Agent,
    UserShell,
    /// A command that may run on as a terminal.
    UnifiedExecStartup,
    /// Typing into a terminal, or waiting for it.
    UnifiedExecInteraction,
}

/// What a command does, for a client to show in place of its text.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum CommandAction {
    Read { command: Text, name: String, path: PathBuf },
    ListFiles { command: Text, path: Option<String> },
    Search { command: Text, query: Option<String>, path: Option<String> },
    Unknown { command: Text },
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum ToolStatus {
    InProgress,
    Completed,
    Failed,
    Declined,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct FileUpdateChange {
    pub path: PathBuf,
    pub kind: PatchChangeKind,
    /// The whole text of an added or deleted file, or the hunks of an updated one.
    pub diff: Text,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "camelCase")]
pub enum PatchChangeKind {
    Add,
    Delete,
    Update { move_path: Option<PathBuf> },
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "camelCase")]
pub enum WebSearchAction {
    Search { query: Option<String>, queries: Option<Vec<String>> },
    OpenPage { url: Option<String> },
    FindInPage { url: Option<String>, pattern: Option<String> },
    Other,
}
