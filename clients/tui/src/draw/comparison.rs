//! A comparison: its table, and under it as many variants side by side as fit.

use ratatui::{Frame, layout::Rect, style::Style};
use rookery_client::compare::report;
use rookery_protocol::{ComparisonStatus, Variant, VariantStatus};

use super::{Hints, cut_top, frame_of, put};
use crate::{
    app::Judging,
    show::{ACCENT, BAD, CHOSEN, FAINT, GOOD, PLAIN, Rows, STRONG, clip, span},
};

const LEAST_COLUMNS: u16 = 48;

pub fn hints(judging: &Judging) -> Hints {
    match judging.comparison.status {
        ComparisonStatus::Running => &[("↑↓", "select"), ("enter", "open"), ("c", "cancel"), ("esc", "back")],
        ComparisonStatus::Promoted => &[("↑↓", "select"), ("d", "discard all"), ("enter", "open"), ("esc", "back")],
        ComparisonStatus::Discarded => &[("esc", "back")],
        ComparisonStatus::Completed | ComparisonStatus::Cancelled => &[
            ("↑↓", "select"),
            ("p", "promote"),
            ("enter", "open"),
            ("r", "recheck"),
            ("d", "discard all"),
            ("esc", "back"),
        ],
    }
}

pub fn draw(judging: &mut Judging, spinner: &str, frame: &mut Frame, area: &mut Rect) {
    let selected = judging.selected_row();
    let table = table(judging, selected, *area);
    put(frame, cut_top(area, table.lines.len()), table.lines);

    let variants: Vec<Variant> = judging.variants().into_iter().cloned().collect();
    let count = usize::from(area.width / LEAST_COLUMNS).min(variants.len()).max(1);
    let width = area.width / count as u16;
    let shown = variants.iter().enumerate().skip((selected + 1).saturating_sub(count));
    for ((row, variant), column) in shown.zip(0..count as u16).filter(|_| area.height > 2) {
        let place = Rect { x: area.x + column * width, width, ..*area };
        let state =
            if report::is_at_work(variant) { format!("{spinner} ") } else { String::new() } + &report::state(variant);
        let label = span(format!(" {} ", variant.label), if row == selected { CHOSEN } else { STRONG }.not_dim());
        let title = clip([label, span(format!("· {state} "), colour(variant).not_dim())], usize::from(width) - 2);
        let border = frame_of(if row == selected { ACCENT } else { FAINT }).title(title);
        let inner = border.inner(place);
        frame.render_widget(border, place);
        let (width, height) = (usize::from(inner.width), usize::from(inner.height));
        let lines = match judging.reports.get_mut(&variant.thread_id) {
            Some((_, report)) => report.view(width, height),
            None => {
                let activity = judging.activity.get(&variant.thread_id).map_or(&[][..], Vec::as_slice).iter();
                activity.rev().take(height).rev().map(|line| clip([span(line, FAINT)], width)).collect()
            }
        };
        put(frame, inner, lines);
    }
}

fn table(judging: &Judging, selected: usize, area: Rect) -> Rows {
    let (comparison, mut rows) = (&judging.comparison, Rows::new(area.width));
    let check = comparison.check.as_ref().map_or(span("none, so judge by eye", FAINT), |check| span(check, PLAIN));
    rows.clipped([span("  check  ", FAINT), check]);
    rows.blank();
    let table = match comparison.status {
        ComparisonStatus::Running => report::progress(comparison, |_| String::new()),
        _ => report::ranking(comparison),
    };
    let mut lines = table.lines();
    rows.clipped([span("  ", PLAIN), span(lines.next().unwrap_or_default(), FAINT)]);
    let room = usize::from(area.height / 3).max(1);
    for (at, line) in
        lines.take(comparison.variants.len()).enumerate().skip((selected + 1).saturating_sub(room)).take(room)
    {
        rows.clipped(if at == selected {
            [span("▸ ", CHOSEN), span(line, CHOSEN)]
        } else {
            [span("  ", PLAIN), span(line, PLAIN)]
        });
    }
    rows.blank();
    rows
}

fn colour(variant: &Variant) -> Style {
    match variant.status {
        _ if report::is_at_work(variant) => ACCENT,
        _ if report::has_passed(variant) => GOOD,
        VariantStatus::Failed => BAD,
        _ if variant.check.is_some() => BAD,
        _ => PLAIN,
    }
}
