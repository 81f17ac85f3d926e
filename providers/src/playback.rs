//! Feeds a body to the decoder without a socket, for the tests and the fuzzer.

use std::collections::HashMap;

use rookery_domain::{Channel, Dialect, Output, WireApi};

use crate::{Failure, Form, StreamEvent, items::Items, stream::Reader, wire};

/// Panics if the events of a whole response break what [`StreamEvent`] promises.
pub fn read<'a>(api: WireApi, chunks: impl IntoIterator<Item = &'a [u8]>) -> Result<Vec<StreamEvent>, Failure> {
    let form = Form::new(api, Dialect::Plain, "here/model".to_owned());
    let mut reader = Reader::new(wire::of(api).decoder(&form), Items::default());
    let mut events = Vec::new();
    for chunk in chunks.into_iter().map(Some).chain([None]) {
        let flow = reader.read(chunk)?;
        events.extend(std::iter::from_fn(|| reader.items.next_event()));
        if flow.is_break() {
            break;
        }
    }
    check_guarantees(&events);
    Ok(events)
}

fn check_guarantees(events: &[StreamEvent]) {
    let (mut open, mut started, mut call_ids) = (HashMap::new(), Vec::new(), Vec::new());
    let (last, events) = events.split_last().expect("a response has an end");
    for event in events {
        match event {
            StreamEvent::MessageStarted { id, .. } | StreamEvent::ReasoningStarted { id } => {
                assert!(!started.contains(id));
                started.push(*id);
                open.insert(*id, [0, 0]);
            }
            StreamEvent::Delta { id, channel, text } => {
                assert!(!text.is_empty());
                let [summaries, contents] = open.get_mut(id).expect("a delta extends an open item");
                let (count, index) = match channel {
                    Channel::ReasoningSummary(index) => (summaries, *index as usize),
                    Channel::ReasoningContent(index) => (contents, *index as usize),
                    _ => continue,
                };
                assert!(index <= *count);
                *count = (index + 1).max(*count);
            }
            StreamEvent::Output(Output::Message(message)) => assert_eq!(open.remove(&message.id), Some([0, 0])),
            StreamEvent::Output(Output::Reasoning(reasoning)) => {
                let [summaries, contents] = open.remove(&reasoning.id).expect("an output ends an open item");
                assert!(reasoning.summary.len() >= summaries && reasoning.content.len() >= contents);
            }
            StreamEvent::Output(Output::Call(call)) => {
                assert!(!call.call_id.is_empty() && !call_ids.contains(&&call.call_id));
                call_ids.push(&call.call_id);
            }
            StreamEvent::Output(Output::Search(_)) => {}
            StreamEvent::Finished(_) => panic!("an event follows the end"),
        }
    }
    assert!(matches!(last, StreamEvent::Finished(_)) && open.is_empty());
}

#[cfg(test)]
mod tests {
    use proptest::{collection::vec, prelude::*, sample::Index};

    use super::*;

    proptest! {
        #[test]
        fn events_in_any_order_keep_the_guarantees(picks in vec(any::<Index>(), 0..20)) {
            for (api, seed) in [
                (WireApi::Chat, include_str!("../../fuzz/seeds/model_stream/chat")),
                (WireApi::Messages, include_str!("../../fuzz/seeds/model_stream/messages")),
            ] {
                let events: Vec<&[u8]> = seed.split_inclusive("\n\n").map(str::as_bytes).collect();
                let (_, before_end) = events.split_last().unwrap();
                let shuffled = picks.iter().map(|pick| *pick.get(before_end));
                let failure = read(api, shuffled.chain(events.iter().copied())).err();
                // Arguments that come before any call belong to none.
                prop_assert!(failure.is_none_or(|failure| failure.error.message.ends_with("without a name")));
            }
        }
    }
}
