//! Fitting untrusted text into columns.

use ratatui::{
    style::Style,
    text::{Line, Span},
};
use rookery_client::{layout::one_line, terminal::printable};
use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthStr;

use super::FAINT;

const TAB: &str = "    ";

pub fn span(text: impl ToString, style: Style) -> Span<'static> {
    Span::styled(text.to_string(), style)
}

/// Lines that are at most `width` columns wide.
pub struct Rows {
    pub width: usize,
    pub lines: Vec<Line<'static>>,
}

impl Rows {
    pub fn new(width: impl Into<usize>) -> Self {
        Self { width: width.into(), lines: Vec::new() }
    }

    pub fn blank(&mut self) {
        self.lines.push(Line::default());
    }

    pub fn text(&mut self, text: &str, style: Style) {
        self.hang(Span::default(), [span(text, style)]);
    }

    /// Wraps text behind `lead`, and indents its further rows as far.
    pub fn hang(&mut self, lead: Span<'static>, spans: impl IntoIterator<Item = Span<'static>>) {
        let indent = Span::raw(" ".repeat(lead.width()));
        self.wrap(lead, indent, spans);
    }

    /// Wraps at spaces, or else anywhere. The leads are the caller's own text.
    pub fn wrap(&mut self, first: Span<'static>, rest: Span<'static>, spans: impl IntoIterator<Item = Span<'static>>) {
        let room = self.width.saturating_sub(first.width()).max(2);
        let safe = |span: Span| (printable(&span.content).replace('\t', TAB), span.style);
        let texts: Vec<_> = spans.into_iter().map(safe).collect();
        let (mut lead, mut row, mut used) = (first, Vec::<(&str, Style)>::new(), 0);
        let mut emit = |cells: &[(&str, Style)]| {
            let runs = cells.chunk_by(|a, b| a.1 == b.1);
            let runs = runs.map(|run| Span::styled(run.iter().map(|cell| cell.0).collect::<String>(), run[0].1));
            self.lines.push([std::mem::replace(&mut lead, rest.clone())].into_iter().chain(runs).collect());
        };
        for (cell, style) in texts.iter().flat_map(|(text, style)| text.graphemes(true).map(|cell| (cell, *style))) {
            let width = cell.width();
            if cell == "\n" || (cell == " " && used >= room) {
                emit(&std::mem::take(&mut row));
                used = 0;
                continue;
            }
            while used + width > room && !row.is_empty() {
                // Scripts of wide characters have no spaces, and may break anywhere.
                let is_gap = |cell: &(&str, Style)| cell.0 == " " || cell.0.width() > 1;
                let gap = row.iter().rposition(is_gap).filter(|at| width < 2 && *at >= row.len() / 3);
                let tail = row.split_off(gap.map_or(row.len(), |at| at + 1));
                emit(&std::mem::replace(&mut row, tail));
                used = row.iter().map(|cell| cell.0.width()).sum();
            }
            row.push((cell, style));
            used += width;
        }
        emit(&row);
    }

    /// One row, cut at the edge.
    pub fn clipped(&mut self, spans: impl IntoIterator<Item = Span<'static>>) {
        self.lines.push(clip(spans, self.width));
    }

    /// What `fill` adds, behind `first` on its first row and `rest` on the others.
    pub fn nest(&mut self, first: Span<'static>, rest: Span<'static>, fill: impl FnOnce(&mut Self)) {
        let mut inner = Self::new(self.width.saturating_sub(first.width()));
        fill(&mut inner);
        for (at, mut line) in inner.lines.into_iter().enumerate() {
            line.spans.insert(0, if at == 0 { first.clone() } else { rest.clone() });
            self.lines.push(line);
        }
    }

    pub fn indented(&mut self, fill: impl FnOnce(&mut Self)) {
        self.nest(Span::raw("  "), Span::raw("  "), fill);
    }
}

/// One line of at most `width` columns, which ends in an ellipsis if it was cut.
pub fn clip(spans: impl IntoIterator<Item = Span<'static>>, width: usize) -> Line<'static> {
    let line: Line = spans.into_iter().map(|span| Span::styled(one_line(&span.content), span.style)).collect();
    if line.width() <= width {
        return line;
    }
    let mut room = width.checked_sub(1);
    let mut fits = |cell: &&str| {
        room = room.and_then(|room| room.checked_sub(cell.width()));
        room.is_some()
    };
    let kept =
        line.iter().map(|it| span(it.content.graphemes(true).take_while(&mut fits).collect::<String>(), it.style));
    kept.chain((width > 0).then(|| span("…", FAINT))).collect()
}

/// One line with `right` at its right edge. `left` gives way first.
pub fn spread(left: Vec<Span<'static>>, right: Vec<Span<'static>>, width: usize) -> Line<'static> {
    let right = clip(right, width * 2 / 3);
    let mut line = clip(left, width.saturating_sub(right.width() + if right.width() > 0 { 2 } else { 0 }));
    line.push_span(" ".repeat(width.saturating_sub(line.width() + right.width())));
    line.extend(right);
    line
}

#[cfg(test)]
mod tests {
    use super::{super::PLAIN, *};

    fn wrapped(text: &str, width: usize) -> Vec<String> {
        let mut rows = Rows::new(width);
        rows.hang(Span::raw("> "), [span(text, PLAIN)]);
        rows.lines.iter().map(Line::to_string).collect()
    }

    #[test]
    fn text_breaks_at_spaces_and_between_wide_characters() {
        assert_eq!(wrapped("one two three\n\tx", 9), ["> one two", "  three", "      x"]);
        assert_eq!(wrapped("日本語のe\u{301}", 7), ["> 日本", "  語のe\u{301}"]);
        assert_eq!(clip([span("日本語", PLAIN), span("x", PLAIN)], 6).to_string(), "日本…");
    }

    #[test]
    fn no_row_is_too_wide_or_holds_a_control_character() {
        let text = "a\x1b[2J\u{9b}1m 👩‍👩‍👧 日本語\u{202e} unbreakable_long_word\x07\r\n\x1b]0;title\x1b\\";
        for width in 4..40 {
            for row in wrapped(text, width).into_iter().chain([clip([span(text, PLAIN)], width).to_string()]) {
                assert!(row.width() <= width && !row.contains(char::is_control), "{width}: {row:?}");
            }
        }
    }
}
