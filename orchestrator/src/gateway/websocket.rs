//! The protocol over WebSocket: one message in each frame.

use std::{pin::pin, sync::Arc};

use axum::{
    Extension,
    extract::{
        State,
        ws::{CloseFrame, Message, WebSocket, WebSocketUpgrade, close_code},
    },
    response::Response,
};
use futures_util::{StreamExt, stream};
use rookery_os::socket;
use rookery_protocol::rpc::MAX_LINE_BYTES;
use tokio::time::{MissedTickBehavior, interval};

use super::{
    Gateway, link,
    listener::Visit,
    pulse::Pulse,
    routes::{Refusal, unavailable},
};

/// A browser that sends its token as a subprotocol must be answered with another.
const PROTOCOL: &str = "rookery";
const READ_BUFFER_BYTES: usize = 8 << 10;

pub async fn upgrade(
    State(gateway): State<Arc<Gateway>>,
    Extension(visit): Extension<Arc<Visit>>,
    upgrade: WebSocketUpgrade,
) -> Result<Response, Refusal> {
    let host = gateway.link.connect().await.map_err(unavailable)?;
    let upgrade = upgrade.max_message_size(MAX_LINE_BYTES).max_frame_size(MAX_LINE_BYTES);
    Ok(upgrade.read_buffer_size(READ_BUFFER_BYTES).protocols([PROTOCOL]).on_upgrade(move |client| async move {
        relay(&gateway, &visit.pulse, client, host).await;
    }))
}

async fn relay(gateway: &Gateway, pulse: &Pulse, client: WebSocket, mut host: socket::Stream) {
    let ((to_client, mut from_client), (from_host, mut to_host)) = (client.split(), host.split());
    let inward = async {
        loop {
            let message = tokio::select! {
                // Bytes that came while the host was slow to take the last message have not been heard yet.
                biased;
                message = from_client.next() => message,
                () = pulse.stops(gateway.patience()) => None,
            };
            let Some(Ok(message)) = message else { return };
            if let Message::Pong(payload) = &message {
                pulse.pong(payload);
            }
            let is_data = matches!(message, Message::Text(_) | Message::Binary(_));
            if is_data && link::send(&mut to_host, &message.into_data()).await.is_err() {
                return std::future::pending().await;
            }
        }
    };
    let farewell = CloseFrame { code: close_code::RESTART, reason: "the server stopped: reconnect and resume".into() };
    let messages = link::messages(from_host).take_until(gateway.stopping.cancelled());
    let messages = messages.inspect(|message| pulse.count_sent(message.len())).map(Message::text);
    let messages = pin!(messages.chain(stream::iter([Message::Close(Some(farewell))])));
    let mut ticks = interval(gateway.options.heartbeat);
    ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
    ticks.reset();
    let beats = stream::poll_fn(move |context| ticks.poll_tick(context).map(|_| Some(Message::Ping(pulse.ping()))));
    tokio::select! {
        () = inward => {}
        _ = stream::select(messages, beats).map(Ok).forward(to_client) => {}
    }
}
