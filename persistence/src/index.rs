//! What a change writes besides its records. Commits, imports and rebuilds all derive their indexes here.

use rookery_domain::{Event, Record, Summary, ThreadId, ThreadState, TurnId};
use serde::Serialize;

use crate::{
    Result,
    codec::{self, MAX_INLINE_BYTES},
    database::Database,
    keys::{Head, Key, Link, Segment, Table, summary_part},
    lineage::Footing,
    list, lookup, payloads,
    tree::Write,
};

/// Writes that sled applies together or not at all.
#[derive(Default, Clone)]
pub struct Batch {
    /// A later write to a key wins.
    writes: Vec<Write>,
    bytes: usize,
    makes_garbage: bool,
}

impl Batch {
    pub fn put_raw(&mut self, key: &Key, value: &[u8]) {
        self.bytes += key.as_ref().len() + value.len();
        self.writes.push((key.as_ref().into(), Some(value.into())));
    }

    pub fn put(&mut self, key: &Key, value: &impl Serialize) -> Result<()> {
        self.put_raw(key, &codec::encode(key, value)?);
        Ok(())
    }

    pub fn remove(&mut self, key: impl AsRef<[u8]>) {
        self.bytes += key.as_ref().len();
        self.writes.push((key.as_ref().into(), None));
    }

    pub fn is_empty(&self) -> bool {
        self.writes.is_empty()
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    pub fn check_pages(&self, database: &Database) -> Result<()> {
        self.writes.iter().try_for_each(|(key, _)| database.tree.check_page(key))
    }

    pub fn apply(mut self, database: &Database) -> Result<()> {
        if self.is_empty() {
            return Ok(());
        }
        self.writes.extend(payloads::recount(database, &self.writes));
        database.tree.apply(&self.writes)
    }

    pub fn put_head(&mut self, head: Link) -> Result<()> {
        self.put(&Table::Heads.of(head.segment.owner), &Head(head.segment.first, head.last))
    }

    pub fn put_segment(&mut self, database: &Database, segment: Segment, base: Option<Link>) -> Result<()> {
        if let Some(base) = base {
            self.put_raw(&child_key(base, segment), &[]);
        }
        self.put(&Table::Segments.at(segment), &base.map(|base| Footing::on(base, database)))
    }

    pub fn mark_garbage(&mut self, segment: Segment) {
        self.put_raw(&Table::Garbage.at(segment), &[]);
        self.makes_garbage = true;
    }

    pub fn makes_garbage(&self) -> bool {
        self.makes_garbage
    }

    pub fn index_record(&mut self, owner: ThreadId, record: &Record) {
        lookup_key(owner, record).inspect(|key| self.put_raw(key, &[]));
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

    /// `old` is absent if there was none, or if it is damaged.
    pub fn replace_summary(
        &mut self,
        database: &Database,
        thread: ThreadId,
        old: Option<&Summary>,
        new: Option<&Summary>,
    ) -> Result<()> {
        let [old_keys, new_keys] = [old, new].map(|summary| summary.map(summary_keys).unwrap_or_default());
        old_keys.iter().filter(|key| !new_keys.contains(key)).for_each(|key| self.remove(key));
        new_keys.iter().filter(|key| !old_keys.contains(key)).for_each(|key| self.put_raw(key, &[]));

        let value = new.map(|new| codec::encode(&summary_part(thread, 0), new)).transpose()?.unwrap_or_default();
        let mut parts = value.chunks(MAX_INLINE_BYTES);
        for key in (0..).map(|part| summary_part(thread, part)) {
            match parts.next() {
                Some(part) => self.put_raw(&key, part),
                None if database.has(&key)? => self.remove(key),
                None => break,
            }
        }
        Ok(())
    }
}

pub fn child_key(base: Link, child: Segment) -> Key {
    Table::Children.at(base.segment).seq(base.last).segment(child)
}

/// The key by which a record is found, if it is a turn's start or a message with an id.
pub fn lookup_key(owner: ThreadId, record: &Record) -> Option<Key> {
    let prefix = match (&record.event, record.turn) {
        (Event::TurnStarted { .. }, Some(turn)) => turn_prefix(owner, turn),
        (event, _) => message_prefix(owner, event.user_message()?.client_id.as_ref()?),
    };
    Some(prefix.seq(record.seq))
}

/// The keys by which a thread is found.
pub fn summary_keys(summary: &Summary) -> Vec<Key> {
    let request = summary.origin.idempotency_key.as_deref().map(|key| request_prefix(key).thread(summary.id));
    list::keys(summary).into_iter().chain(lookup::keys(summary)).chain(request).collect()
}

pub fn turn_prefix(owner: ThreadId, turn: TurnId) -> Key {
    Table::Turns.of(owner).bytes(turn.as_bytes())
}

pub fn message_prefix(owner: ThreadId, client_id: &str) -> Key {
    Table::Messages.of(owner).digest(client_id.as_bytes())
}

pub fn request_prefix(idempotency_key: &str) -> Key {
    Table::Requests.key().digest(idempotency_key.as_bytes())
}
