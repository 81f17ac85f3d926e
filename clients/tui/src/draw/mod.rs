//! Laying the screen out: a header, a view, perhaps a dialog, and a line of hints.

mod board;
mod comparison;
mod dialog;
mod thread;

use ratatui::{
    Frame,
    layout::{Margin, Rect},
    style::Style,
    text::{Line, Span, Text},
    widgets::{Block, BorderType, Padding},
};
use rookery_client::{dial::Place, units::count};

use crate::{
    app::{App, View},
    editor::Editor,
    show::{CHOSEN, FAINT, PLAIN, Rows, STRONG, URGENT, WARNING, span, spread},
};

const LEAST: (u16, u16) = (24, 8);
const SPINNER: [&str; 10] = ["⠋", "⠙", "⠹", "⠸", "⠼", "⠴", "⠦", "⠧", "⠇", "⠏"];

type Hints = &'static [(&'static str, &'static str)];

pub fn draw(app: &mut App, frame: &mut Frame) {
    let whole = frame.area();
    if whole.width < LEAST.0 || whole.height < LEAST.1 {
        return put(frame, whole, vec![Line::raw("Too small")]);
    }
    let mut rest = whole.inner(Margin::new(1, 0));
    let width = usize::from(rest.width);
    put(frame, cut_top(&mut rest, 2), vec![header(app, width), Line::styled("─".repeat(width), FAINT)]);
    put(frame, cut_bottom(&mut rest, 1), vec![footer(app, width)]);
    if matches!(app.view, View::Thread) && app.dialog.is_none() {
        thread::composer(app, frame, &mut rest);
    }
    put_at_bottom(frame, &mut rest, notices(app, width));
    dialog::draw(app, frame, &mut rest);
    match &mut app.view {
        View::Thread => thread::draw(app, frame, &mut rest),
        View::Board => board::draw(app, frame, &mut rest),
        View::Comparison(judging) => comparison::draw(judging, spinner(app.ticks), frame, &mut rest),
        View::Reader(_, document) => put(frame, rest, document.view(width, rest.height.into())),
    }
    app.page = (rest.height as isize - 2).max(1);
}

fn header(app: &App, width: usize) -> Line<'static> {
    let open = app.shown();
    let mut left = match &app.view {
        View::Board => vec![span("Threads", STRONG)],
        View::Reader(title, _) => vec![span(title, STRONG)],
        View::Comparison(judging) => vec![span("Comparison  ", STRONG), span(&judging.comparison.preview, PLAIN)],
        View::Thread => vec![span(open.title(), STRONG)],
    };
    if matches!(app.view, View::Thread) && open.facts.as_ref().is_some_and(|it| it.thread.forked_from_id.is_some()) {
        left.insert(0, span("fork of ", FAINT));
    }
    let is_here = |id| !matches!(app.view, View::Board) && (Some(id) == app.current || open.ward(id).is_some());
    let right = match (app.waiting().into_iter().filter(|id| !is_here(*id)).count(), &app.place) {
        (0, Place::Remote { url }) => vec![span(url, FAINT)],
        (0, Place::Local { .. }) => Vec::new(),
        (waiting, _) => {
            let verb = if waiting == 1 { "waits" } else { "wait" };
            vec![span(format!("● {} {verb} for you", count(waiting as u64, "thread")), URGENT), span(" ctrl-g", FAINT)]
        }
    };
    spread(left, right, width)
}

fn footer(app: &App, width: usize) -> Line<'static> {
    let hints: Hints = match &app.view {
        _ if app.dialog.is_some() => &[("enter", "confirm"), ("esc", "cancel")],
        View::Comparison(_) if app.focused_ask().is_some() => {
            &[("1-9", "choose"), ("enter", "confirm"), ("tab", "variants")]
        }
        _ if app.focused_ask().is_some() => &[("1-9", "choose"), ("enter", "confirm"), ("esc", "interrupt")],
        _ if app.shown_ask().is_some() => &[("tab", "answer the question")],
        View::Thread if app.shown().comparison.is_some() => {
            &[("ctrl-p", "comparison"), ("ctrl-t", "threads"), ("/", "commands")]
        }
        View::Thread => &[("ctrl-t", "threads"), ("/", "commands")],
        View::Board => &[("↑↓", "select"), ("enter", "open"), ("ctrl-n", "new"), ("esc", "back")],
        View::Comparison(judging) => comparison::hints(judging),
        View::Reader(..) => &[("↑↓", "scroll"), ("esc", "back")],
    };
    let right = if matches!(app.view, View::Thread) { thread::settings(app) } else { Vec::new() };
    // Hints give way whole, the last first.
    let mut room = width.checked_sub(right.iter().map(Span::width).sum()).filter(|room| *room > 16).or(Some(width));
    let right = if room == Some(width) { Vec::new() } else { right };
    let fitting = hints.iter().take_while(|(key, deed)| {
        room = room.and_then(|room| room.checked_sub(key.chars().count() + deed.len() + 3));
        room.is_some()
    });
    let left: Vec<_> = fitting
        .flat_map(|(key, deed)| [span(key, PLAIN), span(format!(" {deed}"), FAINT), span("  ", PLAIN)])
        .collect();
    let kept = left.len().saturating_sub(1);
    spread(left.into_iter().take(kept).collect(), right, width)
}

fn notices(app: &App, width: usize) -> Vec<Line<'static>> {
    let mut rows = Rows::new(width);
    if let Some(cause) = &app.outage {
        rows.clipped([
            span(format!("{} Reconnecting", spinner(app.ticks)), WARNING),
            span(format!(" · {cause}"), FAINT),
        ]);
    }
    app.notice.iter().for_each(|(text, style)| rows.text(text, *style));
    rows.lines
}

fn spinner(ticks: u64) -> &'static str {
    SPINNER[ticks as usize % SPINNER.len()]
}

fn frame_of(style: Style) -> Block<'static> {
    Block::bordered().border_type(BorderType::Rounded).border_style(style).padding(Padding::horizontal(1))
}

/// An editor behind a prompt.
fn prompt(editor: &mut Editor, frame: &mut Frame, area: Rect, hint: &str, has_focus: bool) {
    put(frame, area, vec![span("›", if has_focus { CHOSEN } else { FAINT }).into()]);
    editor.draw(frame, Rect { x: area.x + 2, width: area.width.saturating_sub(2), ..area }, hint, has_focus);
}

fn put(frame: &mut Frame, area: Rect, lines: Vec<Line<'static>>) {
    frame.render_widget(Text::from(lines), area);
}

/// Takes half of `area` at most.
fn put_at_bottom(frame: &mut Frame, area: &mut Rect, lines: Vec<Line<'static>>) {
    let rows = lines.len().min(area.height.div_ceil(2).into());
    put(frame, cut_bottom(area, rows), lines);
}

fn cut_top(area: &mut Rect, rows: usize) -> Rect {
    let height = rows.min(area.height.into()) as u16;
    let top = Rect { height, ..*area };
    (area.y, area.height) = (area.y + height, area.height - height);
    top
}

fn cut_bottom(area: &mut Rect, rows: usize) -> Rect {
    let height = rows.min(area.height.into()) as u16;
    area.height -= height;
    Rect { y: area.bottom(), height, ..*area }
}
