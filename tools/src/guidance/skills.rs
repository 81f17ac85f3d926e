//! Finds skills, and reads those that a message calls for.

use std::{
    collections::{HashSet, VecDeque},
    fs, io,
    path::{Path, PathBuf},
};

use rookery_domain::{
    Guide, Library, Part, SkillSelector,
    prompt::{self, Excerpt},
};
use rookery_os::folder::{Kind, Status};
use rookery_protocol::{SkillError, SkillMetadata, SkillScope};

use super::{
    manifest::{self, Extras, Manifest},
    reader::{Document, Reader},
};
use crate::{evidence::Evidence, files::resolved};

const FILE: &str = "SKILL.md";
const EXTRAS: &str = "agents/openai.yaml";
const IN_PROJECT: [&str; 3] = [".agents/skills", ".rookery/skills", ".codex/skills"];
const OF_ADMIN: &str = "/etc/codex/skills";

const MAX_DEPTH: usize = 6;
/// Under one root.
const MAX_FOLDERS: usize = 2000;
const MAX_ENTRIES_PER_FOLDER: usize = 10_000;
const MAX_MANIFEST_BYTES: usize = 32 << 10;
const MAX_SKILL_BYTES: usize = 128 << 10;
const MAX_SKILLS_PER_MESSAGE: usize = 16;

/// The nearest come first: those of the cwd, up to the project's root, then the user's and the machine's.
#[derive(Default, PartialEq)]
pub struct Skills {
    found: Vec<Skill>,
    pub errors: Vec<SkillError>,
    /// What the model is told of them.
    pub catalogue: Option<Guide>,
}

#[derive(PartialEq)]
struct Skill {
    metadata: SkillMetadata,
    real_path: PathBuf,
    project: Option<PathBuf>,
    is_manual: bool,
    /// So that an edit of its body is a change too.
    status: Status,
}

struct Search<'a> {
    library: &'a Library,
    reader: &'a Reader<'a>,
    evidence: &'a mut Evidence,
    /// The real paths of folders, so that no link leads in a circle or to a skill twice.
    visited: HashSet<PathBuf>,
    skills: Skills,
}

impl Skills {
    pub(super) fn find(library: &Library, folders: &[&Path], reader: &Reader, evidence: &mut Evidence) -> Self {
        let mut search = Search { library, reader, evidence, visited: HashSet::new(), skills: Self::default() };
        let own = [Some(library.home.join("skills")), library.user_home.as_ref().map(|home| home.join(IN_PROJECT[0]))];
        let in_project = folders.iter().rev().flat_map(|folder| IN_PROJECT.map(|name| folder.join(name)));
        for root in in_project.filter(|root| !own.iter().flatten().any(|own| own == root)) {
            search.root(&root, SkillScope::Repo, Some(folders[0]));
        }
        for root in library.extra_skill_roots.iter().chain(own.iter().flatten()) {
            search.root(root, SkillScope::User, None);
        }
        search.root(OF_ADMIN.as_ref(), SkillScope::Admin, None);

        let offered = search.skills.found.iter().filter(|skill| skill.metadata.enabled && !skill.is_manual);
        let lines: Vec<[&str; 3]> =
            offered.map(|Skill { metadata: it, .. }| [&*it.name, &it.description, &it.path]).collect();
        let catalogue = (!lines.is_empty()).then(|| prompt::catalogue(&lines));
        Self { catalogue, ..search.skills }
    }

    pub fn list(&self) -> impl Iterator<Item = &SkillMetadata> {
        self.found.iter().map(|skill| &skill.metadata)
    }

    /// False for a message that certainly calls for none. It reads no file.
    pub fn may_be_called_for(&self, parts: &[Part]) -> bool {
        parts.iter().any(|part| match part {
            Part::Text { text, .. } => !self.found.is_empty() && text.contains('$'),
            other => matches!(other, Part::Skill { .. }),
        })
    }

