//! What clients see of the log. One projection serves live notifications, catching up and reading, so the three agree.

mod agenda;
mod approval;
mod assessment;
mod command;
mod comparison;
mod consultation;
mod item;
mod mcp;
mod permissions;
mod review;
mod settings;

pub use agenda::{goal, submission};
pub use approval::{answer, approval_request};
pub use command::command_actions;
pub use comparison::comparison;
pub use consultation::{client_call, client_result, client_tools, inquiry, replies};
pub use item::{completed_item, started_item, unfinished_item};
pub use review::review_request;
use rookery_protocol::{
    self as protocol, ErrorInfo, ErrorNotification, HistoryMode, ItemCompletedNotification, ItemsView, Notification,
    PROTOCOL_LEVEL, SessionSource, SubAgentSource, Thread, ThreadNameNotification, ThreadNotification, ThreadStatus,
    ThreadTokenUsage, TokenUsageBreakdown, TokenUsageNotification, Turn, TurnNotification, TurnPlanNotification,
    TurnPlanStep, TurnPlanStepStatus, TurnStatus,
};
pub use settings::{collaboration_mode, mode_choice};

use crate::{
    ChecklistStep, Ending, ErrorKind, Event, Millis, Opening, Record, Source, Spawner, StepStatus, Summary, ThreadId,
    TurnError, TurnId, Usage,
};

/// The durable notification of a record, if it has one. `referent` is the record that [`Event::referent`] names.
pub fn notification(thread_id: ThreadId, record: &Record, referent: Option<&Record>) -> Option<Notification> {
    let seq = record.seq.0;
    let about_thread = ThreadNotification { thread_id, seq: Some(seq) };
    let about_turn = |turn| TurnNotification { thread_id, turn, seq: Some(seq) };
    Some(match (&record.event, record.turn) {
        (Event::Opened { cause: Opening::Reverted, .. }, _) => Notification::ThreadReverted(about_thread),
        (Event::Archived, _) => Notification::ThreadArchived(about_thread),
        (Event::Unarchived, _) => Notification::ThreadUnarchived(about_thread),
        (Event::Configured(now), _) => {
            Notification::ThreadSettingsUpdated(Box::new(protocol::ThreadSettingsNotification {
                thread_id,
                thread_settings: (&**now).into(),
                seq,
            }))
        }
        (Event::Enqueued(_) | Event::Dequeued(_) | Event::Reordered(_), _) => Notification::QueueChanged(about_thread),
        (Event::GoalUpdated(_), _) => agenda::goal_updated(thread_id, record, referent?)?,
        (Event::GoalCleared, _) => Notification::GoalCleared(about_thread),
        (Event::Named(name), _) => {
            Notification::ThreadNameUpdated(ThreadNameNotification { thread_id, thread_name: Some(name.clone()), seq })
        }
        (Event::TurnStarted { .. }, Some(id)) => Notification::TurnStarted(about_turn(running_turn(id, record.at))),
        (Event::TurnContinued { started_at }, Some(id)) => {
            Notification::TurnStarted(about_turn(running_turn(id, *started_at)))
        }
        (Event::TurnEnded { .. }, Some(_)) => {
            let items = referent.and_then(|answer| completed_item(answer, None)).into_iter().collect();
            Notification::TurnCompleted(about_turn(Turn { items, items_view: ItemsView::Summary, ..turn(record)? }))
        }
        (Event::ModelFinished(Some(spend)) | Event::Spent(spend), Some(turn_id)) => {
            let token_usage = ThreadTokenUsage {
                total: spend.total.into(),
                // Clients take the last call's tokens for the size of the context.
                last: if let Event::Spent(_) = record.event {
                    Usage { input: spend.context, ..Usage::default() }
                } else {
                    spend.last
                }
                .into(),
                model_context_window: spend.context_window,
            };
            Notification::TokenUsageUpdated(TokenUsageNotification { thread_id, turn_id, token_usage, seq })
        }
        (Event::AssessmentBegan { case, .. }, _) => assessment::notification(thread_id, record, referent?, case, None)?,
        (Event::Assessed { case, assessment }, _) => {
            assessment::notification(thread_id, record, referent?, case, Some(assessment))?
        }
        (Event::ModelFailed { error, .. } | Event::BudgetSpent(error), Some(turn_id)) => {
            Notification::Error(ErrorNotification {
                thread_id,
                turn_id,
                error: error.into(),
                will_retry: matches!(record.event, Event::ModelFailed { will_retry: true, .. }),
                seq: Some(seq),
            })
        }
        (Event::ChecklistUpdated(list), Some(turn_id)) => Notification::TurnPlanUpdated(TurnPlanNotification {
            thread_id,
            turn_id,
            explanation: list.explanation.clone(),
            plan: list.plan.iter().map(Into::into).collect(),
            seq,
        }),
        (_, turn_id) => Notification::ItemCompleted(ItemCompletedNotification {
            thread_id,
            turn_id: turn_id?,
            item: completed_item(record, referent)?,
            completed_at_ms: record.at,
            seq,
        }),
    })
}

