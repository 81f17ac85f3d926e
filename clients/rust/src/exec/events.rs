//! A turn as JSON lines, in the form that Codex's `exec --json` and its SDK use.

use std::io::{self, Write};

use rookery_protocol::{
    CollabAgentStatus, CollabAgentTool, CollabCallStatus, ItemBody, ItemId, Notification, PatchChangeKind, ThreadId,
    ThreadItem, ThreadOpenResponse, TokenUsageBreakdown, ToolStatus, TurnPlanStepStatus, rpc,
};
use serde_json::{Value, json};

use crate::turn::Audience;

pub struct Events {
    thread_id: ThreadId,
    /// The thread's, over all its turns.
    usage: TokenUsageBreakdown,
    /// The turn's checklist is one item, which completes with the turn.
    checklist: Option<Value>,
}

impl Events {
    pub fn begin(opened: &ThreadOpenResponse) -> io::Result<Self> {
        let thread_id = opened.thread.id;
        print(json!({"type": "thread.started", "thread_id": thread_id}))?;
        Ok(Self { thread_id, usage: <_>::default(), checklist: None })
    }

    pub fn end(self, failure: Option<&str>) -> io::Result<()> {
        self.checklist.map_or(Ok(()), |item| print_item("item.completed", item))?;
        if let Some(message) = failure {
            print(json!({"type": "error", "message": message}))?;
            return print(json!({"type": "turn.failed", "error": {"message": message}}));
        }
        let usage = json!({
            "input_tokens": self.usage.input_tokens,
            "cached_input_tokens": self.usage.cached_input_tokens,
            "cache_write_input_tokens": self.usage.cache_write_input_tokens,
            "output_tokens": self.usage.output_tokens,
            "reasoning_output_tokens": self.usage.reasoning_output_tokens,
        });
        print(json!({"type": "turn.completed", "usage": usage}))
    }
}

impl Audience for Events {
    fn start(&mut self) -> io::Result<()> {
        print(json!({"type": "turn.started"}))
    }

    fn show(&mut self, notification: &Notification) -> io::Result<()> {
        let warning = |message: &str| json!({"id": ItemId::generate(), "type": "error", "message": message});
        let is_own = |thread: ThreadId| thread == self.thread_id;
        let (kind, item) = match notification {
            // Text comes once, when it is whole.
            Notification::ItemStarted(started) if is_own(started.thread_id) => match started.item.body {
                ItemBody::AgentMessage(_) | ItemBody::Plan { .. } | ItemBody::Reasoning { .. } => return Ok(()),
                _ => ("item.started", item(&started.item)),
            },
            Notification::ItemCompleted(completed) if is_own(completed.thread_id) => {
                ("item.completed", item(&completed.item))
            }
            Notification::TurnPlanUpdated(update) if is_own(update.thread_id) => {
                let steps = update.plan.iter();
                let steps =
                    steps.map(|it| json!({"text": it.step, "completed": it.status == TurnPlanStepStatus::Completed}));
                let list = json!({"id": update.turn_id, "type": "todo_list", "items": steps.collect::<Value>()});
                let is_known = self.checklist.replace(list.clone()).is_some();
                (if is_known { "item.updated" } else { "item.started" }, Some(list))
            }
            Notification::TokenUsageUpdated(update) if is_own(update.thread_id) => {
                self.usage = update.token_usage.total;
                return Ok(());
            }
            Notification::Error(failure) if failure.will_retry && is_own(failure.thread_id) => {
                ("item.completed", Some(warning(&format!("retrying: {}", failure.error.message))))
            }
            Notification::Warning(note) => ("item.completed", Some(warning(&note.message))),
            Notification::McpStartup(start) => ("item.completed", start.error.as_deref().map(warning)),
            _ => return Ok(()),
        };
        item.map_or(Ok(()), |item| print_item(kind, item))
    }
}

/// Nothing for a kind of item that has no event.
fn item(ThreadItem { id, body, .. }: &ThreadItem) -> Option<Value> {
    Some(match body {
        ItemBody::AgentMessage(message) => json!({"id": id, "type": "agent_message", "text": message.text}),
        ItemBody::Plan { text } => json!({"id": id, "type": "agent_message", "text": text}),
        ItemBody::Reasoning { summary, .. } if !summary.is_empty() => {
            json!({"id": id, "type": "reasoning", "text": summary.join("\n")})
        }
        ItemBody::CommandExecution(command) => json!({
            "id": id,
            "type": "command_execution",
            "command": command.command,
            "aggregated_output": command.aggregated_output.as_deref().unwrap_or_default(),
            "exit_code": command.exit_code,
            "status": status(command.status),
        }),
        ItemBody::FileChange { changes, status: progress } => {
            let changes = changes.iter().map(|change| {
                let kind = match change.kind {
                    PatchChangeKind::Add => "add",
                    PatchChangeKind::Delete => "delete",
                    PatchChangeKind::Update { .. } => "update",
                };
                json!({"path": change.path, "kind": kind})
            });
            json!({"id": id, "type": "file_change", "changes": changes.collect::<Value>(), "status": status(*progress)})
        }
        ItemBody::McpToolCall(call) => {
            let result = (call.result.as_ref()).map(
                |it| json!({"content": it.content, "structured_content": it.structured_content, "_meta": it.meta}),
            );
            json!({
                "id": id,
                "type": "mcp_tool_call",
                "server": call.server,
                "tool": call.tool,
                "arguments": call.arguments,
                "result": result,
                "error": call.error,
                "status": status(call.status),
            })
        }
        ItemBody::WebSearch { query, .. } => json!({"id": id, "type": "web_search", "query": query}),
        ItemBody::CollabAgentToolCall(call) => {
            let states = call.agents_states.iter().map(|(agent, state)| {
                let status = match state.status {
                    CollabAgentStatus::NotFound => json!("not_found"),
                    one_word => json!(one_word),
                };
                (agent.to_string(), json!({"status": status, "message": state.message}))
            });
            json!({
                "id": id,
                "type": "collab_tool_call",
                "tool": match call.tool {
                    CollabAgentTool::SpawnAgent => "spawn_agent",
                    CollabAgentTool::SendInput => "send_input",
                    CollabAgentTool::Wait => "wait",
                    CollabAgentTool::CloseAgent => "close_agent",
                },
                "sender_thread_id": call.sender_thread_id,
                "receiver_thread_ids": call.receiver_thread_ids,
                "prompt": call.prompt,
                "agents_states": states.collect::<Value>(),
                "status": status(match call.status {
                    CollabCallStatus::InProgress => ToolStatus::InProgress,
                    CollabCallStatus::Completed => ToolStatus::Completed,
                    CollabCallStatus::Failed | CollabCallStatus::Interrupted => ToolStatus::Failed,
                }),
            })
        }
        _ => return None,
    })
}

fn status(status: ToolStatus) -> &'static str {
    match status {
        ToolStatus::InProgress => "in_progress",
        ToolStatus::Completed => "completed",
        ToolStatus::Failed | ToolStatus::Declined => "failed",
    }
}

fn print_item(kind: &str, item: Value) -> io::Result<()> {
    print(json!({"type": kind, "item": item}))
}

fn print(event: Value) -> io::Result<()> {
    let mut stdout = io::stdout().lock();
    stdout.write_all(&rpc::line(&event))?;
    stdout.flush()
}
