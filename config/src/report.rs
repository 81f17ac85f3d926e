//! `config/read`: the effective values, and the layer that each comes from.

use std::{collections::BTreeMap, path::Path, sync::Arc};

use rookery_protocol::{
    ApprovalsReviewer, AskForApproval, ConfigLayer, ConfigLayerMetadata, ConfigLayerSource, ConfigReadResponse,
};
use serde_json::{Value, json};

use crate::{
    Config, ConfigError, ProviderChoice,
    layer::Node,
    project::{ProjectFile, ProjectLayer},
    redact,
    requirements::sandbox_name,
    stack::Stack,
};

/// Strict clients expect these, if only as nulls.
const ALWAYS_PRESENT: &str = "analytics approval_policy apps browser_use compact_prompt computer_use desktop \
    developer_instructions forced_chatgpt_workspace_id forced_login_method instructions model model_provider \
    model_auto_compact_token_limit model_auto_compact_token_limit_scope model_context_window model_reasoning_effort \
    model_reasoning_summary model_verbosity profile review_model sandbox_mode sandbox_workspace_write service_tier \
    tools web_search";

impl Config {
    /// What a new thread in `cwd` would get. Without a `cwd`, what holds outside any project.
    pub fn report(self: &Arc<Self>, cwd: Option<&Path>, with_layers: bool) -> Result<ConfigReadResponse, ConfigError> {
        let config = cwd.map_or_else(|| Ok(self.clone()), |cwd| self.in_folder(cwd))?;
        let (stack, files) = (&config.stack, cwd.map(|cwd| self.project_files(cwd)).unwrap_or_default());
        let mut layers = stack.layers(&files)?;
        let mut values = stack.merged(stack.profile()?.map(|(_, profile)| profile).as_ref()).to_json();

        let mut origins = BTreeMap::new();
        for path in leaves(&values) {
            let path: Vec<&str> = path.iter().map(String::as_str).collect();
            if let Some(layer) = layers.iter().rev().find(|layer| sets(layer, &path)) {
                note_origin(&mut origins, path.join("."), value_at(&values, &path), &layer.metadata);
            }
        }
        if let Some(file) = files.iter().find(|file| file.sets_up_folders()) {
            config.add_folder_setup(file, &mut values, &mut layers, &mut origins);
        }
        config.add_defaults(&mut values, cwd);

        let shown = |layer: ConfigLayer| ConfigLayer { config: redact::shown(&[], &layer.config), ..layer };
        let layers = with_layers.then(|| layers.into_iter().rev().map(shown).collect());
        Ok(ConfigReadResponse { config: redact::shown(&[], &values), origins, layers })
    }

    /// `workspace.copy` and `workspace.setup`, which count whether or not the project is trusted.
    fn add_folder_setup(
        &self,
        file: &ProjectFile,
        values: &mut Value,
        layers: &mut [ConfigLayer],
        origins: &mut BTreeMap<String, ConfigLayerMetadata>,
    ) {
        let users = self.folder_setup();
        let layer = layers.iter_mut().find(|layer| layer.metadata.name == project_source(file));
        let (Ok(both), Ok(own), Some(layer)) = (users.clone().with_project(&file.root), file.parse(), layer) else {
            return;
        };
        for (key, value) in [("copy", json!(both.copy)), ("setup", json!(both.command))] {
            let Some(own) = own.at(&["workspace", key]) else { continue };
            let added = (users.copy.len()..both.copy.len()).map(|index| format!("workspace.copy.{index}"));
            let keys = if key == "copy" { added.collect() } else { vec!["workspace.setup".to_owned()] };
            origins.extend(keys.into_iter().map(|key| (key, layer.metadata.clone())));
            layer.config["workspace"][key] = own.to_json();
            values["workspace"][key] = value;
        }
    }

