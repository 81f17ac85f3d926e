//! What a model asks of its sub-agents. Each order is safe to carry out again, after a crash or a park.

use std::{future, sync::Arc, time::Duration};

use futures_util::future::select_all;
use rookery_config::Config;
use rookery_domain::{
    AgentReport, AgentStatus, Ending, Event, ItemId, Order, Origin, Outcome, Part, Settings, SettingsChange, Source,
    Spawner, SubAgent, Text, ThreadId, ThreadState, UserMessage,
    machine::{Input, Prompts},
    prompt,
};
use rookery_persistence::{Direction, Error, Log};
use tokio::time::{Instant, sleep, timeout_at};

use super::{Job, Parent};
use crate::{
    Agents, Command, Prompt, branching,
    folders::Tenant,
    request::{Errand, Task},
};

/// Nothing tells a waiter that a parked agent has been continued.
const PARKED_POLL: Duration = Duration::from_secs(1);

pub struct Delegating {
    pub item: ItemId,
    pub order: Order,
    /// The parent's.
    pub state: ThreadState,
    pub config: Arc<Config>,
}

impl Job for Delegating {
    async fn run(self, parent: &Parent) -> Input {
        let reports = match self.order.clone() {
            Order::Spawn { agent, message, isolated, model } => {
                async {
                    let notes = self.spawn(parent, agent, isolated, model).await?;
                    self.send(parent, agent, message, notes).await
                }
                .await
            }
            Order::Send { agent, message } => self.send(parent, agent, message, Vec::new()).await,
            Order::Wait { agents, timeout_ms } => self.wait(parent, &agents, Duration::from_millis(timeout_ms)).await,
            Order::Close { agent } => self.close(parent, agent).await,
        };
        let failed = |cause| Outcome::Failed(format!("That could not be done: {cause}"));
        Input::ToolDone { item: self.item, outcome: reports.map_or_else(failed, Outcome::Delegated) }
    }
}

type Reports = Result<Vec<AgentReport>, String>;

impl Delegating {
    /// Returns notes on its folder.
    async fn spawn(
        &self,
        parent: &Parent,
        id: ThreadId,
        isolated: bool,
        model: Option<String>,
    ) -> Result<Vec<String>, String> {
        let (services, agents) = (&parent.services, Agents { services: parent.services.clone() });
        let (log, state) = (parent.loaded.log.clone(), self.state.clone());
        let read = move || Ok((log.summary()?.origin.client, branching::prompts_of(&log.history()?, &state)?));
        let (client, prompts) = agents.read(read).await.map_err(|error| error.to_string())?;
        let origin = Origin {
            idempotency_key: Some(id.to_string()),
            spawned_by: Some(Spawner { thread: parent.loaded.id(), depth: self.state.depth + 1 }),
            ..Origin::new(Source::SubAgent, client)
        };
        if agents.made_before(&origin).await.map_err(|error| error.message)?.is_some() {
            return Ok(Vec::new());
        }

        let own = Settings::clone(&self.state.settings).handed_down();
        let (mut settings, mut notes) = (own.changed(&SettingsChange { model, ..<_>::default() }), None);
        let _unowned = isolated.then(|| services.activity.write(services.tools.workspaces.folder(id).path(), id));
        if isolated {
            let files = services.checkpoint(&settings.cwd, Some(self.config.environment())).await?;
            settings = services.isolate(settings, &files.root, id)?;
            let tenant = Tenant { thread: id, settings: &settings, config: &self.config };
            notes = services.prepare_folder(&tenant, files, false, future::pending()).await?;
        }
        let briefing = prompts.briefing.as_deref().unwrap_or_default().trim_end_matches(prompt::FOR_SUB_AGENT);
        let briefing = Some(format!("{}\n\n{}", briefing.trim_end(), prompt::FOR_SUB_AGENT).trim_start().into());
        // A client expects calls of its tools only from threads that it started.
        let start = (origin, settings, Prompts { briefing, mode: None, tools: None, ..prompts });
        agents.create(id, start, &self.config, false).await.map_err(|error| error.message)?;
        Ok(notes.unwrap_or_default())
    }

    /// The call's id is the message's, so the agent takes it once.
    async fn send(&self, parent: &Parent, agent: ThreadId, text: Text, notes: Vec<String>) -> Reports {
        let parts = vec![Part::Text { text, spans: Vec::new() }];
        let message = Arc::new(UserMessage { id: ItemId::generate(), client_id: Some(self.item.to_string()), parts });
        self.order(parent, agent, Task::Prompt(Prompt::plain(message, self.config.clone()))).await?;
        let message = (!notes.is_empty()).then(|| notes.join("\n").into());
        Ok(vec![AgentReport { agent, status: AgentStatus::Running, message, through: None }])
    }

