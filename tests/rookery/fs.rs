//! `fs/*`.

use std::{
    fs,
    os::unix::fs::{MetadataExt, PermissionsExt, symlink},
    path::Path,
};

use rustix::process::{Pid, Resource, Rlimit, getrlimit, prlimit};

use crate::kit::*;

/// Waits until the watch has reported `path`.
async fn hears(app: &mut App, watch: &str, path: &Path) {
    loop {
        let changed = app.until("fs/changed", json!({"watchId": watch})).await;
        if changed["params"]["changedPaths"].as_array().unwrap().contains(&json!(path)) {
            return;
        }
    }
}

#[tokio::test]
async fn files_are_written_read_listed_and_removed_in_the_order_asked() {
    let world = World::new().await;
    let app = App::start(&mut world.command_after("umask 077", &["app-server"])).await;
    world.configure("broken = ");
    let (folder, file, link) = (world.work.join("a/b"), world.work.join("a/b/é x"), world.work.join("a/link"));
    let (.., read) = tokio::join!(
        biased;
        app.ok("fs/createDirectory", json!({"path": folder})),
        app.ok("fs/writeFile", json!({"path": file, "dataBase64": "AP8K"})),
        app.ok("fs/readFile", json!({"path": file})),
    );
    assert_eq!((read, fs::read(&file).unwrap()), (json!({"dataBase64": "AP8K"}), vec![0, 255, 10]));
    assert_eq!(file.metadata().unwrap().mode() & 0o777, 0o600);

    for (data, content) in [("bG9uZ2Vy", "longer"), ("ZW5k", "end")] {
        app.ok("fs/writeFile", json!({"path": file, "dataBase64": data})).await;
        assert_eq!(world.read(&file).unwrap(), content);
    }

    symlink(&folder, &link).unwrap();
    let about = |path| app.ok("fs/getMetadata", json!({"path": path}));
    assert_like(&about(&file).await, json!({"isFile": true, "isSymlink": false, "sizeBytes": 3}));
    assert_like(&about(&link).await, json!({"isDirectory": true, "isSymlink": true, "sizeBytes": null}));
    let entries = json!([{"fileName": "b", "isDirectory": true}, {"fileName": "link", "isDirectory": true}]);
    assert_like(&app.ok("fs/readDirectory", json!({"path": world.work.join("a")})).await["entries"], entries);

    app.ok("fs/remove", json!({"path": link.join("")})).await;
    assert_has(app.refused("fs/remove", json!({"path": folder, "recursive": false})).await, "not empty");
    assert!(file.exists() && !link.is_symlink());
    for _ in 0..2 {
        app.ok("fs/remove", json!({"path": folder})).await;
    }
    assert_has(app.refused("fs/remove", json!({"path": folder, "force": false})).await, "No such file");
}

#[tokio::test]
async fn bad_requests_are_refused_and_lose_nothing() {
    let world = World::new().await;
    world.write("dir/file", "kept");
    let [folder, file, fifo, vast, link] = ["dir", "dir/file", "fifo", "vast", "link"].map(|it| world.work.join(it));
    make_fifo(&fifo);
    fs::File::create(&vast).unwrap().set_len(1 << 30).unwrap();
    symlink(&folder, &link).unwrap();
    let copy = |from: &Path, to: &Path| json!({"sourcePath": from, "destinationPath": to, "recursive": true});
    let app = world.app().await;
    for (method, params, cause) in [
        ("fs/readFile", json!({"path": "dir/file"}), "not absolute"),
        ("fs/readFile", json!({"path": fifo}), "not a regular file"),
        ("fs/readFile", json!({"path": vast}), "64 MiB"),
        ("fs/writeFile", json!({"path": fifo, "dataBase64": ""}), "not a regular file"),
        ("fs/writeFile", json!({"path": file, "dataBase64": "!"}), "not base64"),
        ("fs/remove", json!({"path": folder.join("..")}), "end in a name"),
        ("fs/copy", copy(&file, &link.join("file")), "onto itself"),
        ("fs/copy", copy(&folder, &link.join("inner")), "into itself"),
        ("fs/copy", copy(&file, &fifo), "not a regular file"),
        ("fs/copy", json!({"sourcePath": folder, "destinationPath": world.outside}), "recursive"),
        ("fs/createUniqueDirectory", json!({"path": link.join("new")}), "Not a directory"),
        ("fs/createUniqueDirectory", json!({"path": folder.join("new"), "subdirectories": ["../x"]}), "plain names"),
    ] {
        assert_has(app.refused(method, params).await, cause);
    }
    assert_eq!((world.read("dir/file").unwrap(), fs::read_dir(&folder).unwrap().count()), ("kept".into(), 1));
}

