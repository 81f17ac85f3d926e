//! Export and import.

use rookery_domain::{Seq, ThreadId, machine::Input};
use rookery_protocol::{StoreImportResponse, StoreProblem};

use super::kit::{Rig, finish};
use crate::{Error, keys::Table};

fn counts(report: StoreImportResponse) -> (u64, u64, Vec<ThreadId>) {
    assert_eq!(report.bad_line, None);
    (report.imported, report.present, ids(&report.refused))
}

fn ids(problems: &[StoreProblem]) -> Vec<ThreadId> {
    problems.iter().map(|problem| problem.thread_id).collect()
}

fn sorted<const N: usize>(mut threads: [ThreadId; N]) -> Vec<ThreadId> {
    threads.sort();
    threads.to_vec()
}

#[test]
fn shared_history_is_written_once_even_if_its_owner_was_deleted_or_reverted() {
    let (rig, mut other) = (Rig::new(), Rig::another());
    let large = rig.noise(9000);
    let (parent, turns) = rig.thread_with(&[&large, "second answer"]);
    let fork = rig.fork(parent, None);
    rig.turn(fork, "the fork's answer");
    let forks = [rig.fork(fork, None), rig.fork(fork, Some(turns[0]))];
    rig.revert(parent, turns[1]);
    rig.delete(fork);

    let (file, problems) = rig.export(None);
    assert_eq!(problems, []);
    assert_eq!([&large, "second answer", "the fork's answer"].map(|text| file.matches(text).count()), [1; 3]);
    assert_eq!(counts(other.import(&file)), (3, 0, vec![]));
    assert!(other.export(None).0 == file);
    assert_eq!(other.files("payloads").len(), 1);

    other.delete(parent);
    other.reopen();
    assert_eq!(other.records(forks[0]).unwrap(), rig.records(forks[0]).unwrap());
    other.turn(forks[0], "it lives on");
    forks.into_iter().for_each(|fork| other.delete(fork));
    other.assert_empty();
}

#[test]
fn an_export_shows_a_thread_as_it_was_whatever_happens_meanwhile() {
    let mut rig = Rig::new();
    let (thread, turns) = rig.thread_with(&[&rig.noise(9000), "two"]);
    let (before, _) = rig.export(None);
    let mut export = rig.store.export(None).unwrap();
    let start = export.read(100).unwrap().bytes;

    rig.turn(thread, "three");
    rig.revert(thread, turns[0]);
    rig.delete(thread);
    assert!(String::from_utf8(start).unwrap() + &finish(export).0 == before);
    rig.assert_empty();
}

#[test]
fn an_unknown_thread_is_not_exported_and_an_empty_store_is() {
    let rig = Rig::new();
    assert!(matches!(rig.store.export(Some(ThreadId::generate())), Err(Error::NoThread(_))));
    let (file, _) = rig.export(None);
    assert_eq!(file, "{\"rookery_export\":{\"format\":1}}\n{\"end\":{}}\n");
    assert_eq!(counts(rig.import(file)), (0, 0, vec![]));
}

#[test]
fn damaged_threads_are_reported_and_stop_no_other() {
    let (rig, mut other) = (Rig::new(), Rig::another());
    let (thread, turns) = rig.thread_with(&["one", "two", "after the damage"]);
    let (early, late) = (rig.fork(thread, Some(turns[0])), rig.fork(thread, None));
    let [headless, sound] = ["headless", "sound"].map(|answer| rig.thread_with(&[answer]).0);
    rig.flip_a_bit(&Table::Records.of(thread).seq(rig.history(thread).turn_start(turns[1]).unwrap()));
    rig.flip_a_bit(&Table::Heads.of(headless));

    let (file, problems) = rig.export(None);
    assert_eq!(ids(&problems), sorted([thread, late, headless]));
    assert!(file.contains("after the damage"));
    assert_eq!(counts(other.import(&file)), (2, 0, ids(&problems)));
    assert_eq!(other.listed(), [early, sound]);
    [early, sound].into_iter().for_each(|thread| other.delete(thread));
    other.assert_empty();
}

#[test]
fn importing_again_changes_nothing() {
    let mut rig = Rig::new();
    let (thread, turns) = rig.thread_with(&["one", &rig.noise(9000)]);
    rig.fork(thread, Some(turns[0]));
    let (file, _) = rig.export(None);
    for _ in ["as it was", "moved on"] {
        rig.store.gc().unwrap();
        let keys = rig.keys();
        assert_eq!(counts(rig.import(&file)), (0, 2, vec![]));
        rig.store.gc().unwrap();
        assert_eq!(rig.keys(), keys);
        rig.revert(thread, rig.turn(thread, "three"));
        let _ = rig.history(thread).turn_start(turns[1]).map(|_| rig.revert(thread, turns[1]));
    }
    rig.reopen();
    assert_eq!(rig.files("payloads").len(), 0);
}

