//! A comparison's actor. It logs what becomes of each variant, and gives each that is not finished its next job.

use std::{collections::HashMap, sync::Arc, time::Duration};

use futures_util::future::join_all;
use ractor::{Actor, ActorId, ActorProcessingErr, ActorRef, SupervisionEvent};
use rookery_config::Config;
use rookery_domain::{
    Record, Scope, ThreadState,
    comparison::{Event, Stage, State, Step, Variant, stream_of},
    wire,
};
use rookery_persistence::Error;
use rookery_protocol::{ComparisonResponse, Notification, rpc};
use tokio::sync::oneshot;

use super::{
    ComparisonCommand, Live,
    variant::{VariantActor, VariantJob, measure},
};
use crate::{
    Command, Peer, Reply,
    purse::Purse,
    request::{Errand, Task},
    services::{Services, blocking, now},
};

const STORE_RETRY: Duration = Duration::from_millis(500);

type Fault = ActorProcessingErr;

pub enum Message {
    Wake,
    /// A variant's job has ended. Without a step it was stopped, or found its turn parked.
    Done(usize, Option<Step>),
}

pub struct ComparisonActor {
    pub services: Arc<Services>,
    pub live: Arc<Live>,
}

pub struct Comparison {
    pub(super) services: Arc<Services>,
    pub(super) state: State,
    live: Arc<Live>,
    me: ActorRef<Message>,
    purse: Option<Arc<Purse>>,
    /// Where its log stands.
    stream: ThreadState,
    jobs: HashMap<usize, Job>,
    /// The variants that wait for their parent to be resumed.
    parked: Vec<usize>,
}

struct Job {
    actor: ActorId,
    /// It winds down and reports when this is dropped.
    brake: Option<oneshot::Sender<()>>,
    /// The parent was resumed after the job began, so it must be tried again if it has parked.
    is_continued: bool,
}

impl Actor for ComparisonActor {
    type Msg = Message;
    /// Absent if it could not be loaded, or is unloaded.
    type State = Option<Comparison>;
    type Arguments = ();

    async fn pre_start(&self, myself: ActorRef<Message>, (): ()) -> Result<Self::State, Fault> {
        *self.live.actor.lock() = Some(myself);
        Ok(None)
    }

    async fn post_start(&self, me: ActorRef<Message>, comparison: &mut Self::State) -> Result<(), Fault> {
        let (services, live) = (self.services.clone(), self.live.clone());
        let (store, log) = (services.store.clone(), services.log(stream_of(live.id)));
        let read = move || {
            let (state, history) = (super::read(&store, log.thread())?, log.history()?);
            Ok((state, history.state_at(history.last())?))
        };
        match services.read_settled(read).await {
            Ok((state, stream)) => {
                let (jobs, parked) = (HashMap::new(), Vec::new());
                let loaded = Comparison { services, state, live, me: me.clone(), purse: None, stream, jobs, parked };
                comparison.insert(loaded).settle_promotions().await?;
                self.handle(me, Message::Wake, comparison).await
            }
            Err(error) => {
                self.give_up(error);
                me.stop(None);
                Ok(())
            }
        }
    }

    async fn handle(&self, me: ActorRef<Message>, message: Message, state: &mut Self::State) -> Result<(), Fault> {
        let Some(comparison) = state else { return Ok(()) };
        if let Message::Done(number, step) = message {
            comparison.job_ended(number, step).await;
        }
        comparison.settle().await?;
        if comparison.jobs.is_empty() && self.services.comparisons.unload_if_unused(self.live.id) {
            *state = None;
            me.stop(None);
        }
        Ok(())
    }

    async fn handle_supervisor_evt(
        &self,
        me: ActorRef<Message>,
        event: SupervisionEvent,
        state: &mut Self::State,
    ) -> Result<(), Fault> {
        if let (SupervisionEvent::ActorFailed(child, cause), Some(comparison)) = (event, state)
            && let Some((number, _)) = comparison.jobs.iter().find(|(_, job)| job.actor == child.get_id())
        {
            tracing::error!(comparison = %self.live.id, %cause, "a variant's job failed");
            let step = Step::Failed(format!("a fault in Rookery cut it off: {:.300}", cause.to_string()));
            let _ = me.send_message(Message::Done(*number, Some(step)));
        }
        Ok(())
    }
}

