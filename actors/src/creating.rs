//! Storing a new thread or a fork, which [`Agents::open_new`] then loads.

use std::sync::Arc;

use rookery_config::Config;
use rookery_domain::{
    Opening, Origin, Seq, Settings, SettingsChange, Summary, ThreadId,
    machine::{self, AgendaInput, Decision, Facts, Input, Prompts},
};
use rookery_persistence::{Creation, History, Log};
use rookery_protocol::rpc;

use crate::{
    Agents, Cut, Reply, agenda,
    branching::{self, Stock},
    files::root_of,
    folders::Tenant,
    services::now,
    settings,
};

pub struct Fork {
    pub cut: Cut,
    pub origin: Origin,
    pub change: SettingsChange,
    pub prompts: Prompts,
    pub ephemeral: bool,
    pub keeps_goal: bool,
    /// What to set its own folder up with, if it is to have one, and who waits for that.
    pub isolate_with: Option<(Arc<Config>, Reply)>,
}

pub struct Made {
    pub log: Log,
    pub is_new: bool,
    /// What the user should know of its folder.
    pub notes: Vec<String>,
}

impl Agents {
    pub async fn create(
        &self,
        id: ThreadId,
        (origin, settings, prompts): (Origin, Settings, Prompts),
        config: &Config,
        ephemeral: bool,
    ) -> Result<Made, rpc::Error> {
        let max_agents = config.max_agents(origin.spawned_by.map_or(0, |parent| parent.depth)).filter(|_| !ephemeral);
        let facts = Facts { delegating: max_agents.map(|max| (id, max)), ..self.services.facts(None) };
        let summary = Summary::new(id, origin.clone(), settings::checked(settings)?, facts.now);
        self.store_new(id, &origin, ephemeral, None, machine::start(summary, prompts, &facts)).await
    }

    /// Needs only the parent's log, so a running or a quarantined parent is not disturbed.
    pub async fn fork(&self, parent: ThreadId, fork: Fork) -> Result<Made, rpc::Error> {
        let Fork { cut, origin, change, prompts, ephemeral, keeps_goal, isolate_with } = fork;
        // A repeat finds its fork even if the parent has gone since.
        if let Some(earlier) = self.made_before(&origin).await? {
            return Ok(earlier);
        }
        let (id, services) = (ThreadId::generate(), &self.services);
        let ephemeral = ephemeral || self.log(parent).is_ephemeral();
        let mut stock = self.stock(parent, cut, prompts).await?;
        if keeps_goal {
            let read = move || {
                let goal = agenda::goal(&stock.history, &stock.history.state_at(stock.history.last())?)?;
                Ok(Stock { goal, ..stock })
            };
            stock = self.read(read).await?;
        }
        let mut settings = Settings::clone(&stock.summary.settings);
        if (change.cwd.is_some() || isolate_with.is_some()) && services.check_own_folder(&settings).is_err() {
            settings = settings.in_project();
        }
        let settings = settings::changed(&settings, &change)?;
        let Some((config, reply)) = isolate_with else {
            return self.graft(id, stock, origin, settings, ephemeral).await;
        };
        if ephemeral {
            return Err(rpc::Error::invalid("an ephemeral thread cannot be isolated, since its files would be lost"));
        }

        let config = config.for_thread(&settings).map_err(rpc::Error::invalid)?;
        let cannot = |cause| rpc::Error::invalid(format!("cannot give the fork its own folder: {cause}"));
        let cwd = settings.cwd.clone();
        let root = services.in_folder(&settings.cwd, move |all| root_of(all, &cwd)).await.map_err(cannot)?;
        let project = settings.isolation.is_none().then(|| root.clone());
        let (files, stock) = self.read(move || Ok((stock.files_at_cut(project.as_deref())?, stock))).await?;
        let files = match files {
            Some(files) => files.map_err(|cause| format!("the files at that turn were not recorded: {cause}")),
            None => services.checkpoint(&root, Some(config.environment())).await,
        };
        let (files, settings) = (files.map_err(cannot)?, services.isolate(settings, &root, id).map_err(cannot)?);

        // Setting it up may take minutes, and needs nothing more of the parent.
        reply.make_way();
        let folder = services.tools.workspaces.folder(id);
        let _unowned = services.activity.write(folder.path(), id);
        let tenant = Tenant { thread: id, settings: &settings, config: &config };
        let made = async {
            let notes = services.prepare_folder(&tenant, files, true, reply.unwanted()).await.map_err(cannot)?;
            let notes = notes.ok_or_else(|| cannot("its set-up was stopped".into()))?;
            let made = self.graft(id, stock, origin, settings.clone(), false).await?;
            Ok(Made { notes, ..made })
        };
        let made: Result<Made, rpc::Error> = made.await;
        if !made.as_ref().is_ok_and(|made| made.is_new) {
            // What cannot be removed now is left to gc.
            let _ = services.remove_folder(folder, |_| true).await;
        }
        made
    }

