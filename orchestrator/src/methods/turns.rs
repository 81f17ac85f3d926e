//! Starting, steering and interrupting turns, and the settings of those to come.

use std::sync::Arc;

use rookery_actors::{Command, Prompt, Purpose};
use rookery_domain::{ItemId, Json, SettingsChange, ThreadId, UserMessage, wire};
use rookery_protocol::{
    CollaborationModeListParams, CollaborationModeListResponse, CollaborationPreset, ModeKind, ReviewStartParams,
    ThreadCompactParams, ThreadSettingsParams, TurnInterruptParams, TurnStartParams, TurnSteerParams, UserInput, rpc,
};

use super::{Call, Handled, input, overrides};

pub(super) async fn start(call: Call, params: TurnStartParams) -> Handled {
    if params.output_schema.as_ref().is_some_and(|schema| !schema.is_object()) {
        return Err(rpc::Error::invalid("`outputSchema` must be a JSON Schema object"));
    }
    let config = call.config_for(params.thread_id)?;
    let prompt = Prompt {
        purpose: Purpose::Turn,
        budget: params.overrides.budget.map(Into::into),
        change: overrides::for_turn(&call.session, &config, params.thread_id, params.overrides).await?,
        message: message(&call, params.thread_id, params.input, params.client_user_message_id).await?,
        context: params.additional_context.map(input::context).transpose()?,
        output_schema: params.output_schema.as_ref().map(Json::from),
        config,
    };
    call.submit(params.thread_id, Command::Prompt(Box::new(prompt)))
}

pub(super) async fn steer(call: Call, params: TurnSteerParams) -> Handled {
    let prompt = Prompt {
        config: call.config_for(params.thread_id)?,
        message: message(&call, params.thread_id, params.input, params.client_user_message_id).await?,
        context: params.additional_context.map(input::context).transpose()?,
        purpose: Purpose::Steer { expected_turn: params.expected_turn_id },
        change: SettingsChange::default(),
        output_schema: None,
        budget: None,
    };
    call.submit(params.thread_id, Command::Prompt(Box::new(prompt)))
}

pub(super) async fn review(call: Call, params: ReviewStartParams) -> Handled {
    let config = call.config_for(params.thread_id)?;
    let (subject, text) = wire::review_request(&params.target).map_err(rpc::Error::invalid)?;
    let input = vec![UserInput::Text { text, text_elements: Vec::new() }];
    let mut prompt = Prompt::plain(message(&call, params.thread_id, input, None).await?, config);
    prompt.purpose = Purpose::Review { subject };
    call.submit(params.thread_id, Command::Prompt(prompt))
}

pub(super) async fn configure(call: Call, params: ThreadSettingsParams) -> Handled {
    if params.overrides.budget.is_some() {
        return Err(rpc::Error::invalid("a `budget` goes with turn/start or thread/resume"));
    }
    let config = call.config_for(params.thread_id)?;
    let change = overrides::for_turn(&call.session, &config, params.thread_id, params.overrides).await?;
    call.submit(params.thread_id, Command::Configure(Box::new(change), config))
}

pub(super) async fn modes(call: Call, _: CollaborationModeListParams) -> Handled {
    let preset = |name: &str, mode, reasoning_effort| CollaborationPreset {
        name: name.into(),
        mode: Some(mode),
        model: None,
        reasoning_effort,
    };
    let plan = preset("Plan", ModeKind::Plan, call.session.config(None)?.plan_effort.clone());
    call.answer(&CollaborationModeListResponse { data: vec![plan, preset("Default", ModeKind::Default, None)] })
}

pub(super) async fn compact(call: Call, params: ThreadCompactParams) -> Handled {
    let config = call.config_for(params.thread_id)?;
    call.submit(params.thread_id, Command::Compact(config))
}

pub(super) async fn interrupt(call: Call, params: TurnInterruptParams) -> Handled {
    call.submit(params.thread_id, Command::Interrupt { turn: params.turn_id })
}

/// A repeat is known by its id alone, so it does not matter if its image's file has gone since.
pub(super) async fn message(
    call: &Call,
    thread: ThreadId,
    input: Vec<UserInput>,
    client_id: Option<String>,
) -> Result<Arc<UserMessage>, rpc::Error> {
    let refusal = match input::message(&call.session, input, client_id.clone()).await {
        Ok(message) => return Ok(message),
        Err(refusal) => refusal,
    };
    let (log, known_id) = (call.agents().log(thread), client_id.clone().unwrap_or_default());
    match call.agents().read(move || log.history()?.turn_of_message(&known_id)).await {
        Ok(Some(_)) => Ok(Arc::new(UserMessage { id: ItemId::generate(), client_id, parts: Vec::new() })),
        _ => Err(refusal),
    }
}
