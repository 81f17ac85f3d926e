//! Derives a segment's states and its owner's summary from the records, for an import or a verification.

use rookery_domain::{Event, Record, Seq, Summary, ThreadState};

use crate::{
    Error, History, Result, Store,
    database::Database,
    keys::{Link, Segment},
};

pub struct Replay {
    /// Up to the last record that was applied.
    reached: Link,
    /// Absent before a thread's first record, and once `lost`.
    state: Option<ThreadState>,
    lost: bool,
    /// Absent unless the segment was replayed from its start.
    summary: Option<Summary>,
}

impl Replay {
    /// Stands just before the record `from`. What comes before that must be in the store.
    pub fn before(store: &Store, segment: Segment, base: Option<Link>, from: Seq) -> Result<Self> {
        let reached = Link { segment, last: from.previous() };
        let previous = if from == segment.first { base } else { Some(reached) };
        let state = previous.map(|link| History::at(store.shared.clone(), link).state_at(link.last)).transpose();
        if let Err(error @ Error::Unavailable(_)) = state {
            return Err(error);
        }
        Ok(Self { reached, lost: state.is_err(), state: state.unwrap_or_default(), summary: None })
    }

    pub fn apply(&mut self, record: &Record) {
        self.reached.last = record.seq;
        if !self.lost {
            ThreadState::fold(&mut self.state, record);
        }
        Summary::fold(&mut self.summary, record);
    }

    /// Passes over a damaged record.
    pub fn skip(&mut self) {
        (self.state, self.lost, self.summary) = (None, true, None);
    }

    /// Unknown after damage.
    pub fn state(&self) -> Option<&ThreadState> {
        self.state.as_ref()
    }

    /// The state, where it is worth a snapshot: at the end of a turn, and where a segment opens.
    pub fn snapshot_after(&self, record: &Record) -> Option<&ThreadState> {
        self.state().filter(|_| matches!(record.event, Event::TurnEnded { .. } | Event::Opened { .. }))
    }

    pub fn into_summary(self) -> Option<(Link, Summary)> {
        Some((self.reached, self.summary?))
    }
}

/// The summary of the thread with this head. `known` is one from earlier, which spares reading the records up to it.
pub fn summary_at(database: &Database, head: Link, known: Option<&(Link, Summary)>) -> Result<Option<Summary>> {
    let known = known.filter(|(link, _)| link.segment == head.segment && link.last <= head.last);
    let mut summary = known.map(|(_, summary)| summary.clone());
    for seq in known.map_or(head.segment.first, |(link, _)| link.last.next()).0..=head.last.0 {
        Summary::fold(&mut summary, &database.record(head.segment.owner, Seq(seq))?);
    }
    Ok(summary)
}
