//! Markdown. HTML stays text, and a link shows where it leads.

use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd};
use ratatui::{
    style::Style,
    text::{Line, Span},
};

use super::{ACCENT, BAD, FAINT, GOOD, PLAIN, Rows, STRONG, span};

/// Deeper lists and quotes are indented no further.
const MAX_DEPTH: usize = 8;

pub fn markdown(rows: &mut Rows, text: &str) {
    let options = Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH | Options::ENABLE_TASKLISTS;
    let mut writer = Writer { start: rows.lines.len(), rows, state: State::default() };
    Parser::new_ext(text, options).for_each(|event| writer.take(event));
    writer.flush();
}

struct Writer<'a> {
    rows: &'a mut Rows,
    start: usize,
    state: State,
}

#[derive(Default)]
struct State {
    spans: Vec<Span<'static>>,
    styles: Vec<Style>,
    /// What each enclosing item or quote puts before its next row, and before later ones.
    leads: Vec<(String, String)>,
    /// The next number of each enclosing list.
    lists: Vec<Option<u64>>,
    /// Each enclosing link's address, and where its text starts in `spans`.
    links: Vec<(String, usize)>,
    /// Inside a code block, whether it is a diff.
    code: Option<bool>,
    table: Vec<Vec<Line<'static>>>,
}

