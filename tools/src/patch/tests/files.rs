//! Whole patches against real files.

use std::{
    ffi::OsStr,
    fs,
    os::unix::{ffi::OsStrExt, fs::PermissionsExt},
    process::Command,
    thread,
};

use rookery_domain::ChangeKind;

use super::Project;
use crate::patch::{PatchError, Refusal, TurnDiff, limits::MAX_FILE_BYTES};

#[test]
fn adds_updates_moves_and_deletes() {
    let mut project = Project::with(&[("a", "one\ntwo\n"), ("gone", "bye\n"), ("over", "old\n")]);
    project.set_mode("a", 0o751);
    let body = "*** Update File: a\n*** Move to: sub/b\n-two\n+2\n*** Delete File: gone\n\
                *** Add File: new\n+hi\n*** Add File: over\n+fresh";
    let (before, plan) = (project.tree(), project.plan(body).unwrap());
    assert_eq!(project.tree(), before);
    assert_eq!(plan.targets(), ["a", "gone", "new", "over", "sub/b", "sub"].map(|name| project.path(name)));
    let changes: Vec<_> = plan.changes().into_iter().map(|it| (it.path, it.kind, it.diff.to_string())).collect();
    let expected = [
        ("gone", ChangeKind::Delete, "bye\n"),
        ("new", ChangeKind::Add, "hi\n"),
        ("over", ChangeKind::Update { move_to: None }, "@@ -1 +1 @@\n-old\n+fresh\n"),
        ("a", ChangeKind::Update { move_to: Some(project.path("sub/b")) }, "@@ -1,2 +1,2 @@\n one\n-two\n+2\n"),
    ];
    assert_eq!(changes, expected.map(|(name, kind, diff)| (project.path(name), kind, diff.to_owned())));

    project.patch(body).unwrap();
    let expected = Project::with(&[("sub/b", "one\n2\n"), ("new", "hi\n"), ("over", "fresh\n")]);
    expected.set_mode("sub/b", 0o751);
    assert_eq!((project.tree(), project.journal_count()), (expected.tree(), 0));
    let mode = |path: std::path::PathBuf| path.metadata().unwrap().permissions().mode() & 0o777;
    assert_eq!((mode(project.path("sub/b")), mode(project.journals.clone())), (0o751, 0o700));
}

#[test]
fn operations_on_one_file_compose() {
    type Files<'a> = &'a [(&'a str, &'a str)];
    let cases: [(&str, Files); 6] = [
        ("*** Update File: a\n-1\n+x\n*** Update File: ./s/../a\n-x\n+y", &[("a", "y\n"), ("b", "2\n")]),
        ("*** Add File: s/c\n+x\n*** Delete File: s/c", &[("a", "1\n"), ("b", "2\n")]),
        ("*** Delete File: a\n*** Add File: a\n+x", &[("a", "x\n"), ("b", "2\n")]),
        ("*** Delete File: b\n*** Update File: a\n*** Move to: b", &[("b", "1\n")]),
        ("*** Update File: a\n*** Move to: a\n-1\n+x", &[("a", "x\n"), ("b", "2\n")]),
        (
            "*** Update File: a\n*** Move to: t\n*** Update File: b\n*** Move to: a\n*** Update File: t\n*** Move to: b",
            &[("a", "2\n"), ("b", "1\n")],
        ),
    ];
    for (body, expected) in cases {
        let mut project = Project::with(&[("a", "1\n"), ("b", "2\n")]);
        project.patch(body).unwrap();
        assert_eq!(project.tree(), Project::with(expected).tree(), "{body}");
    }
}

#[test]
fn refuses_what_it_cannot_do_safely() {
    let project = Project::with(&[("a", "1\n"), ("b", "2\n"), ("folder/c", ""), ("locked", "1\n")]);
    project.set_mode("locked", 0o444);
    project.link("link", "a");
    project.link("loop", "loop");
    project.link("odd", OsStr::from_bytes(b"\xff"));
    fs::File::create(project.path("huge")).unwrap().set_len(MAX_FILE_BYTES as u64 + 1).unwrap();
    assert!(Command::new("mkfifo").arg(project.path("fifo")).status().unwrap().success());
    let cases = [
        ("*** Update File: nope\n+x", Refusal::Missing),
        ("*** Delete File: a\n*** Delete File: a", Refusal::Missing),
        ("*** Delete File: folder", Refusal::Folder),
        ("*** Add File: .\n+x", Refusal::Folder),
        ("*** Add File: fifo\n+x", Refusal::Special),
        ("*** Update File: huge\n+x", Refusal::Oversized),
        ("*** Update File: locked\n-1", Refusal::ReadOnly),
        ("*** Add File: locked\n+x", Refusal::ReadOnly),
        ("*** Update File: a\n*** Move to: b", Refusal::Occupied),
        ("*** Update File: link\n*** Move to: c", Refusal::MovesSymlink),
        ("*** Add File: a/under\n+x", Refusal::FileAsFolder),
        ("*** Add File: n\n+x\n*** Add File: n/under\n+x", Refusal::FileAsFolder),
        ("*** Add File: n/under\n+x\n*** Add File: n\n+x", Refusal::FileAsFolder),
        ("*** Add File: loop\n+x", Refusal::SymlinkLoop),
        ("*** Add File: odd\n+x", Refusal::NotUnicode),
    ];
    for (body, expected) in cases {
        let outcome = project.plan(body);
        assert!(
            matches!(outcome, Err(PatchError::Refused { reason, .. }) if reason == expected),
            "{body}: {outcome:?}"
        );
    }
}

