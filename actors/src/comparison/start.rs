//! Planning a comparison: one point of the parent's history, one state of its files, and a fork for each variant.

use std::sync::Arc;

use rookery_config::Config;
use rookery_domain::{
    Budget, ComparisonId, Origin, Settings, Summary, ThreadId,
    comparison::{Check, Plan, VariantPlan, Wish, id_of, stream_of},
    machine::{self, Refusal},
};
use rookery_protocol::rpc;

use crate::{Agents, settings, views};

pub struct Compare {
    pub parent: ThreadId,
    pub origin: Origin,
    pub wishes: Vec<Wish>,
    pub check: Option<Check>,
    pub budget: Option<Budget>,
    pub config: Arc<Config>,
}

impl Agents {
    /// Stores a comparison, which [`Run`](super::ComparisonCommand::Run) then starts.
    pub async fn compare(
        &self,
        Compare { parent, origin, wishes, check, budget, config }: Compare,
    ) -> Result<ComparisonId, rpc::Error> {
        if let Some(earlier) = self.made_before(&origin).await? {
            return Ok(id_of(earlier.log.thread()));
        }
        let (log, services) = (self.log(parent), &self.services);
        if log.is_ephemeral() {
            return Err(rpc::Error::invalid("an ephemeral thread cannot have a comparison, since that is stored"));
        }
        let (summary, cut) = self.read(move || Ok((views::summary(&log)?, log.history()?.last()))).await?;
        if summary.archived {
            return Err(rpc::Error::invalid(Refusal::Archived));
        }
        services.check_own_folder(&summary.settings)?;
        settings::check_folder(&summary.settings.cwd)?;
        let config = config.for_thread(&summary.settings).map_err(rpc::Error::invalid)?;
        config.permits(&summary.settings).map_err(rpc::Error::invalid)?;

        let cannot = |cause| rpc::Error::invalid(format!("cannot give the variants their own folders: {cause}"));
        let files = services.checkpoint(&summary.settings.cwd, Some(config.environment())).await.map_err(cannot)?;
        let plan_variant = |Wish { label, change, message }| {
            let thread = ThreadId::generate();
            let settings = services.isolate(summary.settings.changed(&change), &files.root, thread).map_err(cannot)?;
            Ok(VariantPlan { label, thread, settings: settings::checked(settings)?, message })
        };
        let variants = wishes.into_iter().map(plan_variant).collect::<Result<_, rpc::Error>>()?;

        let budget = budget.unwrap_or(config.spending.comparison);
        let (stream, facts) = (stream_of(ComparisonId::generate()), services.facts(None));
        let summary = Summary::new(stream, origin.clone(), Settings::clone(&summary.settings), facts.now);
        let decision = machine::open_comparison(summary, Plan { parent, cut, files, check, budget, variants }, &facts);
        self.store_new(stream, &origin, false, None, decision).await.map(|made| id_of(made.log.thread()))
    }
}
