//! The host's requests that a yes or a no can answer, in words for a person.

use std::collections::HashMap;

use rookery_protocol::{
    ApprovalDecision, ApprovalResponse, Elicitation, FileUpdateChange, ItemBody, ItemId, McpToolCall, Notification,
    PatchChangeKind, PermissionSet, ServerRequest, ThreadId,
};
use serde_json::{Value, json};

use crate::{layout::one_line, terminal::printable};

pub struct Approval {
    pub thread_id: ThreadId,
    pub item_id: Option<ItemId>,
    /// One line, to follow the name of who asks.
    pub headline: String,
    pub details: Vec<String>,
    /// Whether a yes may hold for the rest of the thread.
    pub can_last: bool,
    /// Then the answer has another form.
    is_elicitation: bool,
}

/// The patches and MCP calls in flight. The approval of a patch names only its item, and that of a call names none.
#[derive(Default)]
pub struct OpenCalls(HashMap<ItemId, (ThreadId, ItemBody)>);

impl OpenCalls {
    pub fn note(&mut self, notification: &Notification) {
        match notification {
            Notification::ItemStarted(it)
                if matches!(it.item.body, ItemBody::FileChange { .. } | ItemBody::McpToolCall(_)) =>
            {
                self.0.insert(it.item.id, (it.thread_id, it.item.body.clone()));
            }
            Notification::ItemCompleted(completed) => drop(self.0.remove(&completed.item.id)),
            _ => {}
        }
    }

    pub fn changes(&self, id: ItemId) -> &[FileUpdateChange] {
        match self.0.get(&id) {
            Some((_, ItemBody::FileChange { changes, .. })) => changes,
            _ => &[],
        }
    }

    fn mcp_call(&self, asker: ThreadId, server: &str, elicitation: &Elicitation) -> Option<ItemId> {
        let (tool, arguments) = (elicitation.meta.as_ref()?.get("tool_name")?, elicitation.call_to_approve()?);
        let is_meant =
            |call: &McpToolCall| call.server == server && *tool == *call.tool && call.arguments == *arguments;
        self.0.iter().find_map(|(id, (thread, item))| {
            (*thread == asker && matches!(item, ItemBody::McpToolCall(call) if is_meant(call))).then_some(*id)
        })
    }
}

impl Approval {
    pub fn of(request: &ServerRequest, calls: &OpenCalls) -> Option<Self> {
        let (subject, wish, details, can_last) = match request {
            ServerRequest::CommandApproval(approval) => {
                let beyond = if approval.leaves_sandbox { ", outside the sandbox" } else { "" };
                let wish = format!("run this in {}{beyond}", approval.cwd.display());
                let can_last = approval.available_decisions.contains(&ApprovalDecision::AcceptForSession);
                (&approval.subject, wish, approval.command.lines().map(str::to_owned).collect(), can_last)
            }
            ServerRequest::PermissionsApproval(approval) => {
                (&approval.subject, "widen its sandbox for this turn".into(), rights(&approval.permissions), false)
            }
            ServerRequest::FileChangeApproval(approval) => {
                let changes = calls.changes(approval.subject.item_id).iter();
                (&approval.subject, "change files".into(), changes.flat_map(patch_lines).collect(), true)
            }
            ServerRequest::McpElicitation(asked) => {
                return Some(Self {
                    thread_id: asked.thread_id,
                    item_id: calls.mcp_call(asked.thread_id, &asked.server_name, &asked.elicitation),
                    headline: format!("asks: {}", one_line(&asked.elicitation.message)),
                    details: vec![asked.elicitation.call_to_approve()?.to_string()],
                    can_last: true,
                    is_elicitation: true,
                });
            }
            _ => return None,
        };
        let reason = subject.reason.as_ref().map(|reason| format!(" ({reason})")).unwrap_or_default();
        let headline = format!("asks to {}:", one_line(&(wish + &reason)));
        Some(Self {
            thread_id: subject.thread_id,
            item_id: Some(subject.item_id),
            headline,
            details,
            can_last,
            is_elicitation: false,
        })
    }

    /// The details, with nothing in them that could hide a part.
    pub fn text(&self) -> String {
        printable(&self.details.join("\n"))
    }

    /// What to send the host.
    pub fn answer(&self, decision: ApprovalDecision) -> Value {
        match (self.is_elicitation, decision) {
            (false, decision) => json!(ApprovalResponse { decision }),
            (true, ApprovalDecision::AcceptForSession) => json!({"action": "accept", "_meta": {"persist": "session"}}),
            (true, decision) => json!({"action": decision}),
        }
    }
}

/// What a wider sandbox would let an agent do.
pub fn rights(asked: &PermissionSet) -> Vec<String> {
    let folders = asked.file_system.iter().flat_map(|files| files.write.iter().flatten());
    let network = asked.network.iter().map(|_| "use the network".to_owned());
    folders.map(|folder| format!("write in {folder:?}")).chain(network).collect()
}

fn patch_lines(change: &FileUpdateChange) -> Vec<String> {
    let path = change.path.display();
    let heading = match &change.kind {
        PatchChangeKind::Add => format!("add {path}"),
        PatchChangeKind::Delete => return vec![format!("delete {path}")],
        PatchChangeKind::Update { move_path: None } => format!("change {path}"),
        PatchChangeKind::Update { move_path: Some(to) } => format!("move {path} to {}", to.display()),
    };
    [one_line(&heading)].into_iter().chain(change.diff.lines().map(|line| format!("  {line}"))).collect()
}
