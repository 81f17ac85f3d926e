//! How merges decide.

use proptest::{
    prelude::*,
    sample::select,
    test_runner::{Config, RngSeed},
};
use rookery_domain::ChangeKind;

use super::{ODD_FILES, Project, conflicts};

#[test]
fn every_kind_of_file_is_added_and_removed() {
    let project = Project::plain("mkdir was-empty");
    let before = project.tree();
    let spans = [project.turn(&format!("{ODD_FILES}\ntouch was-empty/new"))];
    let after = project.tree();
    project.revert(&spans).unwrap();
    assert_eq!(project.tree(), before);
    project.merge(&spans).unwrap();
    assert_eq!(project.tree(), after);
}

#[test]
fn a_revert_keeps_what_the_user_typed_and_can_be_repeated_and_undone() {
    let project = Project::plain("seq 9 > a");
    let first = project.turn("sed -i s/1/one/ a; touch added");
    project.sh("sed -i s/5/between/ a");
    let second = project.turn("sed -i s/one/uno/ a; chmod u+x a");
    project.sh("sed -i s/9/after/ a; chmod o-r a; touch mine");
    let (spans, typed) = ([second.reversed(), first.reversed()], project.tree());

    let merge = project.workspaces.plan_merge(&project.root, &spans).unwrap();
    assert_eq!(merge.targets(), [project.root.join("a"), project.root.join("added")]);
    let changes = merge.changes();
    assert_eq!(changes[0].diff.to_string(), "@@ -1,4 +1,4 @@\n-uno\n+1\n 2\n 3\n 4\n");
    assert_eq!((&changes[1].path, &changes[1].kind), (&project.root.join("added"), &ChangeKind::Delete));
    let span = merge.span().clone();
    assert_eq!(project.tree(), typed);
    merge.apply().unwrap();
    assert_eq!(project.sh("ls; stat -c %a a; xargs < a"), "a\nmine\n640\n1 2 3 4 between 6 7 8 after\n");
    assert_eq!(project.checkpoint(), span.after);

    assert!(project.workspaces.plan_merge(&project.root, &spans).unwrap().is_empty());
    project.revert(&[span]).unwrap();
    assert_eq!(project.tree(), typed);
}

#[test]
fn a_conflict_names_every_file_and_changes_nothing() {
    let project =
        Project::plain("echo 0 > line; echo 0 > deleted; echo 0 > edited; printf '\\0\\n1\\n2\\n3\\n' > binary");
    let folder = project.fork(&project.checkpoint());
    let work = project.work(&folder, "echo 1 | tee line edited added clean; rm deleted; sed -i s/1/x/ binary");
    project.sh("echo 2 | tee line deleted added; rm edited; echo 4 >> binary");
    let before = project.tree();
    let outcome = project.merge(&[work]);
    assert!(outcome.as_ref().unwrap_err().to_string().ends_with(": added, binary, deleted, edited, line"));
    assert_eq!((conflicts(outcome).len(), project.tree()), (5, before));
}

#[test]
fn a_change_since_planning_is_a_conflict() {
    for (interference, named) in [("echo mine > b", "b"), ("chmod 600 b", "b"), ("echo mine > c", "c")] {
        let project = Project::plain("echo 0 | tee a b c");
        let span = project.turn("echo 1 | tee a b; rm c");
        let merge = project.workspaces.plan_merge(&project.root, &[span.reversed()]).unwrap();
        project.sh(interference);
        let before = project.tree();
        assert_eq!((conflicts(merge.apply()), project.tree()), (vec![named.to_owned()], before));
    }
}

#[test]
fn a_file_that_was_ignored_is_never_deleted() {
    let cases = [
        ("echo .env > .gitignore; echo secret > .env", ": > .gitignore", ".env"),
        ("echo .env > .git/info/exclude; echo secret > .env", ": > .git/info/exclude", ".env"),
        ("echo .env > .gitignore; echo secret > .env", "git add -f .env", ".env"),
        ("mkdir v; echo '*' > v/.gitignore; echo secret > v/key", "rm v/.gitignore", "v/key"),
        ("echo v > .gitignore; mkdir v; echo secret > v/key", "rm .gitignore", "v/key"),
    ];
    for (setup, turn, secret) in cases {
        let mut project = Project::repository("");
        project.sh(setup);
        let span = project.turn(&format!("{turn}; touch added"));
        assert!(project.recorded(&span.after).contains(&secret.to_owned()));
        project.restart();
        project.revert(&[span]).unwrap();
        assert_eq!(project.read(secret), "secret\n");
        assert!(!project.root.join("added").exists());
    }
}

