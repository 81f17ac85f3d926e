//! A thread's actor: the shell around the pure state machine. It waits for the store, never for a model or a tool.

mod agenda;
mod approving;
mod children;
mod commit;
mod effects;
mod family;
mod guidance;
mod keeping;
mod metadata;
mod opening;
mod prompting;
mod requests;
mod retiring;
mod rewind;
mod running;
mod spending;
mod starting;
mod terminals;
mod tracking;

use std::{collections::VecDeque, sync::Arc, time::Duration};

pub use agenda::AgendaCommand;
use children::Child;
use ractor::{Actor, ActorProcessingErr, ActorRef, SupervisionEvent};
use rookery_config::Config;
use rookery_domain::{Phase, StopReason, ThreadState, machine::Input, policy::Answer, wire};
use rookery_persistence::Error;
use rookery_protocol::rpc;
pub use terminals::TerminalRequest;
use tokio::{sync::oneshot, task::AbortHandle};

use crate::{
    faults::{self, Place},
    feed::ClientAnswer,
    loaded::Loaded,
    services::Services,
    work::Parent,
};

const STORE_RETRY: Duration = Duration::from_millis(500);

/// An error of this type restarts the actor, as a panic does.
type Fault = ActorProcessingErr;

#[expect(clippy::large_enum_variant, reason = "ractor boxes each message")]
pub enum Message {
    /// A request has been queued, or the audience has changed.
    Wake,
    /// From a child. The receipt is dropped once the result is committed.
    Result(Input, Option<oneshot::Sender<()>>),
    Answer {
        request: i64,
        answer: ClientAnswer,
    },
    RetryStore,
}

pub struct ThreadActor {
    pub services: Arc<Services>,
    pub loaded: Arc<Loaded>,
}

pub struct Thread {
    me: Parent,
    state: ThreadState,
    /// What has happened, and is not in the log yet. Unlike a request, it cannot be refused.
    backlog: VecDeque<(Input, Option<oneshot::Sender<()>>)>,
    /// Why the backlog cannot be committed, while that is so.
    stall: Option<rpc::Error>,
    children: Vec<Child>,
    terminals: Vec<terminals::Handle>,
    /// What to continue its wards with, once the backlog has decided the fate of its own turn.
    wakes_wards: Option<Arc<Config>>,
    /// Who has asked for the turn that is due.
    sponsor: Option<agenda::Sponsor>,
    /// Wakes the actor when the turn's time is up.
    alarm: Option<AbortHandle>,
    /// A hash of what was wrong with its instruction files and skills when clients last heard.
    told_problems: u64,
    /// The model call for which the tools of MCP servers were last gathered.
    borrowed_for: Option<rookery_domain::Attempt>,
    /// For whom it is among the [kept threads](crate::kept).
    marked_for: Option<Arc<str>>,
    is_finished: bool,
}

impl Actor for ThreadActor {
    type Msg = Message;
    /// Absent if the thread could not be loaded.
    type State = Option<Thread>;
    type Arguments = ();

    async fn pre_start(&self, myself: ActorRef<Message>, (): ()) -> Result<Self::State, Fault> {
        self.loaded.life.lock().actor = Some(myself);
        Ok(None)
    }

    async fn post_start(&self, actor: ActorRef<Message>, thread: &mut Self::State) -> Result<(), Fault> {
        *thread = Thread::load(Parent { services: self.services.clone(), loaded: self.loaded.clone(), actor }).await?;
        match thread {
            Some(thread) => thread.settle().await,
            None => Ok(()),
        }
    }

    async fn handle(&self, _: ActorRef<Message>, message: Message, thread: &mut Self::State) -> Result<(), Fault> {
        let Some(thread) = thread else { return Ok(()) };
        let retries = matches!(message, Message::RetryStore);
        match message {
            Message::Wake | Message::RetryStore => {}
            Message::Result(input, receipt) => {
                faults::pass(self.loaded.id(), Place::Thread);
                thread.backlog.push_back((input, receipt));
            }
            Message::Answer { request, answer } => {
                if let Some(item) = self.loaded.feed.lock().item_in_question(request) {
                    let action = thread.state.call(item).and_then(|open| open.plan.as_ref());
                    let answer =
                        action.zip(answer.ok()).map_or(Answer::No, |((_, it), raw)| wire::answer(it, raw.get()));
                    thread.note(Input::Answered { item, answer });
                }
            }
        }
        // Boxed, so that an idle thread does not hold the memory of its largest step.
        if retries {
            Box::pin(thread.work_off_backlog()).await?;
        }
        Box::pin(thread.settle()).await
    }

    async fn handle_supervisor_evt(
        &self,
        myself: ActorRef<Message>,
        event: SupervisionEvent,
        thread: &mut Self::State,
    ) -> Result<(), Fault> {
        match (event, thread) {
            (SupervisionEvent::ActorTerminated(child, ..), Some(thread)) => drop(thread.remove_child(&child)),
            (SupervisionEvent::ActorFailed(child, cause), Some(thread)) => {
                // Through the mailbox, so that it follows what the child sent before it failed.
                if let Some(result) = thread.child_failed(&child, &cause.to_string()) {
                    myself.send_message(Message::Result(result, None)).map_err(|_| "the mailbox is closed")?;
                }
            }
            _ => {}
        }
        Ok(())
    }
}

