//! Why a patch failed, in words for the model. They may quote the patch, but never a file:
//! a patch is planned before anyone has checked that the agent may see its files.

use std::{
    io,
    path::{Path, PathBuf},
};

use super::limits::{MAX_FILE_BYTES, MAX_FILE_LINES, MAX_HUNKS, MAX_NEW_FOLDERS, MAX_OPERATIONS, MAX_TOTAL_BYTES, MIB};

/// No file was changed, unless the variant says otherwise.
#[derive(Debug, thiserror::Error)]
pub enum PatchError {
    #[error("line {line} of the patch: {problem}")]
    Syntax { line: usize, problem: String },
    #[error(
        "the patch is too large; split it. The limits are {} MiB, {MAX_OPERATIONS} operations, {MAX_HUNKS} hunks, \
         {MAX_NEW_FOLDERS} new folders and {} MiB of files",
        MAX_FILE_BYTES / MIB,
        MAX_TOTAL_BYTES / MIB
    )]
    TooLarge,
    #[error("{}, hunk {hunk}: {problem}", path.display())]
    Mismatch { path: PathBuf, hunk: usize, problem: String },
    #[error("{}: {reason}", path.display())]
    Refused { path: PathBuf, reason: Refusal },
    #[error("{} was changed by something else meanwhile; read it and send the patch again", path.display())]
    Changed { path: PathBuf },
    #[error("{}: {error}", path.display())]
    Io { path: PathBuf, error: io::Error },
    #[error("the patch was applied, but the disk did not confirm it: {0}")]
    NotSynced(Box<PatchError>),
    #[error("{cause}. Undoing the patch failed too, so check its files: {}", problems.join("; "))]
    NotUndone { cause: Box<PatchError>, problems: Vec<String> },
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    #[error("there is no such file")]
    Missing,
    #[error("the sandbox hides this path")]
    Hidden,
    #[error("this is a folder; a patch works on single files")]
    Folder,
    #[error("this is not a regular file")]
    Special,
    #[error("a patch handles files of up to {} MiB and {MAX_FILE_LINES} lines; use a command", MAX_FILE_BYTES / MIB)]
    Oversized,
    #[error("its hunks take too long to find; send fewer at once")]
    LongSearch,
    #[error("the file is read-only; if it is meant to change, make it writable first")]
    ReadOnly,
    #[error("a file is already there; to replace it, delete it earlier in the same patch")]
    Occupied,
    #[error("a patch cannot move a symlink; use a command, or name the file that it points to")]
    MovesSymlink,
    #[error("one path cannot be both a file and a folder, even at different points of a patch")]
    FileAsFolder,
    #[error("the path leads through too many symlinks")]
    SymlinkLoop,
    #[error("the path is too long")]
    LongPath,
    #[error("the path leads to a name that is not Unicode")]
    NotUnicode,
}

impl Refusal {
    pub(super) fn of(self, path: &Path) -> PatchError {
        PatchError::Refused { path: path.to_owned(), reason: self }
    }
}

pub trait IoContext<T> {
    fn at(self, path: &Path) -> Result<T, PatchError>;
}

impl<T> IoContext<T> for io::Result<T> {
    fn at(self, path: &Path) -> Result<T, PatchError> {
        self.map_err(|error| PatchError::Io { path: path.to_owned(), error })
    }
}

/// Enough of the patch's own lines for the model to recognise them.
pub fn excerpt(lines: &[&str]) -> String {
    const LINES: usize = 20;
    const LINE_BYTES: usize = 200;
    let shorten = |line: &&str| match line.floor_char_boundary(LINE_BYTES) {
        end if end < line.len() => format!("{}…", &line[..end]),
        _ => (*line).to_owned(),
    };
    let rest = (lines.len() > LINES).then(|| format!("… and {} more lines", lines.len() - LINES));
    lines.iter().take(LINES).map(shorten).chain(rest).collect::<Vec<_>>().join("\n")
}
