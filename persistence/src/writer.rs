//! The one thread that writes. All changes that arrive during a sync share the next one.

use std::{
    sync::{Arc, atomic::Ordering},
    thread,
    time::Duration,
};

use crossbeam_channel::{Receiver, RecvTimeoutError};
use parking_lot::RwLockWriteGuard;
use tokio::sync::{OwnedSemaphorePermit, oneshot};

use crate::{
    Creation, Error, Result,
    commit::Change,
    database::Database,
    reclaim,
    store::{Shared, WriterState},
    upkeep::rewrite,
};

const MAX_GROUP: usize = 256;
/// Opening replays all that was written since the last open. Reopening while idle keeps the next start quick.
const REOPEN_AFTER_BYTES: usize = 16 << 20;
const IDLE: Duration = Duration::from_secs(5);
const RETRY: Duration = Duration::from_millis(500);

pub enum Order {
    Commit(Job),
    /// Puts a smaller copy of sled in its place.
    Replace(rewrite::Copy, oneshot::Sender<Result<()>>),
    /// Reclaiming may go on.
    Wake,
    Close(oneshot::Sender<()>),
}

pub struct Job {
    pub change: Change,
    pub done: oneshot::Sender<Result<Creation>>,
    pub _slot: Option<OwnedSemaphorePermit>,
}

impl Job {
    fn answer(self, outcome: Result<Creation>) {
        // This removes the payload files of a refused change.
        drop(self.change);
        let _ = self.done.send(outcome);
    }
}

pub struct Writer {
    shared: Arc<Shared>,
    orders: Receiver<Order>,
    written_since_open: usize,
}

impl Writer {
    pub fn spawn(shared: Arc<Shared>, orders: Receiver<Order>) -> std::io::Result<()> {
        let writer = Self { shared, orders, written_since_open: 0 };
        thread::Builder::new().name("log-writer".into()).spawn(move || writer.run()).map(drop)
    }

    fn run(mut self) {
        let mut closed = None;
        while closed.is_none() {
            if self.shared.should_reclaim() {
                self.reclaim();
            }
            let reclaiming = self.shared.should_reclaim();
            let first = match self.orders.recv_timeout(if reclaiming { Duration::ZERO } else { IDLE }) {
                Ok(order) => order,
                Err(RecvTimeoutError::Timeout) if reclaiming => continue,
                Err(RecvTimeoutError::Timeout) => {
                    self.rest();
                    continue;
                }
                Err(RecvTimeoutError::Disconnected) => break,
            };
            let mut jobs = Vec::new();
            for order in Vec::from_iter([first].into_iter().chain(self.orders.try_iter().take(MAX_GROUP))) {
                match order {
                    Order::Commit(job) => jobs.push(job),
                    Order::Replace(copy, done) => drop(done.send(self.replace(copy))),
                    Order::Wake => {}
                    Order::Close(done) => closed = Some(done),
                }
            }
            self.commit(jobs);
        }
        self.close();
        closed.map(|done| done.send(()));
        // An order that slipped into the queue would stay there, and its sender would wait for ever.
        self.orders.iter().for_each(drop);
    }

    fn commit(&mut self, mut jobs: Vec<Job>) {
        if let Err(full) = self.room() {
            for refused in jobs.extract_if(.., |job| matches!(job.change, Change::Append(_))) {
                refused.answer(Err(full.clone()));
            }
        }
        if jobs.is_empty() {
            return;
        }
        self.shared.state.send_replace(WriterState::Writing);
        // What a failed write left on disk is unknown, so nobody gets an answer until it has been done again.
        let outcomes = loop {
            match self.write(&jobs) {
                Ok(outcomes) => break outcomes,
                Err(error) => self.recover(&error),
            }
        };
        self.shared.commits.fetch_add(jobs.len() as u64, Ordering::Relaxed);
        self.shared.syncs.fetch_add(1, Ordering::Relaxed);
        self.shared.state.send_replace(WriterState::Synced);
        for (job, outcome) in jobs.into_iter().zip(outcomes) {
            job.answer(outcome);
        }
    }

    fn write(&mut self, jobs: &[Job]) -> Result<Vec<Result<Creation>>> {
        let database = self.shared.database()?;
        let mut outcomes = Vec::with_capacity(jobs.len());
        for job in jobs {
            outcomes.push(match job.change.prepare(&database) {
                Ok((batch, creation)) => {
                    self.shared.may_have_garbage.fetch_or(batch.makes_garbage(), Ordering::SeqCst);
                    self.written_since_open += batch.apply(&database)?;
                    Ok(creation)
                }
                Err(error) => Err(error),
            });
        }
        database.sync()?;
        Ok(outcomes)
    }

    fn reclaim(&mut self) {
        let step = |database: &Database| reclaim::step(database)?.map(|batch| batch.apply(database)).transpose();
        let written = self.shared.database().and_then(|database| step(&database));
        self.shared.may_have_garbage.store(matches!(written, Ok(Some(_))), Ordering::SeqCst);
        match written {
            Ok(written) => self.written_since_open += written.unwrap_or_default(),
            Err(error) => tracing::warn!(%error, "cannot reclaim space"),
        }
    }

    fn room(&self) -> Result<()> {
        self.shared.database()?.check_room(0)
    }

    fn recover(&mut self, error: &Error) {
        tracing::error!(%error, "a write to the store failed");
        self.shared.state.send_replace(WriterState::Failed(error.to_string()));
        self.shared.database.write().take();
        thread::sleep(RETRY);
        self.reopen(|| ());
    }

    fn rest(&mut self) {
        if self.written_since_open > REOPEN_AFTER_BYTES && !self.shared.is_held() && self.room().is_ok() {
            self.reopen(|| ());
            self.shared.state.send_replace(WriterState::Synced);
        }
    }

    fn replace(&mut self, copy: rewrite::Copy) -> Result<()> {
        copy.catch_up(&*self.shared.database()?)?;
        copy.close()?;
        let folder = self.shared.folder.clone();
        let swapped = self.reopen(|| rewrite::swap(&folder));
        self.shared.state.send_replace(WriterState::Synced);
        Ok(swapped?)
    }

    /// Returns once the store is open again. Readers wait for the first attempt, and are refused between later ones.
    fn reopen<T>(&mut self, while_closed: impl FnOnce() -> T) -> T {
        self.written_since_open = 0;
        let mut slot = self.shared.database.write();
        slot.take();
        let result = while_closed();
        loop {
            match Database::open(&self.shared.folder) {
                Ok(database) => {
                    *slot = Some(database);
                    return result;
                }
                Err(error) => self.shared.state.send_replace(WriterState::Failed(error.to_string())),
            };
            RwLockWriteGuard::unlocked(&mut slot, || thread::sleep(RETRY));
        }
    }

    fn close(&mut self) {
        while self.shared.should_reclaim() {
            self.reclaim();
        }
        let worth_reopening = self.written_since_open > 0 && self.room().is_ok();
        self.shared.database.write().take();
        if worth_reopening && let Err(error) = Database::open(&self.shared.folder) {
            tracing::warn!(%error, "cannot prepare the store for the next start");
        }
    }
}
