//! Commands that run on after their call, and the user's own commands in a thread.

use crate::{kit::*, sandbox::in_each_mode};

/// A call with this waits for the command's end.
const LONG: u64 = 60_000;

fn exec(arguments: Value) -> Step {
    Step::call("exec_command", &arguments.to_string())
}

fn on_terminal(command: &str) -> Step {
    exec(json!({"cmd": command, "tty": true, "yield_time_ms": 0}))
}

fn write(id: u32, chars: &str, yield_ms: u64) -> Step {
    Step::call("write_stdin", &json!({"session_id": id, "chars": chars, "yield_time_ms": yield_ms}).to_string())
}

async fn listed(app: &App, thread: &Value) -> Vec<Value> {
    column(&app.ok("thread/backgroundTerminals/list", json!({"threadId": thread})).await["data"], "/processId")
}

/// A thread whose terminal 1 runs the endless command.
async fn thread_with_terminal(world: &World, app: &mut App) -> (Value, Played) {
    let thread = app.thread().await;
    let played = app.play(&thread, &[on_terminal(&world.endless_script())]).await;
    eventually("the command to start", async || world.is_endless_command_running()).await;
    (thread, played)
}

async fn assert_told(world: &World, app: &mut App, thread: &Value, cause: &str) {
    app.play(thread, &[write(1, "", 0)]).await;
    let notes: Vec<_> = world.notes().into_iter().filter(|note| note.contains("sessions [1] are gone")).collect();
    assert!(notes.len() == 1 && notes[0].contains(cause), "{notes:?}");
    assert_has(world.tool_results().last().unwrap(), "There is no session 1");
}

#[tokio::test]
async fn a_python_repl_is_driven_through_the_pty_in_every_sandbox() {
    in_each_mode(async |world, app| {
        for sandbox in ["read-only", "workspace-write", "danger-full-access"] {
            let thread = app.thread_with(json!({"sandbox": sandbox})).await;
            let last = "print('é', x + 1, sys.stdin.isatty()); sys.exit(3)\n";
            let steps = [on_terminal("python3 -q"), write(1, "import sys; x = 6 * 7\n", 0), write(1, last, LONG)];
            let played = app.play(&thread, &steps).await;
            let results = world.tool_results();
            assert_has(&results[0], "session ID 1");
            assert_has(&results[2], "Exit code 3");
            assert_has(&results[2], "é 43 True\r\n");
            assert_has(results.concat(), ">>> ");

            let items = played.items_of("commandExecution");
            let expected = json!([
                {"source": "unifiedExecStartup", "processId": "1", "status": "completed", "exitCode": null},
                {"source": "unifiedExecInteraction", "processId": "1", "status": "completed", "exitCode": null},
                {"source": "unifiedExecInteraction", "processId": "1", "status": "failed", "exitCode": 3},
            ]);
            assert_like(&items, expected);
            let typed =
                json!([{"itemId": items[1]["id"]}, {"itemId": items[2]["id"], "processId": "1", "stdin": last}]);
            assert_like(&played.all("item/commandExecution/terminalInteraction"), typed);
            for item in column(&items, "") {
                let is_about = |event: &&Value| event["params"]["itemId"] == item["id"];
                let end = played.events.iter().rposition(|event| event["params"]["item"]["id"] == item["id"]).unwrap();
                let deltas =
                    played.events[..end].iter().filter(is_about).filter_map(|it| it["params"]["delta"].as_str());
                assert_eq!(deltas.collect::<String>(), item["aggregatedOutput"]);
                assert_eq!(played.events[end..].iter().find(is_about), None);
            }
            assert_eq!(column(&played.all("item/started"), "/item/id"), column(&played.items(), "/id"));
            assert_eq!(app.read(&thread).await["turns"][0]["items"], played.items());
            assert!(listed(app, &thread).await.is_empty());
        }
    })
    .await;
}

