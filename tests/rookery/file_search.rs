//! `fuzzyFileSearch`.

use std::{fs, os::unix::fs::symlink};

use crate::kit::*;

async fn search(app: &App, root: &str, query: &str) -> Value {
    app.ok("fuzzyFileSearch", json!({"query": query, "roots": [root]})).await["files"].take()
}

async fn paths(app: &App, root: &str, query: &str) -> Vec<String> {
    let mut paths: Vec<String> =
        serde_json::from_value(column(&search(app, root, query).await, "/path").into()).unwrap();
    paths.sort();
    paths
}

#[tokio::test]
async fn a_files_own_name_ranks_first_and_indices_count_characters() {
    let world = World::new().await;
    for name in ["m/a/i/n.rs", "src/domain.rs", "src/Main.rs", "e\u{301}é/main/x", "other"] {
        world.write(name, "");
    }
    let app = world.app().await;
    let found = search(&app, ".", "MAIN").await;
    assert_eq!(column(&found, "/path")[..3], ["e\u{301}é/main", "src/Main.rs", "src/domain.rs"]);
    assert_like(
        &found[0],
        json!({"root": ".", "file_name": "main", "match_type": "directory", "indices": [4, 5, 6, 7]}),
    );
    assert_eq!(paths(&app, ".", "src main !dom").await, ["src/Main.rs"]);
    for (root, query) in [(".", " "), ("missing", "main")] {
        assert_eq!(search(&app, root, query).await, json!([]));
    }
    (0..300).for_each(|number| world.write(&format!("many/{number:03}/hit"), ""));
    assert_eq!(paths(&app, ".", "hit").await, (0..50).map(|it| format!("many/{it:03}/hit")).collect::<Vec<_>>());
}

#[tokio::test]
async fn every_kind_of_ignore_file_counts_and_links_lead_in_no_circle() {
    let world = World::new().await;
    world.commit_project();
    for (file, rules) in [
        (".gitignore", "\u{feff}deps/\r\n*.log\r\n"),
        ("sub/.gitignore", "!kept.log\n/top.hit\n"),
        ("sub/.ignore", "own.hit\n"),
        (".git/info/exclude", "local.hit\n"),
        ("../.config/git/ignore", "global.hit\n"),
    ] {
        world.write(file, rules);
    }
    let names = "deps/a.hit a.log kept.log top.hit in/top.hit own.hit local.hit global.hit .hidden.hit";
    names.split(' ').for_each(|name| world.write(&format!("sub/{name}"), ""));
    world.write("../outside/far.hit", "");
    make_fifo(&world.work.join("sub/in/.gitignore"));
    symlink(&world.outside, world.work.join("sub/link")).unwrap();
    symlink(&world.work, world.outside.join("back")).unwrap();
    let app = world.app().await;
    assert_eq!(paths(&app, "sub", ".hit$").await, [".hidden.hit", "in/top.hit", "link/far.hit"]);
    assert_eq!(paths(&app, ".", ".log$").await, ["sub/kept.log"]);
    assert_eq!(search(&app, ".", "'HEAD").await, json!([]));
}

#[tokio::test]
async fn no_answer_is_stale() {
    let world = World::new().await;
    world.commit_project();
    let (app, mut random) = (world.app().await, fastrand::Rng::with_seed(6));
    let (mut files, mut ignored) = (std::collections::BTreeSet::new(), 0);
    for _ in 0..150 {
        let (folder, number) = (format!("d{}/e{}", random.u8(..3), random.u8(..2)), random.u8(..4));
        match random.u8(..8) {
            0 => {
                let _ = fs::remove_dir_all(world.work.join(&folder));
                files.retain(|file: &String| !file.starts_with(&folder));
            }
            // In place and of the same size, so that only the file's own times tell.
            1 => {
                world.write(".gitignore", format!("{number}.hit\n"));
                ignored = number + 1;
            }
            2 | 3 => {}
            _ => {
                world.write(&format!("{folder}/{number}.hit"), "");
                files.insert(format!("{folder}/{number}.hit"));
            }
        }
        let expected = files.iter().filter(|file| ignored == 0 || !file.ends_with(&format!("{}.hit", ignored - 1)));
        assert_eq!(paths(&app, ".", ".hit$").await, expected.cloned().collect::<Vec<_>>());
    }
}

/// A folder that changed in the last moment is listed again anyway. This one has settled, so its status must tell.
#[tokio::test]
async fn a_change_to_a_settled_tree_is_seen() {
    let world = World::new().await;
    world.commit_project();
    world.write("a/b/one.hit", "");
    world.write("a/.ignore", "six.hit");
    let app = world.app().await;
    for (file, content, expected) in [
        ("a/b/two.hit", "", &["a/b/one.hit", "a/b/two.hit"][..]),
        ("a/.ignore", "one.hit", &["a/b/two.hit"]),
        (".git/info/exclude", "b/", &[]),
    ] {
        let_files_settle().await;
        search(&app, ".", "hit").await;
        world.write(file, content);
        assert_eq!(paths(&app, ".", ".hit$").await, expected);
    }
}

#[tokio::test]
async fn a_session_answers_its_latest_query() {
    let world = World::new().await;
    world.write("one", "");
    world.write("two", "");
    let mut app = world.app().await;
    app.ok("fuzzyFileSearch/sessionStart", json!({"sessionId": "s", "roots": [world.work]})).await;
    for query in ["one", "two"] {
        app.ok("fuzzyFileSearch/sessionUpdate", json!({"sessionId": "s", "query": query})).await;
    }
    let updated = app.until("fuzzyFileSearch/sessionUpdated", json!({"sessionId": "s", "query": "two"})).await;
    assert_like(&updated["params"]["files"], json!([{"root": world.work, "path": "two"}]));
    app.until("fuzzyFileSearch/sessionCompleted", json!({"sessionId": "s"})).await;
    app.ok("fuzzyFileSearch/sessionStop", json!({"sessionId": "s"})).await;
    assert_has(
        app.refused("fuzzyFileSearch/sessionUpdate", json!({"sessionId": "s", "query": "o"})).await,
        "not found",
    );
    let with_token = json!({"query": "one", "roots": [world.work], "cancellationToken": "t"});
    assert_like(&app.ok("fuzzyFileSearch", with_token).await["files"], json!([{"path": "one"}]));
}
