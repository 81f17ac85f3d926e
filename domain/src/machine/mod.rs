//! A thread's logic, as a pure function.
//!
//! The caller commits a decision's records, then adopts its state, then starts its effects.

mod agenda;
mod approving;
mod calls;
mod compacting;
mod configuring;
mod goals;
mod guiding;
mod opening;
mod reviewing;
mod spending;
mod terminals;
mod terms;
#[cfg(test)]
mod tests;
mod turn;

pub use agenda::AgendaInput;
pub use goals::GoalChange;
pub use opening::{Prompts, branch, open_comparison, start};
pub use spending::time_left;
pub use terms::*;

use crate::{Event, ItemId, Record, Stage, ThreadState, TurnId};

pub fn decide(state: &ThreadState, input: Input, facts: &Facts) -> Result<Decision, Refusal> {
    let mut draft = Draft::new(state.clone(), facts);
    match input {
        Input::Configure { settings, prompts } => {
            draft.configure(settings)?;
            draft.instruct(prompts);
        }
        Input::GuideMode(text) => draft.guide_mode(&text),
        Input::Name(name) => draft.emit(Event::Named(name)),
        Input::Archive { archived } if archived == state.archived => {}
        Input::Archive { archived: false } => draft.emit(Event::Unarchived),
        Input::Archive { archived: true } => {
            draft.shelve("the thread was archived");
            draft.emit(Event::Archived);
        }
        Input::Agenda(input) => draft.change_agenda(input)?,
        Input::Annotate(metadata) => draft.emit(Event::Annotated(metadata)),
        Input::Inject(_) if state.archived => return Err(Refusal::Archived),
        Input::Inject(injections) => draft.emit(Event::Injected(injections)),
        Input::Prompt { turn, message, guidance, output_schema, settings, budget } => {
            draft.prompt(turn, (message, guidance), (output_schema, budget), settings)?
        }
        Input::Review { turn, subject, message, guidance, settings, budget } => {
            draft.review(turn, (subject, message, guidance), settings, budget)?
        }
        Input::Steer { expected, message, guidance } => draft.steer(&expected, message, guidance)?,
        Input::Stop { reason, partial } => draft.stop(reason, partial),
        Input::Recover { since, partial } => draft.recover(since, partial),
        Input::Continue => draft.continue_or_expire(),
        Input::Compact { turn } => draft.request_compaction(turn)?,
        Input::RunForUser { turn, item, command } => draft.run_for_user(turn, item, *command)?,
        Input::CloseTerminals { terminals, why } => draft.close_terminals(why, |open| terminals.contains(&open.id)),
        Input::OutOfTime { partial } => drop(draft.stop_if_spent(partial)),
        Input::Budget { budget, meter } => {
            let budgeted = budget.filter(|budget| Some(*budget) != state.budget).map(Event::Budgeted);
            budgeted
                .into_iter()
                .chain((meter != state.meter).then_some(Event::Metered(meter)))
                .for_each(|it| draft.emit(it));
        }
        Input::Restoring { span, before } => {
            before.map(Event::Rewinding).into_iter().chain([Event::FilesRestored(span)]).for_each(|it| draft.emit(it))
        }
        Input::Link(comparison) if !state.comparisons.contains(&comparison) => draft.emit(Event::Linked(comparison)),
        Input::Unlink { comparison, promoted } if state.comparisons.contains(&comparison) => {
            draft.emit(Event::Unlinked { comparison, promoted });
        }
        Input::FilesAfter(files) if state.tracked_since().is_some() => draft.emit_in_turn(Event::FilesAfter(files)),
        Input::FolderShared { turn, with }
            if state.turn.as_ref().is_some_and(|it| it.id == turn && !it.shares_folder) =>
        {
            draft.emit_in_turn(Event::FolderShared(with));
        }

        Input::ModelOutput { attempt, .. }
        | Input::ModelFailed { attempt, .. }
        | Input::Borrowed { attempt, .. }
        | Input::Planned { attempt, .. }
        | Input::Assessed { attempt, .. }
        | Input::FilesBefore { attempt, .. }
        | Input::Compacted { attempt, .. }
            if !state.expects(attempt) => {}
        Input::ModelOutput { outputs, progress, .. } => draft.model_output(outputs, progress),
        Input::ModelFailed { partial, error, retry_in, .. } => draft.model_failed(partial, error, retry_in),
        Input::Borrowed { tools, .. } => draft.borrowed(tools),
        Input::Planned { item, plan, .. } => draft.planned(item, plan),
        Input::Compacted { compaction, usage, context, .. } => draft.compacted(compaction, usage, context),
        Input::FilesBefore { files, .. } => draft.files_recorded(files),
        Input::Assessed { item, assessment, usage, estimate, .. } => draft.assessed(item, assessment, usage, estimate),
        Input::Answered { item, answer, .. } if state.awaits_approval(item) => draft.answered(item, answer),
        Input::ToolDone { item, outcome } if state.call(item).is_some_and(|open| open.stage == Stage::Running) => {
            draft.tool_done(item, outcome);
        }
        Input::ToolDone { item, outcome } if state.runs_for_user(item) => draft.user_command_done(item, outcome),
        Input::Answered { .. }
        | Input::ToolDone { .. }
        | Input::Link(_)
        | Input::Unlink { .. }
        | Input::FilesAfter(_)
        | Input::FolderShared { .. } => {}
    }
    Ok(draft.decision)
}

