//! Syncs side by side. A disk serves those that wait together with one flush, so a hundred files cost a few waits.

use std::{panic::resume_unwind, thread};

use parking_lot::Mutex;

/// How many files or folders are held open for it.
pub const SYNCS_AT_ONCE: usize = 64;
const MAX_THREADS: usize = 16;

/// Gives the first error, once every sync has ended.
pub fn side_by_side<T: Sync, E: Send>(all: &[T], sync: impl Fn(&T) -> Result<(), E> + Sync) -> Result<(), E> {
    let waiting = Mutex::new(all.iter());
    let work = || std::iter::from_fn(|| waiting.lock().next()).map(&sync).fold(Ok(()), Result::and);
    thread::scope(|scope| {
        let spawn = |_| thread::Builder::new().spawn_scoped(scope, work).ok();
        let helpers: Vec<_> = (1..all.len().min(MAX_THREADS)).filter_map(spawn).collect();
        let join = |helper: thread::ScopedJoinHandle<_>| helper.join().unwrap_or_else(|panic| resume_unwind(panic));
        let own = work();
        helpers.into_iter().map(join).fold(own, Result::and)
    })
}

#[cfg(test)]
mod tests {
    use std::sync::Barrier;

    use super::*;

    #[test]
    fn syncs_wait_together_and_one_that_fails_spares_no_other() {
        let (all, flush, synced) = (Vec::from_iter(0..3 * MAX_THREADS), Barrier::new(MAX_THREADS), Mutex::new(vec![]));
        let outcome = side_by_side(&all, |&file| {
            flush.wait();
            synced.lock().push(file);
            if file == 20 { Err(file) } else { Ok(()) }
        });
        synced.lock().sort();
        assert_eq!((outcome, synced.into_inner()), (Err(20), all));
    }
}
