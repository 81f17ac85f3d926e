//! A thread's entries, and which of them are on the screen. Only those are ever laid out.

use std::collections::{HashMap, VecDeque};

use ratatui::{style::Style, text::Line};
use rookery_protocol::{Comparison, ComparisonId, ItemBody, ItemId, ThreadItem, Turn, TurnId, TurnPlanStep};

use crate::show::{self, Context, Rows};

/// Of a running command's output. The whole of what the server keeps comes as it completes.
const LIVE_OUTPUT_BYTES: usize = 256 << 10;
/// Older history is fetched once the screen is this near to the first entry.
const LOOKAHEAD: usize = 40;

pub enum Content {
    Item(ItemBody),
    /// An item in flight, with its text so far.
    Live(ItemBody, String),
    Ending(Turn),
    Plan(Vec<TurnPlanStep>),
    Comparison(Comparison),
    Note(String, Style),
    /// It was in flight when the connection was lost, and has not started again.
    Dropped,
}

/// What makes hearing of an entry twice harmless.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Key {
    Item(ItemId),
    Ending(TurnId),
    Plan(TurnId),
    Comparison(ComparisonId),
}

struct Entry {
    content: Content,
    /// With the width and the expansion that they are for.
    rows: Option<((usize, bool), Vec<Line<'static>>)>,
}

/// An entry's index, and one of its rows.
type Position = (usize, usize);

#[derive(Default)]
pub struct Timeline {
    entries: VecDeque<Entry>,
    /// Indices less `prepended`, so that older history moves none.
    places: HashMap<Key, isize>,
    prepended: isize,
    /// The top of the screen, unless it follows the end.
    anchor: Option<Position>,
    /// Rows to scroll by, once the width is known.
    motion: isize,
    pub is_near_start: bool,
}

impl Timeline {
    pub fn len(&self) -> usize {
        self.entries.len()
    }

    pub fn is_following(&self) -> bool {
        self.anchor.is_none()
    }

    pub fn has(&self, key: Key) -> bool {
        self.places.contains_key(&key)
    }

    pub fn push(&mut self, content: Content) {
        self.entries.push_back(Entry { content, rows: None });
    }

    /// Replaces the entry with this key, or adds it at the end.
    pub fn put(&mut self, key: Key, content: Content) {
        if let Some(known) = self.edit(key) {
            *known = content;
        } else {
            self.places.insert(key, self.entries.len() as isize - self.prepended);
            self.push(content);
        }
    }

    /// What was heard live is newer than a page of history, so it stays.
    pub fn prepend(&mut self, key: Key, content: Content) {
        if !self.has(key) {
            self.prepended += 1;
            self.places.insert(key, -self.prepended);
            self.entries.push_front(Entry { content, rows: None });
            self.anchor.iter_mut().for_each(|(entry, _)| *entry += 1);
        }
    }

    pub fn start(&mut self, item: ThreadItem) {
        self.put(Key::Item(item.id), Content::Live(item.body, String::new()));
    }

    pub fn extend(&mut self, item: ItemId, more: &str) {
        if let Some(Content::Live(body, text)) = self.edit(Key::Item(item)) {
            text.push_str(more);
            if text.len() > 2 * LIVE_OUTPUT_BYTES && !matches!(body, ItemBody::AgentMessage(_) | ItemBody::Plan { .. })
            {
                text.drain(..text.ceil_char_boundary(text.len() - LIVE_OUTPUT_BYTES));
            }
        }
    }

    pub fn drop_unfinished(&mut self) {
        let unfinished = self.entries.iter_mut().filter(|entry| matches!(entry.content, Content::Live(..)));
        unfinished.for_each(|entry| *entry = Entry { content: Content::Dropped, rows: None });
    }

    fn edit(&mut self, key: Key) -> Option<&mut Content> {
        let entry = self.entries.get_mut(usize::try_from(self.places.get(&key)? + self.prepended).ok()?)?;
        entry.rows = None;
        Some(&mut entry.content)
    }

