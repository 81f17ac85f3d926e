//! Commands with much output or a long text, and turns of many calls.

use std::convert::identity;

use base64::{Engine, prelude::BASE64_STANDARD};
use rookery_scripted::Step;
use serde_json::json;

use super::KB;
use crate::{
    Outcome,
    app::string,
    ensure,
    fronts::{Front, Prompt},
    inputs::{Inputs, joined},
    meter::Cost,
    site::Site,
    table::Row,
};

const LAST_WORDS: &str = "the very end";
const PRINT: &str = "cat ../output";
/// Longer than any row takes, so that a call waits for its command's end.
const YIELD_MS: u64 = 120_000;

pub fn rows() -> Vec<Row> {
    let size = (500, "KB");
    vec![
        Row::new("output: lines", size, async |site, n| print(site, lines(n), Step::sh(PRINT)).await),
        Row::new("output: one line", size, async |site, n| {
            print(site, Inputs::new().prose(n * KB).replace('\n', " ").into(), Step::sh(PRINT)).await
        }),
        Row::new("output: no UTF-8", size, async |site, n| {
            print(site, Inputs::new().bytes(n * KB), Step::sh(PRINT)).await
        }),
        Row::new("output: on a PTY", size, async |site, n| print(site, lines(n), on_terminal(PRINT, YIELD_MS)).await),
        Row::new("output: through exec", size, async |site, n| print_through(Front::Exec, site, n).await),
        Row::new("output: through ACP", size, async |site, n| print_through(Front::Acp, site, n).await),
        Row::new("output: of command/exec", size, client_command),
        Row::new("typing on a PTY", (600, "bytes"), typing),
        Row::new("shell: a command that only reads", (10, "words"), long_command),
        Row::new("shell: a here-document", (40, "lines"), here_document),
        Row::new("calls: commands, one by one", (10, "calls"), async |site, n| commands(site, n, identity).await),
        Row::new("calls: commands in one response", (10, "calls"), async |site, n| commands(site, n, at_once).await),
        Row::new("calls: the client's, one by one", (10, "calls"), async |site, n| lent(site, n, identity).await),
        Row::new("calls: the client's in one response", (10, "calls"), async |site, n| lent(site, n, at_once).await),
    ]
}

fn lines(kilobytes: usize) -> Vec<u8> {
    Inputs::new().prose(kilobytes * KB).into()
}

fn on_terminal(command: &str, yield_ms: u64) -> Step {
    Step::call("exec_command", &json!({"cmd": command, "tty": true, "yield_time_ms": yield_ms}).to_string())
}

fn prepare_output(site: &Site, output: Vec<u8>) -> Outcome {
    site.write("../output", [output, LAST_WORDS.into()].concat())
}

async fn print(site: &Site<'_>, output: Vec<u8>, command: Step) -> Outcome<Cost> {
    prepare_output(site, output)?;
    let (played, cost) = site.time_turn(vec![command]).await?;
    let kept = string(&played.items_of("commandExecution", 1)?[0]["aggregatedOutput"]);
    ensure(kept.ends_with(LAST_WORDS), "the output lacks its end").map(|()| cost)
}

async fn print_through(front: Front, site: &Site<'_>, kilobytes: usize) -> Outcome<Cost> {
    prepare_output(site, lines(kilobytes))?;
    let (door, prompt) = (front.open(site).await?, Prompt::new(site.script(vec![Step::sh(PRINT)])));
    site.model.record();
    let (_, cost) = site.time(door.answer(site, &prompt)).await?;
    ensure(site.last_request()?.contains(LAST_WORDS), "the output lacks its end").map(|()| cost)
}

async fn client_command(site: &Site<'_>, kilobytes: usize) -> Outcome<Cost> {
    let output = lines(kilobytes);
    site.write("../output", &output)?;
    let params =
        json!({"command": ["sh", "-c", PRINT], "processId": "1", "streamStdoutStderr": true, "disableOutputCap": true});
    let listening = async {
        let mut heard = Vec::new();
        while heard.len() < output.len() {
            let delta = site.app.until("command/exec/outputDelta").await?;
            BASE64_STANDARD.decode_vec(string(&delta["deltaBase64"]), &mut heard)?;
        }
        Ok(heard)
    };
    let running = async { tokio::try_join!(site.app.ask("command/exec", params), listening) };
    let ((_, heard), cost) = site.time(running).await?;
    ensure(heard == output, "other bytes were streamed").map(|()| cost)
}

async fn typing(site: &Site<'_>, bytes: usize) -> Outcome<Cost> {
    let typed = Inputs::new().prose(bytes) + "\n";
    let input = json!({"session_id": 1, "chars": format!("{typed}\u{4}"), "yield_time_ms": YIELD_MS});
    // In a turn of its own, since a call that leaves a terminal running first waits for its output.
    let thread = site.app.thread(json!({})).await?;
    site.play(&thread, vec![on_terminal("cat > typed", 0)]).await?;
    let (_, cost) = site.time(site.play(&thread, vec![Step::call("write_stdin", &input.to_string())])).await?;
    ensure(site.read("typed")? == typed, "other text was typed").map(|()| cost)
}

async fn long_command(site: &Site<'_>, words: usize) -> Outcome<Cost> {
    let mut inputs = Inputs::new();
    let patterns = String::from_iter((0..words / 2).map(|_| format!("-e '{}' ", inputs.word())));
    let (played, cost) =
        site.time_turn(vec![Step::sh(format!("grep -n {patterns}-e two notes.txt | tail -1"))]).await?;
    let item = played.items_of("commandExecution", 1)?[0];
    ensure(item["commandActions"][0]["type"] == "search" && item["aggregatedOutput"] == "2:two\n", item).map(|()| cost)
}

async fn here_document(site: &Site<'_>, lines: usize) -> Outcome<Cost> {
    let text = joined(&Inputs::new().code(lines));
    let (_, cost) = site.time_turn(vec![Step::sh(format!("cat > new.rs <<'EOF'\n{text}EOF"))]).await?;
    ensure(site.read("new.rs")? == text, "the file has other lines").map(|()| cost)
}

fn at_once(steps: Vec<Step>) -> Vec<Step> {
    steps.into_iter().reduce(Step::and).into_iter().collect()
}

async fn commands(site: &Site<'_>, calls: usize, arrange: fn(Vec<Step>) -> Vec<Step>) -> Outcome<Cost> {
    let steps = (0..calls).map(|number| Step::sh(format!("echo {number}"))).collect();
    let (played, cost) = site.time_turn(arrange(steps)).await?;
    played.items_of("commandExecution", calls).map(|_| cost)
}

async fn lent(site: &Site<'_>, calls: usize, arrange: fn(Vec<Step>) -> Vec<Step>) -> Outcome<Cost> {
    let tool = json!({"name": "echo", "description": "Repeats.", "inputSchema": {"type": "object"}});
    let thread = site.app.thread(json!({"dynamicTools": [tool]})).await?;
    let steps = (0..calls).map(|number| Step::call("echo", &json!({"number": number}).to_string())).collect();
    let (played, cost) = site.time(site.play(&thread, arrange(steps))).await?;
    played.items_of("dynamicToolCall", calls).map(|_| cost)
}
