//! The keys and logins that a connection has besides its providers' own variables, and which of them counts.

mod account;
mod files;
mod mcp;
mod settings;

use std::sync::Arc;

pub use account::AccountInUse;
pub use files::{CredentialFiles, StoredKey};
use rookery_domain::{Keeper, Login, Secret, TokenSupplier, Tokens};
pub use settings::{LoginMethod, LoginSettings};

use crate::{ConfigError, connection::Connection, file::read_text, lookup::Lookup, provider::OPENAI};

/// Meant for this program alone, so it outranks a stored login.
const OWN_KEY_VARIABLE: &str = "CODEX_API_KEY";
/// Often set for other programs, so it does not: that would bill a user who has logged in to a plan.
const COMMON_KEY_VARIABLE: &str = "OPENAI_API_KEY";

/// A login that the connection's client keeps and renews.
#[derive(Clone)]
pub struct Supplied {
    pub tokens: Tokens,
    pub plan: Option<String>,
    pub supplier: Arc<dyn TokenSupplier>,
}

/// All that [`Stored`] is made from, to tell whether that has changed.
#[derive(PartialEq)]
pub struct Inputs {
    files: CredentialFiles,
    auth: Result<Option<String>, ConfigError>,
    keys: Result<Option<String>, ConfigError>,
    supplied: Option<Supplied>,
}

/// A broken file matters only to a provider that needs it, so the error is kept until then.
pub struct Stored {
    files: CredentialFiles,
    auth: Result<files::Auth, ConfigError>,
    keys: Result<files::Keys, ConfigError>,
    supplied: Option<Supplied>,
}

pub struct Credentials {
    stored: Arc<Stored>,
    pub settings: LoginSettings,
}

impl PartialEq for Supplied {
    fn eq(&self, other: &Self) -> bool {
        self.tokens == other.tokens && self.plan == other.plan
    }
}

impl Inputs {
    pub fn read(connection: &Connection) -> Self {
        let files = CredentialFiles::in_home(&connection.home);
        let supplied = connection.supplied.lock().clone();
        Self { auth: read_text(&files.auth), keys: read_text(&files.keys), files, supplied }
    }

    pub fn parse(&self) -> Arc<Stored> {
        Arc::new(Stored {
            auth: self.auth.clone().and_then(|text| self.files.parse_auth(text.as_deref())),
            keys: self.keys.clone().and_then(|text| self.files.parse_keys(text.as_deref())),
            files: self.files.clone(),
            supplied: self.supplied.clone(),
        })
    }
}

impl Credentials {
    pub fn read(all: &Lookup, stored: &Arc<Stored>) -> Result<Self, ConfigError> {
        Ok(Self { stored: stored.clone(), settings: LoginSettings::read(all)? })
    }

    /// The login, and the address to use it at, for a provider that takes OpenAI's credentials at `base_url`.
    pub fn login(&self, connection: &Connection, base_url: &str) -> Option<(Login, String)> {
        let backend = self.settings.backend_for(base_url)?;
        let (tokens, keeper) = match &self.stored.supplied {
            Some(supplied) => (&supplied.tokens, Keeper::Client(supplied.supplier.clone())),
            None if self.takes_keys() && connection.text(OWN_KEY_VARIABLE).is_some() => return None,
            None => {
                let store = Arc::new(self.stored.files.clone());
                (self.stored_tokens()?, Keeper::Stored(store, self.settings.issuer.clone()))
            }
        };
        self.settings.admit(tokens).ok()?;
        Some((Login { account: tokens.account(), keeper }, backend))
    }

    /// The key for `provider`, which takes OpenAI's credentials and has no login.
    pub fn openai_key(&self, connection: &Connection, provider: &str) -> Result<Secret, ConfigError> {
        if self.takes_keys() {
            let from_variable = [OWN_KEY_VARIABLE, COMMON_KEY_VARIABLE].iter().find_map(|name| connection.text(name));
            if let Some(key) = from_variable {
                return Ok(Secret::new(key));
            }
            if let Some(key) = self.stored_key(OPENAI)? {
                return Ok(key.secret);
            }
        }
        Err(ConfigError::MissingKey { provider: provider.to_owned(), remedy: self.remedy() })
    }

    /// What `rookery login` stored for this provider.
    pub fn stored_key(&self, provider: &str) -> Result<Option<StoredKey>, ConfigError> {
        if self.settings.check_store().is_err() {
            Ok(None)
        } else if provider == OPENAI {
            Ok(self
                .stored
                .auth
                .as_ref()
                .map_err(Clone::clone)?
                .key
                .clone()
                .map(|secret| StoredKey { secret, origin: None }))
        } else {
            Ok(self.stored.keys.as_ref().map_err(Clone::clone)?.get(provider).cloned())
        }
    }

    /// Every key and token, in use or not.
    pub fn secrets(&self) -> impl Iterator<Item = &str> {
        let Stored { auth, keys, supplied, .. } = &*self.stored;
        let logins = auth.iter().flat_map(|auth| &auth.tokens).chain(supplied.iter().map(|it| &it.tokens));
        let keys = auth
            .iter()
            .flat_map(|auth| &auth.key)
            .chain(keys.iter().flat_map(|keys| keys.values().map(|key| &key.secret)));
        logins.flat_map(Tokens::secrets).chain(keys).map(Secret::expose)
    }

    fn stored_tokens(&self) -> Option<&Tokens> {
        self.settings.check_store().ok()?;
        self.stored.auth.as_ref().ok()?.login()
    }

    fn takes_keys(&self) -> bool {
        self.settings.check_method(LoginMethod::ApiKey).is_ok()
    }

    fn remedy(&self) -> String {
        let tokens = self.stored.supplied.as_ref().map(|it| &it.tokens).or(self.stored_tokens());
        let unused_login = tokens.map(|tokens| {
            let elsewhere = "the ChatGPT login is sent only to `chatgpt_base_url`, and this provider is elsewhere";
            self.settings.admit(tokens).err().unwrap_or_else(|| elsewhere.to_owned())
        });
        let set_variable = format!("set the environment variable {COMMON_KEY_VARIABLE} or {OWN_KEY_VARIABLE}");
        let advice = match (self.settings.check_method(LoginMethod::ApiKey), self.settings.check_store()) {
            (Ok(()), Ok(())) => {
                format!("{set_variable}, or run `rookery login`, which writes {}", self.stored.files.auth.display())
            }
            (Ok(()), Err(no_store)) => format!("{set_variable}; {no_store}"),
            (Err(no_keys), Ok(())) => format!("{no_keys}: run `rookery login`"),
            (Err(no_keys), Err(no_store)) => format!("{no_keys}; {no_store}"),
        };
        unused_login.into_iter().chain([advice]).collect::<Vec<_>>().join("; ")
    }
}
