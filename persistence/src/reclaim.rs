//! Removes what no thread refers to, a little at a time, so that commits never wait long.

use rookery_domain::Seq;

use crate::{
    Direction, Error, Result,
    database::Database,
    index::{Batch, child_key},
    keys::{Fields, Segment, Table},
};

const KEYS_PER_STEP: usize = 256;

/// The next step's writes, or nothing when there is no garbage. Whatever made it garbage must be durable already.
pub fn step(database: &Database) -> Result<Option<Batch>> {
    let Some(marker) = database.keys_under(&Table::Garbage.key()).next().transpose()? else {
        return Ok(None);
    };
    let mut batch = Batch::default();
    let done = match Fields::of(&marker).segment().map(|segment| trim(database, segment, &mut batch)) {
        Some(Ok(done)) => done,
        // Where damage hides who needs a segment, it stays.
        Some(Err(Error::Damaged { .. } | Error::DamagedPage)) | None => true,
        Some(Err(error)) => return Err(error),
    };
    if done {
        batch.remove(marker);
    }
    batch.check_pages(database).map(|()| Some(batch))
}

/// Returns whether all that can go is gone.
fn trim(database: &Database, segment: Segment, batch: &mut Batch) -> Result<bool> {
    let Segment { owner, first } = segment;
    if database.head(owner)?.is_some_and(|head| head.segment == segment) {
        return Ok(true);
    }
    let in_use = database.last_seq(&Table::Children.at(segment))?;
    let segments = Table::Segments.of(owner);
    let later = database.tree.scan(segments.clone().seq(first.next())..segments.and_below().end, Direction::Forward);
    let end = later.first_key()?.and_then(|key| Fields::after(&segments, &key).seq()).unwrap_or(Seq(u64::MAX));

    let records = Table::Records.of(owner);
    let unused = records.clone().seq(in_use.map_or(first, Seq::next))..records.clone().seq(end);
    let mut removed = 0;
    for entry in database.tree.scan(unused, Direction::Backward).take(KEYS_PER_STEP) {
        let (key, value) = entry?;
        if let Some(seq) = Fields::after(&records, &key).seq() {
            database.payloads.remove(owner, seq, &value);
            let snapshot = Table::Snapshots.of(owner).seq(seq);
            if database.has(&snapshot)? {
                batch.remove(snapshot);
            }
        }
        batch.remove(key);
        removed += 1;
    }
    if removed > 0 || in_use.is_some() {
        return Ok(removed < KEYS_PER_STEP && in_use.is_some());
    }

    if database.keys_under(&segments).nth(1).is_none() {
        let lookups = [Table::Turns, Table::Messages].map(|table| database.keys_under(&table.of(owner)));
        for key in lookups.into_iter().flatten().take(KEYS_PER_STEP) {
            batch.remove(key?);
            removed += 1;
        }
        if removed == KEYS_PER_STEP {
            return Ok(false);
        }
    }
    // If the link is damaged, the base stays until a gc finds that nothing stands on it.
    if let Some(base) = database.base(segment).unwrap_or_default() {
        batch.remove(child_key(base, segment));
        batch.mark_garbage(base.segment);
    }
    batch.remove(Table::Segments.at(segment));
    Ok(true)
}
