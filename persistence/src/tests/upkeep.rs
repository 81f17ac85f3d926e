//! Verification, rebuilding and gc.

use std::{fs, thread};

use rookery_domain::{Seq, ThreadId, machine::Input};

use super::kit::Rig;
use crate::{
    codec,
    index::summary_keys,
    keys::{Head, Table},
};

const INDEXES: [Table; 7] =
    [Table::Summaries, Table::Lists, Table::Snapshots, Table::Turns, Table::Messages, Table::Requests, Table::Children];

/// A thread with an entry in every index, and its fork.
fn family(rig: &Rig) -> (ThreadId, ThreadId) {
    let mut summary = rig.summary();
    summary.origin.idempotency_key = Some("key".into());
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
    let entries = || {
        let entries = rig.tree().iter().map(Result::unwrap);
        Vec::from_iter(entries.filter(|(key, _)| key[0] != Table::Snapshots as u8))
    };
    let before = entries();
    let alone = INDEXES.iter().filter(|table| **table != Table::Snapshots).map(std::slice::from_ref);
    for tables in alone.chain([&INDEXES[..]]) {
        for key in tables.iter().flat_map(|table| rig.tree().scan_prefix(table.key()).keys()) {
            rig.tree().remove(key.unwrap()).unwrap();
        }
        assert_rebuilt(&rig, tables);
        assert!(entries() == before, "{tables:?}");
    }
    assert!(rig.tree().contains_key(Table::Snapshots.of(fork).seq(rig.state(fork).seq)).unwrap());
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

    rig.tree().remove(&head).unwrap();
    assert_rebuilt(&rig, "no head");
    rig.tree().insert(&head, codec::encode(&head, &Head(Seq(1), Seq(2))).unwrap()).unwrap();
    assert_rebuilt(&rig, "an old head");
    let untrue = rookery_domain::ThreadState { archived: true, ..state.clone() };
    rig.tree().insert(&snapshot, codec::encode(&snapshot, &untrue).unwrap()).unwrap();
    assert_rebuilt(&rig, "an untrue snapshot");
    for key in summary_keys(&rookery_domain::Summary { archived: true, ..summary.clone() }) {
        rig.tree().insert(key, &[]).unwrap();
    }
    assert_rebuilt(&rig, "listed as archived");
    assert_eq!((rig.state(thread), rig.log(thread).summary().unwrap()), (state, summary));
}

#[test]
fn damage_to_the_log_is_reported_on_each_thread_that_it_touches_and_is_not_papered_over() {
    let rig = Rig::new();
    let ((thread, fork), (cut, _), _) = (family(&rig), rig.thread_with(&["cut"]), rig.thread_with(&["sound"]));
    fs::write(&rig.files("payloads")[0], "scribble").unwrap();
    rig.tree().remove(Table::Records.of(cut).seq(rig.history(cut).last())).unwrap();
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
    rig.delete(thread);

    let freed = rig.store.gc().unwrap();
    // sled keeps one segment of 512 KiB at the least.
    assert!(freed.bytes_before > 2 << 20 && freed.bytes_after < 600 << 10, "{freed:?}");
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
fn a_rewrite_that_is_cut_off_between_its_renames_is_taken_back() {
    let mut rig = Rig::new();
    let (thread, fork) = family(&rig);
    rig.close();
    fs::rename(rig.folder().join("sled"), rig.folder().join("sled.old")).unwrap();
    fs::create_dir(rig.folder().join("sled.new")).unwrap();

    rig.reopen();
    assert_eq!(rig.listed(), [thread, fork]);
    assert!(!rig.folder().join("sled.new").exists() && !rig.folder().join("sled.old").exists());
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
