//! That a thread's sandbox is the one its commands get. `os` tests the sandbox itself.

use crate::kit::*;

/// Which of these commands succeed under a policy.
async fn succeed<const N: usize>(app: &mut App, policy: Value, commands: [&str; N]) -> [bool; N] {
    let thread = app.thread().await;
    let input = text(&script(&commands.map(Step::sh)));
    let played = app.play_with(json!({"threadId": thread, "input": input, "sandboxPolicy": policy})).await;
    let statuses = column(&played.items_of("commandExecution"), "/status");
    std::array::from_fn(|position| statuses[position] == "completed")
}

/// Each test holds in both modes of the sandbox.
pub async fn in_each_mode(test: impl AsyncFn(&World, &mut App)) {
    for forbids_namespaces in [false, true] {
        let world = World::new().await;
        let mut command = world.command(&["app-server"]);
        let mut app =
            if forbids_namespaces { without_namespaces(|| App::spawn(&mut command)) } else { App::spawn(&mut command) };
        let mode = app.initialize(Value::Null).await["rookery"]["sandbox"].take();
        assert!(mode == "landlock" || (mode == "namespaces" && !forbids_namespaces), "{mode}");
        test(&world, &mut app).await;
    }
}

#[tokio::test]
async fn each_policy_allows_its_writes_and_no_others() {
    in_each_mode(async |world, app| {
        let workspace =
            |key: &str, value: Value| json!({"type": "workspaceWrite", "excludeSlashTmp": true, key: value});
        let commands = ["ls ../outside", "echo > inside", "echo > $TMPDIR/file", "echo > ../outside/file"];
        for (policy, expected) in [
            (json!({"type": "readOnly"}), [true, false, false, false]),
            (workspace("writableRoots", json!([])), [true, true, true, false]),
            (workspace("excludeTmpdirEnvVar", json!(true)), [true, true, false, false]),
            (workspace("writableRoots", json!([world.outside])), [true; 4]),
            (json!({"type": "dangerFullAccess"}), [true; 4]),
        ] {
            assert_eq!(succeed(app, policy.clone(), commands).await, expected, "{policy}");
        }
    })
    .await;
}

#[tokio::test]
async fn the_network_is_closed_unless_the_policy_opens_it() {
    in_each_mode(async |world, app| {
        let address = world.model.base_url().replace("http://", "").replace("/v1", "").replace(':', "/");
        let connect = format!("bash -c 'exec 3<>/dev/tcp/{address}'");
        for open in [false, true] {
            assert_eq!(
                succeed(app, json!({"type": "workspaceWrite", "networkAccess": open}), [&connect]).await,
                [open]
            );
        }
    })
    .await;
}

#[tokio::test]
async fn git_hooks_the_home_and_keys_are_out_of_reach() {
    in_each_mode(async |world, app| {
        world.write(".git/HEAD", "ref: refs/heads/main\n");
        world.write(".git/hooks/README", "");
        world.write("../home/auth.json", "{}");
        let commands = [
            "cat .git/HEAD",
            "echo id > .git/hooks/pre-commit",
            "echo >> ../home/config.toml",
            "cat ../home/auth.json",
            "find ../home/rookery -type f -exec head -c 1 {} + | grep -qa ''",
            "env | grep sk-",
        ];
        let allowed = succeed(app, json!({"type": "workspaceWrite"}), commands).await;
        assert_eq!(allowed, [true, false, false, false, false, false]);
        assert_eq!(world.read(".git/hooks/pre-commit"), None);
        let unconfined = succeed(app, json!({"type": "dangerFullAccess"}), commands).await;
        assert_eq!(unconfined, [true, true, true, true, true, false]);
    })
    .await;
}

#[tokio::test]
async fn a_patch_cannot_leave_the_sandbox_through_a_link() {
    let world = World::new().await;
    std::os::unix::fs::symlink(&world.outside, world.work.join("link")).unwrap();
    let mut app = world.app().await;
    let thread = app.thread_with(json!({"sandbox": "workspace-write", "approvalPolicy": "never"})).await;
    let played = app.play(&thread, &[add_file("link/file"), add_file(".git/config"), add_file("file")]).await;
    assert_eq!(column(&played.items_of("fileChange"), "/status"), ["declined", "declined", "completed"]);
    assert_eq!((world.read("link/file"), world.read(".git/config")), (None, None));
}

#[tokio::test]
async fn a_patch_cannot_show_a_hidden_file() {
    const SECRET: &str = "only-in-auth-json";
    let world = World::new().await;
    let content = format!("{{\n\"note\": \"{SECRET}\"\n}}\n");
    world.write("../home/auth.json", &content);
    std::os::unix::fs::symlink(world.home.join("auth.json"), world.work.join("link")).unwrap();
    let operations = [
        "Update File: ../home/auth.json\n@@\n \"note\": \"only-in-auth\"\n+a near miss is quoted",
        "Update File: ../home/auth.json\n*** Move to: copy\n@@\n {\n+moved",
        "Update File: link\n@@\n {\n+through a link",
        "Delete File: ../home/auth.json",
        "Add File: ../home/auth.json\n+replaced",
    ];
    let patches = operations.map(|operation| Step::patch(format!("*** Begin Patch\n*** {operation}\n*** End Patch")));
    let mut app = world.app().await;
    for sandbox in ["read-only", "workspace-write"] {
        let thread = app.thread_with(json!({"sandbox": sandbox, "approvalPolicy": "never"})).await;
        let played = app.play(&thread, &patches).await;
        assert_eq!(world.tool_results().len(), patches.len());
        world.tool_results().iter().for_each(|result| assert_has(result, "the sandbox hides this path"));
        let shown = json!([world.last_request(), played.events]).to_string();
        assert!(!shown.contains(SECRET), "{shown}");
    }
    assert_eq!((world.read("../home/auth.json"), world.read("copy")), (Some(content), None));
}
