//! Sending messages and answers.

use rookery_protocol::{
    ItemId, ThreadId, ThreadStartParams, TurnId, TurnInterruptParams, TurnStartParams, UserInput, rpc,
};
use serde_json::Value;

use super::App;
use crate::conversation::Outgoing;

/// For a request that may be sent twice.
pub fn fresh_key() -> String {
    ItemId::generate().to_string()
}

impl App {
    /// Starts a turn, or steers the one that runs. Without a connection it waits for one.
    pub fn send(&mut self, text: String) {
        let id = fresh_key();
        let open = self.shown_mut();
        open.outbox.push(Outgoing { id: id.clone(), text: text.clone(), is_accepted: false });
        open.timeline.follow();
        self.with_thread(move |app, thread_id| {
            app.conversation(thread_id).is_driven = true;
            let params = TurnStartParams::new(thread_id, vec![UserInput::text(text.as_str())]);
            app.insist(TurnStartParams { client_user_message_id: Some(id.clone()), ..params }, move |app, answer| {
                let open = app.conversation(thread_id);
                match answer {
                    Ok(_) => open.outbox.iter_mut().filter(|it| it.id == id).for_each(|it| it.is_accepted = true),
                    Err(cause) => {
                        open.outbox.retain(|message| message.id != id);
                        open.draft.give_back(&text);
                        app.complain(cause);
                    }
                }
            });
        });
    }

    /// Makes the thread first, if the screen is blank.
    pub(super) fn with_thread(&mut self, then: impl FnOnce(&mut Self, ThreadId) + 'static) {
        if let Some(id) = self.current {
            return then(self, id);
        }
        self.awaiting_thread.push(Box::new(then));
        if self.awaiting_thread.len() > 1 {
            return;
        }
        let (overrides, idempotency_key) = (self.overrides.clone(), Some(fresh_key()));
        self.insist(ThreadStartParams { overrides, idempotency_key, ..<_>::default() }, |app, answer| {
            let waiting = std::mem::take(&mut app.awaiting_thread);
            match answer {
                Ok(opened) => {
                    let id = opened.thread.id;
                    app.conversations.insert(id, std::mem::take(&mut app.blank));
                    app.current.get_or_insert(id);
                    app.take_opened(opened);
                    waiting.into_iter().for_each(|then| then(app, id));
                }
                Err(cause) => {
                    app.blank.outbox.drain(..).for_each(|message| app.blank.draft.give_back(&message.text));
                    app.complain(cause);
                }
            }
        });
    }

    pub(super) fn interrupt(&mut self) {
        let (Some(thread_id), open) = (self.current, self.shown()) else { return };
        let params = |turn: TurnId| TurnInterruptParams { thread_id, turn_id: turn.to_string() };
        match (open.turn, open.last_turn) {
            (Some((turn, _)), _) => self.attempt(params(turn), |_, _| {}),
            // It is refused if none is at work.
            (None, Some(turn)) if !open.sub_agents.is_empty() => self.request(params(turn), |app, answer| {
                answer.into_iter().for_each(|_| app.inform("Interrupted the sub-agents that were still at work"));
            }),
            _ => {}
        }
    }

    /// Takes up a turn or a comparison that is parked.
    pub(super) fn continue_work(&mut self) {
        if let Some(id) = self.current {
            self.shown_mut().is_driven = true;
            self.follow(id);
        }
    }

    pub(super) fn answer(&mut self, index: usize, answers: Vec<Value>) {
        let ask = self.asks.remove(index);
        self.chosen_focus = None;
        if let Some(id) = &ask.id {
            self.link.send(rpc::response_line(id, &(ask.respond)(answers)));
        }
    }
}
