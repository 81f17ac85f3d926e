//! Starting, steering and interrupting turns.

use rookery_actors::{Command, Prompt};
use rookery_domain::{Json, SettingsChange};
use rookery_protocol::{TurnInterruptParams, TurnStartParams, TurnSteerParams, rpc};

use super::{Call, Handled, input, overrides};

pub(super) async fn start(call: Call, params: TurnStartParams) -> Handled {
    if params.output_schema.as_ref().is_some_and(|schema| !schema.is_object()) {
        return Err(rpc::Error::invalid("`outputSchema` must be a JSON Schema object"));
    }
    let config = call.session.config(call.session.thread_config(params.thread_id).as_ref())?;
    let prompt = Prompt {
        change: overrides::for_turn(&call.session, &config, params.overrides)?,
        message: input::message(&call.session, params.input, params.client_user_message_id).await?,
        steers: None,
        output_schema: params.output_schema.as_ref().map(Json::from),
        config,
    };
    call.submit(params.thread_id, Command::Prompt(Box::new(prompt)))
}

pub(super) async fn steer(call: Call, params: TurnSteerParams) -> Handled {
    let prompt = Prompt {
        config: call.session.config(call.session.thread_config(params.thread_id).as_ref())?,
        message: input::message(&call.session, params.input, params.client_user_message_id).await?,
        steers: Some(params.expected_turn_id),
        change: SettingsChange::default(),
        output_schema: None,
    };
    call.submit(params.thread_id, Command::Prompt(Box::new(prompt)))
}

pub(super) async fn interrupt(call: Call, params: TurnInterruptParams) -> Handled {
    call.submit(params.thread_id, Command::Interrupt { turn: params.turn_id })
}
