//! What a model is to keep in mind besides the conversation: instruction files, the skills on offer, an app's context.
//!
//! Each topic is logged when it changes, and only then, so a thread's requests keep their prefix.

use std::{collections::BTreeMap, path::PathBuf, sync::Arc};

use serde::{Deserialize, Serialize};

use crate::Text;

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Topic {
    /// The app's words on the collaboration mode.
    Mode,
    Instructions,
    Skills,
    /// The skills that the goal's objective calls for.
    GoalSkills,
    /// An entry of `additionalContext`, by its key.
    Context(String),
}

/// The present word on a topic.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Guide {
    pub text: Text,
    /// Whether it speaks with the app's authority, as opposed to a file's or a stranger's.
    pub is_trusted: bool,
    /// Of both, so that a turn compares no texts.
    pub digest: u64,
}

impl Guide {
    pub fn new(text: String, is_trusted: bool) -> Self {
        let mut digest = [0; 8];
        blake3::Hasher::new().update(text.as_bytes()).update(&[is_trusted.into()]).finalize_xof().fill(&mut digest);
        // A number that any reader of an export can hold.
        Self { text: text.into(), is_trusted, digest: u64::from_le_bytes(digest) >> 11 }
    }
}

/// An app's context, by key.
pub type Context = BTreeMap<String, Guide>;

/// What holds as a message is sent.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Guidance {
    pub instructions: Option<Guide>,
    pub skills: Option<Guide>,
    /// Without it, the context stays as it is.
    pub context: Option<Context>,
}

/// Where instruction files and skills are looked for, and which count.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub struct Library {
    pub home: PathBuf,
    /// `$HOME`.
    pub user_home: Option<PathBuf>,
    /// For all of a project's instruction files together.
    pub max_bytes: usize,
    /// Tried in a folder that has no `AGENTS.md`.
    pub fallback_names: Vec<String>,
    /// The nearest folder that holds one of these is the project's root.
    pub root_markers: Vec<String>,
    pub switches: Vec<(SkillSelector, bool)>,
    pub extra_skill_roots: Arc<[PathBuf]>,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum SkillSelector {
    Name(String),
    /// Of a `SKILL.md`, or of its folder.
    Path(PathBuf),
}
