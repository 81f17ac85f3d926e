//! What lists show of a thread.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::{Event, Metadata, Millis, Part, Record, Settings, ThreadId};

const PREVIEW_CHARS: usize = 300;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Summary {
    pub id: ThreadId,
    pub origin: Origin,
    pub created_at: Millis,
    pub updated_at: Millis,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// The start of the first message, once there is one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub preview: Option<String>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub archived: bool,
    pub settings: Arc<Settings>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub metadata: Option<Box<Metadata>>,
}

/// Who made a thread, and from what.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Origin {
    pub source: Source,
    /// The client's name.
    pub client: String,
    /// The client's own label for this kind of thread.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub label: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub forked_from: Option<ThreadId>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub idempotency_key: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub spawned_by: Option<Spawner>,
}

/// A sub-agent's parent.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Spawner {
    pub thread: ThreadId,
    /// The sub-agent's own: 1 if the parent is none.
    pub depth: u32,
}

impl Origin {
    pub fn new(source: Source, client: String) -> Self {
        Self { source, client, label: None, forked_from: None, idempotency_key: None, spawned_by: None }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Source {
    App,
    Exec,
    SubAgent,
    /// No thread at all.
    Comparison,
}

impl Summary {
    pub fn new(id: ThreadId, origin: Origin, settings: Settings, now: Millis) -> Self {
        let settings = Arc::new(settings);
        Self {
            id,
            origin,
            created_at: now,
            updated_at: now,
            name: None,
            preview: None,
            archived: false,
            settings,
            metadata: None,
        }
    }

    /// Folds a record into a thread's summary, which the thread's first record creates.
    pub fn fold(summary: &mut Option<Self>, record: &Record) {
        match (&record.event, summary) {
            (Event::Opened { summary: opened, .. }, summary) => *summary = Some(Self::clone(opened)),
            (Event::Configured(settings), Some(summary)) => summary.settings = settings.clone(),
            (Event::Named(name), Some(summary)) => summary.name = Some(name.clone()),
            (Event::Annotated(metadata), Some(summary)) => summary.metadata = Some(metadata.clone()),
            (Event::GoalStated { objective, .. }, Some(summary)) => {
                summary.preview.get_or_insert_with(|| start_of(objective));
            }
            (Event::Archived, Some(summary)) => summary.archived = true,
            (Event::Unarchived, Some(summary)) => summary.archived = false,
            (Event::UserSaid(message), Some(summary)) => {
                summary.preview.get_or_insert_with(|| preview(&message.parts));
                summary.updated_at = record.at;
            }
            // Clients see seconds, so a turn that ends within its first one spares the store a rewrite of its indexes.
            (Event::TurnEnded { .. }, Some(summary)) if record.at / 1000 > summary.updated_at / 1000 => {
                summary.updated_at = record.at;
            }
            _ => {}
        }
    }

    /// Apps open threads ahead of need. One that nobody wrote to or named stays out of lists.
    pub fn is_listed(&self) -> bool {
        self.preview.is_some() || self.name.is_some()
    }
}

pub(crate) fn preview(parts: &[Part]) -> String {
    let text = parts.iter().find_map(|part| if let Part::Text { text, .. } = part { Some(&**text) } else { None });
    start_of(text.unwrap_or_default())
}

fn start_of(text: &str) -> String {
    text.trim().chars().take(PREVIEW_CHARS).collect()
}
