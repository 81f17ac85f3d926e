//! Goes through a table key by key, to find entries that the log does not bear out.

use std::ops::Bound;

use rookery_domain::ThreadId;
use rookery_protocol::StoreProblem;

use super::or_damage;
use crate::{
    Direction, Result, Store,
    database::Database,
    index::{self, Batch},
    keys::{Fields, Link, Table},
    tree::Bytes,
};

const KEYS_PER_STEP: usize = 128;

/// Adds to the batch what would put this key right. It returns a problem, unless the key is only a harmless leftover.
type Rule = fn(&Database, &[u8], &mut Batch) -> Result<Option<StoreProblem>>;

/// These restore what reading and reclaiming rely on.
pub const LINKS: [(Table, Rule); 3] =
    [(Table::Heads, wrong_head), (Table::Summaries, wrong_head), (Table::Segments, missing_child)];

/// These only remove.
pub const STRAYS: [(Table, Rule); 8] = [
    (Table::Children, stray_child),
    (Table::Lists, stray_listing),
    (Table::Requests, stray_listing),
    (Table::Wards, stray_listing),
    (Table::Names, stray_listing),
    (Table::Snapshots, stray_lookup),
    (Table::Turns, stray_lookup),
    (Table::Messages, stray_lookup),
];

/// A failure in one table, such as a damaged page, does not keep the others from being swept.
pub fn sweep(store: &Store, rules: &[(Table, Rule)], repair: bool, mut found: impl FnMut(StoreProblem)) -> Result<()> {
    let outcomes = rules.iter().map(|&(table, rule)| sweep_table(store, table, rule, repair, &mut found));
    Vec::from_iter(outcomes).into_iter().collect()
}

fn sweep_table(
    store: &Store,
    table: Table,
    rule: Rule,
    repair: bool,
    found: &mut impl FnMut(StoreProblem),
) -> Result<()> {
    let mut start = Bound::Included(Bytes::from(table.key().as_ref()));
    let end = Bound::Excluded(Bytes::from(&[table as u8 + 1]));
    loop {
        let keys: Vec<_> = {
            let database = store.shared.database()?;
            database
                .tree
                .scan((start, end.clone()), Direction::Forward)
                .keys()
                .take(KEYS_PER_STEP)
                .collect::<Result<_, _>>()?
        };
        let Some(last) = keys.last() else { return Ok(()) };
        start = Bound::Excluded(last.clone());
        let check = move |database: &Database, batch: &mut Batch| {
            keys.iter().map(|key| rule(database, key, batch)).filter_map(Result::transpose).collect()
        };
        confirm(store, repair, check)?.into_iter().for_each(&mut *found);
    }
}

/// Runs a check beside the writer. What it finds may only be a commit that came between two of its reads, so it is
/// then run again on the writer, which also applies its repairs if asked.
pub fn confirm(
    store: &Store,
    repair: bool,
    check: impl Fn(&Database, &mut Batch) -> Result<Vec<StoreProblem>> + Send + 'static,
) -> Result<Vec<StoreProblem>> {
    let mut repairs = Batch::default();
    let suspected = check(&*store.shared.database()?, &mut repairs)?;
    if suspected.is_empty() && (repairs.is_empty() || !repair) {
        return Ok(suspected);
    }
    store.on_writer(move |database, batch| match repair {
        true => check(database, batch),
        false => check(database, &mut Batch::default()),
    })
}

pub fn problem(thread_id: ThreadId, message: &str) -> Option<StoreProblem> {
    Some(StoreProblem { thread_id, message: message.to_owned() })
}

/// A living thread's head is at the newest record that it wrote. If it is past that, records are lost, not the head.
fn wrong_head(database: &Database, key: &[u8], batch: &mut Batch) -> Result<Option<StoreProblem>> {
    let Some(thread) = Fields::of(key).thread() else { return Ok(None) };
    let Some(newest) = database.newest(thread)? else { return Ok(None) };
    let is_right = or_damage(database.head(thread))?.is_ok_and(|head| head.is_some_and(|it| it.last >= newest.last));
    if is_right || !database.has(key)? {
        return Ok(None);
    }
    batch.put_head(newest)?;
    Ok(problem(thread, "its head is wrong"))
}

fn missing_child(database: &Database, key: &[u8], batch: &mut Batch) -> Result<Option<StoreProblem>> {
    let Some(segment) = Fields::of(key).segment() else { return Ok(None) };
    let Ok(Some(base)) = or_damage(database.base(segment))? else { return Ok(None) };
    let child = index::child_key(base, segment);
    if database.has(&child)? {
        return Ok(None);
    }
    batch.put_raw(&child, &[]);
    Ok(problem(segment.owner, "nothing keeps the history that it inherited from being reclaimed"))
}

fn stray_child(database: &Database, key: &[u8], batch: &mut Batch) -> Result<Option<StoreProblem>> {
    let mut fields = Fields::of(key);
    let (Some(segment), Some(last), Some(child)) = (fields.segment(), fields.seq(), fields.segment()) else {
        return Ok(None);
    };
    let stands_elsewhere = or_damage(database.base(child))?.is_ok_and(|base| base != Some(Link { segment, last }));
    if stands_elsewhere || !database.has(Table::Segments.at(child))? {
        batch.remove(key);
        batch.mark_garbage(segment);
    }
    Ok(None)
}

fn stray_listing(database: &Database, key: &[u8], batch: &mut Batch) -> Result<Option<StoreProblem>> {
    let Some(thread) = Fields::last(key, 16).thread() else { return Ok(None) };
    let Ok(summary) = or_damage(database.summary(thread))? else { return Ok(None) };
    let is_due = summary.iter().flat_map(index::summary_keys).any(|due| due.as_ref() == key);
    if is_due || !database.has(key)? {
        return Ok(None);
    }
    batch.remove(key);
    Ok(summary.and_then(|_| problem(thread, "it is listed where it does not belong")))
}

fn stray_lookup(database: &Database, key: &[u8], batch: &mut Batch) -> Result<Option<StoreProblem>> {
    if let Some((owner, seq)) = Fields::of(key).thread().zip(Fields::last(key, 8).seq())
        && !database.has_record(owner, seq)?
    {
        batch.remove(key);
    }
    Ok(None)
}
