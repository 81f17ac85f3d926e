//! What a connection brought with it, and what its configurations share.

use std::{
    collections::{BTreeMap, VecDeque},
    env,
    ffi::{OsStr, OsString},
    path::{Path, PathBuf},
    sync::Arc,
};

use parking_lot::Mutex;
use rookery_domain::{Endpoint, Environment, Network, Secret};

use crate::Supplied;

pub struct Connection {
    pub home: PathBuf,
    pub variables: BTreeMap<OsString, OsString>,
    pub umask: Option<u32>,
    pub supplied: Mutex<Option<Supplied>>,
    pub extra_skill_roots: Mutex<Arc<[PathBuf]>>,
    pub endpoints: Pool<Endpoint>,
    pub environments: Pool<Environment>,
}

impl Connection {
    pub fn new(home: PathBuf, variables: Vec<(OsString, OsString)>, umask: Option<u32>) -> Self {
        let variables = variables.into_iter().collect();
        Self {
            home,
            variables,
            umask,
            supplied: Mutex::default(),
            extra_skill_roots: Mutex::default(),
            endpoints: Pool::new(),
            environments: Pool::new(),
        }
    }

    /// An empty variable counts as not set.
    pub fn variable(&self, name: &str) -> Option<&OsStr> {
        self.variables.get(OsStr::new(name)).map(OsString::as_os_str).filter(|value| !value.is_empty())
    }

    /// A variable without the stray whitespace that `$(cat key)` or an env file with CRLF leaves.
    pub fn text(&self, name: &str) -> Option<String> {
        Some(self.variable(name)?.to_string_lossy().trim().to_owned()).filter(|text| !text.is_empty())
    }

    /// Expands `~`, and takes a relative path from the folder of `config.toml`.
    pub fn resolve(&self, path: &str) -> PathBuf {
        self.resolve_from(&self.home, path)
    }

    pub fn resolve_from(&self, folder: &Path, path: &str) -> PathBuf {
        match (Path::new(path).strip_prefix("~"), self.variable("HOME")) {
            (Ok(rest), Some(user_home)) => self.home.join(user_home).join(rest).components().collect(),
            _ => folder.join(path),
        }
    }

    pub fn network(&self) -> Network {
        let either_case = |name: &str| self.text(name).or_else(|| self.text(&name.to_uppercase()));
        let proxy = |name| either_case(name).or_else(|| either_case("all_proxy")).map(Secret::new);
        let cert_dirs = self.variable("SSL_CERT_DIR").into_iter().flat_map(env::split_paths);
        Network {
            http_proxy: proxy("http_proxy"),
            https_proxy: proxy("https_proxy"),
            no_proxy: either_case("no_proxy"),
            cert_file: self.variable("SSL_CERT_FILE").map(PathBuf::from),
            cert_dirs: cert_dirs.filter(|folder| !folder.as_os_str().is_empty()).collect(),
            extra_cert_file: self.variable("CODEX_CA_CERTIFICATE").map(PathBuf::from),
        }
    }
}

/// The latest distinct values, so that threads whose `config` maps lead to equal ones hold a single copy.
pub struct Pool<T>(Mutex<VecDeque<Arc<T>>>);

impl<T: PartialEq> Pool<T> {
    const CAPACITY: usize = 16;

    fn new() -> Self {
        Self(Mutex::default())
    }

    pub fn share(&self, value: T) -> Arc<T> {
        let mut latest = self.0.lock();
        let known = latest.iter().position(|known| **known == value).and_then(|index| latest.remove(index));
        let shared = known.unwrap_or_else(|| Arc::new(value));
        latest.push_front(shared.clone());
        latest.truncate(Self::CAPACITY);
        shared
    }
}
