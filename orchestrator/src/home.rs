//! What lies where in a home. All that is Rookery's own is under `rookery/`, so that Codex can share the folder.

use std::path::PathBuf;

use rookery_config::CredentialFiles;
use rookery_tools::HostPaths;

#[derive(Debug, Clone)]
pub struct Home(pub PathBuf);

impl Home {
    pub fn store(&self) -> PathBuf {
        self.own("store")
    }

    pub fn logs(&self) -> PathBuf {
        self.own("logs")
    }

    /// Says which threads came from Codex.
    pub fn imports(&self) -> PathBuf {
        self.own("imports")
    }

    /// Holds the socket too.
    pub fn host(&self) -> PathBuf {
        self.own("host")
    }

    pub fn lock(&self) -> PathBuf {
        self.host().join("lock")
    }

    pub fn lives(&self) -> PathBuf {
        self.host().join("lives")
    }

    pub fn keepers(&self) -> PathBuf {
        self.host().join("keepers")
    }

    /// What the clients of `serve` must show, unless it is given another way to know them.
    pub fn token(&self) -> PathBuf {
        self.host().join("token")
    }

    /// Where Codex's clients look for `unix://`.
    pub fn control_socket(&self) -> PathBuf {
        self.0.join("app-server-control/app-server-control.sock")
    }

    pub fn for_tools(&self) -> HostPaths {
        let journals = self.own("patches");
        let credentials = ["config.toml", ".credentials.json", ".env"].map(|name| self.0.join(name));
        let mcp_cache = self.own("mcp");
        let own =
            [mcp_cache.clone(), self.store(), self.logs(), self.host(), self.own("checkpoints"), journals.clone()];
        let secrets = CredentialFiles::in_home(&self.0).paths().into_iter().chain(credentials).chain(own).collect();
        let (home, workspaces) = (self.0.clone(), self.0.join("rookery"));
        HostPaths { home, secrets, named_secrets: <_>::default(), journals, mcp_cache, workspaces }
    }

    fn own(&self, name: &str) -> PathBuf {
        self.0.join("rookery").join(name)
    }
}
