//! The guards around sled.

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
};

use rookery_domain::machine::Input;
use tokio::task::JoinSet;

use super::kit::Rig;
use crate::{Error, FORMAT, Store, codec::MAX_INLINE_BYTES};

#[test]
fn nothing_reaches_the_blob_files_that_sled_never_syncs() {
    let mut rig = Rig::new();
    let (thread, _) = rig.thread_with(&[&rig.noise(400_000)]);
    let mut state = rig.state(thread);
    // Names make records and summaries of any size, side by side, with nothing small between them.
    for bytes in (4900..5500).step_by(5).chain([300_000]) {
        let decision = rig.decide(&state, Input::Name(rig.noise(bytes)));
        rig.append(&rig.log(thread), &decision).unwrap();
        state = decision.state;
    }
    assert_eq!(rig.files("sled.1/blobs"), Vec::<PathBuf>::new());
    let written = rig.records(thread).unwrap();

    rig.reopen();
    assert_eq!(rig.records(thread).unwrap(), written);
    assert_eq!(rig.log(thread).summary().unwrap().name.unwrap().len(), 300_000);
    let sizes = Vec::from_iter(rig.entries().iter().map(|(_, value)| value.len()));
    assert!(sizes.iter().all(|size| *size <= MAX_INLINE_BYTES));
    assert!(sizes.iter().filter(|size| (3800..MAX_INLINE_BYTES).contains(size)).count() > 34, "two full leaves");
    assert_eq!(rig.files("sled.1/blobs"), Vec::<PathBuf>::new());
}

#[test]
fn a_snapshot_that_was_cut_off_does_not_block_the_store() {
    let mut rig = Rig::new();
    let (thread, _) = rig.thread_with(&["hello"]);
    rig.close();
    let left = rig.folder().join("sled.1/snap.00000000FFFFFFFF.generating");
    fs::write(&left, "half a snapshot").unwrap();

    rig.reopen();
    assert_eq!(rig.listed(), [thread]);
    assert!(!left.exists());
}

#[test]
fn a_creation_that_was_cut_off_starts_over() {
    let mut rig = Rig::new();
    rig.close();
    let draft = rig.folder().with_extension("new");
    fs::rename(rig.folder(), &draft).unwrap();
    fs::write(draft.join("sled.1/conf"), "segment_si").unwrap();

    rig.reopen();
    let (thread, _) = rig.thread_with(&["hello"]);
    assert_eq!(rig.listed(), [thread]);
    assert!(!draft.exists());
}

#[test]
fn a_newer_format_is_refused_untouched() {
    let rig = Rig::new();
    rig.thread_with(&["hello"]);
    rig.close();
    fs::write(rig.folder().join("format"), format!("{}\n", FORMAT + 1)).unwrap();
    fs::write(rig.folder().join("sled.1/snap.0.generating"), "perhaps the newer release needs it").unwrap();
    let before = contents(&rig.folder());

    let refusal = Store::open(&rig.folder()).err().unwrap();
    assert!(matches!(refusal, Error::Newer { found, .. } if found == FORMAT + 1), "{refusal}");
    assert!(contents(&rig.folder()) == before);
}

#[test]
fn a_store_that_lost_its_file_is_not_taken_for_an_empty_one() {
    let rig = Rig::new();
    rig.close();
    fs::remove_file(rig.folder().join("sled.1/db")).unwrap();
    assert!(matches!(Store::open(&rig.folder()), Err(Error::Open { .. })));
}

#[test]
fn commits_that_wait_together_share_a_sync() {
    let rig = Rig::new();
    let threads = Vec::from_iter((0..20).map(|_| rig.start()));
    let decisions = threads.iter().map(|&it| (rig.log(it), rig.decide(&rig.state(it), Input::Name("name".into()))));
    let decisions = Vec::from_iter(decisions);
    let before = rig.store.status();
    let writer_waits = rig.store.shared.database.write();
    let mut commits = JoinSet::new();
    for (log, decision) in decisions {
        let commit = async move { log.append(decision.records.into(), &decision.state).await.unwrap() };
        commits.spawn_on(commit, rig.runtime.handle());
    }
    // This lets every task queue its commit.
    rig.runtime.block_on(tokio::task::yield_now());
    drop(writer_waits);
    rig.runtime.block_on(commits.join_all());
    let after = rig.store.status();
    assert_eq!(after.commits - before.commits, 20);
    assert!((1..=2).contains(&(after.syncs - before.syncs)));
}

fn contents(folder: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    paths
        .flat_map(|path| if path.is_dir() { contents(&path) } else { [(path.clone(), fs::read(path).unwrap())].into() })
        .collect()
}
