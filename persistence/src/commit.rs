//! The changes that the writer makes to a thread, each as one atomic batch.

use std::sync::Arc;

use rookery_domain::{Record, Summary, ThreadId, ThreadState};

use crate::{
    Creation, Error, Result,
    database::Database,
    index::{self, Batch},
    keys::{Link, Segment, Table},
};

pub enum Change {
    Append(Box<Append>),
    Delete(ThreadId),
}

pub struct Append {
    pub thread: ThreadId,
    pub place: Place,
    pub records: Arc<[Record]>,
    /// The records, encoded.
    pub values: Vec<Vec<u8>>,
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
        match self {
            Self::Append(append) => append.prepare(database),
            Self::Delete(thread) => Ok((delete(database, *thread)?, Creation::New)),
        }
    }
}

impl Append {
    fn prepare(&self, database: &Database) -> Result<(Batch, Creation)> {
        let (thread, mut batch) = (self.thread, Batch::default());
        let (head, last) = (database.head(thread)?, self.state.seq);
        let Some(first) = self.records.first().map(|record| record.seq) else { return Ok((batch, Creation::New)) };
        match (head, self.place) {
            (Some(head), _) if head.last == last => return Ok((batch, Creation::New)),
            (Some(head), _) if head.last.next() != first => return Err(Error::Moved(thread)),
            (None, Place::AfterHead) => return Err(Error::NoThread(thread)),
            _ => {}
        }

        let old_summary = database.summary(thread)?;
        let mut summary = old_summary.clone();
        for (record, value) in self.records.iter().zip(&self.values) {
            batch.put_raw(&Table::Records.of(thread).seq(record.seq), value);
            batch.index_record(thread, record)?;
            Summary::fold(&mut summary, record);
        }
        if head.is_none()
            && let Some(key) = summary.as_ref().and_then(index::request_key)
            && let Some(earlier) = database.get(thread, &key, "its idempotency key")?
        {
            return Ok((Batch::default(), Creation::Repeat(earlier)));
        }
        batch.replace_summary(old_summary.as_ref(), summary.as_ref())?;
        batch.put_snapshot(thread, &self.state)?;

        let mut segment = head.map(|head| head.segment);
        if let Place::NewSegment(base) = self.place {
            // Garbage goes from a segment's end backwards, so all before a record is there as long as it is.
            if let Some(Link { segment: Segment { owner, .. }, last }) = base
                && !database.tree.contains_key(Table::Records.of(owner).seq(last))?
            {
                return Err(Error::Moved(owner));
            }
            let opened = Segment { owner: thread, first };
            batch.put_segment(opened, base)?;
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
    batch.replace_summary(database.summary(thread).unwrap_or_default().as_ref(), None)?;
    batch.remove(Table::Summaries.of(thread));
    batch.remove(Table::Heads.of(thread));
    let prefix = Table::Segments.of(thread);
    for key in database.tree.scan_prefix(&prefix).keys() {
        if let Some(first) = crate::keys::Fields::after(&prefix, &key?).seq() {
            batch.mark_garbage(Segment { owner: thread, first });
        }
    }
    Ok(batch)
}
