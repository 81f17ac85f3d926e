//! Which paths git would ignore, for a walk that goes down from the root. Paths are from the root, as bytes.

use std::{cell::OnceCell, ffi::OsStr, path::Path};

use gix_ignore::glob::{Pattern, pattern::Case, wildmatch::Mode};
use rookery_os::{bytes::OsStrExt, folder::Folder};

use super::{Repository, UserPaths, config::Config, index::Tracked, read, read_in};
use crate::workspace::limits::MAX_SETTINGS_BYTES;

pub struct Rules<'a> {
    root: &'a Path,
    case: Case,
    /// Later ones win.
    lists: Vec<Scoped<Vec<Pattern>>>,
    /// The innermost is last. An index is read only once it matters.
    repositories: Vec<Scoped<(Repository, OnceCell<Tracked>)>>,
}

/// Holds for the paths under one folder.
struct Scoped<T> {
    /// The length of the folder's path with its final slash. Zero for the root.
    prefix: usize,
    value: T,
}

impl<'a> Rules<'a> {
    pub fn new(root: &'a Path, user: &UserPaths) -> Self {
        let repository = Repository::at(root);
        let config = Config::load(user, repository.as_ref());
        let case = if config.is_on("core.ignorecase") { Case::Fold } else { Case::Sensitive };
        let mut rules = Self { root, case, lists: Vec::new(), repositories: Vec::new() };
        rules.add_list(0, config.global_ignore_file(user, root).and_then(|path| read(&path, MAX_SETTINGS_BYTES)));
        rules.add_repository(0, repository);
        rules
    }

    /// `prefix` is the path of `folder` with a final slash, and `has` says whether a name is in it.
    pub fn enter(&mut self, folder: &Folder, prefix: &[u8], has: impl Fn(&str) -> bool) {
        if !prefix.is_empty() && has(super::GIT) {
            self.add_repository(prefix.len(), Repository::at(&self.root.join(OsStr::from_bytes(prefix))));
        }
        if has(".gitignore") {
            self.add_list(prefix.len(), read_in(folder, ".gitignore".as_ref(), MAX_SETTINGS_BYTES));
        }
    }

    pub fn leave(&mut self, prefix: &[u8]) {
        self.lists.retain(|list| list.prefix < prefix.len());
        self.repositories.retain(|repository| repository.prefix < prefix.len());
    }

    pub fn is_tracked(&self, path: &[u8], is_folder: bool) -> bool {
        self.repositories.iter().rev().any(|Scoped { prefix, value: (repository, tracked) }| {
            tracked.get_or_init(|| Tracked::load(repository)).contains(&path[*prefix..], is_folder)
        })
    }

    pub fn is_empty(&self) -> bool {
        self.lists.is_empty()
    }

    /// Whether the rules exclude `path` itself, whatever they say of the folders above it.
    pub fn excludes(&self, path: &[u8], is_folder: bool) -> bool {
        let deciding = self.lists.iter().rev().find_map(|list| {
            let path = &path[list.prefix..];
            let name_start = memchr::memrchr(b'/', path).map(|slash| slash + 1);
            list.value.iter().rfind(|pattern| {
                let mode = Mode::NO_MATCH_SLASH_LITERAL;
                pattern.matches_repo_relative_path(path.into(), name_start, Some(is_folder), self.case, mode)
            })
        });
        deciding.is_some_and(|pattern| !pattern.is_negative())
    }

    /// Whether the rules exclude the folder at `path`, or one above it.
    pub fn exclude_folder(mut self, path: &Path) -> bool {
        let (mut prefix, mut parent) = (Vec::new(), self.root.to_owned());
        path.iter().any(|name| {
            if let Ok(folder) = Folder::open(&parent) {
                self.enter(&folder, &prefix, |name| name != super::GIT);
            }
            prefix.extend_from_slice(name.as_bytes());
            let is_excluded = self.excludes(&prefix, true);
            prefix.push(b'/');
            parent.push(name);
            is_excluded
        })
    }

    fn add_repository(&mut self, prefix: usize, repository: Option<Repository>) {
        let Some(repository) = repository else { return };
        self.add_list(prefix, read(&repository.common.join("info/exclude"), MAX_SETTINGS_BYTES));
        self.repositories.push(Scoped { prefix, value: (repository, OnceCell::new()) });
    }

    fn add_list(&mut self, prefix: usize, text: Option<Vec<u8>>) {
        let value: Vec<_> = gix_ignore::parse(&text.unwrap_or_default(), false).map(|(pattern, ..)| pattern).collect();
        self.lists.extend((!value.is_empty()).then_some(Scoped { prefix, value }));
    }
}