    pub(super) fn called_for(&self, parts: &[Part], reader: &Reader) -> (Vec<Part>, Vec<String>) {
        let (mut wanted, mut warnings) = (Vec::<&Skill>::new(), Vec::new());
        for part in parts {
            let Part::Skill { name, path } = part else { continue };
            let real = resolved(path.as_ref());
            match self.found.iter().find(|skill| is_at(&skill.real_path, &real)).or_else(|| self.named(name)) {
                Some(skill) if skill.metadata.enabled => wanted.push(skill),
                Some(_) => warnings.push(format!("The skill {name:.100} is left out: it is disabled")),
                None => warnings.push(format!("The skill {name:.100} is left out: {path:.1000} is not a known skill")),
            }
        }
        let texts = parts.iter().filter_map(|part| if let Part::Text { text, .. } = part { Some(text) } else { None });
        // An app that sends an item for a mention has said which skill of that name it means.
        let mut names: HashSet<&str> = self.list().map(|skill| &*skill.name).collect();
        wanted.iter().for_each(|skill| _ = names.remove(&*skill.metadata.name));
        let mentioned = texts.flat_map(|text| mentions(text)).filter(|name| names.remove(name));
        wanted.extend(mentioned.filter_map(|name| self.named(name)));
        let mut seen = HashSet::new();
        wanted.retain(|skill| seen.insert(&skill.real_path));

        let mut texts = Vec::new();
        for skill in wanted {
            match skill.text(reader, texts.len()) {
                Ok(text) => texts.push(Part::SkillText(text.into())),
                Err(cause) => warnings.push(format!("The skill {} is left out: {cause}", skill.metadata.name)),
            }
        }
        (texts, warnings)
    }

    fn named(&self, name: &str) -> Option<&Skill> {
        self.found.iter().find(|skill| skill.metadata.enabled && skill.metadata.name == name)
    }
}

impl Skill {
    fn text(&self, reader: &Reader, taken: usize) -> Result<String, String> {
        if taken == MAX_SKILLS_PER_MESSAGE {
            return Err(format!("a message may call for {MAX_SKILLS_PER_MESSAGE} at most"));
        }
        let SkillMetadata { name, path, .. } = &self.metadata;
        let document = reader.read(path.as_ref(), self.project.as_deref(), MAX_SKILL_BYTES);
        let Excerpt { text, is_cut } = document.map_err(|cause| cause.to_string())?.excerpt;
        Ok(prompt::skill(name, path, &Excerpt { text: manifest::split(&text)?.1.to_owned(), is_cut }))
    }
}

impl Search<'_> {
    /// Level by level, so that one vast folder hides none of its neighbours.
    fn root(&mut self, root: &Path, scope: SkillScope, project: Option<&Path>) {
        let (mut pending, mut met) = (VecDeque::from([(root.to_owned(), 0)]), 0);
        while let Some((folder, depth)) = pending.pop_front() {
            let is_folder = self.evidence.look(&folder).is_ok_and(|status| status.kind == Kind::Folder);
            if !is_folder || !self.visited.insert(resolved(&folder)) {
                continue;
            }
            let names = match candidates(&folder) {
                Ok(names) => names,
                Err(cause) => {
                    self.fail(&folder, cause);
                    continue;
                }
            };
            for name in names {
                if name == FILE {
                    self.add(&folder, scope, project);
                } else if depth < MAX_DEPTH {
                    met += 1;
                    pending.extend((met <= MAX_FOLDERS).then(|| (folder.join(name), depth + 1)));
                }
            }
        }
        if met > MAX_FOLDERS {
            self.report(root, format!("only the first {MAX_FOLDERS} folders in it were searched for skills"));
        }
    }

    fn add(&mut self, folder: &Path, scope: SkillScope, project: Option<&Path>) {
        let path = folder.join(FILE);
        let (status, document) = match self.read(&path, project) {
            Ok(read) => read,
            Err(cause) => return self.fail(&path, cause),
        };
        let folder_name = folder.file_name().unwrap_or_default().to_string_lossy();
        let Manifest { name, description, short_description, is_manual } =
            match Manifest::parse(&document.excerpt.text, &folder_name) {
                Ok(manifest) => manifest,
                Err(cause) => return self.report(&path, cause),
            };
        let mut extras = self.extras(&folder.join(EXTRAS), project).unwrap_or_default();
        let is_manual = is_manual || extras.is_manual();
        let metadata = SkillMetadata {
            enabled: is_enabled(self.library, Some(&name), Some(&document.real_path)),
            name,
            description,
            short_description,
            interface: extras.take_interface(folder),
            dependencies: extras.dependencies,
            path: path.to_string_lossy().into_owned(),
            scope,
            plugin_id: None,
        };
        let project = project.map(Path::to_owned);
        self.skills.found.push(Skill { metadata, real_path: document.real_path, project, is_manual, status });
    }

    /// A fault here is reported, and the skill still counts.
    fn extras(&mut self, path: &Path, project: Option<&Path>) -> Option<Extras> {
        let document = match self.read(path, project) {
            Err(cause) if matches!(cause.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) => None,
            read => read.map_err(|cause| self.fail(path, cause)).ok(),
        };
        Extras::parse(&document?.1.excerpt.text).map_err(|cause| self.report(path, cause)).ok()
    }

    fn read(&mut self, path: &Path, project: Option<&Path>) -> io::Result<(Status, Document)> {
        let status = self.evidence.look(path)?;
        let document = self.reader.read(path, project, MAX_MANIFEST_BYTES)?;
        if document.is_garbled {
            return Err(io::Error::other("it has bytes that are not text: save it as UTF-8"));
        }
        Ok((status, document))
    }

    fn fail(&mut self, path: &Path, cause: io::Error) {
        self.evidence.note_failure(&cause);
        self.report(path, cause.to_string());
    }

    fn report(&mut self, path: &Path, message: String) {
        self.skills.errors.push(SkillError { path: path.to_string_lossy().into_owned(), message });
    }
}

