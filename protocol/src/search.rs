//! Searching what users and agents said.

use std::ops::Range;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{ItemId, SortDirection, Thread, ThreadId, ThreadSortKey, TurnId, rpc::RequestId};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SearchParams {
    /// Part of a message, in any case.
    pub search_term: String,
    pub cursor: Option<String>,
    pub limit: Option<u32>,
    pub sort_key: Option<ThreadSortKey>,
    pub sort_direction: Option<SortDirection>,
    pub archived: Option<bool>,
    pub source_kinds: Option<Vec<String>>,
}

/// The same search, which also tells of its results as it finds them.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct SearchStreamParams(pub SearchParams);

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SearchResult {
    pub thread: Thread,
    pub snippet: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SearchPartialNotification {
    pub request_id: RequestId,
    pub data: Vec<SearchResult>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SearchCancelParams {
    pub request_id: RequestId,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct SearchStreamCancelParams(pub SearchCancelParams);

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SearchOccurrencesParams {
    pub thread_id: ThreadId,
    pub search_term: String,
    pub cursor: Option<String>,
    pub limit: Option<u32>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SearchOccurrence {
    pub turn_id: TurnId,
    pub item_id: ItemId,
    pub snippet: String,
    /// In UTF-16 code units.
    pub snippet_match_range: Range<usize>,
    /// For `thread/turns/list`.
    pub turn_cursor: String,
}
