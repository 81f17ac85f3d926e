//! The tree's layers are one map, at every step of cooling and after a crash at any of them.

use std::{collections::BTreeMap, fs, ops::Bound, path::Path, thread};

use tempfile::TempDir;

use super::kit::Rig;
use crate::{
    Direction, Error, Store,
    keys::Table,
    tree::{Bytes, Tree},
};

fn copy(from: &Path, to: &Path) {
    fs::create_dir_all(to).unwrap();
    for entry in fs::read_dir(from).unwrap().map(Result::unwrap) {
        let (from, to) = (entry.path(), to.join(entry.file_name()));
        if from.is_dir() { copy(&from, &to) } else { fs::copy(from, to).map(drop).unwrap() }
    }
}

fn assert_same(tree: &Tree, model: &BTreeMap<Bytes, Bytes>, random: &mut fastrand::Rng) {
    for key in (0..64).map(|key| Bytes::from(&[key])) {
        assert_eq!(tree.get(&key).unwrap().as_ref(), model.get(&key));
    }
    let mut bound = || {
        let key = Bytes::from(&[random.u8(..64)]);
        random.choice([Bound::Included(key.clone()), Bound::Excluded(key), Bound::Unbounded]).unwrap()
    };
    for range in (0..8).map(|_| (bound(), bound())) {
        let within = model.clone().into_iter().filter(|(key, _)| std::ops::RangeBounds::contains(&range, key));
        let expected = Vec::from_iter(within);
        let scan = |direction| Vec::from_iter(tree.scan(range.clone(), direction).map(Result::unwrap));
        assert_eq!(scan(Direction::Forward), expected, "{range:?}");
        assert!(scan(Direction::Backward).iter().eq(expected.iter().rev()), "{range:?}");
    }
}

#[test]
fn the_layers_agree_with_one_map_and_so_does_what_a_kill_would_leave() {
    let (folder, mut random, mut model) = (TempDir::new().unwrap(), fastrand::Rng::with_seed(1), BTreeMap::new());
    Tree::create(folder.path()).unwrap();
    let tree = Tree::open(folder.path()).unwrap();
    let steps: [fn(&Tree) -> crate::Result<()>; 4] =
        [Tree::prepare_next, |_| Ok(()), Tree::cool, |tree| tree.shrink(|| Ok(()))];
    for step in steps.iter().cycle().take(12) {
        for _ in 0..40 {
            let value = (0..random.usize(..9)).map(|_| random.u8(..4)).collect::<Vec<_>>().into();
            let (key, value) = (Bytes::from(&[random.u8(..64)]), random.bool().then_some(value));
            tree.apply(&[(key.clone(), value.clone())]).unwrap();
            model.remove(&key);
            model.extend(value.map(|value| (key, value)));
        }
        tree.sync().unwrap();
        step(&tree).unwrap();
        assert_same(&tree, &model, &mut random);

        let left = TempDir::new().unwrap();
        copy(folder.path(), left.path());
        assert_same(&Tree::open(left.path()).unwrap(), &model, &mut random);
    }
}

#[test]
fn a_generation_is_cooled_under_a_scan_which_still_finds_all() {
    let folder = TempDir::new().unwrap();
    Tree::create(folder.path()).unwrap();
    let tree = Tree::open(folder.path()).unwrap();
    let keys = Vec::from_iter((0..64u8).map(|key| Bytes::from(&[key])));
    tree.apply(&Vec::from_iter(keys.iter().map(|key| (key.clone(), Some(key.clone()))))).unwrap();
    tree.prepare_next().unwrap();
    tree.sync().unwrap();

    let scan = tree.scan(keys[0].clone().., Direction::Forward);
    tree.cool().unwrap();
    assert_eq!(Vec::from_iter(scan.keys().map(Result::unwrap)), keys);
}

#[test]
fn a_full_generation_is_cooled_unasked() {
    let rig = Rig::new();
    let (thread, _) = rig.thread_with(&["hello"]);
    let records = rig.records(thread).unwrap();
    let mut filler = 0..;
    while rig.folder().join("sled.1").exists() {
        match rig.folder().join("sled.2").exists() {
            true => thread::yield_now(),
            false => filler.by_ref().take(100).for_each(|n| rig.set(Table::Names.key().number(n), Some(vec![0; 4000]))),
        }
        rig.store.on_writer(|_, _| Ok(())).unwrap();
        assert!(filler.start < 20_000, "sled has grown far past its bound");
    }
    assert_eq!(rig.records(thread).unwrap(), records);
}

#[test]
fn what_a_crash_leaves_of_a_cooled_generation_or_of_a_draft_is_never_read() {
    let mut rig = Rig::new();
    let [kept, deleted] = ["one", "two"].map(|answer| rig.thread_with(&[answer]).0);
    let saved = TempDir::new().unwrap();
    copy(&rig.folder().join("sled.1"), saved.path());
    rig.store.cool_all().unwrap();
    rig.delete(deleted);
    rig.store.cool_all().unwrap();
    rig.close();
    ["sled.1", "sled.new"].iter().for_each(|name| copy(saved.path(), &rig.folder().join(name)));
    fs::write(rig.folder().join("cold.new"), "half a copy").unwrap();

    rig.reopen();
    rig.store.cool_all().unwrap();
    assert_eq!(rig.listed(), [kept]);
    assert!(["sled.1", "sled.new", "cold.new"].iter().all(|name| !rig.folder().join(name).exists()));
}

#[test]
fn a_store_that_lost_its_cold_file_is_not_taken_for_a_small_one() {
    let rig = Rig::new();
    rig.store.cool_all().unwrap();
    rig.close();
    fs::write(rig.folder().join("cold"), "").unwrap();
    assert!(matches!(Store::open(&rig.folder()), Err(Error::Open { .. })));
    fs::remove_file(rig.folder().join("cold")).unwrap();
    assert!(matches!(Store::open(&rig.folder()), Err(Error::Open { .. })));
}

#[test]
fn damage_in_the_cold_file_is_reported_on_its_thread() {
    let mut rig = Rig::new();
    let [thread, other] = ["the unlucky answer", "other"].map(|answer| rig.thread_with(&[answer]).0);
    rig.store.cool_all().unwrap();
    rig.close();
    let mut bytes = fs::read(rig.folder().join("cold")).unwrap();
    let at = memchr::memmem::find(&bytes, b"the unlucky answer").unwrap();
    bytes[at] ^= 1;
    fs::write(rig.folder().join("cold"), bytes).unwrap();

    rig.reopen();
    assert!(matches!(rig.records(thread), Err(Error::Damaged { thread: blamed, .. }) if blamed == thread));
    rig.turn(other, "and on");
    rig.delete(thread);
    rig.store.gc().unwrap();
    rig.assert_sound();
}
