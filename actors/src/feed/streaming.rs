//! Items that have started and not completed, with their text so far. None of this is in the log.

use std::{slice, sync::Arc};

use rookery_domain::{
    AgentMessage, Attempt, Channel, ItemId, Millis, Output, Reasoning, Text, ThreadId, TurnId, machine::Streamed, wire,
};
use rookery_protocol::{
    DeltaNotification, ItemBody, ItemStartedNotification, Notification, SummaryPartNotification, ThreadItem, rpc,
};

use super::{Feed, audience::concerns_guests};
use crate::Peer;

pub struct InFlight {
    turn: TurnId,
    item: ThreadItem,
    /// What a model began, without its text. A tool has none.
    draft: Option<Output>,
    texts: Vec<(Channel, String)>,
}

impl Feed {
    pub fn open_stream(&mut self, attempt: Attempt) {
        self.streaming = Some(attempt);
    }

    pub fn start_output(&mut self, attempt: Attempt, draft: Output, now: Millis) {
        let item = wire::unfinished_item(&draft, now).filter(|_| self.streaming == Some(attempt));
        if let Some((turn, item)) = self.turn.zip(item) {
            self.start_item(turn, item, Some(draft));
        }
    }

    /// Does nothing for an item that has started, as a tool has that is planned again after a restart.
    pub(super) fn start_item(&mut self, turn: TurnId, item: ThreadItem, draft: Option<Output>) {
        if self.in_flight.iter().all(|open| open.id() != item.id) {
            let open = InFlight { turn, item, draft, texts: Vec::new() };
            self.notify(&open.started(self.thread));
            self.in_flight.push(open);
        }
    }

    pub fn started_at(&self, item: ItemId) -> Option<Millis> {
        self.in_flight.iter().find(|open| open.id() == item)?.item.started_at_ms
    }

    /// Text for an item that has completed, or whose response was cut off, is dropped.
    pub fn extend(&mut self, item: ItemId, channel: Channel, text: &str) {
        let accepts = |open: &&mut InFlight| open.id() == item && (open.draft.is_none() || self.streaming.is_some());
        let Some(open) = self.in_flight.iter_mut().find(accepts).filter(|_| !text.is_empty()) else { return };
        let is_first = match open.texts.iter_mut().rfind(|(known, _)| *known == channel) {
            Some((_, so_far)) => {
                so_far.push_str(text);
                false
            }
            None => {
                open.texts.push((channel, text.to_owned()));
                true
            }
        };
        open.send_text(self.thread, channel, text, is_first, self.audience.subscribers());
    }

    /// Stops the response in flight, and returns what clients have seen of it.
    pub fn cut_stream(&mut self) -> Vec<Streamed> {
        self.streaming = None;
        self.in_flight.iter().filter_map(InFlight::partial).collect()
    }

    /// For a response that nobody follows any more.
    pub fn discard_stream(&mut self) {
        self.streaming = None;
        self.in_flight.retain(|open| open.draft.is_none());
    }
}

impl InFlight {
    pub fn id(&self) -> ItemId {
        self.item.id
    }

    pub fn replay(&self, thread: ThreadId, peer: &Arc<Peer>) {
        peer.notify(&self.started(thread));
        for (channel, text) in &self.texts {
            // The client starts the item afresh, so its text must not join a delta that waits further ahead.
            peer.outbox.break_stream((self.id(), *channel));
            self.send_text(thread, *channel, text, true, slice::from_ref(peer));
        }
    }

    pub fn show_to_guest(&self, thread: ThreadId, peer: &Peer) {
        Some(self.started(thread)).filter(concerns_guests).inspect(|started| peer.notify(started));
    }

    fn started(&self, thread_id: ThreadId) -> Notification {
        Notification::ItemStarted(ItemStartedNotification {
            thread_id,
            turn_id: self.turn,
            item: self.item.clone(),
            started_at_ms: self.item.started_at_ms.unwrap_or_default(),
        })
    }

    fn send_text(&self, thread_id: ThreadId, channel: Channel, text: &str, is_first: bool, peers: &[Arc<Peer>]) {
        let (turn_id, item_id) = (self.turn, self.id());
        if is_first && let Channel::ReasoningSummary(summary_index) = channel {
            let part = SummaryPartNotification { thread_id, turn_id, item_id, summary_index };
            let part = Notification::ReasoningSummaryPartAdded(part);
            peers.iter().for_each(|peer| peer.notify(&part));
        }
        let delta = |summary_index, content_index| DeltaNotification {
            thread_id,
            turn_id,
            item_id,
            summary_index,
            content_index,
            delta: text.to_owned(),
        };
        let notification = match channel {
            Channel::Message if matches!(self.item.body, ItemBody::Plan { .. }) => {
                Notification::PlanDelta(delta(None, None))
            }
            Channel::Message => Notification::AgentMessageDelta(delta(None, None)),
            Channel::ReasoningSummary(index) => Notification::ReasoningSummaryDelta(delta(Some(index), None)),
            Channel::ReasoningContent(index) => Notification::ReasoningTextDelta(delta(None, Some(index))),
            Channel::CommandOutput => Notification::CommandOutputDelta(delta(None, None)),
        };
        let mut line = None;
        for peer in peers.iter().filter(|peer| peer.wants(&notification)) {
            peer.outbox.push_delta((item_id, channel), text, line.get_or_insert_with(|| rpc::line(&notification)));
        }
    }

    fn partial(&self) -> Option<Streamed> {
        let texts = |is_wanted: fn(&Channel) -> bool| -> Vec<Text> {
            self.texts.iter().filter(|(channel, _)| is_wanted(channel)).map(|(_, text)| Text::from(&**text)).collect()
        };
        let output = match self.draft.clone()? {
            Output::Message(message) => {
                Output::Message(AgentMessage { text: texts(|_| true).pop().unwrap_or_default(), ..message })
            }
            Output::Reasoning(reasoning) => Output::Reasoning(Reasoning {
                summary: texts(|channel| matches!(channel, Channel::ReasoningSummary(_))),
                content: texts(|channel| matches!(channel, Channel::ReasoningContent(_))),
                ..reasoning
            }),
            Output::Call(_) | Output::Search(_) => return None,
        };
        Some(Streamed { output, started_at: self.item.started_at_ms? })
    }
}