#[tokio::test]
async fn a_tree_is_copied_with_its_links_and_a_taken_name_gets_a_number() {
    let world = World::new().await;
    world.write("from/deep/file", "new");
    world.write("to/old", "old");
    symlink("deep/file", world.work.join("from/link")).unwrap();
    make_fifo(&world.work.join("from/fifo"));
    let (app, to) = (world.app().await, world.work.join("to"));
    app.ok("fs/copy", json!({"sourcePath": world.work.join("from"), "destinationPath": to, "recursive": true})).await;
    assert_eq!(["to/link", "to/old"].map(|name| world.read(name).unwrap()), ["new", "old"]);
    assert!(to.join("link").is_symlink() && !to.join("fifo").exists());

    let link = world.outside.join("link");
    symlink(&world.work, &link).unwrap();
    let wish = json!({"path": link.join("to"), "resolveSymlinksThrough": link, "subdirectories": ["x"]});
    let made = app.ok("fs/createUniqueDirectory", wish).await;
    assert_eq!(made, json!({"path": world.work.join("to-2"), "subdirectoriesCreated": true}));
    assert!(world.work.join("to-2/x").is_dir());
}

#[tokio::test]
async fn a_watch_follows_its_path_from_before_it_exists_and_through_replacements() {
    let world = World::new().await;
    let mut app = world.app().await;
    let (folder, file) = (world.work.join("a/b"), world.work.join("a/b/file"));
    assert_eq!(app.ok("fs/watch", json!({"watchId": "file", "path": file})).await, json!({"path": file}));
    assert_has(app.refused("fs/watch", json!({"watchId": "file", "path": folder})).await, "already exists");
    world.write("a/b/file", "one");
    hears(&mut app, "file", &file).await;
    for content in ["two", "three"] {
        world.write("draft", content);
        fs::rename(world.work.join("draft"), &file).unwrap();
        hears(&mut app, "file", &file).await;
    }

    app.ok("fs/watch", json!({"watchId": "folder", "path": folder})).await;
    fs::remove_dir_all(&folder).unwrap();
    fs::create_dir(&folder).unwrap();
    hears(&mut app, "folder", &folder).await;
    world.write("a/b/other", "");
    hears(&mut app, "folder", &folder.join("other")).await;
    assert!(
        column(&app.all("fs/changed"), "")
            .iter()
            .all(|it| it["watchId"] != "file" || it["changedPaths"] == json!([file]))
    );
}

#[tokio::test]
async fn ending_one_watch_leaves_another_on_the_same_folder() {
    let world = World::new().await;
    let (mut app, link) = (world.app().await, world.outside.join("link"));
    symlink(&world.work, &link).unwrap();
    app.ok("fs/watch", json!({"watchId": "ended", "path": world.work})).await;
    app.ok("fs/watch", json!({"watchId": "kept", "path": link})).await;
    app.ok("fs/unwatch", json!({"watchId": "ended"})).await;
    for name in ["one", "two"] {
        world.write(name, "");
        hears(&mut app, "kept", &link.join(name)).await;
    }
    assert_lacks(app.all("fs/changed"), "ended");
}

#[tokio::test]
async fn a_write_or_a_copy_that_fails_half_way_leaves_the_old_content() {
    let world = World::new().await;
    let app = App::start(&mut world.command_after("trap '' XFSZ", &["app-server"])).await;
    let (old, file) = ("o".repeat(3000), world.work.join("dir/file"));
    world.write("dir/file", &old);
    world.write("new", "n".repeat(3000));
    let limit = Rlimit { current: Some(1000), ..getrlimit(Resource::Fsize) };
    prlimit(Pid::from_raw(world.hosts()[0] as i32), Resource::Fsize, limit).unwrap();
    for (method, params) in [
        ("fs/writeFile", json!({"path": file, "dataBase64": "bm5u".repeat(1000)})),
        ("fs/copy", json!({"sourcePath": world.work.join("new"), "destinationPath": file})),
    ] {
        assert_has(app.refused(method, params).await, "too large");
        assert!(world.read(&file).unwrap() == old, "{method}");
        assert_eq!(world.work.join("dir").read_dir().unwrap().count(), 1);
    }
}

#[tokio::test]
async fn a_write_keeps_symlinks_and_the_mode_and_a_watch_sees_only_the_file() {
    let world = World::new().await;
    let (mut app, file, link) = (world.app().await, world.work.join("file"), world.outside.join("link"));
    symlink(&file, &link).unwrap();
    app.ok("fs/watch", json!({"watchId": "folder", "path": world.work})).await;
    app.ok("fs/writeFile", json!({"path": link, "dataBase64": "b2xk"})).await;
    hears(&mut app, "folder", &file).await;
    fs::set_permissions(&file, fs::Permissions::from_mode(0o751)).unwrap();
    app.ok("fs/writeFile", json!({"path": link, "dataBase64": "bmV3"})).await;
    assert!(link.is_symlink());
    assert_eq!((&*world.read(&file).unwrap(), file.metadata().unwrap().mode() & 0o777), ("new", 0o751));
    assert_lacks(app.all("fs/changed"), ".rookery-");
}
