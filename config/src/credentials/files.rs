//! `auth.json`, in Codex's format, and the file of other providers' keys, which Codex would drop from that one.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    thread,
    time::{Duration, SystemTime},
};

use parking_lot::Mutex;
use rookery_domain::{Secret, TokenStore, Tokens};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Map, Value, json};

use crate::{
    ConfigError, Origin,
    file::{self, read_text},
    provider::OPENAI,
};

const MODE: &str = "auth_mode";
const KEY: &str = "OPENAI_API_KEY";
const TOKENS: &str = "tokens";
const LAST_REFRESH: &str = "last_refresh";

/// Codex empties `auth.json` before it writes, so a file without a login gets a second and a third look.
const SECOND_LOOKS: [Duration; 2] = [Duration::from_millis(10), Duration::from_millis(100)];

/// Held from an edit's read to its write.
static EDITING: Mutex<()> = Mutex::new(());

/// Every method that reads or writes blocks. An error is a message for the user.
#[derive(Debug, Clone, PartialEq)]
pub struct CredentialFiles {
    home: PathBuf,
    pub(super) auth: PathBuf,
    pub(super) keys: PathBuf,
    pub(super) mcp_logins: PathBuf,
}

#[derive(Default)]
pub(super) struct Auth {
    mode: Option<String>,
    pub key: Option<Secret>,
    pub tokens: Option<Tokens>,
}

pub(super) type Keys = BTreeMap<String, StoredKey>;

#[derive(Clone)]
pub struct StoredKey {
    pub secret: Secret,
    /// Where its provider was at the login.
    pub origin: Option<String>,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum KeyJson {
    Bare(Option<String>),
    Bound { key: Option<String>, origin: Option<String> },
}

#[derive(Default, Deserialize)]
struct AuthJson {
    auth_mode: Option<String>,
    #[serde(rename = "OPENAI_API_KEY")]
    key: Option<String>,
    tokens: Option<TokensJson>,
}

#[derive(Deserialize)]
struct TokensJson {
    id_token: Option<String>,
    access_token: Option<String>,
    refresh_token: Option<String>,
    account_id: Option<String>,
}

impl Auth {
    /// The tokens, if they are what the user last logged in with.
    pub fn login(&self) -> Option<&Tokens> {
        let is_chosen = self.mode.as_ref().map_or(self.key.is_none(), |mode| mode.starts_with("chatgpt"));
        self.tokens.as_ref().filter(|_| is_chosen)
    }
}

impl CredentialFiles {
    pub fn in_home(home: &Path) -> Self {
        let [keys, mcp_logins] = ["keys.json", "mcp-logins.json"].map(|name| home.join("rookery").join(name));
        Self { home: home.to_owned(), auth: home.join("auth.json"), keys, mcp_logins }
    }

    pub fn paths(&self) -> [PathBuf; 3] {
        [self.auth.clone(), self.keys.clone(), self.mcp_logins.clone()]
    }

    pub fn save_key(&self, provider: &str, key: &Secret, origin: Option<&str>) -> Result<(), String> {
        self.edit(self.of(provider), |file| {
            if provider == OPENAI {
                forget_login(file);
                file.extend([(MODE.into(), "apikey".into()), (KEY.into(), key.expose().into())]);
            } else {
                file.insert(provider.into(), json!({"key": key.expose(), "origin": origin}));
            }
        })
    }

    pub fn save_login(&self, tokens: &Tokens) -> Result<(), String> {
        self.edit(&self.auth, |file| {
            forget_login(file);
            file.extend([(MODE.into(), "chatgpt".into()), (KEY.into(), Value::Null)]);
            put_tokens(file, tokens);
        })
    }

    /// Returns the tokens that were stored, so that they can be revoked.
    pub fn forget(&self, provider: &str) -> Result<Option<Tokens>, String> {
        let mut tokens = None;
        self.edit(self.of(provider), |file| {
            if provider == OPENAI {
                tokens = self.read_auth().ok().and_then(|auth| auth.tokens);
                forget_login(file);
            } else {
                file.shift_remove(provider);
            }
        })?;
        Ok(tokens)
    }

    pub(super) fn of(&self, provider: &str) -> &Path {
        if provider == OPENAI { &self.auth } else { &self.keys }
    }

