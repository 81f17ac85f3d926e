//! The `apply_patch` tool: all of a patch or none of it, even across a crash. Everything here blocks.
//!
//! A changed file is replaced, never written in place. So a reader sees one whole version, and a hard link cannot
//! carry a write out of the sandbox: the file's other names keep the old content.

mod change;
pub(crate) mod disk;
mod edit;
mod error;
pub(crate) mod git_format;
pub(crate) mod journal;
mod limits;
mod locks;
mod parse;
mod plan;
mod resolve;
mod search;
mod settle;
mod syncing;
#[cfg(test)]
mod tests;
pub(crate) mod transaction;
mod turn_diff;
pub(crate) mod unified;

pub use error::{PatchError, Refusal};
pub use plan::{Plan, plan, plan_without};
pub use settle::recover;
pub use turn_diff::TurnDiff;
#[cfg(feature = "fuzzing")]
pub use {
    edit::apply_hunks,
    parse::{Hunk, HunkLine, Operation, parse},
};
