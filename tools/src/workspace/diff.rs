//! The net effect of spans, as a diff and as counts of lines.

use std::{
    path::{Path, PathBuf},
    time::Instant,
};

use rookery_domain::{FileSpan, FileStat};

use super::{
    Result,
    history::{self, History},
    limits::{DIFF_TIME, MAX_DIFF_BYTES},
    store::{
        Objects,
        tree::{Change, Entry, Kind},
    },
};
use crate::patch::{
    git_format::{GitMode, Label, not_shown, section},
    unified,
};

const MAX_COMMENTS: usize = 100;

pub fn render(objects: &mut Objects, spans: &[FileSpan]) -> Result<String> {
    let deadline = Instant::now() + DIFF_TIME;
    let (mut sections, mut hidden) = (String::new(), Vec::new());
    for (path, change) in net_changes(objects, spans)? {
        let reason = match file_diff(objects, &path, change, deadline)? {
            Ok(text) if sections.len() + text.len() <= MAX_DIFF_BYTES => {
                sections += &text;
                continue;
            }
            Ok(_) => "the diff is too large",
            Err(reason) => reason,
        };
        hidden.push((path, reason));
    }
    let mut comments: String = hidden.iter().take(MAX_COMMENTS).map(|(path, why)| not_shown(path, why)).collect();
    if hidden.len() > MAX_COMMENTS {
        comments += &format!("# Not shown: {} more files\n", hidden.len() - MAX_COMMENTS);
    }
    Ok(comments + &sections)
}

pub fn stat(objects: &mut Objects, spans: &[FileSpan]) -> Result<Vec<FileStat>> {
    let deadline = Instant::now() + DIFF_TIME;
    let changes = net_changes(objects, spans)?;
    let count = |(path, change)| {
        let counts = texts(objects, change)?.map(|[old, new]| unified::count(&old, &new, deadline));
        let (insertions, deletions) = counts.unwrap_or_default();
        Ok(FileStat { path, insertions, deletions })
    };
    changes.into_iter().map(count).collect()
}

/// Both sides' content, unless either is binary or too large. A missing side is empty, as are two equal ones.
pub fn texts(objects: &mut Objects, change: Change) -> Result<Option<[Vec<u8>; 2]>> {
    let ids = [change.before, change.after].map(|side| side.map(|entry| entry.id));
    if ids[0] == ids[1] && !changes_kind(change) {
        return Ok(Some(Default::default()));
    }
    let [old, new] = ids.map(|id| id.map_or(Ok(Some(Vec::new())), |id| history::text(objects, id)));
    Ok(old?.zip(new?).map(Into::into))
}

fn net_changes(objects: &mut Objects, spans: &[FileSpan]) -> Result<Vec<(PathBuf, Change)>> {
    let mut history = History::default();
    spans.iter().try_for_each(|span| history.add(objects, span, |_, _| true))?;
    let mut changes = Vec::new();
    for (path, steps) in history.0 {
        let change = history::net(objects, &steps)?;
        changes.extend((change.before != change.after).then_some((path, change)));
    }
    Ok(changes)
}

/// The inner error says why the file cannot be shown.
fn file_diff(
    objects: &mut Objects,
    path: &Path,
    change: Change,
    deadline: Instant,
) -> Result<std::result::Result<String, &'static str>> {
    let Some([old, new]) = texts(objects, change)? else { return Ok(Err("binary or too large")) };
    let [before, after] = [change.before, change.after].map(|side| side.map(|entry| Label { path, mode: mode(entry) }));
    let part = |before, after, old: &[u8], new: &[u8]| {
        let hunks = String::from_utf8(unified::hunks(old, new, deadline)).map_err(|_| "not UTF-8")?;
        Ok(section(before, after, &hunks))
    };
    if changes_kind(change) {
        return Ok(part(before, None, &old, &[]).and_then(|deleted| Ok(deleted + &part(None, after, &[], &new)?)));
    }
    Ok(part(before, after, &old, &new))
}

/// Git writes a file that becomes a symlink, or the reverse, as a deletion and an addition.
fn changes_kind(change: Change) -> bool {
    change.before.zip(change.after).is_some_and(|(old, new)| (old.kind == Kind::Symlink) != (new.kind == Kind::Symlink))
}

fn mode(entry: Entry) -> GitMode {
    match entry.kind {
        Kind::Symlink => GitMode::Symlink,
        Kind::File(mode) if mode & 0o100 != 0 => GitMode::Executable,
        Kind::File(_) | Kind::Folder => GitMode::File,
    }
}
