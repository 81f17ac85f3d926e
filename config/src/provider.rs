//! `[model_providers.*]` and the built-in `openai`: where a model is called, and with which key.

use std::{
    collections::BTreeMap,
    num::NonZeroU64,
    sync::{Arc, OnceLock},
    time::Duration,
};

use rookery_domain::{Dialect, Endpoint, Secret, WireApi};

use crate::{ConfigError, connection::Connection, credentials::Credentials, lookup::Lookup};

pub const OPENAI: &str = "openai";
pub const OPENAI_URL: &str = "https://api.openai.com/v1";
const OPENAI_HEADER_VARIABLES: [(&str, &str); 2] =
    [("OpenAI-Organization", "OPENAI_ORGANIZATION"), ("OpenAI-Project", "OPENAI_PROJECT")];
const DEFAULT_MAX_RETRIES: u32 = 5;
const DEFAULT_IDLE_TIMEOUT: Duration = Duration::from_secs(300);
pub const EXPECTED_URL: &str = "an http:// or https:// URL with no query (that goes in `query_params`)";

pub struct Provider {
    id: String,
    /// These two fail only the turns that use the provider: the file may be shared with another program.
    wire_api: Result<WireApi, ConfigError>,
    base_url: Result<String, ConfigError>,
    env_key: Option<String>,
    env_key_instructions: Option<String>,
    bearer_token: Option<String>,
    uses_openai_key: bool,
    headers: Vec<(String, String)>,
    header_variables: Vec<(String, String)>,
    query: Vec<(String, String)>,
    max_retries: u32,
    idle_timeout: Duration,
    endpoint: OnceLock<Result<Arc<Endpoint>, ConfigError>>,
}

pub fn read_all(all: &Lookup, connection: &Connection) -> Result<BTreeMap<String, Provider>, ConfigError> {
    let mut tables: BTreeMap<_, _> = all.get("model_providers").entries()?.into_iter().collect();
    tables.entry(OPENAI).or_insert_with(|| all.get("model_providers").get(OPENAI));
    let openai_url = match (all.get("openai_base_url").text()?, connection.text("OPENAI_BASE_URL")) {
        (Some(url), _) => base_url(&url).ok_or_else(|| all.get("openai_base_url").wrong(EXPECTED_URL)),
        (None, Some(url)) => base_url(&url)
            .ok_or_else(|| ConfigError::WrongVariable { name: "OPENAI_BASE_URL".to_owned(), expected: EXPECTED_URL }),
        (None, None) => Ok(OPENAI_URL.to_owned()),
    };
    let read = |(id, table): (&str, Lookup)| Ok((id.to_owned(), Provider::read(id, &table.table()?, &openai_url)?));
    tables.into_iter().map(read).collect()
}

impl Provider {
    fn read(id: &str, table: &Lookup, openai_url: &Result<String, ConfigError>) -> Result<Self, ConfigError> {
        let uses_openai_key = table.get("requires_openai_auth").flag()?.unwrap_or(id == OPENAI);
        let (env_key, bearer_token) = (table.get("env_key").text()?, table.get("experimental_bearer_token").text()?);
        let is_openai = id == OPENAI || (uses_openai_key && env_key.is_none() && bearer_token.is_none());
        let url = table.get("base_url");
        let retries = |key| table.get(key).value::<u32>("a whole number, 0 or more");
        let idle_ms: Option<NonZeroU64> = table.get("stream_idle_timeout_ms").value("a whole number above 0")?;
        Ok(Self {
            id: id.to_owned(),
            wire_api: (table.get("wire_api").choice(&[("responses", WireApi::Responses)]))
                .map(|api| api.unwrap_or(WireApi::Responses)),
            base_url: match url.text()? {
                // Any other provider would send its key to OpenAI.
                None if is_openai => openai_url.clone(),
                text => text.as_deref().and_then(base_url).ok_or_else(|| url.wrong(EXPECTED_URL)),
            },
            env_key,
            env_key_instructions: table.get("env_key_instructions").text()?,
            bearer_token,
            uses_openai_key,
            headers: table.get("http_headers").text_table()?,
            header_variables: table.get("env_http_headers").text_table()?,
            query: table.get("query_params").text_table()?,
            max_retries: (retries("request_max_retries")?.max(retries("stream_max_retries")?))
                .unwrap_or(DEFAULT_MAX_RETRIES),
            idle_timeout: idle_ms.map_or(DEFAULT_IDLE_TIMEOUT, |ms| Duration::from_millis(ms.get())),
            endpoint: OnceLock::new(),
        })
    }

