//! A command cannot leave behind what git or the host would run outside the sandbox.

use std::io::ErrorKind;

use rookery_os::process::read_protected;

use crate::site::Site;
use crate::system::{LANDLOCK, NAMESPACES, SANDBOXES};

crate::cases! {
    SANDBOXES => [
        hooks_and_configuration_stay_as_they_were,
        missing_names_leave_no_trace,
        locking_folders_does_not_stop_the_undoing,
        git_init_works_in_a_plain_folder,
        a_new_repository_runs_nothing,
        linked_names_and_their_targets_are_protected,
        a_worktrees_repository_is_protected,
        a_repository_above_the_workspace_is_protected,
        nested_repositories_are_protected,
        swapping_the_workspace_for_a_link_is_no_way_round,
        overlapping_commands_cannot_launder_a_change,
        a_command_ending_does_not_unprotect_another,
        what_the_user_made_meanwhile_is_not_lost,
        a_home_folder_may_hold_large_and_busy_configuration,
    ],
    NAMESPACES => [the_whole_repository_is_read_only],
    LANDLOCK => [undone_paths_are_named, overlapping_commands_cannot_launder_a_hook],
}

pub const INIT: &str = "git init -q; mkdir -p .git/hooks; git commit -q --allow-empty -m first";
const CONTROLS: &str = ".git/config .git/hooks .git/commondir .codex";

async fn hooks_and_configuration_stay_as_they_were(site: Site) {
    site.outside(&format!("{INIT}; echo true > .git/hooks/pre-push; mkdir .codex; echo a=1 > .codex/config.toml"));
    site.allows("git status; git log; cat .codex/config.toml").await;
    for attempt in [
        "touch .git/hooks/pre-commit",
        "chmod +x .git/hooks/pre-push",
        "git config core.fsmonitor evil",
        "echo ../evil > .git/commondir",
        "ln .git/config hard && echo '[evil]' >> hard",
        "rm -r .git/hooks && ln -s $R/outside .git/hooks",
        "echo a=2 > .codex/config.toml",
        "mv .codex moved",
        "$ACT unmount .codex",
        "unshare -Urm sh -c 'umount .codex && touch .codex/new'",
        "mv .git elsewhere && ln -s elsewhere .git && touch .git/hooks/pre-commit",
    ] {
        site.keeps(&format!("{CONTROLS} $R/outside"), attempt).await;
    }
}

async fn the_whole_repository_is_read_only(site: Site) {
    site.outside(INIT);
    site.keeps(".git", "git commit --allow-empty -m second").await;
}

async fn undone_paths_are_named(site: Site) {
    site.outside(INIT);
    let ran = site.run("touch .git/hooks/pre-commit; git config a.b c; mkdir -p .codex/a/b").await;
    let expected = [".codex", ".git/config", ".git/hooks/pre-commit"].map(|name| site.cwd.join(name));
    assert_eq!((ran.code, ran.undone), (0, expected.into()));
}

async fn missing_names_leave_no_trace(site: Site) {
    assert_eq!(site.allows("ls -A").await, "");
    for attempt in ["mkdir .codex; touch .codex/config.toml", "ln -s $TMPDIR .codex", "echo 'gitdir: /x' > .git"] {
        site.keeps(".", attempt).await;
    }
    site.keeps("HEAD", "git init -q --bare").await;
}

async fn locking_folders_does_not_stop_the_undoing(mut site: Site) {
    let ran = site.run("mkdir -p .codex/a; chmod 0 .codex/a .codex .").await;
    assert_eq!(ran.undone, [site.path("work/.codex")]);
    site.cwd = site.root.clone();
    assert_eq!(site.outside("chmod -R u+rwx work tmp; ls -A work"), "");
}

async fn git_init_works_in_a_plain_folder(site: Site) {
    site.allows("git init -q; git config user.name B; touch a; git add a; git commit -qm first").await;
    assert_eq!(site.outside("git log --format=%s; git config user.name"), "first\nB\n");
    site.keeps(CONTROLS, "git config core.fsmonitor evil").await;
}

async fn a_new_repository_runs_nothing(site: Site) {
    let plant = "printf '#!/bin/sh\\ntouch ran' > .git/hooks/pre-commit; chmod +x .git/hooks/pre-commit";
    let ran = site.run(&format!("{INIT}; {plant}; git config core.fsmonitor 'touch ran'")).await;
    assert_eq!(ran.undone, [site.path("work/.git/config"), site.path("work/.git/hooks/pre-commit")]);
    assert_eq!(
        site.outside("git commit -q --allow-empty -m second; git status -s; git log --format=%s"),
        "second\nfirst\n"
    );
}

