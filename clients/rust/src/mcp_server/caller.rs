//! Asking the MCP client's user, by elicitation.

use rmcp::{
    Peer, RoleServer,
    model::{CancelledNotificationParam, ClientResult, ElicitRequest, ElicitationCapability, RequestId, ServerRequest},
    service::PeerRequestOptions,
};
use rookery_protocol::{ApprovalDecision, Elicitation, ElicitationAction, ElicitationMode, McpElicitationResponse};
use serde_json::json;

use crate::{approval::Approval, bridge::User};

#[derive(Clone)]
pub struct Caller(pub Peer<RoleServer>);

impl Caller {
    pub fn can_approve(&self) -> bool {
        self.abilities().is_some_and(|abilities| abilities.supports_form())
    }

    fn abilities(&self) -> Option<ElicitationCapability> {
        self.0.peer_info()?.capabilities.elicitation.clone()
    }
}

impl User for Caller {
    const CLIENT_NAME: &str = "rookery_mcp_server";

    async fn approve(&self, approval: &Approval) -> Option<ApprovalDecision> {
        let message = format!("The agent {}\n{}", approval.headline, approval.text());
        let mode = ElicitationMode::Form { requested_schema: json!({"type": "object", "properties": {}}) };
        let answer = self.elicit(Elicitation { message, mode, meta: None }).await?;
        // Clients that were written for Codex may accept the form and put their no inside it.
        let decision = answer.content.as_ref().and_then(|content| content.get("decision"));
        let is_yes = answer.action == ElicitationAction::Accept && decision.is_none_or(|word| word == "approved");
        Some(if is_yes { ApprovalDecision::Accept } else { ApprovalDecision::Decline })
    }

    async fn elicit(&self, elicitation: Elicitation) -> Option<McpElicitationResponse> {
        let abilities = self.abilities()?;
        let is_able = match elicitation.mode {
            ElicitationMode::Form { .. } => abilities.supports_form(),
            ElicitationMode::Url { .. } => abilities.supports_url(),
        };
        let params = serde_json::from_value(json!(elicitation)).ok().filter(|_| is_able)?;
        let request = ServerRequest::ElicitRequest(ElicitRequest::new(params));
        let asked = self.0.send_cancellable_request(request, PeerRequestOptions::no_options()).await.ok()?;
        let mut open = OpenQuestion { peer: self.0.clone(), id: Some(asked.id.clone()) };
        let answer = asked.await_response().await;
        open.id = None;
        match answer.ok()? {
            ClientResult::ElicitResult(result) => serde_json::from_value(json!(result)).ok(),
            _ => None,
        }
    }
}

/// Takes the question off the user's screen if it is dropped unanswered.
struct OpenQuestion {
    peer: Peer<RoleServer>,
    id: Option<RequestId>,
}

impl Drop for OpenQuestion {
    fn drop(&mut self) {
        if let Some(id) = self.id.take() {
            let (peer, notice) = (self.peer.clone(), CancelledNotificationParam::new(Some(id), None));
            tokio::spawn(async move { peer.notify_cancelled(notice).await });
        }
    }
}
