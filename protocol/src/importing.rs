//! `import/codex`: bringing over the threads that Codex has stored.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::ThreadId;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct ImportCodexParams {
    /// Codex's home. By default `$CODEX_HOME`, or else `~/.codex`.
    pub home: Option<PathBuf>,
    /// Only this thread.
    pub thread_id: Option<ThreadId>,
    pub cursor: Option<ThreadId>,
    /// Also takes a thread that was imported and then deleted, or whose sandbox hides files.
    pub force: bool,
}

/// A request takes some of the threads, the oldest first.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ImportCodexResponse {
    pub home: PathBuf,
    pub data: Vec<CodexImport>,
    pub next_cursor: Option<ThreadId>,
    /// On the first page: what is wrong with files that belong to no one thread.
    pub problems: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct CodexImport {
    /// Codex's.
    pub thread_id: ThreadId,
    pub outcome: ImportOutcome,
    /// The thread that holds Codex's version, if Codex's id has other turns here.
    pub continued_as: Option<ThreadId>,
    /// Why it was not imported, or what was left out or narrowed.
    pub notes: Vec<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum ImportOutcome {
    Imported,
    Updated,
    Forked,
    Unchanged,
    /// There is nothing in it to want.
    Skipped,
    Failed,
}
