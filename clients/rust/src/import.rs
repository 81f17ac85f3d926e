//! `rookery import`: bringing over another program's threads.

use std::{collections::BTreeMap, path::PathBuf, process::ExitCode};

use rookery_protocol::{CodexImport, ImportCodexParams, ImportOutcome, ThreadId};
use serde_json::json;

use crate::{
    Client, CommandError,
    terminal::{print_line, show, tell},
};

#[derive(Debug, clap::Subcommand)]
pub enum Command {
    /// Bring over Codex's threads, or what they have gained since the last time. Codex's files are only read
    Codex {
        /// Only the thread with this id
        thread: Option<ThreadId>,
        /// Codex's home [default: $CODEX_HOME, or else ~/.codex]
        #[arg(long, value_name = "FOLDER")]
        from: Option<PathBuf>,
        /// Also take a thread that was imported and then deleted, or whose sandbox hides files
        #[arg(long)]
        force: bool,
        /// Print one JSON line for each thread
        #[arg(long)]
        json: bool,
    },
}

/// `client` has not shaken hands yet.
pub async fn run(command: Command, client: Client) -> Result<ExitCode, CommandError> {
    let Command::Codex { thread, from, force, json } = command;
    client.initialize("rookery_import").await?;
    let mut params = ImportCodexParams { home: from, thread_id: thread, cursor: None, force };
    let mut counts = BTreeMap::<ImportOutcome, u64>::new();
    let home = loop {
        let page = client.request(params.clone()).await?;
        page.problems.iter().for_each(|problem| tell(&format!("warning: {problem}")));
        for thread in &page.data {
            *counts.entry(thread.outcome).or_default() += 1;
            if json { print_line(&json!(thread).to_string()) } else { describe(thread) }?;
        }
        params.cursor = page.next_cursor;
        if params.cursor.is_none() {
            break page.home;
        }
    };
    if !json {
        let all: Vec<_> = counts.iter().map(|(outcome, count)| format!("{count} {}", word(*outcome))).collect();
        show(&format!("{}: {}", home.display(), if all.is_empty() { "no threads".into() } else { all.join(", ") }))?;
    }
    Ok(if counts.contains_key(&ImportOutcome::Failed) { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}

/// Says nothing of a thread that simply came over.
fn describe(CodexImport { thread_id, outcome, continued_as, notes }: &CodexImport) -> std::io::Result<()> {
    let new_id = continued_as.filter(|_| matches!(outcome, ImportOutcome::Imported | ImportOutcome::Forked));
    let new_id = new_id.map(|id| format!("its id has other turns here, so Codex's version is thread {id}"));
    new_id.iter().chain(notes).try_for_each(|note| show(&format!("{thread_id} {}: {note}", word(*outcome))))
}

fn word(outcome: ImportOutcome) -> &'static str {
    match outcome {
        ImportOutcome::Imported => "imported",
        ImportOutcome::Updated => "updated",
        ImportOutcome::Forked => "forked",
        ImportOutcome::Unchanged => "unchanged",
        ImportOutcome::Skipped => "skipped",
        ImportOutcome::Failed => "failed",
    }
}
