//! What is known of one thread, kept up by its notifications.

use std::collections::{HashMap, HashSet};

use ratatui::style::Style;
use rookery_client::{progress, threads::full_title};
use rookery_protocol::{
    Comparison, ComparisonStatus, ItemBody, ItemsPage, ModeKind, Notification, SandboxPolicy, Thread, ThreadId,
    ThreadOpenResponse, ThreadStatus, ThreadTokenUsage, Turn, TurnId, TurnPlanStep, TurnStatus, TurnsPage, UserInput,
};

use crate::{
    editor::Editor,
    show::WARNING,
    timeline::{Content, Key, Timeline},
};

#[derive(Default)]
pub struct Conversation {
    /// Absent until the thread has been opened.
    pub facts: Option<Facts>,
    pub timeline: Timeline,
    pub draft: Editor,
    /// Messages that were sent, and are not yet in the timeline.
    pub outbox: Vec<Outgoing>,
    /// The unfinished turn, and when it started.
    pub turn: Option<(TurnId, Option<u64>)>,
    /// Interrupting it stops the sub-agents that have outlasted it.
    pub last_turn: Option<TurnId>,
    pub plan: Vec<TurnPlanStep>,
    pub diff: Option<String>,
    pub usage: Option<ThreadTokenUsage>,
    /// The newest.
    pub comparison: Option<Comparison>,
    pub sub_agents: HashSet<ThreadId>,
    pub older: Older,
    /// The last durable notification that was taken in.
    pub cursor: Option<u64>,
    pub following: Following,
    /// This client set its work going, so it continues it after a crash.
    pub is_driven: bool,
    /// It finished a turn while it was not on the screen.
    pub is_unread: bool,
    pub last_seen: u64,
}

pub struct Facts {
    pub thread: Thread,
    pub sandbox: SandboxPolicy,
    pub is_planning: bool,
}

pub struct Outgoing {
    pub id: String,
    pub text: String,
    pub is_accepted: bool,
}

#[derive(Default, Clone, Copy, PartialEq)]
pub enum Following {
    #[default]
    No,
    Asked,
    Yes,
}

/// The history that is not loaded yet.
#[derive(Default)]
pub struct Older {
    pub items: Option<String>,
    pub turns: Option<String>,
    pub is_loading: bool,
    /// Turns that ended badly, until their last item is loaded.
    endings: HashMap<TurnId, Turn>,
}

impl Conversation {
    pub fn title(&self) -> &str {
        let title = self.facts.as_ref().map(|facts| full_title(&facts.thread));
        title.filter(|title| !title.is_empty()).unwrap_or("New thread")
    }

    pub fn is_active(&self) -> bool {
        self.facts.as_ref().is_some_and(|facts| matches!(facts.thread.status, ThreadStatus::Active { .. }))
    }

    pub fn is_parked(&self) -> bool {
        self.turn.is_some() && !self.is_active()
    }

    pub fn is_comparing(&self) -> bool {
        self.comparison.as_ref().is_some_and(|comparison| comparison.status == ComparisonStatus::Running)
    }

    pub fn is_busy(&self) -> bool {
        self.is_active() || self.is_comparing() || !self.outbox.is_empty()
    }

    /// What to call a thread that works for this one.
    pub fn ward(&self, thread: ThreadId) -> Option<&str> {
        let variant = self.comparison.iter().flat_map(|it| &it.variants).find(|variant| variant.thread_id == thread);
        variant.map(|variant| &*variant.label).or(self.sub_agents.contains(&thread).then_some("a sub-agent"))
    }

    pub fn note(&mut self, text: impl ToString, style: Style) {
        self.timeline.push(Content::Note(text.to_string(), style));
    }

    /// Without a cursor the timeline starts afresh, and with one the server goes on to send what was missed.
    pub fn opened(&mut self, opened: ThreadOpenResponse) {
        let ThreadOpenResponse { thread, sandbox, collaboration_mode, initial_turns_page, cursors, .. } = opened;
        if self.cursor.is_none() {
            (self.timeline, self.plan, self.diff) = <_>::default();
            self.outbox.retain(|message| !message.is_accepted);
            self.older = Older { items: cursors.items_backwards_cursor, ..<_>::default() };
            let last = initial_turns_page.iter().flat_map(|page| page.data.first());
            self.turn =
                last.filter(|turn| turn.status == TurnStatus::InProgress).map(|it| (it.id, it.started_at)).next();
            self.last_turn = initial_turns_page.as_ref().and_then(|page| Some(page.data.first()?.id));
            initial_turns_page.into_iter().for_each(|page| self.take_older_turns(page));
            self.cursor = thread.seq;
        }
        self.timeline.drop_unfinished();
        let is_planning = collaboration_mode.is_some_and(|mode| mode.mode == ModeKind::Plan);
        (self.facts, self.following) = (Some(Facts { thread, sandbox, is_planning }), Following::Yes);
    }

    pub fn take_older_turns(&mut self, page: TurnsPage) {
        self.older.turns = page.next_cursor;
        let bad = page.data.into_iter().filter(|it| matches!(it.status, TurnStatus::Failed | TurnStatus::Interrupted));
        self.older.endings.extend(bad.map(|turn| (turn.id, turn)));
    }