    fn add_defaults(&self, values: &mut Value, cwd: Option<&Path>) {
        let settings = self.settings(cwd.map(Path::to_owned).unwrap_or_default());
        // Otherwise they depend on which local server runs when a thread starts.
        if let ProviderChoice::Known(provider) = self.choose_provider(None, None) {
            values["model"] = self.default_model(&provider).into();
            values["model_provider"] = provider.into();
        }
        values["approvals_reviewer"] = json!(ApprovalsReviewer::from(settings.reviewer));
        // The defaults of these two depend on the folder.
        if cwd.is_some() || !values["sandbox_mode"].is_null() {
            values["sandbox_mode"] = sandbox_name(&settings.sandbox).into();
        }
        if cwd.is_some() || !values["approval_policy"].is_null() {
            values["approval_policy"] = json!(AskForApproval::from(settings.approval));
        }
        if let Some(workspace) = values.get_mut("sandbox_workspace_write").and_then(Value::as_object_mut) {
            workspace.entry("writable_roots").or_insert(json!([]));
            for switch in ["network_access", "exclude_tmpdir_env_var", "exclude_slash_tmp"] {
                workspace.entry(switch).or_insert(false.into());
            }
        }
        if let Some(values) = values.as_object_mut() {
            for key in ALWAYS_PRESENT.split(' ') {
                values.entry(key).or_insert(Value::Null);
            }
        }
    }
}

impl Stack {
    /// From the lowest up, with their secrets. Those of the project's `files` that are not in this stack are disabled.
    pub fn layers(&self, files: &[ProjectFile]) -> Result<Vec<ConfigLayer>, ConfigError> {
        let user = |profile| ConfigLayerSource::User { file: self.file_path(), profile };
        let mut layers = vec![layer(user(None), &self.file)];
        if let Some((name, profile)) = self.profile()? {
            // A client may give either as the file's `expectedVersion`.
            let metadata = ConfigLayerMetadata { name: user(Some(name)), version: self.file.version() };
            layers.push(ConfigLayer { metadata, config: profile.to_json(), disabled_reason: None });
        }
        layers.extend(files.iter().map(|file| match self.projects.iter().find(|project| project.file == *file) {
            Some(project) => layer(project_source(file), &project.node),
            None => self.disabled(file),
        }));
        if self.flags.entries().next().is_some() {
            layers.push(layer(ConfigLayerSource::SessionFlags, &self.flags));
        }
        Ok(layers)
    }

    fn disabled(&self, file: &ProjectFile) -> ConfigLayer {
        let mut reason = format!("The project is not trusted. To use this file, {}.", self.how_to_trust(file));
        let node = match file.read().and_then(|text| ProjectLayer::new(file.clone(), text, &self.connection)) {
            Ok(project) => project.node,
            Err(error) => {
                reason += &format!(" It must also be mended: {error}");
                Node::empty()
            }
        };
        ConfigLayer { disabled_reason: Some(reason), ..layer(project_source(file), &node) }
    }

    pub fn how_to_trust(&self, file: &ProjectFile) -> String {
        let root = toml_edit::Key::new(file.root.to_string_lossy());
        format!("set `trust_level = \"trusted\"` under [projects.{root}] in {}", self.file_path().display())
    }
}

fn layer(name: ConfigLayerSource, node: &Node) -> ConfigLayer {
    let metadata = ConfigLayerMetadata { name, version: node.version() };
    ConfigLayer { metadata, config: node.to_json(), disabled_reason: None }
}

fn project_source(file: &ProjectFile) -> ConfigLayerSource {
    ConfigLayerSource::Project { dot_codex_folder: file.dot_folder().to_owned() }
}

pub fn sets(layer: &ConfigLayer, path: &[&str]) -> bool {
    layer.disabled_reason.is_none() && !value_at(&layer.config, path).is_null()
}

pub fn value_at<'a>(value: &'a Value, path: &[&str]) -> &'a Value {
    path.iter().fold(value, |value, key| &value[key])
}

/// The paths of all values that are not tables.
pub fn leaves(value: &Value) -> Vec<Vec<String>> {
    let Value::Object(table) = value else { return vec![Vec::new()] };
    let below = |(key, value): (&String, &Value)| {
        let key = [key.clone()];
        leaves(value).into_iter().map(move |path| [&key[..], &path].concat())
    };
    table.iter().flat_map(below).collect()
}

/// Each element of an array has its own, as with Codex.
fn note_origin(
    origins: &mut BTreeMap<String, ConfigLayerMetadata>,
    key: String,
    value: &Value,
    layer: &ConfigLayerMetadata,
) {
    match value.as_array().map(Vec::len) {
        None | Some(0) => drop(origins.insert(key, layer.clone())),
        Some(count) => origins.extend((0..count).map(|index| (format!("{key}.{index}"), layer.clone()))),
    }
}
