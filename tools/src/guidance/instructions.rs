//! `AGENTS.md`: the home's, and one from each folder between the project's root and the cwd.

use std::path::{Path, PathBuf};

use rookery_domain::{Guide, Library, prompt};

use super::reader::{Document, Reader};
use crate::evidence::Evidence;

const NAMES: [&str; 2] = ["AGENTS.override.md", "AGENTS.md"];
const MAX_HOME_BYTES: usize = 256 << 10;

pub struct Found {
    pub guide: Option<Guide>,
    pub sources: Vec<String>,
    pub problems: Vec<String>,
}

pub fn find(library: &Library, folders: &[&Path], reader: &Reader, evidence: &mut Evidence) -> Found {
    let mut problems = Vec::new();
    let mut read = |path: PathBuf, project: Option<&Path>, room: usize| {
        evidence.look(&path).ok()?;
        let document = reader.read(&path, project, room).inspect_err(|cause| {
            evidence.note_failure(cause);
            problems.push(format!("{} is left out: {cause}", path.display()));
        });
        Some((path, document.ok()?))
    };
    let is_blank = |document: &Document| document.excerpt.text.trim().is_empty() && !document.excerpt.is_cut;

    let in_home = NAMES.iter().filter_map(|name| read(library.home.join(name), None, MAX_HOME_BYTES));
    let mut files = Vec::from_iter(in_home.into_iter().find(|(_, document)| !is_blank(document)));
    let (from_home, mut room) = (files.len(), library.max_bytes);
    for folder in folders.iter().filter(|_| library.max_bytes > 0) {
        let mut names = NAMES.into_iter().chain(library.fallback_names.iter().map(String::as_str));
        let Some((path, document)) = names.find_map(|name| read(folder.join(name), Some(folders[0]), room)) else {
            continue;
        };
        if !is_blank(&document) && files.iter().all(|(_, other)| other.real_path != document.real_path) {
            room -= document.excerpt.text.len();
            files.push((path, document));
        }
    }

    for (position, (path, document)) in files.iter().enumerate() {
        if document.excerpt.is_cut {
            let limit = match position < from_home {
                true => format!("it may have {MAX_HOME_BYTES} bytes"),
                false => format!("`project_doc_max_bytes` allows {} for all of a project's files", library.max_bytes),
            };
            problems.push(format!("{} is cut short: {limit}", path.display()));
        }
        if document.is_garbled {
            problems.push(format!("{} has bytes that are not text: save it as UTF-8", path.display()));
        }
    }
    let excerpts = files.iter().map(|(path, document)| (path.as_path(), &document.excerpt));
    Found {
        guide: (!files.is_empty()).then(|| prompt::instructions(excerpts)),
        sources: files.iter().map(|(path, _)| path.to_string_lossy().into_owned()).collect(),
        problems,
    }
}
