//! Rules files, in Codex's places and format.

pub mod required;
mod syntax;

use std::{
    fs,
    io::ErrorKind,
    path::{Path, PathBuf},
    sync::Arc,
};

use parking_lot::Mutex;
use rookery_domain::{Rule, Ruling, Settings};

use crate::{
    Config, ConfigError,
    file::{self, Encoding, read_protected_text, read_stored, unreadable},
};

const HOME_FOLDER: &str = "rules";
const PROJECT_FOLDERS: [&str; 2] = [".codex/rules", ".rookery/rules"];
const ACCEPTED: &str = "rules/default.rules";
/// Apart from the others, since Codex would let these commands out of the sandbox.
const ACCEPTED_IN_SANDBOX: &str = "rookery/sandboxed.rules";

/// The rules that were last read, which turns share until a file changes.
#[derive(Default)]
pub struct KnownRules {
    files: Option<Vec<(PathBuf, String)>>,
    rules: Arc<[Rule]>,
}

impl Config {
    /// The required rules, the user's as they are now, and those of the thread's project if that is trusted.
    pub fn rules(&self, settings: &Settings) -> Result<Arc<[Rule]>, ConfigError> {
        let (home, required) = (&self.stack.connection.home, &self.stack.requirements.rules);
        if self.stack.skips_rules {
            return Ok(required[..].into());
        }
        let mut paths = vec![home.join(ACCEPTED_IN_SANDBOX)];
        paths.extend(files_in(&home.join(HOME_FOLDER))?);
        for folder in self.trusted_around(settings, PROJECT_FOLDERS) {
            paths.extend(files_in(&folder)?);
        }
        let read = |path: PathBuf| read_protected_text(&path).map(|text| text.map(|text| (path, text))).transpose();
        let files: Vec<_> = paths.into_iter().filter_map(read).collect::<Result<_, _>>()?;
        let mut known = self.known_rules.lock();
        if known.files.as_ref() != Some(&files) {
            let parsed = files.iter().map(|(path, text)| parse(home, path, text)).collect::<Result<Vec<_>, _>>()?;
            *known = KnownRules { rules: [&required[..], &parsed.concat()].concat().into(), files: Some(files) };
        }
        Ok(known.rules.clone())
    }

    /// Allows commands that start with `words` from now on, in every thread. Blocks.
    pub fn remember_prefix(&self, words: &[String], only_in_sandbox: bool) -> Result<(), ConfigError> {
        static WRITING: Mutex<()> = Mutex::new(());
        let (_turn, home) = (WRITING.lock(), &self.stack.connection.home);
        let path = home.join(if only_in_sandbox { ACCEPTED_IN_SANDBOX } else { ACCEPTED });
        let (encoding, mut text) = Encoding::decode(&path, &read_stored(&path)?.unwrap_or_default())?;
        let line = syntax::allowing(words);
        if text.lines().any(|known| known == line) {
            return Ok(());
        }
        if !text.is_empty() && !text.ends_with('\n') {
            text.push('\n');
        }
        fs::create_dir_all(path.parent().unwrap_or(home))
            .and_then(|()| file::replace(home, &path, &encoding.encode(&format!("{text}{line}\n"))))
            .map_err(|cause| unreadable(&path, cause))
    }
}

fn parse(home: &Path, path: &Path, text: &str) -> Result<Vec<Rule>, ConfigError> {
    let allowing = if path == home.join(ACCEPTED_IN_SANDBOX) { Ruling::AllowInSandbox } else { Ruling::Allow };
    syntax::parse(text, allowing).map_err(|problem| unreadable(path, problem))
}

fn files_in(folder: &Path) -> Result<Vec<PathBuf>, ConfigError> {
    let listed = fs::read_dir(folder).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut paths: Vec<PathBuf> = match listed {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => Vec::new(),
        listed => listed.map_err(|cause| unreadable(folder, cause))?,
    };
    // Editors and macOS leave hidden files beside the real ones.
    let is_hidden = |path: &Path| path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
    paths.retain(|path| path.extension().is_some_and(|extension| extension == "rules") && !is_hidden(path));
    paths.sort();
    Ok(paths)
}
