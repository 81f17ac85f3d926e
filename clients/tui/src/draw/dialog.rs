//! A dialog, in a frame at the bottom.

use ratatui::{Frame, layout::Rect, style::Style};

use super::{cut_bottom, frame_of, prompt, put};
use crate::{
    app::App,
    dialog::Dialog,
    show::{ACCENT, BAD, CHOSEN, FAINT, PLAIN, Rows, STRONG, WARNING, clip, span},
};

/// The frame and its padding.
const MARGINS: u16 = 4;
/// Left for what is behind it, where there is room.
const SPARED_ROWS: usize = 3;

pub fn draw(app: &mut App, frame: &mut Frame, area: &mut Rect) {
    if let Some(index) = app.shown_ask() {
        let (asker, has_focus) = (app.asks[index].thread, app.focused_ask().is_some());
        let who = app.shown().ward(asker).or((Some(asker) != app.current).then_some("another agent"));
        let who = who.map(|who| format!(" for {who} "));
        draw_dialog(&mut app.asks[index].dialog, who, WARNING, has_focus, frame, area);
    } else if let Some((dialog, _)) = &mut app.dialog {
        draw_dialog(dialog, None, ACCENT, true, frame, area);
    }
}

fn draw_dialog(
    dialog: &mut Dialog,
    note: Option<String>,
    colour: Style,
    has_focus: bool,
    frame: &mut Frame,
    area: &mut Rect,
) {
    let (columns, room) = (area.width - MARGINS, usize::from(area.height).saturating_sub(2));
    let width = usize::from(columns);
    let (rows, selected_row) = field(dialog, width, has_focus);
    let hint = dialog.field().words.as_ref().map(|(hint, _)| hint.clone());
    let typed_rows = if hint.is_some() { dialog.typed.height(columns - 2).into() } else { 0 };
    let all_details = dialog.details.height(width);
    let gap = usize::from(all_details > 0 && room > rows.lines.len() + typed_rows + all_details.min(2));
    // What is asked about keeps a few rows, however many choices there are.
    let field_rows = rows.lines.len().min(room.saturating_sub(typed_rows + gap + all_details.min(2)));
    let left = room.saturating_sub(field_rows + typed_rows + gap);
    let detail_rows = all_details.min(if left > 3 * SPARED_ROWS { left - SPARED_ROWS } else { left });

    let place = cut_bottom(area, detail_rows + gap + field_rows + typed_rows + 2);
    let (number, count) = dialog.progress();
    let step = (count > 1).then(|| format!(" {number} of {count} "));
    let title = [span(format!(" {} ", dialog.title), colour.bold().not_dim())];
    let notes = note.into_iter().chain(step).map(|note| span(note, colour));
    let border = frame_of(if has_focus { colour } else { FAINT }).title(clip(title.into_iter().chain(notes), width));
    let border =
        if field_rows < rows.lines.len() { border.title_bottom(span(" ↑↓ more choices ", colour)) } else { border };
    let mut inner = border.inner(place);
    frame.render_widget(border, place);
    let typed_place = cut_bottom(&mut inner, typed_rows);
    hint.into_iter().for_each(|hint| prompt(&mut dialog.typed, frame, typed_place, &hint, has_focus));
    let skipped = selected_row.saturating_sub(field_rows);
    put(frame, cut_bottom(&mut inner, field_rows), rows.lines.into_iter().skip(skipped).collect());
    put(frame, inner, dialog.details.view(width, detail_rows));
}

/// With the row at which the selected choice ends.
fn field(dialog: &Dialog, width: usize, has_focus: bool) -> (Rows, usize) {
    let (field, mut rows, mut selected_row) = (dialog.field(), Rows::new(width), 0);
    dialog.problem.iter().for_each(|problem| rows.text(problem, BAD));
    if !field.question.is_empty() {
        rows.text(&field.question, STRONG);
    }
    for (at, choice) in field.choices.iter().enumerate() {
        if has_focus && dialog.selected() == Some(at) {
            rows.hang(span(format!("▸{:>2}  ", at + 1), CHOSEN), [span(&choice.label, CHOSEN)]);
            selected_row = rows.lines.len();
        } else {
            rows.hang(
                span(format!(" {:>2}  ", at + 1), ACCENT),
                [span(&choice.label, if has_focus { PLAIN } else { FAINT })],
            );
        }
    }
    (rows, selected_row)
}
