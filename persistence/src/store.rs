//! The handle to a home's log.

use std::{
    fs,
    path::{Path, PathBuf},
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering},
    },
};

use crossbeam_channel::{Receiver, Sender};
use parking_lot::{MappedRwLockReadGuard, Mutex, RwLock, RwLockReadGuard};
use rookery_domain::{Record, ThreadId, ThreadState};
use rookery_protocol::StoreStatus;
use tokio::sync::{Semaphore, oneshot, watch};

use crate::{
    Error, Result, codec,
    commit::{Append, Change, Place},
    database::Database,
    index::Batch,
    payloads::{self, Encoded, Payloads},
    search::Sketches,
    writer::{Job, Order, Writer},
};

const QUEUED_COMMITS: usize = 1024;
/// Places in the queue for upkeep and for closing.
const QUEUED_OTHERS: usize = 1024;
/// Each holds an OS thread while it syncs. Enough for the file system to group their syncs.
const PAYLOAD_WRITERS: usize = 16;

#[derive(Clone)]
pub struct Store {
    pub(crate) shared: Arc<Shared>,
    orders: Sender<Order>,
}

/// What readers and the writer share.
pub(crate) struct Shared {
    pub folder: PathBuf,
    /// Absent while it is being reopened after a failure, and once closed.
    pub database: RwLock<Option<Database>>,
    pub state: watch::Sender<WriterState>,
    pub commits: AtomicU64,
    pub syncs: AtomicU64,
    pub may_have_garbage: AtomicBool,
    /// How many have asked that nothing be reclaimed for now.
    pub holds: AtomicUsize,
    /// A lock that can pass between threads: it is taken while this channel is full.
    pub upkeep: (Sender<()>, Receiver<()>),
    pub sketches: Sketches,
    /// One for each place in the queue, so that senders wait without blocking a runtime thread.
    slots: Arc<Semaphore>,
    payload_writers: Semaphore,
}

pub(crate) enum WriterState {
    Synced,
    /// Readers may see what is not durable yet.
    Writing,
    Failed(String),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Creation {
    New,
    /// The idempotency key had made this thread already, and nothing was written.
    Repeat(ThreadId),
}

impl Store {
    /// Opens or creates the store in `folder`, reading no thread. The caller sees to it that no other process does.
    pub fn open(folder: &Path) -> Result<Self> {
        let database = Database::open(folder)?;
        payloads::settle_pending(&database)?;
        let shared = Arc::new(Shared {
            folder: folder.to_owned(),
            database: RwLock::new(Some(database)),
            state: watch::Sender::new(WriterState::Synced),
            commits: AtomicU64::new(0),
            syncs: AtomicU64::new(0),
            may_have_garbage: AtomicBool::new(true),
            holds: AtomicUsize::new(0),
            upkeep: crossbeam_channel::bounded(1),
            sketches: Sketches::default(),
            slots: Arc::new(Semaphore::new(QUEUED_COMMITS)),
            payload_writers: Semaphore::new(PAYLOAD_WRITERS),
        });
        let (orders, queue) = crossbeam_channel::bounded(QUEUED_COMMITS + QUEUED_OTHERS);
        Writer::spawn(shared.clone(), queue)?;
        Ok(Self { shared, orders })
    }

    /// Finishes what is queued, and lets go of the files.
    pub async fn close(&self) {
        let (done, closed) = oneshot::channel();
        if self.orders.try_send(Order::Close(done)).is_ok() {
            let _ = closed.await;
        }
    }

    /// Runs a read off the runtime's threads, and returns only when all that it may have seen is durable.
    pub async fn read<T: Send + 'static>(&self, read: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
        let result = blocking(read).await;
        self.settled().await?;
        result
    }

    /// Waits for the write in progress, if there is one.
    pub async fn settled(&self) -> Result<()> {
        let mut state = self.shared.state.subscribe();
        if matches!(*state.borrow_and_update(), WriterState::Writing) {
            let _ = state.changed().await;
        }
        self.shared.check()
    }

    /// The thread that was made under this idempotency key.
    pub fn made_by(&self, key: &str) -> Result<Option<ThreadId>> {
        self.shared.database()?.made_by(key)
    }

