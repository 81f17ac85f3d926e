//! The OpenAI key in the home's `auth.json`.

use std::path::Path;

use rookery_domain::Secret;
use serde::Deserialize;

use crate::{ConfigError, Origin};

/// A broken `auth.json` matters only to a provider that needs its key, so the error is kept until then.
pub type StoredKey = Result<Option<Secret>, ConfigError>;

#[derive(Deserialize)]
struct AuthFile {
    #[serde(rename = "OPENAI_API_KEY")]
    key: Option<String>,
}

pub fn parse(path: &Path, text: Option<&str>) -> StoredKey {
    let Some(text) = text.filter(|text| !text.trim().is_empty()) else { return Ok(None) };
    // The parser's own message may quote the key.
    let file: AuthFile = serde_json::from_str(text).map_err(|error| ConfigError::Syntax {
        origin: Origin::File { path: path.into(), line: error.line() },
        reason: r#"this must be JSON of the form {"OPENAI_API_KEY": "…"}"#.to_owned(),
    })?;
    Ok(file.key.as_deref().map(str::trim).filter(|key| !key.is_empty()).map(Secret::new))
}
