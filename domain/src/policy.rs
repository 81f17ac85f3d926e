//! The one place that decides whether an action runs, needs the user's yes, or is refused.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::{Action, Approval, Command, Lender, LentCall, Reviewer, Settings, mcp::Consent};

#[derive(Debug, Clone, PartialEq)]
pub enum Verdict {
    Run {
        confined: bool,
    },
    Ask {
        confined: bool,
    },
    /// The reason is for the model.
    Refuse(String),
}

/// The user's answer to an approval.
#[derive(Debug, Clone, PartialEq)]
pub enum Answer {
    Once,
    /// This action, whenever it comes up again in this thread.
    Always,
    /// This command, and later ones that start with these words.
    Prefix(Vec<String>),
    No,
    NoAndStop,
}

/// A yes that outlasts its question. A yes to running in the sandbox is no yes to running outside it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Grant {
    Command {
        digest: String,
        confined: bool,
    },
    Prefix {
        words: Vec<String>,
        confined: bool,
    },
    Files(Vec<PathBuf>),
    /// An MCP server's, with any arguments.
    Tool(crate::Address),
}

pub fn judge(action: &Action, settings: &Settings, grants: &[Grant], can_sandbox: bool) -> Verdict {
    let obstacle = match action {
        // A sub-agent has its parent's rights, and each of its own calls is judged here.
        Action::Delegation(_) => return Verdict::Run { confined: true },
        // A client decides for itself what its tools may do.
        Action::Lent(LentCall { lender: Lender::Client, .. }) | Action::Inquiry(_) | Action::ViewImage(_) => {
            return Verdict::Run { confined: true };
        }
        Action::Lent(call) if call.is_waved_through() => return Verdict::Run { confined: true },
        Action::Lent(LentCall { consent: Consent::ForAll, .. }) => Some("the server's settings say so"),
        _ if !settings.sandbox.confines() => None,
        Action::Lent(_) => Some("it may change things outside the sandbox"),
        Action::Command(_) if !can_sandbox => Some("this machine has no sandbox to run it in"),
        Action::Command(command) => command.escalation.as_ref().map(|_| "it asks to leave the sandbox"),
        Action::Patch(plan) => (!plan.within_sandbox).then_some("it writes where the sandbox does not allow"),
    };
    let confined = settings.sandbox.confines() && obstacle.is_none();
    let need = match (obstacle, settings.approval) {
        (Some(obstacle), _) => obstacle,
        (None, Approval::Untrusted) => "the approval policy trusts nothing",
        (None, _) => return Verdict::Run { confined },
    };
    let refuse =
        |why: &str| Verdict::Refuse(format!("This needs approval because {need}, and {why}. Nothing was done."));
    match (settings.approval, settings.reviewer) {
        (Approval::Never, _) => refuse("the approval policy is `never`"),
        (approval @ Approval::Granular(_), _) if is_switched_off(action, approval) => {
            refuse("the user has switched such approvals off")
        }
        // A client that asks for automatic review may accept whatever reaches it.
        (_, Reviewer::Automatic) => refuse("this server has no automatic reviewer"),
        _ if is_granted(action, confined, grants) => Verdict::Run { confined },
        _ => Verdict::Ask { confined },
    }
}

fn is_switched_off(action: &Action, approval: Approval) -> bool {
    match action {
        Action::Lent(_) => !crate::mcp::may_elicit(approval),
        _ => matches!(approval, Approval::Granular(kinds) if !kinds.sandbox_approval),
    }
}

/// What to remember of a yes to `action`.
pub fn grant(action: &Action, confined: bool, answer: Answer) -> Option<Grant> {
    match (action, answer) {
        (Action::Command(command), Answer::Always) => Some(Grant::Command { digest: digest(command), confined }),
        (Action::Command(_), Answer::Prefix(words)) if !words.is_empty() => Some(Grant::Prefix { words, confined }),
        (Action::Patch(plan), Answer::Always) => Some(Grant::Files(plan.targets.clone())),
        (Action::Lent(call), Answer::Always) => Some(Grant::Tool(call.address.clone())),
        _ => None,
    }
}

/// Whether `command` is one program with literal arguments, the first of which are `prefix`.
pub fn has_prefix(command: &Command, prefix: &[String]) -> bool {
    // With any other character the shell might chain, redirect or expand, and that must not ride on the prefix.
    let literal = |c: char| c.is_alphanumeric() || " -_./:,=+@%'\"".contains(c);
    !prefix.is_empty()
        && command.script.chars().all(literal)
        && shlex::split(&command.script).is_some_and(|words| words.starts_with(prefix))
}

fn is_granted(action: &Action, confined: bool, grants: &[Grant]) -> bool {
    match action {
        Action::Command(command) => grants.iter().any(|grant| match grant {
            Grant::Command { digest: granted, confined: only } => (confined || !only) && *granted == digest(command),
            Grant::Prefix { words, confined: only } => (confined || !only) && has_prefix(command, words),
            Grant::Files(_) | Grant::Tool(_) => false,
        }),
        Action::Lent(call) => grants.contains(&Grant::Tool(call.address.clone())),
        Action::Delegation(_) | Action::Inquiry(_) | Action::ViewImage(_) => false,
        Action::Patch(plan) => plan
            .targets
            .iter()
            .all(|target| grants.iter().any(|grant| matches!(grant, Grant::Files(files) if files.contains(target)))),
    }
}

fn digest(command: &Command) -> String {
    let mut hasher = blake3::Hasher::new();
    hasher.update(command.cwd.as_os_str().as_encoded_bytes()).update(&[0]).update(command.display().as_bytes());
    hasher.finalize().to_hex().to_string()
}
