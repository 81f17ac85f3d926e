//! The one place that decides whether an action runs, needs a yes, or is refused.

use std::{path::PathBuf, sync::Arc};

use serde::{Deserialize, Serialize};

use crate::{
    Action, Approval, ApprovalKinds, Command, Lender, LentCall, Permit, Reviewer, Rule, Ruling, Sandbox, Settings,
    Term, ThreadState,
    machine::Facts,
    mcp::Consent,
    restriction,
    shell::{self, Script},
};

#[derive(Debug, Clone, PartialEq)]
pub enum Verdict {
    Run {
        confined: bool,
    },
    Ask {
        confined: bool,
    },
    /// A model answers in the user's place.
    Assess {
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
    Permit(Permit),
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
    Permit(Permit),
    Files(Vec<PathBuf>),
    /// An MCP server's, with any arguments.
    Tool(crate::Address),
}

impl Grant {
    pub fn ends_with_turn(&self) -> bool {
        matches!(self, Self::Permit(permit) if permit.term != Term::Thread)
    }
}

pub fn judge(action: &Action, state: &ThreadState, facts: &Facts) -> Verdict {
    let (settings, grants, can_sandbox) = (&state.settings, &state.grants, facts.can_sandbox);
    let obstacle = match action {
        // A sub-agent has its parent's rights, and each of its own calls is judged here.
        Action::Delegation(_) => return Verdict::Run { confined: true },
        // A client decides for itself what its tools may do.
        Action::Lent(LentCall { lender: Lender::Client, .. }) | Action::Inquiry(_) | Action::ViewImage(_) => {
            return Verdict::Run { confined: true };
        }
        Action::Lent(call) if call.is_waved_through() => return Verdict::Run { confined: true },
        Action::Lent(LentCall { consent: Consent::ForAll, .. }) => Some("the server's settings say so"),
        Action::Permissions(it) if settings.mode.only_looks() && !it.wanted.folders.is_empty() => {
            return Verdict::Refuse("No folder can be granted while you plan or review.".into());
        }
        Action::Permissions(it) if it.wanted.are_part_of(&bounds(state)) => return Verdict::Run { confined: true },
        Action::Permissions(it) if !it.wanted.fit_beside(permits(grants)) => {
            return Verdict::Refuse("The paths that this thread was granted would be too many or too long.".into());
        }
        Action::Permissions(_) => Some("it widens the sandbox"),
        Action::Typing(typing) if !typing.gives_orders() => return Verdict::Run { confined: true },
        _ if !settings.sandbox.confines() => None,
        // Whatever is typed may be run, with the rights of the program that reads it.
        Action::Typing(typing) => (!typing.terminal.is_within(&bounds(state)))
            .then_some("that command has more rights than the sandbox gives"),
        Action::Lent(_) => Some("it may change things outside the sandbox"),
        Action::Command(_) if !can_sandbox => Some("this machine has no sandbox to run it in"),
        Action::Command(command) => command.escalation.as_ref().map(|_| "it asks to leave the sandbox"),
        Action::Patch(plan) => (!plan.within_sandbox).then_some("it writes where the sandbox does not allow"),
    };
    let confined = settings.sandbox.confines() && obstacle.is_none();
    let unasked = |confined| match action {
        Action::Command(_) | Action::Typing(_) if permits(grants).any(|it| it.term == Term::WatchedTurn) => {
            Verdict::Assess { confined }
        }
        _ => Verdict::Run { confined },
    };
    let rule = rule_against(action, facts.rules);
    let need = match (rule, obstacle) {
        (Some(Rule { ruling: Ruling::Forbid, justification, .. }), _) => {
            let why = justification.as_ref().map(|why| format!(" It says: {why}")).unwrap_or_default();
            return Verdict::Refuse(format!("A rule of the user's forbids this, and nothing was done.{why}"));
        }
        (Some(_), _) => "a rule of the user's says so",
        (None, Some(obstacle)) => obstacle,
        _ if settings.approval != Approval::Untrusted => return unasked(confined),
        _ if can_sandbox && is_held_to_reading(action, settings) => return unasked(true),
        _ => "the approval policy trusts only what plainly reads",
    };
    let refuse =
        |why: &str| Verdict::Refuse(format!("This needs approval because {need}, and {why}. Nothing was done."));
    // While a thread plans or reviews, no earlier yes lets it change anything.
    let may_recall = confined || !settings.mode.only_looks();
    match settings.approval {
        Approval::Never => refuse("the approval policy is `never`"),
        Approval::Granular(kinds)
            if (rule.is_some() && !kinds.rules) || (obstacle.is_some() && !may_ask_for(action, kinds)) =>
        {
            refuse("the user has switched such approvals off")
        }
        _ if may_recall && is_granted(action, confined, state) => unasked(confined),
        _ if may_recall && rule.is_none() && is_allowed_by_prefix(action, confined, state, facts.rules) => {
            unasked(confined)
        }
        // A client that asks for automatic review may accept whatever reaches it.
        _ if settings.reviewer == Reviewer::Automatic => Verdict::Assess { confined },
        _ => Verdict::Ask { confined },
    }
}

fn may_ask_for(action: &Action, kinds: ApprovalKinds) -> bool {
    match action {
        Action::Lent(_) => kinds.mcp_elicitations,
        Action::Permissions(_) => kinds.request_permissions,
        _ => kinds.sandbox_approval,
    }
}

pub fn rule_against<'a>(action: &Action, rules: &'a [Rule]) -> Option<&'a Rule> {
    match action {
        Action::Command(command) => restriction(rules, &command.script),
        Action::Typing(typing) => restriction(rules, &typing.chars.replace('\r', "\n")),
        _ => None,
    }
}