    /// The parent's history up to `cut`, with those instructions that are new to it.
    pub(crate) async fn stock(&self, parent: ThreadId, cut: Cut, prompts: Prompts) -> Result<Stock, rpc::Error> {
        let log = self.log(parent);
        let read = move || {
            let stock = Stock::read(&log, cut)?;
            let prompts = prompts.or(stock.prompts.clone());
            Ok(Stock { prompts: branching::news(&stock.history, &stock.state, prompts)?, ..stock })
        };
        Ok(self.read(read).await?)
    }

    pub(crate) async fn graft(
        &self,
        id: ThreadId,
        Stock { history, last, state, summary, prompts, goal }: Stock,
        origin: Origin,
        settings: Settings,
        ephemeral: bool,
    ) -> Result<Made, rpc::Error> {
        let summary = Summary {
            name: summary.name,
            preview: summary.preview,
            metadata: summary.metadata,
            ..Summary::new(id, origin.clone(), settings::checked(settings)?, now())
        };
        // This fork's opening overrides all of its parent's. Leaving that out keeps forks of unused forks shallow.
        let last = if state.opened == (last, Opening::Forked) { last.previous() } else { last };
        let facts = self.services.facts(None);
        let decision = machine::branch(state, history.last(), Opening::Forked, summary, prompts, &facts);
        let inheriting = Input::Agenda(AgendaInput::Inherit { goal, queue: Vec::new() });
        let decision = machine::decide_further(decision, inheriting, &facts).map_err(rpc::Error::invalid)?;
        self.store_new(id, &origin, ephemeral, Some((history, last)), decision).await
    }

    pub(crate) async fn store_new(
        &self,
        thread: ThreadId,
        origin: &Origin,
        ephemeral: bool,
        base: Option<(History, Seq)>,
        decision: Decision,
    ) -> Result<Made, rpc::Error> {
        if decision.state.opened.1 != Opening::Compared {
            self.services.claim_folder(&decision.state.settings.cwd, thread).await.map_err(rpc::Error::internal)?;
        }
        let log = if ephemeral { Log::ephemeral(thread) } else { Log::stored(self.store(), thread) };
        match log.open(base, decision.records.into(), &decision.state).await? {
            Creation::Repeat(earlier) => self.repeat_of(earlier, origin).await,
            Creation::New => Ok(Made { log, is_new: true, notes: Vec::new() }),
        }
    }

    pub(crate) async fn made_before(&self, origin: &Origin) -> Result<Option<Made>, rpc::Error> {
        let (Some(key), store) = (origin.idempotency_key.clone(), self.store().clone()) else { return Ok(None) };
        let Some(earlier) = self.read(move || store.made_by(&key)).await? else { return Ok(None) };
        self.repeat_of(earlier, origin).await.map(Some)
    }

    async fn repeat_of(&self, earlier: ThreadId, origin: &Origin) -> Result<Made, rpc::Error> {
        let log = self.log(earlier);
        let (first, log) = self.read(move || Ok((log.summary()?.origin, log))).await?;
        if (first.source, first.forked_from) != (origin.source, origin.forked_from) {
            return Err(rpc::Error::invalid(format!(
                "that `idempotencyKey` made {earlier}, in another kind of request"
            )));
        }
        Ok(Made { log, is_new: false, notes: Vec::new() })
    }
}
