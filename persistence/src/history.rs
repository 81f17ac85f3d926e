//! Reading a thread's records, across the segments that it inherited.

use std::{iter, sync::Arc};

use parking_lot::Mutex;
use rookery_domain::{Event, Record, Seq, ThreadId, ThreadState, TurnId};

use crate::{
    Direction, Error, Result, codec, index,
    keys::{Fields, Key, Link, Table},
    lineage::Lineage,
    store::Shared,
};

/// A thread's log as it was at one moment. Its methods may wait for the disk.
pub struct History {
    thread: ThreadId,
    last: Seq,
    source: Source,
}

enum Source {
    Stored { shared: Arc<Shared>, lineage: Mutex<Lineage> },
    Memory(Arc<Vec<Arc<Record>>>),
}

impl History {
    pub(crate) fn stored(shared: Arc<Shared>, thread: ThreadId) -> Result<Self> {
        let head = shared.database()?.head(thread)?.ok_or(Error::NoThread(thread))?;
        Ok(Self::at(shared, head))
    }

    pub(crate) fn at(shared: Arc<Shared>, head: Link) -> Self {
        let lineage = Mutex::new(Lineage::new(head));
        Self { thread: head.segment.owner, last: head.last, source: Source::Stored { shared, lineage } }
    }

    pub(crate) fn in_memory(thread: ThreadId, records: Arc<Vec<Arc<Record>>>) -> Result<Self> {
        let last = records.last().ok_or(Error::NoThread(thread))?.seq;
        Ok(Self { thread, last, source: Source::Memory(records) })
    }

    pub fn thread(&self) -> ThreadId {
        self.thread
    }

    pub fn last(&self) -> Seq {
        self.last
    }

    /// The record at exactly this seq.
    pub fn get(&self, seq: Seq) -> Result<Option<Arc<Record>>> {
        // Nothing is read for a seq that was left out, so damage next to it does not matter.
        if self.neighbours(seq)?.0.is_some_and(|link| link.last < seq) {
            return Ok(None);
        }
        Ok(self.nearest(seq, Direction::Backward)?.filter(|record| record.seq == seq))
    }

    /// The record that holds the content which `record` shows.
    pub fn referent(&self, record: &Record) -> Result<Option<Arc<Record>>> {
        record.event.referent().map_or(Ok(None), |seq| self.get(seq))
    }

    /// The records from `start` on, inclusive. It ends after an error.
    pub fn scan(&self, start: Seq, direction: Direction) -> impl Iterator<Item = Result<Arc<Record>>> {
        let mut next = Some(start);
        iter::from_fn(move || {
            let found = self.nearest(next.take()?, direction).transpose()?;
            next = found.as_ref().ok().map(|record| match direction {
                Direction::Forward => record.seq.next(),
                Direction::Backward => record.seq.previous(),
            });
            Some(found)
        })
    }

    /// The records after `after`, up to and including `last`.
    pub fn between(&self, after: Seq, last: Seq) -> impl Iterator<Item = Result<Arc<Record>>> {
        let mut records = self.scan(after.next(), Direction::Forward);
        let mut reached = after;
        // The record past `last` is never read, so damage there does not stop a fork from before it.
        iter::from_fn(move || {
            let record = (reached < last).then(|| records.next())??;
            reached = record.as_ref().map_or(last, |record| record.seq);
            (reached <= last).then_some(record)
        })
    }

    /// The first record from `first` to `last`. It may pass over those whose stored JSON is not wanted.
    pub(crate) fn next_where(
        &self,
        mut first: Seq,
        last: Seq,
        wants: fn(&[u8]) -> bool,
    ) -> Result<Option<Arc<Record>>> {
        let Source::Stored { shared, .. } = &self.source else {
            return Ok(self.nearest(first, Direction::Forward)?.filter(|record| record.seq <= last));
        };
        while first <= last {
            let (link, later) = self.neighbours(first)?;
            if let Some(link) = link.filter(|link| first <= link.last) {
                let found = shared.database()?.find_record(link.segment.owner, first, last.min(link.last), wants);
                if let Some(record) = found.map_err(|error| self.blame(shared, error))? {
                    return Ok(Some(Arc::new(record)));
                }
            }
            let Some(later) = later else { break };
            first = later.segment.first;
        }
        Ok(None)
    }

    /// The state after the record `last`: the nearest snapshot, and a replay of the rest.
    pub fn state_at(&self, last: Seq) -> Result<ThreadState> {
        let mut state = self.snapshot(last)?;
        for record in self.between(state.as_ref().map_or(Seq(0), |state| state.seq), last) {
            ThreadState::fold(&mut state, &*record?);
        }
        state.ok_or_else(|| Error::damaged(self.thread, "its first record is missing"))
    }

    pub fn turn_start(&self, turn: TurnId) -> Result<Seq> {
        let starts_it =
            |record: &&Arc<Record>| record.turn == Some(turn) && matches!(record.event, Event::TurnStarted { .. });
        let found = match &self.source {
            Source::Memory(records) => records.iter().find(starts_it).cloned(),
            Source::Stored { shared, .. } => {
                let look = |link: Result<Link>| {
                    self.look_up(shared, &index::turn_prefix(link?.segment.owner, turn), starts_it)
                };
                self.links_from(self.last).map(look).find_map(Result::transpose).transpose()?
            }
        };
        Ok(found.ok_or(Error::NoTurn { thread: self.thread, turn })?.seq)
    }

