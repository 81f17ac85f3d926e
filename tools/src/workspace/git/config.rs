//! The few of git's settings that decide which files count, or how a repository is laid out.

use std::{
    collections::HashMap,
    ffi::OsStr,
    path::{Path, PathBuf},
};

use rookery_domain::Environment;
use rookery_os::bytes::OsStrExt;

use super::{Repository, read};
use crate::workspace::limits::MAX_SETTINGS_BYTES;

const MAX_FILES: usize = 32;
const VARIABLES: [&str; 3] = ["HOME", "XDG_CONFIG_HOME", "GIT_CONFIG_GLOBAL"];

/// The values of [`VARIABLES`], which lead to the user's own settings. An unset one is empty.
#[derive(Default, PartialEq)]
pub struct UserPaths([PathBuf; 3]);

impl UserPaths {
    pub fn of(environment: &Environment) -> Self {
        let value = |wanted| environment.variables.iter().rfind(|(name, _)| name == wanted).map(|(_, it)| it.into());
        Self(VARIABLES.map(|name| value(name).unwrap_or_default()))
    }

    pub fn encode(&self) -> Vec<u8> {
        self.0.each_ref().map(|path| path.as_os_str().as_bytes()).join(&0)
    }

    pub fn decode(bytes: &[u8]) -> Self {
        let mut values = bytes.split(|&byte| byte == 0);
        Self(VARIABLES.map(|_| OsStr::from_bytes(values.next().unwrap_or_default()).into()))
    }

    fn in_home(&self, path: impl AsRef<Path>) -> Option<PathBuf> {
        let [home, ..] = &self.0;
        home.is_absolute().then(|| home.join(path))
    }

    fn in_git_folder(&self, name: &str) -> Option<PathBuf> {
        let [_, settings, _] = &self.0;
        let settings = if settings.is_absolute() { settings.clone() } else { self.in_home(".config")? };
        Some(settings.join("git").join(name))
    }

    fn config_files(&self) -> [Option<PathBuf>; 2] {
        let [.., only] = &self.0;
        if only.is_absolute() {
            [Some(only.clone()), None]
        } else {
            [self.in_git_folder("config"), self.in_home(".gitconfig")]
        }
    }

    fn expand(&self, value: &[u8], base: &Path) -> Option<PathBuf> {
        match value.strip_prefix(b"~/") {
            Some(rest) => self.in_home(OsStr::from_bytes(rest)),
            None => Some(base.join(OsStr::from_bytes(value))),
        }
    }
}

/// By `section.name` in lower case. The last value counts.
#[derive(Default)]
pub struct Config {
    values: HashMap<String, Vec<u8>>,
    files_read: usize,
}

impl Config {
    /// The system's, the user's and the repository's settings.
    pub fn load(user: &UserPaths, repository: Option<&Repository>) -> Self {
        let mut config = Self::default();
        let local = repository.map(|repository| repository.common.join("config"));
        for path in [Some("/etc/gitconfig".into())].into_iter().chain(user.config_files()).chain([local]).flatten() {
            config.add_file(&path, user, repository);
        }
        config
    }

    pub fn of_repository(repository: &Repository) -> Self {
        let mut config = Self::default();
        config.add_file(&repository.common.join("config"), &UserPaths::default(), Some(repository));
        config
    }

    pub fn get(&self, key: &str) -> Option<&[u8]> {
        self.values.get(key).map(Vec::as_slice)
    }

    pub fn is_on(&self, key: &str) -> bool {
        self.get(key).is_some_and(|value| matches!(&value.to_ascii_lowercase()[..], b"true" | b"yes" | b"on" | b"1"))
    }

    pub fn global_ignore_file(&self, user: &UserPaths, root: &Path) -> Option<PathBuf> {
        self.get("core.excludesfile").map_or_else(|| user.in_git_folder("ignore"), |value| user.expand(value, root))
    }

    fn add_file(&mut self, path: &Path, user: &UserPaths, repository: Option<&Repository>) {
        self.files_read += 1;
        let Some(text) = read(path, MAX_SETTINGS_BYTES).filter(|_| self.files_read <= MAX_FILES) else { return };
        let folder = path.parent().unwrap_or(path);
        for (section, name, value) in settings(&text) {
            let key = format!("{}.{name}", String::from_utf8_lossy(section)).to_ascii_lowercase();
            let applies = || repository.is_some_and(|it| condition_holds(section, user, it));
            if key == "include.path" || (key.starts_with("includeif ") && name == "path" && applies()) {
                user.expand(&value, folder).inspect(|included| self.add_file(included, user, repository));
            } else {
                self.values.insert(key, value);
            }
        }
    }
}

/// Of the conditions of `includeIf`, only `gitdir:` is understood.
fn condition_holds(section: &[u8], user: &UserPaths, repository: &Repository) -> bool {
    use gix_ignore::glob::wildmatch::Mode;
    let Some(pattern) = section.split(|&byte| byte == b'"').nth(1).and_then(|it| it.strip_prefix(b"gitdir:")) else {
        return false;
    };
    let Some(mut expanded) = user.expand(pattern, Path::new("**")) else { return false };
    if pattern.ends_with(b"/") {
        expanded.push("**");
    }
    let [pattern, path] = [&expanded, &repository.own].map(|path| path.as_os_str().as_bytes().into());
    gix_ignore::glob::wildmatch(pattern, path, Mode::NO_MATCH_SLASH_LITERAL)
}

/// Each setting's section as it is written, its name in lower case, and its value.
fn settings(text: &[u8]) -> Vec<(&[u8], String, Vec<u8>)> {
    let (mut found, mut section, mut rest) = (Vec::new(), &[][..], text);
    loop {
        rest = rest.trim_ascii_start();
        if rest.is_empty() {
            return found;
        }
        if let Some(end) = rest.starts_with(b"[").then(|| memchr::memchr(b']', rest)).flatten() {
            (section, rest) = (&rest[1..end], &rest[end + 1..]);
            continue;
        }
        let length = rest.iter().take_while(|byte| byte.is_ascii_alphanumeric() || **byte == b'-').count();
        let name = String::from_utf8_lossy(&rest[..length]).to_ascii_lowercase();
        rest = &rest[length..];
        let value = take_value(&mut rest).strip_prefix(b"=").map_or(b"true".into(), |it| it.trim_ascii().to_vec());
        found.extend((length > 0).then_some((section, name, value)));
    }
}

/// Takes the rest of a line, without its quotes, escapes and comment.
pub fn take_value(rest: &mut &[u8]) -> Vec<u8> {
    let (mut value, mut is_quoted, mut is_comment) = (Vec::new(), false, false);
    while let Some(&byte) = rest.split_off_first() {
        match byte {
            b'\n' => break,
            _ if is_comment => {}
            b'"' => is_quoted = !is_quoted,
            b'#' | b';' if !is_quoted => is_comment = true,
            b'\\' => match rest.split_off_first() {
                Some(b'\n') | None => {}
                Some(b'n') => value.push(b'\n'),
                Some(b't') => value.push(b'\t'),
                Some(&escaped) => value.push(escaped),
            },
            _ => value.push(byte),
        }
    }
    value.trim_ascii().to_vec()
}
