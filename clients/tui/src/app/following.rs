//! Opening threads, hearing of them, and catching up after a lost connection.

use rookery_client::{ClientError, Event, progress, threads::following};
use rookery_protocol::{
    AccountReadParams, ComparisonListParams, ItemBody, ItemsCursor, ItemsView, Notification, ServerRequest,
    SortDirection, ThreadId, ThreadItemsListParams, ThreadOpenResponse, ThreadResumeParams, ThreadTurnsListParams,
    ThreadUnsubscribeParams, TurnsPageOptions, UserInput,
    rpc::{self, RequestId},
};

use super::{App, View, Wish};
use crate::{
    asks::Ask,
    conversation::{Conversation, Following, subject},
    show::WARNING,
};

/// A turn has at least one item, so a page of turns reaches as far back as one of items.
const PAGE: u32 = 200;
/// Past this, resting threads are closed, the longest unseen first.
const MAX_OPEN: usize = 16;
/// Past this, a timeline is read afresh at the end of a turn.
const MAX_ENTRIES: usize = 20_000;

impl App {
    pub fn connected(&mut self) {
        self.outage = None;
        let insisted = self.link.come_up();
        self.conversations.keys().copied().collect::<Vec<_>>().into_iter().for_each(|id| self.follow(id));
        insisted.into_iter().for_each(|line| self.link.send(line));
        self.watch_board();
        self.request(AccountReadParams::default(), |app, answer| {
            app.setup_problem =
                answer.map_or_else(|cause| app.link.is_up().then(|| cause.to_string()), |it| it.problem);
        });
    }

    pub fn disconnected(&mut self, cause: String) {
        self.outage = Some(cause);
        self.calls = <_>::default();
        self.asks.iter_mut().for_each(|ask| ask.id = None);
        self.conversations.values_mut().for_each(|open| open.following = Following::No);
        let notice = self.notice.take();
        self.link.go_down().into_iter().for_each(|deed| deed(self));
        // The outage explains what has just failed.
        self.notice = notice;
    }

    /// Shows a thread. Looking at a parked turn does not continue it.
    pub fn open(&mut self, id: ThreadId) {
        if self.conversations.entry(id).or_default().following == Following::No {
            self.follow(id);
        }
        self.show(Some(id));
    }

    pub(super) fn show(&mut self, id: Option<ThreadId>) {
        (self.current, self.view, self.chosen_focus) = (id, View::Thread, None);
        self.shown_mut().last_seen = self.ticks;
        self.shown_mut().is_unread = false;
        let is_resting = |open: &Conversation| !open.is_busy() && open.draft.is_empty() && !open.is_unread;
        let resting = self.conversations.iter().filter(|(other, open)| Some(**other) != id && is_resting(open));
        let oldest = resting.min_by_key(|(_, open)| open.last_seen).map(|(id, _)| *id);
        if let Some(thread_id) = oldest.filter(|_| self.conversations.len() > MAX_OPEN) {
            self.close(thread_id);
            self.request(ThreadUnsubscribeParams { thread_id }, |_, _| {});
        }
    }

    /// Its draft is kept.
    fn close(&mut self, id: ThreadId) {
        self.asks.retain(|ask| ask.thread != id);
        if let Some(closed) = self.conversations.remove(&id).filter(|closed| !closed.draft.is_empty()) {
            self.blank.draft.give_back(&closed.draft.text());
        }
        if self.current == Some(id) {
            (self.current, self.view) = (None, View::Thread);
        }
    }

    pub(super) fn follow(&mut self, id: ThreadId) {
        let Some(open) = self.conversations.get_mut(&id).filter(|_| self.link.is_up()) else { return };
        open.following = Following::Asked;
        let after_seq = open.cursor;
        let params = ThreadResumeParams {
            after_seq,
            continue_turn: Some(open.is_driven),
            initial_turns_page: after_seq.is_none().then(turns_page),
            ..following(id)
        };
        self.request(params, move |app, answer| match answer {
            _ if !app.conversations.contains_key(&id) => {}
            Ok(opened) => app.take_opened(opened),
            Err(ClientError::HostGone) => {}
            Err(_) if after_seq.is_some() => app.read_afresh(id),
            Err(cause) => {
                app.close(id);
                app.complain(cause);
            }
        });
    }

    fn read_afresh(&mut self, id: ThreadId) {
        self.conversation(id).cursor = None;
        self.follow(id);
    }

    pub(super) fn take_opened(&mut self, opened: ThreadOpenResponse) {
        let id = opened.thread.id;
        self.conversations.entry(id).or_default().opened(opened);
        // The server now asks again what is still open.
        self.asks.iter_mut().filter(|ask| ask.thread == id).for_each(|ask| ask.id = None);
        let params = ComparisonListParams { thread_id: Some(id), limit: Some(1), cursor: None };
        self.request(params, |app, answer| {
            answer.into_iter().flat_map(|page| page.data).for_each(|comparison| app.take_comparison(comparison));
        });
    }

