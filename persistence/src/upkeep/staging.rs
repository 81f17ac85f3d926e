//! Puts imported records into the store without changing any thread that is there.
//!
//! They are written as garbage, while reclaiming is held. A thread appears with the one commit that writes its head,
//! and that is also what keeps its records. So an import that is cut off needs no undoing of its own.

use std::mem;

use rookery_domain::{Record, Seq};

use super::{
    Hold, Turn, or_damage,
    replay::{self, Replay},
    walk::Faults,
};
use crate::{
    Result, Store, codec,
    index::Batch,
    keys::{Link, Segment, Table},
    payloads::Encoded,
};

/// Small enough that the commits of running agents barely wait.
const BYTES_PER_COMMIT: usize = 64 << 10;

pub struct Staging {
    store: Store,
    batch: Batch,
    /// The records in `batch`.
    encoded: Vec<Encoded>,
    /// The last record in `batch`.
    unwritten: Option<Link>,
    /// Of the open segment, from its first new record on.
    replay: Option<Replay>,
    faults: Faults,
    _hold: Hold,
    _turn: Turn,
}

pub enum Adoption {
    Imported,
    Present,
    Refused(String),
}

impl Staging {
    pub fn new(store: &Store) -> Result<Self> {
        let _turn = Turn::take(store)?;
        // What is left of a deleted thread could stand in the way of an older version of it.
        store.finish_reclaiming()?;
        Ok(Self {
            store: store.clone(),
            batch: Batch::default(),
            encoded: Vec::new(),
            unwritten: None,
            replay: None,
            faults: Faults::default(),
            _hold: Hold::take(store)?,
            _turn,
        })
    }

    /// Whether this record is in the store, or is known to be unusable.
    pub fn knows(&mut self, link: Link) -> Result<bool> {
        if self.unwritten == Some(link) || self.faults.within(link).is_some() {
            return Ok(true);
        }
        self.commit()?;
        let (database, Link { segment, last }) = (self.store.shared.database()?, link);
        Ok(database.has_record(segment.owner, last)? && database.segment_of(segment.owner, last)? == Some(segment))
    }

    pub fn open(&mut self, segment: Segment, base: Option<Link>) -> Result<()> {
        self.commit()?;
        self.replay = None;
        self.faults.inherit(segment, base);
        let database = self.store.shared.database()?;
        if database.has(Table::Segments.at(segment))? && or_damage(database.base(segment))? != Ok(base) {
            self.faults.note(segment, segment.first, &differs(segment));
        }
        Ok(())
    }

    /// No thread that needs this record will be imported.
    pub fn rule_out(&mut self, segment: Segment, seq: Seq, why: &str) {
        self.faults.note(segment, seq, why);
    }

    pub fn add(&mut self, segment: Segment, base: Option<Link>, record: &Record) -> Result<()> {
        if self.faults.within(Link { segment, last: record.seq }).is_some() {
            return Ok(());
        }
        match or_damage(self.compare(segment, record))? {
            Ok(Stored::Nothing) => self.stage(segment, base, record)?,
            Ok(Stored::Same) => self.replay.iter_mut().for_each(|replay| replay.apply(record)),
            Ok(Stored::Other) => self.rule_out(segment, record.seq, &differs(segment)),
            Err(why) => self.rule_out(segment, record.seq, &format!("this store's copy is damaged: {why}")),
        }
        Ok(())
    }

    fn stage(&mut self, segment: Segment, base: Option<Link>, record: &Record) -> Result<()> {
        let (link, owner) = (Link { segment, last: record.seq }, segment.owner);
        let replay = match &mut self.replay {
            Some(replay) => replay,
            unstarted => unstarted.insert(Replay::before(&self.store, segment, base, record.seq)?),
        };
        replay.apply(record);
        if let Some(state) = replay.snapshot_after(record) {
            self.batch.put_snapshot(owner, state)?;
        }
        if record.seq == segment.first {
            self.batch.put_segment(&*self.store.shared.database()?, segment, base)?;
        }
        if self.unwritten.replace(link).is_none() {
            self.batch.mark_garbage(segment);
        }
        let encoded = Encoded::new(&self.store.shared, owner, record.seq, &codec::to_json(record)?)?;
        self.batch.put_raw(&encoded.key, &encoded.value);
        self.batch.index_record(owner, record);
        self.encoded.push(encoded);
        if self.batch.bytes() >= BYTES_PER_COMMIT { self.commit() } else { Ok(()) }
    }

    /// Makes the thread with this head appear. Nothing, if its records never came.
    pub fn adopt(&mut self, head: Link) -> Result<Option<Adoption>> {
        if !self.knows(head)? {
            return Ok(None);
        }
        let adoption = match self.faults.within(head) {
            Some(why) => Adoption::Refused(why.to_owned()),
            None => or_damage(self.put_head(head))?.unwrap_or_else(Adoption::Refused),
        };
        self.commit()?;
        Ok(Some(adoption))
    }

    fn put_head(&mut self, head: Link) -> Result<Adoption> {
        let thread = head.segment.owner;
        let known = self.replay.take().and_then(Replay::into_summary).filter(|(reached, _)| *reached == head);
        if known.is_none() {
            // The summary must come from the stored records.
            self.commit()?;
        }
        let database = self.store.shared.database()?;
        if database.has_thread(thread)? {
            return Ok(Adoption::Present);
        }
        // The thread's next records would overwrite those.
        if database.newest(thread)?.is_some_and(|newest| newest.last > head.last) {
            return Ok(Adoption::Refused("a fork in this store holds later records of it than the file does".into()));
        }
        let summary = replay::summary_at(&database, head, known.as_ref())?;
        self.batch.replace_summary(&database, thread, None, summary.as_ref())?;
        self.batch.put_head(head)?;
        Ok(Adoption::Imported)
    }

    fn compare(&self, segment: Segment, record: &Record) -> Result<Stored> {
        let (database, owner, seq) = (self.store.shared.database()?, segment.owner, record.seq);
        // The head is read first: any seq below its segment that is free now stays free.
        let is_the_owners_to_write = database.head(owner)?.is_some_and(|head| head.segment.first <= seq);
        if database.segment_of(owner, seq)?.is_some_and(|found| found.first > segment.first) {
            return Ok(Stored::Other);
        }
        Ok(match database.has_record(owner, seq)? {
            true if database.record(owner, seq)? == *record => Stored::Same,
            false if !is_the_owners_to_write => Stored::Nothing,
            _ => Stored::Other,
        })
    }

    fn commit(&mut self) -> Result<()> {
        if self.batch.is_empty() {
            return Ok(());
        }
        let (staged, encoded) = (mem::take(&mut self.batch), mem::take(&mut self.encoded));
        self.unwritten = None;
        self.store.on_writer(move |database, batch| {
            // The payload files must stay until the commit is decided.
            let _kept = &encoded;
            *batch = staged.clone();
            database.tree.check_room(0)
        })
    }
}

/// What the store has in a record's place.
enum Stored {
    Nothing,
    Same,
    Other,
}

fn differs(segment: Segment) -> String {
    format!("this store holds an older or different version of thread {}", segment.owner)
}
