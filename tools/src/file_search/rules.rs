//! The ignore files that hold in a folder. A folder shares those of its parent.

use std::{
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher},
    path::{Path, PathBuf},
    sync::{Arc, OnceLock},
};

use encoding_rs::UTF_8;
use ignore::gitignore::{Gitignore, GitignoreBuilder};

use crate::workspace::{UserPaths, exclude_files, read_git_settings};

/// The later overrides the earlier.
pub const FILES: [&str; 2] = [".gitignore", ".ignore"];

#[derive(Clone, Default)]
pub struct Rules(Option<Arc<List>>);

struct List {
    outer: Rules,
    folder: PathBuf,
    text: Vec<u8>,
    /// Compiled when a folder is listed, which a search of an unchanged tree never does.
    patterns: OnceLock<Gitignore>,
    fingerprint: u64,
}

impl Rules {
    /// What holds in `root` before its own files count: the user's, its repository's and those of the folders between.
    pub fn around(root: &Path, user: &UserPaths) -> Self {
        let Some(top) = root.ancestors().find(|folder| folder.join(".git").exists()) else { return Self::default() };
        let between: Vec<&Path> = root.ancestors().skip(1).take_while(|folder| folder.starts_with(top)).collect();
        let of_repository = Self::default().with(top, exclude_files(top, user));
        between.iter().rfold(of_repository, |rules, folder| rules.with(folder, FILES.map(|name| folder.join(name))))
    }

    /// With those of `files` that can be read, whose patterns start at `folder`.
    pub fn with(self, folder: &Path, files: impl IntoIterator<Item = PathBuf>) -> Self {
        files.into_iter().filter_map(|file| read_git_settings(&file)).fold(self, |outer, text| {
            let fingerprint = BuildHasherDefault::<DefaultHasher>::new().hash_one((outer.fingerprint(), folder, &text));
            Self(Some(Arc::new(List {
                outer,
                folder: folder.to_owned(),
                text,
                patterns: OnceLock::new(),
                fingerprint,
            })))
        })
    }

    /// The same for the same rules.
    pub fn fingerprint(&self) -> u64 {
        self.0.as_ref().map_or(0, |list| list.fingerprint)
    }

    pub fn exclude(&self, path: &Path, is_folder: bool) -> bool {
        let lists = std::iter::successors(self.0.as_deref(), |list| list.outer.0.as_deref());
        let mut verdicts = lists.map(|list| list.patterns.get_or_init(|| list.compile()).matched(path, is_folder));
        verdicts.find(|verdict| !verdict.is_none()).is_some_and(|verdict| verdict.is_ignore())
    }
}

impl List {
    /// As for git, a line that is no pattern matches nothing.
    fn compile(&self) -> Gitignore {
        let mut builder = GitignoreBuilder::new(&self.folder);
        UTF_8.decode(&self.text).0.lines().for_each(|line| drop(builder.add_line(None, line)));
        builder.build().unwrap_or_else(|_| Gitignore::empty())
    }
}
