//! `project_doc_*`, `project_root_markers` and `[[skills.config]]`.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use rookery_domain::{Library, SkillSelector};
use rookery_protocol::{ConfigBatchWriteParams, ConfigEdit, MergeStrategy};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{Config, ConfigError, Source, WriteError, connection::Connection, lookup::Lookup};

const DEFAULT_MAX_BYTES: usize = 32 << 10;
/// More than any model's window takes.
const GREATEST_MAX_BYTES: usize = 4 << 20;
const SWITCHES: &str = "tables that each have `enabled`, and a `name` or a `path`";

#[derive(Deserialize)]
struct Switch {
    name: Option<String>,
    path: Option<String>,
    enabled: Option<bool>,
}

impl Switch {
    fn selector(&self, connection: &Connection) -> Option<SkillSelector> {
        let by_path = self.path.as_ref().map(|path| SkillSelector::Path(connection.resolve(path)));
        by_path.or_else(|| self.name.clone().map(SkillSelector::Name))
    }
}

pub(crate) fn read(all: &Lookup, connection: &Connection) -> Result<Library, ConfigError> {
    let entry = all.get("skills").table()?.get("config");
    let switch =
        |it: Switch| Ok((it.selector(connection).ok_or_else(|| entry.wrong(SWITCHES))?, it.enabled != Some(false)));
    let switches = entry.value::<Vec<Switch>>(SWITCHES)?.into_iter().flatten().map(switch);
    let max_bytes = all.get("project_doc_max_bytes").value("a whole number, 0 or more")?;
    Ok(Library {
        home: connection.home.clone(),
        user_home: connection.variable("HOME").map(PathBuf::from).filter(|home| home.is_absolute()),
        max_bytes: max_bytes.unwrap_or(DEFAULT_MAX_BYTES).min(GREATEST_MAX_BYTES),
        fallback_names: names(&all.get("project_doc_fallback_filenames"))?.unwrap_or_default(),
        root_markers: names(&all.get("project_root_markers"))?.unwrap_or_else(|| vec![".git".into()]),
        switches: switches.collect::<Result<_, ConfigError>>()?,
        extra_skill_roots: Arc::default(),
    })
}

/// Paths that stay below the folder that they are joined to.
fn names(entry: &Lookup) -> Result<Option<Vec<String>>, ConfigError> {
    const EXPECTED: &str = "an array of file names";
    let Some(names) = entry.value::<Vec<String>>(EXPECTED)? else { return Ok(None) };
    if names.iter().any(|name| name.trim().starts_with('/') || name.trim().split('/').any(|part| part == "..")) {
        return Err(entry.wrong(EXPECTED));
    }
    Ok(Some(names.iter().map(|name| name.trim().to_owned()).filter(|name| !name.is_empty()).collect()))
}

impl Config {
    /// With the skill folders that its connection has added by now.
    pub fn library(&self) -> Arc<Library> {
        match self.stack.connection.extra_skill_roots.lock().clone() {
            roots if roots.is_empty() => self.library.clone(),
            roots => Arc::new(Library { extra_skill_roots: roots, ..Library::clone(&self.library) }),
        }
    }
}

impl Source {
    pub fn set_extra_skill_roots(&self, roots: Vec<PathBuf>) {
        *self.connection.extra_skill_roots.lock() = roots.into();
    }

    /// Saves a switch in the user's file, under the same terms as [`write`](Self::write).
    pub fn switch_skill(&self, selector: &SkillSelector, enabled: bool, cwd: &Path) -> Result<(), WriteError> {
        let file = self.stack()?.file;
        let entry = Lookup::root(&file).get("skills").table()?.get("config");
        let mut switches: Vec<Value> = entry.value(SWITCHES)?.unwrap_or_default();
        let is_same = |switch: &&mut Value| {
            Switch::deserialize(&**switch).is_ok_and(|it| it.selector(&self.connection).as_ref() == Some(selector))
        };
        match switches.iter_mut().filter(is_same).last().and_then(Value::as_object_mut) {
            Some(switch) => drop(switch.insert("enabled".into(), enabled.into())),
            None => switches.push(match selector {
                SkillSelector::Name(name) => json!({"name": name, "enabled": enabled}),
                SkillSelector::Path(path) => json!({"path": path.to_string_lossy(), "enabled": enabled}),
            }),
        }
        let edit = ConfigEdit {
            key_path: "skills.config".into(),
            value: switches.into(),
            merge_strategy: MergeStrategy::Replace,
        };
        let params =
            ConfigBatchWriteParams { edits: vec![edit], file_path: None, expected_version: Some(file.version()) };
        self.write(&params, cwd).map(drop)
    }
}
