//! One stage of one variant. Each is safe to do again, after a crash or a park.

use std::sync::Arc;

use ractor::{Actor, ActorProcessingErr, ActorRef};
use rookery_config::Config;
use rookery_domain::{
    Checkpoint, Ending, Event, FileSpan, Opening, Origin, Source, Usage,
    comparison::{DiffSize, Plan, Stage, Step, Variant, VariantPlan, Work, changed_tests},
    machine::Prompts,
};
use rookery_persistence::{Direction, History};
use tokio::sync::oneshot;

use super::Message;
use crate::{
    Agents, Command, Cut, Prompt,
    folders::Tenant,
    purse::Purse,
    request::{Errand, Task},
    services::{Services, now},
};

pub struct VariantActor(pub VariantJob, pub ActorRef<Message>);

pub struct VariantJob {
    pub services: Arc<Services>,
    pub plan: Arc<Plan>,
    pub number: usize,
    pub variant: Variant,
    pub purse: Option<Arc<Purse>>,
    pub config: Arc<Config>,
}

/// Nothing, if it was stopped or parked.
pub(super) type Stepped = Result<Option<Step>, String>;

impl Actor for VariantActor {
    /// Starts the job, which stops when this is closed.
    type Msg = oneshot::Receiver<()>;
    type State = ();
    type Arguments = ();

    async fn pre_start(&self, _: ActorRef<Self::Msg>, (): ()) -> Result<(), ActorProcessingErr> {
        Ok(())
    }

    async fn handle(
        &self,
        myself: ActorRef<Self::Msg>,
        brake: Self::Msg,
        (): &mut (),
    ) -> Result<(), ActorProcessingErr> {
        let Self(job, comparison) = self;
        let abandonment = job.services.registry.get(job.plan.parent).map(|parent| parent.feed.lock().abandonment());
        let stop = async {
            let Some(abandonment) = abandonment else { return };
            tokio::select! { _ = brake => {}, _ = abandonment => {} }
        };
        let step = match job.variant.stage {
            Stage::Preparing => job.prepare(stop).await,
            Stage::Working => tokio::select! { biased; () = stop => Ok(None), step = job.work() => step },
            _ => job.check(stop).await,
        };
        let _ =
            comparison.send_message(Message::Done(job.number, step.unwrap_or_else(|cause| Some(Step::Failed(cause)))));
        myself.stop(None);
        Ok(())
    }
}

impl VariantJob {
    async fn prepare(&self, stop: impl Future<Output = ()>) -> Stepped {
        let (agents, VariantPlan { thread, settings, label, .. }) =
            (Agents { services: self.services.clone() }, self.own());
        let origin = Origin {
            forked_from: Some(self.plan.parent),
            idempotency_key: Some(thread.to_string()),
            ..Origin::new(Source::App, String::new())
        };
        let fork = async {
            if agents.made_before(&origin).await?.is_none() {
                let mut stock = agents.stock(self.plan.parent, Cut::At(self.plan.cut), Prompts::default()).await?;
                let origin = Origin { client: stock.summary.origin.client.clone(), ..origin };
                (stock.summary.name, stock.summary.preview) = (Some(label.clone()), None);
                agents.graft(*thread, stock, origin, settings.clone(), false).await?;
            }
            Ok::<_, rookery_protocol::rpc::Error>(())
        };
        fork.await.map_err(|error| error.message)?;
        let Some(notes) = self.services.prepare_folder(&self.tenant(), self.plan.files.clone(), true, stop).await?
        else {
            return Ok(None);
        };
        let folder = self.services.tools.workspaces.folder(*thread);
        let base = self.services.in_folder(&settings.cwd, move |_| folder.base()).await?;
        Ok(Some(Step::Prepared { base, notes }))
    }

    async fn work(&self) -> Stepped {
        let (services, VariantPlan { thread, message, .. }) = (&self.services, self.own());
        let first =
            self.variant.work.is_none().then(|| Task::Prompt(Prompt::plain(message.clone(), self.config.clone())));
        let errands = first.into_iter().chain([Task::Continue(self.config.clone())]);
        for command in errands
            .map(|task| Errand::for_variant(self.plan.parent, self.purse.clone(), task))
            .chain([Command::AwaitRest])
        {
            services.ask(*thread, command).await.map_err(|error| error.message)?;
        }
        let log = services.log(*thread);
        // Sub-agents that it left running must not change what is judged. If it is only parked, so are they.
        if let Ok(false) = services.read_settled(move || is_in_turn(&log.history()?)).await {
            let _ = services.ask(*thread, Errand::for_variant(self.plan.parent, None, Task::HaltAgents)).await;
        }
        measure(services, &self.plan, self.number, self.base()?).await
    }

    pub(super) fn own(&self) -> &VariantPlan {
        &self.plan.variants[self.number]
    }

    fn base(&self) -> Result<&Checkpoint, String> {
        self.variant.base.as_ref().ok_or_else(|| "its folder was never made".into())
    }

    pub(super) fn tenant(&self) -> Tenant<'_> {
        Tenant { thread: self.own().thread, settings: &self.own().settings, config: &self.config }
    }
}

/// What the variant's turns have cost, and left. Nothing while it has one that is not finished.
pub async fn measure(services: &Arc<Services>, plan: &Plan, number: usize, base: &Checkpoint) -> Stepped {
    let log = services.log(plan.variants[number].thread);
    let read = move || {
        let history = log.history()?;
        (!is_in_turn(&history)?).then(|| Ok((history.last(), effort(&history)?))).transpose()
    };
    let Some((seq, (ending, usage, duration_ms))) = services.read_settled(read).await.map_err(|it| it.to_string())?
    else {
        return Ok(None);
    };
    let files = services.checkpoint_again(base).await?;
    let span = FileSpan { before: base.clone(), after: files.clone() };
    let stats = services.in_folder(&files.root, move |all| all.stat(&[span])).await?;
    let (size, changed_tests) = (DiffSize::of(&stats), changed_tests(&stats, plan.check.as_ref()));
    Ok(Some(Step::Worked(Box::new(Work { files, seq, at: now(), ending, size, changed_tests, usage, duration_ms }))))
}

fn is_in_turn(history: &History) -> rookery_persistence::Result<bool> {
    Ok(history.state_at(history.last())?.turn.is_some())
}

/// How a fork's last turn ended, and the tokens and the running time of all its own turns.
fn effort(history: &History) -> rookery_persistence::Result<(Ending, Usage, u64)> {
    let (mut last_ending, mut usage, mut duration_ms) = (None, Usage::default(), 0);
    let (mut stopped_at, mut pending_ending) = (None, None);
    for record in history.scan(history.last(), Direction::Backward) {
        let record = record?;
        match &record.event {
            Event::Opened { cause: Opening::Forked, .. } => break,
            Event::ModelFinished(Some(spend)) | Event::Spent(spend) => usage = usage + spend.last,
            Event::TurnEnded { ending, .. } => (stopped_at, pending_ending) = (Some(record.at), Some(ending.clone())),
            Event::TurnParked { since } => stopped_at = Some(*since),
            Event::TurnStarted { .. } | Event::TurnContinued { .. } => {
                duration_ms += stopped_at.take().map_or(0, |end| end.saturating_sub(record.at));
                last_ending = last_ending.or(pending_ending.take());
            }
            _ => {}
        }
    }
    Ok((last_ending.unwrap_or(Ending::Interrupted), usage, duration_ms))
}
