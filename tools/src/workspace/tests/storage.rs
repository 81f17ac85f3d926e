//! The store: growth, garbage and damage.

use std::time::{SystemTime, UNIX_EPOCH};

use super::{Project, tree};
use crate::workspace::WorkspaceError;

#[test]
fn objects_are_found_as_the_index_grows() {
    let mut project = Project::plain("");
    let mut ids = Vec::new();
    for batch in [1, 100, 100, 100, 2000] {
        let mut objects = project.workspaces.0.objects().unwrap();
        for _ in 0..batch {
            ids.push(objects.put_content(ids.len().to_string().as_bytes()).unwrap());
        }
        objects.commit().unwrap();
    }
    project.restart();
    let mut objects = project.workspaces.0.objects().unwrap();
    for (number, id) in ids.into_iter().enumerate() {
        assert_eq!(objects.content(id).unwrap(), number.to_string().as_bytes());
    }
}

#[test]
fn only_what_nothing_needs_is_dropped() {
    let mut project = Project::plain("echo live > a");
    let live = project.checkpoint();
    let folder = project.fork(&project.turn("echo base > a").after);
    folder.set_merged(&project.work(&folder, "echo merged > a").after).unwrap();
    let dropped = project.turn("seq 10000 > a; sleep 0.03").after;
    assert_eq!(project.workspaces.retain(&[], UNIX_EPOCH).unwrap(), 0);
    project.sh("echo recent > a");
    let (cutoff, recent) = (SystemTime::now(), project.checkpoint());

    let freed = project.workspaces.retain(std::slice::from_ref(&live), cutoff).unwrap();
    assert!((48_894..49_500).contains(&freed), "{freed}");
    assert_eq!(project.sh("cat ../home/rookery/checkpoints/objects/* | grep -ac ^9999$ || true"), "0\n");
    project.restart();
    let kept =
        [(live, "live"), (folder.base().unwrap(), "base"), (folder.merged().unwrap(), "merged"), (recent, "recent")];
    for (checkpoint, text) in kept {
        assert_eq!(super::sh(project.fork(&checkpoint).path(), "cat a").trim(), text);
    }
    assert!(matches!(
        project.workspaces.folder(rookery_domain::ThreadId::generate()).create(&dropped, &[]),
        Err(WorkspaceError::Lost)
    ));
}

#[test]
fn unchanged_files_are_stored_again_after_they_were_dropped() {
    let project = Project::plain("echo 1 > a; sleep 0.03");
    project.checkpoint();
    assert!(project.workspaces.retain(&[], SystemTime::now()).unwrap() > 0);
    assert_eq!(tree(project.fork(&project.checkpoint()).path()), project.tree());
}

#[test]
fn a_torn_append_is_harmless_and_damage_is_never_restored() {
    let mut project = Project::plain("echo precious > a");
    let first = project.turn("printf torn >> ../home/rookery/checkpoints/objects/1.segment; echo 2 > a");
    project.restart();
    project.revert(&[project.turn("echo 3 > a")]).unwrap();
    project.sh("sed -i s/precious/Precious/ ../home/rookery/checkpoints/objects/1.segment");
    assert!(project.revert(&[first]).unwrap_err().to_string().ends_with("is damaged"));
    assert_eq!(project.sh("ls -A; cat a"), "a\n2\n");
}

#[test]
fn a_newer_store_is_refused() {
    let mut project = Project::plain("");
    project.checkpoint();
    project.sh("sed -i 's/checkpoints 1/checkpoints 2/' ../home/rookery/checkpoints/objects/index");
    project.restart();
    assert!(project.workspaces.checkpoint(&project.root, None).unwrap_err().to_string().contains("newer Rookery"));
}
