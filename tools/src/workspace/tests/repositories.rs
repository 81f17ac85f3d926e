//! Which files count in a git repository, and that the repository is only read.

use proptest::{
    prelude::*,
    sample::select,
    test_runner::{Config, RngSeed},
};
use rookery_domain::Environment;

use super::{Project, sh, tree};

#[test]
fn tracked_and_untracked_files_count_in_every_form_of_index() {
    let forms = [
        ("", "true"),
        ("", "git update-index --index-version 4"),
        ("", "git add -N untracked"),
        ("", "git update-index --split-index"),
        ("--object-format=sha256", "true"),
    ];
    for (format, conversion) in forms {
        let project = Project::plain(&format!(
            "git init -q {format}; mkdir -p out/deep sub; printf '*.log\\nout/\\n' > .gitignore; echo '!kept.log' > sub/.gitignore
             touch untracked a.log forced.log out/x out/deep/forced out/deep/y sub/kept.log sub/b.log local
             echo local >> .git/info/exclude; git add -f forced.log out/deep/forced; {conversion}"
        ));
        let expected = [".gitignore", "forced.log", "out/deep/forced", "sub/.gitignore", "sub/kept.log", "untracked"];
        assert_eq!(project.recorded(&project.checkpoint()), expected, "{format} {conversion}");
        let status = "git status --porcelain 2>&1";
        assert_eq!(sh(project.fork(&project.checkpoint()).path(), status), project.sh(status));
    }
}

#[test]
fn the_global_ignore_file_counts_and_is_remembered() {
    let setups = [
        "mkdir -p .config/git; echo '*.swp' > .config/git/ignore",
        "echo '*.swp' > 'my #list'; printf '[Core] ; note\\n  excludesFile = \"~/my #list\" # note\\n' > .gitconfig",
        "echo '*.swp' > list; git config -f more core.excludesfile '~/list'; git config -f .gitconfig include.path more",
        "echo '*.swp' > list; git config -f more core.excludesfile '~/list'
         git config -f .gitconfig includeIf.gitdir:project/.path more",
    ];
    for setup in setups {
        let mut project = Project::repository("touch a");
        project.sh(&format!("touch a.swp; mkdir ../user; cd ../user; {setup}"));
        assert_eq!(project.recorded(&project.checkpoint()), ["a", "a.swp"]);
        let variables = vec![("HOME".into(), project.scratch.path().join("user").into())];
        let environment = Environment { variables, ..Environment::default() };
        let checkpoint = project.workspaces.checkpoint(&project.root, Some(&environment)).unwrap();
        assert_eq!(project.recorded(&checkpoint), ["a"], "{setup}");
        project.restart();
        assert_eq!(project.checkpoint(), checkpoint);
    }
}

#[test]
fn the_root_is_the_work_tree_or_the_isolated_folder_or_the_cwd() {
    let project = Project::repository("mkdir -p a/b; touch a/b/c");
    project.sh("git worktree add -q ../linked; mkdir -p ../plain/.git ../plain/in; ln -s project/a ../shortcut");
    let base = project.root.parent().unwrap();
    for (cwd, root) in
        [("project/a/b", "project"), ("shortcut", "project"), ("linked/a", "linked"), ("plain/in", "plain/in")]
    {
        assert_eq!(project.workspaces.root_of(&base.join(cwd)).unwrap(), base.join(root));
    }
    let folder = project.fork(&project.checkpoint());
    sh(folder.path(), "git init -q a");
    assert_eq!(project.workspaces.root_of(&folder.path().join("a/b")).unwrap(), folder.path());
}

#[test]
fn a_cwd_that_its_repository_ignores_is_its_own_root() {
    let project = Project::repository("mkdir -p out/deep a/b a/c; echo /out > .gitignore; echo b/ > a/.gitignore");
    for (cwd, root) in [("out", "out"), ("out/deep", "out/deep"), ("a/b", "a/b"), ("a/c", ""), ("", "")] {
        assert_eq!(project.workspaces.root_of(&project.root.join(cwd)).unwrap(), project.root.join(root));
    }
}

