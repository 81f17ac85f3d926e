//! What keys do.

use crossterm::event::{Event, KeyCode, KeyEvent, KeyModifiers, MouseEventKind};

use super::{App, View, Wish, completions};
use crate::{editor::History, show::Block};

const WHEEL_ROWS: isize = 3;

pub const KEYS: [Block; 14] = [
    Block::Term("enter", "Send. While the agent works, this steers it"),
    Block::Term("ctrl-j, alt-enter", "A new line, and so is shift-enter where the terminal tells them apart"),
    Block::Term("↑ ↓", "Earlier messages"),
    Block::Term("esc", "Interrupt the turn, or go back"),
    Block::Term("tab", "Complete a command, or move between a question and your message"),
    Block::Term("pgup, pgdn, wheel", "Scroll. To select text, hold shift"),
    Block::Term("ctrl-home, ctrl-end", "The start of what is loaded, and the end"),
    Block::Term("ctrl-o", "Expand or fold output, patches and reasoning"),
    Block::Term("ctrl-t", "The list of threads"),
    Block::Term("ctrl-g", "Go to a thread that waits for you"),
    Block::Term("ctrl-n", "A new thread"),
    Block::Term("ctrl-p", "The thread's comparison"),
    Block::Term("ctrl-c", "Clear the message, or else interrupt, or else quit"),
    Block::Term("ctrl-d, ctrl-z, ctrl-l", "Quit, suspend, repaint"),
];

impl App {
    pub fn handle(&mut self, event: Event) {
        match event {
            Event::Key(key) => {
                self.notice = None;
                if !self.press_anywhere(key) {
                    self.press(key);
                }
            }
            Event::Paste(text) => self.paste(&text),
            Event::Mouse(mouse) if mouse.kind == MouseEventKind::ScrollUp => self.scroll(-WHEEL_ROWS),
            Event::Mouse(_) => self.scroll(WHEEL_ROWS),
            _ => {}
        }
        self.pass_on_stray_text();
    }

    /// Returns whether the key is one that means the same in every view.
    fn press_anywhere(&mut self, key: KeyEvent) -> bool {
        let is_control = key.modifiers == KeyModifiers::CONTROL;
        match key.code {
            KeyCode::PageUp => self.scroll(-self.page),
            KeyCode::PageDown => self.scroll(self.page),
            _ if !is_control => return false,
            KeyCode::Char('z') => self.wish = Some(Wish::Suspend),
            KeyCode::Char('l') => self.wish = Some(Wish::Repaint),
            KeyCode::Char('c') => self.cancel(),
            _ if self.dialog.is_some() => return false,
            KeyCode::Char('d') if self.shown().draft.is_empty() => self.quit(),
            KeyCode::Char('o') => self.is_expanded ^= true,
            KeyCode::Char('t') if matches!(self.view, View::Board) => self.view = View::Thread,
            KeyCode::Char('t') => self.show_board(),
            KeyCode::Char('g') => self.go_to_waiting(),
            KeyCode::Char('n') => self.show(None),
            KeyCode::Char('p') => self.show_comparison(),
            KeyCode::Home => self.shown_mut().timeline.go_to_start(),
            KeyCode::End => self.shown_mut().timeline.follow(),
            _ => return false,
        }
        true
    }

    fn press(&mut self, key: KeyEvent) {
        if key.code == KeyCode::Esc {
            if !self.go_back() {
                self.interrupt();
            }
        } else if let Some((dialog, _)) = &mut self.dialog {
            if let Some(answers) = dialog.press(key)
                && let Some((_, finish)) = self.dialog.take()
            {
                finish(self, answers);
            }
        } else if key.code == KeyCode::Tab && self.shown_ask().is_some() {
            self.chosen_focus = Some(self.focused_ask().is_none());
        } else if let Some(index) = self.focused_ask() {
            self.asks[index].dialog.press(key).into_iter().for_each(|answers| self.answer(index, answers));
        } else {
            match &mut self.view {
                View::Thread => self.press_in_composer(key),
                View::Board => self.press_in_board(key),
                View::Comparison(_) => self.press_in_comparison(key),
                View::Reader(_, document) => match key.code {
                    KeyCode::Up | KeyCode::Char('k') => document.scroll(-1),
                    KeyCode::Down | KeyCode::Char('j') => document.scroll(1),
                    KeyCode::Char(' ') => document.scroll(self.page),
                    KeyCode::Home => document.scroll(isize::MIN),
                    KeyCode::End => document.scroll(isize::MAX),
                    KeyCode::Char('q') => self.view = View::Thread,
                    _ => {}
                },
            }
        }
    }

