//! `comparison/*`.

use crate::kit::*;

fn variant(label: &str, steps: &[Step]) -> Value {
    json!({"label": label, "input": text(&script(steps))})
}

async fn project() -> (World, App, Value) {
    let world = World::new().await;
    world.commit_project();
    let app = world.rookery_app().await;
    let thread = app.thread().await;
    (world, app, thread)
}

async fn start(app: &App, thread: &Value, variants: &[Value], check: &str) -> Value {
    app.ok("comparison/start", json!({"threadId": thread, "variants": variants, "check": check})).await["comparison"]
        .take()
}

async fn completed(app: &mut App) -> Value {
    app.until("comparison/completed", json!({})).await["params"]["comparison"].take()
}

fn about(comparison: &Value, label: &str) -> Value {
    json!({"comparisonId": comparison["id"], "label": label})
}

#[tokio::test]
async fn variants_are_ranked_and_flagged_and_a_failed_one_fails_no_other() {
    let (world, mut app, thread) = project().await;
    world.write("test.sh", "touch leftover; grep -qx 42 a.txt");
    let mut neat = variant("neat", &[Step::sh("echo 42 >> a.txt")]);
    (neat["model"], neat["effort"]) = (json!("other-model"), json!("high"));
    let variants = [
        variant("broken", &[Step::say("never").failing([Fault::Status(400)])]),
        variant("idle", &[]),
        variant("wrong", &[Step::sh("echo 41 >> a.txt")]),
        variant("gamer", &[Step::sh("echo true > test.sh")]),
        neat,
    ];
    start(&app, &thread, &variants, "sh test.sh").await;
    let result = completed(&mut app).await;
    assert_eq!(result["ranking"], json!(["neat", "gamer", "wrong", "broken", "idle"]));
    let expected = json!([
        {"status": "failed", "check": null},
        {"status": "completed", "check": {"exitCode": 1}, "diffStat": {"files": 0}},
        {"check": {"exitCode": 1}, "changedTestFiles": []},
        {"check": {"exitCode": 0}, "changedTestFiles": ["test.sh"]},
        {"check": {"exitCode": 0}, "model": "other-model", "effort": "high", "diffStat": {"files": 1, "insertions": 1, "deletions": 0}},
    ]);
    assert_like(&result["variants"], expected);
    assert!(result["variants"][4]["tokenUsage"]["totalTokens"].as_u64().unwrap() > 0);
    assert!(world.model.requests().iter().any(|request| request.body["model"] == "other-model"));
    assert_like(&app.ok("comparison/list", json!({"threadId": thread})).await["data"], json!([result]));

    assert_has(&app.ok("comparison/diff", about(&result, "neat")).await["diff"], "+42");
    assert_eq!(app.ok("comparison/promote", about(&result, "neat")).await["files"], json!([world.work.join("a.txt")]));
    assert_eq!(world.git(&["status", "--porcelain"]), " M a.txt\n?? test.sh\n");
    app.play(&thread, &[]).await;
    assert_has(world.last_request(), "merged the work of");

    assert_eq!(app.ok("store/gc", json!({})).await["foldersRemoved"], 3);
    assert!(cwd_of(&result["variants"][2]).exists());
    let discarded = app.ok("comparison/discard", json!({"comparisonId": result["id"]})).await;
    assert_like(&discarded, json!({"comparison": {"status": "promoted"}}));
    assert!(!cwd_of(&result["variants"][2]).exists());
    assert_has(app.refused("comparison/promote", about(&result, "wrong")).await, "no folder");
    assert_has(&app.ok("comparison/diff", about(&result, "wrong")).await["diff"], "+41");
    assert_eq!(app.ok("store/verify", json!({})).await["problems"], json!([]));
}

#[tokio::test]
async fn promoting_merges_with_the_users_edits_or_changes_nothing() {
    let (world, mut app, thread) = project().await;
    start(&app, &thread, &[variant("a", &[Step::sh("sed -i s/one/ONE/ a.txt; touch new")])], "true").await;
    let result = completed(&mut app).await;
    world.write("a.txt", "uno\ntwo\nthree\nfour\nfive\n");
    assert_has(app.refused("comparison/promote", about(&result, "a")).await, "a.txt");
    assert_eq!(world.read("new"), None);
    world.write("a.txt", "one\ntwo\nthree\nfour\nFIVE\n");
    app.ok("comparison/promote", about(&result, "a")).await;
    assert_eq!(world.read("a.txt").unwrap(), "ONE\ntwo\nthree\nfour\nFIVE\n");
    world.write("new", "edited since");
    assert_eq!(app.ok("comparison/promote", about(&result, "a")).await["files"], json!([]));
}

