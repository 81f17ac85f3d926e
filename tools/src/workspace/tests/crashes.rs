//! A stop or an error at every step of a merge.

use std::{io, panic};

use super::{Project, Tree};
use crate::{
    patch::{disk::Disk, recover},
    workspace::Merge,
};

const START: &str = "echo 1 | tee text mode file-then-folder; ln -s a link; mkdir -p folder-then-file/in; echo 1 > folder-then-file/in/x";
const TURN: &str = r#"echo 2 > text; chmod +x mode; ln -sf b link; rm -r file-then-folder folder-then-file
    mkdir file-then-folder "$(printf '\377')"; echo 2 | tee file-then-folder/x folder-then-file "$(printf '\377/\376')""#;

/// A merge that is ready to apply, and the files before and after it.
fn planned() -> (Project, Merge, [Tree; 2]) {
    let project = Project::plain(START);
    let after = project.tree();
    let span = project.turn(TURN);
    let (merge, before) = (project.workspaces.plan_merge(&project.root, &[span.reversed()]).unwrap(), project.tree());
    (project, merge, [before, after])
}

/// Runs `event` before each step in turn, and gives the outcomes in order: 0 is nothing, and 1 is all.
fn outcomes(lacks_exchange: bool, event: fn() -> io::Result<()>) -> Vec<usize> {
    let mut outcomes = Vec::new();
    for step in 0.. {
        let (project, merge, whole) = planned();
        let (mut disk, mut steps) = (Disk::default(), 0..);
        disk.lacks_exchange = lacks_exchange;
        disk.before_step = Some(Box::new(move || if steps.next() == Some(step) { event() } else { Ok(()) }));
        let outcome = panic::catch_unwind(panic::AssertUnwindSafe(|| merge.apply_on(&mut disk)));
        if matches!(outcome, Ok(Err(_))) {
            assert_eq!(project.tree(), whole[0], "step {step}");
        }
        assert_eq!(recover(&project.home.join("rookery/patches")), [""; 0], "step {step}");
        let tree = project.tree();
        outcomes.push(whole.iter().position(|it| *it == tree).unwrap_or_else(|| panic!("step {step}: {tree:#?}")));
        if matches!(outcome, Ok(Ok(()))) {
            break;
        }
    }
    outcomes.dedup();
    outcomes
}

/// Nothing that touches the disk runs while the stack unwinds, so this leaves what `kill -9` would.
fn die() -> io::Result<()> {
    panic::resume_unwind(Box::new(()))
}

#[test]
fn a_crash_leaves_all_or_nothing() {
    assert_eq!(outcomes(false, die), [0, 1]);
}

#[test]
fn a_crash_leaves_all_or_nothing_where_files_cannot_be_exchanged() {
    assert_eq!(outcomes(true, die), [0, 1]);
}

#[test]
fn an_error_leaves_all_or_nothing() {
    assert_eq!(outcomes(false, || Err(io::ErrorKind::StorageFull.into())), [0, 1]);
}