impl Writer<'_> {
    fn take(&mut self, event: Event) {
        match event {
            Event::Start(tag) => self.open(tag),
            Event::End(tag) => self.close(tag),
            Event::Text(text) | Event::Html(text) | Event::InlineHtml(text) => self.push(&text, PLAIN),
            Event::Code(code) => self.push(&code, ACCENT),
            Event::SoftBreak | Event::HardBreak => self.push("\n", PLAIN),
            Event::TaskListMarker(is_done) => self.push(if is_done { "[x] " } else { "[ ] " }, FAINT),
            Event::Rule => {
                self.begin_block();
                self.push("───", FAINT);
            }
            _ => {}
        }
    }

    fn open(&mut self, tag: Tag) {
        let mut style = PLAIN;
        match tag {
            Tag::Paragraph | Tag::HtmlBlock | Tag::Table(_) => self.begin_block(),
            Tag::Heading { .. } => {
                self.begin_block();
                style = STRONG;
            }
            Tag::BlockQuote(_) => {
                self.begin_block();
                self.state.leads.push(("│ ".into(), "│ ".into()));
            }
            Tag::CodeBlock(kind) => {
                self.begin_block();
                self.state.code = Some(matches!(kind, CodeBlockKind::Fenced(language) if &*language == "diff"));
            }
            Tag::List(first) => {
                self.begin_block();
                self.state.lists.push(first);
            }
            Tag::Item => {
                let number = self.state.lists.last_mut().and_then(Option::as_mut);
                let marker = number.map_or("- ".into(), |next| format!("{}. ", std::mem::replace(next, *next + 1)));
                let indent = " ".repeat(marker.len());
                self.state.leads.push((marker, indent));
            }
            Tag::TableHead | Tag::TableRow => {
                self.state.table.push(Vec::new());
                style = if tag == Tag::TableHead { STRONG } else { PLAIN };
            }
            Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. } => {
                self.state.links.push((dest_url.to_string(), self.state.spans.len()));
                style = PLAIN.underlined();
            }
            Tag::Emphasis => style = PLAIN.italic(),
            Tag::Strong => style = STRONG,
            Tag::Strikethrough => style = PLAIN.crossed_out(),
            _ => {}
        }
        self.state.styles.push(self.style().patch(style));
    }

    fn close(&mut self, tag: TagEnd) {
        self.state.styles.pop();
        match tag {
            TagEnd::Paragraph | TagEnd::Heading(_) | TagEnd::HtmlBlock => self.flush(),
            TagEnd::Item | TagEnd::BlockQuote(_) => {
                self.flush();
                self.state.leads.pop();
            }
            TagEnd::List(_) => drop(self.state.lists.pop()),
            TagEnd::CodeBlock => self.write_code(),
            TagEnd::TableCell => {
                let cell = super::clip(std::mem::take(&mut self.state.spans), usize::MAX);
                self.state.table.last_mut().into_iter().for_each(|row| row.push(cell.clone()));
            }
            TagEnd::Table => self.write_table(),
            TagEnd::Link | TagEnd::Image => {
                if let Some((address, start)) = self.state.links.pop()
                    && self.state.spans.iter().skip(start).map(|span| &*span.content).collect::<String>() != address
                {
                    self.push(&format!(" ({address})"), FAINT);
                }
            }
            _ => {}
        }
    }

    fn style(&self) -> Style {
        self.state.styles.last().copied().unwrap_or_default()
    }

    fn push(&mut self, text: &str, style: Style) {
        self.state.spans.push(span(text, self.style().patch(style)));
    }

    fn begin_block(&mut self) {
        self.flush();
        let follows_text = self.rows.lines[self.start..].last().is_some_and(|line| line.width() > 0);
        if follows_text && self.state.lists.is_empty() {
            self.rows.blank();
        }
    }

    fn flush(&mut self) {
        let mut spans = std::mem::take(&mut self.state.spans);
        if let Some(last) = spans.last_mut() {
            last.content = last.content.trim_end_matches('\n').to_owned().into();
            self.write(spans);
        }
    }

    fn write(&mut self, spans: Vec<Span<'static>>) {
        let (mut first, mut rest) = (String::new(), String::new());
        for (next, later) in self.state.leads.iter_mut().take(MAX_DEPTH) {
            first += &std::mem::replace(next, later.clone());
            rest += later;
        }
        self.rows.wrap(span(first, FAINT), span(rest, FAINT), spans);
    }

    fn write_code(&mut self) {
        let is_diff = self.state.code.take() == Some(true);
        let code: String = self.state.spans.drain(..).map(|span| span.content).collect();
        self.state.leads.push(("  ".into(), "  ".into()));
        for line in code.lines() {
            let style = match line.bytes().next() {
                Some(b'+') if is_diff => GOOD,
                Some(b'-') if is_diff => BAD,
                _ if is_diff => PLAIN,
                _ => ACCENT,
            };
            self.write(vec![span(line, style)]);
        }
        self.state.leads.pop();
    }

    /// A table that is too wide becomes a list of records.
    fn write_table(&mut self) {
        let table = std::mem::take(&mut self.state.table);
        let Some((head, body)) = table.split_first() else { return };
        let width_of = |column| table.iter().filter_map(|row| row.get(column)).map(Line::width).max().unwrap_or(0);
        let widths: Vec<usize> = (0..head.len()).map(width_of).collect();
        if body.is_empty() || widths.iter().map(|width| width + 2).sum::<usize>() <= self.rows.width {
            for row in &table {
                let pad = |(cell, width): (&Line<'static>, &usize)| {
                    cell.clone().into_iter().chain([Span::raw(" ".repeat(width + 2 - cell.width()))])
                };
                self.write(row.iter().zip(&widths).flat_map(pad).collect());
            }
            return;
        }
        for row in body {
            self.begin_block();
            for (name, cell) in head.iter().zip(row) {
                self.write(name.clone().into_iter().chain([span(": ", FAINT)]).chain(cell.clone()).collect());
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shown(text: &str, width: usize) -> String {
        let mut rows = Rows::new(width);
        markdown(&mut rows, text);
        rows.lines.iter().map(|line| format!("{}\n", line.to_string().trim_end())).collect()
    }

    #[test]
    fn blocks_keep_their_shape() {
        let text = "# Plan\n1. **one** two three four\n   - `x`\n2. y\n\n> said\n\n```\nlet a;\n\n b\n```";
        assert_eq!(shown(text, 16), "Plan\n\n1. one two three\n   four\n   - x\n2. y\n\n│ said\n\n  let a;\n\n   b\n");
        let table = "|a|b|\n|-|-|\n|日本|long cell|";
        assert_eq!([shown(table, 20), shown(table, 14)], ["a     b\n日本  long cell\n", "a: 日本\nb: long cell\n"]);
    }

    #[test]
    fn nothing_hides_and_an_entity_starts_no_escape_code() {
        assert_eq!(shown("[safe](http://x) <b>&#27;[2J", 80), "safe (http://x) <b>\\u{1b}[2J\n");
    }
}