impl Thread {
    /// Does all that can be done now.
    async fn settle(&mut self) -> Result<(), Fault> {
        while !self.is_finished {
            if self.stall.is_none() {
                self.backlog.extend(self.news_of_sharing().map(|news| (news, None)));
                self.work_off_backlog().await?;
            }
            if let Some(config) = self.wakes_wards.take() {
                self.continue_wards(&config).await;
            }
            if !self.state.is_busy() && self.backlog.is_empty() {
                if let Some(closing) = self.closing_of_a_wards_terminals() {
                    self.note(closing);
                    continue;
                }
                if self.go_on().await {
                    continue;
                }
                self.rest();
                self.dismiss_idle_keeper().await;
            }
            if self.state.phase() == Some(Phase::Running)
                && self.me.loaded.feed.lock().is_abandoned()
                && self.stop_turn(StopReason::Park)
            {
                continue;
            }
            if self.keep_time() {
                continue;
            }
            // A request that meets a stopping turn waits the moment that it takes for its commands to die.
            if matches!(self.state.phase(), Some(Phase::Stopping(_))) && self.stall.is_none() {
                break;
            }
            let request = self.me.loaded.requests.lock().pop_front();
            match request {
                Some(request) => Box::pin(self.serve(request)).await?,
                None if self.can_unload() => self.finish(),
                None => break,
            }
        }
        Ok(())
    }

    fn note(&mut self, input: Input) {
        self.backlog.push_back((input, None));
    }

    /// Returns false if it had been told to already.
    fn stop_turn(&mut self, reason: StopReason) -> bool {
        let is_repeat = |input: &Input| matches!(input, Input::Stop { reason: earlier, .. } if *earlier == reason);
        if self.backlog.iter().any(|(input, _)| is_repeat(input)) {
            return false;
        }
        // Before the commit, so that commands stop even on a full disk.
        self.stop_children();
        self.note(Input::Stop { reason, partial: Vec::new() });
        true
    }

    async fn work_off_backlog(&mut self) -> Result<(), Fault> {
        while let Some((input, _)) = self.backlog.front() {
            let input = self.with_partial_response(input.clone());
            let decision = self.decide_with_files(input).await?;
            match self.commit(decision).await {
                Ok(committed) => {
                    faults::pass(self.me.loaded.id(), Place::Committed);
                    let _receipt = self.backlog.pop_front();
                    self.carry_out(committed, None).await?;
                }
                Err(error @ Error::Unavailable(_)) => {
                    self.wait_for_store(error.into());
                    return Ok(());
                }
                Err(error) => return Err(error.into()),
            }
        }
        self.stall = None;
        Ok(())
    }

    /// An input that cuts a response off takes along what clients have seen of it by now.
    fn with_partial_response(&self, mut input: Input) -> Input {
        let mut feed = self.me.loaded.feed.lock();
        match &mut input {
            Input::Stop { reason: StopReason::Park, .. } => feed.discard_stream(),
            Input::ModelFailed { attempt, .. } if !self.state.expects(*attempt) => {}
            Input::Stop { partial, .. }
            | Input::OutOfTime { partial }
            | Input::Recover { partial, .. }
            | Input::ModelFailed { partial, .. } => {
                *partial = feed.cut_stream();
            }
            _ => {}
        }
        input
    }

    fn wait_for_store(&mut self, error: rpc::Error) {
        if self.stall.is_none() {
            tracing::warn!(thread = %self.me.loaded.id(), turn = self.turn_field(), %error, "a thread waits");
            self.me.loaded.feed.lock().warn(format!("The turn waits, and goes on when it can: {error}"));
        }
        self.stall = Some(error);
        self.me.actor.send_after(STORE_RETRY, || Message::RetryStore);
    }

    fn rest(&mut self) {
        self.me.loaded.end_run();
        self.me.loaded.feed.lock().rest();
        self.backlog.shrink_to_fit();
        self.me.services.note_ebb();
    }

    fn can_unload(&self) -> bool {
        let Parent { services, loaded, .. } = &self.me;
        // A quarantined thread stays registered, so that it is not tried again.
        !self.state.is_busy()
            && self.backlog.is_empty()
            && (loaded.quarantine().is_some() || services.registry.unload_if_unused(loaded.id()))
    }

    fn finish(&mut self) {
        self.is_finished = true;
        self.me.services.mcp.release(self.me.loaded.id());
        self.me.services.transcripts.forget(self.me.loaded.id());
        self.me.actor.stop(None);
        self.me.services.note_ebb();
    }

    fn turn_field(&self) -> Option<impl tracing::Value + use<>> {
        self.state.turn.as_ref().map(|turn| tracing::field::display(turn.id))
    }
}
