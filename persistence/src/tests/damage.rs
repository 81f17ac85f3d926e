//! Damage is reported on the threads that it touches, and on no other.

use std::fs;

use rookery_domain::ThreadId;

use super::kit::Rig;
use crate::{Error, keys::Table};

fn assert_damaged(rig: &Rig, thread: ThreadId, mentions: &str) {
    match rig.records(thread) {
        Err(Error::Damaged { thread: blamed, what }) => assert!(blamed == thread && what.contains(mentions), "{what}"),
        other => panic!("{other:?}"),
    }
}

#[test]
fn a_damaged_record_touches_only_the_threads_that_hold_it() {
    let mut rig = Rig::new();
    let ((thread, turns), (other, _)) = (rig.thread_with(&["one", "two"]), rig.thread_with(&["other"]));
    let whole = rig.fork(thread, None);
    let seq = rig.history(thread).turn_start(turns[1]).unwrap();
    rig.flip_a_bit(&Table::Records.of(thread).seq(seq));

    assert_damaged(&rig, thread, &format!("record {seq}: its checksum is wrong"));
    assert_damaged(&rig, whole, &format!("record {seq}"));
    let rescued = rig.fork(thread, Some(turns[0]));
    assert!(rig.records(other).is_ok() && rig.records(rescued).is_ok());
    assert_eq!(rig.listed(), [thread, other, whole, rescued]);

    rig.listed().into_iter().for_each(|thread| rig.delete(thread));
    rig.assert_empty();
}

#[test]
fn a_payload_file_that_is_cut_swapped_or_missing_is_named() {
    let rig = Rig::new();
    let (thread, _) = rig.thread_with(&[&rig.noise(9000)]);
    let file = rig.files("payloads").remove(0);
    let (other, _) = rig.thread_with(&[&rig.noise(9000)]);
    let others_file = rig.files("payloads").into_iter().find(|path| *path != file).unwrap();
    let name = file.file_name().unwrap().to_str().unwrap();

    for content in [fs::read(&file).unwrap()[..5000].to_vec(), Vec::new(), fs::read(others_file).unwrap()] {
        fs::write(&file, content).unwrap();
        assert_damaged(&rig, thread, name);
    }
    fs::remove_file(&file).unwrap();
    assert_damaged(&rig, thread, name);
    assert!(rig.records(other).is_ok());
    assert_eq!(rig.listed(), [thread, other]);
}

#[test]
fn a_damaged_summary_hides_no_other_thread() {
    let rig = Rig::new();
    let [first, second] = ["one", "two"].map(|answer| rig.thread_with(&[answer]).0);
    rig.flip_a_bit(&Table::Summaries.of(first));
    assert!(matches!(rig.log(first).summary(), Err(Error::Damaged { thread, .. }) if thread == first));
    assert_eq!(rig.listed(), [second]);
}

#[test]
fn a_damaged_snapshot_costs_only_a_longer_replay() {
    let rig = Rig::new();
    let (thread, _) = rig.thread_with(&["one", "two"]);
    let state = rig.state(thread);
    rig.flip_a_bit(&Table::Snapshots.of(thread).seq(state.seq));
    assert_eq!(rig.state(thread), state);
}

#[test]
fn a_thread_with_a_damaged_head_can_be_deleted() {
    let mut rig = Rig::new();
    let (thread, _) = rig.thread_with(&["one"]);
    rig.flip_a_bit(&Table::Heads.of(thread));
    assert_damaged(&rig, thread, "its head");
    rig.delete(thread);
    rig.assert_empty();
}
