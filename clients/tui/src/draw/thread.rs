//! A thread: its timeline, what it is doing, and the composer.

use std::time::{SystemTime, UNIX_EPOCH};

use ratatui::{
    Frame,
    layout::Rect,
    text::{Line, Span},
};
use rookery_client::units::duration;
use rookery_protocol::{SandboxPolicy, TurnPlanStepStatus};

use super::{cut_bottom, frame_of, prompt, put, put_at_bottom, spinner};
use crate::{
    app::{App, completions},
    show::{self, ACCENT, BAD, CHOSEN, Context, FAINT, PLAIN, Rows, STRONG, WARNING, span, spread},
};

/// The frame, its padding and the prompt.
const COMPOSER_MARGINS: u16 = 6;

pub fn draw(app: &mut App, frame: &mut Frame, area: &mut Rect) {
    let width = usize::from(area.width);
    put_at_bottom(frame, area, commands(app, width));
    put_at_bottom(frame, area, activity(app, width));
    let (cwd, is_expanded) = (app.cwd().to_owned(), app.is_expanded);
    let timeline = &mut app.shown_mut().timeline;
    let mut lines = timeline.view(width, area.height.into(), Context { cwd: &cwd, is_expanded });
    if !timeline.is_following() {
        lines.pop();
        lines.push(spread(Vec::new(), vec![span("↓ more below", ACCENT), span(" ctrl-end", FAINT)], width));
    }
    if lines.is_empty()
        && app.shown().outbox.is_empty()
        && app.shown().facts.as_ref().map_or(app.current.is_none(), |it| it.thread.preview.is_empty())
    {
        lines = welcome(app, width);
    }
    put(frame, *area, lines);
}

fn welcome(app: &App, width: usize) -> Vec<Line<'static>> {
    let mut rows = Rows::new(width);
    let place = app.overrides.cwd.as_ref().map_or_else(|| app.place.to_string(), |cwd| cwd.display().to_string());
    rows.blank();
    rows.indented(|rows| {
        rows.clipped([span("Rookery ", CHOSEN), span(rookery_protocol::VERSION, FAINT)]);
        rows.text(&place, FAINT);
        rows.blank();
        if let Some(problem) = &app.setup_problem {
            rows.text("No model can be called yet", WARNING.bold());
            rows.text(problem, PLAIN);
            rows.blank();
            return rows.text("`rookery doctor` checks your setup, and `rookery demo` needs no key.", FAINT);
        }
        let tips = [
            ("ctrl-t", "resume a thread"),
            ("/compare", "try several approaches, and keep the best"),
            ("/help", "all keys and commands"),
        ];
        for (key, deed) in tips {
            rows.hang(span(format!("{key:<10}"), ACCENT), [span(deed, PLAIN)]);
        }
    });
    rows.lines
}

/// Messages on their way, and how the work stands.
fn activity(app: &App, width: usize) -> Vec<Line<'static>> {
    let (open, mut rows) = (app.shown(), Rows::new(width));
    for message in &open.outbox {
        let fate = match message.is_accepted {
            true if open.is_active() => "joins after this step",
            false if app.outage.is_some() => "sent once connected",
            _ => "",
        };
        rows.lines.push(spread(vec![span("› ", FAINT), span(&message.text, FAINT)], vec![span(fate, FAINT)], width));
    }
    let busy = |what| [span(format!("{} ", spinner(app.ticks)), ACCENT), span(what, STRONG)];
    let variants = open.comparison.iter().flat_map(|comparison| &comparison.variants);
    match open.turn {
        _ if app.outage.is_some() || app.shown_ask().is_some() => {}
        Some(_) if open.is_parked() => {
            rows.clipped([
                span("‖ Parked", WARNING.bold()),
                span(" · enter continues the turn, and esc ends it", FAINT),
            ]);
        }
        Some((_, started)) => {
            let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs();
            let elapsed = duration(now.saturating_sub(started.unwrap_or(now)) * 1000).replace(".0", "");
            rows.clipped(busy("Working").into_iter().chain([span(format!(" {elapsed} · esc interrupts"), FAINT)]));
            let step = open.plan.iter().position(|step| step.status == TurnPlanStepStatus::InProgress);
            rows.indented(|rows| show::plan(rows, step.map_or(&[], |at| &open.plan[at..=at])));
        }
        None if open.is_comparing() => {
            let left = variants.filter(|it| rookery_client::compare::report::is_at_work(it)).count();
            let advice = if open.is_driven { "" } else { " · if it is parked, enter continues it" };
            rows.clipped(busy("Comparing").into_iter().chain([span(format!(" {left} to go{advice}"), FAINT)]));
        }
        None => {}
    }
    rows.lines
}

fn commands(app: &App, width: usize) -> Vec<Line<'static>> {
    let mut rows = Rows::new(width);
    for (at, command) in completions(&app.shown().draft.text()).into_iter().enumerate() {
        let usage = span(format!("    {:<24}", command.usage), if at == 0 { CHOSEN } else { PLAIN });
        rows.clipped([usage, span(command.meaning, FAINT)]);
    }
    rows.lines
}

/// It makes way for a question unless it is in use.
pub fn composer(app: &mut App, frame: &mut Frame, area: &mut Rect) {
    let has_focus = app.focused_ask().is_none();
    let open = app.shown_mut();
    if !has_focus && open.draft.is_empty() {
        return;
    }
    let hint = if open.is_active() { "Steer the agent" } else { "Ask for anything" };
    let rows = open.draft.height(area.width - COMPOSER_MARGINS).min(area.height / 3).max(1);
    let (place, border) = (cut_bottom(area, usize::from(rows) + 2), frame_of(FAINT));
    frame.render_widget(&border, place);
    prompt(&mut open.draft, frame, border.inner(place), hint, has_focus);
}

/// The model, the rights and what has been spent.
pub fn settings(app: &App) -> Vec<Span<'static>> {
    let open = app.shown();
    let Some(facts) = &open.facts else { return Vec::new() };
    let effort: String = facts.thread.reasoning_effort.iter().map(|effort| format!(" {effort}")).collect();
    let mut parts = vec![span(format!("{}{effort}", facts.thread.model), FAINT)];
    parts.push(match facts.sandbox {
        _ if facts.is_planning => span("plan mode", ACCENT),
        SandboxPolicy::ReadOnly { .. } => span("read-only", FAINT),
        SandboxPolicy::WorkspaceWrite { .. } => span("workspace-write", FAINT),
        SandboxPolicy::ExternalSandbox { .. } => span("external sandbox", FAINT),
        SandboxPolicy::DangerFullAccess => span("no sandbox", BAD),
    });
    if let Some(usage) = &open.usage {
        let share = usage.model_context_window.and_then(|window| (usage.last.total_tokens * 100).checked_div(window));
        let spent = share.map_or(format!("{} tokens", usage.total.total_tokens), |share| format!("{share}% context"));
        parts.push(span(spent, FAINT));
        parts.extend(usage.total.cost_usd.map(|cost| span(format!("${cost:.2}"), FAINT)));
    }
    parts.into_iter().flat_map(|part| [span(" · ", FAINT), part]).skip(1).collect()
}
