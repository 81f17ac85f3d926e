//! Forks that own their files.

use crate::kit::*;

async fn isolated_fork(app: &App, thread: &Value, mut params: Value) -> Value {
    (params["threadId"], params["workspace"]) = (thread.clone(), json!("isolated"));
    app.ok("thread/fork", params).await
}

#[tokio::test]
async fn a_fork_has_the_files_of_its_turn_and_a_working_git() {
    let world = World::new().await;
    world.commit_project();
    let mut app = world.app().await;
    let thread = app.thread().await;
    let first = app.play(&thread, &[Step::sh("echo first > a.txt; touch untracked")]).await.turn;
    app.play(&thread, &[Step::sh("echo second > a.txt; touch later")]).await;

    let fork = isolated_fork(&app, &thread, json!({"lastTurnId": first["id"]})).await;
    let git = Step::sh("git status --porcelain; git log --format=%s; git diff | tail -n 1");
    let played = app.play(&fork["thread"]["id"], &[git]).await;
    assert_eq!(played.items()[1]["aggregatedOutput"], " M a.txt\n?? untracked\nStart\n+first\n");
    assert_has(world.last_request(), fork["cwd"].as_str().unwrap());
    assert_eq!(read_in(&isolated_fork(&app, &thread, json!({})).await, "a.txt").unwrap(), "second\n");
}

#[tokio::test]
async fn a_fork_writes_neither_to_its_parent_nor_to_a_sibling_whatever_it_is_given() {
    let world = World::new().await;
    world.write("sub/a.txt", "parent");
    let mut app = world.app().await;
    let thread = app.thread_with(json!({"sandbox": "danger-full-access"})).await;
    let [one, two] = [isolated_fork(&app, &thread, json!({})).await, isolated_fork(&app, &thread, json!({})).await];
    assert_eq!(one["sandbox"]["type"], "workspaceWrite");
    let (parent, sibling) = (world.work.display(), cwd_of(&two).display());
    let steps = [
        Step::sh(format!("for it in {parent} {sibling} .; do echo fork > $it/sub/a.txt; done")),
        add_file(&format!("{parent}/patched")),
        add_file(&format!("{sibling}/patched")),
    ];
    let roots = json!({"type": "workspaceWrite", "writableRoots": [world.work.join("sub"), two["cwd"]]});
    for sandbox in [json!({"type": "dangerFullAccess"}), roots] {
        let turn = json!({"threadId": one["thread"]["id"], "input": text(&script(&steps)), "sandboxPolicy": sandbox, "cwd": world.work});
        app.play_with(turn).await.answer();
    }
    assert_eq!(
        [world.read("sub/a.txt"), read_in(&two, "sub/a.txt"), read_in(&one, "sub/a.txt")].map(Option::unwrap),
        ["parent", "parent", "fork\n"]
    );
    assert_eq!([world.read("patched"), read_in(&two, "patched")], [None, None]);
    let elsewhere = json!({"threadId": one["thread"]["id"], "input": text("hi"), "cwd": world.outside});
    assert_has(app.refused("turn/start", elsewhere).await, "must lie in");
}

#[tokio::test]
async fn a_cwd_below_the_root_stays_below_it_even_if_it_is_empty() {
    let world = World::new().await;
    world.commit_project();
    std::fs::create_dir_all(world.work.join("empty/inside")).unwrap();
    let mut app = world.app().await;
    let thread = app.thread_with(json!({"cwd": "empty/inside"})).await;
    let fork = isolated_fork(&app, &thread, json!({})).await;
    assert!(cwd_of(&fork).ends_with("empty/inside"));
    let played = app.play(&fork["thread"]["id"], &[Step::sh("head -n 1 ../../a.txt")]).await;
    assert_eq!(played.items()[1]["aggregatedOutput"], "one\n");
}

#[tokio::test]
async fn ignored_files_are_copied_and_set_up_leaves_the_sandbox_only_in_a_trusted_project() {
    let world = World::new().await;
    world.commit_project();
    world.write("deps/lib", "library");
    let escape = world.outside.join("escaped");
    let setup = format!("echo made > .env; touch {}", escape.display());
    world.write(".rookery/config.toml", format!("\u{feff}[workspace]\r\ncopy = ['deps']\r\nsetup = '{setup}'\r\n"));
    let mut app = world.app().await;
    let thread = app.thread().await;
    let fork = isolated_fork(&app, &thread, json!({})).await;
    assert_eq!([read_in(&fork, "deps/lib").unwrap(), read_in(&fork, ".env").unwrap()], ["library", "made\n"]);
    assert_has(app.until("warning", json!({"threadId": fork["thread"]["id"]})).await, "set-up command failed");
    assert!(!escape.exists());

    world.configure(format!("[projects.{:?}]\ntrust_level = 'trusted'", world.work));
    isolated_fork(&app, &thread, json!({})).await;
    assert!(escape.exists());

    world.write(".rookery/config.toml", "\n[workspace]\ncopy = 3");
    let refusal = app.refused("thread/fork", json!({"threadId": thread, "workspace": "isolated"})).await;
    assert_has(refusal, ".rookery/config.toml:3");
}

