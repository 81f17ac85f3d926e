//! Finding threads without a list: by their parent, their name, or their place among the ids.

use std::ops::Bound;

use rookery_domain::{Source, Summary, ThreadId};

use crate::{
    Direction, Error, Result, Store,
    database::Database,
    keys::{Fields, Key, Table},
    tree::Bytes,
};

impl Store {
    /// A thread's sub-agents or its comparisons, archived or not.
    pub fn wards_of(&self, parent: ThreadId, source: Source) -> Result<Vec<ThreadId>> {
        let database = self.shared.database()?;
        let mut wards = database.threads_under(&ward_prefix(parent, source))?;
        // The key of a thread that was deleted with a damaged summary is left behind.
        wards.retain(|ward| database.has_thread(*ward).unwrap_or(true));
        Ok(wards)
    }

    /// The threads that have exactly this name.
    pub fn named(&self, name: &str) -> Result<Vec<Summary>> {
        let database = self.shared.database()?;
        let threads = database.threads_under(&name_prefix(name))?;
        threads.into_iter().filter_map(|thread| database.readable_summary(thread).transpose()).collect()
    }

    /// The first `count` listed threads in the order of ids, from `start` on, inclusive.
    pub fn by_id(&self, start: ThreadId, direction: Direction, count: usize) -> Result<Vec<Summary>> {
        let (database, all) = (self.shared.database()?, Table::Heads.key().and_below());
        let start = Bound::Included(Table::Heads.of(start));
        let range = match direction {
            Direction::Forward => (start, Bound::Excluded(all.end)),
            Direction::Backward => (Bound::Included(all.start), start),
        };
        let listed = |key: Result<Bytes>| {
            let summary = Fields::of(&key?).thread().map_or(Ok(None), |thread| database.readable_summary(thread))?;
            Ok(summary.filter(|it| it.is_listed() && it.origin.source != Source::Comparison))
        };
        database.tree.scan(range, direction).keys().map(listed).filter_map(Result::transpose).take(count).collect()
    }
}

impl Database {
    /// One damaged thread must not hide the others.
    pub fn readable_summary(&self, thread: ThreadId) -> Result<Option<Summary>> {
        match self.summary(thread) {
            Err(error @ Error::Damaged { .. }) => {
                tracing::warn!(%error, "a thread is left out of a list");
                Ok(None)
            }
            other => other,
        }
    }

    /// Those whose ids follow `prefix` in a key.
    pub fn threads_under(&self, prefix: &Key) -> Result<Vec<ThreadId>> {
        let thread = |key: Result<Bytes>| Ok(Fields::after(prefix, &key?).thread());
        self.keys_under(prefix).map(thread).filter_map(Result::transpose).collect()
    }
}

pub(crate) fn keys(Summary { id, origin, name, .. }: &Summary) -> impl Iterator<Item = Key> {
    let parent = match origin.source {
        Source::Comparison => origin.forked_from,
        _ => origin.spawned_by.map(|parent| parent.thread),
    };
    let prefixes = parent.map(|parent| ward_prefix(parent, origin.source)).into_iter();
    prefixes.chain(name.as_deref().map(name_prefix)).map(|prefix| prefix.thread(*id))
}

fn ward_prefix(parent: ThreadId, source: Source) -> Key {
    Table::Wards.of(parent).source(source)
}

fn name_prefix(name: &str) -> Key {
    Table::Names.key().digest(name.as_bytes())
}