/// A turn without its items, as its first or last record describes it.
pub fn turn(record: &Record) -> Option<Turn> {
    match &record.event {
        Event::TurnStarted { .. } => Some(running_turn(record.turn?, record.at)),
        Event::TurnEnded { ending, started_at, .. } => {
            let (status, error) = match ending {
                Ending::Completed => (TurnStatus::Completed, None),
                Ending::Interrupted => (TurnStatus::Interrupted, None),
                Ending::Failed(error) => (TurnStatus::Failed, Some(error.into())),
            };
            let (completed_at, duration_ms) = (Some(record.at / 1000), Some(record.at.saturating_sub(*started_at)));
            Some(Turn { status, error, completed_at, duration_ms, ..running_turn(record.turn?, *started_at) })
        }
        _ => None,
    }
}

pub fn running_turn(id: TurnId, started_at: Millis) -> Turn {
    Turn {
        id,
        client_turn_id: None,
        root_turn_id: Some(id),
        items: Vec::new(),
        items_view: ItemsView::NotLoaded,
        status: TurnStatus::InProgress,
        error: None,
        started_at: Some(started_at / 1000),
        completed_at: None,
        duration_ms: None,
    }
}

/// A stored thread without its turns.
pub fn thread(summary: Summary, status: ThreadStatus) -> Thread {
    let Summary { id, origin, created_at, updated_at, name, preview, settings, metadata, .. } = summary;
    let metadata = metadata.unwrap_or_default();
    Thread {
        id,
        session_id: id,
        forked_from_id: origin.forked_from,
        name,
        preview: preview.unwrap_or_default(),
        ephemeral: false,
        history_mode: HistoryMode::Paginated,
        model: settings.model.clone(),
        model_provider: settings.provider.clone(),
        reasoning_effort: settings.effort.clone(),
        created_at: created_at / 1000,
        updated_at: updated_at / 1000,
        recency_at: updated_at / 1000,
        status,
        cwd: settings.cwd.clone(),
        cli_version: PROTOCOL_LEVEL.into(),
        originator: Some(origin.client),
        source: match (origin.spawned_by, origin.source) {
            (Some(Spawner { thread, depth }), _) => {
                SessionSource::SubAgent(SubAgentSource::ThreadSpawn { parent_thread_id: thread, depth })
            }
            (None, Source::Exec) => SessionSource::Exec,
            (None, _) => SessionSource::Vscode,
        },
        parent_thread_id: origin.spawned_by.map(|parent| parent.thread),
        thread_source: origin.label,
        daybreak_enabled: metadata.daybreak,
        git_info: metadata.git_info(),
        unused: <_>::default(),
        turns: Vec::new(),
        seq: None,
    }
}

impl From<&ChecklistStep> for TurnPlanStep {
    fn from(step: &ChecklistStep) -> Self {
        let status = match step.status {
            StepStatus::Pending => TurnPlanStepStatus::Pending,
            StepStatus::InProgress => TurnPlanStepStatus::InProgress,
            StepStatus::Completed => TurnPlanStepStatus::Completed,
        };
        Self { step: step.step.clone(), status }
    }
}

impl From<Usage> for TokenUsageBreakdown {
    fn from(usage: Usage) -> Self {
        Self {
            total_tokens: usage.input.saturating_add(usage.output),
            input_tokens: usage.input,
            cached_input_tokens: usage.cached,
            cache_write_input_tokens: usage.written,
            output_tokens: usage.output,
            reasoning_output_tokens: usage.reasoning,
            cost_usd: (usage.cost > 0).then(|| usage.cost as f64 / 1e9),
        }
    }
}

impl From<&TurnError> for protocol::TurnError {
    fn from(error: &TurnError) -> Self {
        let info = match error.kind {
            ErrorKind::Unauthorized => ErrorInfo::Unauthorized,
            ErrorKind::BadRequest => ErrorInfo::BadRequest,
            ErrorKind::ModelNotFound => ErrorInfo::ModelNotFound,
            ErrorKind::ContextWindowExceeded => ErrorInfo::ContextWindowExceeded,
            ErrorKind::QuotaExhausted => ErrorInfo::UsageLimitExceeded,
            ErrorKind::BudgetSpent => ErrorInfo::SessionBudgetExceeded,
            ErrorKind::RateLimited => ErrorInfo::RateLimitExceeded,
            ErrorKind::Overloaded => ErrorInfo::ServerOverloaded,
            ErrorKind::ServerError => ErrorInfo::InternalServerError,
            ErrorKind::ConnectionFailed => ErrorInfo::HttpConnectionFailed { http_status_code: None },
            ErrorKind::StreamCut => ErrorInfo::ResponseStreamDisconnected { http_status_code: None },
            ErrorKind::Other => ErrorInfo::Other,
        };
        Self {
            message: error.message.clone(),
            codex_error_info: Some(info),
            additional_details: None,
            misalignment: None,
        }
    }
}

/// The protocol's enum value of this name, where we keep a provider's word as text.
fn named<T: serde::de::DeserializeOwned>(name: Option<&str>) -> Option<T> {
    serde_json::from_value(name?.into()).ok()
}

/// The inverse of [`named`].
pub fn name_of(value: impl serde::Serialize) -> Option<String> {
    serde_json::to_value(value).ok()?.as_str().map(str::to_owned)
}
