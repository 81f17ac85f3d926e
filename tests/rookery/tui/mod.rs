//! The terminal client, driven in tmux. `.ci/tui` runs these, and `--nocapture` prints each screen.

mod pane;

use pane::Pane;
use rustix::process::Signal;

use crate::{kit::*, mcp, serving::Server};

const HOSTILE: &str = "\x1b[2J\x1b]2;owned\x07\x1b[?1049l\u{9b}31m\u{202e}";
const IDLE: &str = "Ask for anything";

async fn project() -> World {
    let world = World::new().await;
    world.write("answer", "0\n");
    world.commit_project();
    world
}

fn plan(first: &str, second: &str) -> Step {
    let plan = json!([{"step": "Edit the list", "status": first}, {"step": "Publish it", "status": second}]);
    Step::call("update_plan", &json!({ "plan": plan }).to_string())
}

async fn approve_a_command(world: &World, pane: &Pane<'_>) {
    let patch = Step::patch("*** Begin Patch\n*** Update File: a.txt\n@@\n one\n-two\n+二番目\n three\n*** End Patch");
    let publish = Step::escalated("echo ran >> ../outside/log; echo published", "the log is outside the project");
    let answer = Step::say("## Done\n\n- `a.txt` has **one** new line\n- it is published");
    let steps = [
        plan("inProgress", "pending").thinking("The list comes first"),
        patch,
        publish,
        plan("completed", "completed"),
        answer,
    ];
    pane.see(&["Rookery", IDLE]).await;
    pane.prompt("Translate and publish", &steps).await;
    pane.see(&["Run this outside the sandbox?", "the log is outside", "2 -two", "2 +二番目", "▸ Edit the list"]).await;
    // Words that were meant for the composer answer nothing.
    pane.write("1 yes").await;
    pane.see(&["› 1 yes", "Run this outside the sandbox?"]).await;
    assert_eq!(world.read("../outside/log"), None);
    pane.press("Tab 1 Enter").await;
    pane.see(&["│ published", "- a.txt has one new line", "✓ Publish it", "› 1 yes", "!Working"]).await;
    assert_eq!(world.read("../outside/log").unwrap(), "ran\n");
    pane.press("C-c").await;
}

async fn compare_and_promote(world: &World, pane: &Pane<'_>) {
    for (hint, value) in [("guess", 41), ("think", 42)] {
        let steps = vec![Step::sh(format!("echo {value} > answer")), Step::say("Written").gated("variants")];
        world.model.teach(&format!("Find the answer\n\n{hint}"), steps);
    }
    pane.enter("/compare Find the answer").await;
    pane.enter("echo it is $(cat answer); grep -q 42 answer").await;
    pane.see(&["Which variants?"]).await;
    pane.enter("-v label=quick,prompt=guess -v label=careful,prompt=think").await;
    pane.see(&["exit 0: echo 41", "exit 0: echo 42", "running"]).await;
    world.model.open_gate("variants");
    pane.see(&["▸ 1  careful  passed", "failed (exit 1)", "it is 41", "1 +42", "1 +41"]).await;
    pane.press("p").await;
    pane.see(&["Promote careful?"]).await;
    assert_eq!(world.read("answer").unwrap(), "0\n");
    pane.press("1 Enter").await;
    pane.see(&["Promoted careful, which changed 1 file", "passed, promoted"]).await;
    assert_eq!(world.read("answer").unwrap(), "42\n");
}

/// `break_it` runs while an answer streams.
async fn survive(world: &World, pane: &Pane<'_>, name: &str, break_it: impl AsyncFnOnce()) {
    let (prompt, answer) = (format!("Outlast {name}"), format!("alpha-{name} and then at last omega"));
    let steps =
        [Step::sh(format!("echo {name} | tee -a ../tmp/{name} | rev")), Step::say(&answer).chunks(2).gated(name)];
    pane.prompt(&prompt, &steps).await;
    pane.see(&[&format!("alpha-{name}"), "Working"]).await;
    pane.write("a draft").await;
    pane.see(&["› a draft"]).await;
    break_it().await;
    world.model.open_gate(name);
    let screen = pane.see(&[&answer, "› a draft", "!Working", "!Reconnecting"]).await;
    for once in [prompt, format!("alpha-{name}"), format!("$ echo {name}")] {
        assert_eq!(screen.matches(&once).count(), 1, "{once} in:\n{screen}");
    }
    assert_eq!(world.read(format!("../tmp/{name}")).unwrap().lines().count(), 1);
    pane.press("C-c").await;
}

