//! The net change to each file, of one patch or of a whole turn.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    path::{Path, PathBuf},
    sync::Arc,
};

use rookery_os::folder::{Attributes, Entry};

use super::{Refusal, limits::is_oversized};

/// By resolved path.
pub type Changes = BTreeMap<PathBuf, Change>;

/// `None` is a file that is not there.
#[derive(Debug, Clone)]
pub struct Change {
    pub before: Option<Version>,
    pub after: Option<Version>,
    pub moved_from: Option<PathBuf>,
}

#[derive(Clone, PartialEq)]
pub struct Version {
    /// For a symlink, its target.
    pub bytes: Arc<[u8]>,
    pub kind: Kind,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Kind {
    /// A new file has no attributes yet.
    File(Option<Attributes>),
    Symlink,
}

impl Change {
    pub fn is_real(&self) -> bool {
        self.before != self.after
    }
}

impl Version {
    pub fn of(entry: Entry) -> Result<Option<Self>, Refusal> {
        let (bytes, kind) = match entry {
            Entry::Missing => return Ok(None),
            Entry::File { bytes, attributes } if !is_oversized(&bytes) => (bytes, Kind::File(Some(attributes))),
            Entry::Symlink { target } => (target, Kind::Symlink),
            Entry::File { .. } | Entry::OversizedFile => return Err(Refusal::Oversized),
            Entry::Folder => return Err(Refusal::Folder),
            Entry::Special => return Err(Refusal::Special),
        };
        Ok(Some(Self { bytes: bytes.into(), kind }))
    }

    pub fn attributes(&self) -> Option<&Attributes> {
        match &self.kind {
            Kind::File(attributes) => attributes.as_ref(),
            Kind::Symlink => None,
        }
    }
}

impl std::fmt::Debug for Version {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "{:?} of {} bytes", self.kind, self.bytes.len())
    }
}

/// A change as people read it, with the two halves of a move joined.
pub enum Delta<'a> {
    Add(Side<'a>),
    Delete(Side<'a>),
    Update(Side<'a>, Side<'a>),
}

#[derive(Clone, Copy)]
pub struct Side<'a> {
    pub path: &'a Path,
    pub version: &'a Version,
}

pub fn deltas<'a>(changes: impl Iterator<Item = (&'a Path, &'a Change)> + Clone) -> Vec<Delta<'a>> {
    let side = |path, version: &'a Option<Version>| version.as_ref().map(|version| Side { path, version });
    let removed = changes.clone().filter(|(_, change)| change.after.is_none());
    let mut removed: HashMap<&Path, Side> =
        removed.filter_map(|(path, change)| Some((path, side(path, &change.before)?))).collect();
    let sources: HashMap<&Path, Side> = (changes.clone())
        .filter(|(_, change)| change.before.is_none() && change.after.is_some())
        .filter_map(|(path, change)| Some((path, removed.remove(change.moved_from.as_deref()?)?)))
        .collect();
    let moved: HashSet<&Path> = sources.values().map(|source| source.path).collect();

    let mut deltas = Vec::new();
    for (path, change) in changes.filter(|(path, change)| change.is_real() && !moved.contains(path)) {
        match (side(path, &change.before).or_else(|| sources.get(path).copied()), side(path, &change.after)) {
            (Some(old), Some(new)) if old.version.kind != Kind::Symlink => deltas.push(Delta::Update(old, new)),
            (old, new) => deltas.extend(old.map(Delta::Delete).into_iter().chain(new.map(Delta::Add))),
        }
    }
    deltas
}
