//! Approvals, there and back.

use std::path::Path;

use rookery_protocol::{
    ApprovalDecision, ApprovalResponse, ApprovalSubject, CommandApprovalKind, CommandApprovalParams, CommandExecution,
    FileChangeApprovalParams, NetworkRuleAction, PermissionsApprovalParams, ServerRequest, ToolStatus,
};

use super::{command_actions, item::interaction, permissions};
use crate::{
    Action,
    policy::{self, Answer},
};

/// `leaves_sandbox` is whether a yes lets the action do what the thread's sandbox forbids. A reason in `subject` is
/// that of a rule of the user's.
pub fn approval_request(
    subject: ApprovalSubject,
    action: &Action,
    cwd: &Path,
    leaves_sandbox: bool,
) -> Option<ServerRequest> {
    Some(match action {
        Action::Lent(call) => super::mcp::approval(subject, call),
        Action::Delegation(_) | Action::Inquiry(_) | Action::ViewImage(_) => return None,
        Action::Command(command) => {
            let escalation = command.escalation.as_ref();
            let justification = escalation.and_then(|escalation| escalation.justification.clone());
            let justification = justification.filter(|text| !text.trim().is_empty());
            let reason = subject
                .reason
                .clone()
                .or(justification)
                .or_else(|| leaves_sandbox.then(|| "It would run outside the sandbox.".into()));
            let prefix = policy::prefix_to_offer(command).filter(|_| subject.reason.is_none());
            let remember = prefix
                .clone()
                .map(|words| ApprovalDecision::AcceptWithExecpolicyAmendment { execpolicy_amendment: words });
            ServerRequest::CommandApproval(CommandApprovalParams {
                subject: ApprovalSubject { reason, ..subject },
                kind: CommandApprovalKind::Command,
                command: command.display(),
                cwd: command.cwd.clone(),
                command_actions: command_actions(command),
                proposed_execpolicy_amendment: prefix,
                available_decisions: [ApprovalDecision::Accept, ApprovalDecision::AcceptForSession]
                    .into_iter()
                    .chain(remember)
                    .chain([ApprovalDecision::Decline, ApprovalDecision::Cancel])
                    .collect(),
                leaves_sandbox,
            })
        }
        Action::Permissions(request) => ServerRequest::PermissionsApproval(PermissionsApprovalParams {
            subject: ApprovalSubject { reason: request.reason.clone(), ..subject },
            environment_id: None,
            cwd: cwd.to_owned(),
            permissions: (&request.wanted).into(),
        }),
        Action::Typing(typing) => {
            let CommandExecution { command, cwd, command_actions, .. } =
                interaction(typing, ToolStatus::InProgress, None);
            let reason = leaves_sandbox.then(|| "That terminal has more rights than the sandbox gives.".into());
            ServerRequest::CommandApproval(CommandApprovalParams {
                subject: ApprovalSubject { reason, ..subject },
                kind: CommandApprovalKind::WriteStdin,
                command,
                cwd,
                command_actions,
                proposed_execpolicy_amendment: None,
                // What a text does depends on what was typed before it, so no yes is remembered.
                available_decisions: vec![
                    ApprovalDecision::Accept,
                    ApprovalDecision::Decline,
                    ApprovalDecision::Cancel,
                ],
                leaves_sandbox,
            })
        }
        Action::Patch(plan) => {
            // The item shows the paths as the model wrote them, and a symlink may lead elsewhere.
            let reason = leaves_sandbox.then(|| {
                let targets: Vec<_> = plan.targets.iter().map(|target| format!("{target:?}")).collect();
                format!("The sandbox does not allow writing all of these: {}.", targets.join(", "))
            });
            let subject = ApprovalSubject { reason, ..subject };
            ServerRequest::FileChangeApproval(FileChangeApprovalParams { subject, grant_root: None })
        }
    })
}

/// Reads a client's result for the approval of an action. Anything but an explicit yes is a no.
pub fn answer(action: &Action, result: &str) -> Answer {
    if let Action::Lent(_) = action {
        return super::mcp::answer(result);
    }
    if let Action::Permissions(request) = action
        && let Ok(response) = serde_json::from_str(result)
    {
        return permissions::answer(&request.wanted, response);
    }
    serde_json::from_str::<ApprovalResponse>(result).map_or(Answer::No, |response| response.decision.into())
}

impl From<ApprovalDecision> for Answer {
    fn from(decision: ApprovalDecision) -> Self {
        match decision {
            ApprovalDecision::Accept => Self::Once,
            ApprovalDecision::AcceptForSession => Self::Always,
            ApprovalDecision::AcceptWithExecpolicyAmendment { execpolicy_amendment } => {
                Self::Prefix(execpolicy_amendment)
            }
            // The sandbox has no rules by host, so this answers for the command at hand alone.
            ApprovalDecision::ApplyNetworkPolicyAmendment { network_policy_amendment: rule } => match rule.action {
                NetworkRuleAction::Allow => Self::Once,
                NetworkRuleAction::Deny => Self::No,
            },
            ApprovalDecision::Decline => Self::No,
            ApprovalDecision::Cancel => Self::NoAndStop,
        }
    }
}
