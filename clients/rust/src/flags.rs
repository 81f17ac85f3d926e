//! Values of flags that several commands take.

use std::path::{Path, PathBuf};

use clap::builder::{PossibleValuesParser, TypedValueParser};
use rookery_protocol::SandboxMode;

pub fn sandbox_modes() -> impl TypedValueParser<Value = SandboxMode> {
    PossibleValuesParser::new(["read-only", "workspace-write", "danger-full-access"])
        .try_map(|name| serde_json::from_value::<SandboxMode>(name.into()))
}

/// The folder that `--cd` names, or else `cwd`.
pub fn folder(cwd: &Path, cd: Option<&Path>) -> PathBuf {
    cwd.join(cd.unwrap_or(cwd)).components().collect()
}
