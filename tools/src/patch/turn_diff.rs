//! The net change of a turn's patches, as a diff that `git apply` takes.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
    time::Instant,
};

use rookery_os::folder::Attributes;

use super::{
    change::{Change, Changes, Delta, Kind, Side, Version, deltas},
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
                Ok(hunks) => sections += &section(old, new, named.path, &root, &hunks),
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

fn not_shown(path: &Path, reason: &str) -> String {
    format!("# Not shown ({reason}): {}\n", quoted("", path))
}

/// One file's part of the diff. `path` stands in for the side that does not exist.
fn section(old: Option<Side>, new: Option<Side>, path: &Path, root: &Path, hunks: &str) -> String {
    let name = |prefix, side: Option<Side>| {
        let path = side.map_or(path, |side| side.path);
        quoted(prefix, path.strip_prefix(root).unwrap_or(path))
    };
    let mut details = match [old, new].map(|side| side.map(|side| git_mode(side.version))) {
        [None, Some(mode)] => format!("new file mode {mode}\n"),
        [Some(mode), None] => format!("deleted file mode {mode}\n"),
        [Some(old), Some(new)] if old != new => format!("old mode {old}\nnew mode {new}\n"),
        _ => String::new(),
    };
    if name("", old) != name("", new) {
        details += &format!("rename from {}\nrename to {}\n", name("", old), name("", new));
    }
    if !hunks.is_empty() {
        let label = |prefix, side: Option<Side>| match side.map(|_| name(prefix, side)) {
            None => "/dev/null".to_owned(),
            Some(name) if name.contains(' ') => name + "\t",
            Some(name) => name,
        };
        details += &format!("--- {}\n+++ {}\n{hunks}", label("a/", old), label("b/", new));
    }
    if details.is_empty() { details } else { format!("diff --git {} {}\n{details}", name("a/", old), name("b/", new)) }
}

fn git_mode(version: &Version) -> &'static str {
    match version.kind {
        Kind::Symlink => "120000",
        Kind::File(_) if version.attributes().is_some_and(Attributes::is_executable) => "100755",
        Kind::File(_) => "100644",
    }
}

/// A name as git writes it.
fn quoted(prefix: &str, path: &Path) -> String {
    let name = format!("{prefix}{}", path.display());
    let escape = |character: char| match character {
        '"' | '\\' => format!("\\{character}"),
        _ if character.is_ascii_control() => format!("\\{:03o}", u32::from(character)),
        _ => character.to_string(),
    };
    let escaped: String = name.chars().map(escape).collect();
    if escaped == name { name } else { format!("\"{escaped}\"") }
}
