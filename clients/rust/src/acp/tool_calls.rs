//! Items as ACP's tool calls.

use std::path::Path;

use agent_client_protocol_schema::v1::{self as acp, ToolCall, ToolCallContent, ToolCallLocation, ToolKind};
use rookery_protocol::{
    CommandAction, CommandExecution, FileUpdateChange, ItemBody, McpToolCall, PatchChangeKind, ThreadItem,
};
use serde_json::{Value, json};

use crate::progress;

/// Nothing for a message or a thought.
pub fn of(item: &ThreadItem, cwd: &Path) -> Option<ToolCall> {
    let titled = |title: String| ToolCall::new(item.id.to_string(), title).status(status(item));
    Some(match &item.body {
        ItemBody::UserMessage { .. }
        | ItemBody::AgentMessage(_)
        | ItemBody::Reasoning { .. }
        | ItemBody::Plan { .. }
        | ItemBody::ExitedReviewMode { .. } => return None,
        ItemBody::CommandExecution(it) => command(titled(progress::headline(it)), it),
        ItemBody::FileChange { changes, .. } => patch(titled(String::new()), changes, cwd),
        ItemBody::McpToolCall(it) => mcp_call(titled(format!("{}.{}", it.server, it.tool)), it),
        ItemBody::WebSearch { query, .. } => titled(format!("Search the web: {query}")).kind(ToolKind::Fetch),
        ItemBody::ImageView { path } => titled(format!("Look at {}", shown_path(path, cwd)))
            .kind(ToolKind::Read)
            .locations(vec![ToolCallLocation::new(cwd.join(path))]),
        ItemBody::ContextCompaction { .. } => titled("Summarise the conversation".into()).kind(ToolKind::Think),
        ItemBody::CollabAgentToolCall(it) => {
            let answers = it.agents_states.values().filter_map(|state| state.message.as_ref());
            let texts = it.prompt.iter().chain(answers).map(|text| text.to_string().into());
            titled(format!("Sub-agents: {}", json!(it.tool).as_str().unwrap_or_default())).content(texts.collect())
        }
        other => {
            let fields = json!(other);
            let title = fields["tool"].as_str().or(fields["type"].as_str()).unwrap_or_default();
            titled(title.to_owned()).raw_input(fields)
        }
    })
}

pub fn is_running(item: &ThreadItem) -> bool {
    status(item) == acp::ToolCallStatus::InProgress
}

/// Every kind of item that can fail says so in the same field.
fn status(item: &ThreadItem) -> acp::ToolCallStatus {
    match json!(item.body)["status"].as_str() {
        None | Some("completed") => acp::ToolCallStatus::Completed,
        Some("inProgress") => acp::ToolCallStatus::InProgress,
        Some(_) => acp::ToolCallStatus::Failed,
    }
}

/// Editors read text as Markdown.
pub fn fenced(text: &str) -> ToolCallContent {
    let longest_run = text.split(|it| it != '`').map(str::len).max().unwrap_or_default();
    let fence = "`".repeat(longest_run.max(2) + 1);
    format!("{fence}\n{}\n{fence}", console::strip_ansi_codes(text).trim_end_matches('\n')).into()
}

fn command(call: ToolCall, command: &CommandExecution) -> ToolCall {
    let actions = &command.command_actions;
    let kind = if actions.is_empty() || actions.iter().any(|it| matches!(it, CommandAction::Unknown { .. })) {
        ToolKind::Execute
    } else if actions.iter().all(|it| matches!(it, CommandAction::Read { .. })) {
        ToolKind::Read
    } else {
        ToolKind::Search
    };
    let files = actions.iter().filter_map(|action| match action {
        CommandAction::Read { path, .. } => Some(ToolCallLocation::new(command.cwd.join(path))),
        _ => None,
    });
    let output = command.aggregated_output.as_deref().filter(|output| !output.is_empty());
    call.kind(kind)
        .locations(files.collect())
        .content(output.map(fenced).into_iter().collect())
        .raw_input(json!({"command": command.command, "cwd": command.cwd}))
        .raw_output(command.exit_code.map(|code| json!({"exitCode": code})))
}

