//! Finds the paths through which a command could get code run outside the sandbox, and says how each is protected.

use std::collections::BTreeSet;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::baselines::{Baseline, Baselines, Kind, Trail};
use super::{Access, Mode, Plan, Snapshot};
use crate::process::failure::{Result, Step};
use crate::process::real_path::RealPath;

const GIT: &str = ".git";
/// The entries of a git folder that name programs, or other folders that do.
const GIT_CONTROLS: [&str; 4] = ["config", "config.worktree", "commondir", "hooks"];
/// Each submodule costs every command a few mounts.
const MOST_SUBMODULES: usize = 64;

pub struct Protector<'a> {
    plan: &'a mut Plan,
    baselines: &'a mut Baselines,
    names: &'a [OsString],
    seen_git_folders: BTreeSet<RealPath>,
    submodules_left: usize,
}

impl<'a> Protector<'a> {
    pub fn new(plan: &'a mut Plan, baselines: &'a mut Baselines, names: &'a [OsString]) -> Self {
        Self { plan, baselines, names, seen_git_folders: BTreeSet::new(), submodules_left: MOST_SUBMODULES }
    }

    /// Keeps a path leading where it leads now.
    pub fn pin(&mut self, trail: &Trail) -> Result<()> {
        for link in &trail.links {
            if self.plan.mode == Mode::Landlock && self.plan.zones.is_replaceable(link) {
                self.watch_contents(link)?;
            }
        }
        let on_the_way = trail.folders.iter().chain(&trail.links);
        self.plan.pinned.extend(on_the_way.filter(|path| self.plan.zones.is_replaceable(path)).cloned());
        Ok(())
    }

    /// Backs up a hidden or read-only zone.
    pub fn limit(&mut self, trail: &Trail) -> Result<()> {
        // A mount needs something to be mounted on.
        let unmountable = self.plan.mode == Mode::Namespaces && trail.kind == Kind::Missing;
        if unmountable && self.plan.zones.is_replaceable(&trail.end) {
            self.watch(&trail.end, Baseline::Exactly(Snapshot::Missing));
        }
        self.pin(trail)
    }

    /// Projects are found by searching upwards, so this looks above the root too, and between it and the cwd.
    pub fn workspace(&mut self, root: &Path, cwd: &Path) -> Result<()> {
        let cwd = self.baselines.follow(cwd).step(format_args!("enter the working folder {}", cwd.display()))?.end;
        let below_root = cwd.ancestors().take_while(|folder| folder.starts_with(root) && *folder != root);
        for folder in root.ancestors().chain(below_root) {
            if self.plan.zones.access(folder) != Access::Writable || !folder.is_dir() {
                continue;
            }
            let is_temporary = folder != root && self.plan.temporary.iter().any(|it| **it == *folder);
            for name in self.names {
                let path = folder.join(name);
                let even_if_missing = root.starts_with(folder) && (name == GIT || !is_temporary);
                match (even_if_missing || path.symlink_metadata().is_ok(), name == GIT) {
                    (true, true) => self.checkout(folder)?,
                    (true, false) => self.contents(&path)?,
                    (false, _) => {}
                }
            }
        }
        if self.names.iter().any(|name| name == GIT) && self.plan.zones.access(root) == Access::Writable {
            let head = root.join("HEAD");
            if root.is_dir() && !(head.exists() && root.join("objects").exists() && root.join("refs").exists()) {
                self.watch(&head, Baseline::NoBareRepository);
            }
        }
        Ok(())
    }

    fn checkout(&mut self, folder: &Path) -> Result<()> {
        let dot_git = self.follow(&folder.join(GIT))?;
        match dot_git.kind {
            Kind::Missing if dot_git.links.is_empty() => {
                // One that an overlapping command has made is read-only to this one.
                if self.plan.mode == Mode::Namespaces {
                    self.plan.zones.add(&dot_git.end, Access::ReadOnly);
                }
                self.watch(&dot_git.end, Baseline::NoRepository);
                return Ok(());
            }
            Kind::Folder => self.git_folder(&dot_git.end)?,
            _ => {
                self.contents(&dot_git.end)?;
                if let Some(target) = self.path_named_in(&dot_git.end, "gitdir: ") {
                    self.git_folder(&folder.join(target))?;
                }
            }
        }
        let listing = self.baselines.read(&folder.join(".gitmodules")).unwrap_or_default();
        for submodule in submodule_paths(&listing).map(|path| folder.join(path)) {
            if self.submodules_left > 0 && submodule.join(GIT).exists() {
                self.submodules_left -= 1;
                self.checkout(&submodule)?;
            }
        }
        Ok(())
    }

