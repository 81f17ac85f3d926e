//! The checks on what a request may set for a thread.

use std::path::Path;

use rookery_domain::{Settings, SettingsChange};
use rookery_protocol::rpc;

/// Settings are part of a thread's summary, which must stay small for sled's sake.
const MAX_SETTINGS_BYTES: usize = 4096;

/// An isolated thread stays in its folder. Apps name their project as the cwd out of habit, which changes nothing.
pub fn changed(settings: &Settings, change: &SettingsChange) -> Result<Settings, rpc::Error> {
    let mut changed = settings.changed(change);
    if let Some(isolation) = settings.isolation.as_ref().filter(|_| changed.cwd != settings.cwd) {
        let cwd = changed.cwd.canonicalize().unwrap_or_default();
        let lies_in = |folder: &Path| folder.canonicalize().is_ok_and(|folder| cwd.starts_with(folder));
        if !lies_in(&isolation.folder) && !lies_in(&isolation.project) {
            return Err(rpc::Error::invalid(format!("an isolated thread's cwd must lie in {:?}", isolation.folder)));
        }
        changed.cwd = if lies_in(&isolation.folder) { cwd } else { settings.cwd.clone() };
    }
    checked(changed)
}

pub fn checked(settings: Settings) -> Result<Settings, rpc::Error> {
    match serde_json::to_vec(&settings) {
        Ok(json) if json.len() <= MAX_SETTINGS_BYTES => Ok(settings),
        Ok(_) => Err(rpc::Error::invalid(format!(
            "a thread's cwd, model and writable roots may take {MAX_SETTINGS_BYTES} bytes together"
        ))),
        Err(cause) => Err(rpc::Error::invalid(format!("the thread's settings cannot be stored: {cause}"))),
    }
}

pub fn check_folder(cwd: &Path) -> Result<(), rpc::Error> {
    let problem = match cwd.metadata() {
        Ok(found) if found.is_dir() => return Ok(()),
        Ok(_) => "it is not a folder".to_owned(),
        Err(cause) => cause.to_string(),
    };
    Err(rpc::Error::invalid(format!("cannot work in the cwd {:.1000}: {problem}", cwd.display().to_string())))
}
