//! `rookery threads`.

use crate::kit::*;

async fn threads(world: &World, arguments: &[&str]) -> String {
    world.succeed(&[&["threads"], arguments].concat()).await
}

/// A thread of `exec`, which may write and asks nobody. Returns its id.
async fn exec(world: &World, prompt: &str) -> String {
    let ran = world.run(&["exec", "-s", "workspace-write", prompt]).await;
    ran.stderr.split_whitespace().nth(1).unwrap().to_owned()
}

/// A thread whose turns write `1`, and then `2`, to a file.
async fn two_turns(world: &World) -> String {
    world.commit_project();
    let id = exec(world, &script(&[Step::sh("echo 1 > file")])).await;
    threads(world, &["resume", &id, &script(&[Step::sh("echo 2 > file")])]).await;
    id
}

async fn turn_count(world: &World, id: &str) -> usize {
    let thread: Value = serde_json::from_str(&threads(world, &["show", id, "--json"]).await).unwrap();
    thread["turns"].as_array().unwrap().len()
}

#[tokio::test]
async fn threads_are_listed_with_ids_that_are_enough_to_name_them() {
    let world = World::new().await;
    let ids = [exec(&world, "first \x1b[2J").await, exec(&world, "second").await];
    let list = threads(&world, &[]).await;
    assert_has(&list, "first \\u{1b}[2J");
    for (row, id) in list.lines().skip(1).zip(ids.iter().rev()) {
        let short = row.split(' ').next().unwrap();
        assert!(short.len() < id.len(), "{list}");
        assert_has(threads(&world, &["show", short]).await, id);
    }
    assert_eq!(threads(&world, &["list", "SECOND"]).await.lines().count(), 2);

    let ambiguous = world.fail(&["threads", "show", "0"]).await;
    ["2 threads", "first", "second"].into_iter().for_each(|part| assert_has(&ambiguous, part));
    assert_has(world.fail(&["threads", "show", "f"]).await, "no thread");
}

#[tokio::test]
async fn a_short_id_is_unique_also_among_the_threads_that_are_not_shown() {
    let world = World::new().await;
    let (app, mut ids) = (world.app().await, Vec::new());
    for number in 0..14 {
        let id = app.thread().await;
        app.ok("thread/name/set", json!({"threadId": id, "name": format!("number {number}.")})).await;
        ids.push(id.as_str().unwrap().to_owned());
    }
    app.ok("thread/archive", json!({"threadId": ids[6]})).await;
    let list = threads(&world, &["list", "number 5."]).await;
    let short = list.lines().nth(1).unwrap().split(' ').next().unwrap();
    assert_eq!(Vec::from_iter(ids.iter().filter(|id| id.starts_with(short))), [&ids[5]]);
    assert_has(threads(&world, &["show", &ids[6][..35].to_uppercase()]).await, &ids[6]);
    assert_has(world.fail(&["threads", "show", "0"]).await, "more than 10 threads");
    assert_has(world.fail(&["threads", "show", "é"]).await, "no thread");

    let few = world.run(&["threads", "list", "-n", "3"]).await;
    assert_eq!(few.stdout.lines().count(), 4);
    assert_has(few.stderr, "raise -n");
    assert_has(app.refused("thread/lookUp", json!({"around": ids, "count": 1000})).await.message, "at most");
}

#[tokio::test]
async fn a_prompt_goes_on_from_the_history_and_show_prints_it() {
    let world = World::new().await;
    let id = exec(&world, "hello").await;
    assert_has(world.fail(&["threads", "resume", &id]).await, "give a prompt");
    let prompt = script(&[Step::sh("echo out"), Step::say("answer")]);
    assert_eq!(threads(&world, &["resume", &id, &prompt, "-m", "other"]).await, "answer\n");
    assert_eq!(
        (&world.user_messages()[0][0]["text"], &world.last_request()["model"]),
        (&json!("hello"), &json!("other"))
    );
    let shown = threads(&world, &["show", &id]).await;
    for part in ["turn 1: completed", "> hello\nok\n", "turn 2", "$ echo out\n  | out\n", "\nanswer\n"] {
        assert_has(&shown, part);
    }
}

