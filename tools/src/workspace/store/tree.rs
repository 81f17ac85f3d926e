//! A recorded folder: its entries in order of name. A folder with no file under it has no tree, the root aside.

use std::{
    collections::{BTreeMap, HashMap, hash_map},
    ffi::{OsStr, OsString},
    io,
    path::{Path, PathBuf},
};

use rookery_os::bytes::OsStrExt;

use super::{Id, Objects, objects::damaged};
use crate::workspace::Result;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Kind {
    /// With its nine permission bits.
    File(u32),
    /// Its content is its target.
    Symlink,
    Folder,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Entry {
    pub kind: Kind,
    pub id: Id,
}

/// What became of one file or symlink. `None` is one that is not there.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Change {
    pub before: Option<Entry>,
    pub after: Option<Entry>,
}

pub type Tree = BTreeMap<OsString, Entry>;

const SYMLINK_TAG: u16 = 0o1000;
const FOLDER_TAG: u16 = 0o2000;

impl Entry {
    pub fn is_folder(&self) -> bool {
        self.kind == Kind::Folder
    }

    pub fn encode(&self, name: &OsStr, bytes: &mut Vec<u8>) {
        let tag = match self.kind {
            Kind::File(mode) => mode as u16,
            Kind::Symlink => SYMLINK_TAG,
            Kind::Folder => FOLDER_TAG,
        };
        for part in [&tag.to_le_bytes()[..], &self.id.0, name.as_bytes(), b"\0"] {
            bytes.extend_from_slice(part);
        }
    }

    /// Takes one entry off the front of `bytes`.
    pub fn decode(bytes: &mut &[u8]) -> Option<(OsString, Self)> {
        let (tag, rest) = bytes.split_first_chunk()?;
        let (id, rest) = rest.split_first_chunk()?;
        let (name, rest) = rest.split_at(memchr::memchr(0, rest)?);
        let kind = match u16::from_le_bytes(*tag) {
            SYMLINK_TAG => Kind::Symlink,
            FOLDER_TAG => Kind::Folder,
            mode => Kind::File(mode.into()),
        };
        *bytes = &rest[1..];
        Some((OsStr::from_bytes(name).to_owned(), Self { kind, id: Id(*id) }))
    }
}

impl Objects<'_> {
    /// `entries` are in order of name.
    pub fn put_tree<'e>(&mut self, entries: impl Iterator<Item = (&'e OsString, &'e Entry)>) -> io::Result<Id> {
        let mut bytes = Vec::new();
        entries.for_each(|(name, entry)| entry.encode(name, &mut bytes));
        self.put(Id::of_tree(&bytes), &bytes)
    }

    pub fn tree(&mut self, id: Id) -> Result<Tree> {
        let bytes = self.read_checked(id, Id::of_tree)?;
        let mut rest = &bytes[..];
        let tree = std::iter::from_fn(|| Entry::decode(&mut rest)).collect();
        if rest.is_empty() { Ok(tree) } else { Err(damaged(id)) }
    }

    /// The files and symlinks that differ between two trees. Equal subtrees are not read.
    pub fn changes(&mut self, before: Id, after: Id) -> Result<BTreeMap<PathBuf, Change>> {
        let mut changes = BTreeMap::new();
        let mut pending = vec![(PathBuf::new(), Some(before), Some(after))];
        while let Some((folder, before, after)) = pending.pop() {
            if before == after {
                continue;
            }
            let (before, after) = (self.tree_or_empty(before)?, self.tree_or_empty(after)?);
            for name in before.keys().chain(after.keys().filter(|name| !before.contains_key(*name))) {
                let sides = [before.get(name).copied(), after.get(name).copied()];
                if sides[0] == sides[1] {
                    continue;
                }
                let [old_tree, new_tree] = sides.map(|side| side.filter(Entry::is_folder).map(|entry| entry.id));
                pending.push((folder.join(name), old_tree, new_tree));
                let [before, after] = sides.map(|side| side.filter(|entry| !entry.is_folder()));
                changes.extend((before != after).then(|| (folder.join(name), Change { before, after })));
            }
        }
        Ok(changes)
    }

    /// `tree` with files put or deleted. `edits` are sorted by path. What is put replaces whatever is in its way.
    pub fn edit_tree(&mut self, tree: Id, edits: &[(&Path, Option<Entry>)]) -> Result<Id> {
        let edited = self.edited(Some(tree), edits, 0)?;
        Ok(self.put_tree(edited.iter())?)
    }

    fn edited(&mut self, tree: Option<Id>, edits: &[(&Path, Option<Entry>)], depth: usize) -> Result<Tree> {
        let mut tree = self.tree_or_empty(tree)?;
        for group in edits.chunk_by(|(one, _), (other, _)| one.iter().nth(depth) == other.iter().nth(depth)) {
            let (path, own_edit) = group[0];
            let Some(name) = path.iter().nth(depth) else { continue };
            let has_own_edit = path.iter().count() == depth + 1;
            let old = tree.remove(name);
            let mut folder = old.filter(Entry::is_folder);
            if let inner @ [_, ..] = &group[usize::from(has_own_edit)..] {
                let subtree = self.edited(folder.map(|entry| entry.id), inner, depth + 1)?;
                let id = (!subtree.is_empty()).then(|| self.put_tree(subtree.iter())).transpose()?;
                folder = id.map(|id| Entry { kind: Kind::Folder, id });
            }
            let new = if has_own_edit { own_edit.or(folder) } else { folder.or(old.filter(|it| !it.is_folder())) };
            tree.extend(new.map(|entry| (name.to_owned(), entry)));
        }
        Ok(tree)
    }

    fn tree_or_empty(&mut self, id: Option<Id>) -> Result<Tree> {
        id.map_or_else(|| Ok(Tree::new()), |id| self.tree(id))
    }
}

/// Finds paths in one tree, reading each folder once.
pub struct Lookup {
    root: Id,
    read: HashMap<Id, Tree>,
}

impl Lookup {
    pub fn new(root: Id) -> Self {
        Self { root, read: HashMap::new() }
    }

    pub fn get(&mut self, objects: &mut Objects, path: &Path) -> Result<Option<Entry>> {
        let mut found = Some(Entry { kind: Kind::Folder, id: self.root });
        for name in path {
            let Some(folder) = found.filter(Entry::is_folder) else { return Ok(None) };
            let tree = match self.read.entry(folder.id) {
                hash_map::Entry::Occupied(read) => read.into_mut(),
                hash_map::Entry::Vacant(place) => place.insert(objects.tree(folder.id)?),
            };
            found = tree.get(name).copied();
        }
        Ok(found)
    }
}
