//! Which folders a sandbox may be widened by.

use std::path::{Path, PathBuf};

use rookery_domain::PermissionRequest;

use crate::{Site, Tools, site::PROTECTED_NAMES};

impl Tools {
    /// The request with real paths, so that whoever answers sees where they lead. The error is for the model. Blocks.
    pub fn plan_permissions(&self, mut request: PermissionRequest, site: &Site) -> Result<PermissionRequest, String> {
        for folder in &mut request.wanted.folders {
            *folder = self.grantable(folder, site).map_err(|why| format!("{folder:?} cannot be granted: {why}."))?;
        }
        request.wanted.folders.sort();
        request.wanted.folders.dedup();
        Ok(request)
    }

    /// A folder above one of those that are refused may be granted: the sandbox still protects them within it.
    fn grantable(&self, folder: &Path, Site { settings, environment, .. }: &Site) -> Result<PathBuf, String> {
        let users_home = environment.variables.iter().find(|(name, _)| name == "HOME").map(|(_, it)| Path::new(it));
        let named = users_home.zip(folder.strip_prefix("~").ok()).map(|(home, rest)| home.join(rest));
        let real = named.unwrap_or_else(|| settings.cwd.join(folder)).canonicalize();
        let real = real.map_err(|cause| format!("{cause}; name a folder that exists"))?;
        let lies_in = |other: &PathBuf| other.canonicalize().is_ok_and(|other| real.starts_with(other));
        let problem =
            if lies_in(&self.paths.home) || lies_in(&self.paths.workspaces) || self.paths.secrets.iter().any(lies_in) {
                "it is Rookery's own"
            } else if settings.isolation.as_ref().is_some_and(|isolation| lies_in(&isolation.project)) {
                "you work in a copy of that project, and the original is not yours to change"
            } else if real.iter().any(|name| PROTECTED_NAMES.iter().any(|protected| name == *protected)) {
                "it stays read-only in any sandbox, so a command that changes it needs require_escalated"
            } else if real.parent().is_none() || ["/dev", "/proc", "/sys"].iter().any(|it| real.starts_with(it)) {
                "it is the system's own"
            } else if !real.is_dir() || real.to_str().is_none() {
                "it is not a folder with a UTF-8 path"
            } else {
                return Ok(real);
            };
        Err(problem.into())
    }
}
