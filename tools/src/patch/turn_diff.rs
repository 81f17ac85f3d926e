//! The net change of a turn's patches, as a diff that `git apply` takes.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
    time::Instant,
};

use rookery_os::folder::Attributes;

use super::{
    change::{Change, Changes, Delta, Kind, Side, deltas},
    git_format::{GitMode, Label, not_shown, section},
    limits::{DIFF_TIME, MAX_TURN_DIFF_BYTES},
    unified,
};

/// Each file as the turn's first patch found it, and as its last patch left it.
#[derive(Debug, Default)]
pub struct TurnDiff {
    changes: Changes,
    bytes_kept: usize,
    too_large: BTreeSet<PathBuf>,
}

impl TurnDiff {
    /// Paths are relative to `root`. A file that such a diff cannot hold is named in a comment at the top,
    /// which git skips.
    pub fn render(&self, root: &Path) -> String {
        let root = root.canonicalize().unwrap_or_else(|_| root.to_owned());
        let is_shown = |path: &Path| path.strip_prefix(&root).is_ok_and(|it| it.iter().all(|name| name != ".git"));
        let (shown, outside): (Vec<_>, Vec<_>) = self.changes.iter().partition(|(path, _)| is_shown(path));
        let mut comments: Vec<String> = (self.too_large.iter().map(|path| not_shown(path, "too large")))
            .chain(outside.iter().map(|(path, _)| not_shown(path, "outside the working tree")))
            .collect();

        let deadline = Instant::now() + DIFF_TIME;
        let mut sections = String::new();
        for delta in deltas(shown.iter().map(|&(path, change)| (path.as_path(), change))) {
            let (old, new, named) = match delta {
                Delta::Add(new) => (None, Some(new), new),
                Delta::Delete(old) => (Some(old), None, old),
                Delta::Update(old, new) => (Some(old), Some(new), new),
            };
            let [old_bytes, new_bytes] = [old, new].map(|side| side.map_or(&[][..], |side| &side.version.bytes));
            match String::from_utf8(unified::hunks(old_bytes, new_bytes, deadline)) {
                Ok(hunks) => {
                    let [old, new] = [old, new].map(|side| side.map(|side| labelled(side, &root)));
                    sections += &section(old, new, &hunks);
                }
                Err(_) => comments.push(not_shown(named.path, "not UTF-8")),
            }
        }
        comments.concat() + &sections
    }

    pub(super) fn record(&mut self, mut patch: Changes) {
        patch.retain(|path, change| change.is_real() && !self.too_large.contains(path));
        for change in patch.values_mut() {
            if let Some(earlier) = change.moved_from.as_ref().and_then(|source| self.changes.get(source)) {
                change.moved_from = earlier.moved_from.clone().or(change.moved_from.take());
            }
        }
        for (path, mut change) in patch {
            if let Some(earlier) = self.changes.remove(&path) {
                self.bytes_kept -= size(&earlier);
                change.before = earlier.before;
                change.moved_from = change.moved_from.or(earlier.moved_from);
            }
            if self.bytes_kept + size(&change) > MAX_TURN_DIFF_BYTES {
                self.too_large.insert(path);
            } else if change.is_real() {
                self.bytes_kept += size(&change);
                self.changes.insert(path, change);
            }
        }
    }
}

fn size(change: &Change) -> usize {
    change.before.iter().chain(&change.after).map(|version| version.bytes.len()).sum()
}

fn labelled<'a>(side: Side<'a>, root: &Path) -> Label<'a> {
    let mode = match side.version.kind {
        Kind::Symlink => GitMode::Symlink,
        Kind::File(_) if side.version.attributes().is_some_and(Attributes::is_executable) => GitMode::Executable,
        Kind::File(_) => GitMode::File,
    };
    Label { path: side.path.strip_prefix(root).unwrap_or(side.path), mode }
}