#[test]
fn another_version_of_a_thread_is_never_overwritten() {
    let (rig, other) = (Rig::new(), Rig::another());
    let (thread, turns) = rig.thread_with(&["one"]);
    other.import(rig.export(None).0);
    rig.turn(thread, "two");
    let (early, late) = (rig.fork(thread, Some(turns[0])), rig.fork(thread, None));
    let (file, _) = rig.export(None);

    assert_eq!(counts(other.import(&file)), (1, 0, sorted([thread, late])));
    other.turn(thread, "another two");
    let records = other.records(thread).unwrap();
    assert_eq!(counts(other.import(&file)), (0, 1, sorted([thread, late])));
    assert_eq!(other.records(thread).unwrap(), records);

    other.delete(thread);
    assert_eq!(counts(other.import(&file)), (2, 1, vec![]));
    assert_eq!(other.listed(), [thread, early, late]);
    other.assert_sound();
}

#[test]
fn an_old_version_is_not_restored_over_the_history_of_a_fork() {
    let rig = Rig::new();
    let (thread, _) = rig.thread_with(&["one"]);
    let (old, _) = rig.export(None);
    rig.turn(thread, "two");
    let fork = rig.fork(thread, None);
    rig.delete(thread);

    assert_eq!(counts(rig.import(&old)), (0, 0, vec![thread]));
    rig.delete(fork);
    assert_eq!(counts(rig.import(&old)), (1, 0, vec![]));
    rig.turn(thread, "another two");
    rig.assert_sound();
}

#[test]
fn an_import_that_is_cut_off_leaves_nothing() {
    let rig = Rig::new();
    let (thread, _) = rig.thread_with(&[&[&*rig.noise(9000)][..], &[&*rig.noise(4000); 30]].concat());
    let (file, _) = rig.export(None);
    let all_but_the_head = &file.as_bytes()[..file.find("{\"thread\"").unwrap()];

    for killed in [false, true] {
        let mut other = Rig::another();
        let mut import = other.store.import().unwrap();
        assert_eq!(import.write(all_but_the_head, false).unwrap(), StoreImportResponse::default());
        assert!(other.keys().len() > 100 && other.files("payloads").len() == 1);
        assert!(!other.log(thread).exists().unwrap());
        if killed {
            // The store closes with reclaiming still held, so the next start finds what a crash would leave.
            other.reopen();
        }
        drop(import);
        other.assert_empty();
    }
}

#[test]
fn a_byte_order_mark_windows_line_ends_and_blank_lines_are_taken() {
    let (rig, other) = (Rig::new(), Rig::another());
    let (thread, _) = rig.thread_with(&["line\r\nbreak \u{2028} é 😀"]);
    rig.send(thread, Input::Archive { archived: true });
    let (file, _) = rig.export(None);
    let edited = format!("\u{feff}{}", file.replace('\n', "\r\n\r\n").trim_end());
    assert_eq!(counts(other.import(edited)), (1, 0, vec![]));
    assert_eq!(other.export(None).0, file);
}

#[test]
fn a_bad_line_is_named_and_its_thread_leaves_nothing() {
    let (rig, mut other) = (Rig::new(), Rig::another());
    let (thread, _) = rig.thread_with(&["one"]);
    let (file, _) = rig.export(None);
    let lines = Vec::from_iter(file.split_inclusive('\n'));
    let without = |line: usize| [&lines[..line - 1], &lines[line..]].concat().concat().into_bytes();
    let edit = |old: &str, new: &str| file.replacen(old, new, 1).into_bytes();
    let (head, last) = (lines.len() - 1, rig.history(thread).last());
    let utf16 = format!("\u{feff}{file}").encode_utf16().flat_map(u16::to_le_bytes).collect();

    let cases: [(Vec<u8>, usize, &str); 14] = [
        (Vec::new(), 1, "empty"),
        (b"SQLite format 3\0\xff".to_vec(), 1, "not a Rookery export"),
        (utf16, 1, "UTF-16"),
        (edit("\"format\":1", "\"format\":2"), 1, "upgrade Rookery"),
        (without(1), 1, "`rookery_export`"),
        (without(2), 2, "`segment` line"),
        (edit("\"first\":1", "\"first\":2"), 2, "start at seq 1"),
        (edit(&thread.to_string(), &ThreadId::generate().to_string()), 3, "opens another thread"),
        (without(3), 3, "no earlier line holds"),
        (edit("instructed", &"x".repeat(9999)), 4, "unknown variant"),
        (without(5), 5, "expected record 3, and found 4"),
        (edit(&format!("\"answer\":{}", Seq(last.0 - 2)), "\"answer\":99"), head - 1, "later record"),
        (without(head - 1), head - 1, "no earlier line holds"),
        (lines[..6].concat().into_bytes(), 7, "cut off"),
    ];
    for (bytes, line, mentions) in cases {
        let bad = other.import(bytes).bad_line.unwrap();
        assert!(bad.line == line as u64 && bad.message.contains(mentions), "{mentions}: {bad:?}");
        assert!(bad.message.len() < 400);
    }
    other.assert_empty();
}
