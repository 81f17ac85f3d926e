//! Finds the files that count, and which of them may have changed.

use std::{
    ffi::{OsStr, OsString},
    path::{Path, PathBuf},
};

use rookery_os::{
    bytes::OsStrExt,
    folder::{self, Folder},
};

use super::{Node, stamp};
use crate::{
    patch::journal::is_temporary,
    workspace::{
        Result, WorkspaceError,
        error::{IoContext, if_readable},
        git::{GIT, Rules, UserPaths, is_git_name},
        limits::{MAX_DEPTH, MAX_ENTRIES, MAX_TOTAL_BYTES},
        store::{record::Unrecorded, tree::Kind},
    },
};

/// `known` is the root as last seen, and `barred` are folders to stay out of. A path that `is_pinned` counts whatever
/// the rules say.
pub fn survey(
    (root, opened): (&Path, &Folder),
    known: Option<Node>,
    user: &UserPaths,
    barred: &[PathBuf],
    is_pinned: &mut dyn FnMut(&Path) -> Result<bool>,
) -> Result<(Node, Unrecorded)> {
    let (rules, unrecorded) = (Rules::new(root, user), Unrecorded::default());
    let mut survey = Survey { root, rules, barred, is_pinned, path: Vec::new(), unrecorded, entries: 0, bytes: 0 };
    let mut node = known.unwrap_or_else(|| Node::stale(OsString::new(), Kind::Folder));
    survey.folder(opened, &mut node, Place { depth: 0, is_excluded: false })?;
    Ok((node, survey.unrecorded))
}

struct Survey<'a> {
    root: &'a Path,
    rules: Rules<'a>,
    barred: &'a [PathBuf],
    is_pinned: &'a mut dyn FnMut(&Path) -> Result<bool>,
    /// Of the entry at hand, from the root. That of a folder being listed ends in a slash.
    path: Vec<u8>,
    unrecorded: Unrecorded,
    entries: usize,
    bytes: u64,
}

#[derive(Clone, Copy)]
struct Place {
    depth: usize,
    /// In an excluded folder, only what is tracked or pinned counts.
    is_excluded: bool,
}

impl Survey<'_> {
    fn folder(&mut self, folder: &Folder, node: &mut Node, place: Place) -> Result<()> {
        let mut listing = self.located(if_readable(folder.list()))?.unwrap_or_default();
        self.count(listing.len(), 0)?;
        listing.sort_unstable_by(|(one, _), (other, _)| one.cmp(other));
        let has = |name: &str| listing.binary_search_by(|(found, _)| found.as_os_str().cmp(name.as_ref())).is_ok();
        if place.depth > 0 && has(GIT) {
            self.unrecorded.repositories.insert(self.relative().components().collect());
        }
        self.rules.enter(folder, &self.path, has);
        listing.retain(|(name, _)| !is_git_name(name) && !is_temporary(name));
        if listing.is_empty() && place.depth > 0 {
            self.unrecorded.empty_folders.insert(self.relative().components().collect());
        }

        let (prefix, known_count) = (self.path.len(), node.children.len());
        let mut known = std::mem::replace(&mut node.children, Vec::with_capacity(listing.len())).into_iter().peekable();
        for (name, kind) in listing {
            while known.next_if(|known| known.name < name).is_some() {}
            let known = known.next_if(|known| known.name == name);
            self.path.extend_from_slice(name.as_bytes());
            let child = match kind {
                folder::Kind::Folder => self.subfolder(folder, name, known, place)?,
                _ => self.file(folder, name, known, place)?,
            };
            self.path.truncate(prefix);
            node.is_stale |= child.as_ref().is_some_and(|child| child.is_stale);
            node.children.extend(child);
        }
        node.is_stale |= node.children.len() != known_count;
        self.rules.leave(&self.path);
        Ok(())
    }

    fn subfolder(
        &mut self,
        parent: &Folder,
        name: OsString,
        known: Option<Node>,
        place: Place,
    ) -> Result<Option<Node>> {
        let is_excluded = place.is_excluded || self.rules.excludes(&self.path, true);
        let is_barred = place.depth >= MAX_DEPTH || self.barred.iter().any(|barred| barred == self.relative());
        if is_barred || (is_excluded && !self.rules.is_tracked(&self.path, true) && !self.is_pinned()?) {
            return self.leave_out(parent, &name);
        }
        let Some(folder) = self.located(if_readable(parent.child(&name)))? else {
            return self.leave_out(parent, &name);
        };
        let mut node = known.filter(|it| it.entry.is_folder()).unwrap_or_else(|| Node::stale(name, Kind::Folder));
        self.path.push(b'/');
        self.folder(&folder, &mut node, Place { depth: place.depth + 1, is_excluded })?;
        Ok((!node.children.is_empty()).then_some(node))
    }

    fn file(&mut self, parent: &Folder, name: OsString, known: Option<Node>, place: Place) -> Result<Option<Node>> {
        // Most files are tracked, and finding that out is cheaper than matching many patterns.
        let is_ignored = (place.is_excluded || !self.rules.is_empty())
            && !self.rules.is_tracked(&self.path, false)
            && (place.is_excluded || self.rules.excludes(&self.path, false));
        if is_ignored && !self.is_pinned()? {
            return self.leave_out(parent, &name);
        }
        let Some(status) = self.located(if_readable(parent.status(&name)))?.flatten() else {
            return self.leave_out(parent, &name);
        };
        let kind = match status.kind {
            folder::Kind::File => Kind::File(status.mode),
            folder::Kind::Symlink => Kind::Symlink,
            folder::Kind::Folder | folder::Kind::Special => return self.leave_out(parent, &name),
        };
        self.count(0, status.size)?;
        Ok(Some(known.filter(|known| known.stamp == stamp(&status)).unwrap_or_else(|| Node::stale(name, kind))))
    }

    fn count(&mut self, entries: usize, bytes: u64) -> Result<()> {
        self.entries += entries;
        self.bytes = self.bytes.saturating_add(bytes);
        let fits = self.entries <= MAX_ENTRIES && self.bytes <= MAX_TOTAL_BYTES;
        if fits { Ok(()) } else { Err(WorkspaceError::TooLarge(self.root.to_owned())) }
    }

    fn is_pinned(&mut self) -> Result<bool> {
        (self.is_pinned)(OsStr::from_bytes(&self.path).as_ref())
    }

    fn leave_out(&mut self, parent: &Folder, name: &OsStr) -> Result<Option<Node>> {
        self.unrecorded.identities.extend(parent.identity(name));
        self.unrecorded.left_out.insert(self.relative().to_owned());
        Ok(None)
    }

    fn relative(&self) -> &Path {
        OsStr::from_bytes(&self.path).as_ref()
    }

    fn located<T>(&self, outcome: std::io::Result<T>) -> Result<T> {
        outcome.or_else(|error| Err(error).at(&self.root.join(self.relative())))
    }
}
