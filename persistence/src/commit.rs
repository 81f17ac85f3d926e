//! The changes that the writer makes to a thread, each as one atomic batch.

use std::sync::Arc;

use rookery_domain::{Record, Summary, ThreadId, ThreadState};

use crate::{
    Creation, Error, Result,
    database::Database,
    index::Batch,
    keys::{Fields, Link, Segment, Table},
    payloads::Encoded,
};

pub enum Change {
    Append(Box<Append>),
    Delete(ThreadId),
    Task(Task),
}

/// Fills a batch, with no other write between its reads and that batch.
pub type Task = Box<dyn Fn(&Database, &mut Batch) -> Result<()> + Send>;

pub struct Append {
    pub thread: ThreadId,
    pub place: Place,
    pub records: Arc<[Record]>,
    pub encoded: Vec<Encoded>,
    pub state: ThreadState,
}

#[derive(Debug, Clone, Copy)]
pub enum Place {
    AfterHead,
    /// In a new segment, on this base.
    NewSegment(Option<Link>),
}

impl Change {
    /// Doing it twice is harmless, so after a failed write the writer need not know how far it came.
    pub fn prepare(&self, database: &Database) -> Result<(Batch, Creation)> {
        let (batch, creation) = match self {
            Self::Append(append) => append.prepare(database)?,
            Self::Delete(thread) => (delete(database, *thread)?, Creation::New),
            Self::Task(task) => {
                let mut batch = Batch::default();
                task(database, &mut batch).map(|()| (batch, Creation::New))?
            }
        };
        batch.check_pages(database).map(|()| (batch, creation))
    }
}

impl Append {
    fn prepare(&self, database: &Database) -> Result<(Batch, Creation)> {
        let (thread, mut batch) = (self.thread, Batch::default());
        let (Some(first), Some(newest)) = (self.records.first().map(|record| record.seq), self.encoded.last()) else {
            return Ok((batch, Creation::New));
        };
        if let Some(stored) = database.raw(&newest.key)? {
            return if stored == newest.value { Ok((batch, Creation::New)) } else { Err(Error::Moved(thread)) };
        }
        let (head, last) = (database.head(thread)?, self.state.seq);
        match (head, self.place) {
            (Some(head), _) if head.last.next() != first => return Err(Error::Moved(thread)),
            (None, Place::AfterHead) => return Err(Error::NoThread(thread)),
            _ => {}
        }

        let old_summary = database.summary(thread)?;
        let mut summary = old_summary.clone();
        for (record, encoded) in self.records.iter().zip(&self.encoded) {
            batch.put_raw(&encoded.key, &encoded.value);
            batch.index_record(thread, record);
            Summary::fold(&mut summary, record);
        }
        if head.is_none()
            && let Some(key) = summary.as_ref().and_then(|summary| summary.origin.idempotency_key.as_ref())
            && let Some(earlier) = database.made_by(key)?
        {
            return Ok((Batch::default(), Creation::Repeat(earlier)));
        }
        if summary != old_summary {
            batch.replace_summary(database, thread, old_summary.as_ref(), summary.as_ref())?;
        }
        batch.put_snapshot(thread, &self.state)?;

        let mut segment = head.map(|head| head.segment);
        if let Place::NewSegment(base) = self.place {
            // Garbage goes from a segment's end backwards, so all before a record is there as long as it is.
            if let Some(Link { segment: Segment { owner, .. }, last }) = base
                && !database.has_record(owner, last)?
            {
                return Err(Error::Moved(owner));
            }
            let opened = Segment { owner: thread, first };
            batch.put_segment(database, opened, base)?;
            if let Some(left) = segment.replace(opened) {
                batch.mark_garbage(left);
            }
        }
        batch.put_head(Link { segment: segment.ok_or(Error::NoThread(thread))?, last })?;
        Ok((batch, Creation::New))
    }
}

/// Works on a damaged thread too.
fn delete(database: &Database, thread: ThreadId) -> Result<Batch> {
    let mut batch = Batch::default();
    batch.replace_summary(database, thread, database.summary(thread).unwrap_or_default().as_ref(), None)?;
    batch.remove(Table::Heads.of(thread));
    let prefix = Table::Segments.of(thread);
    for key in database.keys_under(&prefix) {
        if let Some(first) = Fields::after(&prefix, &key?).seq() {
            batch.mark_garbage(Segment { owner: thread, first });
        }
    }
    Ok(batch)
}
