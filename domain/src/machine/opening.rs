//! The first events of a thread, and of a fork or a revert.

use std::sync::Arc;

use super::{Decision, Draft, Facts};
use crate::{
    Closure, Ending, Event, LentTool, Opening, Record, Seq, Summary, Text, ThreadState,
    comparison::{self, Plan},
    prompt,
    summary::preview,
};

/// New instructions for the model. What is absent stays as it is.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Prompts {
    pub instructions: Option<Text>,
    pub briefing: Option<Text>,
    /// The app's words on the mode, which go with the settings. Empty for none.
    pub mode: Option<Text>,
    /// The client's own.
    pub tools: Option<Arc<[LentTool]>>,
}

impl Prompts {
    pub fn or(self, other: Self) -> Self {
        Self {
            instructions: self.instructions.or(other.instructions),
            briefing: self.briefing.or(other.briefing),
            mode: self.mode.or(other.mode),
            tools: self.tools.or(other.tools),
        }
    }

    /// Those that differ from the `known` ones. An empty one that was never given is no news.
    pub fn news(self, known: Self) -> Self {
        Self {
            instructions: self.instructions.filter(|text| Some(text) != known.instructions.as_ref()),
            briefing: self.briefing.filter(|text| Some(text) != known.briefing.as_ref()),
            mode: self.mode.filter(|text| **text != *known.mode.unwrap_or_default()),
            tools: self.tools.filter(|tools| *tools != known.tools.unwrap_or_default()),
        }
    }
}

pub fn start(summary: Summary, prompts: Prompts, facts: &Facts) -> Decision {
    let mut draft = begin(Opening::Started, summary, facts);
    let prompts = prompts.news(Prompts::default());
    draft.instruct(Prompts { instructions: prompts.instructions.or_else(|| Some(prompt::SYSTEM.into())), ..prompts });
    draft.emit(Event::Equipped(prompt::tools(facts.delegating.is_some())));
    draft.decision
}

pub fn open_comparison(summary: Summary, plan: Plan, facts: &Facts) -> Decision {
    let preview = plan.variants.first().map(|first| preview(&first.message.parts));
    let mut draft = begin(Opening::Compared, Summary { preview, ..summary }, facts);
    draft.emit(Event::Comparison(comparison::Event::Planned(plan.into())));
    draft.decision
}

fn begin<'a>(cause: Opening, summary: Summary, facts: &'a Facts) -> Draft<'a> {
    let first = opened(Seq(1), cause, summary, facts);
    let mut draft = Draft::new(ThreadState::first(&first).expect("it is an opening"), facts);
    draft.record(first);
    draft
}

/// Opens a segment on top of `base`, the state at some earlier point of a log that has since reached `last`.
pub fn branch(
    base: ThreadState,
    last: Seq,
    cause: Opening,
    summary: Summary,
    prompts: Prompts,
    facts: &Facts,
) -> Decision {
    let (earlier, mut draft) = (base.settings.clone(), Draft::new(base, facts));
    draft.record(opened(last.next(), cause, summary, facts));
    draft.revoke_grants_of(&earlier);
    draft.instruct(prompts);
    draft.close_terminals(Closure::Branched, |_| true);
    if cause == Opening::Forked {
        draft.clear_goal();
    }
    // The unfinished turn stays the parent's to finish.
    draft.end_turn(Ending::Interrupted);
    draft.set_reviewing(false);
    draft.decision
}

fn opened(seq: Seq, cause: Opening, summary: Summary, facts: &Facts) -> Record {
    Record { seq, at: facts.now, turn: None, event: Event::Opened { cause, summary: Box::new(summary) } }
}
