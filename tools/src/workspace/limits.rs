//! What keeps one workspace from taking the host's memory, time or disk.

use std::time::Duration;

const MIB: usize = 1 << 20;

/// Files and folders that a walk may meet. An ignored folder is one. Tests reach a lower limit.
pub const MAX_ENTRIES: usize = if cfg!(test) { 3_000 } else { 250_000 };
pub const MAX_TOTAL_BYTES: u64 = 4 << 30;
/// Deeper folders are left out.
pub const MAX_DEPTH: usize = 100;
pub const REFUSAL_TIME: Duration = Duration::from_secs(10);

/// A larger file is streamed.
pub const MAX_BUFFERED_BYTES: usize = MIB;

/// A larger file is not compared or merged by line.
pub const MAX_TEXT_BYTES: usize = 8 * MIB;
pub const MAX_TEXT_LINES: usize = 500_000;
pub const MAX_DIFF_BYTES: usize = 2 * MIB;
/// After this long, a diff is still right but no longer minimal.
pub const DIFF_TIME: Duration = Duration::from_secs(2);

/// For git's configuration and ignore files.
pub const MAX_SETTINGS_BYTES: u64 = MIB as u64;
pub const MAX_GIT_INDEX_BYTES: u64 = 128 * MIB as u64;

/// What is remembered in memory, over all roots.
pub const MAX_CACHED_ENTRIES: usize = if cfg!(test) { 100 } else { 250_000 };
pub const MAX_CACHED_ROOTS: usize = if cfg!(test) { 4 } else { 1024 };
