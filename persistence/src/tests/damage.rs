//! Damage is reported on the threads that it touches, and on no other.

use std::fs;

use rookery_domain::{ThreadId, machine::Input};

use super::kit::Rig;
use crate::{Error, Store, index::message_prefix, keys::Table};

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

/// Overwrites these bytes wherever they are in sled's file, as a failing disk would.
fn damage_pages_with(rig: &mut Rig, bytes: &[u8]) {
    let path = rig.folder().join("sled.1/db");
    // sled does not open with damage in the part that it wrote last, and it may have just moved the page there.
    for _ in 0..20 {
        let (filler, _) = rig.thread_with(&[&*rig.noise(4000); 50]);
        rig.send(filler, Input::Archive { archived: true });
        rig.close();
        let sound = fs::read(&path).unwrap();
        let flip = |(at, byte): (usize, &u8)| byte ^ u8::from(*byte == bytes[0] && sound[at..].starts_with(bytes));
        fs::write(&path, Vec::from_iter(sound.iter().enumerate().map(flip))).unwrap();
        if let Ok(store) = Store::open(&rig.folder()) {
            rig.store = store;
            return;
        }
        fs::write(&path, sound).unwrap();
        rig.reopen();
    }
    panic!("the store never opened");
}

#[test]
fn a_damaged_page_of_sled_is_reported_and_the_other_threads_can_be_saved() {
    let mut rig = Rig::new();
    // A page holds the records of more than one thread, so the damage lies in the middle of this one.
    let (thread, _) = rig.thread_with(&[&["padding"; 4][..], &["the unlucky answer"], &["padding"; 4]].concat());
    let (other, _) = rig.thread_with(&["other"]);
    damage_pages_with(&mut rig, b"the unlucky answer");

    assert_damaged(&rig, thread, "page");
    // This is enough for sled to try to move the damaged page.
    for _ in 0..50 {
        rig.turn(other, &rig.noise(4000));
    }
    let (found, (file, problems)) = (rig.store.verify(true).unwrap(), rig.export(None));
    assert!(found.problems == problems && problems.len() == 1 && problems[0].thread_id == thread, "{found:?}");
    let saved = Rig::another();
    saved.import(file);
    assert_eq!(saved.listed(), [other]);
    assert!(matches!(rig.store.gc(), Err(Error::DamagedPage)));
    rig.turn(other, "and on");
}

#[test]
fn a_commit_that_needs_a_damaged_page_is_refused_whole_and_holds_up_no_other() {
    let mut rig = Rig::new();
    let (thread, _) = rig.thread_with(&["one"]);
    // Enough of these fill a page of the index with nothing else.
    let id = |number| Some(format!("message {number}"));
    (0..60).for_each(|number| drop(rig.send(thread, rig.prompt(&rig.state(thread), "steer", id(number)))));
    let mut digests = Vec::from_iter((0..60).map(|n| (message_prefix(thread, &id(n).unwrap()).as_ref().to_vec(), n)));
    digests.sort();
    let (key, number) = &digests[30];
    damage_pages_with(&mut rig, &key[key.len() - 8..]);

    let before = rig.records(thread).unwrap();
    let again = rig.decide(&rig.state(thread), rig.prompt(&rig.state(thread), "steer", id(*number)));
    assert!(matches!(rig.append(&rig.log(thread), &again), Err(Error::DamagedPage)));
    rig.send(thread, Input::Name("it goes on".into()));
    assert_eq!(rig.records(thread).unwrap().len(), before.len() + 1);
    let found = rig.store.verify(true).unwrap();
    assert!(found.damaged_pages && found.damaged == 0, "{found:?}");
}