    fn press_in_composer(&mut self, key: KeyEvent) {
        let open = self.current.and_then(|id| self.conversations.get_mut(&id)).unwrap_or(&mut self.blank);
        match key.code {
            KeyCode::Enter if key.modifiers.is_empty() => {
                let text = open.draft.take();
                self.chosen_focus = None;
                if !text.trim().is_empty() {
                    self.history.add(&text);
                    self.submit(text);
                } else if open.is_parked() || open.is_comparing() && !open.is_driven {
                    self.continue_work();
                } else {
                    open.timeline.follow();
                }
            }
            KeyCode::Tab => {
                if let Some(command) = completions(&open.draft.text()).first() {
                    open.draft.take();
                    open.draft.give_back(&format!("{} ", command.name()));
                }
            }
            _ => open.draft.press(key, &self.history),
        }
    }

    fn press_in_board(&mut self, key: KeyEvent) {
        match key.code {
            KeyCode::Up => self.move_selection(-1),
            KeyCode::Down => self.move_selection(1),
            KeyCode::Enter => {
                let selected = self.standings().get(self.selected_row()).map(|(_, thread)| thread.id);
                selected.into_iter().for_each(|id| self.open(id));
            }
            _ => {
                self.board.search.press(key, &History::default());
                self.board.selected = None;
                self.read_list();
            }
        }
    }

    fn paste(&mut self, text: &str) {
        let editor = match (self.focused_ask(), &mut self.dialog, &self.view) {
            (_, Some((dialog, _)), _) => &mut dialog.typed,
            (Some(index), ..) => &mut self.asks[index].dialog.typed,
            (.., View::Board) => &mut self.board.search,
            (.., View::Thread) => &mut self.shown_mut().draft,
            _ => return,
        };
        editor.paste(text).unwrap_or_else(|problem| self.complain(problem));
    }

    /// What is typed at a question and is no answer was meant as a message.
    fn pass_on_stray_text(&mut self) {
        if let Some((dialog, _)) = &mut self.dialog {
            dialog.stray_text();
        } else if let Some(text) = self.focused_ask().and_then(|index| self.asks[index].dialog.stray_text())
            && matches!(self.view, View::Thread)
        {
            self.shown_mut().draft.give_back(&text);
            self.chosen_focus = None;
        }
    }

    fn scroll(&mut self, by: isize) {
        let ask = self.focused_ask().map(|index| &mut self.asks[index].dialog);
        let dialog = self.dialog.as_mut().map(|(dialog, _)| dialog).or(ask);
        if dialog.is_some_and(|dialog| dialog.details.scroll_within(by)) {
            return;
        }
        match &mut self.view {
            View::Thread => self.shown_mut().timeline.scroll(by),
            View::Board => self.move_selection(by),
            View::Comparison(judging) => judging.scroll(by),
            View::Reader(_, document) => document.scroll(by),
        }
    }

    /// Returns whether there was something to leave.
    fn go_back(&mut self) -> bool {
        self.dialog.take().is_some() || !matches!(std::mem::replace(&mut self.view, View::Thread), View::Thread)
    }

    fn cancel(&mut self) {
        if self.go_back() {
            return;
        }
        let draft = self.shown_mut().draft.take();
        if !draft.is_empty() {
            self.history.add(&draft);
        } else if self.link.is_up() && self.shown().is_active() {
            self.interrupt();
        } else {
            self.quit();
        }
    }

    pub(super) fn show_board(&mut self) {
        (self.view, self.board.selected, self.board.search) = (View::Board, None, <_>::default());
        self.read_list();
    }

    fn go_to_waiting(&mut self) {
        let mut waiting: Vec<_> = self.waiting().into_iter().collect();
        waiting.sort();
        match waiting.iter().find(|id| Some(**id) > self.current).or(waiting.first()) {
            Some(id) => self.open(*id),
            None => self.inform("No thread waits for you"),
        }
    }
}