    async fn wait(&self, parent: &Parent, agents: &[SubAgent], patience: Duration) -> Reports {
        let deadline = Instant::now() + patience;
        for agent in agents {
            let task = if agent.active { Task::Continue(self.config.clone()) } else { Task::Halt };
            // One that cannot be reached says so in its report.
            let _ = self.order(parent, agent.id, task).await;
        }
        let mut has_waited = false;
        loop {
            let reports = report_on(parent, agents.to_vec()).await?;
            let running = reports.iter().filter(|report| report.status == AgentStatus::Running);
            let ends: Vec<_> = running.map(|it| Box::pin(parent.services.ask(it.agent, Command::AwaitRest))).collect();
            if ends.is_empty() || reports.iter().any(|it| it.through.is_some()) || Instant::now() >= deadline {
                return Ok(reports);
            }
            let pause = if has_waited { PARKED_POLL } else { Duration::ZERO };
            let _ = timeout_at(deadline, async { tokio::join!(sleep(pause), select_all(ends)) }).await;
            has_waited = true;
        }
    }

    async fn close(&self, parent: &Parent, agent: ThreadId) -> Reports {
        let services = &parent.services;
        let _ = self.order(parent, agent, Task::Halt).await;
        parent.loaded.feed.lock().release(agent);
        let mut reports = report_on(parent, self.agent(agent).cloned().into_iter().collect()).await?;
        let mut kept = None;
        if self.agent(agent).is_some_and(|agent| agent.isolated) {
            let folder = services.tools.workspaces.folder(agent);
            if services.holds_work(&folder).await? {
                kept = Some(format!("Its changes were not merged, and are kept in {:?}.", folder.path()));
            } else {
                services.remove_folder(folder, |user| user.origin.spawned_by.is_none()).await?;
            }
        }
        for report in &mut reports {
            let lines: Vec<&str> = report.message.as_deref().into_iter().chain(kept.as_deref()).collect();
            report.message = (!lines.is_empty()).then(|| lines.join("\n").into());
            report.status = AgentStatus::Closed;
        }
        Ok(reports)
    }

    async fn order(&self, parent: &Parent, agent: ThreadId, task: Task) -> Result<(), String> {
        let isolated = self.agent(agent).is_some_and(|agent| agent.isolated);
        let errand = Errand::for_agent(&parent.loaded, &self.state, isolated, task);
        parent.services.ask(agent, errand).await.map_err(|error| error.message)
    }

    fn agent(&self, id: ThreadId) -> Option<&SubAgent> {
        self.state.agents.iter().find(|agent| agent.id == id)
    }
}

async fn report_on(parent: &Parent, agents: Vec<SubAgent>) -> Reports {
    let services = parent.services.clone();
    let one = move |agent: &SubAgent| match report(&services.log(agent.id), agent) {
        Err(Error::NoThread(_)) => {
            Ok(AgentReport { agent: agent.id, status: AgentStatus::Missing, message: None, through: None })
        }
        report => report,
    };
    parent.services.read_settled(move || agents.iter().map(one).collect()).await.map_err(|error| error.to_string())
}

/// How it stands, with the results of the turns that it has ended since the last report.
fn report(log: &Log, agent: &SubAgent) -> Result<AgentReport, Error> {
    let history = log.history()?;
    let (mut last_ending, mut through, mut results) = (None, None, Vec::new());
    for record in history.scan(history.last(), Direction::Backward) {
        let record = record?;
        let Event::TurnEnded { ending, .. } = &record.event else { continue };
        last_ending.get_or_insert_with(|| ending.clone());
        if record.turn <= agent.reported {
            break;
        }
        through = through.or(record.turn);
        match (ending, history.referent(&record)?.as_ref().map(|answer| &answer.event)) {
            (Ending::Failed(error), _) => results.push(error.message.clone()),
            (_, Some(Event::AgentSaid { message, .. })) => results.push(message.text.to_string()),
            _ => {}
        }
    }
    let status = match last_ending {
        _ if history.state_at(history.last())?.turn.is_some() => AgentStatus::Running,
        Some(Ending::Completed) => AgentStatus::Completed,
        Some(Ending::Failed(_)) => AgentStatus::Failed,
        Some(Ending::Interrupted) | None => AgentStatus::Interrupted,
    };
    results.reverse();
    Ok(AgentReport {
        agent: agent.id,
        status,
        message: (!results.is_empty()).then(|| results.join("\n\n").into()),
        through,
    })
}