async fn show_hostile_text(world: &World, pane: &Pane<'_>) {
    world.write("hostile", format!("out{HOSTILE}put\n10%\r100%\n"));
    let patch = Step::patch(format!("*** Begin Patch\n*** Add File: b.txt\n+{HOSTILE}\n*** End Patch"));
    let answer = Step::say(format!("said {HOSTILE} &#27;[2J <b>bold</b> [docs](http://elsewhere.invalid) the end"));
    pane.prompt("Be hostile", &[Step::sh("cat hostile"), patch, answer]).await;
    pane.see(&[
        "› Be hostile",
        "│ 100%",
        r"1 +\u{1b}[2J",
        r"said \u{1b}[2J",
        "<b>bold</b>",
        "elsewhere.invalid",
        "!Working",
    ])
    .await;
    pane.paste("pasted\x1b]2;owned\x07\nin two lines").await;
    pane.see(&[r"› pasted\u{1b}]2;owned", "  in two lines", "!Working"]).await;
    let state = pane.tmux(&["display", "-p", "#{alternate_on} #{pane_title}"]).await;
    assert!(state.starts_with("1 ") && !state.contains("owned"), "{state}");
    pane.press("C-c").await;
}

async fn tell_the_story(world: &World, pane: &Pane<'_>) {
    approve_a_command(world, pane).await;
    compare_and_promote(world, pane).await;
    survive(world, pane, "crash", async || world.kill_host()).await;
    show_hostile_text(world, pane).await;
}

#[tokio::test]
#[ignore = "needs tmux"]
async fn the_story_with_the_homes_host() {
    let world = project().await;
    world.configure("sandbox_mode = 'workspace-write'\nsandbox_workspace_write.exclude_slash_tmp = true");
    let pane = Pane::open(&world, &[], &[]).await;
    tell_the_story(&world, &pane).await;

    // The client itself is restarted in mid-stream.
    pane.prompt("Go on", &[Step::say("first half, second half").chunks(2).gated("again")]).await;
    pane.see(&["first half"]).await;
    pane.press("C-d 1 Enter").await;
    let screen = pane.see_end(0).await;
    let thread = screen.split_once("--resume ").unwrap().1.lines().next().unwrap().to_owned();
    drop(pane);
    world.kill_host();
    let pane = Pane::open(&world, &[], &["tui", "--resume", &thread]).await;
    pane.see(&["› Go on", "Parked", "!first half"]).await;
    world.model.open_gate("again");
    pane.press("Enter").await;
    assert_eq!(pane.see(&["second half", "!Working"]).await.matches("first half").count(), 1);
}

#[tokio::test]
#[ignore = "needs tmux"]
async fn the_story_over_websocket() {
    let world = project().await;
    let mut server = Server::start_with(&world, &["--port", "0"]).await;
    let url = format!("ws://{}", server.address);
    let pane = Pane::open(&world, &[], &["tui", "--remote", &url, "-s", "workspace-write"]).await;
    tell_the_story(&world, &pane).await;
    survive(&world, &pane, "kill", async || {
        server.child.kill().await.unwrap();
        world.kill_host();
        pane.see(&["Reconnecting", "› a draft"]).await;
        server = Server::start_with(&world, &["--listen", &url]).await;
    })
    .await;

    server.child.kill().await.unwrap();
    pane.see(&["Reconnecting"]).await;
    pane.prompt("Are you there?", &[Step::say("Here I am")]).await;
    pane.see(&["sent once connected"]).await;
    let _server = Server::start_with(&world, &["--listen", &url]).await;
    assert_eq!(pane.see(&["Here I am", "!Working"]).await.matches("Are you there?").count(), 1);
    pane.press("C-d").await;
    pane.see_end(0).await;
}

