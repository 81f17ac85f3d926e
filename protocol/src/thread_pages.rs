//! Paging through threads, turns and items.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{ItemId, ItemsView, Thread, ThreadId, ThreadItem, Turn, TurnId};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(rename = "{T}Page")]
pub struct Page<T> {
    pub data: Vec<T>,
    /// Continues after this page. Null on the last.
    pub next_cursor: Option<String>,
    /// Starts at this page's first entry, for paging the other way.
    pub backwards_cursor: Option<String>,
}

pub type ThreadsPage = Page<Thread>;
pub type TurnsPage = Page<Turn>;
pub type ItemsPage = Page<ItemEntry>;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum SortDirection {
    Asc,
    Desc,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ThreadListParams {
    pub cursor: Option<String>,
    pub limit: Option<u32>,
    pub sort_key: Option<ThreadSortKey>,
    pub sort_direction: Option<SortDirection>,
    pub archived: Option<bool>,
    pub cwd: Option<CwdFilter>,
    /// Part of the name or the preview, in any case.
    pub search_term: Option<String>,
    pub model_providers: Option<Vec<String>>,
    pub originators: Option<Vec<String>>,
    /// By default, the threads of apps and not those of `exec`.
    pub source_kinds: Option<Vec<String>>,
    pub included_thread_ids: Option<Vec<ThreadId>>,
    pub excluded_thread_ids: Option<Vec<ThreadId>>,
    pub parent_thread_id: Option<ThreadId>,
    pub ancestor_thread_id: Option<ThreadId>,
    pub attached_to_thread_id: Option<String>,
    pub project_id: Option<String>,
    pub section_id: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ThreadSortKey {
    CreatedAt,
    UpdatedAt,
    RecencyAt,
    SectionPosition,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "a path or a list of paths")]
pub enum CwdFilter {
    One(PathBuf),
    Any(Vec<PathBuf>),
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ThreadLoadedListParams {
    pub cursor: Option<ThreadId>,
    pub limit: Option<u32>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ThreadLoadedListResponse {
    pub data: Vec<ThreadId>,
    pub next_cursor: Option<ThreadId>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ThreadTurnsListParams {
    pub thread_id: ThreadId,
    pub cursor: Option<String>,
    #[serde(flatten)]
    pub options: TurnsPageOptions,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct TurnsPageOptions {
    pub limit: Option<u32>,
    /// Newest first by default.
    pub sort_direction: Option<SortDirection>,
    /// `summary` by default.
    pub items_view: Option<ItemsView>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ThreadItemsListParams {
    pub thread_id: ThreadId,
    pub turn_id: Option<TurnId>,
    pub cursor: Option<ItemsCursor>,
    pub limit: Option<u32>,
    /// Oldest first by default.
    pub sort_direction: Option<SortDirection>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged, rename_all_fields = "camelCase", expecting = "a cursor or an item anchor")]
pub enum ItemsCursor {
    Opaque(String),
    /// Starts past this item of the requested turn.
    Anchor {
        item_id: ItemId,
    },
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ItemEntry {
    pub turn_id: TurnId,
    pub item: ThreadItem,
    pub started_at_ms: Option<u64>,
    pub completed_at_ms: Option<u64>,
}

/// Finds threads as people name them, without listing all.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ThreadLookUpParams {
    /// A whole name.
    pub name: Option<String>,
    /// Places in the order of ids. No thread need have them.
    #[serde(default)]
    pub around: Vec<ThreadId>,
    /// How many threads to give from each place, in each direction. By default 1.
    pub count: Option<u32>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ThreadLookUpResponse {
    /// Of the threads that have the name and are not archived, the one that was last used.
    pub named: Option<Thread>,
    /// In the order of their ids, archived or not.
    pub neighbours: Vec<Thread>,
}
