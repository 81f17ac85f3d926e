//! Takes checkpoints.

use std::{
    path::Path,
    time::{Instant, SystemTime},
};

use rookery_domain::{Checkpoint, Environment};
use rookery_os::folder::{Folder, Status};

use super::{
    Result, WorkspaceError,
    error::IoContext,
    folder::State,
    git::UserPaths,
    limits::REFUSAL_TIME,
    scan::{Notes, Root, store_stale, survey},
    shared::Shared,
    store::{Id, Objects, record::Unrecorded, tree::Lookup},
};

/// Less reading than this, in small files, is cheaper to repeat than to save.
const MIN_SAVED_EFFORT: u64 = 64;
/// Reading one file costs about what saving this many does.
const ENTRIES_PER_EFFORT: u64 = 64;

pub fn take(shared: &Shared, root: &Path, environment: Option<&Environment>) -> Result<Checkpoint> {
    let asked = Instant::now();
    let root = &root.canonicalize().at(root)?;
    if shared.is_own_data(root)? {
        return Err(WorkspaceError::OwnData(root.clone()));
    }
    let mut objects = shared.objects()?;
    shared.roots.with(root, |state| {
        let still_holds = |(when, statuses): (Instant, _)| when.elapsed() < REFUSAL_TIME && statuses == remedies(root);
        if root.parent().is_none() || state.refused.is_some_and(still_holds) {
            return Err(WorkspaceError::TooLarge(root.clone()));
        }
        let notes = Notes::of(&shared.root_notes(), root);
        let mut user = notes.user()?;
        if let Some(given) = environment.map(UserPaths::of).filter(|given| *given != user) {
            notes.set_user(&given)?;
            (user, state.latest) = (given, None);
        }
        // All who waited for one walk share the next.
        if let Some((_, checkpoint)) = state.latest.as_ref().filter(|(started, _)| *started > asked) {
            return Ok(checkpoint.clone());
        }
        let started = Instant::now();
        let outcome = record(shared, &mut objects, root, state, &notes, &user);
        state.latest = outcome.as_ref().ok().map(|checkpoint| (started, checkpoint.clone()));
        state.refused = matches!(outcome, Err(WorkspaceError::TooLarge(_))).then(|| (Instant::now(), remedies(root)));
        outcome
    })
}

/// The statuses that most ways of making a root smaller change.
fn remedies(root: &Path) -> [Option<Status>; 2] {
    [root, &root.join(".gitignore")].map(status)
}

fn status(path: &Path) -> Option<Status> {
    Folder::open(path.parent()?).ok()?.status(path.file_name()?).ok()?
}

fn record(
    shared: &Shared,
    objects: &mut Objects,
    root: &Path,
    state: &mut Root,
    notes: &Notes,
    user: &UserPaths,
) -> Result<Checkpoint> {
    let known = state.known.take().or_else(|| notes.known());
    let known = known.filter(|known| objects.contains(known.entry.id).is_ok_and(|is_there| is_there));
    // An isolated folder lacks the indexes of its origin's submodules, so all that it was made with counts as tracked.
    let made_with = shared.folder_name_at(root).map(|name| State::read(shared, name)).transpose()?.flatten();
    let mut made_with = made_with.map(|state| Lookup::new(state.from));
    let mut is_pinned = |path: &Path| made_with.as_mut().map_or(Ok(false), |it| Ok(it.get(objects, path)?.is_some()));

    let place = (root, &Folder::open(root).at(root)?);
    let (mut node, mut unrecorded) = survey(place, known, user, &shared.own_folders_under(root)?, &mut is_pinned)?;
    state.unsaved_effort += store_stale(place, &mut node, objects, &mut unrecorded)?;
    let checkpoint = objects.commit_checkpoint(root, node.entry.id, unrecorded)?;

    let is_worth_saving = |effort| effort >= MIN_SAVED_EFFORT && effort >= node.count() as u64 / ENTRIES_PER_EFFORT;
    if is_worth_saving(state.unsaved_effort) && notes.set_known(&node).is_ok() {
        state.unsaved_effort = 0;
    }
    state.known = Some(node);
    Ok(checkpoint)
}

pub fn until(shared: &Shared, before: &Checkpoint, time: SystemTime) -> Result<Checkpoint> {
    let mut objects = shared.objects()?;
    let now = take(shared, &before.root, None)?;
    let before_tree = Id::parse(&before.id)?;
    let changes = objects.changes(before_tree, Id::parse(&now.id)?)?;
    let was_in_time = |path: &Path, is_deletion: bool| {
        let path = now.root.join(path);
        // The folder of a deleted file may be gone too.
        let mut witnesses =
            path.ancestors().skip(usize::from(is_deletion)).take(if is_deletion { usize::MAX } else { 1 });
        witnesses.find_map(status).is_some_and(|status| status.changed_at() <= time)
    };
    let in_time = changes.iter().filter(|(path, change)| was_in_time(path, change.after.is_none()));
    let edits: Vec<_> = in_time.map(|(path, change)| (path.as_path(), change.after)).collect();
    let tree = objects.edit_tree(before_tree, &edits)?;
    let mut unrecorded = objects.unrecorded(&now)?;
    unrecorded.add(objects.unrecorded(before)?);
    commit_derived(shared, &mut objects, &now.root, tree, unrecorded)
}

/// For a tree that was worked out, not read from disk.
pub fn commit_derived(
    shared: &Shared,
    objects: &mut Objects,
    root: &Path,
    tree: Id,
    unrecorded: Unrecorded,
) -> Result<Checkpoint> {
    shared.roots.with(root, |_| objects.commit_checkpoint(root, tree, unrecorded))
}