#[tokio::test]
async fn a_turn_that_a_crash_parked_is_continued_once_there_is_a_key() {
    let world = World::new().await;
    let child = world.command(&["exec", &script(&[Step::say("at last").gated("go")])]).spawn().unwrap();
    world.model.wait_for_requests(1).await;
    world.kill_host();
    let advice = Ran::wait_for(child).await.stderr;
    let command: Vec<_> = advice.lines().last().unwrap().split_whitespace().skip(1).collect();
    assert_has(threads(&world, &[]).await, "parked");

    let keyless = Ran::of(world.command(&command).env_remove("OPENAI_API_KEY")).await;
    assert_eq!(keyless.code, Some(1));
    assert_has(keyless.stderr, "OPENAI_API_KEY");
    world.model.open_gate("go");
    assert_eq!(world.succeed(&command).await, "at last\n");
    assert_eq!(turn_count(&world, command[2]).await, 1);
}

#[tokio::test]
async fn the_tree_keeps_an_archived_thread_only_while_it_has_descendants() {
    let world = World::new().await;
    let (root, _) = (exec(&world, "root").await, exec(&world, "stranger").await);
    let fork = async |parent: &str, name| threads(&world, &["fork", parent, "--name", name]).await.trim().to_owned();
    let (child, sibling) = (fork(&root, "child").await, fork(&root, "sibling").await);
    let grandchild = fork(&child, "grandchild").await;
    let tree = async |arguments: &[&str]| {
        let tree = threads(&world, &[&["tree"], arguments].concat()).await;
        let words = |line: &str| line.split_whitespace().filter(|word| !word.starts_with('0')).collect::<String>();
        tree.lines().map(words).collect::<Vec<_>>().join(" ")
    };
    assert_eq!(tree(&[]).await, "root ├──child │└──grandchild └──sibling stranger");
    for id in [&child, &sibling] {
        threads(&world, &["archive", id]).await;
    }
    assert_eq!(tree(&[&grandchild]).await, "root └──child[archived] └──grandchild◀");
    assert_has(threads(&world, &["list", "--archived"]).await, "sibling");
    threads(&world, &["unarchive", &sibling[..30]]).await;
    threads(&world, &["delete", &root]).await;
    assert_eq!(tree(&[]).await, "stranger child[archived] └──grandchild sibling");
}

#[tokio::test]
async fn a_sub_agents_commands_and_thread_are_marked_as_its_own() {
    let world = World::new().await;
    let spawn = json!({"message": script(&[Step::sh("true")])}).to_string();
    let ran = world.run(&["exec", &script(&[Step::call("spawn_agent", &spawn), Step::call("wait_agent", "{}")])]).await;
    assert_has(ran.stderr, "sub-agent │ $ true\n");
    let tree = threads(&world, &["tree"]).await;
    assert!(
        tree.lines().nth(1).is_some_and(|line| line.starts_with("└── ") && line.ends_with("[sub-agent]")),
        "{tree}"
    );
}

#[tokio::test]
async fn an_isolated_fork_has_the_files_of_its_turn() {
    let world = World::new().await;
    let id = two_turns(&world).await;
    assert_has(world.fail(&["threads", "fork", &id, "--at", "3"]).await, "no turn 3");
    let fork = threads(&world, &["fork", &id, "--isolated", "--at", "1"]).await;
    assert_eq!(turn_count(&world, fork.trim()).await, 1);
    threads(&world, &["resume", fork.trim(), &script(&[Step::sh("echo had $(cat file); echo 3 > file")])]).await;
    assert_has(world.tool_results().pop().unwrap(), "had 1");
    assert_eq!(world.read("file").unwrap(), "2\n");
}

#[tokio::test]
async fn a_rewind_restores_files_only_if_asked_and_that_can_be_undone() {
    let world = World::new().await;
    let id = two_turns(&world).await;
    assert_has(threads(&world, &["rewind", &id, "--files"]).await, "dropped 1 turn");
    assert_eq!(world.read("file").unwrap(), "1\n");
    assert_has(threads(&world, &["rewind", &id, "--undo"]).await, "put back 1 file");
    assert_eq!(world.read("file").unwrap(), "2\n");
    threads(&world, &["rewind", &id, "--before", "1"]).await;
    assert_eq!((turn_count(&world, &id).await, world.read("file").unwrap()), (0, "2\n".into()));
}
