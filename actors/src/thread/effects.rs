//! From each effect of a decision to the job that carries it out.

use std::{sync::Arc, time::Duration};

use rookery_config::ConfigError;
use rookery_domain::{
    Access, Action, ActiveTurn, Attempt, Compacting, ErrorKind, ItemId, Lender, Outcome, SettingsChange, Text,
    TurnError,
    machine::{Edit, Effect, Input},
    patch_text, policy, wire,
};
use rookery_protocol::ApprovalSubject;
use rookery_providers::Failure;
use rookery_tools::Site;
use tokio::sync::oneshot;

use super::{Fault, Thread, children::Brake};
use crate::{
    loaded::Runner,
    transcripts::Wanted,
    work::{
        Borrowing, Checkpointing, ClientCall, CommandRun, Compact, Delegating, ImageViewing, Inquiring, LookingUp,
        McpCall, ModelCall, PatchPlanning, PatchRun, PermissionPlanning,
    },
};

impl Thread {
    pub(super) async fn start_effect(&mut self, effect: Effect) -> Result<(), Fault> {
        match effect {
            Effect::StopWork => self.stop_children(),
            Effect::CallModel { attempt, .. } if self.must_borrow(attempt) => self.borrow(attempt).await?,
            Effect::CallModel { attempt, after } => self.call_model(attempt, after, None).await?,
            Effect::Compact { attempt, after, compacting } => self.call_model(attempt, after, Some(compacting)).await?,
            Effect::Checkpoint { attempt } => {
                let fallback = move |cause| Input::FilesBefore { attempt, files: Err(cause) };
                self.spawn(Checkpointing { attempt, site: self.site()? }, Brake::Kill, fallback).await?;
            }
            Effect::PlanPatch { attempt, item, edit } => {
                let fallback = move |cause| Input::Planned { attempt, item, plan: Err(cause) };
                self.spawn(PatchPlanning { attempt, item, edit, site: self.site()? }, Brake::Kill, fallback).await?;
            }
            Effect::LookUp { attempt, call } => {
                let (item, loans) = (call.id, self.state.loans.clone());
                let fallback = move |cause| Input::Planned { attempt, item, plan: Err(cause) };
                self.spawn(LookingUp { attempt, call, loans }, Brake::Kill, fallback).await?;
            }
            Effect::PlanPermissions { attempt, item, request } => {
                let fallback = move |cause| Input::Planned { attempt, item, plan: Err(cause) };
                let planning = PermissionPlanning { attempt, item, request, site: self.site()? };
                self.spawn(planning, Brake::Kill, fallback).await?;
            }
            Effect::Assess { attempt, item, action, confined } => self.assess(attempt, item, action, confined).await?,
            Effect::RememberPrefix { words, confined } => self.remember_prefix(words, confined).await?,
            Effect::Ask { item, action, confined } => {
                let subject = ApprovalSubject {
                    thread_id: self.me.loaded.id(),
                    turn_id: self.turn()?.id,
                    item_id: item,
                    started_at_ms: self.state.at,
                    reason: policy::rule_against(&action, &self.runner()?.rules)
                        .map(|rule| rule.justification.clone().unwrap_or_else(|| "A rule of yours asks first.".into())),
                };
                let settings = &self.state.settings;
                let request =
                    wire::approval_request(subject, &action, &settings.cwd, settings.sandbox.confines() && !confined);
                let request = request.ok_or("an action needs an approval that no client can give")?;
                self.me.loaded.feed.lock().ask(item, &request);
            }
            Effect::RunTool { item, input, action, confined } => self.run_tool(item, &input, &action, confined).await?,
        }
        Ok(())
    }

    /// The tools of MCP servers change only before a turn's first response.
    fn must_borrow(&self, attempt: Attempt) -> bool {
        let has_servers = |runner: Arc<Runner>| runner.config.mcp_servers.iter().any(|entry| entry.enabled);
        self.borrowed_for != Some(attempt)
            && self.turn().is_ok_and(|turn| !turn.has_response && turn.failures == 0)
            && (self.state.loan(Lender::Mcp).is_some() || self.runner().is_ok_and(has_servers))
    }

    async fn borrow(&mut self, attempt: Attempt) -> Result<(), Fault> {
        self.borrowed_for = Some(attempt);
        let (config, settings) = (self.runner()?.config.clone(), self.state.settings.clone());
        let job = Borrowing { attempt, config, settings, earlier: self.state.loan(Lender::Mcp) };
        self.spawn(job, Brake::Kill, move |cause| Borrowing::failed(attempt, cause)).await
    }

    async fn call_model(
        &mut self,
        attempt: Attempt,
        after: Duration,
        compacting: Option<Compacting>,
    ) -> Result<(), Fault> {
        let runner = self.runner()?;
        let access = match &runner.access {
            Ok(access) => access,
            Err(cause) => {
                self.fail_for_want_of_access(attempt, cause);
                return Ok(());
            }
        };
        let call = self.model_call(&runner, access, attempt, after)?;
        let report = call.failure_report();
        let fallback = |message| {
            report(Failure { error: TurnError { kind: ErrorKind::Other, message }, retryable: true, retry_after: None })
        };
        if let Some(compacting) = compacting {
            let call =
                ModelCall { transcript: call.transcript.through(compacting.through), output_schema: None, ..call };
            return self
                .spawn(
                    Compact { call, compacting, prompt: runner.config.spending.compact_prompt.clone() },
                    Brake::Kill,
                    fallback,
                )
                .await;
        }
        self.me.loaded.feed.lock().open_stream(attempt);
        self.spawn(call, Brake::Kill, fallback).await
    }

