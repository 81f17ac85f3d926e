//! The list of threads. A server tells only of the threads that a client follows, so the list is polled.

use std::collections::HashSet;

use rookery_client::threads::listing;
use rookery_protocol::{
    ServerStatusParams, Thread, ThreadId, ThreadListParams, ThreadReadParams, ThreadSortKey, ThreadStatus,
};

use crate::{app::App, editor::Editor};

const PAGE: u32 = 100;
const MAX_LISTED: u32 = 1000;

#[derive(Default)]
pub struct Board {
    pub search: Editor,
    /// Absent until the first answer.
    pub listed: Option<Vec<Thread>>,
    /// Threads that wait for a person, and are too old to be listed.
    unlisted: Vec<Thread>,
    waiting: HashSet<ThreadId>,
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
        let threads = listed.iter().chain(board.unlisted.iter().filter(is_wanted));
        let mut rows: Vec<_> = threads.map(|thread| (standing(thread), thread)).collect();
        rows.sort_by_key(|(standing, _)| *standing);
        rows
    }

    /// The threads that wait for a person. Of those that it follows, this client knows better than the last poll.
    pub fn waiting(&self) -> HashSet<ThreadId> {
        let is_heard = |id: &ThreadId| self.conversations.iter().any(|(open, it)| open == id || it.ward(*id).is_some());
        let asking = self.asks.iter().filter(|ask| ask.id.is_some()).map(|ask| ask.thread);
        self.board.waiting.iter().copied().filter(|id| !is_heard(id)).chain(asking).collect()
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
            self.poll_list();
        }
    }

    pub fn poll_list(&mut self) {
        if !self.link.is_up() || std::mem::replace(&mut self.board.is_loading, true) {
            return;
        }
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
                Ok(_) if app.board.search.text() != search => app.poll_list(),
                Ok(page) => (app.board.has_more, app.board.listed) = (page.next_cursor.is_some(), Some(page.data)),
                Err(cause) => app.complain(cause),
            }
        });
    }

    pub fn poll_waiting(&mut self) {
        self.request(ServerStatusParams {}, |app, answer| {
            let Ok(status) = answer else { return };
            let Board { waiting, unlisted, .. } = &mut app.board;
            let now = status.threads.iter().filter(|it| it.pending_approvals > 0).map(|it| it.thread_id).collect();
            let before = std::mem::replace(waiting, now);
            unlisted.retain(|thread| waiting.contains(&thread.id));
            for thread_id in &*waiting - &before {
                app.request(ThreadReadParams { thread_id, include_turns: None }, move |app, answer| {
                    app.board.unlisted.retain(|known| known.id != thread_id);
                    app.board.unlisted.extend(answer.map(|read| read.thread));
                });
            }
        });
    }
}