    pub(super) fn parse_auth(&self, text: Option<&str>) -> Result<Auth, ConfigError> {
        let file: AuthJson = parse(&self.auth, text, r#"{"OPENAI_API_KEY": "…"}"#)?;
        let tokens = file.tokens.and_then(|tokens| {
            Some(Tokens {
                access: secret(tokens.access_token)?,
                refresh: secret(tokens.refresh_token),
                id: secret(tokens.id_token),
                workspace: tokens.account_id.filter(|id| !id.is_empty()),
            })
        });
        Ok(Auth { mode: file.auth_mode, key: secret(file.key), tokens })
    }

    pub(super) fn parse_keys(&self, text: Option<&str>) -> Result<Keys, ConfigError> {
        let keys: BTreeMap<String, KeyJson> = parse(&self.keys, text, r#"{"PROVIDER": {"key": "…", "origin": "…"}}"#)?;
        let stored = |entry| match entry {
            KeyJson::Bare(key) => Some(StoredKey { secret: secret(key)?, origin: None }),
            KeyJson::Bound { key, origin } => Some(StoredKey { secret: secret(key)?, origin }),
        };
        Ok(keys.into_iter().filter_map(|(provider, entry)| Some((provider, stored(entry)?))).collect())
    }

    fn read_auth(&self) -> Result<Auth, ConfigError> {
        self.parse_auth(read_text(&self.auth)?.as_deref())
    }

    /// Logging in or out is the way to mend a broken file, so that counts as empty.
    pub(super) fn edit(&self, path: &Path, change: impl FnOnce(&mut Map<String, Value>)) -> Result<(), String> {
        let _editing = EDITING.lock();
        let mut file = read_object(path)?.unwrap_or_default();
        change(&mut file);
        self.write(path, &file)
    }

    /// A file with nothing to hold is removed, since Codex takes an empty one for a broken login.
    fn write(&self, path: &Path, file: &Map<String, Value>) -> Result<(), String> {
        let written = if file.values().all(Value::is_null) {
            file::remove(path)
        } else {
            file::replace_secret(&self.home, path, format!("{:#}\n", json!(file)).as_bytes())
        };
        written.map_err(|cause| format!("cannot write {}: {cause}", path.display()))
    }
}

impl TokenStore for CredentialFiles {
    fn load(&self) -> Result<Option<Tokens>, String> {
        let look = || self.read_auth().map(|auth| auth.login().cloned()).map_err(|error| error.to_string());
        let mut found = look();
        for pause in SECOND_LOOKS {
            if !matches!(found, Ok(Some(_))) && self.auth.exists() {
                thread::sleep(pause);
                found = look();
            }
        }
        found
    }

    fn rotate(&self, spent: &Secret, tokens: &Tokens) -> Result<(), String> {
        let _editing = EDITING.lock();
        let mut file = read_object(&self.auth)?.ok_or_else(|| format!("{} is not JSON", self.auth.display()))?;
        if file.get(TOKENS).and_then(|old| old["refresh_token"].as_str()).map(str::trim) != Some(spent.expose()) {
            return Ok(());
        }
        put_tokens(&mut file, tokens);
        self.write(&self.auth, &file)
    }
}

fn secret(text: Option<String>) -> Option<Secret> {
    text.as_deref().map(str::trim).filter(|text| !text.is_empty()).map(Secret::new)
}

fn parse<T: DeserializeOwned + Default>(path: &Path, text: Option<&str>, form: &str) -> Result<T, ConfigError> {
    let Some(text) = text.filter(|text| !text.trim().is_empty()) else { return Ok(T::default()) };
    // The parser's own message may quote a key.
    serde_json::from_str(text).map_err(|error| ConfigError::Syntax {
        origin: Origin::File { path: path.into(), line: error.line() },
        reason: format!("this must be JSON of the form {form}; `rookery login` writes it anew"),
    })
}

fn forget_login(file: &mut Map<String, Value>) {
    file.retain(|name, _| ![MODE, KEY, TOKENS, LAST_REFRESH].contains(&name.as_str()));
}

fn put_tokens(file: &mut Map<String, Value>, tokens: &Tokens) {
    let entry = file.entry(TOKENS).or_insert_with(|| json!({}));
    entry["id_token"] = tokens.id.as_ref().map(Secret::expose).into();
    entry["access_token"] = tokens.access.expose().into();
    entry["refresh_token"] = tokens.refresh.as_ref().map_or("", Secret::expose).into();
    entry["account_id"] = tokens.workspace().into();
    file.insert(LAST_REFRESH.into(), humantime::format_rfc3339_seconds(SystemTime::now()).to_string().into());
}

/// `None` if the file is broken.
pub(super) fn read_object(path: &Path) -> Result<Option<Map<String, Value>>, String> {
    let text = read_text(path).map_err(|error| error.to_string())?;
    Ok(serde_json::from_str(text.as_deref().unwrap_or("{}")).ok())
}