/// Adds what follows from another input, so that both share one commit.
pub fn decide_further(mut earlier: Decision, input: Input, facts: &Facts) -> Result<Decision, Refusal> {
    let Decision { records, state, effects } = decide(&earlier.state, input, facts)?;
    earlier.records.extend(records);
    earlier.effects.extend(effects);
    Ok(Decision { state, ..earlier })
}

/// A decision in the making. Each event is applied as it is emitted, so that later steps see it.
struct Draft<'a> {
    decision: Decision,
    facts: &'a Facts<'a>,
}

impl<'a> Draft<'a> {
    fn new(state: ThreadState, facts: &'a Facts<'a>) -> Self {
        Self { decision: Decision { records: Vec::new(), state, effects: Vec::new() }, facts }
    }

    fn state(&self) -> &ThreadState {
        &self.decision.state
    }

    /// Logs an event of the thread as a whole.
    fn emit(&mut self, event: Event) {
        self.push(None, event);
    }

    fn emit_in_turn(&mut self, event: Event) {
        self.push(self.state().turn.as_ref().map(|turn| turn.id), event);
    }

    /// The machine makes no random ids, so the item's follows from its turn and its place.
    fn emit_item(&mut self, event: impl FnOnce(ItemId) -> Event) {
        let Some(mut item) = self.state().turn.as_ref().map(|turn| *turn.id.as_bytes()) else { return };
        let place = self.state().seq.0.to_le_bytes();
        blake3::Hasher::new().update(&item).update(&place).finalize_xof().fill(&mut item[9..]);
        self.emit_in_turn(event(ItemId::from_bytes(item)));
    }

    fn push(&mut self, turn: Option<TurnId>, event: Event) {
        self.record(Record { seq: self.state().seq.next(), at: self.facts.now, turn, event });
    }

    fn record(&mut self, record: Record) {
        self.decision.state.apply(&record);
        self.decision.records.push(record);
    }

    fn effect(&mut self, effect: Effect) {
        self.decision.effects.push(effect);
    }
}

/// Checks that `given` names the thread's turn, in order to `verb` it.
pub fn expect_turn(state: &ThreadState, given: &str, verb: &'static str) -> Result<TurnId, Refusal> {
    let actual = state.turn.as_ref().ok_or(Refusal::NoActiveTurn(verb))?.id;
    match given.parse::<TurnId>() {
        Ok(id) if id == actual => Ok(id),
        _ => Err(Refusal::WrongTurn { given: given.to_owned(), actual }),
    }
}
