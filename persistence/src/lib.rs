//! The event log: one ordered map for records and indexes, and plain files for large records.
//!
//! A thread is a head over a chain of segments. It appends to its own, and a fork or a revert opens a new one on top
//! of any earlier record, so neither copies anything. This crate runs no agent.

mod codec;
mod commit;
mod database;
mod error;
mod history;
mod index;
mod keys;
mod lineage;
mod list;
mod log;
mod lookup;
mod payloads;
mod reclaim;
pub mod search;
mod store;
#[cfg(test)]
mod tests;
pub mod timeline;
mod tree;
mod upkeep;
mod writer;

pub use database::FORMAT;
pub use error::{Error, Result};
pub use history::History;
pub use list::{ListCursor, ListQuery, Order};
pub use log::Log;
pub use store::{Creation, Store};
pub use upkeep::{Export, ExportPiece, Import};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Direction {
    Forward,
    Backward,
}