    /// The page has the newest first.
    pub fn take_older_items(&mut self, page: ItemsPage) {
        self.older.items = page.next_cursor;
        for entry in page.data {
            if let Some(turn) = self.older.endings.remove(&entry.turn_id) {
                self.timeline.prepend(Key::Ending(turn.id), Content::Ending(turn));
            }
            self.learn_from(&entry.item.body);
            self.timeline.prepend(Key::Item(entry.item.id), Content::Item(entry.item.body));
        }
    }

    pub fn take_comparison(&mut self, comparison: Comparison) {
        let key = Key::Comparison(comparison.id);
        let is_settled = matches!(comparison.status, ComparisonStatus::Promoted | ComparisonStatus::Discarded);
        if !is_settled || self.timeline.has(key) {
            self.timeline.put(key, Content::Comparison(comparison.clone()));
        }
        if self.comparison.as_ref().is_none_or(|known| known.id <= comparison.id) {
            self.comparison = Some(comparison);
        }
    }

    pub fn hear(&mut self, notification: Notification) {
        let Some(facts) = &mut self.facts else { return };
        self.cursor = self.cursor.max(subject(&notification).and_then(|(_, seq)| seq));
        match notification {
            Notification::ThreadStatusChanged(news) => facts.thread.status = news.status,
            Notification::ThreadNameUpdated(news) => facts.thread.name = news.thread_name,
            Notification::ThreadSettingsUpdated(news) => {
                let (settings, thread) = (news.thread_settings, &mut facts.thread);
                (thread.model, thread.reasoning_effort, thread.cwd) = (settings.model, settings.effort, settings.cwd);
                facts.sandbox = settings.sandbox_policy;
                facts.is_planning = settings.collaboration_mode.mode == ModeKind::Plan;
            }
            Notification::TokenUsageUpdated(news) => self.usage = Some(news.token_usage),
            Notification::TurnStarted(news) => self.turn = Some((news.turn.id, news.turn.started_at)),
            Notification::TurnCompleted(news) => {
                (self.turn, self.last_turn, self.plan) = (None, Some(news.turn.id), Vec::new());
                self.outbox.retain(|message| !message.is_accepted);
                if news.turn.status != TurnStatus::Completed {
                    self.timeline.put(Key::Ending(news.turn.id), Content::Ending(news.turn));
                }
            }
            Notification::TurnDiffUpdated(news) => self.diff = Some(news.diff),
            Notification::TurnPlanUpdated(news) => {
                self.plan.clone_from(&news.plan);
                self.timeline.put(Key::Plan(news.turn_id), Content::Plan(news.plan));
            }
            Notification::ItemStarted(news) => {
                self.learn_from(&news.item.body);
                self.timeline.start(news.item);
            }
            Notification::ItemCompleted(news) => {
                self.learn_from(&news.item.body);
                self.timeline.put(Key::Item(news.item.id), Content::Item(news.item.body));
            }
            Notification::AgentMessageDelta(news)
            | Notification::PlanDelta(news)
            | Notification::ReasoningSummaryDelta(news)
            | Notification::ReasoningTextDelta(news)
            | Notification::CommandOutputDelta(news) => self.timeline.extend(news.item_id, &news.delta),
            Notification::ReasoningSummaryPartAdded(news) => self.timeline.extend(news.item_id, "\n\n"),
            Notification::McpProgress(news) => self.timeline.extend(news.item_id, &(news.message + "\n")),
            other => progress::lines(&other, &facts.thread.cwd).into_iter().for_each(|line| self.note(line, WARNING)),
        }
    }

    fn learn_from(&mut self, item: &ItemBody) {
        match item {
            ItemBody::UserMessage { client_id, content } => {
                self.outbox.retain(|message| Some(&message.id) != client_id.as_ref());
                if let Some(facts) = self.facts.as_mut().filter(|facts| facts.thread.preview.is_empty())
                    && let Some(UserInput::Text { text, .. }) = content.first()
                {
                    facts.thread.preview = rookery_client::layout::fitted(text, 200);
                }
            }
            ItemBody::CollabAgentToolCall(call) => self.sub_agents.extend(&call.receiver_thread_ids),
            _ => {}
        }
    }
}

/// The thread that a notification is about, and its `seq`. One that is not listed is at worst sent again.
pub fn subject(notification: &Notification) -> Option<(ThreadId, Option<u64>)> {
    use Notification::*;
    Some(match notification {
        ThreadStatusChanged(it) => (it.thread_id, None),
        ThreadNameUpdated(it) => (it.thread_id, Some(it.seq)),
        ThreadSettingsUpdated(it) => (it.thread_id, Some(it.seq)),
        TokenUsageUpdated(it) => (it.thread_id, Some(it.seq)),
        TurnStarted(it) | TurnCompleted(it) => (it.thread_id, it.seq),
        TurnDiffUpdated(it) => (it.thread_id, None),
        TurnPlanUpdated(it) => (it.thread_id, Some(it.seq)),
        ItemCompleted(it) => (it.thread_id, Some(it.seq)),
        AgentMessageDelta(it)
        | PlanDelta(it)
        | ReasoningSummaryDelta(it)
        | ReasoningTextDelta(it)
        | CommandOutputDelta(it) => (it.thread_id, None),
        ReasoningSummaryPartAdded(it) => (it.thread_id, None),
        McpProgress(it) => (it.thread_id, None),
        ComparisonUpdated(it) | ComparisonCompleted(it) => (it.comparison.thread_id, None),
        ThreadReverted(it) | ThreadArchived(it) | ThreadDeleted(it) => (it.thread_id, it.seq),
        Error(it) => (it.thread_id, it.seq),
        other => (progress::thread(other)?, None),
    })
}
