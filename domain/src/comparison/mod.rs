//! A comparison's events, and what follows from them. It has a log of its own, which is stored as a thread's is.

mod flags;

use std::sync::Arc;

pub use flags::changed_tests;
use serde::{Deserialize, Serialize};

use crate::{
    Checkpoint, ComparisonId, Ending, Exit, FileSpan, FileStat, Millis, Seq, Settings, SettingsChange, Text, ThreadId,
    Usage, UserMessage,
};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Event {
    Planned(Arc<Plan>),
    /// The variant's number in the plan, and what became of it.
    Variant(usize, Step),
    Cancelled,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Plan {
    pub parent: ThreadId,
    /// Every variant starts from this much of the parent's log, and from these files.
    pub cut: Seq,
    pub files: Checkpoint,
    pub check: Option<Check>,
    pub budget: crate::Budget,
    pub variants: Vec<VariantPlan>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Check {
    pub script: Text,
    pub timeout_ms: u64,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct VariantPlan {
    pub label: String,
    pub thread: ThreadId,
    pub settings: Settings,
    pub message: Arc<UserMessage>,
}

/// A variant as a client asks for it.
#[derive(Debug, Clone)]
pub struct Wish {
    pub label: String,
    pub change: SettingsChange,
    pub message: Arc<UserMessage>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Step {
    /// Its folder is made and set up.
    Prepared {
        base: Checkpoint,
        notes: Vec<String>,
    },
    /// Its turn has ended, and left this.
    Worked(Box<Work>),
    Judged {
        check: Option<Exit>,
        notes: Vec<String>,
        /// What changed during the check, and was put back.
        undone: Option<Box<FileSpan>>,
    },
    Failed(String),
    Reopened,
    /// The intent to change the parent's folder. It is on disk before any file changes.
    Promoting(Box<Promotion>),
    PromotionEnded {
        applied: bool,
    },
    Discarded {
        note: Option<String>,
    },
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Work {
    pub files: Checkpoint,
    /// How far the variant's log had come.
    pub seq: Seq,
    pub at: Millis,
    pub ending: Ending,
    pub size: DiffSize,
    pub changed_tests: Vec<String>,
    pub usage: Usage,
    pub duration_ms: u64,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct DiffSize {
    pub files: u64,
    pub insertions: u64,
    pub deletions: u64,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Promotion {
    /// The variant's files.
    pub from: Checkpoint,
    /// The change of the parent's.
    pub span: FileSpan,
    /// What the parent's model is told.
    pub note: Text,
}

#[derive(Debug, Clone, PartialEq)]
pub struct State {
    pub id: ComparisonId,
    pub created_at: Millis,
    pub plan: Arc<Plan>,
    pub variants: Vec<Variant>,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Variant {
    pub stage: Stage,
    pub base: Option<Checkpoint>,
    pub work: Option<Box<Work>>,
    pub check: Option<Exit>,
    pub failure: Option<String>,
    pub setup_notes: Vec<String>,
    pub last_notes: Vec<String>,
    pub undone: Option<Box<FileSpan>>,
    pub promoting: Option<Box<Promotion>>,
    pub is_promoted: bool,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Stage {
    #[default]
    Preparing,
    Working,
    Checking,
    Finished,
    Cancelled,
    Discarded,
}

/// A comparison's log is kept under its own id.
pub fn stream_of(id: ComparisonId) -> ThreadId {
    ThreadId::from_bytes(*id.as_bytes())
}

pub fn id_of(stream: ThreadId) -> ComparisonId {
    ComparisonId::from_bytes(*stream.as_bytes())
}

impl State {
    pub fn fold(state: &mut Option<Self>, id: ComparisonId, at: Millis, event: &Event) {
        match (event, state) {
            (Event::Planned(plan), state) => {
                let variants = vec![Variant::default(); plan.variants.len()];
                *state = Some(Self { id, created_at: at, plan: plan.clone(), variants });
            }
            (event, Some(state)) => state.apply(event),
            (_, None) => {}
        }
    }

    pub fn apply(&mut self, event: &Event) {
        match event {
            Event::Planned(_) => {}
            Event::Variant(number, step) => self.variants.get_mut(*number).into_iter().for_each(|it| it.apply(step)),
            Event::Cancelled => {
                self.variants.iter_mut().filter(|it| it.is_running()).for_each(|it| it.stage = Stage::Cancelled);
            }
        }
    }

    pub fn is_running(&self) -> bool {
        self.variants.iter().any(Variant::is_running)
    }

    /// The variants' numbers, best first: passing checks, then those that changed something, then smaller diffs,
    /// then fewer tokens.
    pub fn ranking(&self) -> Vec<usize> {
        let mut numbers: Vec<usize> = (0..self.variants.len()).collect();
        numbers.sort_by_key(|number| {
            let variant = &self.variants[*number];
            let Some(work) = &variant.work else { return (true, true, u64::MAX, u64::MAX, u64::MAX) };
            let passed = match self.plan.check {
                Some(_) => variant.check.as_ref().is_some_and(Exit::succeeded),
                None => work.ending == Ending::Completed,
            };
            let DiffSize { files, insertions, deletions } = work.size;
            (!passed, files == 0, insertions + deletions, files, work.usage.input.saturating_add(work.usage.output))
        });
        numbers
    }
}

impl Variant {
    pub fn is_running(&self) -> bool {
        matches!(self.stage, Stage::Preparing | Stage::Working | Stage::Checking)
    }

    fn apply(&mut self, step: &Step) {
        match step.clone() {
            Step::Prepared { base, notes } => {
                (self.stage, self.base, self.setup_notes) = (Stage::Working, Some(base), notes)
            }
            Step::Worked(work) if self.stage == Stage::Cancelled => self.work = Some(work),
            Step::Worked(work) => (self.stage, self.work) = (Stage::Checking, Some(work)),
            Step::Judged { check, notes, undone } => {
                (self.stage, self.check, self.last_notes, self.undone) = (Stage::Finished, check, notes, undone)
            }
            Step::Failed(reason) => (self.stage, self.failure) = (Stage::Finished, Some(reason)),
            Step::Reopened => {
                self.stage = if self.base.is_some() { Stage::Working } else { Stage::Preparing };
                (self.check, self.failure, self.last_notes, self.is_promoted) = (None, None, Vec::new(), false);
            }
            Step::Promoting(promotion) => self.promoting = Some(promotion),
            Step::PromotionEnded { applied } => {
                (self.promoting, self.is_promoted) = (None, self.is_promoted || applied)
            }
            Step::Discarded { note } => (self.stage, self.last_notes) = (Stage::Discarded, note.into_iter().collect()),
        }
    }
}

impl Event {
    pub fn checkpoints(&self) -> Vec<&Checkpoint> {
        match self {
            Self::Planned(plan) => vec![&plan.files],
            Self::Variant(_, Step::Prepared { base, .. }) => vec![base],
            Self::Variant(_, Step::Worked(work)) => vec![&work.files],
            Self::Variant(_, Step::Judged { undone: Some(span), .. }) => vec![&span.before, &span.after],
            Self::Variant(_, Step::Promoting(it)) => vec![&it.from, &it.span.before, &it.span.after],
            _ => Vec::new(),
        }
    }
}

impl DiffSize {
    pub fn of(files: &[FileStat]) -> Self {
        Self {
            files: files.len() as u64,
            insertions: files.iter().map(|file| file.insertions).sum(),
            deletions: files.iter().map(|file| file.deletions).sum(),
        }
    }
}
