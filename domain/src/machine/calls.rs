//! A tool call's way from the model's words to its result: plan, judge, perhaps ask, run.

use std::sync::Arc;

use super::{Draft, Effect};
use crate::{
    APPLY_PATCH, Action, Command, EXEC_COMMAND, Event, ItemId, OpenCall, Outcome, PatchPlan, Stage, StopReason,
    ToolCall, patch_text,
    policy::{self, Answer, Verdict},
};

/// How many of one response's commands run, or wait for approval, at once.
const MAX_PARALLEL_COMMANDS: usize = 8;

impl Draft<'_> {
    /// Starts the calls whose turn it is. Commands run side by side. A patch runs alone, after all that came before.
    pub(super) fn start_calls(&mut self) {
        while let Some(turn) = &self.state().turn
            && let Some(ahead) = turn.calls.iter().position(|open| open.stage == Stage::Queued)
        {
            let (call, attempt) = (turn.calls[ahead].call.clone(), turn.attempt);
            if ahead >= MAX_PARALLEL_COMMANDS || turn.calls[..ahead].iter().any(|open| open.call.name == APPLY_PATCH) {
                return;
            }
            if call.name == APPLY_PATCH {
                if ahead == 0 {
                    self.effect(Effect::PlanPatch { attempt, item: call.id, patch: patch_text(&call.input) });
                }
                return;
            }
            self.judge(call.id, self.plan_command(&call));
        }
    }

    fn plan_command(&self, call: &ToolCall) -> Result<Action, String> {
        if call.name != EXEC_COMMAND {
            return Err(format!(
                "There is no tool `{:.100}`. The tools are {EXEC_COMMAND} and {APPLY_PATCH}.",
                call.name
            ));
        }
        Command::parse(&call.input, &self.state().settings.cwd, self.facts.shell).map(Action::Command)
    }

    pub(super) fn patch_planned(&mut self, item: ItemId, plan: Result<PatchPlan, String>) {
        if self.state().call(item).is_some_and(|open| open.stage == Stage::Queued) {
            self.judge(item, plan.map(Action::Patch));
            self.advance();
        }
    }

    fn judge(&mut self, item: ItemId, plan: Result<Action, String>) {
        let action = match plan {
            Ok(action) => Arc::new(action),
            Err(reason) => return self.finish(item, Outcome::Failed(reason)),
        };
        self.emit_in_turn(Event::ToolPlanned { item, action: action.clone() });
        match policy::judge(&action, &self.state().settings, &self.state().grants, self.facts.can_sandbox) {
            Verdict::Run { confined } => self.run(item, confined),
            Verdict::Ask { confined } => {
                self.emit_in_turn(Event::ApprovalRequested { item, confined });
                self.effect(Effect::Ask { item, action, confined });
            }
            Verdict::Refuse(reason) => self.finish(item, Outcome::Declined(reason)),
        }
    }

    pub(super) fn answered(&mut self, item: ItemId, answer: Answer) {
        let Some(OpenCall { plan: Some((_, action)), stage: Stage::AwaitingApproval { confined }, .. }) =
            self.state().call(item).cloned()
        else {
            return;
        };
        let declined = || Outcome::Declined("The user declined this. Nothing was done.".into());
        match answer {
            Answer::No => self.tool_done(item, declined()),
            Answer::NoAndStop => {
                self.finish(item, declined());
                self.stop(StopReason::Interrupt, Vec::new());
            }
            Answer::Once | Answer::Always | Answer::Prefix(_) => {
                if let Some(grant) = policy::grant(&action, confined, answer) {
                    self.emit_in_turn(Event::Granted(grant));
                }
                self.run(item, confined);
            }
        }
    }

    fn run(&mut self, item: ItemId, confined: bool) {
        if let Some(OpenCall { call, plan: Some((_, action)), .. }) = self.state().call(item).cloned() {
            self.emit_in_turn(Event::ToolStarted { item });
            self.effect(Effect::RunTool { item, input: call.input.clone(), action, confined });
        }
    }

    pub(super) fn tool_done(&mut self, item: ItemId, outcome: Outcome) {
        self.finish(item, outcome);
        self.advance();
    }

    fn finish(&mut self, item: ItemId, outcome: Outcome) {
        let planned = self.state().call(item).and_then(|open| open.plan.as_ref()).map(|(seq, _)| *seq);
        self.emit_in_turn(Event::ToolFinished { item, planned, outcome });
    }

    /// Finishes each open call for whose stage there is an outcome.
    pub(super) fn close_calls(&mut self, outcome: impl Fn(Stage) -> Option<Outcome>) {
        let calls = self.state().turn.iter().flat_map(|turn| &turn.calls);
        let closing: Vec<_> = calls.filter_map(|open| Some((open.call.id, outcome(open.stage)?))).collect();
        for (item, outcome) in closing {
            self.finish(item, outcome);
        }
    }

    pub(super) fn has_running_tools(&self) -> bool {
        self.state().turn.iter().flat_map(|turn| &turn.calls).any(|open| open.stage == Stage::Running)
    }
}
