//! What a turn does, in lines for a person to read.

use std::path::Path;

use rookery_protocol::{
    CommandAction, CommandExecution, FileUpdateChange, ItemBody, Notification, PatchChangeKind, ThreadId, ToolStatus,
};

const SHOWN_OUTPUT_LINES: usize = 10;
const SHOWN_LINE_CHARS: usize = 200;

/// None for most notifications, deltas among them. Paths are shown from `cwd`. The text is not yet printable.
pub fn lines(notification: &Notification, cwd: &Path) -> Vec<String> {
    match notification {
        Notification::ItemStarted(started) => announcement(&started.item.body).into_iter().collect(),
        Notification::ItemCompleted(completed) => outcome(&completed.item.body, cwd),
        Notification::Error(failure) if failure.will_retry => vec![format!("retrying: {}", failure.error.message)],
        Notification::McpStartup(start) => start.error.iter().map(|error| format!("warning: {error}")).collect(),
        Notification::Warning(warning) => vec![format!("warning: {}", warning.message)],
        _ => Vec::new(),
    }
}

/// Whose [`lines`] they are. A thread's followers also hear the tools of its variants and sub-agents.
pub fn thread(notification: &Notification) -> Option<ThreadId> {
    match notification {
        Notification::ItemStarted(started) => Some(started.thread_id),
        Notification::ItemCompleted(completed) => Some(completed.thread_id),
        Notification::Error(failure) => Some(failure.thread_id),
        Notification::McpStartup(start) => start.thread_id,
        Notification::Warning(warning) => warning.thread_id,
        _ => None,
    }
}

/// What an item that has started is about to do.
pub(crate) fn announcement(item: &ItemBody) -> Option<String> {
    match item {
        ItemBody::CommandExecution(command) => Some(format!("$ {}", headline(command))),
        _ => None,
    }
}

/// What came of an item that has completed.
pub fn outcome(item: &ItemBody, cwd: &Path) -> Vec<String> {
    match item {
        ItemBody::UserMessage { .. } => Vec::new(),
        ItemBody::AgentMessage(message) => message.text.lines().map(str::to_owned).collect(),
        ItemBody::Reasoning { summary, .. } => {
            let thoughts = summary.iter().flat_map(|part| part.lines()).filter(|line| !line.is_empty());
            thoughts.map(|line| format!("thinking: {line}")).collect()
        }
        ItemBody::CommandExecution(command) => command_result(command),
        ItemBody::CollabAgentToolCall(call) => {
            let states = call.agents_states.iter();
            states.map(|(agent, state)| format!("sub-agent {agent}: {:?}", state.status).to_lowercase()).collect()
        }
        ItemBody::McpToolCall(call) => vec![match &call.error {
            Some(error) => format!("failed to call {}.{}: {}", call.server, call.tool, error.message),
            None if call.status == ToolStatus::Failed => format!("{}.{} failed", call.server, call.tool),
            None => format!("called {}.{}", call.server, call.tool),
        }],
        ItemBody::DynamicToolCall(call) if call.success == Some(true) => vec![format!("called {}", call.tool)],
        ItemBody::DynamicToolCall(call) => vec![format!("failed to call {}", call.tool)],
        ItemBody::Plan { text } => text.lines().map(str::to_owned).collect(),
        ItemBody::WebSearch { query, .. } => vec![format!("searched the web: {}", shortened(query))],
        ItemBody::EnteredReviewMode { review } => vec![format!("reviewing: {}", shortened(review))],
        ItemBody::ExitedReviewMode { .. } => Vec::new(),
        ItemBody::ImageView { path } => vec![format!("looked at {}", path.strip_prefix(cwd).unwrap_or(path).display())],
        ItemBody::ContextCompaction { abandoned: true } => Vec::new(),
        ItemBody::ContextCompaction { abandoned: false } => vec!["summarised the conversation so far".into()],
        ItemBody::FileChange { changes, status } => {
            changes.iter().map(|change| file_change(change, *status, cwd)).collect()
        }
    }
}

/// The command as the model wrote it, without the shell around it.
pub fn script(command: &CommandExecution) -> &str {
    match command.command_actions.as_slice() {
        [CommandAction::Unknown { command }] => command.trim(),
        _ => &command.command,
    }
}

pub(crate) fn headline(command: &CommandExecution) -> String {
    shortened(&script(command).lines().collect::<Vec<_>>().join(" ⏎ "))
}

/// The last line names the command again, since several may run at once.
fn command_result(command: &CommandExecution) -> Vec<String> {
    let ending = match (command.status, command.exit_code) {
        (ToolStatus::Declined, _) => "not run".to_owned(),
        (ToolStatus::Failed, None | Some(0)) => "failed".to_owned(),
        (_, code) => format!("exit {}", code.unwrap_or_default()),
    };
    let mut lines = output_tail(command.aggregated_output.as_deref().unwrap_or_default());
    lines.push(format!("  {ending}: {}", headline(command)));
    lines
}

/// The last lines that a command wrote.
pub(crate) fn output_tail(output: &str) -> Vec<String> {
    let output: Vec<&str> = output.lines().collect();
    let (left_out, shown) = output.split_at(output.len().saturating_sub(SHOWN_OUTPUT_LINES));
    let gap = (!left_out.is_empty()).then(|| format!("  | … {} of {} lines left out", left_out.len(), output.len()));
    gap.into_iter().chain(shown.iter().map(|line| format!("  | {}", shortened(line)))).collect()
}

fn file_change(change: &FileUpdateChange, status: ToolStatus, cwd: &Path) -> String {
    let name = |path: &Path| path.strip_prefix(cwd).unwrap_or(path).display().to_string();
    let path = name(&change.path);
    match (status, &change.kind) {
        (ToolStatus::Completed, PatchChangeKind::Add) => format!("added {path}"),
        (ToolStatus::Completed, PatchChangeKind::Delete) => format!("deleted {path}"),
        (ToolStatus::Completed, PatchChangeKind::Update { move_path: None }) => format!("changed {path}"),
        (ToolStatus::Completed, PatchChangeKind::Update { move_path: Some(to) }) => {
            format!("moved {path} to {}", name(to))
        }
        (ToolStatus::Declined, _) => format!("not allowed to change {path}"),
        (ToolStatus::Failed | ToolStatus::InProgress, _) => format!("failed to change {path}"),
    }
}

fn shortened(line: &str) -> String {
    line.char_indices().nth(SHOWN_LINE_CHARS).map_or_else(|| line.to_owned(), |(end, _)| format!("{}…", &line[..end]))
}