/// What to remember of a yes to `action`.
pub fn grant(action: &Action, confined: bool, answer: Answer, settings: &Settings) -> Option<Grant> {
    let permit = |permissions, term| Some(Grant::Permit(Permit { permissions, term }));
    match (action, answer) {
        (Action::Permissions(_), Answer::Permit(permit)) => Some(Grant::Permit(permit)),
        (Action::Permissions(request), Answer::Always) => permit(request.wanted.clone(), Term::Thread),
        (Action::Permissions(request), _) => permit(request.wanted.clone(), Term::Turn),
        (Action::Command(command), Answer::Always) => {
            Some(Grant::Command { digest: digest(command, settings), confined })
        }
        (Action::Command(command), Answer::Prefix(words)) if has_call_with(command, &words) => {
            Some(Grant::Prefix { words, confined })
        }
        (Action::Patch(plan), Answer::Always) => Some(Grant::Files(plan.targets.clone())),
        (Action::Lent(call), Answer::Always) => Some(Grant::Tool(call.address.clone())),
        _ => None,
    }
}

pub fn permits(grants: &[Grant]) -> impl Iterator<Item = &Permit> {
    grants.iter().filter_map(|grant| if let Grant::Permit(permit) = grant { Some(permit) } else { None })
}

/// The thread's settings, with its sandbox as wide as it has been permitted.
pub fn bounds(state: &ThreadState) -> Arc<Settings> {
    widened(&state.settings, permits(&state.grants))
}

/// The same for its sub-agents, whose commands nobody would watch.
pub fn bounds_of_agents(state: &ThreadState) -> Arc<Settings> {
    widened(&state.settings, permits(&state.grants).filter(|permit| permit.term != Term::WatchedTurn))
}

/// The same for one action. A command that is trusted only to read can do no more, so a wrong guess does no harm.
pub fn bounds_of(action: &Action, state: &ThreadState) -> Arc<Settings> {
    if is_held_to_reading(action, &state.settings) {
        return Arc::new(Settings {
            sandbox: Sandbox::ReadOnly { network: false },
            ..Settings::clone(&state.settings)
        });
    }
    bounds(state)
}

