//! The lines of Codex's files, as far as they matter here. Unknown kinds and fields are passed over.

use std::{collections::BTreeMap, path::PathBuf, time::UNIX_EPOCH};

use rookery_domain::{Millis, Sought, Text, ThreadId};
use serde::Deserialize;
use serde_json::{Value, value::RawValue};

#[derive(Deserialize)]
pub struct Line {
    pub timestamp: Option<String>,
    /// Its place in the thread, across files.
    pub ordinal: Option<u64>,
    #[serde(rename = "type")]
    kind: String,
    payload: Box<RawValue>,
    metadata: Option<Marks>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Marks {
    /// The message is a compaction's summary, and no answer.
    pub compaction_output: bool,
    pub client_authored: bool,
}

pub enum Entry {
    Header(Box<Header>),
    Context(Box<Context>),
    Item(Item, Marks),
    Event(Event),
    /// With its summary, which is empty if only the provider can read it.
    Compacted(Text),
    Other,
}

impl Line {
    pub fn bytes(&self) -> usize {
        self.payload.get().len()
    }

    pub fn entry(self) -> serde_json::Result<Entry> {
        #[derive(Deserialize)]
        struct Compacted {
            #[serde(default)]
            message: Text,
        }
        let payload = self.payload.get();
        Ok(match &*self.kind {
            "session_meta" => Entry::Header(serde_json::from_str(payload)?),
            "turn_context" => Entry::Context(serde_json::from_str(payload)?),
            "response_item" => Entry::Item(serde_json::from_str(payload)?, self.metadata.unwrap_or_default()),
            "event_msg" => Entry::Event(serde_json::from_str(payload)?),
            "compacted" => Entry::Compacted(serde_json::from_str::<Compacted>(payload)?.message),
            _ => Entry::Other,
        })
    }
}

pub fn millis(timestamp: Option<&str>) -> Option<Millis> {
    humantime::parse_rfc3339(timestamp?).ok()?.duration_since(UNIX_EPOCH).ok()?.as_millis().try_into().ok()
}

#[derive(Clone, Deserialize)]
pub struct Header {
    pub id: ThreadId,
    pub timestamp: Option<String>,
    pub cwd: PathBuf,
    pub originator: Option<String>,
    /// A word, or `{"subagent": …}`.
    #[serde(default)]
    pub source: Value,
    pub thread_source: Option<String>,
    pub forked_from_id: Option<ThreadId>,
    pub model_provider: Option<String>,
    #[serde(default)]
    pub base_instructions: Value,
    #[serde(default)]
    pub dynamic_tools: Value,
    pub history_base: Option<Base>,
    #[serde(default)]
    pub git: Value,
}

/// The file that holds the history before this one's.
#[derive(Clone, Copy, Deserialize)]
pub struct Base {
    #[serde(rename = "thread_id")]
    pub file: ThreadId,
    pub end_ordinal_exclusive: u64,
}

/// A thread's settings. Rights stay JSON, so that a form that is not known narrows them and damages no line.
#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct Context {
    pub cwd: Option<PathBuf>,
    pub model: Option<String>,
    pub model_provider_id: Option<String>,
    #[serde(alias = "reasoning_effort")]
    pub effort: Option<String>,
    pub developer_instructions: Option<Text>,
    pub collaboration_mode: Value,
    pub approval_policy: Value,
    pub approvals_reviewer: Value,
    pub permission_profile: Value,
    pub sandbox_policy: Value,
}

/// What the model was sent, or wrote.
#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Item {
    Message {
        role: String,
        content: Vec<Content>,
        phase: Option<String>,
        #[serde(default, rename = "internal_chat_message_metadata_passthrough")]
        labels: Value,
    },
    Reasoning {
        summary: Vec<Content>,
        content: Option<Vec<Content>>,
        encrypted_content: Option<Text>,
    },
    FunctionCall {
        call_id: String,
        namespace: Option<String>,
        name: String,
        arguments: Text,
    },
    CustomToolCall {
        call_id: String,
        name: String,
        input: Text,
    },
    LocalShellCall {
        call_id: String,
        action: Value,
    },
    #[serde(alias = "custom_tool_call_output")]
    FunctionCallOutput {
        call_id: String,
        output: Output,
    },
    WebSearchCall {
        action: Option<Sought>,
    },
    #[serde(other)]
    Other,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Content {
    pub text: Option<Text>,
    pub image_url: Option<Text>,
}

#[derive(Deserialize)]
#[serde(untagged)]
pub enum Output {
    Text(Text),
    Parts(Vec<Content>),
}

/// What clients were told.
#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Event {
    #[serde(alias = "turn_started")]
    TaskStarted {
        turn_id: Option<String>,
    },
    #[serde(alias = "turn_complete")]
    TaskComplete {
        #[serde(default)]
        error: Value,
    },
    TurnAborted {},
    ThreadRolledBack {
        num_turns: usize,
    },
    ThreadSettingsApplied {
        thread_settings: Box<Context>,
    },
    TokenCount {
        info: Option<Counts>,
    },
    ItemCompleted {
        item: Shown,
    },
    // A file in Codex's `legacy` mode has these in place of `ItemCompleted`.
    UserMessage {
        message: Text,
        local_images: Option<Vec<PathBuf>>,
    },
    PatchApplyEnd(Patched),
    McpToolCallEnd {
        call_id: String,
        invocation: McpTool,
        #[serde(default)]
        result: Value,
    },
    #[serde(other)]
    Other,
}

#[derive(Deserialize)]
#[serde(tag = "type")]
pub enum Shown {
    UserMessage {
        content: Vec<Input>,
    },
    FileChange(Patched),
    McpToolCall {
        id: String,
        #[serde(flatten)]
        tool: McpTool,
        status: String,
    },
    #[serde(other)]
    Other,
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Input {
    Text {
        text: Text,
    },
    LocalImage {
        path: PathBuf,
    },
    #[serde(other)]
    Other,
}

#[derive(Deserialize)]
pub struct Patched {
    #[serde(alias = "id")]
    pub call_id: String,
    #[serde(default)]
    pub changes: BTreeMap<PathBuf, Change>,
    pub status: Option<String>,
    pub success: Option<bool>,
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Change {
    Add { content: Text },
    Delete { content: Text },
    Update { unified_diff: Text, move_path: Option<PathBuf> },
}

#[derive(Deserialize)]
pub struct McpTool {
    pub server: String,
    pub tool: String,
}

#[derive(Deserialize)]
pub struct Counts {
    pub total_token_usage: Tokens,
    pub last_token_usage: Tokens,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Tokens {
    pub input_tokens: u64,
    pub cached_input_tokens: u64,
    pub cache_write_input_tokens: u64,
    pub output_tokens: u64,
    pub reasoning_output_tokens: u64,
}
