//! The net effect of spans, as a diff and as counts of lines.

use std::{
    path::{Path, PathBuf},
    time::Instant,
};

use rookery_domain::{FileSpan, FileStat};

use super::{
    Result,
    git::binary_patch,
    history::{self, History},
    limits::{DIFF_TIME, MAX_DIFF_BYTES},
    store::{
        Objects,
        tree::{Change, Entry, Kind},
    },
};
use crate::patch::{
    git_format::{GitMode, Label, binary_section, not_shown, section},
    unified,
};

const MAX_COMMENTS: usize = 100;

pub fn render(objects: &mut Objects, spans: &[FileSpan]) -> Result<String> {
    let deadline = Instant::now() + DIFF_TIME;
    let (mut sections, mut hidden) = (String::new(), Vec::new());
    for (path, change) in net_changes(objects, spans)? {
        let reason = match file_diff(objects, &path, change, deadline)? {
            Some(text) if sections.len() + text.len() <= MAX_DIFF_BYTES => {
                sections += &text;
                continue;
            }
            Some(_) => "the diff is too large",
            None => "binary or too large",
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

/// `None` for a file that is binary or too large.
fn file_diff(objects: &mut Objects, path: &Path, change: Change, deadline: Instant) -> Result<Option<String>> {
    let Some([old, new]) = texts(objects, change)? else { return Ok(None) };
    let [before, after] = [change.before, change.after].map(|side| side.map(|entry| Label { path, mode: mode(entry) }));
    let part = |before: Option<Label>, after: Option<Label>| {
        let (old, new) = (before.map(|_| &old[..]), after.map(|_| &new[..]));
        match String::from_utf8(unified::hunks(old.unwrap_or_default(), new.unwrap_or_default(), deadline)) {
            Ok(hunks) => section(before, after, &hunks),
            // A diff is a Unicode string, so text in another encoding has to go as binary.
            Err(_) => binary_section(before, after, &binary_patch(old, new)),
        }
    };
    Ok(Some(if changes_kind(change) { part(before, None) + &part(None, after) } else { part(before, after) }))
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
