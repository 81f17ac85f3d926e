//! `[model_providers.*]` and the presets: where a model is called, and with which key.

use std::{
    collections::BTreeMap,
    num::NonZeroU64,
    sync::{Arc, OnceLock},
    time::Duration,
};

use rookery_domain::{Endpoint, Network, Secret, WebSearch};

use crate::{
    ConfigError,
    choice::ProviderSummary,
    connection::Connection,
    credentials::{Credentials, StoredKey},
    lookup::Lookup,
    presets::{PRESETS, Preset},
    site::{Site, WIRE_APIS},
};

pub const OPENAI: &str = "openai";
pub const OPENAI_URL: &str = "https://api.openai.com/v1";
const OPENAI_HEADER_VARIABLES: [(&str, &str); 2] =
    [("OpenAI-Organization", "OPENAI_ORGANIZATION"), ("OpenAI-Project", "OPENAI_PROJECT")];
const DEFAULT_MAX_RETRIES: u32 = 5;
const DEFAULT_IDLE_TIMEOUT: Duration = Duration::from_secs(300);
pub const EXPECTED_URL: &str = "an http:// or https:// URL with no query (that goes in `query_params`)";

pub struct Provider {
    id: String,
    name: String,
    has_table: bool,
    site: Site,
    pub default_model: Option<String>,
    max_output: Option<NonZeroU64>,
    env_key: Option<String>,
    env_key_instructions: Option<String>,
    bearer_token: Option<String>,
    uses_openai_key: bool,
    headers: Vec<(String, String)>,
    header_variables: Vec<(String, String)>,
    query: Vec<(String, String)>,
    max_retries: u32,
    idle_timeout: Duration,
    web_search: Option<WebSearch>,
    endpoint: OnceLock<Result<Arc<Endpoint>, ConfigError>>,
}

pub fn read_all(
    all: &Lookup,
    connection: &Connection,
    web_search: Option<WebSearch>,
) -> Result<BTreeMap<String, Provider>, ConfigError> {
    let mut tables: BTreeMap<_, _> = all.get("model_providers").entries()?.into_iter().collect();
    for preset in PRESETS {
        tables.entry(preset.id).or_insert_with(|| all.get("model_providers").get(preset.id));
    }
    let read = |(id, table): (&str, Lookup)| {
        Ok((id.to_owned(), Provider { web_search, ..Provider::read(id, &table.table()?, all, connection)? }))
    };
    tables.into_iter().map(read).collect()
}

impl Provider {
    fn read(id: &str, table: &Lookup, all: &Lookup, connection: &Connection) -> Result<Self, ConfigError> {
        let uses_openai_key = table.get("requires_openai_auth").flag()?.unwrap_or(id == OPENAI);
        let (env_key, bearer_token) = (table.get("env_key").text()?, table.get("experimental_bearer_token").text()?);
        let is_openai = id == OPENAI || (uses_openai_key && env_key.is_none() && bearer_token.is_none());
        let site = Site::read(id, is_openai, table, all, connection)?;
        let preset = site.preset.filter(|preset| preset.id == id || site.takes_preset_key);
        let retries = |key| table.get(key).value::<u32>("a whole number, 0 or more");
        let idle_ms: Option<NonZeroU64> = table.get("stream_idle_timeout_ms").value("a whole number above 0")?;
        Ok(Self {
            id: id.to_owned(),
            name: table.get("name").text()?.unwrap_or_else(|| preset.map_or(id, |preset| preset.name).to_owned()),
            has_table: table.node().is_some(),
            default_model: table.get("default_model").text()?.or_else(|| Some(preset?.model?.to_owned())),
            max_output: table.get("max_output_tokens").value("a whole number above 0")?,
            site,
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
            web_search: None,
            endpoint: OnceLock::new(),
        })
    }

    pub fn endpoint(&self, connection: &Connection, credentials: &Credentials) -> Result<Arc<Endpoint>, ConfigError> {
        let build = || {
            let (wire_api, base_url) = (self.site.wire_api.clone()?, self.site.base_url.clone()?);
            let (login, backend) =
                credentials.login(connection, &base_url).filter(|_| self.takes_openai_auth()).unzip();
            Ok(connection.endpoints.share(Endpoint {
                provider: self.id.clone(),
                wire_api,
                dialect: self.site.dialect(),
                base_url: backend.unwrap_or(base_url),
                query: self.query.clone(),
                key: if login.is_some() { None } else { self.key(connection, credentials)? },
                login,
                headers: self.all_headers(connection),
                network: self.network(connection),
                max_output: self.max_output.map(NonZeroU64::get),
                max_retries: self.max_retries,
                idle_timeout: self.idle_timeout,
                web_search: WebSearch::offered(self.web_search, wire_api, self.site.dialect()),
            }))
        };
        self.endpoint.get_or_init(build).clone()
    }

