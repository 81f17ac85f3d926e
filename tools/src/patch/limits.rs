//! What keeps one patch from taking the host's memory or time.

use std::time::Duration;

pub const MIB: usize = 1 << 20;

/// For a file before and after the patch, and for the patch itself.
pub const MAX_FILE_BYTES: usize = 16 * MIB;
pub const MAX_FILE_LINES: usize = 1_000_000;

pub const MAX_OPERATIONS: usize = 1_000;
pub const MAX_HUNKS: usize = 10_000;
pub const MAX_NEW_FOLDERS: usize = 1_000;
/// A file counts once for each operation on it.
pub const MAX_TOTAL_BYTES: usize = 64 * MIB;

/// How much may be scanned to place the hunks of one file. Tests reach a lower limit, since they are not optimised.
pub const MAX_SEARCH_BYTES: usize = if cfg!(test) { 16 * MIB } else { 1024 * MIB };

pub const MAX_PATH_BYTES: usize = 4096;
pub const MAX_SYMLINKS: usize = 40;

/// The old and new contents that a turn's diff keeps in memory.
pub const MAX_TURN_DIFF_BYTES: usize = 8 * MIB;
/// After this long, a diff is still right but no longer minimal.
pub const DIFF_TIME: Duration = Duration::from_millis(250);

pub fn is_oversized(bytes: &[u8]) -> bool {
    bytes.len() > MAX_FILE_BYTES || memchr::memchr_iter(b'\n', bytes).count() > MAX_FILE_LINES
}
