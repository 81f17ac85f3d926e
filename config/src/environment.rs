//! What commands see of the connection's environment: `[shell_environment_policy]`, less every provider key.

use std::{
    collections::BTreeMap,
    env,
    ffi::{OsStr, OsString},
    path::{Path, PathBuf},
};

use rookery_domain::Environment;
use wildmatch::WildMatch;

use crate::{ConfigError, connection::Connection, lookup::Lookup};

pub const CORE_VARIABLES: &[&str] =
    &["HOME", "LANG", "LC_ALL", "LC_CTYPE", "LOGNAME", "PATH", "SHELL", "SYSTEMROOT", "TEMP", "TMP", "TMPDIR", "USER"];

const DEFAULT_EXCLUDES: &[&str] = &["*KEY*", "*SECRET*", "*TOKEN*"];

const WELL_KNOWN_KEYS: &[&str] = &[
    "ANTHROPIC_API_KEY",
    "ANTHROPIC_AUTH_TOKEN",
    "AWS_BEARER_TOKEN_BEDROCK",
    "AZURE_OPENAI_API_KEY",
    "CEREBRAS_API_KEY",
    "CLAUDE_CODE_OAUTH_TOKEN",
    "CODEX_ACCESS_TOKEN",
    "CODEX_API_KEY",
    "COHERE_API_KEY",
    "DASHSCOPE_API_KEY",
    "DEEPSEEK_API_KEY",
    "FIREWORKS_API_KEY",
    "GEMINI_API_KEY",
    "GOOGLE_API_KEY",
    "GOOGLE_GENERATIVE_AI_API_KEY",
    "GROQ_API_KEY",
    "LLAMA_API_KEY",
    "LM_API_TOKEN",
    "MISTRAL_API_KEY",
    "MOONSHOT_API_KEY",
    "OLLAMA_API_KEY",
    "OPENAI_ADMIN_KEY",
    "OPENAI_API_KEY",
    "OPENROUTER_API_KEY",
    "PERPLEXITY_API_KEY",
    "TOGETHER_API_KEY",
    "VLLM_API_KEY",
    "XAI_API_KEY",
];

/// A shorter key, such as a local server's dummy, would be found inside unrelated values.
const SHORTEST_EMBEDDED_KEY: usize = 12;

const POSIX_SHELLS: &[&str] = &["bash", "zsh", "sh", "dash", "ksh"];

pub struct EnvironmentPolicy {
    inherit: Inherit,
    exclude: Vec<WildMatch>,
    set: Vec<(String, String)>,
    include_only: Vec<WildMatch>,
}

#[derive(Clone, Copy)]
enum Inherit {
    All,
    Core,
    Nothing,
}

impl EnvironmentPolicy {
    pub fn read(table: &Lookup) -> Result<Self, ConfigError> {
        let (mut exclude, mut include_only) = (table.get("exclude").texts()?, table.get("include_only").texts()?);
        if table.get("ignore_default_excludes").flag()? == Some(false) {
            exclude.extend(DEFAULT_EXCLUDES.iter().map(|&pattern| pattern.to_owned()));
        }
        for (pattern, action) in table.get("filters").entries()? {
            let includes = action.choice(&[("include", true), ("exclude", false)])? == Some(true);
            if includes { &mut include_only } else { &mut exclude }.push(pattern.to_owned());
        }
        let set = table.get("set").text_table()?;
        if set.iter().any(|(name, value)| name.is_empty() || name.contains(['=', '\0']) || value.contains('\0')) {
            return Err(table.get("set").wrong("a table of variables, with no `=` in a name and no NUL anywhere"));
        }
        let inherit = [("all", Inherit::All), ("core", Inherit::Core), ("none", Inherit::Nothing)];
        let compile = |patterns: Vec<String>| patterns.iter().map(|it| WildMatch::new_case_insensitive(it)).collect();
        Ok(Self {
            inherit: table.get("inherit").choice(&inherit)?.unwrap_or(Inherit::All),
            exclude: compile(exclude),
            set,
            include_only: compile(include_only),
        })
    }

    pub fn apply(&self, connection: &Connection, keys: &ProviderKeys) -> Environment {
        let mut variables: BTreeMap<OsString, OsString> = connection.variables.clone();
        variables.retain(|name, _| self.inherits(name) && !matches_any(&self.exclude, name));
        variables.extend(self.set.iter().map(|(name, value)| (name.into(), value.into())));
        variables.retain(|name, value| {
            (self.include_only.is_empty() || matches_any(&self.include_only, name)) && !keys.is_leaked_by(name, value)
        });
        let tmpdir = variables.get(OsStr::new("TMPDIR")).map(PathBuf::from).filter(|folder| folder.is_absolute());
        let (shell, umask) = (find_shell(connection), connection.umask);
        Environment { variables: variables.into_iter().collect(), shell, tmpdir, umask }
    }

    fn inherits(&self, name: &OsStr) -> bool {
        match self.inherit {
            Inherit::All => true,
            Inherit::Core => is_core(name),
            Inherit::Nothing => false,
        }
    }
}

/// The names and values that no command may see.
pub struct ProviderKeys<'a> {
    names: Vec<&'a str>,
    values: Vec<String>,
}

impl<'a> ProviderKeys<'a> {
    pub fn new(
        connection: &Connection,
        names: impl Iterator<Item = &'a str>,
        values: impl Iterator<Item = &'a str>,
    ) -> Self {
        let names: Vec<&str> = names.chain(WELL_KNOWN_KEYS.iter().copied()).collect();
        let values = values.map(str::to_owned).chain(names.iter().filter_map(|name| connection.text(name)));
        let bare = values.map(|value| value.trim().trim_start_matches("Bearer ").to_owned());
        Self { values: bare.filter(|value| !value.is_empty()).collect(), names }
    }

    fn is_leaked_by(&self, name: &OsStr, value: &OsStr) -> bool {
        let value = value.to_string_lossy();
        let holds = |key: &String| {
            value.trim().trim_start_matches("Bearer ") == key
                || (key.len() >= SHORTEST_EMBEDDED_KEY && value.contains(key))
        };
        // A header may carry a user's or a project's name, which must not cost commands their PATH.
        self.names.iter().any(|key| name == *key) || (!is_core(name) && self.values.iter().any(holds))
    }
}

fn is_core(name: &OsStr) -> bool {
    CORE_VARIABLES.iter().any(|core| name == *core)
}

fn matches_any(patterns: &[WildMatch], name: &OsStr) -> bool {
    patterns.iter().any(|pattern| pattern.matches(&name.to_string_lossy()))
}

/// Models write POSIX syntax, so a user's fish or nushell is passed over.
fn find_shell(connection: &Connection) -> PathBuf {
    let is_posix = |shell: &&Path| POSIX_SHELLS.iter().any(|name| shell.ends_with(name));
    let preferred = connection.variable("SHELL").map(Path::new).filter(is_posix).map(Path::to_owned);
    let search_path = connection.variable("PATH").into_iter().flat_map(env::split_paths);
    let bashes = ["/bin", "/usr/bin"]
        .into_iter()
        .map(PathBuf::from)
        .chain(search_path)
        .map(|bin| bin.join("bash").with_extension(env::consts::EXE_EXTENSION));
    let found = preferred.into_iter().chain(bashes).find(|shell| shell.is_absolute() && shell.is_file());
    found.unwrap_or_else(|| "/bin/sh".into())
}