    /// Loads a page of history if the screen is near the start of what there is.
    pub fn fetch_older(&mut self) {
        let (Some(thread_id), open) = (self.current, self.shown_mut()) else { return };
        let is_near = std::mem::take(&mut open.timeline.is_near_start);
        let is_due = is_near && open.following == Following::Yes && !open.older.is_loading;
        let Some(cursor) = open.older.items.clone().filter(|_| is_due) else { return };
        open.older.is_loading = true;
        match open.older.turns.clone() {
            None => self.fetch_items(thread_id, cursor),
            turns => {
                let params = ThreadTurnsListParams { thread_id, cursor: turns, options: turns_page() };
                self.request(params, move |app, answer| {
                    answer.into_iter().for_each(|page| app.conversation(thread_id).take_older_turns(page));
                    app.fetch_items(thread_id, cursor);
                });
            }
        }
    }

    fn fetch_items(&mut self, thread_id: ThreadId, cursor: String) {
        let params = ThreadItemsListParams {
            thread_id,
            turn_id: None,
            cursor: Some(ItemsCursor::Opaque(cursor.clone())),
            limit: Some(PAGE),
            sort_direction: Some(SortDirection::Desc),
        };
        self.request(params, move |app, answer| {
            // The timeline may have been read afresh meanwhile.
            let open = app.conversations.get_mut(&thread_id).filter(|open| open.older.items == Some(cursor));
            let Some(open) = open else { return };
            open.older.is_loading = false;
            match answer {
                Ok(page) => {
                    for entry in page.data.iter().rev().filter(|_| open.timeline.len() < PAGE as usize) {
                        if let ItemBody::UserMessage { content, .. } = &entry.item.body
                            && let [UserInput::Text { text, .. }] = content.as_slice()
                        {
                            app.history.add(text);
                        }
                    }
                    open.take_older_items(page);
                }
                Err(ClientError::HostGone) => {}
                Err(cause) => {
                    open.older.items = None;
                    app.complain(format!("Cannot read the thread's history: {cause}"));
                }
            }
        });
    }

    pub fn hear(&mut self, event: Event) {
        match event {
            Event::Notification(notification) => match *notification {
                Notification::BoardChanged(changes) => self.board.hear(changes),
                other => self.notified(other),
            },
            Event::Request(id, request) => self.asked(id, request.map(|request| *request)),
            Event::Other(message) => self.link.answered(message).into_iter().for_each(|deed| deed(self)),
        }
    }

    fn asked(&mut self, id: RequestId, request: Option<ServerRequest>) {
        if let Some(known) = self.asks.iter_mut().find(|ask| Some(&ask.request) == request.as_ref()) {
            known.id = Some(id);
            return;
        }
        let cwd_of = |thread| Some(self.conversations.get(&thread)?.facts.as_ref()?.thread.cwd.clone());
        match request.and_then(|request| Ask::new(id.clone(), request, cwd_of, &self.calls)) {
            Some(ask) => {
                self.asks.push(ask);
                self.wish = Some(Wish::Ring);
            }
            None => self
                .link
                .send(rpc::error_line(Some(&id), &rpc::Error::invalid("the terminal client cannot answer this"))),
        }
    }

    fn notified(&mut self, notification: Notification) {
        match &notification {
            Notification::ServerRequestResolved(it) => self.asks.retain(|ask| ask.id.as_ref() != Some(&it.request_id)),
            Notification::TurnCompleted(it) => self.asks.retain(|ask| ask.id.is_some() || ask.thread != it.thread_id),
            Notification::AccountUpdated(_) => self.setup_problem = None,
            other => self.calls.note(other),
        }
        if let View::Comparison(judging) = &mut self.view {
            judging.hear(&notification);
        }
        let (id, seq) = subject(&notification).unzip();
        // Until its resume is answered, a sub-agent is heard only in part, through its parent.
        let open = id.and_then(|id| self.conversations.get_mut(&id)).filter(|open| open.following == Following::Yes);
        let (Some(id), Some(open)) = (id, open) else {
            if let Notification::Warning(_) | Notification::McpStartup(_) = notification {
                let lines = progress::lines(&notification, self.cwd());
                lines.into_iter().for_each(|line| self.shown_mut().note(line, WARNING));
            }
            return;
        };
        // Catching up may bring an archiving that has been undone since.
        let is_news = seq.flatten().is_none_or(|seq| open.facts.as_ref().and_then(|it| it.thread.seq) < Some(seq));
        match notification {
            Notification::ThreadReverted(_) => self.read_afresh(id),
            Notification::ThreadArchived(_) | Notification::ThreadDeleted(_) if is_news => {
                let fate = if matches!(notification, Notification::ThreadDeleted(_)) { "Deleted" } else { "Archived" };
                let news = format!("{fate}: {}", open.title());
                self.close(id);
                self.inform(news);
            }
            Notification::ComparisonUpdated(it) | Notification::ComparisonCompleted(it) => {
                self.take_comparison(it.comparison);
            }
            Notification::TurnCompleted(_) => {
                open.hear(notification);
                open.is_unread = self.current != Some(id);
                if open.timeline.len() > MAX_ENTRIES && open.timeline.is_following() && open.outbox.is_empty() {
                    self.read_afresh(id);
                }
            }
            other => open.hear(other),
        }
    }
}

fn turns_page() -> TurnsPageOptions {
    TurnsPageOptions { limit: Some(PAGE), sort_direction: None, items_view: Some(ItemsView::NotLoaded) }
}
