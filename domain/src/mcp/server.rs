//! A server's settings. They hold secrets, so they cannot be serialised.

use std::{collections::BTreeMap, ffi::OsString, path::PathBuf, time::Duration};

use super::Consent;
use crate::{Network, Secret};

/// All that makes a running server what it is. Threads share one only where this is equal.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Link {
    pub name: String,
    pub transport: Transport,
    pub startup_timeout: Duration,
    pub idle_timeout: Duration,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Transport {
    Stdio(Program),
    Http(Remote),
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Program {
    pub command: PathBuf,
    pub args: Vec<Secret>,
    /// Relative to the thread's folder, until [`Link::in_folder`].
    pub cwd: PathBuf,
    /// Where it starts instead, to keep it out of a project that is not trusted.
    pub elsewhere: Option<PathBuf>,
    /// What every server gets, such as `PATH`.
    pub basics: Vec<(OsString, OsString)>,
    pub env: BTreeMap<String, Secret>,
    pub umask: Option<u32>,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Remote {
    pub url: Secret,
    /// By their names in lower case. A bearer token is among them.
    pub headers: BTreeMap<String, Secret>,
    /// The variable that should hold the token, and does not.
    pub unset_variable: Option<String>,
    pub oauth: OAuth,
    pub network: Network,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub struct OAuth {
    /// Without one, the client registers itself.
    pub client_id: Option<String>,
    pub client_secret: Option<Secret>,
    pub scopes: Vec<String>,
    /// 0 for any that is free.
    pub callback_port: u16,
}

/// What one thread may do with a server.
#[derive(Debug, Clone, PartialEq)]
pub struct Terms {
    pub per_thread: bool,
    pub tool_timeout: Duration,
    pub allowed: Option<Vec<String>>,
    pub denied: Vec<String>,
    pub consent: Consent,
    pub consent_by_tool: BTreeMap<String, Consent>,
}

/// Where OAuth logins are kept, by the server's address. Both methods block. An error is a message for the user.
pub trait LoginStore: Send + Sync {
    fn login(&self, url: &str) -> Result<Option<serde_json::Value>, String>;

    /// Returns whether there was one before.
    fn set_login(&self, url: &str, login: Option<serde_json::Value>) -> Result<bool, String>;
}

impl Link {
    /// As a thread in `folder` runs it. Launchers such as `npx` and `python -m` run what they find where they start,
    /// so for a folder that is not trusted the caller gives another, which holds unless the user has named a `cwd`.
    pub fn in_folder(&self, folder: &std::path::Path, elsewhere: Option<&std::path::Path>) -> Self {
        let mut link = self.clone();
        if let Transport::Stdio(program) = &mut link.transport {
            program.elsewhere = elsewhere.filter(|_| program.cwd.as_os_str().is_empty()).map(Into::into);
            if program.elsewhere.is_some() {
                let the_project = program.args.iter_mut().filter(|arg| [".", "./"].contains(&arg.expose()));
                the_project.for_each(|arg| *arg = Secret::new(folder.to_string_lossy()));
            }
            program.cwd = folder.join(&program.cwd).components().collect();
        }
        link
    }

    pub fn remote(&self) -> Option<&Remote> {
        if let Transport::Http(remote) = &self.transport { Some(remote) } else { None }
    }

    /// `text` without what the settings hold that may be secret. Servers and libraries quote such things in errors.
    pub fn redact(&self, text: &str) -> String {
        const SHORTEST: usize = 8;
        let mut secrets: Vec<&str> = match &self.transport {
            Transport::Stdio(program) => {
                // A package or a path is what an error is likely to be about.
                let args = program.args.iter().map(Secret::expose);
                let values = args.clone().zip(args.clone().skip(1)).filter(|(flag, _)| names_secret(flag));
                let joined = args.filter_map(|arg| arg.split_once('=')).filter(|(flag, _)| names_secret(flag));
                program.env.values().map(Secret::expose).chain(values.chain(joined).map(|(_, value)| value)).collect()
            }
            Transport::Http(remote) => {
                let values = remote.headers.values().chain(&remote.oauth.client_secret).map(Secret::expose);
                let tokens = values.map(|value| value.trim_start_matches("Bearer "));
                tokens.chain(remote.url.expose().splitn(4, '/').nth(3)).chain([remote.url.expose()]).collect()
            }
        };
        secrets.retain(|secret| secret.len() >= SHORTEST);
        secrets.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
        secrets.into_iter().fold(text.to_owned(), |text, secret| text.replace(secret, "[redacted]"))
    }
}

fn names_secret(flag: &str) -> bool {
    let flag = flag.to_lowercase();
    flag.starts_with('-') && ["key", "token", "secret", "password", "header"].iter().any(|word| flag.contains(word))
}

impl Remote {
    /// Whether the settings say who is calling, so that no login is used.
    pub fn has_token(&self) -> bool {
        self.headers.contains_key("authorization") || self.unset_variable.is_some()
    }
}

impl Terms {
    pub fn allows(&self, tool: &str) -> bool {
        let lists = |tools: &Vec<String>| tools.iter().any(|listed| listed == tool);
        self.allowed.as_ref().is_none_or(lists) && !lists(&self.denied)
    }

    pub fn consent_to(&self, tool: &str) -> Consent {
        self.consent_by_tool.get(tool).copied().unwrap_or(self.consent)
    }
}
