//! Finds the instruction files and the skills that count in a folder. Everything here blocks.

mod instructions;
mod manifest;
mod reader;
mod skills;

use std::{
    num::NonZeroUsize,
    path::{Path, PathBuf},
    sync::Arc,
};

use lru::LruCache;
use parking_lot::Mutex;
use reader::Reader;
use rookery_domain::{Guide, Library, UserMessage};
pub use skills::{Skills, is_enabled};

use crate::{evidence::Evidence, files::resolved};

const REMEMBERED: NonZeroUsize = NonZeroUsize::new(64).expect("it is not zero");
/// Checking this many paths costs less than handing the work to another thread.
const GLANCE_PATHS: usize = 48;

/// One for the whole host.
pub struct Guides {
    secrets: Vec<PathBuf>,
    surveys: Mutex<LruCache<Place, Arc<Survey>>>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Place {
    pub cwd: PathBuf,
    pub library: Arc<Library>,
}

/// All that counts in one place.
pub struct Survey {
    pub instructions: Option<Guide>,
    /// The files that those are from.
    pub sources: Vec<String>,
    pub skills: Skills,
    /// For the user.
    pub problems: Vec<String>,
    evidence: Evidence,
}

impl Survey {
    /// It holds for as long as none of these changes, comes or goes.
    pub fn grounds(&self) -> impl Iterator<Item = &Path> {
        self.evidence.paths()
    }
}

impl Guides {
    pub(crate) fn new(secrets: Vec<PathBuf>) -> Self {
        Self { secrets, surveys: Mutex::new(LruCache::new(REMEMBERED)) }
    }

    /// The survey, if a glance shows that the last one holds.
    pub fn glance(&self, place: &Place) -> Option<Arc<Survey>> {
        self.last(place).filter(|last| last.evidence.cost() <= GLANCE_PATHS && last.evidence.holds())
    }

    pub fn survey(&self, place: &Place) -> Arc<Survey> {
        self.last(place).filter(|last| last.evidence.holds()).unwrap_or_else(|| {
            let survey = Arc::new(self.read(place));
            self.surveys.lock().put(place.clone(), survey.clone());
            survey
        })
    }

    /// `message` with the text of each skill that it calls for, and a warning for each that cannot be had.
    pub fn with_skills(&self, survey: &Survey, message: &UserMessage) -> (UserMessage, Vec<String>) {
        let (texts, warnings) = survey.skills.called_for(&message.parts, &Reader::new(&self.secrets));
        let mut message = message.clone();
        message.parts.extend(texts);
        (message, warnings)
    }

    fn last(&self, place: &Place) -> Option<Arc<Survey>> {
        self.surveys.lock().get(place).cloned()
    }

    fn read(&self, Place { cwd, library }: &Place) -> Survey {
        let (mut evidence, reader) = (Evidence::default(), Reader::new(&self.secrets));
        let real_cwd = resolved(cwd);
        if real_cwd != *cwd {
            // The link may come to lead elsewhere.
            let _ = evidence.look(cwd);
        }
        let folders = project_folders(&real_cwd, library, &mut evidence);
        let instructions::Found { guide, sources, mut problems } =
            instructions::find(library, &folders, &reader, &mut evidence);
        let skills = Skills::find(library, &folders, &reader, &mut evidence);
        problems
            .extend(skills.errors.iter().map(|error| format!("There is a fault in {}: {}", error.path, error.message)));
        Survey { instructions: guide, sources, skills, problems, evidence }
    }
}

/// From the project's root down to `cwd`. Outside a project, `cwd` alone.
fn project_folders<'a>(cwd: &'a Path, library: &Library, evidence: &mut Evidence) -> Vec<&'a Path> {
    let is_root = |folder: &Path| library.root_markers.iter().any(|marker| evidence.exists(folder.join(marker)));
    let depth = cwd.ancestors().position(is_root).unwrap_or_default();
    let mut folders: Vec<&Path> = cwd.ancestors().take(depth + 1).collect();
    folders.reverse();
    folders
}
