//! The turn's diff, as git reads it.

use std::{fs, process::Command, time::Instant};

use proptest::prelude::*;

use super::{Project, seeded};
use crate::patch::{limits::MAX_TURN_DIFF_BYTES, unified};

fn git_apply(project: &Project, diff: impl AsRef<[u8]>) {
    let file = project.root.with_file_name("turn.diff");
    fs::write(&file, &diff).unwrap();
    let mut git = Command::new("git");
    git.env("GIT_CONFIG_GLOBAL", "/dev/null").env("GIT_CONFIG_NOSYSTEM", "1");
    git.env("GIT_CEILING_DIRECTORIES", project.root.parent().unwrap()).env_remove("GIT_DIR");
    let output = git.arg("apply").arg(file).current_dir(&project.root).output().unwrap();
    let [complaint, diff] = [&output.stderr[..], diff.as_ref()].map(String::from_utf8_lossy);
    assert!(output.status.success(), "{complaint}\n{diff}");
}

#[test]
fn git_applies_the_net_change_of_a_turn() {
    let start = || {
        let project = Project::with(&[
            ("crlf", "\u{feff}a\r\nb\r\nc"),
            ("run.sh", "1\n2\n"),
            ("same", "s\n"),
            ("plain", "p\n"),
            ("tool", "t\n"),
            ("empty", ""),
            ("a b", "x\n"),
        ]);
        project.write("latin", b"\xe9\n1\n2\n3\n4\n");
        project.set_mode("run.sh", 0o755);
        project.set_mode("tool", 0o755);
        project.link("link", "same");
        project
    };
    let mut project = start();
    let patches = [
        "*** Update File: crlf\n-c\n+3\n*** Update File: latin\n-4\n+four\n*** Delete File: empty",
        "*** Update File: run.sh\n*** Move to: step\n-1\n+one\n*** Update File: same\n-s\n+t",
        "*** Update File: step\n*** Move to: bin/run.sh\n*** Update File: same\n-t\n+s",
        "*** Update File: a b\n*** Move to: c d\n*** Add File: q\"\\é\tx\n+q\n*** Add File: new empty",
        "*** Add File: brief\n+x\n*** Delete File: link\n*** Add File: link\n+now a file\n*** Add File: e f\n+x",
        "*** Delete File: brief\n*** Delete File: plain\n*** Update File: tool\n*** Move to: plain",
    ];
    for body in patches {
        project.patch(body).unwrap();
        let copy = start();
        git_apply(&copy, project.diff.render(&project.root));
        assert_eq!(copy.tree(), project.tree(), "{body}");
    }
    let diff = project.diff.render(&project.root);
    assert!(diff.contains("rename from run.sh\nrename to bin/run.sh\n"), "{diff}");
    assert!(["a/same", "brief", "step"].iter().all(|name| !diff.contains(name)), "{diff}");
}

#[test]
fn what_a_diff_cannot_hold_is_named_instead() {
    let mut project = Project::with(&[("big", &("x".repeat(MAX_TURN_DIFF_BYTES / 2) + "\n"))]);
    project.write("latin", b"\xe9\n");
    let body = "*** Update File: big\n+y\n*** Delete File: latin\n*** Add File: ../out\n+o\n*** Add File: a\n+a";
    project.patch(body).unwrap();
    let alias = project.root.with_file_name("alias");
    std::os::unix::fs::symlink(&project.root, &alias).unwrap();
    let diff = project.diff.render(&alias);
    assert_eq!(diff.lines().take_while(|line| line.starts_with("# Not shown")).count(), 3, "{diff}");
    let copy = Project::with(&[]);
    git_apply(&copy, diff);
    assert_eq!(copy.tree(), Project::with(&[("a", "a\n")]).tree());
}

#[test]
fn a_patch_costs_the_comparison_of_its_own_files_only() {
    let mut project = Project::with(&[("moved", "1\n")]);
    let adds = (0..20).map(|number| format!("*** Add File: {number}\n+1"));
    let others = ["*** Update File: 3\n-1\n+2", "*** Update File: moved\n*** Move to: there", "*** Delete File: there"];
    for (count, body) in (1..).zip(adds.chain(others.map(String::from))) {
        project.patch(&body).unwrap();
        project.diff.render(&project.root);
        assert_eq!(project.diff.files_compared, count, "{body}");
    }
    let copy = Project::with(&[("moved", "1\n")]);
    git_apply(&copy, project.diff.render(&project.root));
    assert_eq!(copy.tree(), project.tree());
    assert!(project.diff.render(project.root.parent().unwrap()).contains("+++ b/project/3\n"));
}

fn operation() -> impl Strategy<Value = String> {
    let name = || prop::sample::select(&["crlf", "run.sh", "link", "a b", "a b/c", "empty", "new"][..]);
    prop_oneof![
        (name(), "(\\+[12]?\n){0,2}").prop_map(|(name, lines)| format!("*** Add File: {name}\n{lines}")),
        name().prop_map(|name| format!("*** Delete File: {name}")),
        (name(), "-1|\\+3|-2\n\\+1").prop_map(|(name, hunk)| format!("*** Update File: {name}\n{hunk}")),
        (name(), name()).prop_map(|(from, to)| format!("*** Update File: {from}\n*** Move to: {to}")),
    ]
}

proptest! {
    #![proptest_config(seeded(64))]

    #[test]
    fn any_turn_applies_each_patch_whole_and_git_repeats_it(
        patches in prop::collection::vec(prop::collection::vec(operation(), 1..3), 1..12),
    ) {
        let start = || {
            let project = Project::with(&[("crlf", "1\r\n2"), ("run.sh", "1\n2\n"), ("a b", "2\n"), ("empty", "")]);
            project.set_mode("run.sh", 0o755);
            project.link("link", "crlf");
            project
        };
        let (mut project, copy) = (start(), start());
        for operations in patches {
            let before = project.tree();
            if project.patch(&operations.join("\n")).is_err() {
                prop_assert_eq!(project.tree(), before);
            }
            project.diff.render(&project.root);
        }
        let diff = project.diff.render(&project.root);
        if !diff.is_empty() {
            git_apply(&copy, &diff);
        }
        // Git knows no empty folders.
        let files = |project: &Project| project.tree().into_iter().filter(|(_, it)| it != "folder").collect::<Vec<_>>();
        prop_assert_eq!(files(&copy), files(&project), "{}", diff);
    }

    #[test]
    fn git_applies_any_hunks_even_past_the_deadline(
        old in "([ab]\r?\n|c\n|c\n){0,30}d?",
        new in "([ab]\r?\n|c\n|c\n){0,30}d?",
        seconds in prop::sample::select(&[0, 60][..]),
    ) {
        prop_assume!(old != new);
        let deadline = Instant::now() + std::time::Duration::from_secs(seconds);
        let project = Project::with(&[("f", &old)]);
        git_apply(&project, [b"--- a/f\n+++ b/f\n", &unified::hunks(old.as_bytes(), new.as_bytes(), deadline)[..]].concat());
        prop_assert_eq!(project.read("f"), new);
    }
}
