//! The entries of a timeline.

use std::path::Path;

use ratatui::text::Span;
use rookery_client::{compare::report, progress, units};
use rookery_protocol::{
    CollabAgentTool, CommandExecution, Comparison, ComparisonStatus, FileUpdateChange, ItemBody, ToolStatus, Turn,
    TurnPlanStep, TurnPlanStepStatus, TurnStatus, UserInput,
};

use super::{ACCENT, BAD, CHOSEN, FAINT, GOOD, PLAIN, Rows, STRONG, WARNING, diff, markdown::markdown, span};
use crate::timeline::Content;

/// Lines of output, of a patch and of a message of the user's: folded, and expanded.
const OUTPUT_LINES: [usize; 2] = [6, 2000];
const PATCH_LINES: [usize; 2] = [24, 5000];
const MESSAGE_LINES: [usize; 2] = [20, 5000];
/// Text in flight is laid out for each frame, so past this only its end is.
const LIVE_BYTES: usize = 32 << 10;
const LINE_BYTES: usize = 4 << 10;

#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub cwd: &'a Path,
    pub is_expanded: bool,
}

impl Context<'_> {
    fn limit(self, limits: [usize; 2]) -> usize {
        limits[usize::from(self.is_expanded)]
    }
}

pub fn entry(rows: &mut Rows, content: &Content, context: Context) {
    match content {
        Content::Item(body) => item(rows, body, None, context),
        Content::Live(body, text) => item(rows, body, Some(text), context),
        Content::Ending(turn) => ending(rows, turn),
        Content::Plan(steps) => {
            rows.hang(span("• ", FAINT), [span("Plan", STRONG)]);
            rows.indented(|rows| plan(rows, steps));
        }
        Content::Comparison(it) => comparison(rows, it),
        Content::Note(text, style) => rows.hang(span("• ", *style), [span(text, *style)]),
        Content::Dropped => {}
    }
}

/// `live` is the text so far of an item that has not completed.
fn item(rows: &mut Rows, body: &ItemBody, live: Option<&str>, context: Context) {
    let prose = |rows: &mut Rows, whole: &str| match live {
        Some(text) if text.len() > LIVE_BYTES => rows.text(tail(text, LIVE_BYTES), PLAIN),
        Some(text) if !text.is_empty() => markdown(rows, text),
        _ => markdown(rows, whole),
    };
    match body {
        ItemBody::UserMessage { content, .. } => message(rows, content, context),
        ItemBody::AgentMessage(message) => rows.indented(|rows| prose(rows, &message.text)),
        ItemBody::Plan { text } => {
            rows.hang(span("• ", FAINT), [span("Proposed plan", STRONG)]);
            rows.nest(span("│ ", ACCENT), span("│ ", ACCENT), |rows| prose(rows, text));
        }
        ItemBody::Reasoning { summary, content } => {
            let whole = if summary.is_empty() { content } else { summary }.join("\n\n");
            let text = live.map_or(&*whole, |text| tail(text, LIVE_BYTES)).replace("**", "");
            let mut lines = text.lines().filter(|line| !line.trim().is_empty());
            match if live.is_some() { lines.next_back() } else { lines.next() } {
                Some(_) if context.is_expanded => rows.hang(span("∴ ", FAINT), [span(text.trim(), FAINT.italic())]),
                Some(line) => rows.clipped([span("∴ ", FAINT), span(line, FAINT.italic())]),
                None => {}
            }
        }
        ItemBody::CommandExecution(it) => command(rows, it, live, context),
        ItemBody::FileChange { changes, status } => patch(rows, changes, *status, context),
        ItemBody::McpToolCall(call) => {
            rows.clipped([
                mark("•", call.status),
                span(format!("{}.{} ", call.server, call.tool), STRONG),
                span(&call.arguments, FAINT),
            ]);
            let results =
                call.result.iter().flat_map(|result| &result.content).filter_map(|part| part["text"].as_str());
            let said: Vec<_> =
                live.into_iter().chain(results).chain(call.error.iter().map(|it| &*it.message)).collect();
            rows.indented(|rows| output(rows, &said.join("\n"), context.limit(OUTPUT_LINES)));
        }
        ItemBody::CollabAgentToolCall(call) => {
            let deed = match call.tool {
                CollabAgentTool::SpawnAgent => "Start a sub-agent ",
                CollabAgentTool::SendInput => "Tell a sub-agent ",
                CollabAgentTool::Wait => "Wait for sub-agents ",
                CollabAgentTool::CloseAgent => "Close a sub-agent ",
            };
            rows.clipped([span("• ", FAINT), span(deed, STRONG), span(call.prompt.as_deref().unwrap_or(""), FAINT)]);
            let said: Vec<_> = call.agents_states.values().filter_map(|state| state.message.as_deref()).collect();
            rows.indented(|rows| output(rows, &said.join("\n"), context.limit(OUTPUT_LINES)));
        }
        ItemBody::ContextCompaction { .. } if live.is_some() => rows.text("• summarising the conversation", FAINT),
        ItemBody::DynamicToolCall(call) if live.is_some() => rows.text(&format!("• calling {}", call.tool), FAINT),
        _ => progress::outcome(body, context.cwd)
            .iter()
            .for_each(|line| rows.hang(span("• ", FAINT), [span(line, FAINT)])),
    }
}

