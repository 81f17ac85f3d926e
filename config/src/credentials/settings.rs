//! Where to log in, and which logins the configuration allows.

use rookery_domain::{Issuer, Tokens};

use crate::{
    ConfigError,
    lookup::Lookup,
    provider::{EXPECTED_URL, OPENAI_URL, base_url},
};

const DEFAULT_ISSUER: &str = "https://auth.openai.com";
const DEFAULT_CHATGPT_URL: &str = "https://chatgpt.com/backend-api";
const DEFAULT_CALLBACK_PORT: u16 = 1455;

/// Each check's error is a message for the user.
pub struct LoginSettings {
    pub issuer: Issuer,
    /// 0 for any that is free.
    pub callback_port: u16,
    /// The one address that ChatGPT tokens are sent to.
    backend: String,
    store: Option<String>,
    forced_method: Option<LoginMethod>,
    /// Empty if any will do.
    workspaces: Vec<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum LoginMethod {
    ApiKey,
    Chatgpt,
}

impl LoginSettings {
    pub(crate) fn read(all: &Lookup) -> Result<Self, ConfigError> {
        let url = |entry: Lookup, default| {
            base_url(entry.text()?.as_deref().unwrap_or(default)).ok_or_else(|| entry.wrong(EXPECTED_URL))
        };
        let (login, workspaces) = (all.get("login").table()?, all.get("forced_chatgpt_workspace_id"));
        let methods = [("api", LoginMethod::ApiKey), ("chatgpt", LoginMethod::Chatgpt)];
        Ok(Self {
            issuer: Issuer {
                url: url(login.get("issuer"), DEFAULT_ISSUER)?,
                client_id: login.get("client_id").text()?,
            },
            callback_port: (login.get("callback_port").value("a port number")?).unwrap_or(DEFAULT_CALLBACK_PORT),
            backend: format!("{}/codex", url(all.get("chatgpt_base_url"), DEFAULT_CHATGPT_URL)?),
            store: all.get("cli_auth_credentials_store").word(&["file", "auto", "keyring", "ephemeral"])?,
            forced_method: all.get("forced_login_method").choice(&methods)?,
            workspaces: workspaces.text().map(Vec::from_iter).or_else(|_| workspaces.texts())?,
        })
    }

    /// Whether credentials may be kept in files, and taken from them.
    pub fn check_store(&self) -> Result<(), String> {
        match self.store.as_deref() {
            None | Some("file" | "auto") => Ok(()),
            Some(other) => Err(format!(
                "`cli_auth_credentials_store` is \"{other}\", but Rookery can keep a login only in a file: \
                 to allow that, set it to \"file\""
            )),
        }
    }

    pub fn check_method(&self, method: LoginMethod) -> Result<(), String> {
        match self.forced_method.filter(|forced| *forced != method) {
            None => Ok(()),
            Some(LoginMethod::ApiKey) => Err("`forced_login_method` allows only an API key".to_owned()),
            Some(LoginMethod::Chatgpt) => Err("`forced_login_method` allows only a ChatGPT login".to_owned()),
        }
    }

    pub fn admit(&self, tokens: &Tokens) -> Result<(), String> {
        self.check_method(LoginMethod::Chatgpt)?;
        if self.workspaces.is_empty() || tokens.workspace().is_some_and(|id| self.workspaces.contains(&id)) {
            return Ok(());
        }
        Err("the ChatGPT login is to a workspace that `forced_chatgpt_workspace_id` does not allow".to_owned())
    }

    /// The backend stands in for OpenAI's own API, and for no address that the user chose instead.
    pub(super) fn backend_for(&self, base_url: &str) -> Option<String> {
        (base_url == OPENAI_URL || base_url == self.backend).then(|| self.backend.clone())
    }
}