#[tokio::test]
async fn a_command_runs_on_between_turns_and_its_output_waits_to_be_read() {
    let world = World::new().await;
    let mut app = world.app().await;
    let thread = app.thread().await;
    let script = "until [ -e go ]; do sleep 0.01; done; yes | head -c 2000000; echo last";
    let steps = [
        exec(json!({"cmd": "echo quick", "yield_time_ms": LONG})),
        exec(json!({"cmd": script, "yield_time_ms": 0})),
        write(2, "text", 0),
    ];
    let items = app.play(&thread, &steps).await.items_of("commandExecution");
    assert_like(&items, json!([{"exitCode": 0, "aggregatedOutput": "quick\n"}, {"exitCode": null}]));
    assert_has(&world.tool_results()[2], "start it with `tty`");
    let list = app.ok("thread/backgroundTerminals/list", json!({"threadId": thread})).await;
    let entry = json!({"itemId": items[1]["id"], "processId": "2", "command": script, "cwd": world.work});
    assert_like(&list, json!({"data": [entry], "nextCursor": null}));

    world.write("go", "");
    eventually("the command to end", async || listed(&app, &thread).await.is_empty()).await;
    app.play(&thread, &[write(2, "", LONG), write(2, "", 0)]).await;
    let results = world.tool_results();
    assert!(results[3].starts_with("Exit code 0") && results[3].ends_with("y\nlast\n") && results[3].len() < 33_000);
    assert_has(&results[4], "There is no session 2");
}