    /// The last record of the turn that `within` lies in. Between turns, the last one before the next turn.
    pub fn turn_end(&self, within: Seq) -> Result<Seq> {
        let mut end = within;
        for record in self.scan(within, Direction::Forward) {
            match &*record? {
                Record { seq, event: Event::TurnStarted { .. }, .. } if *seq > within => break,
                Record { seq, event: Event::TurnEnded { .. }, .. } => return Ok(*seq),
                record => end = record.seq,
            }
        }
        Ok(end)
    }

    /// The last record before this turn.
    pub fn before_turn(&self, turn: TurnId) -> Result<Seq> {
        Ok(self.turn_start(turn)?.previous())
    }

    /// The turn that took the message which the client sent to this thread under this id. What a fork inherited
    /// does not count: the same id sent to another thread is no retry, and its message must not be dropped.
    pub fn turn_of_message(&self, client_id: &str) -> Result<Option<TurnId>> {
        let has_id = |record: &&Arc<Record>| {
            record.event.user_message().is_some_and(|it| it.client_id.as_deref() == Some(client_id))
        };
        let opens_it =
            |record: &Record| matches!(&record.event, Event::Opened { summary, .. } if summary.id == self.thread);
        let found = match &self.source {
            Source::Memory(records) => records.iter().skip_while(|record| !opens_it(record)).find(has_id).cloned(),
            Source::Stored { shared, .. } => {
                self.look_up(shared, &index::message_prefix(self.thread, client_id), has_id)?
            }
        };
        Ok(found.and_then(|record| record.turn))
    }

    /// The first record of this history among those that an index lists under `prefix`.
    fn look_up(
        &self,
        shared: &Shared,
        prefix: &Key,
        is_it: impl Fn(&&Arc<Record>) -> bool,
    ) -> Result<Option<Arc<Record>>> {
        for key in shared.database()?.keys_under(prefix) {
            // The index still knows records that a revert or a fork has left out.
            if let Some(seq) = Fields::after(prefix, &key?).seq()
                && let Some(record) = self.get(seq)?.filter(|record| is_it(&record))
            {
                return Ok(Some(record));
            }
        }
        Ok(None)
    }

    fn snapshot(&self, last: Seq) -> Result<Option<ThreadState>> {
        let Source::Stored { shared, .. } = &self.source else { return Ok(None) };
        for link in self.links_from(last) {
            let Link { segment, last } = link?;
            let key = |seq| Table::Snapshots.of(segment.owner).seq(seq);
            for entry in shared.database()?.tree.scan(key(segment.first)..=key(last), Direction::Backward) {
                // A damaged snapshot only makes the replay longer.
                let Ok((key, value)) = entry else { break };
                if let Ok(state) = codec::decode(&key, &value) {
                    return Ok(Some(state));
                }
            }
        }
        Ok(None)
    }

    /// What a new segment stands on, to continue after the record `last`.
    pub(crate) fn link(&self, last: Seq) -> Result<Link> {
        self.links_from(last).next().ok_or(Error::NoThread(self.thread))?
    }

    /// The stored segments that hold the records up to `last`, newest first.
    pub(crate) fn links_from(&self, last: Seq) -> impl Iterator<Item = Result<Link>> {
        let mut next = Some(last);
        iter::from_fn(move || {
            let last = next.take()?;
            let found = self.neighbours(last).map(|(before, _)| before).transpose()?;
            next = found.as_ref().ok().map(|link| link.segment.first.previous());
            Some(found.map(|link| Link { last: last.min(link.last), ..link }))
        })
    }

    /// The last segment that starts at or before `seq`, and the one after that.
    fn neighbours(&self, seq: Seq) -> Result<(Option<Link>, Option<Link>)> {
        let Source::Stored { shared, lineage } = &self.source else { return Ok((None, None)) };
        lineage
            .lock()
            .neighbours(seq, |link| shared.database()?.footing(link.segment).map_err(|error| self.blame(shared, error)))
    }

    /// The record at `seq`, or else the next one in this direction.
    fn nearest(&self, seq: Seq, direction: Direction) -> Result<Option<Arc<Record>>> {
        let shared = match (&self.source, direction) {
            (Source::Memory(records), Direction::Forward) => {
                return Ok(records.get(records.partition_point(|record| record.seq < seq)).cloned());
            }
            (Source::Memory(records), Direction::Backward) => {
                return Ok(records[..records.partition_point(|record| record.seq <= seq)].last().cloned());
            }
            (Source::Stored { shared, .. }, _) => shared,
        };
        let (segment, seq) = match (self.neighbours(seq)?, direction) {
            ((Some(link), _), _) if seq <= link.last => (link.segment, seq),
            ((Some(link), _), Direction::Backward) => (link.segment, link.last),
            ((_, Some(later)), Direction::Forward) => (later.segment, later.segment.first),
            _ => return Ok(None),
        };
        let record = shared.database()?.record(segment.owner, seq);
        Ok(Some(Arc::new(record.map_err(|error| self.blame(shared, error))?)))
    }

    /// What looks like damage may be the reclaiming that follows a revert or a delete.
    fn blame(&self, shared: &Shared, error: Error) -> Error {
        let Error::Damaged { what, .. } = error else { return error };
        let head = shared.database().and_then(|database| database.head(self.thread));
        match head {
            Ok(None) => Error::NoThread(self.thread),
            Ok(Some(head)) if head.segment.first > self.last => Error::Moved(self.thread),
            _ => Error::damaged(self.thread, what),
        }
    }
}
