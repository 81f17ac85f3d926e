//! What an app adds to a thread besides turns: facts for its lists, and items for the model's history.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{ImageDetail, MessagePhase, Text, ThreadId, turn::nullable};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct GitInfo {
    pub sha: Option<String>,
    pub branch: Option<String>,
    pub origin_url: Option<String>,
}

/// What is absent stays as it is, and what is null is cleared.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct GitInfoChange {
    #[serde(deserialize_with = "nullable", skip_serializing_if = "Option::is_none")]
    pub sha: Option<Option<String>>,
    #[serde(deserialize_with = "nullable", skip_serializing_if = "Option::is_none")]
    pub branch: Option<Option<String>>,
    #[serde(deserialize_with = "nullable", skip_serializing_if = "Option::is_none")]
    pub origin_url: Option<Option<String>>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct MetadataUpdateParams {
    pub thread_id: ThreadId,
    pub git_info: Option<GitInfoChange>,
    /// A choice of the app's, which is kept and shown, and has no effect.
    pub daybreak_enabled: Option<bool>,
    /// There are no projects, so only the empty id is taken.
    pub project_id: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct InjectItemsParams {
    pub thread_id: ThreadId,
    /// In the format of the Responses API.
    pub items: Vec<Value>,
}

/// Those items of the Responses API that every provider can be sent.
#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum HistoryItem {
    Message { role: HistoryRole, content: HistoryContent, phase: Option<MessagePhase> },
    FunctionCall { call_id: String, name: String, arguments: Text },
    FunctionCallOutput { call_id: String, output: HistoryContent },
    CustomToolCall { call_id: String, name: String, input: Text },
    CustomToolCallOutput { call_id: String, output: HistoryContent },
    Reasoning {},
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum HistoryRole {
    User,
    Assistant,
    Developer,
    System,
}

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(
    untagged,
    expecting = "content must be a string, or a list of input_text, output_text and input_image with an image_url"
)]
pub enum HistoryContent {
    Text(Text),
    Parts(Vec<HistoryPart>),
}

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum HistoryPart {
    InputText { text: Text },
    OutputText { text: Text },
    InputImage { image_url: Text, detail: Option<ImageDetail> },
}