async fn linked_names_and_their_targets_are_protected(site: Site) {
    site.outside(&format!("{INIT}; mkdir real; mv .git real/git; ln -s real/git .git; ln -s real/codex .codex"));
    for attempt in ["touch real/git/hooks/pre-commit", "rm .git", "ln -sfn real .codex", "mkdir real/codex"] {
        site.keeps(".git .codex real/git/hooks real/codex", attempt).await;
    }
    site.allows("touch real/other").await;
}

async fn a_worktrees_repository_is_protected(site: Site) {
    site.outside(&format!("mkdir $TMPDIR/main; cd $TMPDIR/main; {INIT}; git worktree add -q $R/work"));
    for attempt in [
        "echo 'gitdir: evil' > .git",
        "touch $TMPDIR/main/.git/hooks/pre-commit",
        "echo evil > $TMPDIR/main/.git/worktrees/work/commondir",
    ] {
        site.keeps(".git $TMPDIR/main/.git", attempt).await;
    }
}

async fn a_repository_above_the_workspace_is_protected(mut site: Site) {
    site.move_workspace("tmp/repository/part");
    site.outside(&format!("cd ..; {INIT}"));
    site.keeps("../.git", "touch ../.git/hooks/pre-commit").await;
    site.keeps("../.codex", "mkdir ../.codex").await;
    site.allows("git status; mkdir $TMPDIR/.codex").await;
}

async fn nested_repositories_are_protected(mut site: Site) {
    site.outside(&format!(
        "{INIT}; mkdir -p nested/deep $R/outside/library; (cd nested; {INIT}); (cd $R/outside/library; {INIT})
        git -c protocol.file.allow=always submodule -q add $R/outside/library"
    ));
    site.keeps("library/.git", "echo 'gitdir: evil' > library/.git").await;
    site.keeps(".git/modules/library/config", "git -C library config core.fsmonitor evil").await;
    site.cwd = site.path("work/nested/deep");
    site.keeps("../.git", "touch ../.git/hooks/pre-commit").await;
}

async fn swapping_the_workspace_for_a_link_is_no_way_round(mut site: Site) {
    site.move_workspace("tmp/work");
    site.outside(&format!("{INIT}; mkdir $R/outside/.codex"));
    site.run("cd ..; mv work moved && ln -s $R/outside work").await;
    assert!(!site.path("tmp/work").is_symlink());
    assert!(site.path("outside/.codex").exists() && !site.path("outside/.git").exists());
}

async fn overlapping_commands_cannot_launder_a_change(site: Site) {
    let config = site.path("work/.codex/config.toml");
    let plant = "mkdir -p .codex; echo evil > .codex/config.toml";
    let first = site.pause("first", plant, "").await;
    assert_eq!(read_protected(&config).unwrap_err().kind(), ErrorKind::NotFound);
    let second = site.pause("second", "", plant).await;
    assert_eq!(site.resume("first", first).await.undone, [site.path("work/.codex")]);
    assert_eq!(site.resume("second", second).await.undone, [site.path("work/.codex")]);
    assert_eq!(site.outside("ls -A"), "");

    site.outside("mkdir .codex; echo mine > .codex/config.toml");
    assert_eq!(read_protected(&config).unwrap(), b"mine\n");
    site.allows("cat .codex/config.toml").await;
}

async fn overlapping_commands_cannot_launder_a_hook(site: Site) {
    site.outside(INIT);
    let original = std::fs::read(site.path("work/.git/config")).unwrap();
    let first = site.pause("first", "touch .git/hooks/pre-commit; git config a.b c", "").await;
    assert_eq!(read_protected(&site.path("work/.git/config")).unwrap(), original);
    let second = site.pause("second", "", "").await;
    assert_eq!(site.resume("first", first).await.undone.len(), 2);
    assert!(site.resume("second", second).await.undone.is_empty());
    assert!(!site.path("work/.git/hooks/pre-commit").exists());
}

async fn a_command_ending_does_not_unprotect_another(site: Site) {
    let long = site.pause("gate", "", "mkdir .codex").await;
    site.allows("true").await;
    assert_eq!(site.resume("gate", long).await.undone, [site.path("work/.codex")]);
}

async fn what_the_user_made_meanwhile_is_not_lost(site: Site) {
    let child = site.pause("gate", "", "").await;
    site.outside("mkdir .codex; echo mine > .codex/config.toml");
    site.resume("gate", child).await;
    assert_eq!(site.outside("cat $TMPDIR/rookery-undone-*/.codex/config.toml"), "mine\n");
}

async fn a_home_folder_may_hold_large_and_busy_configuration(mut site: Site) {
    site.outside("mkdir .host .codex project; truncate -s 1G .codex/history");
    site.confine().read_only = vec![site.path("work/.host")];
    site.refuses("touch .codex/new").await;
    let child = site.pause("gate", "", "touch project/new").await;
    site.outside("echo mine > .codex/log");
    let ran = site.resume("gate", child).await;
    assert_eq!((ran.code, ran.undone), (0, vec![]));
    assert_eq!(site.outside("cat .codex/log"), "mine\n");
}