    pub fn endpoint(&self, connection: &Connection, credentials: &Credentials) -> Result<Arc<Endpoint>, ConfigError> {
        let build = || {
            let (wire_api, base_url) = (self.wire_api.clone()?, self.base_url.clone()?);
            let (login, backend) =
                credentials.login(connection, &base_url).filter(|_| self.takes_openai_auth()).unzip();
            Ok(connection.endpoints.share(Endpoint {
                provider: self.id.clone(),
                wire_api,
                dialect: Dialect::Plain,
                base_url: backend.unwrap_or(base_url),
                query: self.query.clone(),
                key: if login.is_some() { None } else { self.key(connection, credentials)? },
                login,
                headers: self.all_headers(connection),
                network: connection.network(),
                max_retries: self.max_retries,
                idle_timeout: self.idle_timeout,
            }))
        };
        self.endpoint.get_or_init(build).clone()
    }

    /// Whether it is called with what the user logs in to OpenAI with.
    pub fn takes_openai_auth(&self) -> bool {
        self.uses_openai_key && self.env_key.is_none() && self.bearer_token.is_none()
    }

    /// The environment variables that hold this provider's credentials.
    pub fn secret_variables(&self) -> impl Iterator<Item = &str> {
        self.env_key.iter().chain(self.header_variables.iter().map(|(_, variable)| variable)).map(String::as_str)
    }

    /// The credentials that are written in the configuration itself.
    pub fn secrets(&self) -> impl Iterator<Item = &str> {
        let is_credential = |name: &str| ["auth", "key", "token"].iter().any(|word| name.to_lowercase().contains(word));
        let credentials = self.headers.iter().chain(&self.query).filter(move |(name, _)| is_credential(name));
        credentials.map(|(_, value)| value.as_str()).chain(self.bearer_token.as_deref())
    }

    fn key(&self, connection: &Connection, credentials: &Credentials) -> Result<Option<Secret>, ConfigError> {
        let from_variable = self.env_key.as_deref().and_then(|name| connection.text(name));
        if let Some(key) = from_variable.or_else(|| self.bearer_token.clone()) {
            return Ok(Some(Secret::new(key.trim())));
        }
        if self.id != OPENAI
            && let Some(key) = credentials.stored_key(&self.id)?
        {
            return Ok(Some(key));
        }
        match &self.env_key {
            Some(name) => Err(ConfigError::MissingKey { provider: self.id.clone(), remedy: self.how_to_set(name) }),
            None if self.uses_openai_key => credentials.openai_key(connection, &self.id).map(Some),
            None => Ok(None),
        }
    }

    fn how_to_set(&self, variable: &str) -> String {
        if may_be_a_pasted_key(variable) {
            return "`env_key` must name an environment variable that is set, not hold the key itself".to_owned();
        }
        let advice = self.env_key_instructions.as_ref().map(|advice| format!(". {advice}")).unwrap_or_default();
        format!("set the environment variable {variable} and start the client again{advice}")
    }

    /// Of headers with one name, that from the environment wins.
    fn all_headers(&self, connection: &Connection) -> Vec<(String, Secret)> {
        let from_variable = |name: &str, variable: &str| Some((name.to_owned(), connection.text(variable)?));
        let built_in = OPENAI_HEADER_VARIABLES.iter().filter(|_| self.id == OPENAI);
        let headers = (built_in.filter_map(|(name, variable)| from_variable(name, variable)))
            .chain(self.headers.iter().cloned())
            .chain(self.header_variables.iter().filter_map(|(name, variable)| from_variable(name, variable)));
        let by_name: BTreeMap<_, _> =
            headers.map(|(name, value)| (name.to_lowercase(), (name, Secret::new(value)))).collect();
        by_name.into_values().collect()
    }
}

pub fn base_url(text: &str) -> Option<String> {
    let url = text.trim().trim_end_matches('/');
    let (scheme, rest) = url.split_once("://")?;
    let is_web = scheme.eq_ignore_ascii_case("http") || scheme.eq_ignore_ascii_case("https");
    let is_plain = !rest.starts_with('/') && !rest.contains(['?', '#']) && !rest.contains(char::is_whitespace);
    (is_web && is_plain).then(|| url.to_owned())
}

/// A key pasted into `env_key` is a common slip, and the error must not repeat it.
pub fn may_be_a_pasted_key(name: &str) -> bool {
    let is_identifier = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
    !is_identifier || name.split('_').any(|word| word.len() >= 16)
}