impl ComparisonActor {
    fn give_up(&self, error: Error) {
        let comparison = self.live.id;
        // A parent may have been imported without its comparison.
        for (command, _) in self.live.requests.lock().iter().filter(|_| !matches!(error, Error::Unavailable(_))) {
            if let ComparisonCommand::Continue(parent, _) = command {
                self.services.tell(*parent, Command::Unlink { comparison, promoted: None });
            }
        }
        let reason = match error {
            Error::NoThread(_) => rpc::Error::invalid(format!("there is no comparison {comparison}")),
            error => error.into(),
        };
        self.services.comparisons.abandon(&self.live, &reason);
    }
}

impl Comparison {
    async fn settle(&mut self) -> Result<(), Fault> {
        // A request that meets stopping jobs waits until their commands have died.
        while self.jobs.values().all(|job| job.brake.is_some()) {
            let Some((command, reply)) = self.live.requests.lock().pop_front() else { break };
            if let Err(error) = self.serve(command, &reply).await {
                reply.fail(&error);
            }
        }
        let Some(config) = self.live.config.lock().clone() else { return Ok(()) };
        if self.purse.is_none() {
            let variants = self.state.plan.variants.iter().map(|variant| variant.thread).collect();
            self.purse = self.services.purse(Scope::Comparison, self.state.plan.budget, variants, true).await?;
        }
        for (number, variant) in self.state.variants.iter().enumerate() {
            if variant.is_running() && !self.jobs.contains_key(&number) && !self.parked.contains(&number) {
                let (brake, stop) = oneshot::channel();
                let job = VariantActor(self.job(number, config.clone()), self.me.clone());
                let (actor, _) = Actor::spawn_linked(None, job, (), self.me.get_cell()).await?;
                actor.send_message(stop).map_err(|_| "a new actor took no message")?;
                self.jobs.insert(number, Job { actor: actor.get_id(), brake: Some(brake), is_continued: false });
            }
        }
        Ok(())
    }

    fn job(&self, number: usize, config: Arc<Config>) -> VariantJob {
        let (plan, variant) = (self.state.plan.clone(), self.state.variants[number].clone());
        VariantJob { services: self.services.clone(), plan, number, variant, purse: self.purse.clone(), config }
    }

    async fn job_ended(&mut self, number: usize, step: Option<Step>) {
        let Some(step) = step.filter(|_| self.state.variants[number].is_running()) else {
            self.parked.extend(self.jobs.remove(&number).filter(|job| !job.is_continued).map(|_| number));
            return;
        };
        if let Err(error) = self.commit(Event::Variant(number, step.clone())).await {
            tracing::warn!(comparison = %self.state.id, %error, "a comparison waits");
            self.me.send_after(STORE_RETRY, move || Message::Done(number, Some(step)));
            return;
        }
        self.jobs.remove(&number);
        if !self.state.is_running() {
            self.conclude().await;
        }
    }

    async fn serve(&mut self, command: ComparisonCommand, reply: &Reply) -> Result<(), rpc::Error> {
        match command {
            ComparisonCommand::Read => {}
            ComparisonCommand::Run(peer, config) if self.state.is_running() => self.run_for(peer, config).await?,
            ComparisonCommand::Run(..) => {}
            ComparisonCommand::Continue(_, config) if self.state.is_running() => self.run_with(config),
            ComparisonCommand::Continue(..) => self.conclude().await,
            ComparisonCommand::Cancel if self.state.is_running() => return self.cancel(reply).await,
            ComparisonCommand::Cancel => self.free_parent().await,
            ComparisonCommand::Check(label, peer, config) => {
                let mut numbers = self.at_rest(label.as_deref(), "checked")?;
                numbers.retain(|number| {
                    let Variant { stage, base, .. } = &self.state.variants[*number];
                    *stage != Stage::Discarded && (base.is_none() || self.folder(*number).is_ready())
                });
                if numbers.is_empty() {
                    return Err(rpc::Error::invalid("what has no folder any more cannot be checked"));
                }
                self.run_for(peer, config).await?;
                for number in numbers {
                    self.commit(Event::Variant(number, Step::Reopened)).await?;
                }
            }
            ComparisonCommand::Diff { label, undone } => return self.diff(&label, undone, reply).await,
            ComparisonCommand::Promote(label) => return self.promote(&label, reply).await,
            ComparisonCommand::Discard(label) => self.discard(label.as_deref()).await?,
        }
        reply.send(&ComparisonResponse { comparison: self.describe().await });
        Ok(())
    }