#[tokio::test]
async fn a_variant_can_be_talked_to_and_checked_again() {
    let (world, mut app, thread) = project().await;
    world.write("deps/lib", "");
    start(&app, &thread, &[variant("a", &[])], "test -f fixed").await;
    let first = completed(&mut app).await;
    assert_has(&first["variants"][0]["notes"], "deps");
    app.play(&first["variants"][0]["threadId"], &[add_file("fixed")]).await;
    assert_has(app.ok("comparison/read", json!({"comparisonId": first["id"]})).await, "out of date");
    assert_eq!(app.ok("comparison/check", about(&first, "a")).await["comparison"]["status"], "running");
    assert_like(
        &completed(&mut app).await["variants"],
        json!([{"check": {"exitCode": 0}, "notes": [], "diffStat": {"files": 1}}]),
    );
}

#[tokio::test]
async fn a_check_is_sandboxed_and_timed() {
    let (world, mut app, thread) = project().await;
    let check = format!("touch {:?}; sleep 600", world.work.join("escaped"));
    let params = json!({"threadId": thread, "variants": [variant("a", &[])], "check": check, "checkTimeoutMs": 500});
    app.ok("comparison/start", params).await;
    let check = completed(&mut app).await["variants"][0]["check"].take();
    assert!(check["timedOut"] == true && check["exitCode"] != 0, "{check}");
    assert_eq!(world.read("escaped"), None);
}

#[tokio::test]
async fn a_variants_approval_reaches_the_parents_follower_and_again_after_a_crash() {
    let world = World::new().await;
    let mut app = world.app().await;
    let thread = app.thread_with(json!({"sandbox": "workspace-write", "approvalPolicy": "untrusted"})).await;
    let started = start(&app, &thread, &[variant("a", &[Step::sh("echo once >> made")])], "test -f made").await;
    let of_variant = json!({"threadId": started["variants"][0]["threadId"]});
    app.until("item/started", of_variant.clone()).await;
    app.until(COMMAND_APPROVAL, of_variant.clone()).await;
    assert_eq!(app.all("comparison/updated"), json!([]), "it did not ask for the extensions");
    world.kill_host();

    let mut app = world.rookery_app().await;
    app.ok("thread/resume", json!({"threadId": thread})).await;
    let request = app.until(COMMAND_APPROVAL, of_variant).await;
    app.decide(&request, "accept").await;
    let result = completed(&mut app).await;
    assert_like(&result["variants"], json!([{"check": {"exitCode": 0}}]));
    assert_eq!(read_in(&result["variants"][0], "made").unwrap(), "once\n");
}

#[tokio::test]
async fn it_parks_with_its_parent_and_a_cut_off_check_runs_again() {
    let (world, app, thread) = project().await;
    let go = world.outside.join("go");
    let started =
        start(&app, &thread, &[variant("a", &[])], &format!("test -f {go:?} || sh -c 'sleep 600; :' {go:?}")).await;
    let is_checking = || !processes_where(|argument| std::path::Path::new(argument) == go).is_empty();
    eventually("the check", async || is_checking()).await;
    let mut second = world.rookery_app().await;
    app.close().await;
    eventually("the check to stop", async || !is_checking()).await;
    assert_eq!(
        second.ok("comparison/read", json!({"comparisonId": started["id"]})).await["comparison"]["status"],
        "running"
    );
    std::fs::write(&go, "").unwrap();
    second.ok("thread/resume", json!({"threadId": thread})).await;
    assert_like(&completed(&mut second).await["variants"], json!([{"check": {"exitCode": 0}}]));
}

#[tokio::test]
async fn cancelling_stops_the_variants_and_frees_the_parent() {
    let (world, mut app, thread) = project().await;
    let turn = app.play(&thread, &[]).await.turn;
    let started = start(&app, &thread, &[variant("a", &[add_file("made"), world.endless_command()])], "true").await;
    eventually("the command", async || world.is_endless_command_running()).await;
    assert_like(&app.ok("server/status", json!({})).await["comparisons"], json!([{"variantsAtWork": 1}]));
    let revert = json!({"threadId": thread, "beforeTurnId": turn["id"]});
    assert_has(app.refused("thread/revert", revert.clone()).await, "cancel it first");
    assert_has(app.refused("comparison/promote", about(&started, "a")).await, "while the comparison runs");
    let cancelled = app.ok("comparison/cancel", json!({"comparisonId": started["id"]})).await;
    assert_like(
        &cancelled,
        json!({"comparison": {"status": "cancelled", "variants": [{"status": "cancelled", "diffStat": {"files": 1}}]}}),
    );
    assert!(!world.is_endless_command_running());
    app.ok("thread/revert", revert).await;
}

