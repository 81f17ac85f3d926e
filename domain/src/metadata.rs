//! Facts that an app keeps with a thread, for its lists. They have no effect.

use rookery_protocol::{GitInfo, GitInfoChange};
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Metadata {
    pub sha: Option<String>,
    pub branch: Option<String>,
    pub origin_url: Option<String>,
    pub daybreak: Option<bool>,
}

/// What is absent stays as it is.
#[derive(Debug, Clone)]
pub struct MetadataChange {
    pub git: GitInfoChange,
    pub daybreak: Option<bool>,
}

impl Metadata {
    pub fn changed(self, MetadataChange { git, daybreak }: MetadataChange) -> Self {
        Self {
            sha: git.sha.unwrap_or(self.sha),
            branch: git.branch.unwrap_or(self.branch),
            origin_url: git.origin_url.unwrap_or(self.origin_url),
            daybreak: daybreak.or(self.daybreak),
        }
    }

    pub(crate) fn git_info(self) -> Option<GitInfo> {
        let git = GitInfo { sha: self.sha, branch: self.branch, origin_url: self.origin_url };
        (git != GitInfo::default()).then_some(git)
    }
}
