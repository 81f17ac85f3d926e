//! Isolated folders.

use std::path::PathBuf;

use rookery_domain::ThreadId;

use super::{Project, obey_modes, sh, tree, workspaces};
use crate::workspace::WorkspaceError;

const LOOK: &str =
    "exec 2>&1; git status --porcelain --branch; git diff; git diff --cached; git log --format='%H%d' || true";

#[test]
fn git_shows_the_parents_head_and_changes() {
    let states = [
        "git tag v1; git pack-refs --all; git commit -qam second; echo 3 > a; git add a; echo 4 > a; touch new",
        "git checkout -q --detach; git gc -q",
        "rm -rf .git; git init -q; git add a; echo 3 > a",
        "mv ../project ../main; cd ../main; git worktree add -q -b side ../project; cd ../project; echo 3 > a",
        "git commit -qam second; cd ..; mv project full; git clone -q --depth 1 file://$PWD/full project",
        "cd ..; mv project full; git clone -q --shared full project",
    ];
    for state in states {
        let project = Project::repository("echo 1 > a");
        project.sh(&format!("echo 2 > a; {state}"));
        project.sh("git branch --unset-upstream 2>&1 || true");
        let folder = project.fork(&project.checkpoint());
        assert_eq!(sh(folder.path(), LOOK), project.sh(LOOK), "{state}");
    }
}

#[test]
fn git_takes_a_filtered_file_for_unchanged_until_it_changes() {
    let project = Project::repository(
        "git config filter.upper.clean 'tr a-z A-Z'; echo 'a filter=upper' > .gitattributes
         echo x | tee a b; touch -d 2020-01-01 a b; sleep 0.03",
    );
    let from = project.checkpoint();
    assert_eq!(sh(project.fork(&from).path(), "git status --porcelain"), "");
    assert_eq!(sh(project.fork(&from).path(), "echo y > a; git status --porcelain"), " M a\n");
    project.sh("echo y > b; touch -d 2021-01-01 b; git commit -qm second b");
    assert_eq!(sh(project.fork(&from).path(), "git status --porcelain"), " M b\n");
}

#[test]
fn git_outlives_the_origins_objects() {
    let project = Project::repository("echo 1 > a");
    project.sh("git gc -q; echo 2 > a; git commit -qam second");
    let folder = project.fork(&project.checkpoint());
    project.sh("rm -rf .git");
    assert_eq!(
        sh(folder.path(), "exec 2>&1; git status -s; git log --format=%s; git show HEAD~:a"),
        "second\nfirst\n1\n"
    );
    assert_eq!(sh(folder.path(), "find . -type f -links +1"), "");
    folder.remove().unwrap();
    assert_eq!(project.sh("ls ../home/rookery/worktrees"), "");
}

#[test]
fn an_absolute_symlink_into_the_origin_is_turned_or_noted() {
    let project =
        Project::plain("echo deps > .gitignore; mkdir deps; echo 1 > a; ln -s $PWD/a deps/a; ln -s $PWD/a link");
    let folder = project.workspaces.folder(ThreadId::generate());
    let notes = folder.create(&project.checkpoint(), &["deps".into()]).unwrap();
    assert_eq!(notes, ["link is an absolute symlink, so it still leads to the original's files"]);
    assert_eq!(sh(folder.path(), "echo 2 > a; cat deps/a link"), "2\n1\n");
}

#[test]
fn a_read_only_folder_stops_a_merge_only_in_the_users_files() {
    obey_modes();
    let project = Project::plain("touch a");
    let (folder, script) = (project.fork(&project.checkpoint()), "mkdir -p y/z; touch y/z/f; chmod 555 y/z y");
    let litter = project.work(&folder, script).reversed();
    project.workspaces.plan_merge(folder.path(), &[litter]).unwrap().apply().unwrap();
    assert_eq!(tree(folder.path()), project.tree());
    assert!(matches!(project.revert(&[project.turn(script)]), Err(WorkspaceError::Io { .. })));
    project.sh("chmod -R u+w y");
}

#[test]
fn a_folder_has_the_files_of_its_checkpoint_and_set_up_is_not_work() {
    let mut project = Project::plain("echo 1 > a; mkdir cwd");
    let from = project.turn("echo 2 > a; touch later").before;
    let folder = project.workspaces.folder(ThreadId::generate());
    for _ in 0..2 {
        folder.create(&from, &[]).unwrap();
        assert_eq!(sh(folder.path(), "ls -A; cat a; touch generated"), "a\ncwd\n1\n");
        assert!(!folder.is_ready() && !folder.has_unmerged_work().unwrap());
        assert!(matches!(folder.base(), Err(WorkspaceError::NotReady(_))));
    }
    folder.finish(None).unwrap();
    project.restart();
    let folder = project.workspaces.folder_at(&folder.path().join("cwd")).unwrap();
    assert!(folder.is_ready() && !folder.has_unmerged_work().unwrap());
    assert_eq!((folder.origin().unwrap(), folder.merged().unwrap()), (project.root.clone(), folder.base().unwrap()));

    let work = project.work(&folder, "echo 1 > b");
    folder.create(&from, &[]).and_then(|_| folder.finish(None)).unwrap();
    assert!(folder.has_unmerged_work().unwrap());
    folder.set_merged(&work.after).unwrap();
    assert_eq!((folder.has_unmerged_work().unwrap(), folder.base().unwrap()), (false, work.before.clone()));
    project.merge(&[work]).unwrap();
    assert_eq!(project.sh("ls"), "a\nb\ncwd\nlater\n");
}

