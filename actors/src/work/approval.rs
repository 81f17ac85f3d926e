//! Work on the way to an approval.

use std::{sync::Arc, time::Duration};

use rookery_domain::{
    Action, Assessment, Attempt, BYTES_PER_TOKEN, ErrorKind, GoalStatus, ItemId, PermissionRequest, Record,
    ThreadState, Usage, machine::Input, prompt,
};
use rookery_persistence::{Direction, History};
use rookery_providers::Transcript;
use rookery_tools::Site;
use tokio::time::{sleep, timeout};

use super::{Job, ModelCall, Parent};
use crate::{agenda, scheduler, services::blocking};

/// For each try, from its admission on.
const PATIENCE: Duration = Duration::from_secs(90);
const MAX_RETRIES: u32 = 2;
/// How far back the reviewer's evidence goes. The start of the turn is added to that.
const RECENT_RECORDS: usize = 400;
const OPENING_RECORDS: usize = 8;

pub struct PermissionPlanning {
    pub attempt: Attempt,
    pub item: ItemId,
    pub request: PermissionRequest,
    pub site: Site,
}

impl Job for PermissionPlanning {
    async fn run(self, parent: &Parent) -> Input {
        let (Self { attempt, item, request, site }, services) = (self, parent.services.clone());
        let plan = blocking(move || services.tools.plan_permissions(request, &site)).await;
        Input::Planned { attempt, item, plan: plan.map(Action::Permissions) }
    }
}

/// Has the thread's model judge an action, in a conversation of its own.
pub struct Assessing {
    pub call: ModelCall,
    pub item: ItemId,
    pub action: Arc<Action>,
    pub confined: bool,
    pub state: ThreadState,
    pub users_policy: Option<String>,
}

impl Job for Assessing {
    async fn run(self, parent: &Parent) -> Input {
        let (assessment, usage, bytes) = match self.question(parent).await {
            Ok(question) => {
                let (assessment, usage) = Box::pin(self.ask(parent, &question)).await;
                (assessment, usage, question.weight())
            }
            Err(cause) => (Assessment::Failed(cause), None, 0),
        };
        let (attempt, estimate) = (self.call.attempt, (bytes / BYTES_PER_TOKEN) as u64);
        Input::Assessed { attempt, item: self.item, assessment, usage, estimate }
    }
}

impl Assessing {
    async fn question(&self, parent: &Parent) -> Result<Transcript, String> {
        let (log, state, action) = (parent.loaded.log.clone(), self.state.clone(), self.action.clone());
        let (confined, policy) = (self.confined, self.users_policy.clone());
        let read = move || {
            let history = log.history()?;
            let (records, goal) = (evidence(&history, &state)?, agenda::goal(&history, &state)?);
            let objective = goal.as_ref().filter(|(goal, _)| goal.status != GoalStatus::Complete).map(|(_, it)| &**it);
            Ok(prompt::assessment(
                &action,
                confined,
                &state,
                records.iter().map(Arc::as_ref),
                objective,
                policy.as_deref(),
            ))
        };
        let entries = parent.services.read(read).await.map_err(|error| error.to_string())??;
        let mut transcript = self.call.transcript.empty();
        entries.iter().for_each(|entry| transcript.push(entry));
        Ok(transcript)
    }

    async fn ask(&self, parent: &Parent, question: &Transcript) -> (Assessment, Option<Usage>) {
        let mut failures = 0;
        loop {
            let ticket = self.call.admission(parent).await;
            let failure = match timeout(PATIENCE, self.call.whole_answer(parent, question.clone(), ticket)).await {
                Ok(Ok((answer, usage))) => return (Assessment::parse(&answer), usage),
                Ok(Err(failure)) => failure,
                Err(_) => return (Assessment::TimedOut, None),
            };
            match scheduler::retry_in(&failure, failures, MAX_RETRIES.min(self.call.endpoint.max_retries)) {
                Some(pause) if pause < PATIENCE => sleep(pause).await,
                _ => return (Assessment::Failed(failure.error.message), None),
            }
            failures += u32::from(failure.error.kind != ErrorKind::RateLimited);
        }
    }
}

/// In the order of the log.
fn evidence(history: &History, state: &ThreadState) -> rookery_persistence::Result<Vec<Arc<Record>>> {
    let start = state.turn.as_ref().map_or(Ok(state.seq), |turn| history.turn_start(turn.id))?;
    let opening = history.scan(start, Direction::Forward).take(OPENING_RECORDS);
    let recent = history.scan(state.seq, Direction::Backward).take(RECENT_RECORDS);
    let mut records = opening.chain(recent).collect::<Result<Vec<_>, _>>()?;
    records.sort_by_key(|record| record.seq);
    records.dedup_by_key(|record| record.seq);
    Ok(records)
}
