//! Setting a comparison up, judging its variants, and promoting one.

use std::collections::HashMap;

use clap::Parser;
use crossterm::event::{KeyCode, KeyEvent};
use rookery_client::{
    compare::{Variants, report},
    layout::{changed_files, fitted},
    progress,
};
use rookery_protocol::{
    Comparison, ComparisonCancelParams, ComparisonCheckParams, ComparisonDiffParams, ComparisonDiscardParams,
    ComparisonPromoteParams, ComparisonResponse, ComparisonStartParams, ComparisonStatus, Notification, SandboxPolicy,
    ThreadId, ThreadSetNameParams, ThreadSettingsParams, TurnOverrides, Variant, VariantParams, VariantStatus,
};
use serde_json::Value;

use super::{App, View, messages::fresh_key};
use crate::{
    dialog::{Choice, Dialog, Field, some_words},
    show::{BAD, Block, Document, FAINT, GOOD, PLAIN, WARNING},
};

const NAME_COLUMNS: usize = 80;
const MAX_ACTIVITY_LINES: usize = 200;
const CHECK_LINES: usize = 12;

/// The view of one comparison.
pub struct Judging {
    pub comparison: Comparison,
    /// Until the user moves it, it is on the first row.
    selected: Option<ThreadId>,
    /// What each variant has been heard to do.
    pub activity: HashMap<ThreadId, Vec<String>>,
    /// For each variant that has ended, with the state that it shows.
    pub reports: HashMap<ThreadId, (Variant, Document)>,
}

impl Judging {
    /// While they run, each keeps its row.
    pub fn variants(&self) -> Vec<&Variant> {
        match self.comparison.status {
            ComparisonStatus::Running => self.comparison.variants.iter().collect(),
            _ => report::ranked(&self.comparison).collect(),
        }
    }

    pub fn selected_row(&self) -> usize {
        self.variants().iter().position(|variant| Some(variant.thread_id) == self.selected).unwrap_or(0)
    }

    fn select(&mut self, by: isize) {
        let wanted = self.selected_row().saturating_add_signed(by);
        self.selected = self.variants().get(wanted).map(|variant| variant.thread_id).or(self.selected);
    }

    pub fn scroll(&mut self, by: isize) {
        self.reports.values_mut().for_each(|(_, document)| _ = document.scroll_within(by));
    }

    pub fn hear(&mut self, notification: &Notification) {
        let thread = progress::thread(notification);
        if let Some(variant) = self.comparison.variants.iter().find(|variant| Some(variant.thread_id) == thread) {
            let lines = self.activity.entry(variant.thread_id).or_default();
            lines.extend(progress::lines(notification, &variant.cwd));
            lines.drain(..lines.len().saturating_sub(MAX_ACTIVITY_LINES));
        }
    }
}

#[derive(Parser)]
#[command(no_binary_name = true, disable_help_flag = true)]
struct VariantFlags {
    #[command(flatten)]
    variants: Variants,
}

/// Reads the flags that `rookery compare` takes for its variants.
fn variants(flags: &str, task: &str) -> Result<Vec<VariantParams>, String> {
    let words = shlex::split(flags).ok_or("A quote is not closed")?;
    let first_line = |error: clap::Error| error.to_string().lines().take(1).collect::<String>();
    VariantFlags::try_parse_from(words).map_err(first_line)?.variants.expand(Some(task)).map_err(|it| it.to_string())
}

fn report_on(variant: &Variant, changes: Block) -> Document {
    let mut blocks: Vec<_> = report::remarks(variant).into_iter().map(|it| Block::Text(it, WARNING)).collect();
    let output = variant.check.as_ref().map(|check| check.output.trim_end()).filter(|output| !output.is_empty());
    let check = output.map(|output| [Block::Text("The check said".into(), FAINT), Block::Output(output.into())]);
    // A long output would bury the changes.
    if output.is_some_and(|output| output.lines().count() > CHECK_LINES) {
        blocks.extend([changes, Block::Gap].into_iter().chain(check.into_iter().flatten()));
    } else {
        blocks.extend(check.into_iter().flat_map(|[title, output]| [title, output, Block::Gap]).chain([changes]));
    }
    Document::new(blocks)
}