#[test]
fn a_folder_of_a_folder_outlives_it() {
    let project = Project::repository("echo 1 > a");
    let outer = project.fork(&project.checkpoint());
    let first = project.work(&outer, "echo 2 > a");
    let inner = project.fork(&first.after);
    assert_eq!(inner.origin().unwrap(), outer.path());
    outer.remove().unwrap();
    assert_eq!(sh(inner.path(), "exec 2>&1; git status --porcelain; git log --format=%s"), " M a\nfirst\n");
    project.merge(&[first, project.work(&inner, "echo 3 > a")]).unwrap();
    assert_eq!(project.read("a"), "3\n");
}

#[test]
fn a_large_folder_notices_an_edit_made_at_once() {
    let project = Project::plain("mkdir a b; seq -f a/%g 500 | xargs touch; seq -f b/%g 500 | xargs touch; echo 1 > x");
    let from = project.checkpoint();
    let folder = project.workspaces.folder(ThreadId::generate());
    folder.create(&from, &[]).unwrap();
    std::fs::write(folder.path().join("x"), "2\n").unwrap();
    assert_ne!(project.workspaces.checkpoint(folder.path(), None).unwrap().id, from.id);
    std::fs::write(folder.path().join("x"), "1\n").unwrap();
    assert_eq!(project.workspaces.checkpoint(folder.path(), None).unwrap().id, from.id);
    assert_eq!(tree(folder.path()), project.tree());
}

#[test]
fn ignored_paths_are_copied_on_request_and_else_named() {
    let project = Project::repository("printf 'deps\\n.env\\ntarget\\n*.log\\n' > .gitignore; ln -s .. up");
    project.sh(
        "mkdir -p deps/bin target .venv; echo 1 > deps/bin/run; chmod 750 deps/bin/run; ln -s bin/run deps/link
         touch -d 2020-01-01 deps/bin/run; touch .env a.log target/x .venv/python ../secret; echo '*' > .venv/.gitignore",
    );
    let (from, folder) = (project.checkpoint(), project.workspaces.folder(ThreadId::generate()));
    for path in ["../secret", "/etc", ".", ".git/config"] {
        assert!(matches!(folder.create(&from, &[path.into()]), Err(WorkspaceError::NotCopyable { .. })), "{path}");
    }
    let notes = folder.create(&from, &["./deps/", ".env", "absent", "up/secret"].map(PathBuf::from)).unwrap();
    let missing = ["absent", "up/secret"];
    assert_eq!(
        notes,
        missing.map(|it| format!("{it} was not copied: it is missing from the project, or behind a symlink"))
    );
    assert_eq!(tree(&folder.path().join("deps")), tree(&project.root.join("deps")));
    assert_eq!(sh(folder.path(), "date -r deps/bin/run +%Y; echo 2 > deps/bin/run"), "2020\n");
    assert_eq!(project.read("deps/bin/run"), "1\n");
    assert_eq!(folder.missing_ignored(), [".venv", "target", "a.log"].map(PathBuf::from));
}

#[test]
fn claims_last_until_the_folder_is_removed() {
    obey_modes();
    let mut project = Project::plain("touch a");
    let (name, user) = (ThreadId::generate(), ThreadId::generate());
    project.workspaces.folder(name).claim(user).unwrap();
    project.restart();
    let [folder] = &project.workspaces.folders().unwrap()[..] else { panic!() };
    folder.create(&project.checkpoint(), &[]).and_then(|_| folder.finish(None)).unwrap();
    folder.claim(user).unwrap();
    assert_eq!((folder.name(), folder.users().unwrap()), (name, vec![user]));

    let root = project.root.display();
    sh(folder.path(), &format!("ln -s {root} out; mkdir -p x/y/z; touch x/y/z/f; chmod 0 x/y/z x/y; chmod 555 x ."));
    for _ in 0..2 {
        folder.remove().unwrap();
    }
    assert!(!folder.path().exists() && !folder.is_ready() && project.root.join("a").exists());
    assert!(folder.users().unwrap().is_empty() && project.workspaces.folders().unwrap().is_empty());
}

#[test]
fn a_home_behind_a_symlink_works() {
    let mut project = Project::plain("touch a; mkdir ../real; ln -s real ../home");
    project.workspaces = workspaces(&project.home);
    let folder = project.fork(&project.checkpoint());
    let real = project.workspaces.root_of(folder.path()).unwrap();
    assert_eq!(project.workspaces.folder_at(&real).unwrap().name(), folder.name());
    assert_eq!(folder.base().unwrap(), project.workspaces.checkpoint(folder.path(), None).unwrap());
    assert!(project.workspaces.folder_at(&project.root).is_none());
}