#[test]
fn a_name_that_the_file_system_refuses_leaves_nothing_behind() {
    for name in [format!("new/{}", "n".repeat(300)), format!("new/{}/file", "n".repeat(300))] {
        let mut project = Project::with(&[]);
        let outcome = project.patch(&format!("*** Add File: a\n+x\n*** Add File: {name}\n+x"));
        assert!(matches!(outcome, Err(PatchError::Io { .. })), "{outcome:?}");
        assert_eq!((project.tree().len(), project.journal_count()), (0, 0));
    }
}

#[test]
fn targets_are_where_the_writes_would_land() {
    let project = Project::with(&[("deep/er/a", "")]);
    let outside = project.root.with_file_name("outside");
    project.link("dangling", &outside);
    project.link("down", "deep/er");
    let cases = [
        ("*** Add File: dangling\n+x", outside.clone()),
        ("*** Add File: missing/../../outside\n+x", outside),
        ("*** Add File: down/../b\n+x", project.path("deep/b")),
        ("*** Delete File: down/a", project.path("deep/er/a")),
        ("*** Delete File: dangling", project.path("dangling")),
        ("*** Delete File: dangling\n*** Add File: dangling\n+x", project.path("dangling")),
    ];
    for (body, expected) in cases {
        assert_eq!(project.plan(body).unwrap().targets(), [expected], "{body}");
    }
}

#[test]
fn a_symlink_leads_to_its_target_and_a_hard_link_does_not() {
    let mut project = Project::with(&[("real", "1\n")]);
    project.link("link", "real");
    fs::hard_link(project.path("real"), project.path("twin")).unwrap();
    project.patch("*** Update File: link\n-1\n+2").unwrap();
    assert!(project.path("link").is_symlink());
    project.patch("*** Delete File: link").unwrap();
    assert_eq!(project.tree(), Project::with(&[("real", "2\n"), ("twin", "1\n")]).tree());
}

#[test]
fn a_symlink_swapped_in_after_planning_redirects_nothing() {
    let cases = [
        ("*** Update File: sub/a\n-1\n+2", "sub", ""),
        ("*** Update File: sub/a\n-1\n+2", "sub/a", "a"),
        ("*** Delete File: sub/a", "sub", ""),
        ("*** Add File: sub/new\n+x", "sub", ""),
        ("*** Add File: sub/new\n+x", "sub/new", "new"),
        ("*** Add File: sub/made/new\n+x", "sub/made", ""),
    ];
    for (body, swapped, target) in cases {
        let (project, outside) = (Project::with(&[("sub/a", "1\n")]), Project::with(&[("a", "1\n")]));
        let plan = project.plan(body).unwrap();
        if project.path(swapped).exists() {
            fs::rename(project.path(swapped), project.path("aside")).unwrap();
        }
        project.link(swapped, outside.path(target));
        let before = (project.tree(), outside.tree());
        assert!(plan.apply(&project.journals, &mut TurnDiff::default()).is_err(), "{body}");
        assert_eq!((project.tree(), outside.tree()), before, "{body}");
    }
}

#[test]
fn agents_that_patch_one_file_at_once_lose_no_update() {
    let project = Project::with(&[("log", "")]);
    let append = |line: String| loop {
        let plan = project.plan(&format!("*** Update File: log\n+{line}")).unwrap();
        match plan.apply(&project.journals, &mut TurnDiff::default()) {
            Err(PatchError::Changed { .. }) => {}
            outcome => return outcome.unwrap(),
        }
    };
    thread::scope(|scope| {
        for agent in 0..4 {
            scope.spawn(move || (0..5).for_each(|round| append(format!("{agent}{round}"))));
        }
    });
    assert_eq!((project.read("log").lines().count(), project.tree().len()), (20, 1));
}
