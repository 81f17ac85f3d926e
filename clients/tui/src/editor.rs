//! Editing text, and recalling what was sent before.

use std::collections::VecDeque;

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use ratatui::{
    Frame,
    buffer::Buffer,
    layout::Rect,
    style::{Modifier, Style},
    widgets::Widget,
};
use ratatui_textarea::{CursorMove, Input, Key, TextArea, WrapMode};
use rookery_client::terminal::printable;

use crate::show::{FAINT, clip, span};

const MAX_ROWS: u16 = 10;
/// The text area counts rows in 16 bits.
const MAX_BYTES: usize = 512 << 10;
const MAX_LINES: usize = 20_000;
const MAX_HISTORY: usize = 200;

/// It holds only printable text.
pub struct Editor {
    area: TextArea<'static>,
    /// While history is shown: how far back, and the draft that it replaced.
    recalled: Option<(usize, String)>,
    /// The width that it was last measured for, and its rows.
    measured: Option<(u16, u16)>,
}

/// What was sent, the newest first.
#[derive(Default)]
pub struct History(VecDeque<String>);

impl History {
    pub fn add(&mut self, text: &str) {
        if text.len() > MAX_BYTES || text.lines().count() > MAX_LINES {
            return;
        }
        self.0.retain(|known| known != text);
        self.0.push_front(text.to_owned());
        self.0.truncate(MAX_HISTORY);
    }
}

impl Default for Editor {
    fn default() -> Self {
        Self { area: text_area(Vec::new()), recalled: None, measured: None }
    }
}

fn text_area(lines: Vec<String>) -> TextArea<'static> {
    let mut area = TextArea::new(lines);
    area.set_wrap_mode(WrapMode::WordOrGlyph);
    area.set_cursor_line_style(Style::new());
    area
}

impl Editor {
    pub fn text(&self) -> String {
        self.area.lines().join("\n")
    }

    pub fn is_empty(&self) -> bool {
        self.area.is_empty()
    }

    pub fn take(&mut self) -> String {
        std::mem::take(self).text()
    }

    pub fn mask(&mut self) {
        self.area.set_mask_char('•');
    }

    pub fn paste(&mut self, text: &str) -> Result<(), String> {
        let lines = self.area.lines();
        let bytes = lines.iter().map(String::len).sum::<usize>() + text.len();
        // Terminals paste a line's end as a carriage return.
        let text = text.replace("\r\n", "\n").replace('\r', "\n");
        if bytes > MAX_BYTES || lines.len() + text.lines().count() > MAX_LINES {
            return Err("That is too much to paste: save it in a file, and name the file".into());
        }
        self.insert(&text);
        Ok(())
    }

    fn insert(&mut self, text: &str) {
        self.area.insert_str(printable(text));
        self.measured = None;
    }

    /// Puts back text that could not be sent, after what has been typed since.
    pub fn give_back(&mut self, text: &str) {
        self.area.move_cursor(CursorMove::Bottom);
        self.area.move_cursor(CursorMove::End);
        self.insert(&format!("{}{text}", if self.is_empty() { "" } else { "\n" }));
    }

    /// Up and Down move through `history` where the cursor cannot move.
    pub fn press(&mut self, event: KeyEvent, history: &History) {
        let [ctrl, alt, shift] =
            [KeyModifiers::CONTROL, KeyModifiers::ALT, KeyModifiers::SHIFT].map(|it| event.modifiers.contains(it));
        self.measured = None;
        let key = match event.code {
            KeyCode::Enter => return self.area.insert_newline(),
            // Windows reports AltGr as both.
            KeyCode::Char(character) if ctrl == alt => return self.insert(character.encode_utf8(&mut [0; 4])),
            KeyCode::Char('j') if ctrl => return self.area.insert_newline(),
            KeyCode::Char('u') if ctrl => {
                self.area.delete_line_by_head();
                return;
            }
            KeyCode::Char('_' | '7' | '/') if ctrl => {
                self.area.undo();
                return;
            }
            KeyCode::Up | KeyCode::Down => return self.step(event.code == KeyCode::Up, history),
            KeyCode::Char(character) => Key::Char(character),
            KeyCode::Backspace => Key::Backspace,
            KeyCode::Delete => Key::Delete,
            KeyCode::Left => Key::Left,
            KeyCode::Right => Key::Right,
            KeyCode::Home => Key::Home,
            KeyCode::End => Key::End,
            _ => return,
        };
        self.area.input(Input { key, ctrl, alt, shift });
    }

