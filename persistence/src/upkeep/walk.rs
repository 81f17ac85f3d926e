//! Goes through threads in the order of their ids, and through the history that they share only once.

use std::{collections::HashMap, ops::Bound};

use rookery_domain::{Record, Seq, ThreadId};

use super::{Hold, or_damage};
use crate::{
    Direction, Error, Result, Store,
    keys::{Fields, Link, Segment, Table},
    tree::Bytes,
};

pub struct Walk {
    hold: Hold,
    /// The keys of the heads that are left. The end is fixed, so that new threads cannot prolong the walk for ever.
    heads: (Bound<Bytes>, Bound<Bytes>),
    /// How far each segment has been handed out.
    seen: HashMap<Segment, Seq>,
    faults: Faults,
}

/// A thread's head, and the part of its history that no earlier thread had, oldest first.
pub struct Route {
    pub head: Link,
    pub pieces: Vec<Piece>,
}

/// The records of a segment from `from` to `last`.
#[derive(Debug, Clone, Copy)]
pub struct Piece {
    pub segment: Segment,
    pub base: Option<Link>,
    pub from: Seq,
    pub last: Seq,
}

impl Walk {
    pub fn new(store: &Store, only: Option<ThreadId>) -> Result<Self> {
        let hold = Hold::take(store)?;
        let prefix = only.map_or(Table::Heads.key(), |thread| Table::Heads.of(thread));
        let last = store.shared.database()?.last_key(&prefix)?;
        if let (Some(thread), None) = (only, &last) {
            return Err(Error::NoThread(thread));
        }
        let first = Bytes::from(prefix.as_ref());
        let heads = (Bound::Included(first.clone()), Bound::Included(last.unwrap_or(first)));
        Ok(Self { hold, heads, seen: HashMap::new(), faults: Faults::default() })
    }

    /// The next thread with its route, or with the damage that hides it.
    pub fn next_thread(&mut self) -> Result<Option<(ThreadId, Result<Route, String>)>> {
        loop {
            let next = self.hold.0.shared.database()?.tree.scan(self.heads.clone(), Direction::Forward).first_key()?;
            let Some(key) = next else { return Ok(None) };
            let thread = Fields::of(&key).thread();
            self.heads.0 = Bound::Excluded(key);
            if let Some(thread) = thread
                && let Some(route) = or_damage(self.route(thread))?.transpose()
            {
                return Ok(Some((thread, route)));
            }
        }
    }

    /// A record of `piece`, or its damage.
    pub fn read(&mut self, piece: &Piece, seq: Seq) -> Result<Result<Record, String>> {
        if seq == piece.segment.first {
            self.faults.inherit(piece.segment, piece.base);
        }
        let read = or_damage(self.hold.0.shared.database()?.record(piece.segment.owner, seq))?;
        let placed = |record: Record| match piece.segment.misfit(piece.base, seq, &record) {
            Some(why) => Err(format!("record {seq}: {why}")),
            None => Ok(record),
        };
        Ok(read.and_then(placed).inspect_err(|why| self.faults.note(piece.segment, seq, why)))
    }

    /// The first damage in the history up to `head`, once its route has been read.
    pub fn damage(&self, head: Link) -> Option<&str> {
        self.faults.within(head)
    }

    fn route(&mut self, thread: ThreadId) -> Result<Option<Route>> {
        let database = self.hold.0.shared.database()?;
        let Some(head) = database.head(thread)? else { return Ok(None) };
        let (mut pieces, mut next) = (Vec::new(), Some(head));
        while let Some(Link { segment, last }) = next {
            let (base, seen) = (database.base(segment)?, self.seen.get(&segment));
            let from = seen.map_or(segment.first, |seen| seen.next());
            if from <= last {
                pieces.push(Piece { segment, base, from, last });
            }
            next = base.filter(|_| seen.is_none());
        }
        pieces.reverse();
        self.seen.extend(pieces.iter().map(|piece| (piece.segment, piece.last)));
        Ok(Some(Route { head, pieces }))
    }
}

/// For each segment that has one, the first record that cannot be used, and why.
#[derive(Default)]
pub struct Faults(HashMap<Segment, (Seq, String)>);

impl Faults {
    pub fn note(&mut self, segment: Segment, seq: Seq, why: &str) {
        if self.within(Link { segment, last: seq }).is_none() {
            self.0.insert(segment, (seq, why.to_owned()));
        }
    }

    /// What stands on a fault has it too.
    pub fn inherit(&mut self, segment: Segment, base: Option<Link>) {
        if let Some(why) = base.and_then(|base| self.within(base)).map(str::to_owned) {
            self.note(segment, segment.first, &why);
        }
    }

    pub fn within(&self, link: Link) -> Option<&str> {
        self.0.get(&link.segment).filter(|(seq, _)| *seq <= link.last).map(|(_, why)| why.as_str())
    }
}