/// The names in `folder` that may be a skill or lead to one, sorted.
fn candidates(folder: &Path) -> io::Result<Vec<String>> {
    let mut names = Vec::new();
    for entry in fs::read_dir(folder)?.take(MAX_ENTRIES_PER_FOLDER) {
        let entry = entry?;
        let Ok(name) = entry.file_name().into_string() else { continue };
        if name == FILE || !(name.starts_with('.') || name == "node_modules" || entry.file_type()?.is_file()) {
            names.push(name);
        }
    }
    names.sort();
    Ok(names)
}

/// A switch by path comes before one by name, and a later one before an earlier.
pub fn is_enabled(library: &Library, name: Option<&str>, real_path: Option<&Path>) -> bool {
    let last = |fits: &dyn Fn(&SkillSelector) -> bool| library.switches.iter().rfind(|(selector, _)| fits(selector));
    last(&|it| matches!(it, SkillSelector::Path(path) if real_path.is_some_and(|real| is_at(real, &resolved(path)))))
        .or_else(|| last(&|it| matches!(it, SkillSelector::Name(other) if Some(&**other) == name)))
        .is_none_or(|(_, enabled)| *enabled)
}

fn is_at(skill: &Path, file_or_folder: &Path) -> bool {
    skill == file_or_folder || skill == resolved(&file_or_folder.join(FILE))
}

/// What may be the name in each `$name`. Scripts such as Chinese put no space after it.
fn mentions(text: &str) -> impl Iterator<Item = &str> {
    let is_inside = |character: char| character.is_alphanumeric() || matches!(character, '-' | '_' | '.' | ':');
    let starts = text.match_indices('$').map(|(at, _)| at);
    starts.filter(|at| !text[..*at].ends_with(|it: char| it.is_ascii_alphanumeric() || it == '\\')).flat_map(
        move |at| {
            let word = text[at + 1..].split(|character| !is_inside(character)).next().unwrap_or_default();
            let ascii = word.split_once(|character: char| !character.is_ascii()).map(|(start, _)| start);
            [word].into_iter().chain(ascii).map(|name| name.trim_end_matches(['.', ':', '-']))
        },
    )
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_mention_ends_where_its_name_does() {
        let text = r"$one, ($two-2) and [$pack:three](x). Not a$b or \$c, but $four. 用$five吧";
        assert_eq!(super::mentions(text).collect::<Vec<_>>(), ["one", "two-2", "pack:three", "four", "five吧", "five"]);
    }
}
