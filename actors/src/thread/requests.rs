//! Serving the requests that change a thread.

use std::{mem, sync::Arc};

use rookery_config::Config;
use rookery_domain::{
    Closure, Event, Phase, Settings, SettingsChange, StopReason, TurnId,
    machine::{self, Decision, Input},
    wire,
};
use rookery_persistence::timeline;
use rookery_protocol::{
    Empty, ItemsView, ReviewStartResponse, ThreadResponse, Turn, TurnStartResponse, TurnSteerResponse, rpc,
};

use super::{Fault, Thread, commit::Committed, guidance::Guided};
use crate::{Command, ComparisonCommand, Peer, Prompt, Reply, Request, loaded::Runner, views};

/// What clients must be told of after the answer, if anything.
pub(super) type Served = Result<Option<Committed>, rpc::Error>;

impl Thread {
    pub(super) async fn serve(&mut self, mut request: Request) -> Result<(), Fault> {
        // On a full disk a user must still be able to stop a turn, and to make room.
        if let Some(stall) = &self.stall
            && !matches!(request.command, Command::Interrupt { .. } | Command::Delete | Command::AwaitRest)
        {
            request.reply.fail(stall);
            return Ok(());
        }
        let (peer, reply) = (request.peer.clone(), request.reply.clone());
        let served = match mem::replace(&mut request.command, Command::AwaitStop) {
            Command::Open(open) => self.open(*open, &request).await,
            Command::Prompt(prompt) => self.prompt(*prompt, &request).await,
            Command::Interrupt { .. } if self.has_only_agents_at_work() => {
                self.halt_agents().await;
                self.change(None, &request).await
            }
            Command::Interrupt { turn } => machine::expect_turn(&self.state, &turn, "interrupt")
                .map_err(rpc::Error::invalid)
                .map(|_| self.interrupt_before(request, Command::AwaitStop)),
            Command::AwaitStop => self.change(None, &request).await,
            Command::Name(name) => self.change(Some(Input::Name(name)), &request).await,
            Command::Configure(change, config) => self.configure(*change, config, &request).await,
            Command::Agenda(command) => self.serve_agenda(*command, &request).await,
            Command::Annotate(change) => self.annotate(*change, &request).await,
            Command::Inject(injections) => self.change(Some(Input::Inject(injections)), &request).await,
            Command::Archive => self.archive(request).await,
            Command::Unarchive => self.unarchive(&request).await,
            Command::Revert { before, restore_files } => self.revert(before, restore_files, request).await,
            Command::Compact(config) => self.compact(config, &request).await,
            Command::Terminals(asked) => self.serve_terminals(asked, &request).await,
            Command::Recall(config) => self.recall(config, &request).await,
            Command::UndoRestore => self.undo_restore(&request).await,
            Command::AwaitRest => {
                let mut waiters = self.me.loaded.waiters.lock();
                waiters.retain(Reply::is_awaited);
                waiters.push(request.reply);
                Ok(None)
            }
            Command::Errand(errand) => self.run_errand(*errand, request).await,
            Command::Link(comparison) => self.link(comparison, &request).await,
            Command::Unlink { comparison, promoted } => {
                self.change(Some(Input::Unlink { comparison, promoted }), &request).await
            }
            Command::Delete => self.delete(request).await,
        };
        match served {
            Ok(Some(committed)) => self.carry_out(committed, Some(&peer)).await?,
            Ok(None) => {}
            Err(error) => reply.fail(&error),
        }
        Ok(())
    }

    pub(super) async fn accept(&mut self, input: Input) -> Result<Committed, rpc::Error> {
        let decision = self.decide(input).map_err(rpc::Error::invalid)?;
        Ok(self.commit(decision).await?)
    }

    async fn change(&mut self, input: Option<Input>, request: &Request) -> Served {
        let committed = match input {
            Some(input) => Some(self.accept(input).await?),
            None => None,
        };
        request.reply.send(&Empty {});
        Ok(committed)
    }

