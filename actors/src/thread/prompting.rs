//! Serving the requests that start or steer a turn, or set what the next one runs under.

use std::sync::Arc;

use rookery_config::Config;
use rookery_domain::{
    Event, Millis, SettingsChange, TurnId,
    machine::{self, Decision, Input},
    wire,
};
use rookery_persistence::timeline;
use rookery_protocol::{Empty, ItemsView, ReviewStartResponse, Turn, TurnStartResponse, TurnSteerResponse, rpc};

use super::{Thread, guidance::Guided, requests::Served};
use crate::{Caller, Prompt, Purpose, check_folder};

impl Thread {
    pub(super) async fn prompt(&mut self, prompt: Prompt, caller: &Caller) -> Served {
        let Prompt { purpose, message, context, change, output_schema, mut budget, config } = prompt;
        let peer = &caller.peer;
        if let Some(turn) = self.turn_that_took(message.client_id.clone()).await? {
            let is_unfinished = self.state.turn.as_ref().is_some_and(|active| active.id == turn.id);
            self.answer_prompt(&purpose, turn, caller);
            if is_unfinished {
                self.continue_work(peer, config).await;
            }
            return Ok(None);
        }

        let grants_wish = !self.state.is_busy() && !matches!(purpose, Purpose::Steer { .. });
        let change = if grants_wish { self.wish_of(peer).then(change) } else { change };
        let settings = self.settings_for(&change)?;
        let (was_busy, mut lacks_access) = (self.state.is_busy(), None);
        if !was_busy {
            let runner = self.take_charge(peer, &config, &settings)?;
            check_folder(&settings.cwd)?;
            self.open_purse(&runner.config).await?;
            (lacks_access, budget) = (runner.access.clone().err(), budget.or(Some(runner.config.spending.turn)));
        }
        let Guided { message, guidance, warnings } = self.guide(&config, &settings, message, context).await;
        let parked = self.state.turn.as_ref().map(|turn| turn.id);
        let (turn, budget) = (TurnId::generate(), budget.unwrap_or_default());
        let input = match purpose.clone() {
            Purpose::Steer { expected_turn: expected } => Input::Steer { expected, message, guidance },
            Purpose::Review { subject } => Input::Review { turn, subject, message, guidance, settings, budget },
            Purpose::Turn => Input::Prompt { turn, message, guidance, output_schema, settings, budget },
        };
        let decision = self.decide_in_mode(&change, input)?;
        let (id, started_at) = turn_of(&decision).ok_or_else(|| rpc::Error::internal("the input started no turn"))?;
        if let Some(cause) = lacks_access.filter(|_| parked == Some(id)) {
            return Err(rpc::Error::invalid(format!("the thread's turn stays parked: {cause}")));
        }
        let committed = self.commit(decision).await?;
        if grants_wish {
            self.forget_wish(peer);
        }
        self.answer_prompt(&purpose, wire::running_turn(id, started_at), caller);
        warnings.into_iter().for_each(|warning| self.me.loaded.feed.lock().warn(warning));
        self.wakes_wards = (!was_busy).then_some(config);
        Ok(Some(committed))
    }

    fn answer_prompt(&self, purpose: &Purpose, turn: Turn, Caller { peer, reply }: &Caller) {
        match purpose {
            Purpose::Turn => reply.send(&TurnStartResponse { turn }),
            Purpose::Steer { .. } => reply.send(&TurnSteerResponse { turn_id: turn.id }),
            Purpose::Review { .. } => reply.send(&ReviewStartResponse { turn, review_thread_id: self.me.loaded.id() }),
        }
        self.me.loaded.feed.lock().subscribe(peer);
    }

    pub(super) async fn compact(&mut self, config: Arc<Config>, Caller { peer, reply }: &Caller) -> Served {
        if !self.state.is_busy() {
            let runner = self.take_charge(peer, &config, &self.state.settings)?;
            runner.access.clone().map_err(rpc::Error::invalid)?;
            self.open_purse(&runner.config).await?;
            self.wakes_wards = Some(config);
        }
        let committed = self.accept(Input::Compact { turn: TurnId::generate() }).await?;
        reply.send(&Empty {});
        self.me.loaded.feed.lock().subscribe(peer);
        Ok(Some(committed))
    }

    pub(super) async fn configure(&mut self, change: SettingsChange, config: Arc<Config>, caller: &Caller) -> Served {
        // What the client asked for as it opened the thread must not undo this later.
        let change = self.wish_of(&caller.peer).then(change);
        let input = Input::Configure { settings: self.settings_for(&change)?, prompts: <_>::default() };
        let decision = self.decide_in_mode(&change, input)?;
        // A goal waits for plan mode to end.
        let frees_goal = self.state.due().is_none() && decision.state.due().is_some();
        if frees_goal {
            self.keep_for(&caller.peer);
        }
        let committed = self.commit(decision).await?;
        self.forget_wish(&caller.peer);
        caller.reply.send(&Empty {});
        if frees_goal {
            self.sponsor_due(&caller.peer, config, false);
        }
        Ok(Some(committed))
    }

    /// Apps send their words on a mode with every turn, and only new ones are logged.
    fn decide_in_mode(&self, change: &SettingsChange, input: Input) -> Result<Decision, rpc::Error> {
        let decision = match &change.mode {
            Some(mode) => (self.decide(Input::GuideMode(mode.guidance.clone())))
                .and_then(|guided| self.with_facts(|facts| machine::decide_further(guided, input, facts))),
            None => self.decide(input),
        };
        decision.map_err(rpc::Error::invalid)
    }

    pub(super) async fn turn_that_took(&mut self, client_id: Option<String>) -> Result<Option<Turn>, rpc::Error> {
        let (Some(client_id), log) = (client_id, self.me.loaded.log.clone()) else { return Ok(None) };
        let read = move || {
            let history = log.history()?;
            let turn = history.turn_of_message(&client_id)?;
            turn.map_or(Ok(None), |turn| timeline::turn(&history, turn, ItemsView::NotLoaded))
        };
        Ok(self.me.services.read(read).await?)
    }
}

/// The id and start of the turn that took the input. One whose budget is spent has ended already.
fn turn_of(decision: &Decision) -> Option<(TurnId, Millis)> {
    let ended = || {
        decision.records.iter().rev().find_map(|record| match record.event {
            Event::TurnEnded { started_at, .. } => Some((record.turn?, started_at)),
            _ => None,
        })
    };
    decision.state.turn.as_ref().map(|turn| (turn.id, turn.started_at)).or_else(ended)
}
