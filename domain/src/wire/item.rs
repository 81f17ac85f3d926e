//! Items.

use rookery_protocol::{
    self as protocol, ByteRange, CollabAgentState, CollabAgentStatus, CollabAgentTool, CollabAgentToolCall,
    CollabCallStatus, CommandExecution, CommandSource, FileUpdateChange, ItemBody, PatchChangeKind, TextElement,
    ThreadItem, ToolStatus, UserInput,
};

use super::{command_actions, consultation::client_call_item, named};
use crate::{
    Action, AgentMessage, AgentReport, AgentStatus, ChangeKind, Command, Delegation, Event, Exit, FileChange, ItemId,
    Millis, Order, Outcome, Output, Part, Reasoning, Record, Text, Typing, UserMessage, prompt,
};

/// The item that a record completes. `referent` is the record that [`Event::referent`] names.
pub fn completed_item(record: &Record, referent: Option<&Record>) -> Option<ThreadItem> {
    let ((id, body), started_at) = match &record.event {
        Event::UserSaid(message) => (user_message(message), record.at),
        Event::InputDelivered { .. } => (user_message(referent?.event.user_message()?), record.at),
        Event::AgentSaid { message, started_at } => (agent_message(message), *started_at),
        Event::AgentThought { reasoning: thought, started_at } => (reasoning(thought), *started_at),
        Event::Searched(search) => ((search.id, web_search(&search.sought)), record.at),
        Event::ReviewStarted { item, subject } => {
            ((*item, ItemBody::EnteredReviewMode { review: subject.clone() }), record.at)
        }
        Event::ReviewEnded { item, .. } => {
            let review = match referent.map(|answer| &answer.event) {
                Some(Event::AgentSaid { message, .. }) => message.text.clone(),
                _ => "The review ended without a result.".into(),
            };
            ((*item, ItemBody::ExitedReviewMode { review }), record.at)
        }
        Event::CompactionEnded { item, result } => {
            ((*item, ItemBody::ContextCompaction { abandoned: result.is_none() }), record.at)
        }
        Event::ToolFinished { item, outcome, .. } => match referent? {
            Record { at, event: Event::ToolPlanned { action, .. }, .. } => ((*item, tool(action, Some(outcome))?), *at),
            _ => return None,
        },
        _ => return None,
    };
    Some(ThreadItem { id, body, started_at_ms: Some(started_at), completed_at_ms: Some(record.at) })
}

/// The item that a record starts, unless that streams from a model.
pub fn started_item(record: &Record) -> Option<ThreadItem> {
    match &record.event {
        Event::ToolPlanned { item, action } => Some(started((*item, tool(action, None)?), record.at)),
        Event::CompactionStarted { item, .. } => {
            Some(started((*item, ItemBody::ContextCompaction { abandoned: false }), record.at))
        }
        _ => None,
    }
}

/// A message or reasoning that has begun to stream.
pub fn unfinished_item(output: &Output, started_at: Millis) -> Option<ThreadItem> {
    match output {
        Output::Message(message) => Some(started(agent_message(message), started_at)),
        Output::Reasoning(thought) => Some(started(reasoning(thought), started_at)),
        Output::Call(_) | Output::Search(_) => None,
    }
}

fn started((id, body): (ItemId, ItemBody), at: Millis) -> ThreadItem {
    ThreadItem { id, body, started_at_ms: Some(at), completed_at_ms: None }
}

fn user_message(message: &UserMessage) -> (ItemId, ItemBody) {
    (message.id, ItemBody::UserMessage { client_id: message.client_id.clone(), content: user_input(message) })
}

pub(super) fn user_input(message: &UserMessage) -> Vec<UserInput> {
    let input = |part: &Part| {
        Some(match part.clone() {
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
            Part::SkillText(_) => return None,
        })
    };
    message.parts.iter().filter_map(input).collect()
}

fn agent_message(message: &AgentMessage) -> (ItemId, ItemBody) {
    if message.is_plan() {
        return (message.id, ItemBody::Plan { text: message.text.clone() });
    }
    let (text, phase) = (message.text.clone(), named(message.phase.as_deref()));
    (message.id, ItemBody::AgentMessage(protocol::AgentMessage { text, phase, ..<_>::default() }))
}

fn reasoning(reasoning: &Reasoning) -> (ItemId, ItemBody) {
    (reasoning.id, ItemBody::Reasoning { summary: reasoning.summary.clone(), content: reasoning.content.clone() })
}

fn web_search(sought: &crate::Sought) -> ItemBody {
    let crate::Sought { query, queries, url, pattern } = sought.clone();
    let shown = query.as_ref().or(queries.iter().flatten().next()).or(url.as_ref()).cloned();
    let action = match (url, pattern) {
        (url, pattern @ Some(_)) => protocol::WebSearchAction::FindInPage { url, pattern },
        (url @ Some(_), None) => protocol::WebSearchAction::OpenPage { url },
        _ if shown.is_some() => protocol::WebSearchAction::Search { query, queries },
        _ => protocol::WebSearchAction::Other,
    };
    ItemBody::WebSearch { query: shown.unwrap_or_default(), action: Some(action), results: None }
}