#[tokio::test]
async fn a_folder_goes_with_its_last_thread_and_gc_takes_only_those_without_work() {
    let world = World::new().await;
    world.commit_project();
    let app = world.app().await;
    let thread = app.thread().await;
    let mut forks = Vec::new();
    for key in ["shared", "in use", "untouched", "changed"] {
        forks.push(isolated_fork(&app, &thread, json!({"idempotencyKey": key})).await);
    }
    assert_eq!(isolated_fork(&app, &thread, json!({"idempotencyKey": "shared"})).await["cwd"], forks[0]["cwd"]);
    let about = |fork: &Value| json!({"threadId": fork["thread"]["id"]});
    let exist = || forks.iter().map(|fork| cwd_of(fork).exists()).collect::<Vec<_>>();

    let lodger = app.ok("thread/fork", about(&forks[0])).await;
    app.ok("thread/delete", about(&forks[0])).await;
    std::fs::write(cwd_of(&forks[3]).join("work"), "").unwrap();
    for fork in &forks[2..] {
        app.ok("thread/archive", about(fork)).await;
    }
    assert_eq!(app.ok("store/gc", json!({})).await["foldersRemoved"], 1);
    assert_eq!(exist(), [true, true, false, true]);
    app.ok("thread/delete", about(&lodger)).await;
    assert_eq!(exist(), [false, true, false, true]);
}

#[tokio::test]
async fn rewinding_an_inherited_turn_changes_only_the_forks_own_files() {
    let world = World::new().await;
    let mut app = world.app().await;
    let thread = app.thread().await;
    let turn = app.play(&thread, &[add_file("made")]).await.turn;
    let fork = isolated_fork(&app, &thread, json!({})).await;
    app.ok(
        "thread/revert",
        json!({"threadId": fork["thread"]["id"], "beforeTurnId": turn["id"], "restoreFiles": true}),
    )
    .await;
    assert_eq!((read_in(&fork, "made"), world.read("made")), (None, Some("text\n".into())));
}

#[tokio::test]
async fn a_long_set_up_holds_up_no_request_to_the_parent_and_ends_with_its_client() {
    let world = World::new().await;
    world.configure(format!("workspace.setup = \"sh -c 'sleep 600; :' {}\"", world.outside.display()));
    let (mut app, _keeps_the_host) = (world.app().await, world.app().await);
    let thread = app.thread().await;
    app.send(json!({"id": "fork", "method": "thread/fork", "params": {"threadId": thread, "workspace": "isolated"}}))
        .await;
    let is_setting_up = || !processes_where(|argument| std::path::Path::new(argument) == world.outside).is_empty();
    eventually("the set-up", async || is_setting_up()).await;
    assert_eq!(app.play(&thread, &[]).await.answer(), "done");
    drop(app);
    eventually("the set-up to stop", async || !is_setting_up()).await;
}

#[tokio::test]
async fn an_imported_fork_leaves_the_old_homes_folder_alone_and_goes_on_in_a_fork() {
    let (old, new) = (World::new().await, World::new().await);
    old.write("a.txt", "project");
    let app = old.app().await;
    let thread = isolated_fork(&app, &app.thread().await, json!({})).await["thread"]["id"].take();
    new.write("export", old.run(&["store", "export"]).await.stdout);
    assert_eq!(new.run(&["store", "import", "export"]).await.code, Some(0));

    let mut app = new.app().await;
    assert_has(app.refused("turn/start", json!({"threadId": thread, "input": text("hi")})).await, "fork it with");
    let isolated = isolated_fork(&app, &thread, json!({})).await;
    assert!(cwd_of(&isolated).starts_with(&new.home) && read_in(&isolated, "a.txt").is_some());
    let moved = app.ok("thread/fork", json!({"threadId": thread, "cwd": new.work})).await;
    app.play(&moved["thread"]["id"], &[add_file("made")]).await;
    assert_eq!(new.read("made").unwrap(), "text\n");
}
