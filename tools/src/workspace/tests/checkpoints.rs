//! What a checkpoint holds, whatever is on disk.

use std::{
    fs,
    os::unix::net::UnixListener,
    sync::atomic::{AtomicBool, Ordering},
    thread,
    time::{Duration, SystemTime},
};

use rookery_domain::FileSpan;

use super::{ODD_FILES, Project, obey_modes, tree, workspaces};
use crate::workspace::{
    WorkspaceError,
    limits::{MAX_CACHED_ROOTS, MAX_DEPTH, MAX_ENTRIES, MAX_TOTAL_BYTES},
};

/// Longer than a tick of the file system's clock, and than the time for which a status is distrusted.
fn let_time_pass() {
    thread::sleep(Duration::from_millis(30));
}

#[test]
fn every_kind_of_file_comes_back_exactly() {
    let project = Project::plain(ODD_FILES);
    assert_eq!(tree(project.fork(&project.checkpoint()).path()), project.tree());
}

#[test]
fn equal_files_give_an_equal_id() {
    let [one, other] = ["echo 1 > a", "echo 1 > a; mkdir empty; git init -q"].map(Project::plain);
    let first = one.checkpoint();
    assert_eq!(first.id, other.checkpoint().id);
    for (change, undo) in [("echo 2 > a", "echo 1 > a"), ("chmod +x a", "chmod -x a"), ("mv a b", "mv b a")] {
        assert_ne!(one.turn(change).after, first);
        assert_eq!(one.turn(undo).after, first);
    }
}

#[test]
fn an_edit_that_keeps_size_and_time_is_seen() {
    let project = Project::plain("echo 0 > a; touch -d 2020-01-01 a");
    let_time_pass();
    let span = project.turn("echo 1 > a; touch -d 2020-01-01 a");
    assert_ne!(span.before, span.after);

    let mut last = span.after;
    for round in 0..50 {
        fs::write(project.root.join("a"), format!("{round:02}")).unwrap();
        let next = project.checkpoint();
        assert_ne!(next, last);
        last = next;
    }
}

#[test]
fn settled_files_that_change_or_go_are_seen_after_a_restart() {
    let mut project = Project::plain("mkdir -p d/e; for n in $(seq 70); do echo $n > d/$n; done; echo 1 > d/e/f");
    let_time_pass();
    let before = project.checkpoint();
    assert_eq!(project.sh("ls ../home/rookery/checkpoints/roots | grep -c known"), "1\n");
    project.restart();
    assert_eq!(project.checkpoint(), before);
    project.restart();
    project.sh("echo 9 > d/1; rm d/e/f");
    let span = FileSpan { before, after: project.checkpoint() };
    let changed: Vec<_> = project.workspaces.stat(&[span]).unwrap().into_iter().map(|stat| stat.path).collect();
    assert_eq!(changed, ["d/1", "d/e/f"].map(std::path::PathBuf::from));
}

#[test]
fn special_unreadable_and_too_deep_files_are_left_out() {
    obey_modes();
    let deep = "d/".repeat(MAX_DEPTH + 1);
    let project = Project::plain(&format!(
        "echo 1 > a; mkfifo pipe .gitignore; mkdir -p shut blind {deep}; touch locked shut/x blind/x {deep}x"
    ));
    let _socket = UnixListener::bind(project.root.join("socket")).unwrap();
    project.sh("chmod 0 locked shut; chmod 444 blind");
    let span = project.turn("chmod 755 locked shut blind");
    assert_eq!(project.recorded(&span.before), ["a"]);
    assert_eq!(project.recorded(&span.after), ["a", "blind/x", "locked", "shut/x"]);
    assert!(project.workspaces.plan_merge(&project.root, &[span.reversed()]).unwrap().is_empty());
}

#[test]
fn the_home_is_never_recorded() {
    let mut project = Project::plain("mkdir -p in/home; echo secret > in/home/auth.json; echo 1 > in/a");
    project.workspaces = workspaces(&project.root.join("in/home"));
    assert_eq!(project.recorded(&project.checkpoint()), ["in/a"]);
    let refused = project.workspaces.checkpoint(&project.root.join("in/home"), None);
    assert!(matches!(refused, Err(WorkspaceError::OwnData(_))));

    let folder = project.workspaces.folder(rookery_domain::ThreadId::generate());
    assert_eq!(folder.create(&project.checkpoint(), &["in".into(), "in/home/auth.json".into()]).unwrap().len(), 1);
    folder.finish(None).unwrap();
    assert!(!folder.path().join("in/home").exists());
    let work = project.work(&folder, "mkdir in/home; echo x > in/home/config.toml");
    assert_eq!(super::conflicts(project.merge(&[work])), ["in/home/config.toml"]);
}

