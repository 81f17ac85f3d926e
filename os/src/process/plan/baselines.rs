//! The file system as it will be once the changes of running commands to protected paths are undone.
//!
//! Commands that overlap in time share a path's baseline. If each took its own, a command that starts while another
//! has planted a hook would take the hook for the original, and put it back.

use std::collections::HashMap;
use std::io;
use std::path::{Component, Path, PathBuf};
use std::sync::{Arc, Weak};

use rustix::io::Errno;
use serde::{Deserialize, Serialize};

use super::snapshot::Snapshot;
use crate::process::real_path::RealPath;

/// The kernel's own limit.
const MOST_LINKS: usize = 40;

/// What must be true of a path when a command has ended.
#[derive(Debug, Serialize, Deserialize)]
pub enum Baseline {
    Exactly(Snapshot),
    /// A git folder: it stays a folder, and its dangerous entries have baselines of their own.
    Repository,
    /// A missing `.git`: it may become a repository that runs nothing.
    NoRepository,
    /// A `HEAD` that must not make its folder a bare repository, whose configuration git would obey.
    NoBareRepository,
}

#[derive(Default)]
pub struct Baselines(HashMap<PathBuf, Weak<Baseline>>);

#[derive(Debug, PartialEq, Eq)]
pub enum Kind {
    Missing,
    Folder,
    File,
    Link(PathBuf),
}

/// Where a path leads, and all that it passes on the way.
pub struct Trail {
    pub end: RealPath,
    /// What is at the end, which is never a link.
    pub kind: Kind,
    pub folders: Vec<RealPath>,
    pub links: Vec<RealPath>,
}

impl Baselines {
    pub fn forget_unused(&mut self) {
        self.0.retain(|_, baseline| baseline.strong_count() > 0);
    }

    /// The baseline that running commands hold for `path`, or else `fresh`.
    pub fn share(&mut self, path: &Path, fresh: Baseline) -> Arc<Baseline> {
        self.0.get(path).and_then(Weak::upgrade).unwrap_or_else(|| {
            let baseline = Arc::new(fresh);
            self.0.insert(path.into(), Arc::downgrade(&baseline));
            baseline
        })
    }

    pub fn snapshot(&self, path: &Path) -> io::Result<Snapshot> {
        self.held(path, Snapshot::clone).map_or_else(|| Snapshot::of(path), Ok)
    }

    pub fn is_unused(&self) -> bool {
        self.0.values().all(|baseline| baseline.strong_count() == 0)
    }

    pub fn read(&self, path: &Path) -> io::Result<Vec<u8>> {
        let trail = self.follow(path)?;
        if trail.kind == Kind::Folder {
            return Err(Errno::ISDIR.into());
        }
        match self.snapshot(&trail.end)? {
            Snapshot::File { contents, .. } => Ok(contents),
            Snapshot::Missing => Err(Errno::NOENT.into()),
            _ => Err(Errno::ACCESS.into()),
        }
    }

    /// Like `canonicalize`, but the path need not exist.
    pub fn follow(&self, path: &Path) -> io::Result<Trail> {
        let (mut end, mut kind) = (PathBuf::from("/"), Kind::Folder);
        let (mut folders, mut links) = (Vec::new(), Vec::new());
        let mut ahead = path.to_owned();
        loop {
            let mut components = ahead.components();
            let Some(next) = components.next() else { return Ok(Trail { end: RealPath(end), kind, folders, links }) };
            let mut rest = components.as_path().to_owned();
            kind = Kind::Folder;
            match next {
                Component::RootDir => end = "/".into(),
                Component::ParentDir => drop(end.pop()),
                Component::CurDir | Component::Prefix(_) => {}
                Component::Normal(name) => {
                    end.push(name);
                    match self.kind(&end)? {
                        Kind::Link(_) if links.len() == MOST_LINKS => return Err(Errno::LOOP.into()),
                        Kind::Link(target) => {
                            links.push(RealPath(end.clone()));
                            end.pop();
                            rest = target.join(rest);
                        }
                        Kind::Folder => folders.push(RealPath(end.clone())),
                        other => kind = other,
                    }
                }
            }
            ahead = rest;
        }
    }

    fn kind(&self, path: &Path) -> io::Result<Kind> {
        if matches!(self.0.get(path).and_then(Weak::upgrade).as_deref(), Some(Baseline::Repository)) {
            return Ok(Kind::Folder);
        }
        let held = self.held(path, |snapshot| match snapshot {
            Snapshot::Missing => Kind::Missing,
            Snapshot::Link(target) => Kind::Link(target.into()),
            Snapshot::Folder { .. } => Kind::Folder,
            Snapshot::File { .. } | Snapshot::Opaque { .. } => Kind::File,
        });
        held.map_or_else(|| kind_on_disk(path), Ok)
    }

    fn held<T>(&self, path: &Path, look: impl Fn(&Snapshot) -> T) -> Option<T> {
        path.ancestors().find_map(|above| match &*self.0.get(above)?.upgrade()? {
            Baseline::Exactly(snapshot) => Some(look(snapshot.descend(path.strip_prefix(above).ok()?))),
            Baseline::NoRepository => Some(look(&Snapshot::Missing)),
            Baseline::Repository | Baseline::NoBareRepository => None,
        })
    }
}

fn kind_on_disk(path: &Path) -> io::Result<Kind> {
    use io::ErrorKind::{NotADirectory, NotFound};
    match path.symlink_metadata() {
        Ok(found) if found.is_symlink() => Ok(Kind::Link(path.read_link()?)),
        Ok(found) if found.is_dir() => Ok(Kind::Folder),
        Ok(_) => Ok(Kind::File),
        Err(error) if matches!(error.kind(), NotFound | NotADirectory) => Ok(Kind::Missing),
        Err(error) => Err(error),
    }
}
