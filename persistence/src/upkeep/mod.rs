//! Export, import, verification and garbage collection, while agents run.
//!
//! All of it blocks, so it belongs on a thread of its own. It reads beside the writer, and hands it only short tasks.

mod checkpoints;
mod export;
mod gc;
mod import;
mod line;
mod replay;
mod staging;
mod sweep;
mod verify;
mod walk;

use std::{sync::atomic::Ordering, time::Duration};

pub use export::{Export, ExportPiece};
pub use import::Import;

use crate::{Error, Result, Store};

/// Enough for the host to notice that the client of an earlier import has gone.
const WAIT_FOR_TURN: Duration = Duration::from_secs(5);

/// While one exists nothing is reclaimed, so the log only grows.
struct Hold(Store);

impl Hold {
    fn take(store: &Store) -> Result<Self> {
        store.shared.holds.fetch_add(1, Ordering::SeqCst);
        let hold = Self(store.clone());
        // A step of reclaiming may be under way.
        store.on_writer(|_, _| Ok(()))?;
        Ok(hold)
    }
}

impl Drop for Hold {
    fn drop(&mut self) {
        self.0.shared.holds.fetch_sub(1, Ordering::SeqCst);
        self.0.wake_writer();
    }
}

/// The right to change the store other than through a thread's log. One has it at a time.
struct Turn(Store);

impl Turn {
    fn take(store: &Store) -> Result<Self> {
        store.shared.upkeep.0.send_timeout((), WAIT_FOR_TURN).map_err(|_| Error::Busy)?;
        Ok(Self(store.clone()))
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        let _ = self.0.shared.upkeep.1.try_recv();
    }
}

impl Store {
    /// Returns when there is no garbage, or while it is held.
    fn finish_reclaiming(&self) -> Result<()> {
        // The writer takes a step of reclaiming after each task.
        self.on_writer(|_, _| Ok(()))?;
        while self.shared.should_reclaim() {
            self.on_writer(|_, _| Ok(()))?;
        }
        Ok(())
    }
}

/// Tells damage, which concerns one thread, from the failures that end the work.
fn or_damage<T>(result: Result<T>) -> Result<Result<T, String>> {
    match result {
        Err(Error::Damaged { what, .. }) => Ok(Err(what)),
        Err(page @ Error::DamagedPage) => Ok(Err(page.to_string())),
        other => other.map(Ok),
    }
}
