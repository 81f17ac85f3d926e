//! All state of the client, and what changes it.

mod commands;
mod comparing;
mod following;
mod keys;
mod messages;

use std::{collections::HashMap, path::Path, time::Duration};

pub use commands::completions;
pub use comparing::Judging;
use ratatui::style::Style;
use rookery_client::{approval::OpenCalls, dial::Place};
use rookery_protocol::{ThreadId, ThreadOverrides};
use serde_json::Value;

use crate::{
    asks::Ask,
    board::Board,
    conversation::Conversation,
    dialog::{Choice, Dialog, Field},
    editor::History,
    link::Link,
    show::{BAD, Block, Document, PLAIN},
};

pub const TICK: Duration = Duration::from_millis(100);
/// However fast threads change, the list is read once in this many ticks at most.
const LIST_PACE: u64 = 10;

type WithThread = Box<dyn FnOnce(&mut App, ThreadId)>;
type Finish = Box<dyn FnOnce(&mut App, Vec<Value>)>;

pub struct App {
    pub link: Link,
    pub place: Place,
    /// The settings of new threads.
    pub overrides: ThreadOverrides,
    pub conversations: HashMap<ThreadId, Conversation>,
    /// Without one, `blank` is shown. It becomes a thread when it is first needed.
    pub current: Option<ThreadId>,
    blank: Conversation,
    awaiting_thread: Vec<WithThread>,
    pub view: View,
    pub board: Board,
    pub asks: Vec<Ask>,
    /// Whether keys go to the question or the composer, if the user has said so.
    chosen_focus: Option<bool>,
    /// One that the user has called up.
    pub dialog: Option<(Dialog, Finish)>,
    /// Those of sub-agents and variants too.
    calls: OpenCalls,
    history: History,
    /// It stays until the next key.
    pub notice: Option<(String, Style)>,
    /// Why there is no connection.
    pub outage: Option<String>,
    /// Why no model can be called.
    pub setup_problem: Option<String>,
    pub is_expanded: bool,
    /// The rows that a page key scrolls by.
    pub page: isize,
    pub ticks: u64,
    pub wish: Option<Wish>,
}

pub enum View {
    Thread,
    Board,
    Comparison(Judging),
    Reader(&'static str, Document),
}

/// What only the driver can do.
pub enum Wish {
    Quit,
    Suspend,
    Repaint,
    /// Sounds the bell, by which a terminal marks a tab that needs its user.
    Ring,
}

impl App {
    pub fn new(overrides: ThreadOverrides, place: Place) -> Self {
        Self {
            link: Link::default(),
            place,
            overrides,
            conversations: HashMap::new(),
            current: None,
            blank: Conversation::default(),
            awaiting_thread: Vec::new(),
            view: View::Thread,
            board: Board::default(),
            asks: Vec::new(),
            chosen_focus: None,
            dialog: None,
            calls: OpenCalls::default(),
            history: History::default(),
            notice: None,
            outage: None,
            setup_problem: None,
            is_expanded: false,
            page: 10,
            ticks: 0,
            wish: None,
        }
    }

    pub fn shown(&self) -> &Conversation {
        self.current.and_then(|id| self.conversations.get(&id)).unwrap_or(&self.blank)
    }

    pub fn shown_mut(&mut self) -> &mut Conversation {
        self.current.and_then(|id| self.conversations.get_mut(&id)).unwrap_or(&mut self.blank)
    }

    /// A thread that has been closed meanwhile leaves its affairs to the blank one.
    fn conversation(&mut self, id: ThreadId) -> &mut Conversation {
        self.conversations.get_mut(&id).unwrap_or(&mut self.blank)
    }

    pub fn cwd(&self) -> &Path {
        self.shown().facts.as_ref().map_or(Path::new(""), |facts| &facts.thread.cwd)
    }

    /// The index of the oldest question that belongs on this screen. One that no open thread answers for is on all.
    pub fn shown_ask(&self) -> Option<usize> {
        let answers_for = |id: &ThreadId, open: &Conversation, asker| *id == asker || open.ward(asker).is_some();
        let belongs = |asker: ThreadId| {
            let mut owners = self.conversations.iter().filter(|(id, open)| answers_for(id, open, asker)).peekable();
            owners.peek().is_none() || owners.any(|(id, _)| Some(*id) == self.current)
        };
        let is_shown = self.dialog.is_none() && matches!(self.view, View::Thread | View::Comparison(_));
        self.asks.iter().position(|ask| is_shown && ask.id.is_some() && belongs(ask.thread))
    }

    /// A question never takes the keys from a message that is being written.
    pub fn focused_ask(&self) -> Option<usize> {
        let is_free = self.shown().draft.is_empty() || matches!(self.view, View::Comparison(_));
        self.shown_ask().filter(|_| self.chosen_focus.unwrap_or(is_free))
    }

    /// Returns whether the screen has changed.
    pub fn tick(&mut self) -> bool {
        let is_listing = matches!(self.view, View::Board);
        self.ticks += 1;
        if is_listing && self.board.is_stale && self.ticks.is_multiple_of(LIST_PACE) {
            self.read_list();
        }
        is_listing || self.outage.is_some() || self.shown().is_busy()
    }

    pub fn complain(&mut self, problem: impl ToString) {
        self.notice = Some((problem.to_string(), BAD));
    }

    fn inform(&mut self, news: impl ToString) {
        self.notice = Some((news.to_string(), PLAIN));
    }

    fn confirm(&mut self, title: &str, details: Vec<Block>, yes: &str, then: impl FnOnce(&mut Self) + 'static) {
        let field = Field::new("", [Choice::new(yes, true), Choice::new("No", false)]);
        let finish = |app: &mut Self, answers: Vec<Value>| {
            if answers == [true] {
                then(app);
            }
        };
        self.dialog = Some((Dialog::new(title, details, field, Vec::new()), Box::new(finish)));
    }

    fn quit(&mut self) {
        let quit = |app: &mut Self| app.wish = Some(Wish::Quit);
        let all: Vec<_> = self.conversations.values().chain([&self.blank]).collect();
        let risk = if all.iter().any(|it| !it.draft.is_empty() || it.outbox.iter().any(|it| !it.is_accepted)) {
            "A message has not been sent."
        } else if matches!(self.place, Place::Local { .. }) && all.iter().any(|it| it.is_driven && it.is_busy()) {
            "Agents are at work. Unless another client follows them, they are parked until you come back."
        } else {
            return quit(self);
        };
        self.confirm("Quit?", vec![Block::Text(risk.into(), PLAIN)], "Quit", quit);
    }

    /// What is left on the terminal afterwards.
    pub fn farewell(&self) -> Option<String> {
        let remote = match &self.place {
            Place::Local { .. } => String::new(),
            Place::Remote { url } => format!(" --remote {}", shlex::try_quote(url).unwrap_or_default()),
        };
        self.current.map(|id| format!("To come back to this thread:\n  rookery tui{remote} --resume {id}"))
    }
}
