//! Searching, exporting and importing threads.

use rookery_scripted::Step;
use serde_json::{Value, json};

use super::KB;
use crate::{Outcome, app::length, ensure, inputs::Inputs, meter::Cost, site::Site, table::Row};

const NEEDLE: &str = "a needle";
const TIME: &str = "2026-03-04T05:06:07.000Z";

pub fn rows() -> Vec<Row> {
    let size = (20, "threads");
    vec![
        Row::new("thread/search", size, async |site, n| {
            fill(site, n).await?;
            let (found, cost) = site.time(site.app.ask("thread/search", json!({"searchTerm": NEEDLE}))).await?;
            ensure(length(&found["data"]) == 1, found).map(|()| cost)
        }),
        Row::new("thread/searchOccurrences", (50, "KB"), occurrences),
        Row::new("store export", size, async |site, n| {
            let threads = fill(site, n).await?;
            let (export, cost) = site.time(site.output(&["store", "export"])).await?;
            let is_whole = export.contains(NEEDLE) && threads.last().is_some_and(|id| export.contains(&id.to_string()));
            ensure(is_whole, "the export lacks a thread").map(|()| cost)
        }),
        Row::new("store import", size, async |site, n| {
            fill(site, n).await?;
            let export = site.output(&["store", "export"]).await?;
            Site::with(&site.server, async |other| import(other, &export, n).await).await
        }),
        Row::new("import codex: many threads", size, async |site, n| import_codex(site, n, 3).await),
        Row::new("import codex: a long thread", (50, "turns"), async |site, n| import_codex(site, 1, n).await),
    ]
}

/// Threads of 10 KB. Only the oldest holds the needle.
async fn fill(site: &Site<'_>, count: usize) -> Outcome<Vec<Value>> {
    let (mut inputs, mut threads) = (Inputs::new(), Vec::new());
    for number in 0..count {
        let (thread, answer) = (site.app.thread(json!({})).await?, inputs.prose(10 * KB));
        site.play(&thread, vec![Step::say(answer + if number == 0 { NEEDLE } else { "" })]).await?;
        threads.push(thread);
    }
    Ok(threads)
}

async fn import(site: &Site<'_>, export: &str, threads: usize) -> Outcome<Cost> {
    site.write("export", export)?;
    let (said, cost) = site.time(site.output(&["store", "import", "export"])).await?;
    ensure(said.starts_with(&format!("imported {threads} threads")), said).map(|()| cost)
}

/// Pages through the hits in one message, which has one in each 5 KB.
async fn occurrences(site: &Site<'_>, kilobytes: usize) -> Outcome<Cost> {
    let (mut inputs, thread, hits) = (Inputs::new(), site.app.thread(json!({})).await?, kilobytes / 5);
    site.play(&thread, vec![Step::say(String::from_iter((0..hits).map(|_| inputs.prose(5 * KB) + NEEDLE)))]).await?;
    let paging = async {
        let (mut params, mut found) = (json!({"threadId": thread, "searchTerm": NEEDLE}), 0);
        loop {
            let mut page = site.app.ask("thread/searchOccurrences", params.clone()).await?;
            (found, params["cursor"]) = (found + length(&page["data"]), page["nextCursor"].take());
            if params["cursor"].is_null() {
                return ensure(found == hits, format!("{found} of {hits} were found"));
            }
        }
    };
    Ok(site.time(paging).await?.1)
}

async fn import_codex(site: &Site<'_>, threads: usize, turns: usize) -> Outcome<Cost> {
    let (mut inputs, id) = (Inputs::new(), |number: usize| format!("01900000-0000-7000-8000-{number:012}"));
    for thread in (0..threads).map(id) {
        let header = json!({"id": thread, "timestamp": TIME, "cwd": site.work, "source": "cli"});
        let turns = (0..turns).flat_map(|turn| codex_turn(&id(turn), &mut inputs));
        let line = |(ordinal, (kind, payload)): (usize, _)| {
            format!("{}\n", json!({"timestamp": TIME, "ordinal": ordinal, "type": kind, "payload": payload}))
        };
        let rollout: String = [("session_meta", header)].into_iter().chain(turns).enumerate().map(line).collect();
        site.write(format!("../codex/sessions/2026/03/04/rollout-2026-03-04T05-06-07-{thread}.jsonl"), rollout)?;
    }
    let (said, cost) = site.time(site.output(&["import", "codex", "--from", "../codex"])).await?;
    ensure(said.ends_with(&format!(": {threads} imported\n")), said)?;
    let read = site.app.ask("thread/read", json!({"threadId": id(0), "includeTurns": true})).await?;
    ensure(length(&read["thread"]["turns"]) == turns, "turns are missing").map(|()| cost)
}

/// A question, a command and an answer, as Codex stores them.
fn codex_turn(id: &str, inputs: &mut Inputs) -> [(&'static str, Value); 7] {
    let message =
        |role, text| json!({"type": "message", "role": role, "content": [{"type": "input_text", "text": text}]});
    let (question, arguments) = (inputs.prose(200), json!({"cmd": "make"}).to_string());
    let shown = json!({"type": "UserMessage", "content": [{"type": "text", "text": question}]});
    [
        ("event_msg", json!({"type": "task_started", "turn_id": id})),
        ("response_item", message("user", question)),
        ("event_msg", json!({"type": "item_completed", "item": shown})),
        (
            "response_item",
            json!({"type": "function_call", "call_id": id, "name": "exec_command", "arguments": arguments}),
        ),
        ("response_item", json!({"type": "function_call_output", "call_id": id, "output": inputs.prose(2 * KB)})),
        ("response_item", message("assistant", inputs.prose(KB))),
        ("event_msg", json!({"type": "task_complete"})),
    ]
}