    fn step(&mut self, is_up: bool, history: &History) {
        let before = self.area.cursor();
        self.area.move_cursor(if is_up { CursorMove::Up } else { CursorMove::Down });
        let depth = self.recalled.as_ref().map_or(0, |(depth, _)| *depth);
        let wanted = depth.checked_add_signed(if is_up { 1 } else { -1 }).filter(|depth| *depth <= history.0.len());
        if let Some(depth) = wanted.filter(|_| self.area.cursor() == before) {
            let draft = self.recalled.take().map_or_else(|| self.text(), |(_, draft)| draft);
            *self = Self::default();
            self.insert(depth.checked_sub(1).map_or(&draft, |at| &history.0[at]));
            self.recalled = (depth > 0).then_some((depth, draft));
        }
    }

    pub fn height(&mut self, width: u16) -> u16 {
        self.measured.take_if(|(measured_for, _)| *measured_for != width);
        let measure = || {
            let mut copy = text_area(self.area.lines().iter().take(MAX_ROWS.into()).cloned().collect());
            let row = Rect::new(0, 0, width.max(2), 1);
            copy.render(row, &mut Buffer::empty(row));
            copy.move_cursor(CursorMove::Bottom);
            copy.move_cursor(CursorMove::End);
            (width, (copy.screen_cursor().row + 1).min(MAX_ROWS.into()) as u16)
        };
        self.measured.get_or_insert_with(measure).1
    }

    pub fn draw(&mut self, frame: &mut Frame, place: Rect, hint: &str, has_focus: bool) {
        if place.width < 2 || place.height == 0 {
            return;
        }
        let buffer = frame.buffer_mut();
        if self.height(place.width) < MAX_ROWS && self.height(place.width) <= place.height {
            // It stays scrolled after its text has shrunk to fit.
            self.area.render(place, &mut Buffer::empty(place));
            self.area.scroll((-i16::MAX, 0));
        }
        self.area.render(place, buffer);
        // The text area paints a cursor. The terminal's own takes its place, which input methods follow.
        let cursor = place.positions().find(|at| buffer[*at].modifier.contains(Modifier::REVERSED));
        cursor.into_iter().for_each(|at| buffer[at].modifier.remove(Modifier::REVERSED));
        if self.is_empty() {
            clip([span(hint, FAINT)], place.width.into()).render(place, buffer);
        }
        cursor.filter(|_| has_focus).into_iter().for_each(|at| frame.set_cursor_position(at));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn history_gives_the_draft_back() {
        let (mut editor, mut history) = (Editor::default(), History::default());
        ["old", "two\nlines"].into_iter().for_each(|text| history.add(text));
        editor.paste("draft").unwrap();
        let (up, down) = (KeyCode::Up, KeyCode::Down);
        let seen = [up, up, up, up, down, down, down].map(|code| {
            editor.press(code.into(), &history);
            editor.text()
        });
        assert_eq!(seen, ["two\nlines", "two\nlines", "old", "old", "two\nlines", "draft", "draft"]);
    }

    #[test]
    fn a_paste_keeps_its_lines_and_loses_its_escape_codes() {
        let mut editor = Editor::default();
        editor.paste("a\rb\r\n\tc\x1b[2J").unwrap();
        assert!(editor.paste(&"x".repeat(MAX_BYTES)).is_err());
        assert_eq!(editor.text(), "a\nb\n\tc\\u{1b}[2J");
    }
}
