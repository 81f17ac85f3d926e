//! A running comparison on stderr: a table that is drawn over on a terminal, and plain lines anywhere else.

use std::{
    collections::HashMap,
    time::{Duration, Instant},
};

use console::Term;
use rookery_protocol::{Comparison, ComparisonStatus, Notification, ThreadId, Variant, VariantStatus};

use super::report;
use crate::{
    layout::{fitted, one_line},
    progress,
    terminal::{tell, tell_part},
    units::duration,
};

const FRAME: Duration = Duration::from_millis(80);

pub struct Board {
    comparison: Comparison,
    /// The last thing that each variant did.
    activity: HashMap<ThreadId, String>,
    terminal: Option<Term>,
    started: Instant,
    /// When the table that is on the screen was drawn, and its height.
    drawn: Option<(Instant, usize)>,
}

impl Board {
    pub fn new(comparison: Comparison) -> Self {
        let terminal = Some(Term::buffered_stderr()).filter(Term::is_term);
        let board = Self { comparison, activity: HashMap::new(), terminal, started: Instant::now(), drawn: None };
        board.comparison.variants.iter().for_each(|variant| board.log(variant, &report::state(variant)));
        board
    }

    pub fn comparison(&self) -> &Comparison {
        &self.comparison
    }

    pub fn update(&mut self, comparison: Comparison) {
        for (before, now) in self.comparison.variants.iter().zip(&comparison.variants) {
            if report::state(before) != report::state(now) {
                self.log(now, &report::state(now));
            }
        }
        self.comparison = comparison;
    }

    pub fn warn(&mut self, message: &str) {
        self.erase();
        tell(&format!("warning: {message}"));
    }

    pub fn hear(&mut self, notification: &Notification) {
        let Some(variant) = progress::thread(notification).and_then(|thread| self.variant(thread)) else { return };
        let lines = progress::lines(notification, &variant.cwd);
        lines.iter().for_each(|line| self.log(variant, line));
        if let Some(line) = lines.iter().map(|line| line.trim()).rfind(|line| !line.is_empty()) {
            self.activity.insert(variant.thread_id, line.to_owned());
        }
    }

    pub fn ask(&mut self, asker: ThreadId, question: &str) {
        self.erase();
        let name = self.variant(asker).map_or_else(|| format!("Thread {asker}"), |variant| one_line(&variant.label));
        tell_part(&format!("{name} {question}"));
    }

    pub fn draw(&mut self) {
        if self.terminal.is_some() && self.drawn.is_none_or(|(at, _)| at.elapsed() >= FRAME) {
            self.paint(Some(&self.footer()));
        }
    }

    /// A line that wrapped or scrolled off could not be drawn over, so the table is cut to the screen.
    fn paint(&mut self, footer: Option<&str>) {
        let Some(terminal) = &self.terminal else { return };
        let (rows, columns) = terminal.size();
        let activity = |variant: &Variant| {
            let activity = self.activity.get(&variant.thread_id).filter(|_| variant.status == VariantStatus::Running);
            activity.cloned().unwrap_or_default()
        };
        let table = report::progress(&self.comparison, activity);
        let lines: Vec<_> = table.lines().take(usize::from(rows).saturating_sub(2)).chain(footer).collect();
        let width = usize::from(columns).max(2) - 1;
        // Like all progress, it may fail without harm to the work.
        let _ = terminal
            .clear_last_lines(self.drawn.map_or(0, |(_, height)| height))
            .and_then(|()| lines.iter().try_for_each(|line| terminal.write_line(&fitted(line, width))))
            .and_then(|()| terminal.flush());
        self.drawn = Some((Instant::now(), lines.len()));
    }

    fn footer(&self) -> String {
        let variants = &self.comparison.variants;
        let ended = variants.iter().filter(|variant| !report::is_at_work(variant)).count();
        let elapsed = duration(self.started.elapsed().as_millis() as u64);
        format!("{ended} of {} done after {elapsed}. Ctrl-C cancels.", variants.len())
    }

    fn erase(&mut self) {
        if let (Some(terminal), Some((_, height))) = (&self.terminal, self.drawn.take()) {
            // The terminal may have echoed `^C` on the cursor's line.
            let _ =
                terminal.clear_line().and_then(|()| terminal.clear_last_lines(height)).and_then(|()| terminal.flush());
        }
    }

    fn log(&self, variant: &Variant, line: &str) {
        if self.terminal.is_none() {
            let width = self.comparison.variants.iter().map(|variant| variant.label.chars().count()).max();
            tell(&one_line(&format!("{:<width$} │ {line}", variant.label, width = width.unwrap_or(0))));
        }
    }

    fn variant(&self, thread_id: ThreadId) -> Option<&Variant> {
        self.comparison.variants.iter().find(|variant| variant.thread_id == thread_id)
    }
}

impl Drop for Board {
    fn drop(&mut self) {
        self.erase();
        // No result will take the table's place.
        if self.comparison.status == ComparisonStatus::Running {
            self.paint(None);
        }
    }
}
