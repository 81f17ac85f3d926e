//! The list of threads. It is read again when the server has told of a change.

use std::collections::{BTreeMap, HashSet};

use rookery_client::threads::listing;
use rookery_protocol::{
    BoardChangedNotification, BoardWatchParams, Thread, ThreadId, ThreadListParams, ThreadSortKey, ThreadStatus,
};

use crate::{app::App, editor::Editor};

const PAGE: u32 = 100;
const MAX_LISTED: u32 = 1000;

#[derive(Default)]
pub struct Board {
    pub search: Editor,
    /// Absent until the first answer.
    pub listed: Option<Vec<Thread>>,
    /// Threads that wait for a person, though they may be too old to be listed.
    waiting: BTreeMap<ThreadId, Thread>,
    /// A thread has changed since the list was asked for.
    pub is_stale: bool,
    pub has_more: bool,
    further_pages: u32,
    /// It stays on its thread while the order changes.
    pub selected: Option<ThreadId>,
    pub top: usize,
    is_loading: bool,
}

/// In the order of the list.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Standing {
    Waiting,
    Working,
    Unread,
    Resting,
}

impl App {
    /// The rows of the list.
    pub fn standings(&self) -> Vec<(Standing, &Thread)> {
        let (board, waiting) = (&self.board, self.waiting());
        let listed = board.listed.as_deref().unwrap_or_default();
        let is_wanted = |thread: &&Thread| board.search.is_empty() && listed.iter().all(|it| it.id != thread.id);
        let standing = |thread: &Thread| match (&thread.status, self.conversations.get(&thread.id)) {
            _ if waiting.contains(&thread.id) => Standing::Waiting,
            (ThreadStatus::Active { .. }, _) => Standing::Working,
            (_, Some(open)) if open.is_comparing() => Standing::Working,
            (_, Some(open)) if open.is_unread => Standing::Unread,
            _ => Standing::Resting,
        };
        let threads = listed.iter().chain(board.waiting.values().filter(is_wanted));
        let mut rows: Vec<_> = threads.map(|thread| (standing(thread), thread)).collect();
        rows.sort_by_key(|(standing, _)| *standing);
        rows
    }

    /// The threads that wait for a person. Of those that it follows, this client hears sooner than the board.
    pub fn waiting(&self) -> HashSet<ThreadId> {
        let is_heard = |id: &ThreadId| self.conversations.iter().any(|(open, it)| open == id || it.ward(*id).is_some());
        let asking = self.asks.iter().filter(|ask| ask.id.is_some()).map(|ask| ask.thread);
        self.board.waiting.keys().copied().filter(|id| !is_heard(id)).chain(asking).collect()
    }

    pub fn selected_row(&self) -> usize {
        self.standings().iter().position(|(_, thread)| Some(thread.id) == self.board.selected).unwrap_or(0)
    }

    pub fn move_selection(&mut self, by: isize) {
        let rows = self.standings();
        let last = rows.len().saturating_sub(1);
        let at = self.selected_row().saturating_add_signed(by).min(last);
        self.board.selected = rows.get(at).map(|(_, thread)| thread.id);
        if at == last && self.board.has_more && !self.board.is_loading {
            self.board.further_pages += 1;
            self.read_list();
        }
    }

    pub fn read_list(&mut self) {
        if !self.link.is_up() || std::mem::replace(&mut self.board.is_loading, true) {
            return;
        }
        self.board.is_stale = false;
        let search = self.board.search.text();
        let params = ThreadListParams {
            limit: Some(MAX_LISTED.min(PAGE * (self.board.further_pages + 1))),
            sort_key: Some(ThreadSortKey::UpdatedAt),
            search_term: Some(search.clone()).filter(|term| !term.is_empty()),
            ..listing(false)
        };
        self.request(params, move |app, answer| {
            app.board.is_loading = false;
            match answer {
                Ok(_) if app.board.search.text() != search => app.read_list(),
                Ok(page) => (app.board.has_more, app.board.listed) = (page.next_cursor.is_some(), Some(page.data)),
                Err(cause) => app.complain(cause),
            }
        });
    }

    /// The server begins with the loaded threads, and no other can wait.
    pub fn watch_board(&mut self) {
        self.board.waiting.clear();
        self.board.is_stale = true;
        self.attempt(BoardWatchParams {}, |_, _| {});
    }
}

impl Board {
    pub fn hear(&mut self, BoardChangedNotification { entries, removed }: BoardChangedNotification) {
        self.is_stale = true;
        for thread in removed.iter().chain(entries.iter().map(|entry| &entry.thread.id)) {
            self.waiting.remove(thread);
        }
        let waiting = entries.into_iter().filter(|entry| entry.pending_requests > 0);
        self.waiting.extend(waiting.map(|entry| (entry.thread.id, entry.thread)));
    }
}

#[cfg(test)]
mod tests {
    use rookery_client::{Event, dial::Place};
    use rookery_protocol::Notification;
    use serde_json::{Value, json};

    use crate::app::{App, View};

    /// The methods that it calls in a minute. Lists are answered.
    fn calls(app: &mut App) -> Vec<Value> {
        let mut methods = Vec::new();
        for _ in 0..600 {
            app.tick();
            while let Some(line) = app.link.unsent() {
                let request: Value = serde_json::from_slice(line).unwrap();
                app.link.sent();
                if request["method"] == "thread/list" {
                    app.hear(Event::Other(json!({"id": request["id"], "result": {"data": []}})));
                }
                methods.push(request["method"].clone());
            }
        }
        methods
    }

    #[test]
    fn the_list_is_read_only_when_it_is_shown_and_has_changed() {
        let mut app = App::new(<_>::default(), Place::Local { cwd: "/".into() });
        let change = || Event::Notification(Box::new(Notification::BoardChanged(<_>::default())));
        app.connected();
        app.hear(change());
        assert_eq!(calls(&mut app), ["board/watch", "account/read"]);
        app.view = View::Board;
        assert_eq!(calls(&mut app), ["thread/list"]);
        assert!(calls(&mut app).is_empty());
        app.hear(change());
        app.hear(change());
        assert_eq!(calls(&mut app), ["thread/list"]);
    }
}
