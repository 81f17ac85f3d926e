//! Verification, rebuilding and gc.

use std::{fs, thread};

use rookery_domain::{Seq, Spawner, ThreadId, machine::Input};

use super::kit::Rig;
use crate::{
    codec,
    index::summary_keys,
    keys::{Head, Table},
};

const INDEXES: [Table; 9] = [
    Table::Summaries,
    Table::Lists,
    Table::Snapshots,
    Table::Turns,
    Table::Messages,
    Table::Requests,
    Table::Children,
    Table::Wards,
    Table::Names,
];

/// A thread with an entry in every index, and its fork.
fn family(rig: &Rig) -> (ThreadId, ThreadId) {
    let mut summary = rig.summary();
    summary.origin.idempotency_key = Some("key".into());
    summary.origin.spawned_by = Some(Spawner { thread: rig.id(ThreadId::from_bytes), depth: 1 });
    summary.name = Some("name".into());
    let thread = summary.id;
    rig.open(&rig.log(thread), None, &rig.starting(summary)).unwrap();
    let state = rig.send(thread, rig.prompt(&rig.state(thread), "hello", Some("message".into())));
    rig.send(thread, rig.answer(&state, &rig.noise(9000)));
    (thread, rig.fork(thread, None))
}

fn assert_rebuilt(rig: &Rig, what: impl std::fmt::Debug) {
    let keys = rig.keys();
    let found = rig.store.verify(false).unwrap();
    assert!(found.index_faults > 0 && !found.problems.is_empty(), "{what:?}: {found:?}");
    assert_eq!(rig.keys(), keys, "looking changes nothing");
    let rebuilt = rig.store.verify(true).unwrap();
    assert!(rebuilt.index_faults > 0 && rebuilt.problems.is_empty(), "{what:?}: {rebuilt:?}");
    rig.assert_sound();
}

#[test]
fn every_index_is_rebuilt_from_the_log() {
    let rig = Rig::new();
    let (_, fork) = family(&rig);
    let entries = || Vec::from_iter(rig.entries().into_iter().filter(|(key, _)| key[0] != Table::Snapshots as u8));
    let before = entries();
    let alone = INDEXES.iter().filter(|table| **table != Table::Snapshots).map(std::slice::from_ref);
    for tables in alone.chain([&INDEXES[..]]) {
        for key in tables.iter().flat_map(|table| rig.keys_of(*table)) {
            rig.set(key, None);
        }
        assert_rebuilt(&rig, tables);
        assert!(entries() == before, "{tables:?}");
    }
    assert!(rig.get(&Table::Snapshots.of(fork).seq(rig.state(fork).seq)).is_some());
}

#[test]
fn entries_that_are_damaged_or_untrue_are_repaired() {
    let rig = Rig::new();
    let (thread, _) = family(&rig);
    let (state, summary) = (rig.state(thread), rig.log(thread).summary().unwrap());
    let (head, snapshot) = (Table::Heads.of(thread), Table::Snapshots.of(thread).seq(state.seq));
    for key in [&head, &snapshot, &Table::Summaries.of(thread)] {
        rig.flip_a_bit(key);
        assert_rebuilt(&rig, key);
    }

    rig.set(&head, None);
    assert_rebuilt(&rig, "no head");
    rig.set(&head, codec::encode(&head, &Head(Seq(1), Seq(2))).ok());
    assert_rebuilt(&rig, "an old head");
    let untrue = rookery_domain::ThreadState { archived: true, ..state.clone() };
    rig.set(&snapshot, codec::encode(&snapshot, &untrue).ok());
    assert_rebuilt(&rig, "an untrue snapshot");
    for key in summary_keys(&rookery_domain::Summary { archived: true, ..summary.clone() }) {
        rig.set(key, Some(Vec::new()));
    }
    assert_rebuilt(&rig, "listed as archived");
    assert_eq!((rig.state(thread), rig.log(thread).summary().unwrap()), (state, summary));
}

#[test]
fn damage_to_the_log_is_reported_on_each_thread_that_it_touches_and_is_not_papered_over() {
    let rig = Rig::new();
    let ((thread, fork), (cut, _), _) = (family(&rig), rig.thread_with(&["cut"]), rig.thread_with(&["sound"]));
    fs::write(&rig.files("payloads")[0], "scribble").unwrap();
    rig.set(Table::Records.of(cut).seq(rig.history(cut).last()), None);
    let mut touched = [thread, fork, cut];
    touched.sort();

    for rebuild in [false, true, false] {
        let found = rig.store.verify(rebuild).unwrap();
        assert_eq!((found.threads, found.damaged, found.index_faults), (4, 3, 0));
        assert_eq!(Vec::from_iter(found.problems.iter().map(|problem| problem.thread_id)), touched);
    }
}

#[test]
fn gc_gives_back_the_space_of_deleted_threads() {
    let mut rig = Rig::new();
    let (kept, _) = family(&rig);
    let records = rig.records(kept).unwrap();
    let (thread, _) = rig.thread_with(&[&*rig.noise(4000); 200]);
    rig.store.cool_all().unwrap();
    rig.delete(thread);

    let freed = rig.store.gc().unwrap();
    // sled keeps one segment of 512 KiB at the least.
    assert!(freed.bytes_before > 1200 << 10 && freed.bytes_after < 700 << 10, "{freed:?}");
    rig.reopen();
    assert_eq!(rig.records(kept).unwrap(), records);
    rig.assert_sound();
}

#[test]
fn gc_removes_what_damage_or_a_power_cut_left_behind() {
    let mut rig = Rig::new();
    let (thread, fork) = family(&rig);
    fs::write(rig.folder().join(format!("payloads/{thread}.99.00000000000000ff")), "an orphan").unwrap();
    rig.flip_a_bit(&Table::Summaries.of(thread));
    rig.flip_a_bit(&Table::Segments.of(fork).seq(rig.history(fork).last()));
    [thread, fork].into_iter().for_each(|thread| rig.delete(thread));
    rig.store.gc().unwrap();
    rig.assert_empty();
}

#[test]
fn upkeep_beside_running_threads_loses_nothing_and_finds_no_fault() {
    let mut rig = Rig::new();
    let (thread, _) = rig.thread_with(&["one"; 20]);
    // Without room to win, gc would not put its copy in place.
    rig.delete(rig.thread_with(&[&*rig.noise(4000); 200]).0);
    let store = rig.store.clone();
    let mut turns = Vec::new();
    thread::scope(|scope| {
        let upkeep = scope.spawn(|| {
            for rebuild in [false, true] {
                let freed = store.gc().unwrap();
                assert!(rebuild || freed.bytes_after < freed.bytes_before, "{freed:?}");
                let found = store.verify(rebuild).unwrap();
                assert_eq!((found.damaged, found.index_faults), (0, 0), "{found:?}");
            }
        });
        while !upkeep.is_finished() {
            turns.push(rig.turn(thread, "more"));
            let fork = rig.fork(thread, None);
            rig.send(fork, Input::Archive { archived: true });
            rig.revert(fork, turns[0]);
            rig.delete(fork);
        }
    });
    rig.reopen();
    rig.assert_sound();
    assert!(turns.iter().all(|turn| rig.history(thread).turn_start(*turn).is_ok()));
}
