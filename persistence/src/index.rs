//! What a change writes besides its records. Commits, imports and rebuilds all derive their indexes here.

use rookery_domain::{Event, Record, Summary, ThreadId, ThreadState};
use serde::Serialize;

use crate::{
    Result,
    codec::{self, MAX_INLINE_BYTES},
    database::Database,
    keys::{Head, Key, Link, Segment, Table},
    list,
};

/// Writes that sled applies together or not at all.
#[derive(Default)]
pub struct Batch {
    writes: sled::Batch,
    bytes: usize,
    makes_garbage: bool,
}

impl Batch {
    pub fn put_raw(&mut self, key: &Key, value: &[u8]) {
        self.bytes += key.as_ref().len() + value.len();
        self.writes.insert(key.as_ref(), value);
    }

    pub fn put(&mut self, key: &Key, value: &impl Serialize) -> Result<()> {
        self.put_raw(key, &codec::encode(key, value)?);
        Ok(())
    }

    pub fn remove(&mut self, key: impl AsRef<[u8]>) {
        self.bytes += key.as_ref().len();
        self.writes.remove(key.as_ref());
    }

    /// Returns about how many bytes that was.
    pub fn apply(self, database: &Database) -> Result<usize> {
        database.tree.apply_batch(self.writes)?;
        Ok(self.bytes)
    }

    pub fn put_head(&mut self, head: Link) -> Result<()> {
        self.put(&Table::Heads.of(head.segment.owner), &Head(head.segment.first, head.last))
    }

    pub fn put_segment(&mut self, segment: Segment, base: Option<Link>) -> Result<()> {
        if let Some(base) = base {
            self.put_raw(&child_key(base, segment), &[]);
        }
        self.put(&Table::Segments.at(segment), &base)
    }

    pub fn mark_garbage(&mut self, segment: Segment) {
        self.put_raw(&Table::Garbage.at(segment), &[]);
        self.makes_garbage = true;
    }

    pub fn makes_garbage(&self) -> bool {
        self.makes_garbage
    }

    pub fn index_record(&mut self, owner: ThreadId, record: &Record) -> Result<()> {
        if let (Event::TurnStarted { .. }, Some(turn)) = (&record.event, record.turn) {
            self.put(&Table::Turns.of(owner).bytes(turn.as_bytes()), &record.seq)?;
        }
        if let Some(client_id) = record.event.user_message().and_then(|message| message.client_id.as_ref()) {
            self.put(&Table::Messages.of(owner).digest(client_id.as_bytes()), &record.seq)?;
        }
        Ok(())
    }

    /// Saves a state between turns. Without it, loading replays from an earlier one.
    pub fn put_snapshot(&mut self, owner: ThreadId, state: &ThreadState) -> Result<()> {
        if state.turn.is_none() {
            let key = Table::Snapshots.of(owner).seq(state.seq);
            let value = codec::encode(&key, state)?;
            if value.len() <= MAX_INLINE_BYTES {
                self.put_raw(&key, &value);
            }
        }
        Ok(())
    }

    pub fn replace_summary(&mut self, old: Option<&Summary>, new: Option<&Summary>) -> Result<()> {
        if old == new {
            return Ok(());
        }
        let [old_keys, new_keys] = [old, new].map(|summary| summary.map(list::keys).unwrap_or_default());
        old_keys.iter().filter(|key| !new_keys.contains(key)).for_each(|key| self.remove(key));
        new_keys.iter().filter(|key| !old_keys.contains(key)).for_each(|key| self.put_raw(key, &[]));
        match (old.and_then(request_key), new) {
            (Some(key), None) => self.remove(key),
            (None, Some(new)) => request_key(new).map_or(Ok(()), |key| self.put(&key, &new.id))?,
            _ => {}
        }
        match (old, new) {
            (_, Some(new)) => self.put(&Table::Summaries.of(new.id), new)?,
            (Some(old), None) => self.remove(Table::Summaries.of(old.id)),
            (None, None) => {}
        }
        Ok(())
    }
}

pub fn child_key(base: Link, child: Segment) -> Key {
    Table::Children.at(base.segment).seq(base.last).segment(child)
}

pub fn request_key(summary: &Summary) -> Option<Key> {
    summary.origin.idempotency_key.as_deref().map(idempotency_key)
}

pub fn idempotency_key(key: &str) -> Key {
    Table::Requests.key().digest(key.as_bytes())
}