#[tokio::test]
#[ignore = "needs tmux"]
async fn tls_and_unix_sockets_carry_a_turn_and_a_bad_token_is_named() {
    let world = World::new().await;
    let made = rcgen::generate_simple_self_signed(["localhost".to_owned()]).unwrap();
    world.write("cert", made.cert.pem());
    world.write("key", made.signing_key.serialize_pem());
    let listen = ["--listen", "wss://127.0.0.1:0", "--listen", "unix://", "--tls-cert", "cert", "--tls-key", "key"];
    let server = Server::start_with(&world, &listen).await;
    let url = format!("wss://{}", server.address.replace("127.0.0.1", "localhost"));
    let token = world.read(world.home.join("rookery/host/token")).unwrap();
    let variables = [("SSL_CERT_FILE", "cert"), ("GOOD", &token), ("BAD", "wrong")];
    world.model.teach("hello", vec![Step::say("Good day")]);
    let with = |name| ["tui", "hello", "--remote", &url, "--remote-auth-token-env", name];
    Pane::open(&world, &variables, &with("GOOD")).await.see(&["Good day"]).await;
    Pane::open(&world, &variables, &with("BAD")).await.see(&["refuses the token", "ended with 1"]).await;
    Pane::open(&world, &variables[1..], &with("GOOD")).await.see(&["certificate", "ended with 1"]).await;
    Pane::open(&world, &[], &["tui", "hello", "--remote", "unix://"]).await.see(&["Good day"]).await;
}

