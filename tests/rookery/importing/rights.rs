//! An imported thread may do no more than it could.

use super::*;

#[tokio::test]
async fn rights_are_the_threads_own_or_fewer_whatever_is_configured() {
    let world = World::new().await;
    world.configure("sandbox_mode = 'danger-full-access'\napprovals_reviewer = 'auto_review'");
    let (work, read_only) = ((path(&world.work), "write"), json!({"type": "readOnly", "networkAccess": false}));
    let writes = json!({"type": "workspaceWrite", "writableRoots": [world.outside], "networkAccess": false,
        "excludeSlashTmp": true, "excludeTmpdirEnvVar": true});
    let cases = [
        (profile(&[]), read_only.clone()),
        (json!({"type": "disabled"}), json!({"type": "dangerFullAccess"})),
        (profile(&[work.clone(), (path(&world.outside), "write"), (path(world.work.join(".git")), "read")]), writes),
        (profile(&[work, (path(world.work.join("vendor")), "read")]), read_only.clone()),
        (Value::Null, read_only),
    ];
    let app = world.app().await;
    for (number, (profile, sandbox)) in (1..).zip(cases) {
        Rollout::new(&world, number).turn(1).rights(profile).save();
        let resumed = app.ok("thread/resume", json!({"threadId": id(number)})).await;
        assert_like(&resumed, json!({"sandbox": sandbox, "approvalPolicy": "never", "approvalsReviewer": "user"}));
    }
}

#[tokio::test]
async fn a_folder_that_was_not_writable_is_not_now() {
    let world = World::new().await;
    Rollout::new(&world, 1).rights(profile(&[(path(&world.outside), "write")])).turn(1).save();
    world.succeed(&["exec", "resume", &id(1), &script(&[Step::sh("touch here ../outside/there")])]).await;
    assert_eq!((world.read("here"), world.read("../outside/there")), (None, Some(String::new())));
}

#[tokio::test]
async fn a_thread_from_which_files_were_hidden_comes_over_only_by_force() {
    let world = World::new().await;
    Rollout::new(&world, 1).rights(profile(&[(path(&world.outside), "deny")])).turn(1).save();
    let (app, params) = (world.app().await, json!({"threadId": id(1)}));
    assert_has(app.refused("thread/resume", params.clone()).await.message, "hides files");
    assert_like(&import(&world, &[]).await, json!([{"outcome": "failed"}]));
    assert_like(&import(&world, &["--force"]).await, json!([{"outcome": "imported"}]));
    assert_eq!(app.ok("thread/resume", params).await["sandbox"]["type"], "readOnly");
}
