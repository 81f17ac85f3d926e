//! The body of a model's response. It must mean the same however the network cuts it, and whichever way its lines
//! end. Playing it back also checks that each item starts once, streams, and ends once.
#![no_main]

use rookery_domain::{ItemId, Output, WireApi};
use rookery_providers::{StreamEvent, playback};

libfuzzer_sys::fuzz_target!(|body: &[u8]| {
    for api in [WireApi::Responses, WireApi::Chat, WireApi::Messages] {
        check(api, body);
    }
});

fn check(api: WireApi, body: &[u8]) {
    let whole = meaning(api, [body]);
    // One byte at a time tries every cut, and the other size mixes whole lines with parts.
    for size in [1, 2 + body.len() % 97] {
        assert_eq!(whole, meaning(api, body.chunks(size)), "in chunks of {size}");
    }
    if !body.contains(&b'\r') {
        let with_crlf = body.split(|&byte| byte == b'\n').collect::<Vec<_>>().join(&b"\r\n"[..]);
        assert_eq!(whole, meaning(api, with_crlf.chunks(3)), "with CRLF");
    }
}

/// The events, apart from what may differ: the ids that are made up, and where one delta ends and the next begins.
fn meaning<'a>(api: WireApi, chunks: impl IntoIterator<Item = &'a [u8]>) -> Result<Vec<StreamEvent>, String> {
    let (mut ids, mut events) = (Vec::new(), Vec::new());
    for mut event in playback::read(api, chunks).map_err(|failure| format!("{failure:?}"))? {
        renumber(&mut event, &mut ids);
        if let Some(StreamEvent::Delta { id: last_id, channel: last_channel, text: merged }) = events.last_mut()
            && let StreamEvent::Delta { id, channel, text } = &event
            && (*last_id, *last_channel) == (*id, *channel)
        {
            merged.push_str(text);
        } else {
            events.push(event);
        }
    }
    Ok(events)
}

fn renumber(event: &mut StreamEvent, ids: &mut Vec<ItemId>) {
    let id = match event {
        StreamEvent::MessageStarted { id, .. } | StreamEvent::ReasoningStarted { id } => id,
        StreamEvent::Delta { id, .. } => id,
        StreamEvent::Output(Output::Message(message)) => &mut message.id,
        StreamEvent::Output(Output::Reasoning(reasoning)) => &mut reasoning.id,
        StreamEvent::Output(Output::Call(call)) => {
            call.call_id = call.call_id.replace(&call.id.to_string().replace('-', ""), "");
            &mut call.id
        }
        StreamEvent::Output(Output::Search(search)) => &mut std::sync::Arc::make_mut(search).id,
        StreamEvent::Finished(_) => return,
    };
    let number = ids.iter().position(|known| known == id).unwrap_or_else(|| {
        ids.push(*id);
        ids.len() - 1
    });
    *id = ItemId::from_bytes((number as u128).to_be_bytes());
}