    pub(super) fn model_call(
        &self,
        runner: &Runner,
        access: &Access,
        attempt: Attempt,
        after: Duration,
    ) -> Result<ModelCall, Fault> {
        let mut settings = self.state.settings.clone();
        if let Some(model) = runner.config.review_model.clone().filter(|_| settings.mode.reviews) {
            settings = Arc::new(settings.changed(&SettingsChange { model: Some(model), ..<_>::default() }));
        }
        Ok(ModelCall {
            attempt,
            earlier_failures: self.turn()?.failures,
            after,
            endpoint: access.endpoint.clone(),
            settings: settings.clone(),
            transcript: Wanted::new(&self.state, self.me.services.providers.form(&access.endpoint, &settings)),
            output_schema: self.turn()?.output_schema.clone(),
            cache_key: self.state.root,
            line: self.me.loaded.feed.lock().line(!self.turn()?.has_response),
            prices: runner.config.spending.prices(&settings.provider, &settings.model),
        })
    }

    fn fail_for_want_of_access(&mut self, attempt: Attempt, cause: &ConfigError) {
        let is_key = matches!(cause, ConfigError::MissingKey { .. });
        let kind = if is_key { ErrorKind::Unauthorized } else { ErrorKind::Other };
        let error = TurnError { kind, message: cause.to_string() };
        self.note(Input::ModelFailed { attempt, partial: Vec::new(), error, retry_in: None });
    }

    async fn run_tool(&mut self, item: ItemId, input: &Text, action: &Action, confined: bool) -> Result<(), Fault> {
        let site = Site { settings: policy::bounds_of(action, &self.state), ..self.site()? };
        let fallback = move |_| Input::ToolDone { item, outcome: Outcome::Unknown };
        let folder = self.state.tracked_since().map_or(&site.settings.cwd, |before| &before.root);
        let writing = || self.me.services.activity.write(folder, site.thread);
        match action.clone() {
            Action::Delegation(delegation) => {
                let (order, state, config) = (delegation.order, self.state.clone(), self.runner()?.config.clone());
                self.spawn(Delegating { item, order, state, config }, Brake::Kill, fallback).await
            }
            Action::Command(command) => {
                let (brake, stop) = oneshot::channel();
                let writing = (!command.by_user && action.may_write(&site.settings, confined)).then(writing);
                if let Some(session) = command.session {
                    let visit = self.open_terminal((item, stop), (command, session), (site, confined), writing).await?;
                    return self.spawn(visit, Brake::Ask(brake), fallback).await;
                }
                self.spawn(CommandRun { item, command, site, confined, stop, writing }, Brake::Ask(brake), fallback)
                    .await
            }
            Action::Lent(call) if call.lender == Lender::Mcp => {
                let (turn, config, (brake, stop)) =
                    (self.turn()?.id, self.runner()?.config.clone(), oneshot::channel());
                let (writing, settings) = (action.may_write(&site.settings, confined).then(writing), site.settings);
                self.spawn(McpCall { turn, item, call, config, settings, stop, writing }, Brake::Ask(brake), fallback)
                    .await
            }
            Action::Typing(typing) => {
                let (brake, stop) = oneshot::channel();
                self.spawn(self.visit(self.turn()?.id, item, *typing, stop), Brake::Ask(brake), fallback).await
            }
            Action::Lent(call) => {
                let (turn, (brake, stop)) = (self.turn()?.id, oneshot::channel());
                self.spawn(ClientCall { turn, item, call, stop }, Brake::Ask(brake), fallback).await
            }
            Action::Inquiry(questions) => {
                self.spawn(Inquiring { turn: self.turn()?.id, item, questions }, Brake::Kill, fallback).await
            }
            Action::ViewImage(path) => self.spawn(ImageViewing { item, path, site }, Brake::Kill, fallback).await,
            Action::Permissions(_) => Err("a request for permissions has nothing to run".into()),
            Action::Patch(plan) => {
                let (turn, diff) = (self.turn()?.id, self.runner()?.diff.clone());
                let (edit, writing) =
                    (plan.merges.map_or_else(|| Edit::Patch(patch_text(input)), Edit::Merge), writing());
                self.spawn(PatchRun { turn, item, edit, plan, site, diff, writing }, Brake::Wait, fallback).await
            }
        }
    }

    fn turn(&self) -> Result<&ActiveTurn, Fault> {
        Ok(self.state.turn.as_ref().ok_or("an effect has no turn")?)
    }

    pub(super) fn runner(&self) -> Result<Arc<Runner>, Fault> {
        Ok(self.me.loaded.runner.lock().clone().ok_or("a running turn has no runner")?)
    }

    pub(super) fn site(&self) -> Result<Site, Fault> {
        let environment = self.runner()?.config.environment();
        Ok(Site { thread: self.me.loaded.id(), settings: policy::bounds(&self.state), environment })
    }
}
