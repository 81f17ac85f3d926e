//! Items.

use rookery_protocol::{
    self as protocol, ByteRange, CommandAction, CommandExecution, CommandSource, FileUpdateChange, ItemBody,
    PatchChangeKind, TextElement, ThreadItem, ToolStatus, UserInput,
};

use super::named;
use crate::{
    Action, AgentMessage, ChangeKind, Command, Event, FileChange, ItemId, Millis, Outcome, Output, Part, Reasoning,
    Record, UserMessage, prompt,
};

/// The item that a record completes. `referent` is the record that [`Event::referent`] names.
pub fn completed_item(record: &Record, referent: Option<&Record>) -> Option<ThreadItem> {
    let ((id, body), started_at) = match &record.event {
        Event::UserSaid(message) => (user_message(message), record.at),
        Event::InputDelivered { .. } => (user_message(referent?.event.user_message()?), record.at),
        Event::AgentSaid { message, started_at } => (agent_message(message), *started_at),
        Event::AgentThought { reasoning: thought, started_at } => (reasoning(thought), *started_at),
        Event::ToolFinished { item, outcome, .. } => match referent? {
            Record { at, event: Event::ToolPlanned { action, .. }, .. } => ((*item, tool(action, Some(outcome))), *at),
            _ => return None,
        },
        _ => return None,
    };
    Some(ThreadItem { id, body, started_at_ms: Some(started_at), completed_at_ms: Some(record.at) })
}

/// The tool item that a record starts.
pub fn started_item(record: &Record) -> Option<ThreadItem> {
    let Event::ToolPlanned { item, action } = &record.event else { return None };
    Some(started((*item, tool(action, None)), record.at))
}

/// A message or reasoning that has begun to stream.
pub fn unfinished_item(output: &Output, started_at: Millis) -> Option<ThreadItem> {
    match output {
        Output::Message(message) => Some(started(agent_message(message), started_at)),
        Output::Reasoning(thought) => Some(started(reasoning(thought), started_at)),
        Output::Call(_) => None,
    }
}

fn started((id, body): (ItemId, ItemBody), at: Millis) -> ThreadItem {
    ThreadItem { id, body, started_at_ms: Some(at), completed_at_ms: None }
}

fn user_message(message: &UserMessage) -> (ItemId, ItemBody) {
    let input = |part: &Part| match part.clone() {
        Part::Text { text, spans } => {
            let element = |span: crate::Span| TextElement {
                byte_range: ByteRange { start: span.start, end: span.end },
                placeholder: span.placeholder,
            };
            UserInput::Text { text, text_elements: spans.into_iter().map(element).collect() }
        }
        Part::Image { path: Some(path), detail, .. } => {
            UserInput::LocalImage { path, detail: named(detail.as_deref()) }
        }
        Part::Image { url, path: None, detail } => UserInput::Image { url, detail: named(detail.as_deref()) },
        Part::Skill { name, path } => UserInput::Skill { name, path },
        Part::Mention { name, path } => UserInput::Mention { name, path },
    };
    let content = message.parts.iter().map(input).collect();
    (message.id, ItemBody::UserMessage { client_id: message.client_id.clone(), content })
}

fn agent_message(message: &AgentMessage) -> (ItemId, ItemBody) {
    let (text, phase) = (message.text.clone(), named(message.phase.as_deref()));
    (message.id, ItemBody::AgentMessage(protocol::AgentMessage { text, phase, ..<_>::default() }))
}

fn reasoning(reasoning: &Reasoning) -> (ItemId, ItemBody) {
    (reasoning.id, ItemBody::Reasoning { summary: reasoning.summary.clone(), content: reasoning.content.clone() })
}

fn tool(action: &Action, outcome: Option<&Outcome>) -> ItemBody {
    let status = match outcome {
        None => ToolStatus::InProgress,
        Some(Outcome::Patched) => ToolStatus::Completed,
        Some(Outcome::Exited(exit)) if exit.succeeded() => ToolStatus::Completed,
        Some(Outcome::Exited(_) | Outcome::Failed(_) | Outcome::Unknown) => ToolStatus::Failed,
        Some(Outcome::Declined(_) | Outcome::NotRun) => ToolStatus::Declined,
    };
    match action {
        Action::Command(command) => ItemBody::CommandExecution(execution(command, status, outcome)),
        Action::Patch(plan) => ItemBody::FileChange { changes: plan.changes.iter().map(file_change).collect(), status },
    }
}

fn execution(command: &Command, status: ToolStatus, outcome: Option<&Outcome>) -> CommandExecution {
    let exit = if let Some(Outcome::Exited(exit)) = outcome { Some(exit) } else { None };
    let aggregated_output = match exit {
        Some(exit) if exit.killed.is_none() && exit.undone.is_empty() => Some(exit.output.clone()),
        Some(exit) => Some(format!("{}\n{}", exit.output, prompt::exit_line(exit)).into()),
        // The user should learn why it did not run, as the model does.
        None => outcome.map(|outcome| prompt::result(outcome, 0).into()),
    };
    CommandExecution {
        command: command.display(),
        cwd: command.cwd.clone(),
        status,
        source: CommandSource::Agent,
        command_actions: command_actions(command),
        aggregated_output,
        exit_code: exit.map(|exit| exit.code),
        duration_ms: exit.map(|exit| exit.duration_ms),
        process_id: None,
        plugin_id: None,
        script_path: None,
    }
}

pub(super) fn command_actions(command: &Command) -> Vec<CommandAction> {
    vec![CommandAction::Unknown { command: command.script.clone() }]
}

fn file_change(change: &FileChange) -> FileUpdateChange {
    let kind = match &change.kind {
        ChangeKind::Add => PatchChangeKind::Add,
        ChangeKind::Delete => PatchChangeKind::Delete,
        ChangeKind::Update { move_to } => PatchChangeKind::Update { move_path: move_to.clone() },
    };
    FileUpdateChange { path: change.path.clone(), kind, diff: change.diff.clone() }
}
