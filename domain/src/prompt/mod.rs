//! Every word that Rookery itself says to a model.

mod agents;
mod approvals;
mod goals;
mod guidance;
mod mcp;
mod modes;
mod terminals;
mod tools;

use std::{
    fmt::{Display, Write},
    path::PathBuf,
};

pub use agents::FOR_SUB_AGENT;
pub use approvals::{ALREADY_PERMITTED, SUB_AGENT_CANNOT_WIDEN, assessment, not_approved, permitted};
pub use goals::*;
pub use guidance::*;
pub use mcp::{resource_tools, with_server_instructions};
pub use modes::*;
pub use terminals::{TERMINAL_GONE, no_such_terminal, terminals_closed, title_of, user_ran};
pub use tools::{is_built_in, tools};

use crate::{
    APPLY_PATCH, EXEC_COMMAND, Exit, Isolation, Killed, Outcome, Part, Returned, Sandbox, Settings, Text,
    summary::preview,
};

pub const SYSTEM: &str = include_str!("system.md");

pub const INTERRUPTED: &str = "The last turn was interrupted before it finished. Its work may be partly done.";

pub const FILES_RESTORED: &str =
    "The user put files back to an earlier state. Read a file again before you rely on it.";

pub const SUMMARISE: &str = "\
This conversation is about to be replaced by your notes on it. Write what an agent needs to carry on with nothing else \
to go by: what the user asked for and ruled out, what is done and how it was checked, what was tried and failed, the \
files, names and commands that matter, and what is left to do next. Be exact and brief. Call no tool, and do no more of \
the work.";

pub const DIGEST_FOLLOWS: &str = "Here is a shortened record of a coding agent's conversation.";

pub const SUMMARY_FOLLOWS: &str = "The conversation grew too long, and all but the user's messages above was replaced by \
these notes on it. Carry on from where they end, and do not repeat finished work.";

/// Where the agent is, and what it may do there.
pub fn surroundings(settings: &Settings) -> String {
    let (files, network) = match &settings.sandbox {
        Sandbox::ReadOnly { network } => ("A sandbox lets you read files, and write none.".to_owned(), *network),
        Sandbox::WorkspaceWrite(workspace) if workspace.only_extra_roots => {
            (format!("A sandbox lets you write only in {:?}.", workspace.extra_roots), workspace.network)
        }
        Sandbox::WorkspaceWrite(workspace) => {
            let roots: String = settings.further_roots().map(|root| format!("{root:?}, ")).collect();
            let rule = format!(
                "A sandbox lets you write only in {roots}the working folder and temporary folders. `.git` is read-only."
            );
            (rule, workspace.network)
        }
        Sandbox::External { network } => ("The app confines you by its own means.".to_owned(), *network),
        Sandbox::FullAccess => ("There is no sandbox: you have all of the user's rights.".to_owned(), true),
    };
    let approvals = approvals::ways_to_ask(settings);
    let network = if network { "The network is open." } else { "There is no network." };
    let copy = settings.isolation.as_ref().map(|Isolation { folder, project }| {
        format!(" You work in {folder:?}, a copy of the project {project:?}. Change only this copy, whatever paths came up earlier.")
    });
    format!("The working folder is {:?}.{} {files} {network}{approvals}", settings.cwd, copy.unwrap_or_default())
}

/// What a comparison's parent learns when a variant's work is merged into its folder.
pub fn promoted(label: &str, task: &[Part], files: &[PathBuf]) -> String {
    const LISTED: usize = 100;
    let more = if files.len() > LISTED { format!(" and {} more", files.len() - LISTED) } else { String::new() };
    let (task, listed) = (preview(task), &files[..files.len().min(LISTED)]);
    format!(
        "The user had other agents try a task in copies of this project, and merged the work of the one called {label:?} \
         into the working folder. Its task began: {task:?}. The merge changed {listed:?}{more}."
    )
}

/// A tool's result.
pub fn result(outcome: &Outcome, output_limit: usize) -> String {
    match outcome {
        Outcome::Exited(exit) => format!("{}\n{}", exit_line(exit), head_and_tail(&exit.output, output_limit)),
        Outcome::Yielded(it) => terminals::still_running(it, output_limit),
        Outcome::Patched => "The patch was applied.".into(),
        Outcome::Delegated(reports) => agents::reports(reports),
        Outcome::Returned(it) => returned(it),
        Outcome::Failed(reason) | Outcome::Declined(reason) => reason.clone(),
        Outcome::NotRun => "This was not run: the turn ended first.".into(),
        Outcome::Unknown => "This call was cut off, and its outcome is unknown: it may have done all, part or none of \
                             its work. Check before you repeat it."
            .into(),
    }
}

fn returned(returned: &Returned) -> String {
    let failure = (!returned.succeeded).then_some("The call failed.");
    let images = returned.images().next().map(|_| "What it shows follows after the results.");
    let lines: Vec<&str> = failure.into_iter().chain(returned.texts().map(|text| &**text)).chain(images).collect();
    Some(lines.join("\n")).filter(|text| !text.trim().is_empty()).unwrap_or_else(|| "It returned nothing.".into())
}

/// Heads the images of a result, which not every API takes in the result itself.
pub fn images_of(call_id: &str) -> Text {
    format!("This is not from the user. The tool call {call_id} returned:").into()
}

/// Stands for a part of a result.
pub fn left_out(what: &str, cause: impl Display) -> Text {
    format!("[{what} was left out: {cause}.]").into()
}

pub fn no_such_tool(name: &str) -> String {
    format!("There is no tool `{name:.100}`. Use {EXEC_COMMAND}, {APPLY_PATCH} or another on your list.")
}

/// The user's answers to each question, by its id.
pub fn replies(replies: &[(&str, Vec<String>)]) -> String {
    if replies.iter().all(|(_, answers)| answers.is_empty()) {
        return "Nobody answered. Go on with your best judgement, and say what you assumed.".into();
    }
    let line = |(id, answers): &(&str, Vec<String>)| match &answers[..] {
        [] => format!("{id}: (no answer)"),
        answers => format!("{id}: {}", answers.join("; ")),
    };
    format!("The user answered:\n{}", replies.iter().map(line).collect::<Vec<_>>().join("\n"))
}

/// How a command ended, in a line.
pub fn exit_line(exit: &Exit) -> String {
    let seconds = exit.duration_ms as f64 / 1000.0;
    let mut line = match exit.killed {
        None => format!("Exit code {} after {seconds:.1} s.", exit.code),
        Some(Killed::TimedOut) => {
            format!("Timed out and killed after {seconds:.1} s. Raise timeout_ms if it needs longer.")
        }
        Some(Killed::Stopped) => format!("Killed on request after {seconds:.1} s."),
        Some(Killed::NoRoom) => format!(
            "Killed after {seconds:.1} s: too many sessions are open to leave it running. End one, or wait longer."
        ),
        Some(Killed::TurnStopped) => {
            format!("Killed after {seconds:.1} s, when the turn was stopped. How much of its work it did is unknown.")
        }
    };
    if !exit.undone.is_empty() {
        let _ =
            write!(line, " It failed: its changes to these protected paths were undone: {}.", exit.undone.join(", "));
    }
    line
}

pub fn head_and_tail(text: &str, limit: usize) -> String {
    if text.len() <= limit {
        return text.to_owned();
    }
    let head = &text[..text.floor_char_boundary(limit / 2)];
    let tail = &text[text.ceil_char_boundary(text.len() - limit / 2)..];
    format!("{head}\n[... the middle is left out ...]\n{tail}")
}
