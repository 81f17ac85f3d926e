//! A thread in brief, on either side: enough to tell how far the two agree.

use std::path::Path;

use rookery_domain::{
    Approval, Ending, Event, Metadata, Millis, ModeChoice, Origin, Outcome, Reviewer, Sandbox, Seq, Settings,
    SettingsChange, Source, Spawner, Summary, ThreadId, TurnId, machine::Prompts, wire,
};
use rookery_persistence::History;
use rookery_protocol::{ApprovalsReviewer, AskForApproval};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{
    Error, Result,
    format::Header,
    rights::{self, Mismatch},
    rollout::Rollout,
    turns::{self, Findings, Found, Step, Turn},
};

const MAX_LABEL_CHARS: usize = 256;

/// Tells a turn from every other, and from itself at an earlier stage.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Mark {
    pub turn: TurnId,
    /// Its messages, outputs, results and compactions, and its end unless it was cut short.
    pub weight: usize,
}

/// Codex's side.
pub struct Outline {
    /// Each with its place among all that [`turns::read`] finds.
    pub turns: Vec<(Mark, usize)>,
    pub summary: Summary,
    pub prompts: Prompts,
    /// What the user should know.
    pub notes: Vec<String>,
}

impl Outline {
    /// `fallback` gives the settings of a new thread in a folder.
    pub fn read(rollout: &Rollout, fallback: impl Fn(&Path) -> Settings, force: bool) -> Result<Self> {
        let origin = origin(&rollout.header)?;
        let (mut turns, mut by_user, mut found) = (Vec::new(), Vec::new(), 0);
        let findings = turns::read(rollout, |next| {
            match next {
                Found::Turn(turn) => {
                    by_user.extend(turn.has_user().then_some(turns.len()));
                    turns.push((mark(&turn), found));
                    found += 1;
                }
                Found::Rollback(count) => {
                    let first = by_user.drain(by_user.len().saturating_sub(count)..).next();
                    turns.truncate(first.unwrap_or(usize::MAX));
                }
            }
            Ok(())
        })?;
        let mut notes = notes(rollout, &findings);
        if turns.is_empty() {
            return Err(if notes.is_empty() { Error::Empty } else { Error::NothingLeft(notes.join("; ")) });
        }
        let settings = settings(&rollout.header, &findings, fallback, force, &mut notes)?;
        let summary = summary(&rollout.header, origin, settings, rollout.created_at);
        Ok(Self { turns, summary, prompts: prompts(&rollout.header, findings), notes })
    }
}

/// Rookery's side: each turn, with the last record before it.
pub fn of_history(history: &History) -> Result<Vec<(Mark, Seq)>> {
    let (mut turns, mut before) = (Vec::<(Mark, Seq)>::new(), Seq(0));
    for record in history.between(Seq(0), history.last()) {
        let record = record?;
        match (&record.event, record.turn, turns.last_mut()) {
            (Event::TurnStarted { .. }, Some(turn), _) => turns.push((Mark { turn, weight: 0 }, before)),
            (event, Some(_), Some((mark, _))) => mark.weight += usize::from(has_weight(event)),
            _ => {}
        }
        before = record.seq;
    }
    Ok(turns)
}

fn has_weight(event: &Event) -> bool {
    match event {
        Event::UserSaid(_) | Event::Injected(_) | Event::CompactionEnded { .. } => true,
        Event::AgentSaid { .. } | Event::AgentThought { .. } | Event::ToolCalled(_) | Event::Searched(_) => true,
        Event::ToolFinished { outcome, .. } => *outcome != Outcome::Unknown,
        Event::TurnEnded { ending, .. } => *ending != Ending::Interrupted,
        _ => false,
    }
}

fn mark(turn: &Turn) -> Mark {
    let weight = |(_, step): &(Millis, Step)| match step {
        Step::Response(outputs, calls) => outputs.len() + calls.iter().filter(|call| call.outcome.is_some()).count(),
        Step::User(_) | Step::Aside(_) | Step::Compacted(_) => 1,
    };
    let end = usize::from(turn.ending != Ending::Interrupted);
    Mark { turn: turn.id, weight: turn.steps.iter().map(weight).sum::<usize>() + end }
}

