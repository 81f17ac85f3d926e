//! Decides what becomes of each file in a merge.

use std::{
    collections::{BTreeMap, BTreeSet},
    io,
    path::{Path, PathBuf},
    sync::Arc,
};

use rookery_domain::FileSpan;
use rookery_os::folder::Folder;

use super::{Merge, room};
use crate::{
    patch::journal::Fingerprint,
    workspace::{
        Result, WorkspaceError, checkpoint,
        error::{IoContext, is_absence},
        history::{self, Clash, History},
        shared::Shared,
        store::{
            Id, Objects,
            tree::{Change, Entry, Kind, Lookup},
        },
    },
};

pub fn plan(shared: &Arc<Shared>, root: &Path, spans: &[FileSpan]) -> Result<Merge> {
    let mut objects = shared.objects()?;
    let now = checkpoint::take(shared, root, None)?;
    let (root, tree) = (now.root.as_path(), Id::parse(&now.id)?);
    let mut conflicts = BTreeSet::new();
    let (history, kept_folders) = history_of(&mut objects, root, spans, &mut conflicts)?;
    let barred = shared.own_folders_under(root)?;

    let (mut recorded, mut changes) = (Lookup::new(tree), BTreeMap::new());
    for (path, steps) in history.0 {
        let before = recorded.get(&mut objects, &path)?.filter(|entry| !entry.is_folder());
        let wanted = steps.last().and_then(|step| step.after);
        let outcome = match before {
            _ if barred.iter().any(|barred| path.starts_with(barred)) => Err(Clash),
            Some(_) => history::apply(&mut objects, before, &steps)?,
            None if wanted.is_none() => Ok(None),
            // What is on disk and not in the checkpoint could not be brought back, so it is never replaced.
            None => match look_at(&root.join(&path)).at(&root.join(&path))? {
                Fingerprint::Missing | Fingerprint::Folder => history::apply(&mut objects, None, &steps)?,
                found if wanted.is_some_and(|wanted| has_content(&found, wanted)) => Ok(None),
                _ => Err(Clash),
            },
        };
        match outcome {
            Ok(after) => changes.extend((after != before).then_some((path, Change { before, after }))),
            Err(Clash) => _ = conflicts.insert(path),
        }
    }
    let folders = room::make(root, &changes, &kept_folders, &mut conflicts)?;
    if !conflicts.is_empty() {
        return Err(WorkspaceError::Conflict(conflicts.into_iter().collect()));
    }

    let edits: Vec<_> = changes.iter().map(|(path, change)| (path.as_path(), change.after)).collect();
    let (merged, unrecorded) = (objects.edit_tree(tree, &edits)?, objects.unrecorded(&now)?);
    let after = checkpoint::commit_derived(shared, &mut objects, root, merged, unrecorded)?;
    let changes = changes.into_iter().map(|(path, change)| (root.join(path), change)).collect();
    Ok(Merge { shared: Arc::clone(shared), span: FileSpan { before: now, after }, changes, folders: folders.into() })
}

/// Also gives the folders that were there, empty, at the end of a span.
fn history_of(
    objects: &mut Objects,
    root: &Path,
    spans: &[FileSpan],
    conflicts: &mut BTreeSet<PathBuf>,
) -> Result<(History, BTreeSet<PathBuf>)> {
    let (mut history, mut empty_folders) = (History::default(), BTreeSet::new());
    for span in spans {
        let unrecorded = objects.unrecorded(&span.after)?;
        let may_be_renamed = span.after.root == root && !unrecorded.identities.is_empty();
        let was_left_out = |path: &Path| {
            may_be_renamed && identity(&root.join(path)).is_some_and(|it| unrecorded.identities.contains(&it))
        };
        history.add(objects, span, |path, change| match change.after {
            // A file that is missing from a checkpoint because it was left out, under any name, is not to go.
            None => !unrecorded.leaves_out(path) && !path.ancestors().any(was_left_out),
            Some(_) => {
                conflicts.extend((change.before.is_some() && was_left_out(path)).then(|| path.to_owned()));
                true
            }
        })?;
        empty_folders.extend(unrecorded.empty_folders);
    }
    Ok((history, empty_folders))
}

fn identity(path: &Path) -> Option<u128> {
    Folder::open(path.parent()?).ok()?.identity(path.file_name()?)
}

fn look_at(path: &Path) -> io::Result<Fingerprint> {
    let (parent, name) = path.parent().zip(path.file_name()).ok_or(io::ErrorKind::InvalidInput)?;
    match Folder::open(parent).and_then(|parent| Fingerprint::read(&parent, name)) {
        Err(error) if is_absence(&error) => Ok(Fingerprint::Missing),
        Err(error) if error.kind() == io::ErrorKind::PermissionDenied => Ok(Fingerprint::Other),
        found => found,
    }
}

fn has_content(found: &Fingerprint, entry: Entry) -> bool {
    match (found, entry.kind) {
        (Fingerprint::FileWithMode(hash, _), Kind::File(_)) | (Fingerprint::Symlink(hash), Kind::Symlink) => {
            *hash == entry.id.to_string()
        }
        _ => false,
    }
}
