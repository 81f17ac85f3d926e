//! Surveys that are kept, so that opening one imported thread does not list all of Codex's files each time.

use std::{
    collections::VecDeque,
    path::{Path, PathBuf},
    sync::Arc,
    time::{Duration, SystemTime},
};

use parking_lot::Mutex;

use crate::Shelf;

/// The host's own home, and Codex's.
const MAX_KEPT: usize = 2;
/// Two changes this close together may leave the same time on a file.
const CLOCK_STEP: Duration = Duration::from_secs(2);

#[derive(Default)]
pub struct Shelves(Mutex<VecDeque<Arc<Shelf>>>);

impl Shelves {
    /// Surveys the home only if it has changed.
    pub fn of(&self, home: &Path) -> Arc<Shelf> {
        let mut kept = self.0.lock();
        let earlier = kept.iter().position(|shelf| shelf.home == home).and_then(|at| kept.remove(at));
        let shelf = earlier.filter(|shelf| shelf.stamps.hold()).unwrap_or_else(|| Arc::new(Shelf::survey(home)));
        kept.push_front(shelf.clone());
        kept.truncate(MAX_KEPT);
        shelf
    }
}

/// When each folder and file that a survey read was last changed.
pub(crate) struct Stamps {
    began: SystemTime,
    changed: Vec<(PathBuf, Option<SystemTime>)>,
    /// False if a change could go unnoticed.
    pub are_reliable: bool,
}

impl Default for Stamps {
    fn default() -> Self {
        Self { began: SystemTime::now(), changed: Vec::new(), are_reliable: true }
    }
}

impl Stamps {
    pub fn take(&mut self, path: &Path) {
        let changed = changed_at(path);
        self.are_reliable &= changed.is_none_or(|at| self.began.duration_since(at).is_ok_and(|age| age > CLOCK_STEP));
        self.changed.push((path.to_owned(), changed));
    }

    fn hold(&self) -> bool {
        self.are_reliable && self.changed.iter().all(|(path, changed)| changed_at(path) == *changed)
    }
}

fn changed_at(path: &Path) -> Option<SystemTime> {
    path.metadata().and_then(|file| file.modified()).ok()
}

#[cfg(all(test, unix))]
mod tests {
    use std::fs::{self, File};

    use rookery_domain::ThreadId;

    use super::*;

    #[test]
    fn a_home_is_surveyed_again_only_after_a_change() {
        let (home, shelves) = (tempfile::tempdir().unwrap(), Shelves::default());
        let (home, day) = (home.path(), home.path().join("sessions/2026/01/02"));
        let add = |folder: &Path| {
            let thread = ThreadId::generate();
            fs::create_dir_all(folder).unwrap();
            fs::write(folder.join(format!("rollout-2026-01-02T03-04-05-{thread}.jsonl")), "").unwrap();
            thread
        };
        let settle = || {
            for entry in walkdir::WalkDir::new(home) {
                File::open(entry.unwrap().path()).unwrap().set_modified(SystemTime::UNIX_EPOCH).unwrap();
            }
            assert!(Arc::ptr_eq(&shelves.of(home), &shelves.of(home)));
        };
        for folder in [&day, &day, &day.with_file_name("03"), &home.join("archived_sessions")] {
            settle();
            // The second may leave the same time on the folder as the first.
            for _ in 0..2 {
                let thread = add(folder);
                assert!(shelves.of(home).has(thread));
            }
        }
        let thread = add(&day);
        settle();
        fs::write(home.join("session_index.jsonl"), format!(r#"{{"id":"{thread}","thread_name":"new"}}"#)).unwrap();
        assert_eq!(shelves.of(home).name(thread).as_deref(), Some("new"));
    }
}
