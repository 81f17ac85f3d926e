//! Which threads a Codex home has, and in which files. Codex's databases only index these, so they are not opened.

use std::{
    collections::{BTreeMap, HashMap},
    ops::Bound,
    path::{Path, PathBuf},
};

use rookery_domain::ThreadId;
use serde::Deserialize;
use walkdir::WalkDir;

use crate::{lines::Lines, shelves::Stamps};

const UUID_CHARS: usize = 36;
const MAX_NAME_CHARS: usize = 256;

pub struct Shelf {
    pub home: PathBuf,
    /// What could not be listed, or is not named as a thread's file is.
    pub problems: Vec<String>,
    /// By their own ids. A thread's first file has the thread's, and a revert starts another.
    files: HashMap<ThreadId, Stored>,
    newest_files: BTreeMap<ThreadId, ThreadId>,
    names: HashMap<ThreadId, String>,
    pub(crate) stamps: Stamps,
}

#[derive(Clone)]
pub(crate) struct Stored {
    pub path: PathBuf,
    pub archived: bool,
}

impl Shelf {
    /// Opens no thread's file.
    pub(crate) fn survey(home: &Path) -> Self {
        let (files, newest_files, problems, names, stamps) = <_>::default();
        let mut shelf = Self { home: home.to_owned(), files, newest_files, problems, names, stamps };
        for (folder, archived) in [("sessions", false), ("archived_sessions", true)] {
            shelf.stamps.take(&home.join(folder));
            let folder = Some(home.join(folder)).filter(|folder| folder.exists());
            for entry in folder.into_iter().flat_map(|it| WalkDir::new(it).follow_links(true).sort_by_file_name()) {
                match entry {
                    Ok(entry) if entry.file_type().is_file() => shelf.add(Stored { path: entry.into_path(), archived }),
                    Ok(entry) => shelf.stamps.take(entry.path()),
                    Err(cause) => {
                        shelf.stamps.are_reliable = false;
                        shelf.problems.push(cause.to_string());
                    }
                }
            }
        }
        shelf.read_names();
        shelf
    }

    /// The oldest first, so a fork follows its parent.
    pub fn threads_after(&self, after: Option<ThreadId>) -> impl Iterator<Item = ThreadId> {
        self.newest_files.range((after.map_or(Bound::Unbounded, Bound::Excluded), Bound::Unbounded)).map(|(id, _)| *id)
    }

    pub fn has(&self, thread: ThreadId) -> bool {
        self.newest_files.contains_key(&thread)
    }

    pub(crate) fn newest_file(&self, thread: ThreadId) -> Option<&Stored> {
        self.file(*self.newest_files.get(&thread)?)
    }

    pub(crate) fn file(&self, id: ThreadId) -> Option<&Stored> {
        self.files.get(&id)
    }

    pub(crate) fn name(&self, thread: ThreadId) -> Option<String> {
        self.names.get(&thread).filter(|name| !name.is_empty()).cloned()
    }

    fn add(&mut self, stored: Stored) {
        let name = stored.path.file_name().unwrap_or_default().to_string_lossy();
        let Some(stem) = name.strip_suffix(".zst").unwrap_or(&name).strip_suffix(".jsonl") else { return };
        let Some((thread, file)) = ids_in(stem) else {
            return self
                .problems
                .push(format!("{} is not named as Codex names a thread's file", stored.path.display()));
        };
        self.newest_files.entry(thread).and_modify(|newest| *newest = file.max(*newest)).or_insert(file);
        // A plain file sorts before its compressed twin, which may be half written.
        self.files.entry(file).or_insert(stored);
    }

    fn read_names(&mut self) {
        #[derive(Deserialize)]
        struct Named {
            id: ThreadId,
            thread_name: String,
        }
        let path = self.home.join("session_index.jsonl");
        self.stamps.take(&path);
        if !path.is_file() {
            return;
        }
        let mut damage = None;
        let read = Lines::open(&path, u64::MAX).and_then(|mut lines| {
            while let Some(line) = lines.next()? {
                match line {
                    Ok(Named { id, thread_name }) if self.has(id) => {
                        self.names.insert(id, thread_name.trim().chars().take(MAX_NAME_CHARS).collect());
                    }
                    Ok(_) => {}
                    Err(cause) => drop(damage.get_or_insert(format!("line {}: {cause:.200}", lines.number))),
                }
            }
            Ok(())
        });
        let cause = read.err().map(|cause| cause.to_string()).or(damage);
        self.problems.extend(cause.map(|cause| format!("names may be missing, for damage in {path:?}: {cause}")));
    }
}

/// From `rollout-TIME-THREAD` or `rollout-TIME-THREAD_FILE`.
fn ids_in(stem: &str) -> Option<(ThreadId, ThreadId)> {
    let last_id = |text: &str| text.get(text.len().checked_sub(UUID_CHARS)?..)?.parse().ok();
    let stem = stem.strip_prefix("rollout-")?;
    Some((last_id(stem.split('_').next()?)?, last_id(stem)?))
}