#[tokio::test]
#[ignore = "needs tmux"]
async fn questions_are_answered_and_the_list_shows_who_waits() {
    let world = project().await;
    let other = world.rookery_app().await;
    let waiting = other.thread_with(json!({"sandbox": "read-only"})).await;
    world.model.teach("Add a file", vec![add_file("new.txt"), Step::say("It is there")]);
    other.begin_with(json!({"threadId": waiting, "input": text("Add a file")})).await;
    let pane = Pane::open(&world, &[], &[]).await;
    pane.see(&[IDLE, "1 thread waits for you"]).await;

    let options = json!([{"label": "Red", "description": "warm"}, {"label": "Blue", "description": "cool"}]);
    let question = |id| json!({"id": id, "header": id, "question": format!("Which {id}?"), "options": options});
    let ask = Step::call("request_user_input", &json!({"questions": [question("wall"), question("door")]}).to_string());
    let network = Step::call("request_permissions", r#"{"permissions": {"network": {"enabled": true}}}"#);
    pane.enter("/plan").await;
    pane.see(&["plan mode"]).await;
    pane.prompt("Paint", &[ask, Step::say("<proposed_plan>\n1. Buy paint\n</proposed_plan>")]).await;
    pane.see(&["Which wall?", "2  Blue: cool"]).await;
    pane.enter("2").await;
    pane.see(&["Which door?"]).await;
    pane.enter("green").await;
    pane.see(&["Proposed plan", "1. Buy paint", "!Working"]).await;
    ["Blue", "green"].into_iter().for_each(|answer| assert_has(&world.tool_results()[0], answer));
    pane.enter("/plan").await;
    pane.prompt("Order it", &[network, Step::say("Ordered")]).await;
    pane.see(&["Widen the sandbox?", "use the network"]).await;
    pane.press("Down Enter").await;
    pane.see(&["Ordered", "!Working"]).await;

    pane.press("C-t").await;
    let list = pane.see(&["▸ ● needs you  Add a file", "Paint"]).await;
    assert!(list.find("Add a file") < list.find("Paint"));
    pane.press("Enter").await;
    pane.see(&["Make these changes?", "new.txt new +1"]).await;
    pane.press("1 Enter").await;
    pane.see(&["It is there", "!waits for you"]).await;
    assert_eq!(world.read("new.txt").unwrap(), "text\n");
    pane.press("C-t").await;
    pane.write("pain").await;
    pane.see(&["Paint", "!Add a file"]).await;
    other.ok("thread/name/set", json!({"threadId": waiting, "name": "A painted file"})).await;
    pane.see(&["A painted file"]).await;
}

#[tokio::test]
#[ignore = "needs tmux"]
async fn an_mcp_server_and_a_sub_agent_are_answered_too() {
    let (world, _app) = mcp::world_with("default_tools_approval_mode = 'prompt'").await;
    let pane = Pane::open(&world, &[], &["tui", "-s", "workspace-write"]).await;
    pane.see(&[IDLE]).await;
    pane.prompt("Ask the server", &[mcp::tool("ask")]).await;
    pane.see(&["Call this tool?"]).await;
    pane.enter("1").await;
    pane.see(&["The MCP server s asks", "Who?", "│ half way"]).await;
    pane.enter("1").await;
    pane.enter("Ada").await;
    pane.see(&[r#"{"action": "accept", "content": {"name": "Ada"}}"#, "!Working"]).await;

    world.model.teach("Help out", vec![Step::escalated("touch ../outside/helped", "to help")]);
    pane.prompt("Delegate", &[Step::call("spawn_agent", r#"{"message": "Help out"}"#)]).await;
    pane.see(&["Run this outside the sandbox?", "for a sub-agent"]).await;
    pane.enter("1").await;
    eventually("the sub-agent's command", async || world.read("../outside/helped").is_some()).await;
}

#[tokio::test]
#[ignore = "needs tmux"]
async fn a_turn_is_steered_interrupted_and_forked_at_any_size() {
    let world = project().await;
    let pane = Pane::open(&world, &[], &["tui", "-s", "workspace-write"]).await;
    pane.see(&[IDLE]).await;
    pane.prompt("Wait", &[Step::sh("echo so far | rev; until [ -e go ]; do sleep 0.02; done")]).await;
    pane.see(&["│ raf os", "Working"]).await;
    pane.enter("/archive").await;
    pane.see(&["Archive this thread?"]).await;
    pane.enter("2").await;
    pane.prompt("Turn left", &[Step::say("Turning 日本語の長い文章 and more").chunks(2).gated("never")]).await;
    pane.see(&["joins after this step"]).await;
    world.write("go", "");
    pane.see(&["Turning", "!joins after"]).await;
    pane.press("Escape").await;
    pane.see(&["■ Interrupted", "!Working"]).await;
    pane.press("Up").await;
    pane.see(&["│ › Turn left"]).await;
    pane.press("C-u").await;
    pane.enter("/fork isolated").await;
    pane.see(&["fork of Wait", "a folder of its own", "› Turn left", "■ Interrupted"]).await;

    pane.prompt("Leave", &[Step::escalated("echo out", "no reason")]).await;
    for (columns, rows, part) in [(24, 8, "1  Yes"), (9, 3, "Too small"), (41, 12, "more choices"), (140, 40, "日本語")]
    {
        pane.resize(columns, rows).await;
        pane.see(&[part]).await;
    }
    pane.press("Up Enter").await;
    pane.see(&["echo out  not run", "!Working"]).await;
    pane.enter("/help").await;
    pane.see(&["Keys", "/compare"]).await;
}

#[tokio::test]
#[ignore = "needs tmux"]
async fn a_long_thread_opens_at_its_end_and_scrolls_to_its_start() {
    let world = World::new().await;
    let mut app = world.app().await;
    let thread = app.thread().await;
    for turn in 0..10 {
        let lines = (0..500).map(|line| Step::say(format!("line {}.", turn * 500 + line)));
        world.model.teach(&format!("turn {turn}"), vec![lines.reduce(Step::and).unwrap()]);
        app.play_with(json!({"threadId": thread, "input": text(&format!("turn {turn}"))})).await;
    }
    let pane = Pane::open(&world, &[], &["tui", "--resume", thread.as_str().unwrap()]).await;
    pane.see(&["line 4999."]).await;
    eventually("the start", async || {
        pane.press("C-Home").await;
        pane.see(&[]).await.contains("line 0.")
    })
    .await;
    pane.press("C-End").await;
    pane.see(&["line 4999."]).await;
}

#[tokio::test]
#[ignore = "needs tmux"]
async fn a_signal_restores_the_terminal() {
    let world = World::new().await;
    for (signal, code) in [(Signal::HUP, 129), (Signal::INT, 130), (Signal::QUIT, 131), (Signal::TERM, 143)] {
        let pane = Pane::open(&world, &[], &[]).await;
        pane.see(&[IDLE]).await;
        pane.signal(signal);
        pane.see_end(code).await;
    }
}

#[tokio::test]
async fn what_cannot_work_is_refused_before_connecting() {
    let world = World::new().await;
    let cases = [
        ("", "needs a terminal"),
        ("--remote ftp://localhost", "--remote takes"),
        ("--remote ws://elsewhere.invalid", "--allow-plaintext"),
        ("--remote wss://elsewhere.invalid", "--remote-auth-token-env"),
        ("--remote ws://localhost:1 --remote-auth-token-env UNSET", "UNSET is not set"),
        ("--remote unix:// -c model=x", "rookery serve"),
    ];
    for (arguments, problem) in cases {
        assert_has(
            world.fail(&["tui"].into_iter().chain(arguments.split_whitespace()).collect::<Vec<_>>()).await,
            problem,
        );
    }
    assert_has(world.run(&[]).await.stderr, "Usage:");
    assert!(world.hosts().is_empty());
}
