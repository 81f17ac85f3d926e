//! Lets one patch at a time work on a path.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

use parking_lot::{Condvar, Mutex};

static BUSY: Mutex<BTreeSet<PathBuf>> = Mutex::new(BTreeSet::new());
static RELEASED: Condvar = Condvar::new();

pub struct PathLocks<'a>(Vec<&'a Path>);

impl<'a> PathLocks<'a> {
    /// Takes all the paths in one step, so that two patches cannot each hold what the other waits for.
    pub fn acquire(paths: Vec<&'a Path>) -> Self {
        let mut busy = BUSY.lock();
        RELEASED.wait_while(&mut busy, |busy| paths.iter().any(|&path| busy.contains(path)));
        busy.extend(paths.iter().map(|&path| path.to_owned()));
        Self(paths)
    }
}

impl Drop for PathLocks<'_> {
    fn drop(&mut self) {
        let mut busy = BUSY.lock();
        for &path in &self.0 {
            busy.remove(path);
        }
        RELEASED.notify_all();
    }
}