    async fn run_for(&mut self, peer: Arc<Peer>, config: Arc<Config>) -> Result<(), rpc::Error> {
        self.services.ask_for(peer, self.state.plan.parent, Command::Link(self.state.id)).await?;
        self.run_with(config);
        Ok(())
    }

    fn run_with(&mut self, config: Arc<Config>) {
        *self.live.config.lock() = Some(config);
        self.parked.clear();
        self.jobs.values_mut().for_each(|job| job.is_continued = true);
    }

    /// It is answered once all work has stopped.
    async fn cancel(&mut self, reply: &Reply) -> Result<(), rpc::Error> {
        let plan = self.state.plan.clone();
        let running: Vec<usize> = (0..plan.variants.len()).filter(|it| self.state.variants[*it].is_running()).collect();
        self.commit(Event::Cancelled).await?;
        self.jobs.values_mut().for_each(|job| job.brake = None);
        let halt = |number: &usize| {
            self.services.ask(plan.variants[*number].thread, Errand::for_variant(plan.parent, None, Task::Halt))
        };
        join_all(running.iter().map(halt).collect::<Vec<_>>()).await;
        for number in running {
            // One that was being checked has been measured, and its folder is still being put back.
            if let Variant { base: Some(base), work: None, .. } = self.state.variants[number].clone()
                && let Ok(Some(step)) = measure(&self.services, &plan, number, &base).await
            {
                self.commit(Event::Variant(number, step)).await?;
            }
        }
        self.conclude().await;
        self.live.requests.lock().push_front((ComparisonCommand::Read, reply.clone()));
        Ok(())
    }

    async fn conclude(&mut self) {
        self.free_parent().await;
        self.announce(Notification::ComparisonCompleted);
    }

    async fn free_parent(&mut self) {
        let parent = self.state.plan.parent;
        // A link that stays is taken off when the parent is next resumed.
        let _ = self.services.ask(parent, Command::Unlink { comparison: self.state.id, promoted: None }).await;
        if let Some(parent) = self.services.registry.get(parent) {
            self.state.plan.variants.iter().for_each(|variant| parent.feed.lock().release(variant.thread));
        }
    }

    pub(super) async fn commit(&mut self, event: Event) -> Result<(), Error> {
        let (seq, mut stream) = (self.stream.seq.next(), self.stream.clone());
        let record = Record { seq, at: now(), turn: None, event: rookery_domain::Event::Comparison(event.clone()) };
        stream.apply(&record);
        self.services.log(stream_of(self.state.id)).append([record].into(), &stream).await?;
        self.stream = stream;
        self.state.apply(&event);
        self.announce(Notification::ComparisonUpdated);
        Ok(())
    }

    fn announce(&self, notification: fn(Box<ComparisonResponse>) -> Notification) {
        if let Some(parent) = self.services.registry.get(self.state.plan.parent) {
            parent
                .feed
                .lock()
                .notify(&notification(Box::new(ComparisonResponse { comparison: wire::comparison(&self.state) })));
        }
    }

    pub(super) async fn describe(&self) -> rookery_protocol::Comparison {
        let (store, state) = (self.services.store.clone(), self.state.clone());
        blocking(move || super::describe(&store, &state)).await
    }
}
