//! Checkpoints of a workspace's files, merges between them, and isolated folders. Everything here blocks.
//!
//! No process is started and nothing is written to the user's repository, so none of its configuration runs.

mod checkpoint;
mod diff;
mod error;
mod folder;
mod git;
mod handover;
mod history;
mod limits;
mod merge;
mod scan;
mod shared;
mod small_files;
mod store;
#[cfg(test)]
mod tests;

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
    sync::Arc,
    time::SystemTime,
};

use error::IoContext;
pub use error::{Result, WorkspaceError};
pub use folder::Folder;
pub(crate) use git::{UserPaths, exclude_files, read_git_settings};
pub use merge::Merge;
use rookery_domain::{Checkpoint, Environment, FileSpan, FileStat, ThreadId};
pub(crate) use scan::{settling_time, stamp};
use shared::Shared;

/// One for each home.
#[derive(Clone)]
pub struct Workspaces(Arc<Shared>);

impl Workspaces {
    /// Data goes under `folder`. Nothing under it or under `home` is part of another root's checkpoints.
    pub fn new(folder: PathBuf, home: PathBuf, journals: PathBuf) -> Self {
        Self(Arc::new(Shared::new(folder, home, journals)))
    }

    /// The real path of the isolated folder or git work tree that holds `cwd`, or else of `cwd`. A work tree
    /// that ignores `cwd` does not count, since nothing done there would be recorded.
    pub fn root_of(&self, cwd: &Path) -> Result<PathBuf> {
        let cwd = cwd.canonicalize().at(cwd)?;
        if let Some(folder) = self.folder_at(&cwd) {
            return folder.path().canonicalize().at(folder.path());
        }
        let Some(top) = cwd.ancestors().find(|folder| git::Repository::at(folder).is_some()) else { return Ok(cwd) };
        let below = cwd.strip_prefix(top).ok().filter(|below| !below.as_os_str().is_empty());
        let Some(below) = below else { return Ok(cwd) };
        let user = scan::Notes::of(&self.0.root_notes(), top).user()?;
        Ok(if git::Rules::new(top, &user).exclude_folder(below) { cwd } else { top.to_owned() })
    }

    /// Durable on return. `environment` leads to the user's global ignore file, and is remembered for `root`.
    pub fn checkpoint(&self, root: &Path, environment: Option<&Environment>) -> Result<Checkpoint> {
        checkpoint::take(&self.0, root, environment)
    }

    /// `before`, and those changes since that were made no later than `time`.
    pub fn checkpoint_until(&self, before: &Checkpoint, time: SystemTime) -> Result<Checkpoint> {
        checkpoint::until(&self.0, before, time)
    }

    /// The net effect of `spans`, for `git apply`. A file that it cannot hold is named in a comment at the top.
    pub fn diff(&self, spans: &[FileSpan]) -> Result<String> {
        diff::render(&mut self.0.objects()?, spans)
    }

    pub fn stat(&self, spans: &[FileSpan]) -> Result<Vec<FileStat>> {
        diff::stat(&mut self.0.objects()?, spans)
    }

    /// Works out each span's change, in order, on the files that are under `root` now. Changes none of them.
    pub fn plan_merge(&self, root: &Path, spans: &[FileSpan]) -> Result<Merge> {
        merge::plan(&self.0, root, spans)
    }

    /// It need not exist.
    pub fn folder(&self, name: ThreadId) -> Folder {
        Folder::new(&self.0, name)
    }

    pub fn folder_at(&self, path: &Path) -> Option<Folder> {
        self.0.folder_name_at(path).map(|name| self.folder(name))
    }

    /// Half-made and merely claimed ones too.
    pub fn folders(&self) -> Result<Vec<Folder>> {
        let mut names = BTreeSet::new();
        for parent in [self.0.worktrees(), self.0.folder_states()] {
            names.extend(small_files::thread_names(&parent).at(&parent)?);
        }
        Ok(names.into_iter().map(|name| self.folder(name)).collect())
    }

    /// Drops all that is needed by neither `live`, an isolated folder, nor a checkpoint made since `made_before`.
    /// Gives the bytes freed. Other calls wait meanwhile.
    pub fn retain(&self, live: &[Checkpoint], made_before: SystemTime) -> Result<u64> {
        let mut collector = self.0.store()?.collector();
        let mut live = live.to_vec();
        for folder in self.folders()? {
            live.extend(folder.checkpoints()?);
        }
        let roots = collector.mark(&live, made_before)?;
        let freed = collector.sweep()?;
        Ok(freed + scan::forget_roots(&self.0.root_notes(), &roots)?)
    }
}
