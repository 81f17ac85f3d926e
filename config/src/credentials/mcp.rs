//! The file of OAuth logins to MCP servers.

use rookery_domain::mcp::LoginStore;
use serde_json::Value;

use super::files::{CredentialFiles, read_object};

impl LoginStore for CredentialFiles {
    fn login(&self, url: &str) -> Result<Option<Value>, String> {
        Ok(read_object(&self.mcp_logins)?.and_then(|mut logins| logins.shift_remove(url)))
    }

    fn set_login(&self, url: &str, login: Option<Value>) -> Result<bool, String> {
        let mut earlier = None;
        self.edit(&self.mcp_logins, |logins| {
            earlier = logins.shift_remove(url);
            logins.extend(login.map(|login| (url.to_owned(), login)));
        })?;
        Ok(earlier.is_some())
    }
}
