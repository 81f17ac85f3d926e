//! Text that scrolls, and is wrapped once for each width.

use std::path::PathBuf;

use ratatui::{style::Style, text::Line};
use rookery_protocol::FileUpdateChange;

use super::{FAINT, Rows, diff, entries};

/// Of one diff.
const MAX_LINES: usize = 50_000;

pub enum Block {
    Text(String, Style),
    /// What a command wrote.
    Output(String),
    Diff(String),
    /// With the folder that its path is shown from.
    Change(FileUpdateChange, PathBuf),
    /// A key or a command, and what it does.
    Term(&'static str, &'static str),
    Gap,
}

pub struct Document {
    blocks: Vec<Block>,
    rows: Rows,
    top: usize,
    /// How many rows the last view had, if that was not all.
    window: Option<usize>,
}

impl Document {
    pub fn new(blocks: Vec<Block>) -> Self {
        Self { blocks, rows: Rows::new(0usize), top: 0, window: None }
    }

    pub fn scroll(&mut self, by: isize) {
        self.top = self.top.saturating_add_signed(by).min(self.rows.lines.len());
    }

    /// Scrolls by no more than it shows, so that no row is skipped. Returns whether it has anything to scroll.
    pub fn scroll_within(&mut self, by: isize) -> bool {
        let most = self.window.map(|rows| rows.max(1) as isize);
        most.inspect(|most| self.scroll(by.clamp(-most, *most))).is_some()
    }

    pub fn height(&mut self, width: usize) -> usize {
        if self.rows.width != width {
            self.rows = Rows::new(width);
            self.blocks.iter().for_each(|block| block.show(&mut self.rows));
        }
        self.rows.lines.len()
    }

    /// If not all fits, the last row says so.
    pub fn view(&mut self, width: usize, height: usize) -> Vec<Line<'static>> {
        let total = self.height(width);
        self.window = (total > height).then(|| height.saturating_sub(1));
        let Some(room) = self.window else { return self.rows.lines.clone() };
        self.top = self.top.min(total - room);
        let (above, below) = (self.top, total - room - self.top);
        let note = if below > 0 { format!("↓ {below} more · pgdn") } else { format!("↑ {above} more · pgup") };
        let note = super::clip([super::span(note, super::WARNING)], width);
        self.rows.lines[above..above + room].iter().cloned().chain([note]).collect()
    }
}

impl Block {
    fn show(&self, rows: &mut Rows) {
        let mut left_out = 0;
        match self {
            Self::Text(text, style) => rows.text(text, *style),
            Self::Output(text) => entries::output(rows, text, MAX_LINES),
            Self::Diff(text) => left_out = diff::unified(rows, text, MAX_LINES),
            Self::Change(change, cwd) => left_out = diff::change(rows, change, cwd, MAX_LINES),
            Self::Term(term, meaning) => {
                rows.hang(super::span(format!("{term:<24}"), super::ACCENT), [super::span(meaning, super::PLAIN)]);
            }
            Self::Gap => rows.blank(),
        }
        if left_out > 0 {
            rows.text(&format!("… {left_out} more lines are not shown"), FAINT);
        }
    }
}
