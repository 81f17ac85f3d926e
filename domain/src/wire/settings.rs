//! Settings, there and back.

use rookery_protocol::{
    ApprovalsReviewer, AskForApproval, CollaborationMode, CollaborationSettings, GranularApproval, ModeKind,
    NetworkAccess, SandboxPolicy, ThreadSettings,
};

use super::named;
use crate::{Approval, ApprovalKinds, ModeChoice, Reviewer, Sandbox, Settings, Workspace};

const MAX_GUIDANCE_BYTES: usize = 64 << 10;

impl From<&Settings> for ThreadSettings {
    fn from(settings: &Settings) -> Self {
        Self {
            cwd: settings.cwd.clone(),
            model: settings.model.clone(),
            model_provider: settings.provider.clone(),
            effort: settings.effort.clone(),
            summary: named(settings.summary.as_deref()),
            service_tier: settings.service_tier.clone(),
            approval_policy: settings.approval.into(),
            approvals_reviewer: settings.reviewer.into(),
            sandbox_policy: settings.chosen_sandbox().clone().into(),
            collaboration_mode: collaboration_mode(settings),
            active_permission_profile: None,
            personality: None,
        }
    }
}

pub fn collaboration_mode(settings: &Settings) -> CollaborationMode {
    CollaborationMode {
        mode: if settings.mode.plans { ModeKind::Plan } else { ModeKind::Default },
        settings: CollaborationSettings {
            model: Some(settings.model.clone()),
            reasoning_effort: settings.effort.clone(),
            developer_instructions: None,
        },
    }
}

/// The error is for the client.
pub fn mode_choice(given: &CollaborationMode) -> Result<ModeChoice, &'static str> {
    let guidance = given.settings.developer_instructions.as_deref().filter(|text| !text.trim().is_empty());
    if guidance.is_some_and(|text| text.len() > MAX_GUIDANCE_BYTES) {
        return Err("the `developer_instructions` of a collaboration mode may be 64 KiB long at most");
    }
    Ok(ModeChoice { plans: given.mode == ModeKind::Plan, guidance: guidance.unwrap_or_default().into() })
}

impl From<SandboxPolicy> for Sandbox {
    fn from(policy: SandboxPolicy) -> Self {
        match policy {
            SandboxPolicy::ReadOnly { network_access } => Self::ReadOnly { network: network_access },
            SandboxPolicy::WorkspaceWrite {
                writable_roots,
                network_access,
                exclude_tmpdir_env_var,
                exclude_slash_tmp,
            } => Self::WorkspaceWrite(Workspace {
                extra_roots: writable_roots,
                network: network_access,
                exclude_tmpdir: exclude_tmpdir_env_var,
                exclude_slash_tmp,
                only_extra_roots: false,
            }),
            SandboxPolicy::ExternalSandbox { network_access } => {
                Self::External { network: network_access == NetworkAccess::Enabled }
            }
            SandboxPolicy::DangerFullAccess => Self::FullAccess,
        }
    }
}

impl From<Sandbox> for SandboxPolicy {
    fn from(sandbox: Sandbox) -> Self {
        match sandbox {
            Sandbox::ReadOnly { network } => Self::ReadOnly { network_access: network },
            Sandbox::WorkspaceWrite(workspace) => Self::WorkspaceWrite {
                writable_roots: workspace.extra_roots,
                network_access: workspace.network,
                exclude_tmpdir_env_var: workspace.exclude_tmpdir,
                exclude_slash_tmp: workspace.exclude_slash_tmp,
            },
            Sandbox::External { network } => Self::ExternalSandbox {
                network_access: if network { NetworkAccess::Enabled } else { NetworkAccess::Restricted },
            },
            Sandbox::FullAccess => Self::DangerFullAccess,
        }
    }
}

impl From<AskForApproval> for Approval {
    fn from(policy: AskForApproval) -> Self {
        match policy {
            AskForApproval::Untrusted => Self::Untrusted,
            AskForApproval::OnRequest => Self::OnRequest,
            AskForApproval::Never => Self::Never,
            AskForApproval::Granular(kinds) => {
                let GranularApproval { sandbox_approval, rules, mcp_elicitations, request_permissions, skill_approval } =
                    kinds;
                Self::Granular(ApprovalKinds {
                    sandbox_approval,
                    rules,
                    mcp_elicitations,
                    request_permissions,
                    skill_approval,
                })
            }
        }
    }
}

impl From<Approval> for AskForApproval {
    fn from(approval: Approval) -> Self {
        match approval {
            Approval::Untrusted => Self::Untrusted,
            Approval::OnRequest => Self::OnRequest,
            Approval::Never => Self::Never,
            Approval::Granular(kinds) => {
                let ApprovalKinds { sandbox_approval, rules, mcp_elicitations, request_permissions, skill_approval } =
                    kinds;
                Self::Granular(GranularApproval {
                    sandbox_approval,
                    rules,
                    mcp_elicitations,
                    request_permissions,
                    skill_approval,
                })
            }
        }
    }
}

impl From<ApprovalsReviewer> for Reviewer {
    fn from(reviewer: ApprovalsReviewer) -> Self {
        match reviewer {
            ApprovalsReviewer::User => Self::User,
            ApprovalsReviewer::AutoReview => Self::Automatic,
        }
    }
}

impl From<Reviewer> for ApprovalsReviewer {
    fn from(reviewer: Reviewer) -> Self {
        match reviewer {
            Reviewer::User => Self::User,
            Reviewer::Automatic => Self::AutoReview,
        }
    }
}