impl App {
    pub(super) fn set_up_comparison(&mut self, task: &str) -> Result<(), &'static str> {
        let last_check = self.shown().comparison.as_ref().and_then(|last| last.check.clone());
        let rest = vec![
            Field::new("Which command passes in a good result?", last_check.map(|it| Choice::new(&it, &*it)))
                .or_words("Such as: cargo test. Leave it empty to judge by eye", |text| Ok(text.trim().into())),
            Field::new("Which variants?", []).or_words(
                "How many (3), or flags: -m MODEL -m OTHER, -v prompt=…",
                |text| {
                    let flags =
                        text.trim().parse::<u32>().map_or_else(|_| text.to_owned(), |count| format!("-n {count}"));
                    variants(&flags, "").map(|_| flags.into())
                },
            ),
        ];
        let first = Field::new("What should every variant do?", []).or_words("The task", some_words);
        let mut dialog = Dialog::new("Compare approaches", Vec::new(), first, rest);
        if !task.is_empty() {
            dialog.typed.give_back(task);
            dialog.press(KeyCode::Enter.into());
        }
        let finish = |app: &mut Self, answers: Vec<Value>| {
            let [task, check, flags] = [0, 1, 2].map(|at| answers[at].as_str().unwrap_or_default().to_owned());
            app.history.add(&format!("/compare {task}"));
            app.with_thread(move |app, id| app.start_comparison(id, &task, check, &flags));
        };
        self.dialog = Some((dialog, Box::new(finish)));
        Ok(())
    }

    fn start_comparison(&mut self, thread_id: ThreadId, task: &str, check: String, flags: &str) {
        let params = match variants(flags, task) {
            Ok(variants) => ComparisonStartParams {
                thread_id,
                variants,
                check: Some(check).filter(|check| !check.is_empty()),
                check_timeout_ms: None,
                budget: None,
                idempotency_key: Some(fresh_key()),
            },
            Err(problem) => return self.complain(problem),
        };
        let name = fitted(&format!("compare: {task}"), NAME_COLUMNS);
        let facts = self.conversation(thread_id).facts.as_ref();
        // A thread with neither a message nor a name is in no list.
        let needs_name = facts.is_some_and(|it| it.thread.name.is_none() && it.thread.preview.is_empty());
        let is_read_only = facts.is_some_and(|it| matches!(it.sandbox, SandboxPolicy::ReadOnly { .. }));
        let start = move |app: &mut Self| {
            app.conversation(thread_id).is_driven = true;
            app.insist(params, move |app, answer| match answer {
                Ok(started) => {
                    if needs_name {
                        app.insist(ThreadSetNameParams { thread_id, name }, |_, _| {});
                    }
                    app.take_comparison(started.comparison);
                    if app.current == Some(thread_id) && app.shown().draft.is_empty() {
                        app.show_comparison();
                    }
                }
                Err(cause) => app.complain(cause),
            });
        };
        if !is_read_only {
            return start(self);
        }
        let why = "Variants have this thread's rights, and it is read-only, so none could change a file.";
        self.confirm("Let it write?", vec![Block::Text(why.into(), PLAIN)], "Yes, in its own folder", move |app| {
            let overrides = TurnOverrides { permissions: Some(":workspace".into()), ..<_>::default() };
            app.attempt(ThreadSettingsParams { thread_id, overrides }, |app, _| start(app));
        });
    }

    pub(super) fn show_comparison(&mut self) {
        let Some(comparison) = self.shown().comparison.clone() else {
            return self.inform("This thread has no comparison: /compare starts one");
        };
        let (selected, activity, reports) = <_>::default();
        self.view = View::Comparison(Judging { comparison: comparison.clone(), selected, activity, reports });
        self.take_comparison(comparison);
    }

    pub(super) fn take_comparison(&mut self, comparison: Comparison) {
        if let Some(parent) = self.conversations.get_mut(&comparison.thread_id) {
            parent.take_comparison(comparison.clone());
        }
        let (comparison_id, View::Comparison(judging)) = (comparison.id, &mut self.view) else { return };
        if judging.comparison.id != comparison_id {
            return;
        }
        judging.reports.retain(|_, (shown, _)| comparison.variants.contains(shown));
        let lacks_report = |it: &&Variant| !report::is_at_work(it) && !judging.reports.contains_key(&it.thread_id);
        let ended: Vec<_> = comparison.variants.iter().filter(lacks_report).cloned().collect();
        judging.comparison = comparison;
        for variant in ended {
            let params = ComparisonDiffParams { comparison_id, label: variant.label.clone(), undone: false };
            self.insist(params, |app, answer| {
                let changes = match answer {
                    _ if variant.status == VariantStatus::Discarded => Block::Text("Its folder is gone".into(), FAINT),
                    Ok(it) if it.diff.is_empty() => Block::Text("It changed nothing".into(), FAINT),
                    Ok(it) => Block::Diff(it.diff),
                    Err(cause) => Block::Text(cause.to_string(), BAD),
                };
                if let View::Comparison(judging) = &mut app.view
                    && judging.comparison.variants.contains(&variant)
                {
                    let report = report_on(&variant, changes);
                    judging.reports.insert(variant.thread_id, (variant, report));
                }
            });
        }
    }

    pub(super) fn press_in_comparison(&mut self, key: KeyEvent) {
        let View::Comparison(judging) = &mut self.view else { return };
        let Some(variant) = judging.variants().get(judging.selected_row()).copied().cloned() else { return };
        let comparison_id = judging.comparison.id;
        let take = |app: &mut Self, answer: ComparisonResponse| app.take_comparison(answer.comparison);
        match key.code {
            KeyCode::Up | KeyCode::Left => judging.select(-1),
            KeyCode::Down | KeyCode::Right => judging.select(1),
            KeyCode::Enter if variant.status != VariantStatus::Preparing => self.open(variant.thread_id),
            KeyCode::Char('r') => {
                self.attempt(ComparisonCheckParams { comparison_id, label: Some(variant.label) }, take)
            }
            KeyCode::Char('c') => {
                self.confirm("Cancel the comparison?", Vec::new(), "Yes, and keep what is done", move |app| {
                    app.attempt(ComparisonCancelParams { comparison_id }, take);
                })
            }
            KeyCode::Char('d') => {
                let loss = Block::Text("Changes that were not promoted are lost.".into(), PLAIN);
                self.confirm("Discard every variant's folder?", vec![loss], "Discard", move |app| {
                    app.attempt(ComparisonDiscardParams { comparison_id, label: None }, take);
                });
            }
            KeyCode::Char('p') => {
                let params = ComparisonPromoteParams { comparison_id, label: variant.label.clone() };
                let what = format!(
                    "Its changes are merged into {}. Its result: {}.",
                    self.cwd().display(),
                    report::state(&variant)
                );
                let remarks = report::remarks(&variant).into_iter().map(|remark| Block::Text(remark, WARNING));
                let details = [Block::Text(what, PLAIN)].into_iter().chain(remarks).collect();
                self.confirm(&format!("Promote {}?", variant.label), details, "Promote", |app| app.promote(params));
            }
            _ => {}
        }
    }

    fn promote(&mut self, params: ComparisonPromoteParams) {
        let label = params.label.clone();
        self.attempt(params, move |app, promoted| {
            let files: Vec<_> =
                promoted.files.iter().map(|it| it.strip_prefix(app.cwd()).unwrap_or(it).into()).collect();
            let news = format!("Promoted {label}, which changed {}", changed_files(&files));
            app.conversation(promoted.comparison.thread_id).note(news, GOOD);
            app.take_comparison(promoted.comparison);
            if matches!(app.view, View::Comparison(_)) {
                app.view = View::Thread;
                app.inform("To remove the variants' folders: ctrl-p, then d");
            }
        });
    }
}
