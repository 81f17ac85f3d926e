//! What a model is told of terminals, and of the user's own commands.

use serde_json::json;

use super::{
    head_and_tail, result,
    tools::{field, function},
};
use crate::{
    BYTES_PER_TOKEN, Closure, DEFAULT_OUTPUT_TOKENS, Outcome, Terminal, TerminalId, Text, ToolSpec, WRITE_STDIN, Yield,
};

const TITLE_CHARS: usize = 200;

pub const TERMINAL_GONE: &str = "That session has ended, and its last output is lost.";

pub(super) fn write_stdin() -> ToolSpec {
    let parameters = json!({
        "session_id": field("integer", "As exec_command gave it."),
        "chars": field("string", "What to type: end a line with \\n, and send \\u0003 for Ctrl-C. Empty to only read."),
        "yield_time_ms": field("integer", "How long to wait, unless it exits. By default 1000, or 5000 to only read."),
        "max_output_tokens": field("integer", "How much output to return. By default 8000."),
        "terminate": field("boolean", "Kill it instead."),
    });
    let description = "Types into a command that exec_command left running, and returns what it has printed since.";
    function(WRITE_STDIN, description, parameters, &["session_id"])
}

pub(super) fn still_running(Yield { terminal, output, untyped, .. }: &Yield, output_limit: usize) -> String {
    let dropped = (*untyped > 0).then(|| format!(" It did not take the last {untyped} bytes, which were dropped."));
    let output = head_and_tail(output, output_limit);
    format!("Still running with session ID {terminal}.{}\n{output}", dropped.unwrap_or_default())
}

pub fn title_of(script: &str) -> Text {
    let more = if script.chars().nth(TITLE_CHARS).is_some() { "…" } else { "" };
    format!("{script:.TITLE_CHARS$}{more}").into()
}

pub fn no_such_terminal(id: &str, open: &[Terminal]) -> String {
    let open: Vec<_> = open.iter().map(|terminal| format!("{} ({:?})", terminal.id, terminal.title)).collect();
    let open = if open.is_empty() { "none".into() } else { open.join(", ") };
    format!("There is no session {id:.40}: it has ended, or never began. Open sessions: {open}.")
}

pub fn terminals_closed(terminals: &[TerminalId], why: Closure) -> Text {
    let why = match why {
        Closure::ByUser => "the user stopped them",
        Closure::Interrupted => "the turn that used them was stopped",
        Closure::Lost => "this thread was closed for a while",
        Closure::Branched => "this conversation was forked or taken back to an earlier point",
        Closure::TaskDone => "your last turn ended",
        Closure::Unread => "they exited, and went unread for too long",
    };
    format!("The command sessions {terminals:?} are gone, because {why}. Their unread output is lost.").into()
}

pub fn user_ran(script: &str, outcome: &Outcome) -> Text {
    let limit = DEFAULT_OUTPUT_TOKENS * BYTES_PER_TOKEN;
    let (script, result) = (head_and_tail(script, limit), result(outcome, limit));
    format!("This is no request. The user ran a command of their own:\n{script}\n\n{result}").into()
}
