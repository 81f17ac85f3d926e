//! Isolated folders: each a checkpoint's files in a place of their own.

mod checkout;
mod copy;
mod flush;
mod repositories;
mod state;

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use rookery_domain::{Checkpoint, Environment, ThreadId};
use rookery_os::folder::Folder as OpenFolder;
use state::Progress;
pub use state::State;

use super::{
    Result, WorkspaceError, checkpoint,
    error::IoContext,
    scan::Notes,
    shared::Shared,
    small_files::{self, if_present},
    store::Id,
};

/// The extension of the folder, beside each isolated one, that holds its links to git objects.
const LINKS: &str = "objects";

/// A handle. All that is known of the folder is on disk, outside it.
#[derive(Clone)]
pub struct Folder {
    shared: Arc<Shared>,
    name: ThreadId,
    path: PathBuf,
}

impl Folder {
    pub(super) fn new(shared: &Arc<Shared>, name: ThreadId) -> Self {
        Self { shared: Arc::clone(shared), name, path: shared.worktrees().join(name.to_string()) }
    }

    pub fn name(&self) -> ThreadId {
        self.name
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Whether [`finish`](Self::finish) has run.
    pub fn is_ready(&self) -> bool {
        self.progress().is_ok()
    }

    /// Writes the files of `from`, and copies the paths in `copy` from its root. Gives notes for the user.
    /// A half-made folder is replaced, and a ready one is left as it is.
    pub fn create(&self, from: &Checkpoint, copy: &[PathBuf]) -> Result<Vec<String>> {
        if State::read(&self.shared, self.name)?.is_some_and(|state| state.progress.is_some()) {
            return Ok(Vec::new());
        }
        let copy = copy.iter().map(|path| copy::checked(path)).collect::<Result<Vec<_>>>()?;
        let mut objects = self.shared.objects()?;
        let state = State { origin: from.root.clone(), from: Id::parse(&from.id)?, progress: None };
        let mut tree = checkout::load(&mut objects, state.from)?;
        state.write(&self.shared, self.name)?;

        let parent = OpenFolder::open_private(&self.shared.worktrees()).at(&self.shared.worktrees())?;
        let name = PathBuf::from(self.name.to_string());
        parent.remove_tree(name.with_extension(LINKS).as_ref()).at(&self.path.with_extension(LINKS))?;
        let top = parent.remove_tree(name.as_ref()).and_then(|()| parent.create_path(&name)).at(&self.path)?;
        let root = self.real_path()?;
        let [origin_notes, own_notes] = [&from.root, &root].map(|root| Notes::of(&self.shared.root_notes(), root));
        let user = self.shared.roots.with(&from.root, |origin| {
            origin.known = origin.known.take().or_else(|| origin_notes.known());
            origin.known.as_ref().inspect(|known| checkout::take_stamps(&mut tree, known));
            origin_notes.user()
        })?;
        let mut notes = checkout::notes_on_symlinks(&mut objects, &tree, &from.root)?;
        let known = checkout::write(&self.shared, &from.root, &root, tree)?;
        let unrecorded = objects.unrecorded(from)?;
        for empty in unrecorded.empty_folders {
            // A file may be there: the record also covers other moments.
            let _ = top.create_path(&empty);
        }
        notes.extend(repositories::mirror(&from.root, &root, &unrecorded.repositories, &root.with_extension(LINKS))?);
        let barred = self.shared.own_folders_under(&from.root)?;
        for path in copy {
            notes.extend(copy::copy(&from.root, &path, &root, &barred)?);
        }

        self.shared.roots.with(&root, |state| {
            (state.unsaved_effort, state.known) = (known.as_ref().map_or(0, |it| it.count() as u64), known);
            (state.latest, state.refused) = (None, None);
            own_notes.set_user(&user)
        })?;
        Ok(notes)
    }

    /// Takes the files as they are for the base, and makes the folder ready, durably. A repeat does nothing.
    pub fn finish(&self, environment: Option<&Environment>) -> Result<()> {
        let state = self.state()?;
        if state.progress.is_some() {
            return Ok(());
        }
        let _kept_from_collection = self.shared.objects()?;
        let base = checkpoint::take(&self.shared, &self.path, environment)?;
        // Else a power cut could empty files, and that would pass for the agent's work.
        flush::flush(&[&base.root, &base.root.with_extension(LINKS)]).at(&self.path)?;
        let base = Id::parse(&base.id)?;
        State { progress: Some(Progress { base, merged: base }), ..state }.write(&self.shared, self.name)
    }

    pub fn origin(&self) -> Result<PathBuf> {
        Ok(self.state()?.origin)
    }

    pub fn base(&self) -> Result<Checkpoint> {
        Ok(self.checkpoint(self.progress()?.base))
    }

    /// How far its work has been merged to the origin.
    pub fn merged(&self) -> Result<Checkpoint> {
        Ok(self.checkpoint(self.progress()?.merged))
    }

    pub fn set_merged(&self, at: &Checkpoint) -> Result<()> {
        let progress = Some(Progress { merged: Id::parse(&at.id)?, ..self.progress()? });
        State { progress, ..self.state()? }.write(&self.shared, self.name)
    }

    /// A folder that is half-made or gone has none.
    pub fn has_unmerged_work(&self) -> Result<bool> {
        let Some(progress) = State::read(&self.shared, self.name)?.and_then(|state| state.progress) else {
            return Ok(false);
        };
        let is_there = self.path.try_exists().at(&self.path)?;
        Ok(is_there && checkpoint::take(&self.shared, &self.path, None)?.id != progress.merged.to_string())
    }

    /// A few ignored paths that the origin has and this folder lacks, from the root.
    pub fn missing_ignored(&self) -> Vec<PathBuf> {
        let missing = self.state().and_then(|state| {
            let from = Checkpoint { root: state.origin, id: state.from.to_string() };
            let left_out = self.shared.objects()?.unrecorded(&from)?.left_out;
            Ok(copy::missing(&from.root, left_out, &self.path, &self.shared.own_folders_under(&from.root)?))
        });
        missing.unwrap_or_default()
    }

    pub fn claim(&self, user: ThreadId) -> Result<()> {
        let users = self.users_path();
        small_files::replace(&users, &user.to_string(), &[]).at(&users)
    }

    pub fn users(&self) -> Result<Vec<ThreadId>> {
        small_files::thread_names(&self.users_path()).at(&self.users_path())
    }

    /// Removes the folder and all that is known of it, its claims included. Its checkpoints stay.
    pub fn remove(&self) -> Result<()> {
        // First, so that what a crash leaves is half-made and not a folder full of deletions.
        State::remove(&self.shared, self.name)?;
        for path in [self.path.with_extension(LINKS), self.path.clone(), State::folder(&self.shared, self.name)] {
            let Some((parent, name)) = path.parent().zip(path.file_name()) else { continue };
            let Some(parent) = if_present(parent.canonicalize()).at(parent)? else { continue };
            let remove = |parent: OpenFolder| parent.remove_tree(name).and_then(|()| parent.sync());
            OpenFolder::open(&parent).and_then(remove).at(&path)?;
        }
        Ok(())
    }

    /// Those that must outlive a collection.
    pub(super) fn checkpoints(&self) -> Result<Vec<Checkpoint>> {
        let Some(state) = State::read(&self.shared, self.name)? else { return Ok(Vec::new()) };
        let own = state.progress.into_iter().flat_map(|it| [it.base, it.merged]).map(|id| self.checkpoint(id));
        Ok(own.chain([Checkpoint { root: state.origin, id: state.from.to_string() }]).collect())
    }

    fn checkpoint(&self, id: Id) -> Checkpoint {
        Checkpoint { root: self.real_path().unwrap_or_else(|_| self.path.clone()), id: id.to_string() }
    }

    fn real_path(&self) -> Result<PathBuf> {
        self.path.canonicalize().at(&self.path)
    }

    fn state(&self) -> Result<State> {
        State::read(&self.shared, self.name)?.ok_or_else(|| WorkspaceError::NotReady(self.path.clone()))
    }

    fn progress(&self) -> Result<Progress> {
        self.state()?.progress.ok_or_else(|| WorkspaceError::NotReady(self.path.clone()))
    }

    fn users_path(&self) -> PathBuf {
        State::folder(&self.shared, self.name).join("users")
    }
}

impl std::fmt::Debug for Folder {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_tuple("Folder").field(&self.path).finish()
    }
}
