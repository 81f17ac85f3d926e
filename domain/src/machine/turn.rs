//! The agent loop: call the model, run its tools, and again, until it has nothing more to ask.

use std::{sync::Arc, time::Duration};

use super::{Draft, Effect, Progress, Refusal, Streamed, expect_turn};
use crate::{
    Ending, Event, Json, Millis, Outcome, Output, Phase, Settings, Spend, Stage, StopReason, TurnError, TurnId,
    UserMessage,
};

const MAX_QUEUED_INPUT: usize = 256;

impl Draft<'_> {
    pub(super) fn prompt(
        &mut self,
        id: TurnId,
        message: Arc<UserMessage>,
        output_schema: Option<Json>,
        settings: Settings,
    ) -> Result<(), Refusal> {
        if self.state().archived {
            return Err(Refusal::Archived);
        }
        self.configure(settings)?;
        self.expire();
        if let Some(turn) = &self.state().turn {
            if output_schema.is_some() && output_schema != turn.output_schema {
                return Err(Refusal::InUse("output schema"));
            }
            return self.queue(message);
        }
        self.push(Some(id), Event::TurnStarted { output_schema });
        self.emit_in_turn(Event::UserSaid(message));
        self.call_model(Duration::ZERO);
        Ok(())
    }

    pub(super) fn steer(&mut self, expected: &str, message: Arc<UserMessage>) -> Result<(), Refusal> {
        self.expire();
        expect_turn(self.state(), expected, "steer")?;
        self.queue(message)
    }

    fn queue(&mut self, message: Arc<UserMessage>) -> Result<(), Refusal> {
        if self.state().turn.as_ref().is_some_and(|turn| turn.queued_input.len() >= MAX_QUEUED_INPUT) {
            return Err(Refusal::TooMuchInput(MAX_QUEUED_INPUT));
        }
        self.emit_in_turn(Event::InputQueued(message));
        self.unpark();
        Ok(())
    }

    pub(super) fn model_output(&mut self, outputs: Vec<Streamed>, progress: Progress) {
        self.log_outputs(outputs);
        let Progress::Finished(usage) = progress else { return };
        let (before, context_window) = (self.state().usage, self.state().settings.context_window);
        self.emit_in_turn(Event::ModelFinished(usage.map(|last| Spend { last, total: before + last, context_window })));
        if self.state().turn.as_ref().is_some_and(|turn| turn.calls.is_empty() && turn.queued_input.is_empty()) {
            self.end_turn(Ending::Completed);
        } else {
            self.advance();
        }
    }

    pub(super) fn model_failed(&mut self, partial: Vec<Streamed>, error: TurnError, retry_in: Option<Duration>) {
        self.log_outputs(partial);
        self.emit_in_turn(Event::ModelFailed { error: error.clone(), will_retry: retry_in.is_some() });
        match retry_in {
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
        self.finish_stopping(reason, since);
    }

    pub(super) fn continue_or_expire(&mut self) {
        self.expire();
        self.unpark();
    }

    fn expire(&mut self) {
        if let Some(Phase::Parked { since }) = self.state().phase()
            && Duration::from_millis(self.facts.now.saturating_sub(since)) >= self.facts.continue_within
        {
            self.end_turn(Ending::Interrupted);
        }
    }

    fn unpark(&mut self) {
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
                if self.state().turn.as_ref().is_some_and(|turn| turn.calls.is_empty()) {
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
        self.deliver_input();
        if let Some(turn) = &self.state().turn {
            self.effect(Effect::CallModel { attempt: turn.attempt, after });
        }
    }

    fn finish_stopping(&mut self, reason: StopReason, since: Millis) {
        match reason {
            StopReason::Interrupt => self.end_turn(Ending::Interrupted),
            StopReason::Park => self.emit_in_turn(Event::TurnParked { since }),
        }
    }

    /// Leaves nothing open: every call gets its result, and all accepted input is shown.
    pub(super) fn end_turn(&mut self, ending: Ending) {
        let Some((started_at, answer)) = self.state().turn.as_ref().map(|turn| (turn.started_at, turn.answer)) else {
            return;
        };
        self.close_calls(|open| Some(if open.stage == Stage::Running { Outcome::Unknown } else { Outcome::NotRun }));
        self.deliver_input();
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
            });
        }
    }
}