    pub fn scroll(&mut self, by: isize) {
        self.motion = self.motion.saturating_add(by);
    }

    pub fn go_to_start(&mut self) {
        (self.anchor, self.motion) = (Some((0, 0)), 0);
    }

    pub fn follow(&mut self) {
        (self.anchor, self.motion) = (None, 0);
    }

    pub fn view(&mut self, width: usize, height: usize, context: Context) -> Vec<Line<'static>> {
        let mut pager = Pager { entries: &mut self.entries, width, context };
        let last_screen = pager.back((pager.entries.len(), 0), height);
        let (from, motion) = (self.anchor.unwrap_or(last_screen).min(last_screen), std::mem::take(&mut self.motion));
        let top =
            if motion < 0 { pager.back(from, motion.unsigned_abs()) } else { pager.on(from, motion.unsigned_abs()) };
        self.anchor = (top < last_screen).then_some(top);
        let (first, skipped) = self.anchor.unwrap_or(last_screen);
        self.is_near_start = first < LOOKAHEAD;
        let mut lines = Vec::new();
        for entry in first..pager.entries.len() {
            let rows = pager.rows(entry).iter().skip(if entry == first { skipped } else { 0 });
            lines.extend(rows.take(height - lines.len()).cloned());
            if lines.len() == height {
                break;
            }
        }
        lines
    }
}

struct Pager<'a> {
    entries: &'a mut VecDeque<Entry>,
    width: usize,
    context: Context<'a>,
}

impl Pager<'_> {
    fn rows(&mut self, index: usize) -> &[Line<'static>] {
        let (Entry { content, rows }, shape) = (&mut self.entries[index], (self.width, self.context.is_expanded));
        rows.take_if(|(made_for, _)| *made_for != shape);
        let lay_out = || {
            let mut rows = Rows::new(self.width);
            show::entry(&mut rows, content, self.context);
            if !rows.lines.is_empty() {
                rows.blank();
            }
            (shape, rows.lines)
        };
        &rows.get_or_insert_with(lay_out).1
    }

    fn back(&mut self, (mut entry, mut row): Position, mut by: usize) -> Position {
        while by > row && entry > 0 {
            by -= row;
            entry -= 1;
            row = self.rows(entry).len();
        }
        (entry, row.saturating_sub(by))
    }

    fn on(&mut self, (mut entry, mut row): Position, by: usize) -> Position {
        if entry < self.entries.len() {
            // The entry may have shrunk.
            row = row.min(self.rows(entry).len().saturating_sub(1)) + by;
        }
        while entry < self.entries.len() && row >= self.rows(entry).len() {
            row -= self.rows(entry).len();
            entry += 1;
        }
        (entry, row)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn note(number: i32) -> Content {
        Content::Note(number.to_string(), Style::new())
    }

    fn shown(timeline: &mut Timeline) -> String {
        let lines = timeline.view(20, 4, Context { cwd: "/".as_ref(), is_expanded: false });
        lines.iter().map(Line::to_string).collect()
    }

    #[test]
    fn only_what_is_on_the_screen_is_laid_out() {
        let mut timeline = Timeline::default();
        (0..5000).for_each(|number| timeline.push(note(number)));
        assert_eq!(shown(&mut timeline), "• 4998• 4999");
        assert_eq!(timeline.entries.iter().filter(|entry| entry.rows.is_some()).count(), 2);
    }

    #[test]
    fn a_scrolled_screen_stays_put_while_both_ends_grow() {
        let mut timeline = Timeline::default();
        (0..10).for_each(|number| timeline.push(note(number)));
        timeline.scroll(-6);
        assert_eq!(shown(&mut timeline), "• 5• 6");
        timeline.push(note(10));
        timeline.prepend(Key::Item(ItemId::generate()), note(-1));
        assert_eq!(shown(&mut timeline), "• 5• 6");
        timeline.scroll(-100);
        assert_eq!(shown(&mut timeline), "• -1• 0");
        timeline.scroll(100);
        assert_eq!(shown(&mut timeline), "• 9• 10");
        assert!(timeline.is_following());
    }
}