#[test]
fn a_folder_that_is_too_large_is_refused_unread_and_remembered() {
    for bulk in [format!("seq {MAX_ENTRIES} | xargs touch"), format!("truncate -s {MAX_TOTAL_BYTES} bulk")] {
        let project = Project::plain(&format!("echo 1 > a; touch .gitignore; mkdir -p big/in; cd big/in; {bulk}"));
        let attempt = |project: &Project| project.workspaces.checkpoint(&project.root, None);
        assert!(matches!(attempt(&project), Err(WorkspaceError::TooLarge(root)) if root == project.root));
        assert_eq!(project.sh("ls ../home/rookery/checkpoints/objects; mv big/in ../aside"), "index\n");
        assert!(matches!(attempt(&project), Err(WorkspaceError::TooLarge(_))));
        project.sh("mv ../aside big/in; echo big > .gitignore");
        assert_eq!(project.recorded(&attempt(&project).unwrap()), [".gitignore", "a"]);
    }
}

#[test]
fn a_root_that_is_gone_is_an_error() {
    let project = Project::plain("");
    let error = project.workspaces.checkpoint(&project.root.join("gone"), None).unwrap_err();
    assert!(error.to_string().contains("project/gone: No such file"), "{error}");
}

#[test]
fn many_threads_each_see_their_own_write_while_files_come_and_go() {
    let project = Project::plain("");
    let is_done = AtomicBool::new(false);
    thread::scope(|scope| {
        scope.spawn(|| {
            let churn = project.root.join("churn");
            while !is_done.load(Ordering::Relaxed) {
                fs::create_dir(&churn).unwrap();
                fs::write(churn.join("x"), "x").unwrap();
                fs::remove_dir_all(&churn).unwrap();
                fs::write(&churn, "x").unwrap();
                fs::remove_file(&churn).unwrap();
                std::os::unix::fs::symlink("..", &churn).unwrap();
                fs::remove_file(&churn).unwrap();
            }
        });
        let project = &project;
        let write_and_look = |writer| {
            scope.spawn(move || {
                for name in (0..5).map(|round| format!("{writer}-{round}")) {
                    fs::write(project.root.join(&name), &name).unwrap();
                    let recorded = project.recorded(&project.checkpoint());
                    assert!(recorded.contains(&name) && recorded.iter().all(|path| !path.contains("project")));
                }
            })
        };
        let writers: Vec<_> = (0..8).map(write_and_look).collect();
        let all_passed = writers.into_iter().filter_map(|writer| writer.join().ok()).count() == 8;
        is_done.store(true, Ordering::Relaxed);
        assert!(all_passed);
    });
    assert_eq!(project.recorded(&project.checkpoint()).len(), 40);
}

#[test]
fn few_roots_stay_in_memory() {
    let project = Project::plain("for n in $(seq 12); do mkdir $n; echo $n > $n/a; done");
    for name in 1..=12 {
        project.workspaces.checkpoint(&project.root.join(name.to_string()), None).unwrap();
    }
    assert_eq!(project.workspaces.0.roots.len(), MAX_CACHED_ROOTS);
}

#[test]
fn after_a_crash_later_changes_are_the_users() {
    let project = Project::plain("mkdir early late; touch early/gone late/gone early/kept; echo 0 > a; echo 0 > b");
    let before = project.checkpoint();
    project.sh("echo agent > a; echo agent > added; rm early/gone");
    let crash = SystemTime::now();
    let_time_pass();
    project.sh("echo user > b; echo user > mine; rm late/gone");
    let after = project.workspaces.checkpoint_until(&before, crash).unwrap();
    assert_eq!(project.recorded(&after), ["a", "added", "b", "early/kept", "late/gone"]);
    project.revert(&[FileSpan { before, after }]).unwrap();
    assert_eq!(project.sh("find . -type f | sort; cat a b"), "./a\n./b\n./early/gone\n./early/kept\n./mine\n0\nuser\n");
}
