//! A thread's items and news as session updates, alike live and in a replay.

use std::{
    collections::{HashMap, HashSet},
    mem,
    path::PathBuf,
};

use agent_client_protocol_schema::v1::{self as acp, SessionUpdate};
use rookery_protocol::{
    ItemBody, ItemId, Notification, ThreadId, ThreadItem, ThreadTokenUsage, Turn, TurnPlanStep, TurnPlanStepStatus,
};

use super::{
    content,
    tool_calls::{self, fenced},
};
use crate::progress;

/// Each update carries all the output that is shown, so a running command shows only its end.
const LIVE_OUTPUT_BYTES: usize = 8 << 10;
const BETWEEN_THOUGHTS: &str = "\n\n";

pub struct Transcript {
    thread_id: ThreadId,
    pub cwd: PathBuf,
    shows_notices: bool,
    /// What has been sent of the texts in flight.
    streamed: HashMap<ItemId, (Chunk, String)>,
    calls: HashMap<ItemId, OpenCall>,
    /// Finished items that have been shown again. News of them may still be on its way.
    replayed: HashSet<ItemId>,
}

struct OpenCall {
    shown: acp::ToolCall,
    output: String,
}

type Chunk = fn(acp::ContentChunk) -> SessionUpdate;

impl Transcript {
    pub fn new(thread_id: ThreadId, cwd: PathBuf, shows_notices: bool) -> Self {
        Self {
            thread_id,
            cwd,
            shows_notices,
            streamed: HashMap::new(),
            calls: HashMap::new(),
            replayed: HashSet::new(),
        }
    }

    pub fn open_call(&self, id: ItemId) -> Option<&acp::ToolCall> {
        self.calls.get(&id).map(|call| &call.shown)
    }

    pub fn replay(&mut self, turn: &Turn) -> Vec<SessionUpdate> {
        let mut updates = Vec::new();
        for item in &turn.items {
            updates.extend(match &item.body {
                ItemBody::UserMessage { content, .. } => content
                    .iter()
                    .map(|it| chunk(SessionUpdate::UserMessageChunk, item.id, content::block(it)))
                    .collect(),
                _ if tool_calls::is_running(item) => self.start(item),
                _ => self.complete(item),
            });
        }
        updates
    }

    /// For an editor that has cleared its view: the turns, and then the texts in flight as far as they have come.
    pub fn start_over(&mut self, turns: &[Turn]) -> Vec<SessionUpdate> {
        let in_flight = mem::take(&mut self.streamed);
        self.calls.clear();
        self.replayed.clear();
        let mut updates: Vec<_> = turns.iter().flat_map(|turn| self.replay(turn)).collect();
        let finished = turns.iter().flat_map(|turn| &turn.items).filter(|item| !tool_calls::is_running(item));
        self.replayed.extend(finished.map(|item| item.id));
        updates.extend(in_flight.into_iter().flat_map(|(id, (kind, text))| self.stream(kind, id, &text)));
        updates
    }

    /// Of sub-agents, only the tools are shown.
    pub fn hear(&mut self, notification: &Notification) -> Vec<SessionUpdate> {
        let own = self.thread_id;
        match notification {
            Notification::ItemStarted(it) if self.replayed.contains(&it.item.id) => Vec::new(),
            Notification::ItemCompleted(it) if self.replayed.contains(&it.item.id) => Vec::new(),
            Notification::ItemStarted(started) => self.start(&started.item),
            Notification::ItemCompleted(it) if it.thread_id == own || self.calls.contains_key(&it.item.id) => {
                self.complete(&it.item)
            }
            Notification::AgentMessageDelta(text) | Notification::PlanDelta(text) if text.thread_id == own => {
                self.stream(SessionUpdate::AgentMessageChunk, text.item_id, &text.delta)
            }
            Notification::ReasoningSummaryDelta(text) | Notification::ReasoningTextDelta(text)
                if text.thread_id == own =>
            {
                self.stream(SessionUpdate::AgentThoughtChunk, text.item_id, &text.delta)
            }
            Notification::ReasoningSummaryPartAdded(part) if self.streamed.contains_key(&part.item_id) => {
                self.stream(SessionUpdate::AgentThoughtChunk, part.item_id, BETWEEN_THOUGHTS)
            }
            Notification::CommandOutputDelta(output) => self.add_output(output.item_id, &output.delta),
            Notification::McpProgress(news) => self.add_output(news.item_id, &format!("{}\n", news.message)),
            Notification::TurnPlanUpdated(news) if news.thread_id == own => {
                vec![SessionUpdate::Plan(acp::Plan::new(news.plan.iter().map(plan_entry).collect()))]
            }
            Notification::TokenUsageUpdated(news) if news.thread_id == own => {
                usage(&news.token_usage).into_iter().collect()
            }
            Notification::TurnCompleted(ended) if ended.thread_id == own => {
                // A text that a crash cut off never completes.
                self.streamed.clear();
                Vec::new()
            }
            Notification::ItemCompleted(_) => Vec::new(),
            other => progress::lines(other, &self.cwd).into_iter().map(|line| self.notice(line)).collect(),
        }
    }

