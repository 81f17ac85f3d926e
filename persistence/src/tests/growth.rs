//! Work that must not grow with the store, or with the depth of a fork.

use std::{cell::Cell, fs, iter};

use rookery_domain::{Seq, Source, Spawner, ThreadId, machine::Input};

use super::kit::{Rig, every_thread};
use crate::{Direction, ListQuery, Order, lineage::Lineage, payloads};

#[test]
fn any_record_under_a_chain_of_forks_is_found_in_a_few_reads() {
    let rig = Rig::new();
    let chain = Vec::from_iter(iter::successors(Some(rig.start()), |it| Some(rig.fork(*it, None))).take(300));
    let database = rig.store.shared.database().unwrap();
    let heads = Vec::from_iter(chain.iter().map(|thread| database.head(*thread).unwrap().unwrap()));
    for (depth, link) in heads.iter().enumerate() {
        let reads = Cell::new(0);
        let found = Lineage::new(heads[299]).neighbours(link.last, |link| {
            reads.set(reads.get() + 1);
            database.footing(link.segment)
        });
        assert_eq!(found.unwrap(), (Some(*link), heads.get(depth + 1).copied()));
        assert!(reads.get() <= 24, "{reads:?} reads for depth {depth}");
    }
    let history = rig.history(chain[299]);
    assert_eq!(history.between(Seq(0), history.last()).count() as u64, history.last().0);
}

#[test]
fn a_threads_wards_are_listed_without_a_look_at_any_other() {
    let rig = Rig::new();
    let spawn = |thread| {
        let mut summary = rig.summary();
        (summary.origin.source, summary.origin.spawned_by) = (Source::SubAgent, Some(Spawner { thread, depth: 1 }));
        summary.name = Some("agent".into());
        let id = summary.id;
        rig.open(&rig.log(id), None, &rig.starting(summary)).unwrap();
        id
    };
    let [parent, other] = [rig.start(), rig.start()];
    let [first, archived, deleted, last, _] = [parent, parent, parent, parent, other].map(spawn);
    rig.send(archived, Input::Archive { archived: true });
    rig.delete(deleted);

    let wards = rig.store.wards_of(parent, Source::SubAgent).unwrap();
    assert!(wards.len() == 3 && [first, archived, last].iter().all(|ward| wards.contains(ward)));
    assert_eq!(rig.store.wards_of(parent, Source::Comparison).unwrap(), []);
    let list = |direction, start: Option<ThreadId>| {
        let start = start.map(|it| Order::Created.cursor(&rig.log(it).summary().unwrap()));
        let query = ListQuery { sources: vec![Source::SubAgent], direction, start, ..every_thread() };
        Vec::from_iter(rig.store.list_among(&wards, &query, |_| true).unwrap().iter().map(|it| it.id))
    };
    assert_eq!(list(Direction::Backward, None), [last, first]);
    assert_eq!(
        (list(Direction::Forward, Some(last)), list(Direction::Backward, Some(first))),
        (vec![last], vec![first])
    );
}

#[test]
fn threads_are_found_by_their_present_name_and_by_their_place_among_the_ids() {
    let rig = Rig::new();
    let mut threads = [(); 4].map(|()| rig.start());
    threads.sort();
    let [low, _unlisted, middle, high] = threads;
    for (thread, name) in [(low, "old"), (low, "new"), (middle, "old"), (high, "other")] {
        rig.send(thread, Input::Name(name.into()));
    }
    let ids =
        |found: crate::Result<Vec<rookery_domain::Summary>>| Vec::from_iter(found.unwrap().iter().map(|it| it.id));
    assert_eq!((ids(rig.store.named("old")), ids(rig.store.named("new"))), (vec![middle], vec![low]));
    assert_eq!(ids(rig.store.by_id(low, Direction::Forward, 2)), [low, middle]);
    assert_eq!(ids(rig.store.by_id(middle, Direction::Backward, 9)), [middle, low]);
}

#[test]
fn the_size_of_the_payload_files_is_known_without_a_walk() {
    let mut rig = Rig::new();
    let [kept, deleted] = [9000, 20_000].map(|bytes| rig.thread_with(&[&rig.noise(bytes)]).0);
    rig.store.cool_all().unwrap();
    rig.turn(kept, &rig.noise(30_000));
    rig.delete(deleted);
    rig.reopen();
    let sizes = Vec::from_iter(rig.files("payloads").iter().map(|file| fs::metadata(file).unwrap().len()));
    assert_eq!(sizes.len(), 2);
    assert_eq!(payloads::total_bytes(&rig.store.shared.database().unwrap()).unwrap(), sizes.iter().sum::<u64>());
}
