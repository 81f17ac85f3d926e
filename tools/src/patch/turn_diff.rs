//! The net change of a turn's patches, as a diff that `git apply` takes.

use std::{
    collections::{BTreeSet, HashMap, HashSet},
    ffi::{OsStr, OsString},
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
    /// The root that `sections` are relative to.
    root: PathBuf,
    /// What the last rendering gave, by the paths of both sides, for as long as no patch touches either.
    sections: HashMap<[Option<OsString>; 2], Section>,
    #[cfg(test)]
    pub(super) files_compared: usize,
}

/// A file's part of the diff, or the comment that stands for it.
type Section = Result<String, String>;

impl TurnDiff {
    /// Paths are relative to `root`. A file that such a diff cannot hold is named in a comment at the top,
    /// which git skips.
    pub fn render(&mut self, root: &Path) -> String {
        let root = root.canonicalize().unwrap_or_else(|_| root.to_owned());
        if root != self.root {
            (self.root, self.sections) = (root.clone(), HashMap::new());
        }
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
            let paths = [old, new].map(|side| side.map(|side| side.path.into()));
            let section = self.sections.entry(paths).or_insert_with(|| {
                #[cfg(test)]
                {
                    self.files_compared += 1;
                }
                compare([old, new], &root, deadline).ok_or_else(|| not_shown(named.path, "not UTF-8"))
            });
            match section {
                Ok(section) => sections += section,
                Err(comment) => comments.push(comment.clone()),
            }
        }
        comments.concat() + &sections
    }

    pub(super) fn record(&mut self, mut patch: Changes) {
        let touched: HashSet<&OsStr> = patch.keys().map(|path| path.as_os_str()).collect();
        self.sections.retain(|paths, _| !paths.iter().flatten().any(|path| touched.contains(&**path)));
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

/// `None` if the hunks are not UTF-8.
fn compare(sides: [Option<Side>; 2], root: &Path, deadline: Instant) -> Option<String> {
    let [old, new] = sides.map(|side| side.map_or(&[][..], |side| &side.version.bytes));
    let hunks = String::from_utf8(unified::hunks(old, new, deadline)).ok()?;
    let [old, new] = sides.map(|side| side.map(|side| labelled(side, root)));
    Some(section(old, new, &hunks))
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
