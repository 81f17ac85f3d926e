//! The checked result of all layers.

use std::{
    collections::{BTreeMap, VecDeque},
    fmt,
    path::{Path, PathBuf},
    sync::{Arc, OnceLock},
    time::Duration,
};

use parking_lot::Mutex;
use rookery_domain::{Access, Endpoint, Environment, Network, Sandbox, Settings, SettingsChange};
use rookery_protocol::SandboxMode;

use crate::{
    ConfigError, FolderSetup,
    choice::Named,
    connection::Connection,
    credentials::{AccountInUse, Credentials, LoginSettings},
    environment::{EnvironmentPolicy, ProviderKeys},
    file::{read_text, unreadable},
    lookup::Lookup,
    provider::{self, Provider},
    settings::ThreadDefaults,
    stack::Stack,
};

const DEFAULT_CONTINUE_WITHIN: Duration = Duration::from_secs(60 * 60);
const DEFAULT_MAX_AGENTS: u8 = 6;
const DEFAULT_MAX_AGENT_DEPTH: u8 = 2;

/// The configuration of one connection, or of one of its threads, at one moment.
pub struct Config {
    pub(crate) stack: Stack,
    /// The latest ones that were made from this one, with a project's layers.
    pub(crate) in_projects: Mutex<VecDeque<Arc<Config>>>,
    pub spending: crate::Spending,
    pub review_model: Option<String>,
    /// What clients are told to use in plan mode.
    pub plan_effort: Option<String>,
    pub(crate) library: Arc<rookery_domain::Library>,
    pub mcp_servers: Vec<crate::McpEntry>,
    /// What the user adds to the automatic reviewer's instructions.
    pub auto_review_policy: Option<String>,
    pub(crate) known_rules: Mutex<crate::rules::KnownRules>,
    connection: Arc<Connection>,
    credentials: Credentials,
    defaults: ThreadDefaults,
    thread_change: SettingsChange,
    instructions_file: Option<PathBuf>,
    instructions: Option<String>,
    developer_instructions: Option<String>,
    continue_within: Duration,
    keeps_checkpoints: bool,
    folder_setup: FolderSetup,
    max_agents: usize,
    max_agent_depth: u32,
    pub(crate) named: Named,
    pub(crate) providers: BTreeMap<String, Provider>,
    environment_policy: EnvironmentPolicy,
    environment: OnceLock<Arc<Environment>>,
}

impl Config {
    /// The settings of a new thread in `cwd`.
    pub fn settings(&self, cwd: PathBuf) -> Settings {
        let mut wanted = self.defaults.settings(cwd);
        wanted.provider = self.default_provider();
        wanted.model = self.default_model(&wanted.provider).unwrap_or(wanted.model);
        wanted.changed(&self.corrections(&wanted.rights()).0)
    }

    /// What takes the place of the values that `requirements.toml` forbids, and a line for the user about each.
    pub fn corrections(&self, wanted: &SettingsChange) -> (SettingsChange, Vec<String>) {
        self.stack.requirements.corrections(wanted, |mode| self.sandbox(mode))
    }

    /// Says which of a new thread's configured values `requirements.toml` forbids.
    pub fn overruled(&self, cwd: &Path) -> Vec<String> {
        self.corrections(&self.defaults.settings(cwd.to_owned()).rights()).1
    }

    pub fn permits(&self, settings: &Settings) -> Result<(), ConfigError> {
        self.stack.requirements.check(settings)
    }

    /// Only what the request's map named, itself or through a profile that it chose.
    pub fn thread_change(&self) -> SettingsChange {
        self.thread_change.clone()
    }

    /// `mode`, with the configured `[sandbox_workspace_write]`.
    pub fn sandbox(&self, mode: SandboxMode) -> Sandbox {
        self.defaults.sandbox(mode)
    }

    /// What replaces the system prompt. The file is read anew on each call.
    pub fn instructions(&self) -> Result<Option<String>, ConfigError> {
        let Some(path) = &self.instructions_file else { return Ok(self.instructions.clone()) };
        match read_text(path)?.as_deref().map(str::trim) {
            None => Err(unreadable(path, "`model_instructions_file` names it, but it does not exist")),
            Some("") => Err(unreadable(path, "`model_instructions_file` names it, but it is empty")),
            Some(text) => Ok(Some(text.to_owned())),
        }
    }

    pub fn developer_instructions(&self) -> Option<&str> {
        self.developer_instructions.as_deref()
    }

    pub fn has_provider(&self, id: &str) -> Result<(), ConfigError> {
        self.provider(id).map(drop)
    }

    /// The scheme, host and port of `provider`, if it has a valid address.
    pub fn origin_of(&self, provider: &str) -> Result<Option<String>, ConfigError> {
        Ok(self.provider(provider)?.origin())
    }

    /// What a turn needs to call `provider` and to run commands.
    pub fn access(&self, provider: &str) -> Result<Access, ConfigError> {
        Ok(Access { endpoint: self.endpoint(provider)?, environment: self.environment() })
    }

    pub fn endpoint(&self, provider: &str) -> Result<Arc<Endpoint>, ConfigError> {
        self.provider(provider)?.endpoint(&self.connection, &self.credentials)
    }

    /// The configured effort and window that `change` lacks, if it names the model that they are configured for.
    pub fn options_for(&self, change: &SettingsChange) -> Option<SettingsChange> {
        let configured = &self.defaults.configured;
        let effort = configured.effort.clone().filter(|_| change.effort.is_none());
        let context_window = configured.context_window.filter(|_| change.context_window.is_none());
        let is_theirs = || change.model.is_some() && change.model == self.default_model(&self.default_provider());
        ((effort.is_some() || context_window.is_some()) && is_theirs()).then(|| SettingsChange {
            effort,
            context_window,
            ..SettingsChange::default()
        })
    }