    pub fn host_replaced(&self) -> Vec<SessionUpdate> {
        vec![self.notice("Rookery's host died, and a new one continues the turn".into())]
    }

    fn start(&mut self, item: &ThreadItem) -> Vec<SessionUpdate> {
        let Some(shown) = tool_calls::of(item, &self.cwd) else { return Vec::new() };
        let shown = shown.status(acp::ToolCallStatus::InProgress);
        let was_shown = self.calls.insert(item.id, OpenCall { shown: shown.clone(), output: String::new() }).is_some();
        vec![call_update(shown, was_shown)]
    }

    fn complete(&mut self, item: &ThreadItem) -> Vec<SessionUpdate> {
        let (kind, text): (Chunk, _) = match &item.body {
            ItemBody::AgentMessage(message) => (SessionUpdate::AgentMessageChunk, message.text.to_string()),
            ItemBody::Plan { text } => (SessionUpdate::AgentMessageChunk, text.to_string()),
            ItemBody::Reasoning { summary, content } => {
                (SessionUpdate::AgentThoughtChunk, [&summary[..], &content[..]].concat().join(BETWEEN_THOUGHTS))
            }
            _ => {
                let was_shown = self.calls.remove(&item.id).is_some();
                return tool_calls::of(item, &self.cwd).map(|call| call_update(call, was_shown)).into_iter().collect();
            }
        };
        // All of it in a replay, and its end if that was lost with a host.
        let sent = self.streamed.remove(&item.id).map(|(_, sent)| sent).unwrap_or_default();
        let unsent = text.strip_prefix(&sent).filter(|rest| !rest.is_empty());
        unsent.map(|rest| chunk(kind, item.id, rest)).into_iter().collect()
    }

    fn stream(&mut self, kind: Chunk, id: ItemId, more: &str) -> Vec<SessionUpdate> {
        if self.replayed.contains(&id) {
            return Vec::new();
        }
        self.streamed.entry(id).or_insert((kind, String::new())).1.push_str(more);
        vec![chunk(kind, id, more)]
    }

    fn add_output(&mut self, id: ItemId, more: &str) -> Vec<SessionUpdate> {
        let Some(OpenCall { output, .. }) = self.calls.get_mut(&id) else { return Vec::new() };
        output.push_str(more);
        output.drain(..output.ceil_char_boundary(output.len().saturating_sub(LIVE_OUTPUT_BYTES)));
        let fields = acp::ToolCallUpdateFields::new().content(vec![fenced(output)]);
        vec![SessionUpdate::ToolCallUpdate(acp::ToolCallUpdate::new(id.to_string(), fields))]
    }

    /// An editor that has no notices gets a thought, which does not pass for part of the answer.
    fn notice(&self, text: String) -> SessionUpdate {
        if self.shows_notices {
            SessionUpdate::Notice(acp::Notice::new(acp::NoticeSeverity::Warning, text))
        } else {
            chunk(SessionUpdate::AgentThoughtChunk, ItemId::generate(), text + "\n")
        }
    }
}

fn chunk(kind: Chunk, id: ItemId, content: impl Into<acp::ContentBlock>) -> SessionUpdate {
    kind(acp::ContentChunk::new(content.into()).message_id(acp::MessageId::new(id.to_string())))
}

fn call_update(call: acp::ToolCall, was_shown: bool) -> SessionUpdate {
    if was_shown { SessionUpdate::ToolCallUpdate(call.into()) } else { SessionUpdate::ToolCall(call) }
}

fn plan_entry(step: &TurnPlanStep) -> acp::PlanEntry {
    let status = match step.status {
        TurnPlanStepStatus::Pending => acp::PlanEntryStatus::Pending,
        TurnPlanStepStatus::InProgress => acp::PlanEntryStatus::InProgress,
        TurnPlanStepStatus::Completed => acp::PlanEntryStatus::Completed,
    };
    acp::PlanEntry::new(&step.step, acp::PlanEntryPriority::Medium, status)
}

fn usage(usage: &ThreadTokenUsage) -> Option<SessionUpdate> {
    let cost = usage.total.cost_usd.map(|amount| acp::Cost::new(amount, "USD"));
    Some(SessionUpdate::UsageUpdate(
        acp::UsageUpdate::new(usage.last.total_tokens, usage.model_context_window?).cost(cost),
    ))
}
