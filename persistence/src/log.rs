//! One thread's log, in the store or, for an ephemeral thread, in memory.

use std::sync::Arc;

use parking_lot::RwLock;
use rookery_domain::{Record, Seq, Summary, ThreadId, ThreadState};

use crate::{
    Creation, Error, History, Result, Store,
    commit::{Change, Place},
    store::blocking,
};

/// Many may read it. Only one may write at a time.
#[derive(Clone)]
pub struct Log {
    thread: ThreadId,
    backing: Backing,
}

#[derive(Clone)]
enum Backing {
    Stored(Store),
    Memory(Arc<RwLock<MemoryLog>>),
}

#[derive(Default)]
struct MemoryLog {
    /// Copied on write, so that a reader keeps the history that it took.
    records: Arc<Vec<Arc<Record>>>,
    summary: Option<Summary>,
}

impl Log {
    /// The log need not exist yet.
    pub fn stored(store: &Store, thread: ThreadId) -> Self {
        Self { thread, backing: Backing::Stored(store.clone()) }
    }

    pub fn ephemeral(thread: ThreadId) -> Self {
        Self { thread, backing: Backing::Memory(Arc::default()) }
    }

    pub fn thread(&self) -> ThreadId {
        self.thread
    }

    pub fn is_ephemeral(&self) -> bool {
        matches!(self.backing, Backing::Memory(_))
    }

    pub fn exists(&self) -> Result<bool> {
        match &self.backing {
            Backing::Stored(store) => store.shared.database()?.has_thread(self.thread),
            Backing::Memory(memory) => Ok(memory.read().summary.is_some()),
        }
    }

    /// Whether no thread may be made under this id. A deleted one's records stay for as long as a fork needs them.
    pub fn is_taken(&self) -> Result<bool> {
        match &self.backing {
            Backing::Stored(store) => Ok(store.shared.database()?.newest(self.thread)?.is_some()),
            Backing::Memory(_) => self.exists(),
        }
    }

    pub fn summary(&self) -> Result<Summary> {
        let summary = match &self.backing {
            Backing::Stored(store) => store.shared.database()?.summary(self.thread)?,
            Backing::Memory(memory) => memory.read().summary.clone(),
        };
        summary.ok_or(Error::NoThread(self.thread))
    }

    /// The records so far. Later ones do not show in it.
    pub fn history(&self) -> Result<History> {
        match &self.backing {
            Backing::Stored(store) => History::stored(store.shared.clone(), self.thread),
            Backing::Memory(memory) => History::in_memory(self.thread, memory.read().records.clone()),
        }
    }

    /// Adds records, which are durable when this returns. `state` is the thread's state after them.
    pub async fn append(&self, records: Arc<[Record]>, state: &ThreadState) -> Result<()> {
        match &self.backing {
            Backing::Stored(store) => {
                store.append(self.thread, Place::AfterHead, records, state.clone()).await.map(drop)
            }
            Backing::Memory(memory) => {
                memory.write().extend(&records);
                Ok(())
            }
        }
    }

    /// Starts a thread, a fork or a revert: the history becomes `base` up to that seq, followed by `records`.
    pub async fn open(
        &self,
        base: Option<(History, Seq)>,
        records: Arc<[Record]>,
        state: &ThreadState,
    ) -> Result<Creation> {
        match &self.backing {
            Backing::Stored(store) => {
                let base = base.map(|(history, last)| history.link(last)).transpose()?;
                store.append(self.thread, Place::NewSegment(base), records, state.clone()).await
            }
            Backing::Memory(memory) => {
                // A copy, since the stored parent may be deleted while this thread lives.
                let inherited = match base {
                    Some((history, last)) => blocking(move || history.between(Seq(0), last).collect()).await?,
                    None => Vec::new(),
                };
                let mut log = MemoryLog { records: Arc::new(inherited), summary: None };
                log.extend(&records);
                *memory.write() = log;
                Ok(Creation::New)
            }
        }
    }

    /// Forks keep the records that they share with it.
    pub async fn delete(&self) -> Result<()> {
        match &self.backing {
            Backing::Stored(store) => {
                store.submit(Change::Delete(self.thread)).await?;
                store.shared.sketches.forget(self.thread);
                Ok(())
            }
            Backing::Memory(memory) => {
                *memory.write() = MemoryLog::default();
                Ok(())
            }
        }
    }
}

impl MemoryLog {
    fn extend(&mut self, records: &[Record]) {
        records.iter().for_each(|record| Summary::fold(&mut self.summary, record));
        Arc::make_mut(&mut self.records).extend(records.iter().cloned().map(Arc::new));
    }
}
