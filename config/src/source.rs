//! Reads a connection's configuration, and notices when its files change.

use std::{ffi::OsString, path::PathBuf, sync::Arc};

use parking_lot::Mutex;
use rookery_protocol::{ConfigRequirements, attach::Skipped};
use serde_json::{Map, Value};

use crate::{
    Config, ConfigError,
    connection::Connection,
    credentials::{Inputs, Supplied},
    file::read_text,
    layer::Node,
    requirements::Requirements,
    stack::{FILE_NAME, Stack},
};

/// One connection's view of the configuration: its home, its environment and its `-c` flags.
pub struct Source {
    pub(crate) connection: Arc<Connection>,
    pub(crate) config_path: PathBuf,
    flags: Arc<Node>,
    skipped: Skipped,
    latest: Mutex<Option<Arc<Snapshot>>>,
}

/// The files as they were last read, and what follows from them.
struct Snapshot {
    config_text: Option<String>,
    credentials: Inputs,
    stack: Stack,
    /// An error here need not be one for a request that overrides the wrong value.
    without_request: Result<Arc<Config>, ConfigError>,
}

impl Source {
    /// Each override is `key.path=value`. The value is TOML, or plain text where that does not parse.
    pub fn new(
        home: PathBuf,
        env: Vec<(OsString, OsString)>,
        umask: Option<u32>,
        overrides: &[String],
    ) -> Result<Self, ConfigError> {
        Ok(Self {
            config_path: home.join(FILE_NAME),
            connection: Arc::new(Connection::new(home, env, umask)),
            flags: Arc::new(Node::from_flags(overrides)?),
            skipped: Skipped::default(),
            latest: Mutex::default(),
        })
    }

    pub fn without(self, skipped: Skipped) -> Self {
        Self { skipped, latest: Mutex::default(), ..self }
    }

    /// The flags, as a request's `config` map.
    pub fn flags(&self) -> Map<String, Value> {
        self.flags.entries().map(|(key, node)| (toml_edit::Key::new(key).to_string(), node.to_json())).collect()
    }

    /// `config.toml` as it is now, under the profile, the flags and then `thread`, a request's `config` map.
    /// The map's keys are dotted or nested, and one whose value is null counts as not given.
    pub fn load(&self, thread: Option<&Map<String, Value>>) -> Result<Arc<Config>, ConfigError> {
        let snapshot = self.snapshot()?;
        match thread.filter(|map| !map.is_empty()) {
            None => snapshot.without_request.clone(),
            Some(map) => Stack { request: Arc::new(Node::from_request(map)?), ..snapshot.stack.clone() }.config(),
        }
    }

    pub fn requirements(&self) -> Result<Option<ConfigRequirements>, ConfigError> {
        Ok(Requirements::read(&self.connection.home)?.describe())
    }

    /// The login that the client supplies.
    pub fn supplied(&self) -> Option<Supplied> {
        self.connection.supplied.lock().clone()
    }

    /// Returns the login that this replaces.
    pub fn supply(&self, login: Option<Supplied>) -> Option<Supplied> {
        std::mem::replace(&mut self.connection.supplied.lock(), login)
    }

    /// The layers as they are now, whether or not their values are right.
    pub(crate) fn stack(&self) -> Result<Stack, ConfigError> {
        Ok(self.snapshot()?.stack.clone())
    }

    /// Compares contents, because two quick edits can leave the same size and timestamp.
    fn snapshot(&self) -> Result<Arc<Snapshot>, ConfigError> {
        let config_text = read_text(&self.config_path);
        let config_text = if self.skipped.user_config { config_text.unwrap_or_default() } else { config_text? };
        let credentials = Inputs::read(&self.connection);
        let requirements = Requirements::read(&self.connection.home)?;
        let latest = self.latest.lock().clone().filter(|it| *it.stack.requirements == requirements);
        if let Some(latest) = latest.filter(|it| it.config_text == config_text && it.credentials == credentials) {
            return Ok(latest);
        }
        let file = Node::from_file(&self.config_path, config_text.as_deref().unwrap_or_default());
        let (file, skipped_file) = match self.skipped.user_config {
            true => (Node::from_file(&self.config_path, "")?, file.ok().map(Arc::new)),
            false => (file?, None),
        };
        let stack = Stack {
            connection: self.connection.clone(),
            skips_rules: self.skipped.rules,
            stored: credentials.parse(),
            requirements: Arc::new(requirements),
            file: Arc::new(file),
            skipped_file,
            projects: Arc::default(),
            flags: self.flags.clone(),
            request: Arc::new(Node::empty()),
        };
        let snapshot = Arc::new(Snapshot { config_text, credentials, without_request: stack.config(), stack });
        *self.latest.lock() = Some(snapshot.clone());
        Ok(snapshot)
    }
}