#[test]
fn nothing_of_the_repository_runs_or_changes() {
    let project = Project::repository("printf 'a\\r\\n' > a; echo '* filter=spy text' > .gitattributes");
    project.sh(
        "echo stashed >> a; git stash -q; printf 'b\\r\\n' > b; git add b; printf 'c\\r\\n' > a
         spy=\"touch $PWD/../ran\"; git config filter.spy.clean \"$spy\"; git config filter.spy.smudge \"$spy\"
         git config core.fsmonitor \"$spy\"; git config core.autocrlf true
         for hook in post-checkout post-index-change; do echo \"$spy\" > .git/hooks/$hook; chmod +x .git/hooks/$hook; done",
    );
    let git_files = || project.sh("find .git -printf '%p %T@ %s %m\\n'");
    let before = git_files();
    let folder = project.fork(&project.checkpoint());
    assert_eq!(tree(folder.path()), project.tree());
    let work = project.work(&folder, "git status; git diff; printf 'd\\r\\n' > a");
    project.merge(&[work]).unwrap();
    folder.remove().unwrap();
    assert_eq!((project.read("a"), git_files()), ("d\r\n".into(), before));
    assert!(!project.root.with_file_name("ran").exists());
}

#[test]
fn a_checkpoint_outlives_the_repository() {
    let project = Project::repository("echo 1 > a");
    let span = project.turn("rm -rf a .git");
    project.revert(&[span]).unwrap();
    assert_eq!(project.read("a"), "1\n");
}

#[test]
fn submodules_and_nested_repositories_are_plain_files() {
    let project = Project::repository(
        "git init -q ../library; (cd ../library; echo '*.o' > .gitignore; echo 1 > forced.o; git add -f .; git commit -qm one)
         git -c protocol.file.allow=always submodule add -q ../library module
         git -c protocol.file.allow=always submodule add -q ../library unused",
    );
    project.sh("git submodule deinit -q unused; touch module/built.o; git init -q nested; touch nested/n");
    let checkpoint = project.checkpoint();
    assert_eq!(project.recorded(&checkpoint), [".gitmodules", "module/.gitignore", "module/forced.o", "nested/n"]);
    let folder = project.fork(&checkpoint);
    assert_eq!(sh(folder.path(), "git status --porcelain"), "?? nested/\n");
    project.merge(&[project.work(&folder, "echo 2 > module/forced.o")]).unwrap();
    let look = "exec 2>&1; git status --porcelain; git diff; cd module; git diff; git log --format=%s";
    assert_eq!(sh(folder.path(), look), project.sh(look));
    assert_eq!(project.read("module/forced.o"), "2\n");
}

#[test]
fn damaged_git_files_neither_block_nor_fail() {
    for damage in ["mkfifo index", "head -c 40 saved > index", "echo junk > index; rm config; mkfifo config"] {
        let project = Project::repository("echo '*.o' > .gitignore; touch a a.o");
        project.sh(&format!("cd .git; mv index saved; {damage}"));
        let checkpoint = project.checkpoint();
        assert_eq!(project.recorded(&project.fork(&checkpoint).base().unwrap()), [".gitignore", "a"]);
    }
}

const PATTERNS: [&str; 16] = [
    "a", "/a", "a/", "*", "*/", "*.o", "b/*", "**/b", "a/**", "a/**/c.o", "?", "[a-b]", "b/c.o", "{a,b}", "c.o  ", "#a",
];

fn rules() -> impl Strategy<Value = String> {
    let line =
        (select(&["", "", "!"][..]), select(&PATTERNS[..])).prop_map(|(sign, pattern)| format!("{sign}{pattern}\n"));
    prop::collection::vec(line, 0..4).prop_map(|lines| lines.concat())
}

proptest! {
    #![proptest_config(Config { cases: 24, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn the_files_are_those_that_git_lists(top in rules(), inner in rules(), local in rules()) {
        let project = Project::plain(&format!(
            "git init -q; mkdir -p a/b b/a; touch c.o a/a a/c.o a/b/c.o a/b/b b/b b/c.o b/a/d; git add a/b/b
             printf '{top}' > .gitignore; printf '{inner}' > a/.gitignore; printf '{local}' > .git/info/exclude"
        ));
        let listed = project.sh("git ls-files -co --exclude-standard | sort");
        prop_assert_eq!(project.recorded(&project.checkpoint()), listed.lines().collect::<Vec<_>>());
    }
}
