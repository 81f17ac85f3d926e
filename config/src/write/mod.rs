//! `config/batchWrite`: checks a set of edits to the user's file, and saves all of them or none.

mod arrays;
mod document;

use std::{collections::BTreeSet, path::Path, sync::Arc};

use rookery_protocol::{
    ConfigBatchWriteParams, ConfigEdit, ConfigLayerSource, ConfigWriteResponse, OverriddenMetadata, WriteStatus,
};
use serde_json::Value;

use crate::{
    ConfigError, Source,
    audit::Audit,
    file::{self, Encoding},
    layer::{Node, key_parts},
    redact::{self, PLACEHOLDER},
    report::{leaves, sets, value_at},
    stack::Stack,
};

#[derive(Debug, thiserror::Error)]
pub enum WriteError {
    #[error("nothing was written: {0}")]
    Invalid(String),
    #[error("nothing was written: the file has changed since that version was read; read it again")]
    Conflict,
    #[error("nothing was written: {0}")]
    ReadOnly(String),
}

impl WriteError {
    /// As Codex's clients know it.
    pub fn code(&self) -> &'static str {
        match self {
            Self::Invalid(_) => "configValidationError",
            Self::Conflict => "configVersionConflict",
            Self::ReadOnly(_) => "configLayerReadonly",
        }
    }
}

impl From<ConfigError> for WriteError {
    fn from(error: ConfigError) -> Self {
        Self::Invalid(error.to_string())
    }
}

/// A key that an edit named, and what it wrote there.
struct Written {
    path: Vec<String>,
    value: Value,
}

impl Source {
    /// Blocks. The caller lets one write run at a time. `cwd` says which project might override the new values.
    pub fn write(&self, params: &ConfigBatchWriteParams, cwd: &Path) -> Result<ConfigWriteResponse, WriteError> {
        let path = &self.config_path;
        if params.file_path.as_ref().is_some_and(|named| !is_same_file(&cwd.join(named), path)) {
            return Err(WriteError::ReadOnly(format!("only the user's {} can be written", path.display())));
        }
        let stored = file::read_stored(path)?;
        let (encoding, old_text) = Encoding::decode(path, stored.as_deref().unwrap_or_default())?;
        let before = Stack { file: Arc::new(Node::from_file(path, &old_text)?), ..self.stack()? };
        if params.expected_version.as_ref().is_some_and(|expected| *expected != before.file.version()) {
            return Err(WriteError::Conflict);
        }

        let (mut text, mut written, old_values) = (old_text.clone(), Vec::new(), before.file.to_json());
        for edit in &params.edits {
            written.push(apply(&mut text, edit, &old_values)?);
        }
        let after = Stack { file: Arc::new(Node::from_file(path, &text)?), ..before.clone() };
        check(&before, &after, &written)?;

        if after.file.to_json() != old_values {
            // An editor, or Codex, takes no lock of ours.
            if file::read_stored(path)? != stored {
                return Err(WriteError::Conflict);
            }
            file::replace(&self.connection.home, path, &encoding.encode(&text))
                .map_err(|cause| WriteError::ReadOnly(format!("cannot write {}: {cause}", path.display())))?;
        }
        let overridden_metadata = overridden(&after, cwd, &written);
        Ok(ConfigWriteResponse {
            status: if overridden_metadata.is_some() { WriteStatus::OkOverridden } else { WriteStatus::Ok },
            // As the file is, which is untouched if no value changed.
            version: after.file.version(),
            file_path: path.clone(),
            overridden_metadata,
        })
    }
}

fn apply(text: &mut String, edit: &ConfigEdit, old_values: &Value) -> Result<Written, WriteError> {
    let key = &edit.key_path;
    let invalid = |reason: String| WriteError::Invalid(format!("`{key:.200}`: {reason}"));
    let parts = key_parts(key).map_err(invalid)?;
    let path: Vec<&str> = parts.iter().map(String::as_str).collect();
    let value = redact::restored(&path, &edit.value, value_at(old_values, &path))
        .ok_or_else(|| invalid(format!("{PLACEHOLDER} stands for no value of this file there; give the real one")))?;
    *text = document::edited(text, &path, &value, edit.merge_strategy).map_err(invalid)?;
    Ok(Written { path: parts, value })
}

/// A fault that was there before does not stand in the way, so that a file can be mended one key at a time.
fn check(before: &Stack, after: &Stack, written: &[Written]) -> Result<(), ConfigError> {
    let known: BTreeSet<_> = Audit::of(&before.file, before).faults.into_iter().map(|fault| fault.path).collect();
    let is_written = |path: &[String]| written.iter().any(|written| path.starts_with(&written.path));
    let mut faults = Audit::of(&after.file, after).faults.into_iter();
    if let Some(fault) = faults.find(|fault| !known.contains(&fault.path) || is_written(&fault.path)) {
        return Err(fault.error);
    }
    let unusable = |stack: &Stack| {
        let config = stack.config()?;
        config.has_provider(&config.settings(<_>::default()).provider)
    };
    match unusable(after) {
        Err(error) if is_written(&["profile".into()]) && after.profile().is_err() => Err(error),
        Err(error @ ConfigError::UnknownProvider { .. }) if is_written(&["model_provider".into()]) => Err(error),
        Err(error) if unusable(before).is_ok() => Err(error),
        _ => Ok(()),
    }
}

/// The first written value that a higher layer hides.
fn overridden(stack: &Stack, cwd: &Path, written: &[Written]) -> Option<OverriddenMetadata> {
    let config = stack.config().ok()?;
    let config = config.in_folder(cwd).unwrap_or(config);
    let files: Vec<_> = config.stack.projects.iter().map(|project| project.file.clone()).collect();
    let layers = config.stack.layers(&files).ok()?;
    let (user, higher) = layers.split_first()?;
    let mut paths =
        written.iter().flat_map(|it| leaves(&it.value).into_iter().map(|leaf| [&it.path[..], &leaf].concat()));
    paths.find_map(|path| {
        let path: Vec<&str> = path.iter().map(String::as_str).collect();
        let layer = higher.iter().rev().find(|layer| sets(layer, &path))?;
        let effective = Some(value_at(&layer.config, &path)).filter(|it| *it != value_at(&user.config, &path))?;
        let culprit = match &layer.metadata.name {
            ConfigLayerSource::User { profile, .. } => format!("the profile `{}`", profile.as_deref()?),
            ConfigLayerSource::Project { dot_codex_folder } => format!("{}/config.toml", dot_codex_folder.display()),
            ConfigLayerSource::SessionFlags => "a -c flag".to_owned(),
        };
        Some(OverriddenMetadata {
            message: format!("`{}` is saved, but {culprit} overrides it", path.join(".")),
            overriding_layer: layer.metadata.clone(),
            effective_value: redact::shown(&path, effective),
        })
    })
}

fn is_same_file(named: &Path, own: &Path) -> bool {
    let real = |path: &Path| {
        path.canonicalize().ok().or_else(|| Some(path.parent()?.canonicalize().ok()?.join(path.file_name()?)))
    };
    named == own || real(named).is_some_and(|named| Some(named) == real(own))
}