fn message(rows: &mut Rows, content: &[UserInput], context: Context) {
    let part = |input: &UserInput| match input {
        UserInput::Text { text, .. } => text.to_string(),
        UserInput::Image { .. } => "[image]".into(),
        UserInput::LocalImage { path, .. } => format!("[image {}]", path.display()),
        UserInput::Skill { name, .. } | UserInput::Mention { name, .. } => format!("[{name}]"),
    };
    let text = content.iter().map(part).collect::<Vec<_>>().join("\n");
    let mut lines = text.lines();
    let shown = lines.by_ref().take(context.limit(MESSAGE_LINES)).collect::<Vec<_>>().join("\n");
    rows.hang(span("› ", CHOSEN), [span(shown, STRONG)]);
    rows.indented(|rows| more(rows, lines.count()));
}

fn mark(sign: &str, status: ToolStatus) -> Span<'static> {
    let style = match status {
        ToolStatus::InProgress => ACCENT,
        ToolStatus::Completed => GOOD,
        ToolStatus::Failed => BAD,
        ToolStatus::Declined => WARNING,
    };
    span(format!("{sign} "), style.bold())
}

fn command(rows: &mut Rows, command: &CommandExecution, live: Option<&str>, context: Context) {
    let took = command.duration_ms.filter(|time| *time >= 1000).map(|time| format!("  {}", units::duration(time)));
    let verdict = match (command.status, command.exit_code) {
        (ToolStatus::Declined, _) => span("  not run", WARNING),
        (_, Some(code)) if code != 0 => span(format!("  exit {code}"), BAD),
        (ToolStatus::Failed, _) => span("  failed", BAD),
        _ => Span::default(),
    };
    let mut lines = progress::script(command).lines();
    let script = lines.by_ref().take(context.limit(OUTPUT_LINES)).collect::<Vec<_>>().join("\n");
    rows.hang(mark("$", command.status), [span(script, PLAIN), verdict, span(took.unwrap_or_default(), FAINT)]);
    let text = live.or(command.aggregated_output.as_deref()).unwrap_or_default();
    rows.indented(|rows| {
        more(rows, lines.count());
        output(rows, text, context.limit(OUTPUT_LINES));
    });
}

/// The last lines that a program wrote, without its colours, and of a line that it drew over only the last state.
pub fn output(rows: &mut Rows, text: &str, limit: usize) {
    let mut lines = text.trim_end().lines();
    let shown: Vec<_> = lines.by_ref().rev().take(limit).collect();
    rows.nest(span("│ ", FAINT), span("│ ", FAINT), |rows| {
        more(rows, lines.count());
        for line in shown.into_iter().rev() {
            let line = line.rsplit('\r').find(|state| !state.is_empty()).unwrap_or_default();
            let (head, rest) = line.split_at(line.floor_char_boundary(LINE_BYTES));
            let line = span(console::strip_ansi_codes(head) + if rest.is_empty() { "" } else { "…" }, FAINT);
            if limit == OUTPUT_LINES[0] { rows.clipped([line]) } else { rows.hang(Span::default(), [line]) }
        }
    });
}

fn patch(rows: &mut Rows, changes: &[FileUpdateChange], status: ToolStatus, context: Context) {
    for change in changes {
        rows.nest(mark("±", status), Span::raw("  "), |rows| {
            let left_out = diff::change(rows, change, context.cwd, context.limit(PATCH_LINES));
            more(rows, left_out);
        });
    }
    match status {
        ToolStatus::Declined => rows.text("  not allowed, so nothing changed", WARNING),
        ToolStatus::Failed => rows.text("  the patch failed", BAD),
        ToolStatus::InProgress | ToolStatus::Completed => {}
    }
}

fn more(rows: &mut Rows, lines: usize) {
    if lines > 0 {
        rows.text(&format!("… {} (ctrl-o)", units::count(lines as u64, "more line")), FAINT);
    }
}

pub fn plan(rows: &mut Rows, steps: &[TurnPlanStep]) {
    for TurnPlanStep { step, status } in steps {
        let (sign, style) = match status {
            TurnPlanStepStatus::Completed => (span("✓ ", GOOD), FAINT),
            TurnPlanStepStatus::InProgress => (span("▸ ", CHOSEN), STRONG),
            TurnPlanStepStatus::Pending => (span("○ ", FAINT), PLAIN),
        };
        rows.hang(sign, [span(step, style)]);
    }
}

fn ending(rows: &mut Rows, turn: &Turn) {
    match (turn.status, &turn.error) {
        (TurnStatus::Interrupted, _) => rows.text("■ Interrupted", WARNING),
        (TurnStatus::Failed, error) => {
            let reason = error.as_ref().map_or("The turn failed", |error| &error.message);
            rows.hang(span("✗ ", BAD), [span(reason, BAD)]);
        }
        (TurnStatus::Completed | TurnStatus::InProgress, _) => {}
    }
}

fn comparison(rows: &mut Rows, comparison: &Comparison) {
    rows.clipped([span("⑂ ", CHOSEN), span("Comparison ", STRONG), span(&comparison.preview, FAINT)]);
    rows.indented(|rows| {
        let table = match comparison.status {
            ComparisonStatus::Running => report::progress(comparison, |_| String::new()),
            _ => report::ranking(comparison),
        };
        for (at, line) in table.lines().take(comparison.variants.len() + 1).enumerate() {
            rows.clipped([span(line, if at == 0 { FAINT } else { PLAIN })]);
        }
    });
}

fn tail(text: &str, bytes: usize) -> &str {
    &text[text.ceil_char_boundary(text.len().saturating_sub(bytes))..]
}