#[tokio::test]
async fn the_model_can_interrupt_or_kill_a_command_unasked_and_a_timeout_still_holds() {
    let world = World::new().await;
    let mut app = world.app().await;
    let thread = app.thread().await;
    let steps = [
        on_terminal("exec sleep 600"),
        write(1, "\u{3}", LONG),
        exec(json!({"cmd": "sleep 600", "yield_time_ms": 0})),
        write(2, "\u{3}", 0),
        on_terminal("trap '' INT; sleep 600"),
        Step::call("write_stdin", r#"{"session_id": "3", "terminate": true}"#),
        exec(json!({"cmd": "sleep 600", "yield_time_ms": LONG, "timeout_ms": 20})),
    ];
    app.play(&thread, &steps).await;
    let results = world.tool_results();
    for (position, expected) in
        [(1, "Exit code 130"), (3, "Killed on request"), (5, "Killed on request"), (6, "Timed out")]
    {
        assert_has(&results[position], expected);
    }
}

#[tokio::test]
async fn terminals_are_bounded_paged_and_cleaned() {
    let world = World::new().await;
    let mut app = world.app().await;
    let thread = app.thread().await;
    let many = (1..17).fold(on_terminal("cat"), |step, _| step.and(on_terminal("cat")));
    app.play(&thread, &[many, exec(json!({"cmd": "echo quick", "yield_time_ms": LONG}))]).await;
    let results = world.tool_results();
    assert_eq!(results.iter().filter(|result| result.contains("too many sessions")).count(), 1);
    assert_has(&results[17], "quick");

    let (method, all) = ("thread/backgroundTerminals/list", listed(&app, &thread).await);
    let first = app.ok(method, json!({"threadId": thread, "limit": 10})).await;
    let second = app.ok(method, json!({"threadId": thread, "cursor": first["nextCursor"]})).await;
    assert_eq!(
        [column(&first["data"], "/processId"), column(&second["data"], "/processId")],
        [&all[..10], &all[10..16]]
    );
    app.ok("thread/backgroundTerminals/clean", json!({"threadId": thread})).await;
    assert!(listed(&app, &thread).await.is_empty());
}

#[tokio::test]
async fn typing_needs_approval_wherever_a_command_with_the_same_rights_would() {
    let world = World::new().await;
    let mut app = world.app().await;
    let outside = world.outside.join("made");
    let escalated = json!({"cmd": "sh", "tty": true, "yield_time_ms": 0, "sandbox_permissions": "require_escalated"});
    let cases = [
        (exec(escalated), json!({}), outside.clone()),
        (on_terminal("sh"), json!({"sandboxPolicy": {"type": "readOnly"}}), world.work.join("tightened")),
        (on_terminal("sh"), json!({"cwd": world.outside}), world.work.join("moved")),
        (on_terminal("sh"), json!({"approvalPolicy": "untrusted"}), world.work.join("untrusted")),
    ];
    for (start, mut change, file) in cases {
        let thread = app.thread().await;
        let turn = app.begin(&thread, &[start]).await;
        if file == outside {
            let question = app.until(COMMAND_APPROVAL, json!({"turnId": turn, "kind": "command"})).await;
            app.decide(&question, "acceptForSession").await;
        }
        app.finish(&turn).await;
        change["threadId"] = thread.clone();
        app.ok("thread/settings/update", change).await;

        let steps = [write(1, "", 0), write(1, "exit 9\n", LONG), write(1, &format!("touch {file:?}; exit\n"), LONG)];
        let turn = app.begin(&thread, &steps).await;
        for (decision, shown) in [("decline", r#""exit 9\n""#), ("accept", "touch")] {
            let question = app.until(COMMAND_APPROVAL, json!({"turnId": turn, "kind": "writeStdin"})).await;
            assert_has(question["params"]["command"].as_str().unwrap(), shown);
            app.decide(&question, decision).await;
        }
        let items = app.finish(&turn).await.items_of("commandExecution");
        assert_like(&items, json!([{"status": "completed"}, {"status": "declined"}, {"exitCode": 0}]));
        assert!(file.exists());
    }
}

#[tokio::test]
async fn typing_is_refused_where_nobody_may_approve_and_where_a_rule_forbids_it() {
    let world = World::new().await;
    std::fs::create_dir(world.home.join("rules")).unwrap();
    std::fs::write(world.home.join("rules/own.rules"), r#"prefix_rule(pattern = ["rm"], decision = "forbidden")"#)
        .unwrap();
    let mut app = world.app().await;
    let thread = app.thread_with(json!({"sandbox": "danger-full-access", "approvalPolicy": "never"})).await;
    app.play(&thread, &[on_terminal("sh"), write(1, "true\rrm absent\r", 0)]).await;
    app.ok("thread/settings/update", json!({"threadId": thread, "sandboxPolicy": {"type": "workspaceWrite"}})).await;
    app.play(&thread, &[write(1, "touch made\n", 0)]).await;
    assert_has(&world.tool_results()[1], "A rule of the user's forbids this");
    assert_has(&world.tool_results()[2], "more rights than the sandbox");
}

#[tokio::test]
async fn an_interrupt_ends_the_terminals_that_its_turn_drove_and_spares_those_it_only_read() {
    let world = World::new().await;
    let mut app = world.app().await;
    let (thread, _) = thread_with_terminal(&world, &mut app).await;
    for (steps, left) in
        [([on_terminal("cat"), write(1, "", LONG)], vec![json!("1")]), ([Step::sh(":"), write(1, "x", LONG)], vec![])]
    {
        let turn = app.begin(&thread, &steps).await;
        app.until("item/commandExecution/terminalInteraction", json!({"turnId": turn})).await;
        app.ok("turn/interrupt", json!({"threadId": thread, "turnId": turn})).await;
        let played = app.finish(&turn).await;
        assert_eq!(column(&played.all("item/started"), "/item/id"), column(&played.items(), "/id"));
        assert_eq!((world.is_endless_command_running(), listed(&app, &thread).await), (!left.is_empty(), left));
    }
}

#[tokio::test]
async fn stopping_archiving_reverting_and_deleting_answer_once_the_processes_are_gone() {
    let world = World::new().await;
    let mut app = world.app().await;
    let (thread, _) = thread_with_terminal(&world, &mut app).await;
    for terminated in [true, false] {
        let answer =
            app.ok("thread/backgroundTerminals/terminate", json!({"threadId": thread, "processId": "1"})).await;
        assert_eq!((answer, world.is_endless_command_running()), (json!({"terminated": terminated}), false));
    }
    assert_told(&world, &mut app, &thread, "the user stopped").await;

    let (thread, _) = thread_with_terminal(&world, &mut app).await;
    let later = app.play(&thread, &[]).await.turn;
    app.ok("thread/revert", json!({"threadId": thread, "beforeTurnId": later["id"]})).await;
    assert!(!world.is_endless_command_running());
    assert_told(&world, &mut app, &thread, "an earlier point").await;

    for method in ["thread/archive", "thread/delete"] {
        let (thread, _) = thread_with_terminal(&world, &mut app).await;
        app.ok(method, json!({"threadId": thread})).await;
        assert!(!world.is_endless_command_running());
    }
}

#[tokio::test]
async fn a_fork_gets_no_terminal_and_none_survives_unloading_or_a_crash() {
    let world = World::new().await;
    let mut app = world.app().await;
    let (thread, _) = thread_with_terminal(&world, &mut app).await;
    let fork = app.ok("thread/fork", json!({"threadId": thread})).await["thread"]["id"].take();
    assert_told(&world, &mut app, &fork, "forked").await;
    assert_eq!(listed(&app, &thread).await, ["1"]);

    app.ok("thread/unsubscribe", json!({"threadId": thread})).await;
    eventually("the command to die", async || !world.is_endless_command_running()).await;
    assert_told(&world, &mut app, &thread, "closed for a while").await;

    let (thread, _) = thread_with_terminal(&world, &mut app).await;
    world.kill_host();
    eventually("the command to die", async || !world.is_endless_command_running()).await;
    assert_told(&world, &mut world.app().await, &thread, "closed for a while").await;
}

#[tokio::test]
async fn a_sub_agents_terminals_end_with_its_turn() {
    let world = World::new().await;
    let mut app = world.app().await;
    let thread = app.thread().await;
    let task = json!({"message": script(&[on_terminal(&world.endless_script())])});
    app.play(&thread, &[Step::call("spawn_agent", &task.to_string()), Step::call("wait_agent", "{}")]).await;
    assert_has(world.tool_results().concat(), "done");
    assert!(!world.is_endless_command_running());
}

#[cfg(debug_assertions)]
#[tokio::test]
async fn a_panic_in_a_terminal_costs_that_terminal_alone() {
    let world = World::new().await;
    let mut app = world.app().await;
    let (thread, _) = thread_with_terminal(&world, &mut app).await;
    app.ok("debug/fault", json!({"threadId": thread, "places": ["tool"]})).await;
    assert_eq!(app.play(&thread, &[write(1, "", LONG)]).await.answer(), "done");
    assert_has(&world.tool_results()[1], "outcome is unknown");
    eventually("the command to die", async || !world.is_endless_command_running()).await;
    assert_eq!(app.ok("server/status", json!({})).await["restarts"], 0);
}

async fn shell_command(app: &mut App, thread: &Value, command: &str) -> Value {
    app.ok("thread/shellCommand", json!({"threadId": thread, "command": command})).await;
    let started = app.until("item/started", json!({"threadId": thread, "item": {"source": "userShell"}})).await;
    started["params"]["turnId"].clone()
}

#[tokio::test]
async fn the_users_command_runs_unconfined_in_a_turn_of_its_own_and_the_model_learns_of_it() {
    let world = World::new().await;
    let mut app = world.app().await;
    let thread = app.thread_with(json!({"sandbox": "read-only", "approvalPolicy": "untrusted"})).await;
    let turn = shell_command(&mut app, &thread, "echo $((6 * 7)) | tee made").await;
    let played = app.finish(&turn).await;
    assert_like(&played.items(), json!([{"aggregatedOutput": "42\n", "exitCode": 0}]));
    assert_eq!(app.read(&thread).await["turns"][0]["items"], played.items());
    assert!(world.model.requests().is_empty() && world.read("made").is_some());
    app.play(&thread, &[]).await;
    assert_has(world.user_messages(), "tee made");

    let turn = shell_command(&mut app, &thread, &world.endless_script()).await;
    app.until("item/commandExecution/outputDelta", json!({"turnId": turn})).await;
    app.ok("turn/interrupt", json!({"threadId": thread, "turnId": turn})).await;
    assert_eq!(app.finish(&turn).await.turn["status"], "interrupted");
    assert!(!world.is_endless_command_running());
    assert_has(app.refused("thread/shellCommand", json!({"threadId": thread, "command": " "})).await, "`command`");
}

#[tokio::test]
async fn the_users_command_runs_beside_a_turn_which_waits_for_it_and_a_crash_does_not_repeat_it() {
    let world = World::new().await;
    let mut app = world.app().await;
    let thread = app.thread().await;
    let turn = app.begin(&thread, &[Step::say("abcd").chunks(2).gated("rest")]).await;
    assert_eq!(shell_command(&mut app, &thread, "echo quick").await, turn);
    app.until("item/completed", json!({"item": {"aggregatedOutput": "quick\n"}})).await;
    shell_command(&mut app, &thread, "echo x >> count; echo started; sleep 600").await;
    app.until("item/commandExecution/outputDelta", json!({"delta": "started\n"})).await;
    world.model.open_gate("rest");
    app.until("thread/tokenUsage/updated", json!({"turnId": turn})).await;
    assert_eq!(app.read(&thread).await["turns"][0]["status"], "inProgress");

    world.kill_host();
    let mut app = world.app().await;
    app.ok("thread/resume", json!({"threadId": thread})).await;
    assert_eq!(app.finish(&turn).await.answer(), "abcd");
    assert_eq!((world.read("count").unwrap().as_str(), world.model.requests().len()), ("x\n", 1));
    assert_like(&app.read(&thread).await["turns"][0]["items"][3], json!({"source": "userShell", "status": "failed"}));
}
