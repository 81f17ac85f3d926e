//! A tool call's way from the model's words to its result: plan, judge, perhaps ask, record the files, run.

use std::sync::Arc;

use super::{Draft, Edit, Effect};
use crate::{
    AGENT_TOOLS, APPLY_PATCH, Action, Checklist, Command, Delegation, EXEC_COMMAND, Event, ItemId, MERGE_AGENT,
    OpenCall, Order, Outcome, Question, REQUEST_USER_INPUT, Recorded, Returned, Stage, StopReason, ToolCall, Tracking,
    Typing, UPDATE_PLAN, VIEW_IMAGE, WRITE_STDIN, agent_to_merge, patch_text,
    policy::{self, Answer, Verdict},
    prompt,
};

/// How many of one response's commands run, or wait for approval, at once.
const MAX_PARALLEL_COMMANDS: usize = 8;

impl Draft<'_> {
    /// Starts the calls whose turn it is. Commands and borrowed tools run side by side. Any other call runs alone,
    /// after all before it.
    pub(super) fn start_calls(&mut self) {
        while let Some(turn) = &self.state().turn
            && let Some(ahead) = turn.calls.iter().position(|open| open.stage == Stage::Queued)
        {
            let (call, attempt) = (turn.calls[ahead].call.clone(), turn.attempt);
            let is_sociable = |open: &OpenCall| open.call.name == EXEC_COMMAND || !prompt::is_built_in(&open.call.name);
            if ahead >= MAX_PARALLEL_COMMANDS || (ahead > 0 && !turn.calls[..=ahead].iter().all(is_sociable)) {
                return;
            }
            match self.edit_in(&call) {
                Some(_) if self.state().settings.mode.only_looks() => {
                    self.judge(call.id, Err(prompt::ONLY_LOOKING.into()))
                }
                Some(Ok(edit)) => return self.effect(Effect::PlanPatch { attempt, item: call.id, edit }),
                Some(Err(reason)) => self.judge(call.id, Err(reason)),
                None if call.name == crate::REQUEST_PERMISSIONS => match self.permission_request(&call) {
                    Ok(request) => return self.effect(Effect::PlanPermissions { attempt, item: call.id, request }),
                    Err(reason) => self.judge(call.id, Err(reason)),
                },
                None if [crate::GET_GOAL, crate::UPDATE_GOAL].contains(&&*call.name) => {
                    let outcome = self.consult_goal(&call);
                    self.finish(call.id, outcome);
                }
                None if call.name == UPDATE_PLAN => self.update_checklist(&call),
                None if !self.state().loans.is_empty() && !prompt::is_built_in(&call.name) => {
                    return self.effect(Effect::LookUp { attempt, call });
                }
                None => self.judge(call.id, self.plan(&call)),
            }
        }
    }

    /// An edit is planned outside the machine, since that reads files.
    fn edit_in(&self, call: &ToolCall) -> Option<Result<Edit, String>> {
        match &*call.name {
            APPLY_PATCH => Some(Ok(Edit::Patch(patch_text(&call.input)))),
            MERGE_AGENT => Some(agent_to_merge(call, &self.state().agents).map(Edit::Merge)),
            _ => None,
        }
    }

    fn plan(&self, call: &ToolCall) -> Result<Action, String> {
        match self.facts.delegating {
            _ if call.name == EXEC_COMMAND => {
                let terminal = self.terminal_id_for(call.id);
                Command::parse(&call.input, &self.state().settings.cwd, self.facts.shell, terminal).map(Action::Command)
            }
            _ if call.name == WRITE_STDIN => {
                Typing::parse(&call.input, &self.state().terminals).map(|typing| Action::Typing(typing.into()))
            }
            _ if call.name == VIEW_IMAGE => Action::view_image(&call.input, &self.state().settings.cwd),
            _ if call.name == REQUEST_USER_INPUT && self.state().depth > 0 => {
                Err("A sub-agent cannot ask the user. Put the question in your last message.".into())
            }
            _ if call.name == REQUEST_USER_INPUT => Question::parse_all(&call.input).map(Action::Inquiry),
            Some((sender, max_open)) if AGENT_TOOLS.contains(&&*call.name) => Ok(Action::Delegation(Delegation {
                sender,
                order: Order::parse(call, &self.state().agents, max_open)?,
            })),
            None if AGENT_TOOLS.contains(&&*call.name) => {
                Err("This thread cannot have sub-agents. Do the work yourself.".into())
            }
            _ => Err(prompt::no_such_tool(&call.name)),
        }
    }

    fn update_checklist(&mut self, call: &ToolCall) {
        let shown = Checklist::parse(&call.input).map(|list| self.emit_in_turn(Event::ChecklistUpdated(list.into())));
        self.finish(call.id, shown.map_or_else(Outcome::Failed, |()| Outcome::Returned(Returned::text("Noted."))));
    }

    pub(super) fn planned(&mut self, item: ItemId, mut plan: Result<Action, String>) {
        if let Ok(Action::Lent(call)) = &mut plan {
            call.limit_consent(self.state());
        }
        if self.state().call(item).is_some_and(|open| open.stage == Stage::Queued) {
            self.judge(item, plan);
            self.advance();
        }
    }

    fn judge(&mut self, item: ItemId, plan: Result<Action, String>) {
        let action = match plan {
            Ok(action) => Arc::new(action),
            Err(reason) => return self.finish(item, Outcome::Failed(reason)),
        };
        self.emit_in_turn(Event::ToolPlanned { item, action: action.clone() });
        match policy::judge(&action, self.state(), self.facts) {
            Verdict::Run { .. } if matches!(*action, Action::Permissions(_)) => {
                self.finish(item, Outcome::Returned(Returned::text(prompt::ALREADY_PERMITTED)));
            }
            Verdict::Assess { confined } => self.begin_assessment(item, confined),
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
            Answer::Once | Answer::Always | Answer::Prefix(_) | Answer::Permit(_) => {
                self.approve(item, &action, confined, answer);
            }
        }
    }

    pub(super) fn run(&mut self, item: ItemId, confined: bool) {
        let (Some(turn), Some(OpenCall { call, plan: Some((_, action)), .. })) =
            (&self.state().turn, self.state().call(item).cloned())
        else {
            return;
        };
        if turn.tracking == Tracking::Off && action.may_write(&policy::bounds_of(&action, self.state()), confined) {
            if self.facts.keeps_checkpoints {
                let is_first = turn.calls.iter().all(|open| !matches!(open.stage, Stage::Cleared { .. }));
                let checkpoint = is_first.then_some(Effect::Checkpoint { attempt: turn.attempt });
                self.decision.effects.extend(checkpoint);
                return self.emit_in_turn(Event::ToolCleared { item, confined });
            }
            self.emit_in_turn(Event::FilesBefore(Err("checkpoints were off".into())));
        }
        self.open_terminal(item, &action, confined);
        self.emit_in_turn(Event::ToolStarted { item });
        self.effect(Effect::RunTool { item, input: call.input.clone(), action, confined });
    }

    /// Runs the calls that waited for the checkpoint. They run without one too, if it failed.
    pub(super) fn files_recorded(&mut self, files: Recorded) {
        self.emit_in_turn(Event::FilesBefore(files));
        for open in self.state().turn.iter().flat_map(|turn| turn.calls.clone()).collect::<Vec<_>>() {
            if let Stage::Cleared { confined } = open.stage {
                self.run(open.call.id, confined);
            }
        }
    }

    pub(super) fn tool_done(&mut self, item: ItemId, outcome: Outcome) {
        self.finish(item, outcome);
        self.advance();
    }

    pub(super) fn finish(&mut self, item: ItemId, outcome: Outcome) {
        let planned = self.state().call(item).and_then(|open| open.plan.as_ref()).map(|(seq, _)| *seq);
        self.emit_in_turn(Event::ToolFinished { item, planned, outcome });
    }

    /// Finishes each open call for which there is an outcome.
    pub(super) fn close_calls(&mut self, outcome: impl Fn(&OpenCall) -> Option<Outcome>) {
        let calls = self.state().turn.iter().flat_map(|turn| &turn.calls);
        let closing: Vec<_> = calls.filter_map(|open| Some((open.call.id, outcome(open)?))).collect();
        for (item, outcome) in closing {
            self.finish(item, outcome);
        }
    }
}
