//! A call to a server, and whether the user must agree to it.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Approval, LentCall, ThreadState};

/// Rookery's own tools for resources. Their address has no group, and an argument names the server.
pub const LIST_RESOURCES: &str = "list_resources";
pub const READ_RESOURCE: &str = "read_resource";

/// Which calls need approval, by the user's settings for the server.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Consent {
    /// Those that are not read-only, unless the thread may do anything anyway.
    #[default]
    ForWrites,
    ForAll,
    Given,
}

impl Consent {
    pub fn is_default(&self) -> bool {
        *self == Self::default()
    }
}

impl LentCall {
    pub fn parsed_arguments(&self) -> Value {
        serde_json::from_str(self.arguments.0.get()).unwrap_or_default()
    }

    /// The MCP server that it is for.
    pub fn server(&self) -> String {
        let named = || self.parsed_arguments()["server"].as_str().unwrap_or_default().to_owned();
        self.address.group.clone().unwrap_or_else(named)
    }

    /// A standing yes does not hold in a copy either, since nothing keeps a server from the project's own folder.
    pub fn limit_consent(&mut self, state: &ThreadState) {
        if self.consent == Consent::Given && (state.may_be_looking() || state.settings.isolation.is_some()) {
            self.consent = Consent::ForWrites;
        }
    }

    /// Whether it runs under any approval policy.
    pub fn is_waved_through(&self) -> bool {
        self.consent == Consent::Given || (self.read_only && self.consent == Consent::ForWrites)
    }
}

/// Whether a server's questions, and the approvals of calls to it, may be put to the user.
pub fn may_elicit(approval: Approval) -> bool {
    match approval {
        Approval::Never => false,
        Approval::Granular(kinds) => kinds.mcp_elicitations,
        Approval::Untrusted | Approval::OnRequest => true,
    }
}