/// The first words that the user is offered to allow from now on: the model's choice, or else all of them.
pub fn prefix_to_offer(command: &Command) -> Option<Vec<String>> {
    let script = Script::parse(&command.script).filter(|script| !script.has_riders)?;
    let calls: Vec<_> = script.calls.into_iter().map(|call| call.words).filter(|words| !is_move(words)).collect();
    let proposed = command.escalation.as_ref().and_then(|escalation| escalation.prefix.clone());
    (proposed.into_iter().chain(calls.first().cloned()))
        .find(|prefix| !shell::is_open_ended(prefix) && calls.iter().all(|words| words.starts_with(prefix)))
}

fn widened<'a>(settings: &Arc<Settings>, permits: impl Iterator<Item = &'a Permit>) -> Arc<Settings> {
    let permits = permits.filter(|permit| !settings.mode.only_looks() || permit.permissions.folders.is_empty());
    permits.fold(settings.clone(), |settings, permit| {
        let settings = Arc::unwrap_or_clone(settings);
        Arc::new(Settings { sandbox: settings.sandbox.widened(&permit.permissions), ..settings })
    })
}

fn is_held_to_reading(action: &Action, settings: &Settings) -> bool {
    settings.approval == Approval::Untrusted
        && matches!(action, Action::Command(Command { script, escalation: None, .. })
            if Script::parse_if_read_only(script).is_some())
}

fn has_call_with(command: &Command, prefix: &[String]) -> bool {
    let calls = shell::calls_anywhere(&command.script).unwrap_or_default();
    !prefix.is_empty() && calls.iter().any(|words| words.starts_with(prefix))
}

/// Each call must be allowed by itself, and the script must be no more than its calls.
fn is_allowed_by_prefix(action: &Action, confined: bool, state: &ThreadState, rules: &[Rule]) -> bool {
    let Action::Command(command) = action else { return false };
    // A rule was made for the user's own folders, and outside the sandbox nothing keeps a copy's agent from them.
    let may_leave = state.settings.isolation.is_none() && !state.may_be_looking();
    let rules = if confined || may_leave { rules } else { &[] };
    let is_allowed = |call: &[String]| {
        let is_granted = |grant: &Grant| matches!(grant, Grant::Prefix { words, confined: only } if (confined || !only) && call.starts_with(words));
        state.grants.iter().any(is_granted) || rules.iter().any(|rule| rule.allows(call, confined))
    };
    Script::parse(&command.script).is_some_and(|script| {
        let mut calls = script.calls.iter().filter(|call| !is_move(&call.words)).peekable();
        !script.has_riders && calls.peek().is_some() && calls.all(|call| is_allowed(&call.words))
    })
}

/// It does no more than a command's `workdir` could.
fn is_move(words: &[String]) -> bool {
    matches!(words, [program, _] if program == "cd")
}

fn is_granted(action: &Action, confined: bool, ThreadState { grants, settings, .. }: &ThreadState) -> bool {
    match action {
        Action::Command(command) => grants.iter().any(|grant| {
            matches!(grant, Grant::Command { digest: granted, confined: only }
                if (confined || !only) && *granted == digest(command, settings))
        }),
        Action::Lent(call) => grants.contains(&Grant::Tool(call.address.clone())),
        Action::Patch(plan) => plan
            .targets
            .iter()
            .all(|target| grants.iter().any(|grant| matches!(grant, Grant::Files(files) if files.contains(target)))),
        _ => false,
    }
}

/// A yes to a command that could only look is no yes to the same one where it can write.
fn digest(command: &Command, settings: &Settings) -> String {
    let mut hasher = blake3::Hasher::new();
    hasher.update(&[settings.mode.only_looks().into()]);
    hasher.update(command.cwd.as_os_str().as_encoded_bytes()).update(&[0]).update(command.display().as_bytes());
    hasher.finalize().to_hex().to_string()
}
