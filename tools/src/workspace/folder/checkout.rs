//! Writes a recorded tree into an empty folder.
//!
//! A file that the origin still has keeps its time of modification. So git can take it for unchanged without reading
//! it or running a filter, and copied build output stays fresh.

use std::{
    ffi::{OsStr, OsString},
    io,
    num::NonZero,
    path::{Path, PathBuf},
    thread,
    time::{Duration, SystemTime},
};

use parking_lot::Mutex;
use rookery_os::{
    bytes::OsStrExt,
    folder::{Folder, Status, set_mode},
};

use crate::workspace::{
    Result, WorkspaceError,
    error::IoContext,
    scan::{Node, settling_time, stamp},
    shared::Shared,
    store::{
        Id, Objects,
        tree::{Entry, Kind},
    },
};

const MAX_THREADS: usize = 4;
/// Fewer files than this are worth neither a thread nor a wait.
const MANY_FILES: usize = 500;
const MAX_WAIT: Duration = Duration::from_millis(50);

/// A folder, from the root, and its files.
type Job<'a> = (PathBuf, Vec<&'a mut Node>);

pub fn load(objects: &mut Objects, tree: Id) -> Result<Node> {
    load_entry(objects, OsString::new(), Entry { kind: Kind::Folder, id: tree })
}

fn load_entry(objects: &mut Objects, name: OsString, entry: Entry) -> Result<Node> {
    let mut node = Node::new(name, entry);
    if entry.is_folder() {
        let children = objects.tree(entry.id)?.into_iter().map(|(name, entry)| load_entry(objects, name, entry));
        node.children = children.collect::<Result<_>>()?;
    }
    Ok(node)
}

/// A recorded symlink is kept as it is, even one that leads back into `origin`. A check would not notice that.
pub fn notes_on_symlinks(objects: &mut Objects, tree: &Node, origin: &Path) -> Result<Vec<String>> {
    const MAX_NOTES: usize = 5;
    let (mut notes, mut pending) = (Vec::new(), vec![(PathBuf::new(), tree)]);
    while let Some((folder, node)) = pending.pop().filter(|_| notes.len() < MAX_NOTES) {
        for child in node.children.iter().filter(|child| !matches!(child.entry.kind, Kind::File(_))) {
            let path = folder.join(&child.name);
            if child.entry.is_folder() {
                pending.push((path, child));
            } else if Path::new(OsStr::from_bytes(&objects.content(child.entry.id)?)).starts_with(origin) {
                notes.push(format!(
                    "{} is an absolute symlink, so it still leads to the original's files",
                    path.display()
                ));
            }
        }
    }
    notes.truncate(MAX_NOTES);
    Ok(notes)
}

/// Gives each file of `tree` the stamp under which the origin was `known` to have the same file.
pub fn take_stamps(tree: &mut Node, known: &Node) {
    tree.stamp = if tree.entry == known.entry { known.stamp } else { 0 };
    for child in &mut tree.children {
        if let Ok(position) = known.children.binary_search_by(|known| known.name.cmp(&child.name)) {
            take_stamps(child, &known.children[position]);
        }
    }
}

/// For a large tree, gives what a checkpoint would learn of it, so that the first one reads no file.
pub fn write(shared: &Shared, origin: &Path, root: &Path, mut tree: Node) -> Result<Option<Node>> {
    let count = tree.count();
    let mut jobs = Vec::new();
    make_folders(&Folder::open(root).at(root)?, PathBuf::new(), &mut tree, &mut jobs)?;
    let jobs = Mutex::new(jobs.into_iter());
    let work = || run(shared, origin, root, || jobs.lock().next());
    let threads = thread::available_parallelism().map_or(1, NonZero::get).min(MAX_THREADS).min(count / MANY_FILES);
    let settled = thread::scope(|scope| {
        let helpers: Vec<_> =
            (1..threads).filter_map(|_| thread::Builder::new().spawn_scoped(scope, work).ok()).collect();
        let mut settled = work()?;
        for helper in helpers {
            settled = settled.max(helper.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?);
        }
        Ok::<_, WorkspaceError>(settled)
    })?;
    // No one else writes here yet, so the stamps hold once any later write must change a timestamp.
    let wait = settled.duration_since(SystemTime::now()).unwrap_or_default();
    let is_worth_waiting = count >= MANY_FILES && wait <= MAX_WAIT;
    Ok(is_worth_waiting.then(|| {
        thread::sleep(wait);
        tree
    }))
}

fn make_folders<'a>(folder: &Folder, path: PathBuf, node: &'a mut Node, jobs: &mut Vec<Job<'a>>) -> Result<()> {
    let (folders, files): (Vec<_>, Vec<_>) = node.children.iter_mut().partition(|child| child.entry.is_folder());
    for child in folders {
        let path = path.join(&child.name);
        let created = folder.create_folder(&child.name).and_then(|()| folder.child(&child.name)).at(&path)?;
        make_folders(&created, path, child, jobs)?;
    }
    jobs.push((path, files));
    Ok(())
}

/// Gives the time from which the stamps hold.
fn run<'a>(shared: &Shared, origin: &Path, root: &Path, next: impl Fn() -> Option<Job<'a>>) -> Result<SystemTime> {
    let (mut objects, mut settled) = (shared.objects()?, SystemTime::UNIX_EPOCH);
    while let Some((path, files)) = next() {
        let (original, path) = (Folder::open(&origin.join(&path)).ok(), root.join(path));
        let folder = Folder::open(&path).at(&path)?;
        for node in files {
            let origin_stamp = std::mem::take(&mut node.stamp);
            let original = original.as_ref().and_then(|original| original.status(&node.name).ok()?);
            let modified = original.filter(|status| stamp(status) == origin_stamp).map(|status| status.modified);
            let status =
                write_file(&mut objects, &folder, node, modified).or_else(|it| Err(it).at(&path.join(&node.name)))?;
            if matches!(node.entry.kind, Kind::File(mode) if mode != status.mode) {
                continue;
            }
            node.stamp = stamp(&status);
            settled = settled.max(status.changed_at() + settling_time(&status));
        }
    }
    Ok(settled)
}

fn write_file(objects: &mut Objects, folder: &Folder, node: &Node, modified: Option<Duration>) -> io::Result<Status> {
    let Kind::File(mode) = node.entry.kind else {
        folder.create_symlink(&node.name, &objects.content(node.entry.id).map_err(io::Error::other)?)?;
        return folder.status(&node.name)?.ok_or(io::ErrorKind::NotFound.into());
    };
    let file = folder.create_file(&node.name, mode)?;
    objects.copy_content(node.entry.id, &file).map_err(io::Error::other)?;
    modified.map_or(Ok(()), |modified| file.set_modified(SystemTime::UNIX_EPOCH + modified))?;
    set_mode(&file, mode)
}
