//! Where a fork or a revert takes up a history.

use std::path::Path;

use rookery_domain::{
    Action, ComparisonId, Event, FileSpan, Lender, Millis, Order, Recorded, Seq, Summary, Text, ThreadId, ThreadState,
    TurnId, comparison::Promotion, machine::Prompts,
};
use rookery_persistence::{Direction, History, Log, Result, Store};

use crate::{views, work::lent_at};

#[derive(Debug, Clone, Copy)]
pub enum Cut {
    End,
    After(TurnId),
    Before(TurnId),
    At(Seq),
}

/// What a new branch grows from: an earlier history, under the thread's present settings and instructions.
pub struct Stock {
    pub history: History,
    /// The last record that the branch keeps, and the state after it.
    pub last: Seq,
    pub state: ThreadState,
    pub summary: Summary,
    /// The instructions that were given after that record.
    pub prompts: Prompts,
    /// With its objective, if the branch is to have it.
    pub goal: Option<(rookery_domain::Goal, Text)>,
}

impl Stock {
    pub fn read(log: &Log, cut: Cut) -> Result<Self> {
        let (history, mut summary) = (log.history()?, views::summary(log)?);
        let last = match cut {
            Cut::End => history.last(),
            Cut::At(seq) => seq,
            Cut::After(turn) => history.turn_end(history.turn_start(turn)?)?,
            Cut::Before(turn) => history.before_turn(turn)?,
        };
        let state = history.state_at(last)?;
        if !has_turns(&history, last)? {
            summary.preview = None;
        }
        // Damage after the cut is a reason to branch, so it must not stand in the way.
        let present = (last < history.last()).then(|| prompts_of(&history, &history.state_at(history.last())?));
        let prompts = news(&history, &state, present.and_then(Result::ok).unwrap_or_default())?;
        Ok(Self { history, last, state, summary, prompts, goal: None })
    }

    /// The files before anything after the cut changed those of `root`, or of any folder. Nothing if it has not.
    pub fn files_at_cut(&self, root: Option<&Path>) -> Result<Option<Recorded>> {
        for record in self.history.between(self.last, self.history.last()) {
            let files = match &record?.event {
                Event::FilesBefore(files) => files.clone(),
                Event::Unlinked { promoted: Some(promotion), .. } => Ok(promotion.span.before.clone()),
                _ => continue,
            };
            if files.as_ref().ok().zip(root).is_none_or(|(files, root)| files.root == root) {
                return Ok(Some(files));
            }
        }
        Ok(None)
    }

    /// What the turns after the cut did to files, in order, or why that cannot be known.
    pub fn changes_after_cut(&self, store: &Store) -> Result<Result<Vec<FileSpan>, String>> {
        let (mut spans, mut open) = (Vec::new(), None);
        for record in self.history.between(self.last, self.history.last()) {
            let record = record?;
            match &record.event {
                Event::ToolPlanned { action, .. } => {
                    if let Action::Delegation(delegation) = &**action
                        && let Order::Spawn { agent, .. } | Order::Send { agent, .. } = delegation.order
                        && self.has_worked_here(store, agent, record.at)?
                    {
                        return Ok(Err(format!(
                            "the tools of a sub-agent of those turns, {agent}, ran in that folder"
                        )));
                    }
                }
                Event::FilesBefore(Err(cause)) | Event::FilesAfter(Err(cause)) => {
                    return Ok(Err(format!("a turn's files were not recorded: {cause}")));
                }
                Event::FolderShared(other) => {
                    return Ok(Err(format!(
                        "the tools of another thread, {other}, ran in that folder during those turns"
                    )));
                }
                Event::FilesBefore(Ok(before)) => open = Some(before.clone()),
                Event::FilesAfter(Ok(after)) => {
                    spans.extend(open.take().map(|before| FileSpan { before, after: after.clone() }))
                }
                Event::TurnEnded { .. } if open.is_some() => {
                    return Ok(Err("the thread was forked in the middle of one of those turns".into()));
                }
                _ => {}
            }
        }
        spans.retain(|span| span.before != span.after);
        Ok(Ok(spans))
    }

    /// A sub-agent may do so between its parent's turns, where no checkpoint of the parent's notices.
    fn has_worked_here(&self, store: &Store, agent: ThreadId, since: Millis) -> Result<bool> {
        let log = Log::stored(store, agent);
        if !log.exists()? || log.summary()?.settings.isolation != self.summary.settings.isolation {
            return Ok(false);
        }
        let history = log.history()?;
        let mut later = history.scan(history.last(), Direction::Backward).flatten().take_while(|it| it.at >= since);
        Ok(later.any(|record| matches!(record.event, Event::FilesBefore(_) | Event::FilesAfter(_))))
    }

    /// Their files outlast a revert, so the model must go on knowing of them. Damage is no reason to refuse one.
    pub fn promotions_after_cut(&self) -> Vec<(ComparisonId, Box<Promotion>)> {
        let promotion = |record: std::sync::Arc<rookery_domain::Record>| match &record.event {
            Event::Unlinked { comparison, promoted } => Some((*comparison, promoted.clone()?)),
            _ => None,
        };
        self.history.between(self.last, self.history.last()).flatten().filter_map(promotion).collect()
    }
}

fn has_turns(history: &History, last: Seq) -> Result<bool> {
    let mut records = history.scan(last, Direction::Backward);
    Ok(records.find(|record| record.as_ref().map_or(true, |record| record.turn.is_some())).transpose()?.is_some())
}

/// Those of `prompts` that are not in force in `state` already.
pub fn news(history: &History, state: &ThreadState, prompts: Prompts) -> Result<Prompts> {
    if prompts == Prompts::default() {
        return Ok(prompts);
    }
    Ok(prompts.news(prompts_of(history, state)?))
}

pub fn prompts_of(history: &History, state: &ThreadState) -> Result<Prompts> {
    let text_at = |seq: Option<Seq>| -> Result<Option<Text>> {
        Ok(seq.map_or(Ok(None), |seq| history.get(seq))?.and_then(|record| match &record.event {
            Event::Instructed(text) | Event::Briefed(text) => Some(text.clone()),
            Event::Guided { guide, .. } => guide.as_ref().map(|guide| guide.text.clone()),
            _ => None,
        }))
    };
    let tools = state.loan(Lender::Client).map(|seq| lent_at(history, seq)).transpose()?;
    let mode = Some(text_at(state.mode_guided)?.unwrap_or_default());
    Ok(Prompts { instructions: text_at(state.instructed)?, briefing: text_at(state.briefed)?, mode, tools })
}