    /// Whether it is called with what the user logs in to OpenAI with.
    pub fn takes_openai_auth(&self) -> bool {
        self.uses_openai_key && self.env_key.is_none() && self.bearer_token.is_none()
    }

    pub fn origin(&self) -> Option<String> {
        self.site.origin()
    }

    pub fn summary(&self) -> ProviderSummary {
        ProviderSummary {
            id: self.id.clone(),
            name: self.name.clone(),
            dialect: self.site.dialect(),
            wire_api: WIRE_APIS.iter().find(|(_, api)| self.site.wire_api == Ok(*api)).map(|(name, _)| *name),
            base_url: self.site.shown_url(),
            env_key: self.key_variables().next().filter(|name| !may_be_a_pasted_key(name)).map(str::to_owned),
            has_table: self.has_table,
        }
    }

    /// The environment variables that hold this provider's credentials.
    pub fn secret_variables(&self) -> impl Iterator<Item = &str> {
        self.key_variables().chain(self.header_variables.iter().map(|(_, variable)| variable.as_str()))
    }

    /// The credentials that are written in the configuration itself.
    pub fn secrets(&self) -> impl Iterator<Item = &str> {
        let is_credential = |name: &str| ["auth", "key", "token"].iter().any(|word| name.to_lowercase().contains(word));
        let credentials = self.headers.iter().chain(&self.query).filter(move |(name, _)| is_credential(name));
        credentials.map(|(_, value)| value.as_str()).chain(self.bearer_token.as_deref())
    }

    /// A preset's count only at its own address, and where the table names no other key.
    fn key_variables(&self) -> impl Iterator<Item = &str> {
        let names_key = self.env_key.is_some() || self.bearer_token.is_some() || self.uses_openai_key;
        let preset = self.site.preset.filter(|_| self.site.takes_preset_key && !names_key);
        self.env_key.as_deref().into_iter().chain(preset.into_iter().flat_map(|it| it.key_variables.iter().copied()))
    }

    fn network(&self, connection: &Connection) -> Network {
        let network = connection.network();
        if self.site.is_on_this_machine() {
            Network { http_proxy: None, https_proxy: None, ..network }
        } else {
            network
        }
    }

    fn key(&self, connection: &Connection, credentials: &Credentials) -> Result<Option<Secret>, ConfigError> {
        let from_variable = self.key_variables().find_map(|name| connection.text(name));
        if let Some(key) = from_variable.or_else(|| self.bearer_token.clone()) {
            return Ok(Some(Secret::new(key.trim())));
        }
        let stored = if self.id == OPENAI { None } else { credentials.stored_key(&self.id)? };
        if let Some(key) = stored.as_ref().filter(|key| self.is_meant_by(key)) {
            return Ok(Some(key.secret.clone()));
        }
        let unused = stored.map_or("", |_| "the stored key is for another address, so log in again, or ");
        // A local server rarely has a key, and a table may carry one in a header.
        let is_optional =
            self.site.dialect().is_local() || self.secrets().next().is_some() || !self.header_variables.is_empty();
        match self.key_variables().next().filter(|_| self.env_key.is_some() || !is_optional) {
            Some(name) => Err(ConfigError::MissingKey {
                provider: self.id.clone(),
                remedy: format!("{unused}{}", self.how_to_set(name)),
            }),
            None if self.uses_openai_key => credentials.openai_key(connection, &self.id).map(Some),
            None => Ok(None),
        }
    }

    /// A key that was stored without an address goes where the preset's variable would.
    fn is_meant_by(&self, key: &StoredKey) -> bool {
        match (&key.origin, Preset::named(&self.id)) {
            (Some(_), _) => key.origin == self.origin(),
            (None, Some(own)) => self.site.takes_preset_key && self.site.dialect() == own.dialect,
            (None, None) => true,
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
