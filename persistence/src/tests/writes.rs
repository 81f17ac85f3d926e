//! Writes that repeat, race or are cut off.

use std::{mem, path::PathBuf};

use rookery_domain::{
    Opening, Seq, ThreadId,
    machine::{self, Input, Prompts},
};

use super::kit::Rig;
use crate::{Creation, Direction, Error, keys::Table, payloads::Encoded};

fn start_with_key(rig: &Rig, key: &str) -> (ThreadId, Creation) {
    let mut summary = rig.summary();
    summary.origin.idempotency_key = Some(key.into());
    // Large, so that a repeat has a payload file to take back.
    summary.name = Some(rig.noise(9000));
    (summary.id, rig.open(&rig.log(summary.id), None, &rig.starting(summary)).unwrap())
}

#[test]
fn an_idempotency_key_makes_one_thread_until_that_is_deleted() {
    let mut rig = Rig::new();
    let (first, _) = start_with_key(&rig, "once");
    rig.revert(first, rig.turn(first, "hello"));
    rig.reopen();
    let files = rig.files("payloads");

    assert_eq!(start_with_key(&rig, "once").1, Creation::Repeat(first));
    assert_eq!((rig.listed(), rig.files("payloads")), (vec![first], files));
    assert_eq!(start_with_key(&rig, "another").1, Creation::New);
    rig.delete(first);
    assert_eq!(start_with_key(&rig, "once").1, Creation::New);
}

#[test]
fn a_thread_deleted_with_a_damaged_summary_frees_its_key() {
    let rig = Rig::new();
    let (thread, _) = start_with_key(&rig, "once");
    rig.flip_a_bit(&Table::Summaries.of(thread));
    rig.delete(thread);
    assert_eq!(start_with_key(&rig, "once").1, Creation::New);
}

#[test]
fn the_loser_of_a_race_for_a_seq_is_refused_and_harms_nothing() {
    let rig = Rig::new();
    let thread = rig.start();
    let [winner, loser] = [(); 2].map(|()| rig.decide(&rig.state(thread), Input::Name(rig.noise(9000))));
    rig.append(&rig.log(thread), &winner).unwrap();

    assert!(matches!(rig.append(&rig.log(thread), &loser), Err(Error::Moved(_))));
    assert_eq!(rig.records(thread).unwrap().last(), winner.records.last());
    assert_eq!((rig.files("payloads").len(), rig.files("pending").len()), (1, 0));
}

#[test]
fn a_write_to_a_deleted_thread_leaves_nothing() {
    let mut rig = Rig::new();
    let thread = rig.start();
    let late = rig.decide(&rig.state(thread), Input::Name(rig.noise(9000)));
    rig.delete(thread);
    assert!(matches!(rig.append(&rig.log(thread), &late), Err(Error::NoThread(_))));
    rig.assert_empty();
}

#[test]
fn a_start_removes_the_payload_file_of_a_commit_that_was_cut_off() {
    let mut rig = Rig::new();
    let (thread, _) = rig.thread_with(&[&rig.noise(9000)]);
    let committed = rig.files("payloads");
    // One crash came after the commit, and one before.
    std::fs::write(rig.folder().join("pending").join(committed[0].file_name().unwrap()), "").unwrap();
    mem::forget(Encoded::new(&rig.store.shared, thread, Seq(99), rig.noise(9000).as_bytes()).unwrap());
    assert_eq!(rig.files("payloads").len(), 2);

    rig.reopen();
    assert_eq!((rig.files("payloads"), rig.files("pending")), (committed, Vec::<PathBuf>::new()));
}

#[test]
fn what_was_read_before_a_revert_is_told_to_try_again() {
    let rig = Rig::new();
    let (thread, turns) = rig.thread_with(&["one", "two"]);
    let (history, mut summary) = (rig.history(thread), rig.log(thread).summary().unwrap());
    summary.id = rig.id(ThreadId::from_bytes);
    let (fork, last) = (rig.log(summary.id), history.last());
    let forking = machine::branch(rig.state(thread), last, Opening::Forked, summary, Prompts::default(), &rig.facts());
    rig.revert(thread, turns[1]);
    // The writer reclaims between two commits.
    rig.start();

    assert!(matches!(history.scan(last, Direction::Backward).next(), Some(Err(Error::Moved(_)))));
    assert!(matches!(rig.open(&fork, Some((history, last)), &forking), Err(Error::Moved(_))));
    assert!(!fork.exists().unwrap());
}

#[test]
fn a_fork_writes_as_much_whatever_it_inherits() {
    let rig = Rig::new();
    let keys_of_a_fork = |turns| {
        let (thread, _) = rig.thread_with(&vec!["hello"; turns]);
        let before = rig.keys().len();
        rig.fork(thread, None);
        rig.keys().len() - before
    };
    assert_eq!(keys_of_a_fork(1), keys_of_a_fork(20));
}

#[test]
fn a_long_thread_is_reclaimed_in_steps_down_to_what_its_fork_needs() {
    let mut rig = Rig::new();
    let (thread, turns) = rig.thread_with(&["hello"; 60]);
    let fork = rig.fork(thread, Some(turns[0]));
    let records = rig.records(fork).unwrap();
    rig.delete(thread);
    rig.reopen();

    assert_eq!(rig.records(fork).unwrap(), records);
    assert_eq!(rig.keys_of(Table::Records).len(), records.len());
    rig.delete(fork);
    rig.assert_empty();
}
