//! The host's requests, as approvals and forms for the user of another protocol's client.

use rookery_protocol::{
    ApprovalDecision, Elicitation, ElicitationAction, ElicitationMode, McpElicitationResponse, ServerRequest,
    UserInputAnswer, UserInputQuestion, UserInputResponse,
};
use serde_json::{Map, Value, json};

use crate::approval::{Approval, OpenCalls};

/// `None` means that the user cannot be asked, or that the answer was unreadable. Dropping a future withdraws its question.
pub trait User: Clone + Send + Sync + 'static {
    /// For the handshake with the host.
    const CLIENT_NAME: &str;

    fn approve(&self, approval: &Approval) -> impl Future<Output = Option<ApprovalDecision>> + Send;

    fn elicit(&self, elicitation: Elicitation) -> impl Future<Output = Option<McpElicitationResponse>> + Send;
}

pub(super) enum Question {
    Approval(Approval),
    OfServer(Elicitation),
    OfAgent(Vec<UserInputQuestion>),
}

impl Question {
    /// Nothing for a request that is to be refused.
    pub fn of(request: ServerRequest, calls: &OpenCalls) -> Option<Self> {
        if let Some(approval) = Approval::of(&request, calls) {
            return Some(Self::Approval(approval));
        }
        match request {
            ServerRequest::McpElicitation(asked) => {
                let message = format!("The MCP server {:?} asks: {}", asked.server_name, asked.elicitation.message);
                Some(Self::OfServer(Elicitation { message, mode: asked.elicitation.mode, meta: None }))
            }
            // Both protocols forbid asking for secrets in a form.
            ServerRequest::UserInput(asked) if !asked.questions.iter().any(|question| question.is_secret) => {
                Some(Self::OfAgent(asked.questions))
            }
            _ => None,
        }
    }

    /// The result for the host.
    pub async fn put_to(self, user: &impl User) -> Option<Value> {
        match self {
            Self::Approval(approval) => Some(approval.answer(user.approve(&approval).await?)),
            Self::OfServer(elicitation) => Some(json!(user.elicit(elicitation).await?)),
            Self::OfAgent(questions) => {
                let filled = user.elicit(form(&questions)).await?;
                let content = filled.content.filter(|_| filled.action == ElicitationAction::Accept)?;
                let answers = questions.into_iter().filter_map(|UserInputQuestion { id, .. }| {
                    let answers = vec![content[&id].as_str()?.to_owned()];
                    Some((id, UserInputAnswer { answers }))
                });
                Some(json!(UserInputResponse { answers: answers.collect() }))
            }
        }
    }
}

fn form(questions: &[UserInputQuestion]) -> Elicitation {
    let properties: Map<_, _> = questions.iter().map(|question| (question.id.clone(), field(question))).collect();
    let message: Vec<&str> = questions.iter().map(|question| &*question.question).collect();
    let requested_schema = json!({"type": "object", "properties": properties});
    Elicitation { message: message.join("\n"), mode: ElicitationMode::Form { requested_schema }, meta: None }
}

fn field(question: &UserInputQuestion) -> Value {
    let options = question.options.as_deref().unwrap_or_default();
    let explained = options.iter().map(|option| match &*option.description {
        "" => format!("\n- {}", option.label),
        description => format!("\n- {}: {description}", option.label),
    });
    let description = question.question.clone() + &explained.collect::<String>();
    let title = if question.header.is_empty() { &question.id } else { &question.header };
    let mut field = json!({"type": "string", "title": title, "description": description});
    if !question.is_other && !options.is_empty() {
        field["enum"] = options.iter().map(|option| &*option.label).collect();
    }
    field
}
