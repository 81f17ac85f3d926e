//! Where a fork or a revert takes up a history.

use rookery_domain::{Event, Origin, Seq, SettingsChange, Summary, Text, ThreadState, TurnId, machine::Prompts};
use rookery_persistence::{Direction, History, Log, Result};

pub struct Fork {
    pub cut: Cut,
    pub origin: Origin,
    pub change: SettingsChange,
    pub prompts: Prompts,
    pub ephemeral: bool,
}

#[derive(Debug, Clone, Copy)]
pub enum Cut {
    End,
    After(TurnId),
    Before(TurnId),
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
}

impl Stock {
    pub fn read(log: &Log, cut: Cut) -> Result<Self> {
        let (history, summary) = (log.history()?, log.summary()?);
        let last = match cut {
            Cut::End => history.last(),
            Cut::After(turn) => history.turn_end(history.turn_start(turn)?)?,
            Cut::Before(turn) => history.before_turn(turn)?,
        };
        let state = history.state_at(last)?;
        // Damage after the cut is a reason to branch, so it must not stand in the way.
        let present = (last < history.last()).then(|| prompts_of(&history, &history.state_at(history.last())?));
        let prompts = news(&history, &state, present.and_then(Result::ok).unwrap_or_default())?;
        Ok(Self { history, last, state, summary, prompts })
    }

    pub fn has_turns(&self) -> Result<bool> {
        let mut records = self.history.scan(self.last, Direction::Backward);
        Ok(records.find(|record| record.as_ref().map_or(true, |record| record.turn.is_some())).transpose()?.is_some())
    }
}

/// Those of `prompts` that are not in force in `state` already.
pub fn news(history: &History, state: &ThreadState, prompts: Prompts) -> Result<Prompts> {
    if prompts == Prompts::default() {
        return Ok(prompts);
    }
    let known = prompts_of(history, state)?;
    Ok(Prompts {
        instructions: prompts.instructions.filter(|text| Some(text) != known.instructions.as_ref()),
        briefing: prompts.briefing.filter(|text| Some(text) != known.briefing.as_ref()),
    })
}

fn prompts_of(history: &History, state: &ThreadState) -> Result<Prompts> {
    let text_at = |seq: Option<Seq>| -> Result<Option<Text>> {
        Ok(seq.map_or(Ok(None), |seq| history.get(seq))?.and_then(|record| match &record.event {
            Event::Instructed(text) | Event::Briefed(text) => Some(text.clone()),
            _ => None,
        }))
    };
    Ok(Prompts { instructions: text_at(state.instructed)?, briefing: text_at(state.briefed)? })
}