fn notes(rollout: &Rollout, findings: &Findings) -> Vec<String> {
    let Findings { damaged_lines, first_damage, stray_results, has_sealed_compaction, .. } = findings;
    let notes = [
        (!rollout.is_whole).then(|| "the file with its earlier turns is missing".into()),
        first_damage.as_ref().map(|first| format!("damaged lines left out: {damaged_lines}. The first is in {first}")),
        (*stray_results > 0).then(|| format!("results left out for lack of their calls: {stray_results}")),
        has_sealed_compaction.then(|| "its last compaction is encrypted, so Rookery will make its own".into()),
    ];
    notes.into_iter().flatten().collect()
}

fn origin(header: &Header) -> Result<Origin> {
    let spawn = &header.source["subagent"]["thread_spawn"];
    let spawned_by = ThreadId::deserialize(&spawn["parent_thread_id"])
        .ok()
        .map(|thread| Spawner { thread, depth: u32::deserialize(&spawn["depth"]).unwrap_or(1).max(1) });
    let source = match &header.source {
        _ if spawned_by.is_some() => Source::SubAgent,
        source if source.get("subagent").or(source.get("internal")).is_some() => return Err(Error::Internal),
        source if source == "exec" => Source::Exec,
        _ => Source::App,
    };
    Ok(Origin {
        label: header.thread_source.as_deref().map(short),
        forked_from: header.forked_from_id,
        spawned_by,
        ..Origin::new(source, short(header.originator.as_deref().unwrap_or("codex")))
    })
}

fn settings(
    header: &Header,
    Findings { context, is_context_in_doubt, .. }: &Findings,
    fallback: impl Fn(&Path) -> Settings,
    force: bool,
    notes: &mut Vec<String>,
) -> Result<Settings> {
    let cwd = context.cwd.as_ref().unwrap_or(&header.cwd);
    if cwd.is_relative() {
        return Err(Error::ForeignFolder(cwd.display().to_string()));
    }
    let approval = AskForApproval::deserialize(&context.approval_policy).map_or(Approval::Untrusted, Into::into);
    let reviewer = ApprovalsReviewer::deserialize(&context.approvals_reviewer).map_or(Reviewer::User, Into::into);
    let mut narrowed = |why: &str| {
        notes.push(format!("it is read-only, since {why}"));
        let approval = if approval == Approval::Never { approval } else { Approval::Untrusted };
        (Sandbox::ReadOnly { network: false }, approval, Reviewer::User)
    };
    let (sandbox, approval, reviewer) = match rights::sandbox(context, cwd) {
        Err(Mismatch::Reading) if !force => return Err(Error::HidesFiles(header.id)),
        _ if *is_context_in_doubt => narrowed("a damaged line may have held its latest settings"),
        Err(_) => narrowed("Rookery has no sandbox like the one that it had"),
        Ok(sandbox) => (sandbox, approval, reviewer),
    };
    let change = SettingsChange {
        provider: context.model_provider_id.clone().or_else(|| header.model_provider.clone()),
        model: context.model.clone(),
        effort: context.effort.clone(),
        sandbox: Some(sandbox),
        roots: Some(Vec::new()),
        approval: Some(approval),
        reviewer: Some(reviewer),
        mode: Some(ModeChoice { plans: context.collaboration_mode["mode"] == "plan", guidance: "".into() }),
        ..SettingsChange::default()
    };
    rookery_actors::changed_settings(&fallback(cwd), &change).map_err(|refusal| Error::Settings(refusal.message))
}

fn summary(header: &Header, origin: Origin, settings: Settings, created_at: Millis) -> Summary {
    let git = |key| header.git[key].as_str().map(short);
    let metadata =
        Metadata { sha: git("commit_hash"), branch: git("branch"), origin_url: git("repository_url"), daybreak: None };
    let metadata = (metadata != Metadata::default()).then(|| Box::new(metadata));
    Summary { metadata, ..Summary::new(header.id, origin, settings, created_at) }
}

/// Codex's own system prompt is about Codex's tools, so only an app's is kept.
fn prompts(header: &Header, findings: Findings) -> Prompts {
    let given = Some(&header.base_instructions).filter(|base| base["provenance"]["type"] == "custom");
    let instructions = given.map(|base| &base["text"]).and_then(Value::as_str).filter(|text| !text.trim().is_empty());
    let tools = Vec::deserialize(&header.dynamic_tools).ok().and_then(|tools| wire::client_tools(tools).ok());
    Prompts { instructions: instructions.map(Into::into), briefing: findings.briefing, mode: None, tools }
}

fn short(text: &str) -> String {
    text.chars().take(MAX_LABEL_CHARS).collect()
}