    /// Blocks.
    pub fn status(&self) -> StoreStatus {
        let counted = self.shared.database().and_then(|database| payloads::total_bytes(&database));
        StoreStatus {
            disk_bytes: disk_bytes(&self.shared.folder, &Payloads::of(&self.shared.folder).folder)
                + counted.unwrap_or_default(),
            queued_commits: self.orders.len(),
            commits: self.shared.commits.load(Ordering::Relaxed),
            syncs: self.shared.syncs.load(Ordering::Relaxed),
            failure: self.shared.check().err().map(|error| error.to_string()),
        }
    }

    pub(crate) async fn append(
        &self,
        thread: ThreadId,
        place: Place,
        records: Arc<[Record]>,
        state: ThreadState,
    ) -> Result<Creation> {
        let texts: Vec<_> =
            records.iter().map(|record| Ok((record.seq, codec::to_json(record)?))).collect::<Result<_>>()?;
        let encoded = match texts.iter().map(|(seq, json)| Encoded::inline(thread, *seq, json)).collect() {
            Some(inline) => inline,
            None => {
                let (shared, _turn) = (self.shared.clone(), self.shared.payload_writers.acquire().await);
                blocking(move || texts.iter().map(|(seq, json)| Encoded::new(&shared, thread, *seq, json)).collect())
                    .await?
            }
        };
        self.submit(Change::Append(Box::new(Append { thread, place, records, encoded, state }))).await
    }

    pub(crate) async fn submit(&self, change: Change) -> Result<Creation> {
        self.shared.check()?;
        let _slot = Some(self.shared.slots.clone().acquire_owned().await.map_err(|_| closed())?);
        let (done, outcome) = oneshot::channel();
        self.orders.try_send(Order::Commit(Job { change, done, _slot })).map_err(|_| closed())?;
        outcome.await.map_err(|_| closed())?
    }

    /// Runs `task` between two commits, and blocks until the batch that it filled is durable.
    pub(crate) fn on_writer<T: Send + 'static>(
        &self,
        task: impl Fn(&Database, &mut Batch) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let result = Arc::new(Mutex::new(None));
        let slot = result.clone();
        let change = Change::Task(Box::new(move |database, batch| {
            *slot.lock() = Some(task(database, batch)?);
            Ok(())
        }));
        self.shared.check()?;
        let (done, outcome) = oneshot::channel();
        self.orders.send(Order::Commit(Job { change, done, _slot: None })).map_err(|_| closed())?;
        outcome.blocking_recv().map_err(|_| closed())??;
        result.lock().take().ok_or_else(closed)
    }

    pub(crate) fn wake_writer(&self) {
        // A writer that has orders wakes anyway.
        if self.orders.is_empty() {
            let _ = self.orders.try_send(Order::Wake);
        }
    }
}

impl Shared {
    pub fn is_held(&self) -> bool {
        self.holds.load(Ordering::SeqCst) > 0
    }

    pub fn should_reclaim(&self) -> bool {
        self.may_have_garbage.load(Ordering::SeqCst) && !self.is_held()
    }

    pub fn database(&self) -> Result<MappedRwLockReadGuard<'_, Database>> {
        RwLockReadGuard::try_map(self.database.read_recursive(), Option::as_ref)
            .map_err(|_| self.check().err().unwrap_or_else(closed))
    }

    pub fn check(&self) -> Result<()> {
        match &*self.state.borrow() {
            WriterState::Failed(cause) => Err(Error::Unavailable(cause.clone())),
            WriterState::Synced | WriterState::Writing => Ok(()),
        }
    }
}

fn closed() -> Error {
    Error::Unavailable("it is closed".into())
}

pub(crate) async fn blocking<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    tokio::task::spawn_blocking(work).await.map_err(|cause| Error::Unavailable(cause.to_string()))?
}

fn disk_bytes(folder: &Path, except: &Path) -> u64 {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries
        .filter(|entry| entry.path() != except)
        .filter_map(|entry| Some((entry.path(), entry.metadata().ok()?)))
        .map(|(path, it)| if it.is_dir() { disk_bytes(&path, except) } else { rookery_os::files::allocated_bytes(&it) })
        .sum()
}
