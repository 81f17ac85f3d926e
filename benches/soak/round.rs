//! One round of the soak. Two apps stay connected throughout, and others come and go.

use std::{fs, mem, path::Path, time::Duration};

use rookery_scripted::{Step, script};
use serde_json::json;

use crate::support::{Outcome, app::App, gateway::Gateway, prose::prose, site::Site};

/// A longer history would rightly take more memory.
const ROUNDS_OF_A_LONG_THREAD: usize = 50;

pub struct Rounds<'a> {
    site: &'a Site,
    gateway: &'a Gateway,
    /// On stdio, and on a WebSocket.
    residents: [App; 2],
    long_thread: String,
}

/// Its table in `config.toml`. It keeps a log in `cwd`.
pub fn mcp_server(cwd: &Path) -> String {
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/rookery/mcp/server.py");
    format!("[mcp_servers.tools]\ncommand = 'python3'\nargs = [{script:?}]\ncwd = {cwd:?}\n")
}

impl<'a> Rounds<'a> {
    pub async fn begin(site: &'a Site, gateway: &'a Gateway) -> Outcome<Self> {
        let residents = [site.connect().await?, gateway.connect().await?];
        for app in &residents {
            // This waits for the server's tools.
            app.call("mcpServerStatus/list", json!({})).await?;
        }
        Ok(Self { site, gateway, long_thread: residents[0].thread().await?, residents })
    }

    /// Odd rounds go through `serve`. Of each kind, every second one keeps its threads in the store.
    pub async fn play(&mut self, round: usize) -> Outcome {
        let app = &self.residents[round % 2];
        let thread = app.open("thread/start", json!({"config": {"model_reasoning_effort": "low"}})).await?;
        self.use_tools(app, &thread, round).await?;
        let fork = app.open("thread/fork", json!({"threadId": thread})).await?;
        app.turn(&fork, &talk(round)).await?;
        let isolated = app.open("thread/fork", json!({"threadId": thread, "workspace": "isolated"})).await?;
        app.turn(&isolated, &script(&[Step::sh("echo fork >> notes.txt")])).await?.did("commandExecution")?;
        app.call("thread/delete", json!({"threadId": isolated})).await?;
        app.call("thread/unsubscribe", json!({"threadId": fork})).await?;
        self.reconnect(&fork, round).await?;
        app.call("thread/list", json!({})).await?;
        for thread in [thread, fork] {
            app.call(if round % 4 < 2 { "thread/delete" } else { "thread/unsubscribe" }, json!({"threadId": thread}))
                .await?;
        }
        self.go_on_at_length(round).await
    }

    async fn use_tools(&self, app: &App, thread: &str, round: usize) -> Outcome {
        let patch = format!("*** Begin Patch\n*** Update File: notes.txt\n@@\n-round {round}\n+patched\n*** End Patch");
        let steps = [
            Step::sh(format!("echo round {round} > notes.txt")),
            Step::patch(patch),
            Step::call("mcp__tools__echo", r#"{"text": "hello"}"#),
        ];
        let progress = app.turn(thread, &script(&steps)).await?;
        ["commandExecution", "fileChange", "mcpToolCall"].into_iter().try_for_each(|kind| progress.did(kind))?;
        let notes = fs::read_to_string(self.site.work.join("notes.txt"))?;
        if notes == "patched\n" { Ok(()) } else { Err(format!("the tools left {notes:?}").into()) }
    }

    /// An app vanishes in the middle of a turn. Another takes the turn up, and interrupts it.
    async fn reconnect(&self, thread: &str, round: usize) -> Outcome {
        let visit = async || -> Outcome<App> {
            let app = if round.is_multiple_of(2) { self.site.connect().await? } else { self.gateway.connect().await? };
            app.call("skills/list", json!({})).await?;
            app.call("thread/resume", json!({"threadId": thread})).await.map(|_| app)
        };
        let first = visit().await?;
        let mut turn = first.begin(thread, &script(&[Step::say("on ").endless(Duration::from_millis(5))])).await?;
        turn.first_delta().await?;
        drop(first);
        let second = visit().await?;
        let mut turn = second.follow(thread, turn.id());
        turn.first_delta().await?;
        second.interrupt(turn).await.map(drop)
    }

    async fn go_on_at_length(&mut self, round: usize) -> Outcome {
        let app = &self.residents[0];
        if round.is_multiple_of(ROUNDS_OF_A_LONG_THREAD) {
            let old = mem::replace(&mut self.long_thread, app.thread().await?);
            app.call("thread/archive", json!({"threadId": old})).await?;
        }
        app.turn(&self.long_thread, &talk(round)).await.map(drop)
    }
}

fn talk(round: usize) -> String {
    script(&[Step::say(prose(2000, round as u64)).thinking("A thought.").chunks(50)])
}
