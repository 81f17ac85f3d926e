//! Serving the requests that change a thread.

use std::{mem, sync::Arc};

use rookery_config::Config;
use rookery_domain::{
    Opening, Phase, Settings, StopReason, Summary, TurnId,
    machine::{self, Input},
    wire,
};
use rookery_persistence::timeline;
use rookery_protocol::{
    Empty, ItemsView, ThreadResponse, ThreadRevertResponse, Turn, TurnStartResponse, TurnSteerResponse, rpc,
};

use super::{Fault, Thread, commit::Committed};
use crate::{
    Command, Peer, Prompt, Request,
    branching::{Cut, Stock},
    loaded::Runner,
    views,
};

/// What clients must be told of after the answer, if anything.
pub(super) type Served = Result<Option<Committed>, rpc::Error>;

impl Thread {
    pub(super) async fn serve(&mut self, mut request: Request) -> Result<(), Fault> {
        // On a full disk a user must still be able to stop a turn, and to make room.
        if let Some(stall) = &self.stall
            && !matches!(request.command, Command::Interrupt { .. } | Command::Delete)
        {
            request.reply.fail(stall);
            return Ok(());
        }
        let (peer, reply) = (request.peer.clone(), request.reply.clone());
        let served = match mem::replace(&mut request.command, Command::AwaitStop) {
            Command::Open(open) => self.open(*open, &request).await,
            Command::Prompt(prompt) => self.prompt(*prompt, &request).await,
            Command::Interrupt { turn } => machine::expect_turn(&self.state, &turn, "interrupt")
                .map_err(rpc::Error::invalid)
                .map(|_| self.interrupt_before(request, Command::AwaitStop)),
            Command::AwaitStop => self.change(None, &request).await,
            Command::Name(name) => self.change(Some(Input::Name(name)), &request).await,
            Command::Archive => self.archive(request).await,
            Command::Unarchive => self.unarchive(&request).await,
            Command::Revert { before } => self.revert(before, request).await,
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

    /// Serves `command` next, once the turn has ended.
    fn interrupt_before(&mut self, request: Request, command: Command) -> Option<Committed> {
        self.stop_turn(StopReason::Interrupt);
        self.me.loaded.requests.lock().push_front(Request { command, ..request });
        None
    }

    async fn prompt(&mut self, prompt: Prompt, Request { peer, reply, .. }: &Request) -> Served {
        let Prompt { message, steers, change, output_schema, config } = prompt;
        let is_steering = steers.is_some();
        let answer = |thread: &Self, turn: Turn| {
            if is_steering {
                reply.send(&TurnSteerResponse { turn_id: turn.id });
            } else {
                reply.send(&TurnStartResponse { turn });
            }
            thread.me.loaded.feed.lock().subscribe(peer);
        };
        if let Some(turn) = self.turn_that_took(message.client_id.clone()).await? {
            let is_unfinished = self.state.turn.as_ref().is_some_and(|active| active.id == turn.id);
            answer(self, turn);
            if is_unfinished {
                self.continue_turn(peer, &config);
            }
            return Ok(None);
        }

        let settings = views::checked(self.state.settings.changed(&change))?;
        let mut lacks_access = None;
        if !self.state.is_busy() {
            views::check_folder(&settings.cwd)?;
            lacks_access = self.take_charge(peer, &config, &settings)?.access.clone().err();
        }
        let parked = self.state.turn.as_ref().map(|turn| turn.id);
        let input = match steers {
            Some(expected) => Input::Steer { expected, message },
            None => Input::Prompt { turn: TurnId::generate(), message, output_schema, settings },
        };
        let decision = self.decide(input).map_err(rpc::Error::invalid)?;
        let turn = decision.state.turn.as_ref().ok_or_else(|| rpc::Error::internal("the input started no turn"))?;
        if let Some(cause) = lacks_access.filter(|_| parked == Some(turn.id)) {
            return Err(rpc::Error::invalid(format!("the thread's turn stays parked: {cause}")));
        }
        let turn = wire::running_turn(turn.id, turn.started_at);
        let committed = self.commit(decision).await?;
        answer(self, turn);
        Ok(Some(committed))
    }

    async fn turn_that_took(&mut self, client_id: Option<String>) -> Result<Option<Turn>, rpc::Error> {
        let (Some(client_id), log) = (client_id, self.me.loaded.log.clone()) else { return Ok(None) };
        let read = move || {
            let history = log.history()?;
            let turn = history.turn_of_message(&client_id)?;
            turn.map_or(Ok(None), |turn| timeline::turn(&history, turn, ItemsView::NotLoaded))
        };
        Ok(self.me.services.read(read).await?)
    }

    /// Makes `peer` the one whose environment, provider and key the coming turn runs with.
    fn take_charge(&self, peer: &Arc<Peer>, config: &Config, settings: &Settings) -> Result<Arc<Runner>, rpc::Error> {
        let runner = Arc::new(Runner {
            access: config.access(&settings.provider),
            continue_within: config.continue_within(),
            diff: Arc::default(),
            _slot: self.me.services.scheduler.admit_turn()?,
        });
        *self.me.loaded.runner.lock() = Some(runner.clone());
        self.me.loaded.feed.lock().set_starter(Some(peer));
        Ok(runner)
    }

    /// Takes up a parked turn, or ends it if it is too old.
    pub(super) fn continue_turn(&mut self, peer: &Arc<Peer>, config: &Config) {
        let Some(Phase::Parked { .. }) = self.state.phase() else { return };
        let obstacle = match self.take_charge(peer, config, &self.state.settings) {
            Err(overload) => Some(overload.message),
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
        self.change(Some(Input::Archive { archived: true }), &request).await
    }

    async fn unarchive(&mut self, request: &Request) -> Served {
        let thread = self.describe().await?;
        let committed = self.accept(Input::Archive { archived: false }).await?;
        request
            .reply
            .send(&ThreadResponse { thread: rookery_protocol::Thread { seq: Some(self.state.seq.0), ..thread } });
        Ok(Some(committed))
    }

    async fn revert(&mut self, before: TurnId, request: Request) -> Served {
        let log = self.me.loaded.log.clone();
        let Stock { history, last, state, summary, prompts } =
            self.me.services.read(move || Stock::read(&log, Cut::Before(before))).await?;
        if self.state.turn.is_some() {
            return Ok(self.interrupt_before(request, Command::Revert { before }));
        }
        let facts = self.me.services.facts(None);
        let summary = Summary { updated_at: facts.now, ..summary };
        let thread = views::thread(&self.me.loaded.log, summary.clone(), self.status());
        let decision = machine::branch(state, history.last(), Opening::Reverted, summary, prompts, &facts);
        let committed = self.commit_on(Some((history, last)), decision).await?;
        let thread = rookery_protocol::Thread { seq: Some(self.state.seq.0), ..thread };
        request.reply.send(&ThreadRevertResponse { thread, cursors: timeline::backwards_cursors(self.state.seq) });
        Ok(Some(committed))
    }

    async fn delete(&mut self, request: Request) -> Served {
        if self.state.turn.is_some() && self.stall.is_none() {
            return Ok(self.interrupt_before(request, Command::Delete));
        }
        self.me.services.delete(&self.me.loaded, &request).await?;
        self.finish();
        Ok(None)
    }

    async fn describe(&mut self) -> Result<rookery_protocol::Thread, rpc::Error> {
        let (log, status) = (self.me.loaded.log.clone(), self.status());
        Ok(self.me.services.read(move || Ok(views::thread(&log, log.summary()?, status))).await?)
    }
}