fn tool(action: &Action, outcome: Option<&Outcome>) -> Option<ItemBody> {
    let status = match outcome {
        None => ToolStatus::InProgress,
        Some(Outcome::Patched | Outcome::Delegated(_) | Outcome::Yielded(_)) => ToolStatus::Completed,
        Some(Outcome::Exited(exit)) if exit.succeeded() => ToolStatus::Completed,
        Some(Outcome::Returned(returned)) if returned.succeeded => ToolStatus::Completed,
        Some(Outcome::Exited(_) | Outcome::Returned(_) | Outcome::Failed(_) | Outcome::Unknown) => ToolStatus::Failed,
        Some(Outcome::Declined(_) | Outcome::NotRun) => ToolStatus::Declined,
    };
    Some(match action {
        Action::Command(command) => ItemBody::CommandExecution(execution(command, status, outcome)),
        Action::Permissions(_) => return None,
        Action::Typing(typing) => ItemBody::CommandExecution(interaction(typing, status, outcome)),
        Action::Patch(plan) => ItemBody::FileChange { changes: plan.changes.iter().map(file_change).collect(), status },
        Action::Delegation(delegation) => ItemBody::CollabAgentToolCall(collaboration(delegation, outcome)),
        Action::Lent(call) if call.lender == crate::Lender::Mcp => {
            ItemBody::McpToolCall(super::mcp::item(call, status, outcome))
        }
        Action::Lent(call) => ItemBody::DynamicToolCall(client_call_item(call, status, outcome)),
        // The item cannot say that it failed, so it is shown only once it has worked.
        Action::ViewImage(path) if status == ToolStatus::Completed => ItemBody::ImageView { path: path.clone() },
        Action::ViewImage(_) | Action::Inquiry(_) => return None,
    })
}

fn collaboration(Delegation { sender, order }: &Delegation, outcome: Option<&Outcome>) -> CollabAgentToolCall {
    let (tool, prompt, model) = match order.clone() {
        Order::Spawn { message, model, .. } => (CollabAgentTool::SpawnAgent, Some(message), model),
        Order::Send { message, .. } => (CollabAgentTool::SendInput, Some(message), None),
        Order::Wait { .. } => (CollabAgentTool::Wait, None, None),
        Order::Close { .. } => (CollabAgentTool::CloseAgent, None, None),
    };
    let (status, reports) = match outcome {
        None => (CollabCallStatus::InProgress, &[][..]),
        Some(Outcome::Delegated(reports)) => (CollabCallStatus::Completed, &reports[..]),
        Some(Outcome::NotRun | Outcome::Unknown) => (CollabCallStatus::Interrupted, &[][..]),
        Some(_) => (CollabCallStatus::Failed, &[][..]),
    };
    let state = |report: &AgentReport| {
        let status = match report.status {
            AgentStatus::Running => CollabAgentStatus::Running,
            AgentStatus::Completed => CollabAgentStatus::Completed,
            AgentStatus::Interrupted => CollabAgentStatus::Interrupted,
            AgentStatus::Failed => CollabAgentStatus::Errored,
            AgentStatus::Closed => CollabAgentStatus::Shutdown,
            AgentStatus::Missing => CollabAgentStatus::NotFound,
        };
        (report.agent, CollabAgentState { status, message: report.message.clone() })
    };
    CollabAgentToolCall {
        tool,
        status,
        sender_thread_id: *sender,
        receiver_thread_ids: order.agents(),
        prompt,
        model,
        reasoning_effort: None,
        agents_states: reports.iter().map(state).collect(),
    }
}

/// A command's output, and how it ended if its exit code does not say.
pub(super) fn shown_output(exit: &Exit) -> Text {
    if exit.killed.is_none() && exit.undone.is_empty() {
        return exit.output.clone();
    }
    format!("{}\n{}", exit.output, prompt::exit_line(exit)).into()
}

fn execution(command: &Command, status: ToolStatus, outcome: Option<&Outcome>) -> CommandExecution {
    CommandExecution {
        command: command.display(),
        cwd: command.cwd.clone(),
        source: match command.session {
            _ if command.by_user => CommandSource::UserShell,
            Some(_) => CommandSource::UnifiedExecStartup,
            None => CommandSource::Agent,
        },
        command_actions: command_actions(command),
        process_id: command.session.map(|session| session.id.to_string()),
        ..progress(status, outcome)
    }
}

pub(super) fn interaction(typing: &Typing, status: ToolStatus, outcome: Option<&Outcome>) -> CommandExecution {
    CommandExecution {
        command: typing.display(),
        cwd: typing.terminal.cwd.clone(),
        source: CommandSource::UnifiedExecInteraction,
        command_actions: vec![protocol::CommandAction::Unknown { command: typing.display().into() }],
        process_id: Some(typing.terminal.id.to_string()),
        ..progress(status, outcome)
    }
}

/// How far a command has come, without what it is.
fn progress(status: ToolStatus, outcome: Option<&Outcome>) -> CommandExecution {
    let (aggregated_output, exit_code, duration_ms) = match outcome {
        Some(Outcome::Exited(exit)) => (Some(shown_output(exit)), Some(exit.code), Some(exit.duration_ms)),
        Some(Outcome::Yielded(so_far)) => (Some(so_far.output.clone()), None, Some(so_far.duration_ms)),
        // The user should learn why it did not run, as the model does.
        _ => (outcome.map(|outcome| prompt::result(outcome, 0).into()), None, None),
    };
    CommandExecution {
        command: String::new(),
        cwd: <_>::default(),
        status,
        source: CommandSource::Agent,
        command_actions: Vec::new(),
        aggregated_output,
        exit_code,
        duration_ms,
        process_id: None,
        plugin_id: None,
        script_path: None,
    }
}

fn file_change(change: &FileChange) -> FileUpdateChange {
    let kind = match &change.kind {
        ChangeKind::Add => PatchChangeKind::Add,
        ChangeKind::Delete => PatchChangeKind::Delete,
        ChangeKind::Update { move_to } => PatchChangeKind::Update { move_path: move_to.clone() },
    };
    FileUpdateChange { path: change.path.clone(), kind, diff: change.diff.clone() }
}
