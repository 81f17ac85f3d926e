//! `thread/goal/*` and `thread/queue/*`.

use rookery_actors::{AgendaCommand, Command};
use rookery_domain::{ClientMetadata, ItemId, Submission, Text, ThreadId, machine::GoalChange};
use rookery_persistence::timeline;
use rookery_protocol::{
    GoalClearParams, GoalGetParams, GoalResponse, GoalSetParams, QueueAddParams, QueueDeleteParams, QueueListParams,
    QueueReorderParams, QueueStartParams, QueueUpdateParams, rpc,
};

use super::{Call, Handled, input, short, turns};

const MAX_OBJECTIVE_CHARS: usize = 4000;
const MAX_NOTES_BYTES: usize = 64 << 10;

pub(super) async fn set_goal(call: Call, params: GoalSetParams) -> Handled {
    let positive = |tokens: i64| {
        let tokens = u64::try_from(tokens).ok().filter(|tokens| *tokens > 0);
        tokens.ok_or_else(|| rpc::Error::invalid("`tokenBudget` must be positive, or null for no limit"))
    };
    let change = GoalChange {
        objective: params.objective.as_deref().map(objective).transpose()?,
        status: params.status,
        token_budget: params.token_budget.map(|budget| budget.map(positive).transpose()).transpose()?,
    };
    call.change_agenda(params.thread_id, AgendaCommand::SetGoal(change, call.config_for(params.thread_id)?))
}

pub(super) async fn goal(call: Call, params: GoalGetParams) -> Handled {
    call.answer_from_store(move |agents| Ok(GoalResponse { goal: agents.goal(params.thread_id)? })).await
}

pub(super) async fn clear_goal(call: Call, params: GoalClearParams) -> Handled {
    call.change_agenda(params.thread_id, AgendaCommand::ClearGoal)
}

pub(super) async fn add(call: Call, params: QueueAddParams) -> Handled {
    let client_id = short("clientUserMessageId", params.client_user_message_id)?;
    let client_id = client_id.unwrap_or_else(|| ItemId::generate().to_string());
    let message = turns::message(&call, params.thread_id, params.input, Some(client_id)).await?;
    let submission = Submission { message, notes: notes(params.responsesapi_client_metadata)? };
    call.change_agenda(params.thread_id, AgendaCommand::Add(submission, call.config_for(params.thread_id)?))
}

pub(super) async fn update(call: Call, params: QueueUpdateParams) -> Handled {
    let message = input::message(&call.session, params.input, None).await?;
    let submission = Submission { message, notes: notes(params.responsesapi_client_metadata)? };
    call.change_agenda(params.thread_id, AgendaCommand::Update(params.queued_submission_id, submission))
}

pub(super) async fn list(call: Call, QueueListParams { thread_id, cursor, limit }: QueueListParams) -> Handled {
    call.answer_from_store(move |agents| agents.queue(thread_id, cursor.as_deref(), timeline::page_size(limit))).await
}

pub(super) async fn delete(call: Call, params: QueueDeleteParams) -> Handled {
    call.change_agenda(params.thread_id, AgendaCommand::Delete(params.queued_submission_id))
}

pub(super) async fn reorder(call: Call, params: QueueReorderParams) -> Handled {
    call.change_agenda(params.thread_id, AgendaCommand::Reorder(params.queued_submission_ids))
}

pub(super) async fn start(call: Call, params: QueueStartParams) -> Handled {
    let config = call.config_for(params.thread_id)?;
    call.change_agenda(params.thread_id, AgendaCommand::Start(params.queued_submission_id, config))
}

fn objective(text: &str) -> Result<Text, rpc::Error> {
    match text.trim() {
        "" => Err(rpc::Error::invalid("`objective` must not be empty")),
        text if text.chars().nth(MAX_OBJECTIVE_CHARS).is_some() => Err(rpc::Error::invalid(format!(
            "`objective` may be {MAX_OBJECTIVE_CHARS} characters long at most: put the rest in a file, and name that"
        ))),
        text => Ok(text.into()),
    }
}

fn notes(notes: Option<ClientMetadata>) -> Result<Option<ClientMetadata>, rpc::Error> {
    if notes.iter().flatten().map(|(key, value)| key.len() + value.len()).sum::<usize>() > MAX_NOTES_BYTES {
        let limit = MAX_NOTES_BYTES >> 10;
        return Err(rpc::Error::invalid(format!("`responsesapiClientMetadata` may take {limit} KiB at most")));
    }
    Ok(notes.filter(|notes| !notes.is_empty()))
}

impl Call {
    fn change_agenda(&self, thread: ThreadId, command: AgendaCommand) -> Handled {
        self.submit(thread, Command::Agenda(Box::new(command)))
    }
}
