//! The one thread that writes. All changes that arrive during a sync share the next one.

use std::{
    sync::{Arc, atomic::Ordering},
    thread::{self, JoinHandle},
    time::{Duration, Instant},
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
};

const MAX_GROUP: usize = 256;
/// How often the writer looks whether the tending of the tree has ended, and how long it rests after a failure.
const TENDING_CHECK: Duration = Duration::from_millis(50);
const TENDING_RETRY: Duration = Duration::from_secs(60);
const RETRY: Duration = Duration::from_millis(500);

pub enum Order {
    Commit(Job),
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
    has_written: bool,
    tending: Option<JoinHandle<Result<()>>>,
    tending_failed: Option<Instant>,
}

impl Writer {
    pub fn spawn(shared: Arc<Shared>, orders: Receiver<Order>) -> std::io::Result<()> {
        let writer = Self { shared, orders, has_written: false, tending: None, tending_failed: None };
        thread::Builder::new().name("log-writer".into()).spawn(move || writer.run()).map(drop)
    }

    fn run(mut self) {
        let mut closed = None;
        while closed.is_none() {
            if self.shared.should_reclaim() {
                self.reclaim();
            }
            self.tend();
            let patience = match (self.shared.should_reclaim(), &self.tending) {
                (true, _) => Duration::ZERO,
                (false, Some(_)) => TENDING_CHECK,
                (false, None) => Duration::MAX,
            };
            let first = match self.orders.recv_timeout(patience) {
                Ok(order) => order,
                Err(RecvTimeoutError::Timeout) => continue,
                Err(RecvTimeoutError::Disconnected) => break,
            };
            let mut jobs = Vec::new();
            for order in Vec::from_iter([first].into_iter().chain(self.orders.try_iter().take(MAX_GROUP))) {
                match order {
                    Order::Commit(job) => jobs.push(job),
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
                    self.has_written |= !batch.is_empty();
                    batch.apply(&database)?;
                    Ok(creation)
                }
                Err(error) => Err(error),
            });
        }
        database.tree.sync()?;
        Ok(outcomes)
    }

    fn reclaim(&mut self) {
        let step = |database: &Database| reclaim::step(database)?.map(|batch| batch.apply(database)).transpose();
        let written = self.shared.database().and_then(|database| step(&database));
        self.shared.may_have_garbage.store(matches!(written, Ok(Some(()))), Ordering::SeqCst);
        match written {
            Ok(written) => self.has_written |= written.is_some(),
            Err(error) => tracing::warn!(%error, "cannot reclaim space"),
        }
    }

    /// Has the tree tended on another thread, whenever it needs that.
    fn tend(&mut self) {
        let ended = self.tending.take_if(|tending| tending.is_finished()).map(JoinHandle::join);
        let panicked = |_| Err(Error::Unavailable("a thread panicked".into()));
        if let Some(Err(error)) = ended.map(|ended| ended.unwrap_or_else(panicked)) {
            tracing::error!(%error, "cannot move the store's older entries to its cold file");
            // After a failed write the cold file cannot even be read until it is opened again.
            self.reopen();
            self.tending_failed = Some(Instant::now());
            self.shared.state.send_replace(WriterState::Synced);
        }
        if self.tending.is_none()
            && self.tending_failed.is_none_or(|failed| failed.elapsed() > TENDING_RETRY)
            && self.shared.database().is_ok_and(|database| database.tree.needs_tending())
        {
            let shared = self.shared.clone();
            let tend = move || shared.database().map_or(Ok(()), |database| database.tree.tend());
            self.tending = thread::Builder::new().name("log-cooler".into()).spawn(tend).ok();
        }
    }

    fn room(&self) -> Result<()> {
        self.shared.database()?.tree.check_room(0)
    }

    fn recover(&mut self, error: &Error) {
        tracing::error!(%error, "a write to the store failed");
        self.shared.state.send_replace(WriterState::Failed(error.to_string()));
        self.shared.database.write().take();
        thread::sleep(RETRY);
        self.reopen();
    }

    /// Returns once the store is open again. Readers wait for the first attempt, and are refused between later ones.
    fn reopen(&mut self) {
        self.has_written = false;
        let mut slot = self.shared.database.write();
        slot.take();
        loop {
            match Database::open(&self.shared.folder) {
                Ok(database) => {
                    *slot = Some(database);
                    return;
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
        // Opening replays all that was written since the last open, so this keeps the next start quick.
        let worth_reopening = self.has_written && self.room().is_ok();
        self.shared.database.write().take();
        if worth_reopening && let Err(error) = Database::open(&self.shared.folder) {
            tracing::warn!(%error, "cannot prepare the store for the next start");
        }
    }
}
