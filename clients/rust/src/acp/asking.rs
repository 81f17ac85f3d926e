//! Asking the editor's user: for permission, and by forms.

use std::sync::Arc;

use agent_client_protocol_schema::v1 as acp;
use parking_lot::Mutex;
use rookery_protocol::{ApprovalDecision, Elicitation, ElicitationMode, ItemId, McpElicitationResponse};
use serde_json::json;

use super::{editor::Editor, tool_calls::fenced, transcript::Transcript};
use crate::{approval::Approval, bridge::User};

#[derive(Clone)]
pub struct EditorUser {
    pub editor: Editor,
    pub session_id: acp::SessionId,
    pub transcript: Arc<Mutex<Transcript>>,
}

impl User for EditorUser {
    const CLIENT_NAME: &str = "rookery_acp";

    async fn approve(&self, approval: &Approval) -> Option<ApprovalDecision> {
        let choices = [
            ("allow", "Allow", acp::PermissionOptionKind::AllowOnce, ApprovalDecision::Accept),
            (
                "allow-always",
                "Allow for this session",
                acp::PermissionOptionKind::AllowAlways,
                ApprovalDecision::AcceptForSession,
            ),
            ("reject", "Reject", acp::PermissionOptionKind::RejectOnce, ApprovalDecision::Decline),
        ];
        let offered =
            || choices.iter().filter(|(.., it)| approval.can_last || *it != ApprovalDecision::AcceptForSession);
        let options = offered().map(|(id, name, kind, _)| acp::PermissionOption::new(*id, *name, *kind)).collect();

        let shown = approval.item_id.and_then(|id| self.transcript.lock().open_call(id).cloned());
        let stands_alone = shown.is_none();
        let call = question(approval, shown);
        let id = call.tool_call_id.clone();
        if stands_alone {
            self.editor.update(&self.session_id, acp::SessionUpdate::ToolCall(call.clone())).await;
        }
        let request = acp::RequestPermissionRequest::new(self.session_id.clone(), call.into(), options);
        let answer: Option<acp::RequestPermissionResponse> =
            self.editor.request("session/request_permission", json!(request)).await;
        let decision = match answer.map(|answer| answer.outcome) {
            Some(acp::RequestPermissionOutcome::Selected(selected)) => {
                offered().find(|(id, ..)| **id == *selected.option_id.0).map(|(.., decision)| decision.clone())
            }
            Some(acp::RequestPermissionOutcome::Cancelled) => Some(ApprovalDecision::Cancel),
            _ => None,
        };
        let status = match (&decision, stands_alone) {
            (Some(ApprovalDecision::Accept | ApprovalDecision::AcceptForSession), true) => {
                acp::ToolCallStatus::Completed
            }
            (Some(ApprovalDecision::Accept | ApprovalDecision::AcceptForSession), _) => acp::ToolCallStatus::InProgress,
            _ => acp::ToolCallStatus::Failed,
        };
        let update = acp::ToolCallUpdate::new(id, acp::ToolCallUpdateFields::new().status(status));
        self.editor.update(&self.session_id, acp::SessionUpdate::ToolCallUpdate(update)).await;
        decision
    }

    async fn elicit(&self, Elicitation { message, mode, .. }: Elicitation) -> Option<McpElicitationResponse> {
        let is_able = self.editor.is_able(|abilities| {
            abilities.elicitation.as_ref().is_some_and(|modes| match mode {
                ElicitationMode::Form { .. } => modes.form.is_some(),
                ElicitationMode::Url { .. } => modes.url.is_some(),
            })
        });
        if !is_able {
            return None;
        }
        // ACP's elicitations are MCP's, with a session.
        let mut params = json!(mode);
        (params["message"], params["sessionId"]) = (message.into(), json!(self.session_id));
        self.editor.request("elicitation/create", params).await
    }
}

/// The call as the editor knows it, with why it needs permission. What has no call gets one of its own.
fn question(approval: &Approval, shown: Option<acp::ToolCall>) -> acp::ToolCall {
    let mut text = format!("The agent {}", approval.headline);
    let mut call = shown.unwrap_or_else(|| acp::ToolCall::new(ItemId::generate().to_string(), &text));
    // A title may be shortened, but the diffs of a patch say all.
    if call.content.is_empty() {
        text = format!("{text}\n{}", approval.text());
    }
    call.content.insert(0, fenced(&text));
    call.status(acp::ToolCallStatus::Pending)
}