#[test]
fn an_ignored_file_that_was_renamed_is_never_lost() {
    let start = "printf '.env\nkeys\n' > .gitignore; mkdir keys; echo secret | tee .env keys/k; echo 1 > a; sleep 0.02";
    let project = Project::plain(start);
    project.revert(&[project.turn("mv .env env.bak; mv keys shown; touch added")]).unwrap();
    assert_eq!(project.sh("ls; cat env.bak shown/k"), "a\nenv.bak\nshown\nsecret\nsecret\n");

    let project = Project::plain(start);
    assert_eq!(conflicts(project.revert(&[project.turn("mv .env a")])), ["a"]);

    let project = Project::plain(start);
    project.revert(&[project.turn("rm .env; touch in-the-same-inode")]).unwrap();
    assert_eq!(project.sh("ls"), "a\nkeys\n");
}

#[test]
fn a_file_that_is_ignored_now_is_never_overwritten() {
    let project = Project::plain("echo 1 > notes");
    let spans = [project.turn("echo notes > .gitignore")];
    project.sh("echo 2 > notes");
    assert_eq!(conflicts(project.revert(&spans)), ["notes"]);
    project.sh("echo 1 > notes");
    project.revert(&spans).unwrap();
    project.merge(&spans).unwrap();
    assert_eq!(project.sh("cat notes .gitignore"), "1\nnotes\n");
}

#[test]
fn nothing_is_written_through_a_symlink() {
    let project = Project::plain("mkdir d ../outside; touch d/old");
    let work = [project.work(&project.fork(&project.checkpoint()), "echo 1 > d/new")];
    let merge = project.workspaces.plan_merge(&project.root, &work).unwrap();
    project.sh("rm -r d; ln -s ../outside d");
    assert!(merge.apply().is_err());
    assert_eq!(conflicts(project.merge(&work)), ["d/new"]);
    assert_eq!(project.sh("ls -A ../outside"), "");
}

#[test]
fn a_file_replaces_a_folder_only_if_nothing_else_is_in_it() {
    for other in ["touch d/mine", "touch d/x.o", "git init -q d"] {
        let project = Project::plain("echo '*.o' > .gitignore; mkdir d; touch d/old");
        let work = project.work(&project.fork(&project.checkpoint()), "rm -r d; echo 1 > d");
        project.sh(other);
        assert_eq!(conflicts(project.merge(&[work])), ["d"]);
    }
}

#[test]
fn work_in_more_folders_than_stay_open_is_merged() {
    let project = Project::plain("");
    let span = project.turn("seq 520 | xargs mkdir; seq -f %g/a 520 | xargs touch");
    project.revert(&[span]).unwrap();
    assert_eq!(project.sh("ls -A"), "");
}

fn script() -> impl Strategy<Value = String> {
    let actions = ["", "echo 1 > $p", "echo 2 > $p", "echo 1 > $p; chmod 700 $p", "ln -s x $p"];
    let step = (select(&["a", "b", "a/a", "a/b", "a/a/a", "b/a"][..]), select(actions.to_vec())).prop_map(|(path, action)| {
        format!("p={path}; for d in ${{p%%/*}} ${{p%/*}}; do [ -d $d ] || {{ rm -f $d; mkdir $d; }}; done; rm -rf $p; {action}\n")
    });
    prop::collection::vec(step, 1..5).prop_map(|steps| steps.concat() + "find . -mindepth 1 -type d -empty -delete")
}

proptest! {
    #![proptest_config(Config { cases: 24, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn any_turns_can_be_reverted_and_replayed(start in script(), first in script(), second in script()) {
        let project = Project::plain(&start);
        let before = project.tree();
        let spans = [project.turn(&first), project.turn(&second)];
        let after = project.tree();
        let revert = project.workspaces.plan_merge(&project.root, &[1, 0].map(|n| spans[n].clone().reversed())).unwrap();
        prop_assert_eq!(&revert.span().after, &spans[0].before);
        revert.apply().unwrap();
        prop_assert_eq!(project.tree(), before);
        for _ in 0..2 {
            project.merge(&spans).unwrap();
            prop_assert_eq!(&project.tree(), &after);
        }
    }
}
