//! Requests from the server to the client.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{CommandAction, ItemId, ThreadId, TurnId};

macro_rules! server_requests {
    ($($method:literal => $variant:ident($params:ty) -> $response:ty,)*) => {
        #[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
        #[serde(tag = "method", content = "params")]
        pub enum ServerRequest {
            $(#[serde(rename = $method)] $variant($params),)*
        }

        pub(crate) fn describe(catalog: &mut crate::bindings::Catalog) {
            $(catalog.server_request::<$params, $response>($method);)*
        }
    };
}

server_requests! {
    "item/commandExecution/requestApproval" => CommandApproval(CommandApprovalParams) -> ApprovalResponse,
    "item/fileChange/requestApproval" => FileChangeApproval(FileChangeApprovalParams) -> ApprovalResponse,
    "mcpServer/elicitation/request" => McpElicitation(crate::McpElicitationParams) -> crate::McpElicitationResponse,
    "item/permissions/requestApproval" =>
        PermissionsApproval(crate::PermissionsApprovalParams) -> crate::PermissionsApprovalResponse,
    "item/tool/call" => DynamicToolCall(crate::DynamicToolCallParams) -> crate::DynamicToolCallResponse,
    "item/tool/requestUserInput" => UserInput(crate::UserInputParams) -> crate::UserInputResponse,
}

/// What every approval says.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ApprovalSubject {
    pub thread_id: ThreadId,
    pub turn_id: TurnId,
    pub item_id: ItemId,
    pub started_at_ms: u64,
    pub reason: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct CommandApprovalParams {
    #[serde(flatten)]
    pub subject: ApprovalSubject,
    #[serde(default)]
    pub kind: CommandApprovalKind,
    pub command: String,
    pub cwd: PathBuf,
    pub command_actions: Vec<CommandAction>,
    pub proposed_execpolicy_amendment: Option<Vec<String>>,
    pub available_decisions: Vec<ApprovalDecision>,
    /// Whether a yes lets it do what the thread's sandbox forbids. The model's own `reason` need not say so.
    #[serde(default)]
    pub leaves_sandbox: bool,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum CommandApprovalKind {
    #[default]
    Command,
    WriteStdin,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct FileChangeApprovalParams {
    #[serde(flatten)]
    pub subject: ApprovalSubject,
    pub grant_root: Option<PathBuf>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ApprovalResponse {
    pub decision: ApprovalDecision,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum ApprovalDecision {
    Accept,
    /// Also allows the same command, or changes to the same files, for the rest of the thread.
    AcceptForSession,
    /// Also allows commands that start with these words, from now on and in every thread.
    AcceptWithExecpolicyAmendment {
        execpolicy_amendment: Vec<String>,
    },
    ApplyNetworkPolicyAmendment {
        network_policy_amendment: NetworkPolicyAmendment,
    },
    Decline,
    /// Declines, and interrupts the turn.
    Cancel,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct NetworkPolicyAmendment {
    pub host: String,
    pub action: NetworkRuleAction,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum NetworkRuleAction {
    Allow,
    Deny,
}
