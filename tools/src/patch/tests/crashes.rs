//! A stop, an error or someone else's write, at every step of an apply.

use std::{fs, io, panic};

use super::{Project, Tree};
use crate::patch::{PatchError, disk::Disk, recover, settle::recover_with, transaction};

const UPDATE: &str = "*** Update File: a\n-1\n+2";
const EVERYTHING: &str = "*** Update File: a\n-1\n+2\n*** Update File: sub/b\n*** Move to: new/deep/b\n\
                          *** Delete File: link\n*** Add File: c\n+3";
const PATCHES: [&str; 4] = [UPDATE, "*** Add File: new/deep/c\n+3", "*** Delete File: a", EVERYTHING];

fn project() -> Project {
    let project = Project::with(&[("a", "1\n"), ("sub/b", "b\n")]);
    project.set_mode("a", 0o755);
    project.link("link", "a");
    project
}

fn before_and_after(body: &str) -> [Tree; 2] {
    let mut project = project();
    let before = project.tree();
    project.patch(body).unwrap();
    [before, project.tree()]
}

/// A disk on which `event` happens just before step number `step`.
fn disk_with(step: usize, lacks_exchange: bool, event: impl Fn() -> io::Result<()> + 'static) -> Disk {
    let mut steps = 0..;
    let mut disk = Disk::default();
    disk.lacks_exchange = lacks_exchange;
    disk.before_step = Some(Box::new(move || if steps.next() == Some(step) { event() } else { Ok(()) }));
    disk
}

/// Nothing that touches the disk runs while the stack unwinds, so this leaves what `kill -9` would.
fn die() -> io::Result<()> {
    panic::resume_unwind(Box::new(()))
}

fn is_cut_off<T>(work: impl FnOnce() -> T) -> bool {
    panic::catch_unwind(panic::AssertUnwindSafe(work)).is_err()
}

fn apply(project: &Project, body: &str, mut disk: Disk) -> Result<(), PatchError> {
    transaction::run(&project.plan(body).unwrap(), &project.journals, &mut disk)
}

/// One project for each step at which the apply can be cut off.
fn crashed(body: &str, lacks_exchange: bool) -> impl Iterator<Item = Project> {
    (0..).map_while(move |step| {
        let project = project();
        is_cut_off(|| apply(&project, body, disk_with(step, lacks_exchange, die)).unwrap()).then_some(project)
    })
}

fn cases() -> impl Iterator<Item = (&'static str, bool)> {
    PATCHES.into_iter().flat_map(|body| [(body, false), (body, true)])
}

#[test]
fn a_crash_leaves_all_or_nothing_even_if_recovery_crashes_too() {
    for (body, lacks_exchange) in cases() {
        let whole = before_and_after(body);
        let mut outcomes = Vec::new();
        for project in crashed(body, lacks_exchange) {
            let mut step = 0;
            while is_cut_off(|| {
                assert_eq!(recover_with(&project.journals, || disk_with(step, lacks_exchange, die)), [""; 0]);
            }) {
                step += 1;
                assert!(step < 50, "recovery never ends");
            }
            assert_eq!(project.journal_count(), 0);
            let tree = project.tree();
            outcomes.push(whole.iter().position(|it| *it == tree).unwrap_or_else(|| panic!("{body}: {tree:#?}")));
        }
        outcomes.dedup();
        assert_eq!(outcomes, [0, 1], "{body}");
    }
}

#[test]
fn an_error_at_any_step_is_undone_or_said_to_have_come_too_late() {
    for (body, lacks_exchange) in cases() {
        let [before, after] = before_and_after(body);
        for step in 0..crashed(body, lacks_exchange).count() {
            let project = project();
            match apply(&project, body, disk_with(step, lacks_exchange, || Err(io::ErrorKind::StorageFull.into()))) {
                Err(PatchError::Io { .. }) => {
                    assert_eq!((project.tree(), project.journal_count()), (before.clone(), 0))
                }
                Err(PatchError::NotSynced(_)) => {
                    assert!(body != EVERYTHING && recover(&project.journals).is_empty());
                    assert!([&before, &after].contains(&&project.tree()));
                }
                outcome => {
                    outcome.unwrap();
                    assert!(recover(&project.journals).is_empty());
                    assert_eq!(project.tree(), after);
                }
            }
        }
    }
}

#[test]
fn recovery_keeps_what_the_user_did_since() {
    let mut reports = Vec::new();
    for project in crashed(EVERYTHING, false).chain(crashed(EVERYTHING, true)) {
        let mine = ["a", "c", "sub/b", "new/deep/mine"];
        for name in mine {
            project.write(name, "mine");
        }
        reports.extend(recover(&project.journals));
        assert_eq!(mine.map(|name| project.read(name)), ["mine"; 4]);
        assert!(project.tree().keys().all(|path| !path.to_str().unwrap().contains(".rookery")));
        assert_eq!(project.journal_count(), 0);
    }
    assert!(reports.iter().any(|report| report.contains("project/a was changed again")), "{reports:?}");

    for project in crashed(UPDATE, false) {
        fs::remove_file(project.path("a")).unwrap();
        recover(&project.journals);
        assert!(!project.path("a").exists());
    }
}

#[test]
fn a_write_by_someone_else_at_any_step_is_never_lost() {
    for (body, name, lacks_exchange) in [(UPDATE, "a", false), (UPDATE, "a", true), (EVERYTHING, "c", false)] {
        let mut refusals = 0;
        for step in 0..crashed(body, lacks_exchange).count() {
            let project = project();
            let path = project.path(name);
            let outcome = apply(&project, body, disk_with(step, lacks_exchange, move || fs::write(&path, "theirs")));
            refusals += usize::from(matches!(outcome, Err(PatchError::Changed { .. })));
            assert_eq!(project.read(name), "theirs", "step {step}: {outcome:?}");
            assert!(project.tree().keys().all(|path| !path.to_str().unwrap().contains(".rookery")));
        }
        assert!(refusals > 1);
    }
}

/// The journal's removal is not synced, so a power cut can bring it back.
#[test]
fn a_journal_that_comes_back_undoes_nothing() {
    for body in PATCHES {
        let project = crashed(body, false).last().unwrap();
        let journal = fs::read_dir(&project.journals).unwrap().next().unwrap().unwrap().path();
        let saved = fs::read(&journal).unwrap();
        recover(&project.journals);
        fs::write(journal, saved).unwrap();
        assert!(recover(&project.journals).is_empty());
        assert_eq!(project.tree(), before_and_after(body)[1]);
    }
}

#[test]
fn a_torn_journal_goes_and_a_foreign_one_stays() {
    let project = project();
    assert!(recover(&project.journals).is_empty());
    fs::create_dir_all(&project.journals).unwrap();
    for (name, content) in [("empty", ""), ("cut", r#"{"files":[{"pa"#), ("zeros", "\0\0"), ("foreign", r#"{"v":2}"#)] {
        fs::write(project.journals.join(format!("{name}.journal")), content).unwrap();
    }
    let reports = recover(&project.journals);
    assert!(matches!(&reports[..], [report] if report.contains("foreign.journal")), "{reports:?}");
    assert_eq!(project.journal_count(), 1);
}
