//! From Codex's sandbox to Rookery's. What cannot be said exactly is narrowed.

use std::path::{Path, PathBuf};

use rookery_domain::{Sandbox, Workspace};
use rookery_tools::PROTECTED_NAMES;
use serde::Deserialize;
use serde_json::Value;

use crate::format::Context;

/// Why no sandbox of Rookery's is the same.
pub enum Mismatch {
    /// `read-only` is within it.
    Writing,
    /// Not even `read-only` is.
    Reading,
}

#[derive(Deserialize)]
struct Entry {
    path: Place,
    access: String,
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Place {
    Path { path: PathBuf },
    Special { value: Special },
}

#[derive(Deserialize)]
struct Special {
    kind: String,
    subpath: Option<PathBuf>,
}

pub fn sandbox(context: &Context, cwd: &Path) -> Result<Sandbox, Mismatch> {
    let profile = &context.permission_profile;
    let network = profile["network"] == "enabled";
    match (profile["type"].as_str(), profile["file_system"]["type"].as_str()) {
        _ if profile.is_null() => of_policy(&context.sandbox_policy),
        (Some("disabled"), _) => Ok(Sandbox::FullAccess),
        (Some("external"), _) => Ok(Sandbox::External { network }),
        (Some("managed"), Some("unrestricted")) => Ok(Sandbox::WorkspaceWrite(Workspace { network, ..<_>::default() })),
        _ => {
            let entries = Vec::deserialize(&profile["file_system"]["entries"]).map_err(|_| Mismatch::Reading)?;
            of_entries(entries, network, cwd)
        }
    }
}

fn of_entries(entries: Vec<Entry>, network: bool, cwd: &Path) -> Result<Sandbox, Mismatch> {
    let mut workspace = Workspace { network, exclude_tmpdir: true, exclude_slash_tmp: true, ..<_>::default() };
    let (mut reads_all, mut writable, mut kept) = (false, Vec::new(), Vec::new());
    for Entry { path, access } in entries {
        let writes = match &*access {
            "write" => true,
            "read" => false,
            _ => return Err(Mismatch::Reading),
        };
        let paths = if writes { &mut writable } else { &mut kept };
        match path {
            Place::Path { path } => paths.push(cwd.join(path)),
            Place::Special { value: Special { kind, subpath } } => match &*kind {
                "root" => reads_all = true,
                "project_roots" => paths.push(cwd.join(subpath.unwrap_or_default())),
                "tmpdir" => workspace.exclude_tmpdir = !writes,
                "slash_tmp" => workspace.exclude_slash_tmp = !writes,
                _ => {}
            },
        }
    }
    if !reads_all {
        return Err(Mismatch::Reading);
    }
    if writable.is_empty() {
        return Ok(Sandbox::ReadOnly { network });
    }
    let would_be_opened = |path: &PathBuf| {
        let is_protected = |root: &PathBuf| PROTECTED_NAMES.iter().any(|name| path.starts_with(root.join(name)));
        let is_below = writable.iter().any(|root| path.starts_with(root));
        // Codex itself lists this one everywhere, and guards it only where it exists.
        is_below && !writable.iter().any(is_protected) && (!path.ends_with(".aws") || path.exists())
    };
    if kept.iter().any(would_be_opened) {
        return Err(Mismatch::Writing);
    }
    workspace.only_extra_roots = writable.extract_if(.., |root| root == cwd).count() == 0;
    Ok(Sandbox::WorkspaceWrite(Workspace { extra_roots: writable, ..workspace }))
}

/// What files have that are older than profiles.
fn of_policy(policy: &Value) -> Result<Sandbox, Mismatch> {
    if ["access", "read_only_access"].iter().any(|key| policy[key]["type"] == "restricted") {
        return Err(Mismatch::Reading);
    }
    let network = policy["network_access"] == true || policy["network_access"] == "enabled";
    let roots = Vec::<PathBuf>::deserialize(&policy["writable_roots"]).unwrap_or_default();
    match policy["type"].as_str().or(policy["mode"].as_str()) {
        Some("danger-full-access") => Ok(Sandbox::FullAccess),
        Some("external-sandbox") => Ok(Sandbox::External { network }),
        Some("read-only") => Ok(Sandbox::ReadOnly { network }),
        Some("workspace-write") => Ok(Sandbox::WorkspaceWrite(Workspace {
            extra_roots: roots.into_iter().filter(|root| root.is_absolute()).collect(),
            network,
            exclude_tmpdir: policy["exclude_tmpdir_env_var"] == true,
            exclude_slash_tmp: policy["exclude_slash_tmp"] == true,
            only_extra_roots: false,
        })),
        _ => Err(Mismatch::Writing),
    }
}
