//! The agent loop: call the model, run its tools, and again, until it has nothing more to ask.

use std::{sync::Arc, time::Duration};

use super::{Draft, Effect, Progress, Refusal, Streamed, expect_turn};
use crate::{
    BYTES_PER_TOKEN, Budget, Closure, Ending, ErrorKind, Event, Guidance, Json, Meter, Millis, Outcome, Output, Phase,
    Settings, Stage, StopReason, TurnError, TurnId, UserMessage,
};

const MAX_QUEUED_INPUT: usize = 256;

impl Draft<'_> {
    pub(super) fn prompt(
        &mut self,
        id: TurnId,
        (message, guidance): (Arc<UserMessage>, Guidance),
        (output_schema, budget): (Option<Json>, Budget),
        settings: Settings,
    ) -> Result<(), Refusal> {
        self.prepare_turn(settings)?;
        if let Some(turn) = &self.state().turn {
            if output_schema.is_some() && output_schema != turn.output_schema {
                return Err(Refusal::InUse("output schema"));
            }
            return self.queue(message, guidance);
        }
        self.start_turn(id, output_schema, budget);
        self.guide(guidance);
        self.take_from_queue(&message);
        self.emit_in_turn(Event::UserSaid(message));
        self.advance();
        Ok(())
    }

    pub(super) fn prepare_turn(&mut self, settings: Settings) -> Result<(), Refusal> {
        if self.state().archived {
            return Err(Refusal::Archived);
        }
        self.configure(settings)?;
        self.expire();
        Ok(())
    }

    pub(super) fn start_turn(&mut self, id: TurnId, output_schema: Option<Json>, budget: Budget) {
        self.push(Some(id), Event::TurnStarted { output_schema });
        if budget.is_set() {
            self.emit_in_turn(Event::TurnBudgeted(budget));
        }
    }

    pub(super) fn steer(
        &mut self,
        expected: &str,
        message: Arc<UserMessage>,
        guidance: Guidance,
    ) -> Result<(), Refusal> {
        self.expire();
        expect_turn(self.state(), expected, "steer")?;
        self.queue(message, guidance)
    }

    fn queue(&mut self, message: Arc<UserMessage>, guidance: Guidance) -> Result<(), Refusal> {
        if self.state().turn.as_ref().is_some_and(|turn| turn.queued_input.len() >= MAX_QUEUED_INPUT) {
            return Err(Refusal::TooMuchInput(MAX_QUEUED_INPUT));
        }
        self.guide(guidance);
        self.take_from_queue(&message);
        self.emit_in_turn(Event::InputQueued(message));
        self.unpark();
        Ok(())
    }

    pub(super) fn borrowed(&mut self, tools: Option<Arc<[crate::LentTool]>>) {
        if let Some(tools) = tools {
            self.emit_in_turn(Event::Lent { lender: crate::Lender::Mcp, tools });
        }
        self.call_model(Duration::ZERO);
    }

    pub(super) fn model_output(&mut self, outputs: Vec<Streamed>, progress: Progress) {
        self.log_outputs(outputs);
        let usage = match progress {
            Progress::Streaming => return,
            Progress::Finished(usage) => usage,
            Progress::Uncounted(tokens) => {
                self.meter(Meter { tokens, ..Meter::default() }, self.facts.now);
                self.emit_in_turn(Event::Estimated(tokens));
                None
            }
        };
        let spend = usage.map(|usage| self.spend(usage));
        self.emit_in_turn(Event::ModelFinished(spend));
        self.advance();
    }

    pub(super) fn model_failed(&mut self, partial: Vec<Streamed>, error: TurnError, retry_in: Option<Duration>) {
        let bytes =
            |streamed: &Streamed| if let Output::Message(message) = &streamed.output { message.text.len() } else { 0 };
        let (has_begun, written) =
            (!partial.is_empty(), (partial.iter().map(bytes).sum::<usize>() / BYTES_PER_TOKEN) as u64);
        self.log_outputs(partial);
        if has_begun {
            // The provider charges for it, and has not said how much.
            self.meter(Meter { tokens: self.state().context + written, ..Meter::default() }, self.facts.now);
        }
        let can_shrink = self.state().turn.as_ref().is_some_and(|turn| !turn.is_compact && turn.compacting.is_none());
        let compacts = can_shrink && error.kind == ErrorKind::ContextWindowExceeded;
        self.emit_in_turn(Event::ModelFailed { error: error.clone(), will_retry: compacts || retry_in.is_some() });
        match retry_in {
            _ if compacts => {
                self.deliver_input();
                self.start_compaction(true);
                self.advance();
            }
            Some(delay) => self.call_model(delay),
            None => self.end_turn(Ending::Failed(error)),
        }
    }

    pub(super) fn stop(&mut self, reason: StopReason, partial: Vec<Streamed>) {
        let Some(phase) = self.state().phase() else { return };
        // An interrupt overrides parking, and nothing overrides an interrupt.
        if phase != Phase::Running && (reason == StopReason::Park || phase == Phase::Stopping(reason)) {
            return;
        }
        self.log_outputs(partial);
        self.effect(Effect::StopWork);
        if self.state().has_tools_under_way() {
            self.emit_in_turn(Event::TurnStopping(reason));
        } else {
            self.finish_stopping(reason, self.facts.now);
        }
    }

    pub(super) fn recover(&mut self, since: Millis, partial: Vec<Streamed>) {
        let reason = match self.state().phase() {
            Some(Phase::Running) => StopReason::Park,
            Some(Phase::Stopping(reason)) => reason,
            Some(Phase::Parked { .. }) | None => return,
        };
        self.log_outputs(partial);
        self.close_calls(|open| open.is_under_way().then_some(Outcome::Unknown));
        self.abandon_user_commands();
        self.finish_stopping(reason, since);
    }

    pub(super) fn continue_or_expire(&mut self) {
        self.expire();
        self.unpark();
    }

    pub(super) fn expire(&mut self) {
        if let Some(Phase::Parked { since }) = self.state().phase()
            && Duration::from_millis(self.facts.now.saturating_sub(since)) >= self.facts.continue_within
        {
            self.end_turn(Ending::Interrupted);
        }
    }

    pub(super) fn unpark(&mut self) {
        if let Some(turn) = &self.state().turn
            && let Phase::Parked { .. } = turn.phase
        {
            self.emit_in_turn(Event::TurnContinued { started_at: turn.started_at });
            self.advance();
        }
    }

    /// Takes the next step, once a response or a tool has finished.
    pub(super) fn advance(&mut self) {
        match self.state().phase() {
            Some(Phase::Running) => {
                self.start_calls();
                let Some(turn) = self.state().turn.as_ref().filter(|turn| turn.calls.is_empty()) else { return };
                let is_compacting = turn.compacting.is_some();
                if !(turn.owes_answer || turn.wants_compaction || is_compacting) && turn.queued_input.is_empty() {
                    if turn.user_commands.is_empty() {
                        self.end_turn(Ending::Completed);
                    }
                } else if self.pay_for_call() {
                    if !is_compacting && self.is_compaction_due() {
                        self.deliver_input();
                        self.start_compaction(false);
                    }
                    self.call_model(Duration::ZERO);
                }
            }
            Some(Phase::Stopping(reason)) if !self.state().has_tools_under_way() => {
                self.finish_stopping(reason, self.facts.now)
            }
            _ => {}
        }
    }

    fn call_model(&mut self, after: Duration) {
        let Some((attempt, compacting)) = self.state().turn.as_ref().map(|turn| (turn.attempt, turn.compacting)) else {
            return;
        };
        match compacting {
            Some(compacting) => self.effect(Effect::Compact { attempt, after, compacting }),
            None => {
                self.deliver_input();
                self.effect(Effect::CallModel { attempt, after });
            }
        }
    }

    fn finish_stopping(&mut self, reason: StopReason, since: Millis) {
        match reason {
            StopReason::Interrupt => {
                let overrun = self.state().turn.as_ref().and_then(|turn| turn.overrun.clone());
                self.end_turn_at(overrun.map_or(Ending::Interrupted, |reason| Ending::Failed(*reason)), since);
            }
            StopReason::Park => {
                self.abort_assessments();
                self.close_terminals(Closure::Lost, |_| true);
                self.meter(Meter::default(), since);
                self.time_goal(since);
                self.emit_in_turn(Event::TurnParked { since });
            }
        }
    }

    pub(super) fn end_turn(&mut self, ending: Ending) {
        self.end_turn_at(ending, self.facts.now);
    }

    /// Leaves nothing open: every call gets its result, and all accepted input is shown.
    fn end_turn_at(&mut self, ending: Ending, stopped_at: Millis) {
        let Some((started_at, answer)) = self.state().turn.as_ref().map(|turn| (turn.started_at, turn.answer)) else {
            return;
        };
        self.abort_assessments();
        self.end_permits_of_turn();
        self.close_calls(|open| match open.stage {
            _ if open.awaits_user() => Some(Outcome::Declined("The turn ended before the user answered.".into())),
            Stage::Running => Some(Outcome::Unknown),
            _ => Some(Outcome::NotRun),
        });
        self.abandon_user_commands();
        let stopped = self.state().turn.as_ref().filter(|_| ending.stops_agents()).map(|turn| turn.id);
        self.close_terminals(Closure::Interrupted, |terminal| Some(terminal.driven_by) == stopped);
        self.end_compaction(None);
        self.deliver_input();
        self.end_review(&ending);
        self.meter(Meter::default(), stopped_at);
        self.settle_agenda(&ending, stopped_at);
        self.emit_in_turn(Event::TurnEnded { ending, started_at, answer });
    }

    fn deliver_input(&mut self) {
        while let Some(&queued) = self.state().turn.as_ref().and_then(|turn| turn.queued_input.first()) {
            self.emit_in_turn(Event::InputDelivered { queued });
        }
    }

    fn log_outputs(&mut self, outputs: Vec<Streamed>) {
        for Streamed { output, started_at } in outputs {
            self.emit_in_turn(match output {
                Output::Message(message) => Event::AgentSaid { message, started_at },
                Output::Reasoning(reasoning) => Event::AgentThought { reasoning, started_at },
                Output::Call(call) => Event::ToolCalled(Arc::new(call)),
                Output::Search(search) => Event::Searched(search),
            });
        }
    }
}