    fn git_folder(&mut self, path: &Path) -> Result<()> {
        let Trail { end: folder, kind, .. } = self.follow(path)?;
        if kind != Kind::Folder {
            return self.contents(&folder);
        }
        if !self.seen_git_folders.insert(folder.clone()) {
            return Ok(());
        }
        if self.plan.zones.access(&folder) == Access::Writable {
            match self.plan.mode {
                Mode::Namespaces => self.plan.zones.add(&folder, Access::ReadOnly),
                Mode::Landlock => {
                    self.watch(&folder, Baseline::Repository);
                    let worktrees = folder.join("worktrees").read_dir().into_iter().flatten().flatten();
                    // Finishing one that git is still making must not count as a change.
                    for worktree in worktrees.filter(|it| is_filled(&it.path().join("commondir"))) {
                        self.contents(&worktree.path().join("commondir"))?;
                        self.contents(&worktree.path().join("config.worktree"))?;
                    }
                }
            }
        }
        // Even in a read-only folder, these may be links to writable places.
        GIT_CONTROLS.iter().try_for_each(|name| self.contents(&folder.join(name)))?;
        match self.path_named_in(&folder.join("commondir"), "") {
            Some(common) => self.git_folder(&folder.join(common)),
            None => Ok(()),
        }
    }

    /// Protects a file or a whole folder, present or not.
    fn contents(&mut self, path: &Path) -> Result<()> {
        let Trail { end, kind, .. } = self.follow(path)?;
        let zones = &mut self.plan.zones;
        if zones.access(&end) != Access::Writable {
            return Ok(());
        }
        // Putting a folder back as a whole would trample any zone inside it.
        let holds_a_zone = zones.iter().any(|(zone, _)| zone.starts_with(&*end));
        // Landlock already grants such a folder entry by entry, so it can leave one more out.
        let is_beside_a_limit = end.parent().is_some_and(|folder| !zones.limits_inside(folder).is_empty());
        let enforced = self.plan.mode == Mode::Namespaces || holds_a_zone || is_beside_a_limit;
        if enforced {
            zones.add(&end, Access::ReadOnly);
        }
        if enforced && kind != Kind::Missing { Ok(()) } else { self.watch_contents(&end) }
    }

    fn follow(&mut self, path: &Path) -> Result<Trail> {
        let trail = self.baselines.follow(path).step(format_args!("protect {}", path.display()))?;
        self.pin(&trail)?;
        Ok(trail)
    }

    fn watch_contents(&mut self, path: &Path) -> Result<()> {
        let snapshot = self.baselines.snapshot(path).step(format_args!("protect {}", path.display()))?;
        self.watch(path, Baseline::Exactly(snapshot));
        Ok(())
    }

    fn watch(&mut self, path: &Path, fresh: Baseline) {
        self.plan.watched.insert(path.into(), self.baselines.share(path, fresh));
    }

    fn path_named_in(&self, file: &Path, prefix: &str) -> Option<PathBuf> {
        let contents = self.baselines.read(file).ok()?;
        Some(OsStr::from_bytes(contents.strip_prefix(prefix.as_bytes())?.trim_ascii_end()).into())
    }
}

fn is_filled(file: &Path) -> bool {
    file.symlink_metadata().is_ok_and(|found| found.len() > 0)
}

fn submodule_paths(listing: &[u8]) -> impl Iterator<Item = &OsStr> {
    listing.split(|&byte| byte == b'\n').filter_map(|line| {
        let value = line.trim_ascii().strip_prefix(b"path")?.trim_ascii().strip_prefix(b"=")?.trim_ascii();
        let unquoted = value.strip_prefix(b"\"").and_then(|value| value.strip_suffix(b"\""));
        Some(OsStr::from_bytes(unquoted.unwrap_or(value)))
    })
}
