//! Stacks the layers of a connection's configuration, and notices when its files change.

use std::{ffi::OsString, path::PathBuf, sync::Arc};

use parking_lot::Mutex;
use serde_json::{Map, Value};

use crate::{
    Config, ConfigError,
    connection::Connection,
    credentials::{self, StoredKey},
    file::read_text,
    layer::Node,
    lookup::Lookup,
};

/// One connection's view of the configuration: its home, its environment and its `-c` flags.
pub struct Source {
    connection: Arc<Connection>,
    config_path: PathBuf,
    auth_path: PathBuf,
    flags: Node,
    latest: Mutex<Option<Arc<Snapshot>>>,
}

/// The files as they were last read, and what follows from them.
struct Snapshot {
    config_text: Option<String>,
    auth_text: Result<Option<String>, ConfigError>,
    file: Node,
    stored_key: StoredKey,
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
            config_path: home.join("config.toml"),
            auth_path: home.join("auth.json"),
            connection: Arc::new(Connection::new(home, env, umask)),
            flags: Node::from_flags(overrides)?,
            latest: Mutex::default(),
        })
    }

    /// `config.toml` as it is now, under the profile, the flags and then `thread`, a request's `config` map.
    /// The map's keys are dotted or nested, and one whose value is null counts as not given.
    pub fn load(&self, thread: Option<&Map<String, Value>>) -> Result<Arc<Config>, ConfigError> {
        let snapshot = self.snapshot()?;
        match thread.filter(|map| !map.is_empty()) {
            None => snapshot.without_request.clone(),
            Some(map) => self.stack(&snapshot.file, &Node::from_request(map)?, &snapshot.stored_key),
        }
    }

    /// Compares contents, because two quick edits can leave the same size and timestamp.
    fn snapshot(&self) -> Result<Arc<Snapshot>, ConfigError> {
        let (config_text, auth_text) = (read_text(&self.config_path)?, read_text(&self.auth_path));
        let latest = self.latest.lock().clone();
        if let Some(latest) = latest.filter(|it| it.config_text == config_text && it.auth_text == auth_text) {
            return Ok(latest);
        }
        let file = Node::from_file(&self.config_path, config_text.as_deref().unwrap_or_default())?;
        let stored_key = auth_text.clone().and_then(|text| credentials::parse(&self.auth_path, text.as_deref()));
        let without_request = self.stack(&file, &Node::empty(), &stored_key);
        let snapshot = Arc::new(Snapshot { config_text, auth_text, file, stored_key, without_request });
        *self.latest.lock() = Some(snapshot.clone());
        Ok(snapshot)
    }

    fn stack(&self, file: &Node, request: &Node, stored_key: &StoredKey) -> Result<Arc<Config>, ConfigError> {
        let mut all = merged(&[file, &self.flags, request]);
        let mut requested = request.clone();
        // Any layer may choose or define the profile, yet it ranks just above the file.
        if let Some(profile) = chosen_profile(&all)?.cloned() {
            all = merged(&[file, &profile, &self.flags, request]);
            if Lookup::root(request).get("profile").node().is_some() {
                requested = merged(&[&profile, request]);
            }
        }
        Config::read(&Lookup::root(&all), &Lookup::root(&requested), &self.connection, stored_key).map(Arc::new)
    }
}

fn merged(layers: &[&Node]) -> Node {
    let mut all = Node::empty();
    for layer in layers {
        all.overlay(layer);
    }
    all
}

fn chosen_profile(all: &Node) -> Result<Option<&Node>, ConfigError> {
    let root = Lookup::root(all);
    let choice = root.get("profile");
    let Some(name) = choice.text()? else { return Ok(None) };
    if let Some(profile) = root.get("profiles").get(&name).table()?.node() {
        return Ok(Some(profile));
    }
    let known: Vec<&str> = root.get("profiles").entries()?.into_iter().map(|(name, _)| name).collect();
    let known = if known.is_empty() { "there is none".to_owned() } else { known.join(", ") };
    Err(choice.wrong(format!("the name of a [profiles.NAME] table ({known})")))
}