    async fn configure(&mut self, change: SettingsChange, config: Arc<Config>, request: &Request) -> Served {
        // What the client asked for as it opened the thread must not undo this later.
        let change = self.take_wish(&request.peer).then(change);
        let input = Input::Configure { settings: self.settings_for(&change)?, prompts: <_>::default() };
        let decision = self.decide_in_mode(&change, input)?;
        // A goal waits for plan mode to end.
        let frees_goal = self.state.due().is_none() && decision.state.due().is_some();
        if frees_goal {
            self.keep_for(&request.peer);
        }
        let committed = self.commit(decision).await?;
        request.reply.send(&Empty {});
        if frees_goal {
            self.sponsor_due(&request.peer, config, false);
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

    /// Serves `command` next, once the turn has ended.
    pub(super) fn interrupt_before(&mut self, request: Request, command: Command) -> Option<Committed> {
        self.stop_turn(StopReason::Interrupt);
        self.me.loaded.requests.lock().push_front(Request { command, ..request });
        None
    }

    pub(super) async fn prompt(&mut self, prompt: Prompt, Request { peer, reply, .. }: &Request) -> Served {
        let Prompt { message, context, steers, reviews, change, output_schema, mut budget, config } = prompt;
        let (is_steering, is_review) = (steers.is_some(), reviews.is_some());
        let answer = |thread: &Self, turn: Turn| {
            if is_steering {
                reply.send(&TurnSteerResponse { turn_id: turn.id });
            } else if is_review {
                reply.send(&ReviewStartResponse { turn, review_thread_id: thread.me.loaded.id() });
            } else {
                reply.send(&TurnStartResponse { turn });
            }
            thread.me.loaded.feed.lock().subscribe(peer);
        };
        if let Some(turn) = self.turn_that_took(message.client_id.clone()).await? {
            let is_unfinished = self.state.turn.as_ref().is_some_and(|active| active.id == turn.id);
            answer(self, turn);
            if is_unfinished {
                self.continue_work(peer, config).await;
            }
            return Ok(None);
        }

        let change = if self.state.is_busy() { change } else { self.take_wish(peer).then(change) };
        let settings = self.settings_for(&change)?;
        let (was_busy, mut lacks_access) = (self.state.is_busy(), None);
        if !was_busy {
            let runner = self.take_charge(peer, &config, &settings)?;
            views::check_folder(&settings.cwd)?;
            self.open_purse(&runner.config).await?;
            (lacks_access, budget) = (runner.access.clone().err(), budget.or(Some(runner.config.spending.turn)));
        }
        let Guided { message, guidance, warnings } = self.guide(&config, &settings, message, context).await;
        let parked = self.state.turn.as_ref().map(|turn| turn.id);
        let (turn, budget) = (TurnId::generate(), budget.unwrap_or_default());
        let input = match (steers, reviews) {
            (Some(expected), _) => Input::Steer { expected, message, guidance },
            (None, Some(subject)) => Input::Review { turn, subject, message, guidance, settings, budget },
            (None, None) => Input::Prompt { turn, message, guidance, output_schema, settings, budget },
        };
        let decision = self.decide_in_mode(&change, input)?;
        // A turn whose budget is spent has ended already.
        let ended = || {
            decision.records.iter().rev().find_map(|record| match record.event {
                Event::TurnEnded { started_at, .. } => Some((record.turn?, started_at)),
                _ => None,
            })
        };
        let turn = decision.state.turn.as_ref().map(|turn| (turn.id, turn.started_at)).or_else(ended);
        let (id, started_at) = turn.ok_or_else(|| rpc::Error::internal("the input started no turn"))?;
        if let Some(cause) = lacks_access.filter(|_| parked == Some(id)) {
            return Err(rpc::Error::invalid(format!("the thread's turn stays parked: {cause}")));
        }
        let turn = wire::running_turn(id, started_at);
        let committed = self.commit(decision).await?;
        answer(self, turn);
        warnings.into_iter().for_each(|warning| self.me.loaded.feed.lock().warn(warning));
        self.wakes_wards = (!was_busy).then_some(config);
        Ok(Some(committed))
    }

    async fn compact(&mut self, config: Arc<Config>, Request { peer, reply, .. }: &Request) -> Served {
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

    pub(super) async fn turn_that_took(&mut self, client_id: Option<String>) -> Result<Option<Turn>, rpc::Error> {
        let (Some(client_id), log) = (client_id, self.me.loaded.log.clone()) else { return Ok(None) };
        let read = move || {
            let history = log.history()?;
            let turn = history.turn_of_message(&client_id)?;
            turn.map_or(Ok(None), |turn| timeline::turn(&history, turn, ItemsView::NotLoaded))
        };
        Ok(self.me.services.read(read).await?)
    }

    /// Makes `peer` the one whose environment, provider and key the coming turn runs with.
    pub(super) fn take_charge(
        &self,
        peer: &Arc<Peer>,
        config: &Arc<Config>,
        settings: &Settings,
    ) -> Result<Arc<Runner>, rpc::Error> {
        self.me.services.check_own_folder(settings)?;
        let config = config.for_thread(settings).map_err(rpc::Error::invalid)?;
        config.permits(settings).map_err(rpc::Error::invalid)?;
        // Nothing of an ephemeral thread is stored, so it has neither checkpoints nor sub-agents.
        let is_stored = !self.me.loaded.log.is_ephemeral();
        let runner = Arc::new(Runner {
            access: config.access(&settings.provider),
            model: settings.model.clone(),
            config: config.clone(),
            rules: config.rules(settings).map_err(rpc::Error::invalid)?,
            keeps_checkpoints: is_stored && config.keeps_checkpoints(),
            delegating: config.max_agents(self.state.depth).filter(|_| is_stored).map(|max| (self.me.loaded.id(), max)),
            watching: <_>::default(),
            diff: Arc::default(),
            _slot: self.me.services.scheduler.admit_turn()?,
        });
        *self.me.loaded.runner.lock() = Some(runner.clone());
        self.me.loaded.feed.lock().set_starter(Some(peer));
        Ok(runner)
    }

    /// Takes up a parked turn, or ends it if it is too old. Its sub-agents and comparisons follow.
    pub(super) async fn continue_work(&mut self, peer: &Arc<Peer>, config: Arc<Config>) {
        self.sponsor_due(peer, config.clone(), true);
        if self.state.turn.is_none() && self.state.agents.is_empty() && self.state.comparisons.is_empty() {
            return;
        }
        // A project's file that is broken is reported by whatever would run under it.
        let own = config.for_thread(&self.state.settings).unwrap_or_else(|_| config.clone());
        if let Err(error) = self.open_purse(&own).await {
            return self.me.loaded.feed.lock().warn(format!("The thread's work stays parked: {error}"));
        }
        let config = &self.wakes_wards.insert(config).clone();
        let Some(Phase::Parked { .. }) = self.state.phase() else { return };
        let obstacle = match self.take_charge(peer, config, &self.state.settings) {
            Err(refusal) => Some(refusal.message),
            Ok(_) if self.decide(Input::Continue).is_ok_and(|decision| !decision.state.is_busy()) => None,
            Ok(runner) => runner.access.as_ref().err().map(ToString::to_string),
        };
        match obstacle {
            Some(cause) => self.me.loaded.feed.lock().warn(format!("The thread's turn stays parked: {cause}")),
            None => self.note(Input::Continue),
        }
    }

    async fn archive(&mut self, request: Request) -> Served {
        if self.me.loaded.log.is_ephemeral() {
            return Err(rpc::Error::invalid("an ephemeral thread cannot be archived"));
        }
        if self.state.turn.is_some() {
            return Ok(self.interrupt_before(request, Command::Archive));
        }
        self.close_all_terminals(Closure::Lost).await?;
        self.pass_on(|| Command::Archive).await?;
        self.change(Some(Input::Archive { archived: true }), &request).await
    }

    async fn unarchive(&mut self, request: &Request) -> Served {
        self.pass_on(|| Command::Unarchive).await?;
        let thread = self.describe().await?;
        let committed = self.accept(Input::Archive { archived: false }).await?;
        request
            .reply
            .send(&ThreadResponse { thread: rookery_protocol::Thread { seq: Some(self.state.seq.0), ..thread } });
        Ok(Some(committed))
    }

    async fn delete(&mut self, request: Request) -> Served {
        if self.state.turn.is_some() && self.stall.is_none() {
            return Ok(self.interrupt_before(request, Command::Delete));
        }
        for comparison in &self.state.comparisons {
            self.me.services.submit_to_comparison(*comparison, ComparisonCommand::Cancel, Reply::internal().0);
        }
        self.kill_terminals().await;
        self.pass_on(|| Command::Delete).await?;
        self.me.services.delete(&self.me.loaded, &request).await?;
        self.finish();
        Ok(None)
    }

    async fn describe(&mut self) -> Result<rookery_protocol::Thread, rpc::Error> {
        let (log, status) = (self.me.loaded.log.clone(), self.status());
        Ok(self.me.services.read(move || Ok(views::thread(&log, log.summary()?, status))).await?)
    }
}
