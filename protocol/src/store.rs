//! `store/*`: backing up, checking and shrinking the log. Only the host can open it, so these go through the host.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::ThreadId;

/// How much of an export travels in one message. A piece need not end at a line's end, so a record may be of any size.
pub const STORE_PIECE_BYTES: usize = 1 << 20;

/// A connection has one export at a time.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct StoreExportParams {
    /// Every thread, if absent.
    pub thread_id: Option<ThreadId>,
    /// How many bytes have been received. 0 starts an export.
    #[serde(default)]
    pub offset: u64,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct StoreExportResponse {
    pub data_base64: String,
    pub last: bool,
    /// The damaged threads that were met since the piece before.
    pub problems: Vec<StoreProblem>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct StoreImportParams {
    /// How many bytes have been sent before. 0 starts an import.
    #[serde(default)]
    pub offset: u64,
    pub data_base64: String,
    pub last: bool,
}

/// What became of the threads that this piece completed.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct StoreImportResponse {
    pub imported: u64,
    /// The store had them already.
    pub present: u64,
    pub refused: Vec<StoreProblem>,
    /// The line at fault, and why. It ends the import.
    pub bad_line: Option<BadLine>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct BadLine {
    /// From 1.
    pub line: u64,
    pub message: String,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct StoreVerifyParams {
    /// Also brings the indexes into line with the log.
    #[serde(default)]
    pub rebuild: bool,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct StoreVerifyResponse {
    pub threads: u64,
    pub records: u64,
    /// Threads whose log is damaged.
    pub damaged: u64,
    /// Faults in the indexes. With `rebuild`, they are gone now.
    pub index_faults: u64,
    /// Whether pages of sled's file kept indexes from being checked. Only an export and an import get rid of them.
    pub damaged_pages: bool,
    /// The first thousand that remain, of both kinds.
    pub problems: Vec<StoreProblem>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct StoreGcParams {}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct StoreGcResponse {
    pub bytes_before: u64,
    pub bytes_after: u64,
    /// Isolated folders that held no unpromoted work.
    #[serde(default)]
    pub folders_removed: u64,
    #[serde(default)]
    pub checkpoint_bytes_freed: u64,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct StoreProblem {
    pub thread_id: ThreadId,
    pub message: String,
}
