//! What a result that was read from disk rests on, so that a few `stat` calls tell whether it still holds.

use std::{
    io::{
        self,
        ErrorKind::{NotADirectory, NotFound, PermissionDenied},
    },
    path::{Path, PathBuf},
    time::SystemTime,
};

use rookery_os::folder::Status;

use crate::workspace::{settling_time, stamp};

#[derive(Default)]
pub struct Evidence {
    seen: Vec<(PathBuf, Seen)>,
    /// Something had changed so lately that a further change might not show.
    is_shaky: bool,
}

#[derive(Clone, Copy)]
enum Seen {
    Missing,
    Present,
    Stamped(u64),
}

impl Evidence {
    /// To be called before the file or folder is read. Follows symlinks.
    pub fn look(&mut self, path: &Path) -> io::Result<Status> {
        let now = SystemTime::now();
        let status = Status::at(path);
        // A time far ahead is that of another machine's clock, and would never settle.
        self.is_shaky |= status.as_ref().is_ok_and(|status| {
            now.duration_since(status.changed_at()).unwrap_or_else(|ahead| ahead.duration()) <= settling_time(status)
        });
        self.seen.push((path.to_owned(), status.as_ref().map_or(Seen::Missing, |status| Seen::Stamped(stamp(status)))));
        status
    }

    /// For what matters only by being there.
    pub fn exists(&mut self, path: PathBuf) -> bool {
        let exists = Status::at(&path).is_ok();
        self.seen.push((path, if exists { Seen::Present } else { Seen::Missing }));
        exists
    }

    /// A failure such as running out of descriptors may pass with no change on disk.
    pub fn note_failure(&mut self, cause: &io::Error) {
        let shows_in_status = matches!(cause.kind(), NotFound | NotADirectory | PermissionDenied);
        self.is_shaky |= cause.raw_os_error().is_some() && !shows_in_status;
    }

    /// How many paths [`holds`](Self::holds) looks at.
    pub fn cost(&self) -> usize {
        self.seen.len()
    }

    pub fn paths(&self) -> impl Iterator<Item = &Path> {
        self.seen.iter().map(|(path, _)| &**path)
    }

    pub fn holds(&self) -> bool {
        !self.is_shaky
            && self.seen.iter().all(|(path, seen)| match (Status::at(path), seen) {
                (Err(_), Seen::Missing) | (Ok(_), Seen::Present) => true,
                (Ok(status), Seen::Stamped(earlier)) => stamp(&status) == *earlier,
                _ => false,
            })
    }
}