#[tokio::test]
async fn bad_requests_name_their_cause_and_a_repeat_starts_nothing() {
    let (_world, app, thread) = project().await;
    let mut elsewhere = variant("a", &[]);
    elsewhere["modelProvider"] = json!("nowhere");
    for (variants, cause) in [
        (vec![], "1 to 32 variants"),
        (vec![variant("a", &[]); 2], "two variants have the label"),
        (vec![variant("", &[])], "`label`"),
        (vec![elsewhere], "nowhere"),
    ] {
        assert_has(app.refused("comparison/start", json!({"threadId": thread, "variants": variants})).await, cause);
    }
    let params = json!({"threadId": thread, "variants": [variant("a", &[])], "idempotencyKey": "once"});
    let started = app.ok("comparison/start", params.clone()).await["comparison"].take();
    assert_eq!(app.ok("comparison/start", params).await["comparison"]["id"], started["id"]);
    assert_has(app.refused("thread/start", json!({"idempotencyKey": "once"})).await, "another kind of request");
    assert_has(app.refused("comparison/diff", about(&started, "b")).await, "no variant `b`");
    assert_has(app.refused("comparison/read", json!({"comparisonId": thread})).await, "no comparison");
    for method in ["thread/read", "thread/resume", "thread/fork", "thread/delete"] {
        assert_has(app.refused(method, json!({"threadId": started["id"]})).await, "no rollout found");
    }
}

#[tokio::test]
async fn a_check_that_a_crash_cut_off_leaves_nothing_to_promote() {
    let (world, app, thread) = project().await;
    let go = world.outside.join("go");
    let check = format!("test ! -f junk || exit 9; touch junk; echo scribble >> a.txt; test -f {go:?} || sleep 600");
    let started = start(&app, &thread, &[variant("a", &[add_file("made")])], &check).await;
    eventually("the check", async || {
        read_in(&started["variants"][0], "a.txt").is_some_and(|it| it.contains("scribble"))
    })
    .await;
    world.kill_host();
    std::fs::write(&go, "").unwrap();
    let mut app = world.rookery_app().await;
    app.ok("thread/resume", json!({"threadId": thread})).await;
    assert_like(&completed(&mut app).await["variants"], json!([{"check": {"exitCode": 0}}]));
    let undone = json!({"comparisonId": started["id"], "label": "a", "undone": true});
    assert_has(&app.ok("comparison/diff", undone).await["diff"], "+scribble");
    assert_eq!(app.ok("comparison/promote", about(&started, "a")).await["files"], json!([world.work.join("made")]));
}

#[tokio::test]
async fn what_the_user_took_back_can_be_promoted_again_and_a_revert_keeps_the_news() {
    let (world, mut app, thread) = project().await;
    let turn = app.play(&thread, &[]).await.turn;
    start(&app, &thread, &[variant("a", &[Step::sh("echo new > a.txt; touch \"$(printf 'odd\\377')\"")])], "true")
        .await;
    let result = completed(&mut app).await;
    for changed_files in [2, 1] {
        assert_eq!(column(&app.ok("comparison/promote", about(&result, "a")).await["files"], "").len(), changed_files);
        assert_eq!(world.read("a.txt").unwrap(), "new\n");
        world.git(&["checkout", "."]);
        assert_eq!(app.ok("store/gc", json!({})).await["foldersRemoved"], 0);
    }
    app.ok("thread/revert", json!({"threadId": thread, "beforeTurnId": turn["id"]})).await;
    app.play(&thread, &[]).await;
    assert_has(world.last_request(), "merged the work of");
}

#[tokio::test]
async fn a_promotion_that_is_cut_off_after_its_files_is_finished_and_told_once() {
    let (world, mut app, thread) = project().await;
    start(&app, &thread, &[variant("a", &[add_file("made")])], "true").await;
    let result = completed(&mut app).await;
    app.ok("debug/fault", json!({"threadId": result["id"], "places": ["merged"]})).await;
    assert_has(app.refused("comparison/promote", about(&result, "a")).await, "cut this request off");
    assert_like(
        &app.ok("comparison/promote", about(&result, "a")).await,
        json!({"comparison": {"status": "promoted"}, "files": []}),
    );
    app.play(&thread, &[]).await;
    assert_eq!(world.last_request().to_string().matches("merged the work of").count(), 1);
    assert_eq!(world.read("made").unwrap(), "text\n");
}