fn mcp_call(call: ToolCall, mcp: &McpToolCall) -> ToolCall {
    // ACP's content blocks are MCP's.
    let block = |block: &Value| serde_json::from_value::<acp::ContentBlock>(block.clone()).ok();
    let blocks = mcp.result.iter().flat_map(|result| &result.content).filter_map(block);
    let content = blocks.chain(mcp.error.iter().map(|error| error.message.clone().into())).map(ToolCallContent::from);
    call.raw_input(mcp.arguments.clone())
        .content(content.collect())
        .raw_output(mcp.result.as_ref().and_then(|result| result.structured_content.clone()))
}

fn patch(mut call: ToolCall, changes: &[FileUpdateChange], cwd: &Path) -> ToolCall {
    let mut titles = Vec::new();
    for FileUpdateChange { path, kind, diff } in changes {
        let name = shown_path(path, cwd);
        let whole = |old: Option<&str>, new: &str| vec![Hunk { line: None, old: old.map(Into::into), new: new.into() }];
        let (title, path, hunks) = match kind {
            PatchChangeKind::Add => (format!("Add {name}"), path, whole(None, diff)),
            PatchChangeKind::Delete => (format!("Delete {name}"), path, whole(Some(diff), "")),
            PatchChangeKind::Update { move_path: None } => (format!("Edit {name}"), path, hunks(diff)),
            PatchChangeKind::Update { move_path: Some(to) } => {
                (format!("Move {name} to {}", shown_path(to, cwd)), to, hunks(diff))
            }
        };
        let path = cwd.join(path);
        titles.push(title);
        call.locations.push(ToolCallLocation::new(&path).line(hunks.first().and_then(|hunk| hunk.line)));
        call.content.extend(hunks.into_iter().map(|hunk| acp::Diff::new(&path, hunk.new).old_text(hunk.old).into()));
    }
    call.title = titles.join(", ");
    call.kind(match changes {
        [FileUpdateChange { kind: PatchChangeKind::Delete, .. }] => ToolKind::Delete,
        [FileUpdateChange { kind: PatchChangeKind::Update { move_path: Some(_) }, .. }] => ToolKind::Move,
        _ => ToolKind::Edit,
    })
}

#[derive(Debug, PartialEq)]
struct Hunk {
    /// Where it starts in the new file.
    line: Option<u32>,
    old: Option<String>,
    new: String,
}

/// Both sides of each hunk. The file itself is not read, since it may have changed again by the time of a replay.
fn hunks(diff: &str) -> Vec<Hunk> {
    let (mut hunks, mut lines) = (Vec::new(), diff.split_inclusive('\n').peekable());
    while let Some(line) = lines.next() {
        if line.starts_with("@@") {
            let start = line.split_once('+').and_then(|(_, rest)| rest.split([',', ' ']).next()?.parse().ok());
            hunks.push(Hunk { line: start, old: Some(String::new()), new: String::new() });
        } else if let (Some(hunk), Some((sign, text))) = (hunks.last_mut(), line.split_at_checked(1)) {
            let lacks_newline = lines.next_if(|next| next.starts_with('\\')).is_some();
            let text = text.strip_suffix('\n').filter(|_| lacks_newline).unwrap_or(text);
            if matches!(sign, " " | "-") {
                hunk.old.get_or_insert_default().push_str(text);
            }
            if matches!(sign, " " | "+") {
                hunk.new.push_str(text);
            }
        }
    }
    hunks
}

fn shown_path(path: &Path, cwd: &Path) -> String {
    path.strip_prefix(cwd).unwrap_or(path).display().to_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hunks_keep_their_line_ends_and_lines_that_look_like_headers() {
        let diff = "@@ -1,2 +1,2 @@\n @@ a\r\n--- b\r\n+++ c\r\n@@ -9 +12 @@\n-x\n\\ No newline at end of file\n+y\n";
        let hunk = |line, old: &str, new: &str| Hunk { line: Some(line), old: Some(old.into()), new: new.into() };
        assert_eq!(hunks(diff), [hunk(1, "@@ a\r\n-- b\r\n", "@@ a\r\n++ c\r\n"), hunk(12, "x", "y\n")]);
    }

    #[test]
    fn output_cannot_close_its_own_fence() {
        assert_eq!(fenced("a\n```\n\x1b[1mb\n"), "````\na\n```\nb\n````".into());
    }
}