    /// What `provider` is called with, unless it takes no key.
    pub fn account(&self, provider: &str) -> Result<Option<AccountInUse>, ConfigError> {
        let provider = self.provider(provider)?;
        let endpoint = provider.endpoint(&self.connection, &self.credentials)?;
        Ok(self.credentials.describe(&endpoint, &self.connection, provider.secret_variables()))
    }

    pub fn takes_openai_auth(&self, provider: &str) -> Result<bool, ConfigError> {
        self.provider(provider).map(Provider::takes_openai_auth)
    }

    pub fn login_settings(&self) -> &LoginSettings {
        &self.credentials.settings
    }

    pub fn network(&self) -> Network {
        self.connection.network()
    }

    pub fn environment(&self) -> Arc<Environment> {
        let environment = self.environment.get_or_init(|| {
            let environment = self.environment_policy.apply(&self.connection, &self.provider_keys());
            self.connection.environments.share(environment)
        });
        environment.clone()
    }

    /// How long a turn may be parked and still continue.
    pub fn continue_within(&self) -> Duration {
        self.continue_within
    }

    pub fn keeps_checkpoints(&self) -> bool {
        self.keeps_checkpoints
    }

    /// The user's own, for every project.
    pub fn folder_setup(&self) -> FolderSetup {
        self.folder_setup.clone()
    }

    pub fn trusts(&self, project: &Path) -> bool {
        self.defaults.trusts(project)
    }

    /// How many sub-agents a thread at this depth may have open, if it may have any.
    pub fn max_agents(&self, depth: u32) -> Option<usize> {
        (depth < self.max_agent_depth && self.max_agents > 0).then_some(self.max_agents)
    }

    /// `all` is every layer merged, and `requested` the part of it that the request asked for.
    pub(crate) fn read(all: &Lookup, requested: &Lookup, stack: &Stack) -> Result<Self, ConfigError> {
        let connection = &stack.connection;
        let defaults = ThreadDefaults::read(all, connection)?;
        let agents = all.get("agents").table()?;
        let count = |key: &str| agents.get(key).value::<u8>("a whole number from 0 to 255");
        let delegates = all.get("features").get("multi_agent").flag()?.unwrap_or(true);
        let max_agents = count("max_threads")?.unwrap_or(DEFAULT_MAX_AGENTS);
        Ok(Self {
            stack: stack.clone(),
            in_projects: Mutex::default(),
            connection: connection.clone(),
            credentials: Credentials::read(all, &stack.stored)?,
            thread_change: defaults.named_in(requested),
            defaults,
            instructions_file: all.get("model_instructions_file").text()?.map(|path| connection.resolve(&path)),
            instructions: all.get("instructions").text()?,
            developer_instructions: all.get("developer_instructions").text()?,
            continue_within: duration(&all.get("recovery").table()?.get("continue_within"))?
                .unwrap_or(DEFAULT_CONTINUE_WITHIN),
            spending: crate::Spending::read(all)?,
            review_model: all.get("review_model").text()?,
            plan_effort: all.get("plan_mode_reasoning_effort").text()?,
            library: Arc::new(crate::library::read(all, connection)?),
            mcp_servers: crate::mcp::read_all(all, connection)?,
            auto_review_policy: all.get("auto_review").table()?.get("policy").text()?,
            known_rules: Mutex::default(),
            keeps_checkpoints: all.get("workspace").table()?.get("checkpoints").flag()?.unwrap_or(true),
            folder_setup: FolderSetup::read(all)?,
            max_agents: if delegates { max_agents.into() } else { 0 },
            max_agent_depth: count("max_depth")?.unwrap_or(DEFAULT_MAX_AGENT_DEPTH).into(),
            named: Named::read(all, connection)?,
            providers: provider::read_all(all, connection, stack.requirements.web_search(all)?)?,
            environment_policy: EnvironmentPolicy::read(&all.get("shell_environment_policy").table()?)?,
            environment: OnceLock::new(),
        })
    }

    fn provider(&self, id: &str) -> Result<&Provider, ConfigError> {
        self.providers.get(id).ok_or_else(|| ConfigError::UnknownProvider {
            id: id.to_owned(),
            known: self.providers.keys().cloned().collect(),
        })
    }

    fn provider_keys(&self) -> ProviderKeys<'_> {
        let names = self.providers.values().flat_map(Provider::secret_variables);
        let names = names.chain(self.mcp_servers.iter().filter_map(|entry| entry.token_variable.as_deref()));
        let names = names.chain(self.stack.skipped_key_variables());
        let stored = self.credentials.secrets();
        ProviderKeys::new(&self.connection, names, self.providers.values().flat_map(Provider::secrets).chain(stored))
    }
}

impl fmt::Debug for Config {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Config").field("home", &self.connection.home).finish_non_exhaustive()
    }
}

pub(crate) fn duration(entry: &Lookup) -> Result<Option<Duration>, ConfigError> {
    const EXPECTED: &str = r#"a number of seconds, or text such as "90m""#;
    if let Ok(seconds) = entry.value::<f64>(EXPECTED) {
        return seconds.map(Duration::try_from_secs_f64).transpose().map_err(|_| entry.wrong(EXPECTED));
    }
    let text: Option<String> = entry.value(EXPECTED)?;
    text.as_deref().map(humantime::parse_duration).transpose().map_err(|_| entry.wrong(EXPECTED))
}
