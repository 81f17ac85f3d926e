//! The list of threads.

use ratatui::{Frame, layout::Rect, text::Line};
use rookery_client::{layout::fitted, threads::full_title, units::age};
use rookery_protocol::{Thread, ThreadId, ThreadStatus};
use unicode_width::UnicodeWidthStr;

use super::{cut_top, prompt, put, spinner};
use crate::{
    app::App,
    board::Standing,
    show::{ACCENT, BAD, CHOSEN, FAINT, GOOD, PLAIN, URGENT, span, spread},
};

const COLUMN: usize = 16;

pub fn draw(app: &mut App, frame: &mut Frame, area: &mut Rect) {
    prompt(&mut app.board.search, frame, cut_top(area, 1), "Type to search", app.dialog.is_none());
    cut_top(area, 1);
    let (width, height, selected) = (area.width.into(), usize::from(area.height), app.selected_row());
    app.board.top = app.board.top.max((selected + 1).saturating_sub(height)).min(selected);
    let standings = app.standings();
    let shown = standings.iter().enumerate().skip(app.board.top).take(height);
    let mut lines: Vec<_> = shown.map(|(at, (standing, it))| row(app, it, *standing, at == selected, width)).collect();
    if lines.is_empty() && app.board.listed.is_some() {
        lines.push(
            span(if app.board.search.is_empty() { "  No threads yet" } else { "  No thread matches" }, FAINT).into(),
        );
    }
    put(frame, *area, lines);
}

fn row(app: &App, thread: &Thread, standing: Standing, is_selected: bool, width: usize) -> Line<'static> {
    let (sign, state, style) = match standing {
        Standing::Waiting => ("●", "needs you", URGENT),
        Standing::Working => (spinner(app.ticks), "working", ACCENT),
        Standing::Unread => ("✓", "finished", GOOD),
        Standing::Resting if thread.status == ThreadStatus::SystemError => ("✗", "stopped", BAD),
        Standing::Resting if Some(thread.id) == app.current => (" ", "open", FAINT),
        Standing::Resting => (" ", "", FAINT),
    };
    let kind = match (thread.parent_thread_id, thread.forked_from_id) {
        (Some(_), _) => "sub-agent ",
        (_, Some(_)) => "fork ",
        _ => "",
    };
    let title_style = match standing {
        _ if is_selected => CHOSEN,
        Standing::Waiting => URGENT,
        _ => PLAIN,
    };
    let left = vec![
        span(if is_selected { "▸ " } else { "  " }, CHOSEN),
        span(if width < 50 { format!("{sign} ") } else { format!("{sign} {state:<10} ") }, style),
        span(kind, FAINT),
        span(full_title(thread), title_style),
    ];
    let column = |text: &str| {
        let text = fitted(text, COLUMN);
        span(format!("{text}{}", " ".repeat((COLUMN + 2).saturating_sub(text.width()))), FAINT)
    };
    let folder = thread.cwd.file_name().unwrap_or(thread.cwd.as_os_str()).to_string_lossy();
    // An isolated fork's folder is named by an id.
    let folder = if folder.parse::<ThreadId>().is_ok() { "own folder".into() } else { folder };
    let right = [
        (width >= 76).then(|| column(&folder)),
        (width >= 110).then(|| column(&thread.model)),
        (width >= 50).then(|| span(format!("{:>12}", age(thread.updated_at)), FAINT)),
    ];
    spread(left, right.into_iter().flatten().collect(), width)
}
