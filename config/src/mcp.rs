//! `[mcp_servers]`. A wrong entry costs only its own server.

use std::{collections::BTreeMap, ffi::OsString, sync::Arc, time::Duration};

use rookery_domain::{
    Secret,
    mcp::{Consent, Link, OAuth, Program, Remote, Terms, Transport},
};
use serde::Deserialize;

use crate::{
    ConfigError, config::duration, connection::Connection, environment::CORE_VARIABLES, lookup::Lookup,
    provider::may_be_a_pasted_key,
};

const DEFAULT_STARTUP_TIMEOUT: Duration = Duration::from_secs(30);
const DEFAULT_TOOL_TIMEOUT: Duration = Duration::from_secs(120);
const DEFAULT_IDLE_TIMEOUT: Duration = Duration::from_secs(10 * 60);
const MAX_TIMEOUT: Duration = Duration::from_secs(365 * 24 * 60 * 60);
const MAX_SERVERS: usize = 128;
const CONSENTS: [(&str, Consent); 4] = [
    ("auto", Consent::ForWrites),
    ("writes", Consent::ForWrites),
    ("prompt", Consent::ForAll),
    ("approve", Consent::Given),
];

pub struct McpEntry {
    pub name: String,
    pub enabled: bool,
    /// A turn fails without its tools.
    pub required: bool,
    pub server: Result<(Link, Arc<Terms>), ConfigError>,
    /// Commands do not see it.
    pub(crate) token_variable: Option<String>,
}

/// An element of `env_vars`.
#[derive(Deserialize)]
#[serde(untagged)]
enum Forwarded {
    Name(String),
    Table { name: String },
}

/// In the order of their names.
pub fn read_all(all: &Lookup, connection: &Connection) -> Result<Vec<McpEntry>, ConfigError> {
    let callback_port = all.get("mcp_oauth_callback_port").value("a port number")?.unwrap_or_default();
    let entries = all.get("mcp_servers").entries()?;
    if entries.len() > MAX_SERVERS {
        return Err(all.get("mcp_servers").wrong(format!("a table of {MAX_SERVERS} servers at most")));
    }
    let read = |(name, entry): (&str, Lookup)| {
        let (enabled, required) = (entry.get("enabled").flag(), entry.get("required").flag());
        McpEntry {
            name: name.to_owned(),
            enabled: !matches!(enabled, Ok(Some(false))),
            required: matches!(required, Ok(Some(true))),
            token_variable: entry.get("bearer_token_env_var").text().ok().flatten().map(|it| it.trim().to_owned()),
            server: enabled.and(required).and(entry.table()).and_then(|entry| {
                let terms = terms(&entry)?;
                Ok((link(name, &entry, connection, callback_port)?, Arc::new(terms)))
            }),
        }
    };
    Ok(entries.into_iter().map(read).collect())
}

fn terms(entry: &Lookup) -> Result<Terms, ConfigError> {
    let mut consent_by_tool = BTreeMap::new();
    for (name, tool) in entry.get("tools").entries()? {
        consent_by_tool.extend(tool.table()?.get("approval_mode").choice(&CONSENTS)?.map(|it| (name.to_owned(), it)));
    }
    Ok(Terms {
        per_thread: entry.get("per_thread").flag()?.unwrap_or_default(),
        tool_timeout: timeout(&entry.get("tool_timeout_sec"))?.unwrap_or(DEFAULT_TOOL_TIMEOUT),
        allowed: entry.get("enabled_tools").value("an array of texts")?,
        denied: entry.get("disabled_tools").texts()?,
        consent: entry.get("default_tools_approval_mode").choice(&CONSENTS)?.unwrap_or(Consent::ForWrites),
        consent_by_tool,
    })
}

fn link(name: &str, entry: &Lookup, connection: &Connection, callback_port: u16) -> Result<Link, ConfigError> {
    let milliseconds = entry.get("startup_timeout_ms").value::<u32>("a number of milliseconds")?;
    let startup =
        timeout(&entry.get("startup_timeout_sec"))?.or(milliseconds.map(|ms| Duration::from_millis(ms.into())));
    let idle = timeout(&entry.get("idle_timeout_sec"))?;
    // Other programs' files name the transport, and entries are copied from those.
    entry.get("type").word(&["stdio", "http", "streamable-http", "streamable_http"])?;
    let transport = match (program(entry, connection)?, remote(entry, connection, callback_port)?) {
        (Some(program), None) => Transport::Stdio(program),
        (None, Some(remote)) => Transport::Http(remote),
        (None, None) => return Err(entry.get("command").wrong("set, unless there is a `url`")),
        (Some(_), Some(_)) => return Err(entry.get("url").wrong("left out where there is a `command`")),
    };
    Ok(Link {
        name: name.to_owned(),
        transport,
        startup_timeout: startup.unwrap_or(DEFAULT_STARTUP_TIMEOUT),
        idle_timeout: idle.unwrap_or(DEFAULT_IDLE_TIMEOUT),
    })
}

fn timeout(entry: &Lookup) -> Result<Option<Duration>, ConfigError> {
    match duration(entry)? {
        Some(Duration::ZERO) => Err(entry.wrong("more than 0 seconds")),
        timeout => Ok(timeout.map(|timeout| timeout.min(MAX_TIMEOUT))),
    }
}

fn program(entry: &Lookup, connection: &Connection) -> Result<Option<Program>, ConfigError> {
    let forwarded: Vec<Forwarded> = entry.get("env_vars").value("an array of variables' names")?.unwrap_or_default();
    let forwarded = forwarded.into_iter().filter_map(|(Forwarded::Name(name) | Forwarded::Table { name })| {
        connection.variable(&name).map(|value| value.to_string_lossy().into_owned()).map(|value| (name, value))
    });
    let env: BTreeMap<String, String> = forwarded.chain(entry.get("env").text_table()?).collect();
    if env.iter().any(|(name, value)| name.is_empty() || name.contains(['=', '\0']) || value.contains('\0')) {
        return Err(entry.get("env").wrong("a table of variables, with no `=` in a name and no NUL anywhere"));
    }
    let basics = CORE_VARIABLES.iter().chain(&["TZ"]).filter(|name| !env.contains_key(**name));
    let basics =
        basics.filter_map(|name| Some((OsString::from(name), connection.variable(name)?.to_owned()))).collect();
    let path = |text: &str| connection.resolve_from("".as_ref(), text);
    let (args, cwd) = (entry.get("args").texts()?, entry.get("cwd").text()?.unwrap_or_default());
    Ok(entry.get("command").text()?.map(|command| Program {
        command: path(command.trim()),
        args: args.into_iter().map(Secret::new).collect(),
        cwd: path(&cwd),
        elsewhere: None,
        basics,
        env: env.into_iter().map(|(name, value)| (name, Secret::new(value))).collect(),
        umask: connection.umask,
    }))
}

fn remote(entry: &Lookup, connection: &Connection, callback_port: u16) -> Result<Option<Remote>, ConfigError> {
    let url = entry.get("url").text()?.map(|url| url.trim().to_owned());
    let is_http = |scheme: &str| ["http", "https"].iter().any(|known| scheme.eq_ignore_ascii_case(known));
    if url.as_ref().is_some_and(|url| !url.split_once("://").is_some_and(|(scheme, _)| is_http(scheme))) {
        return Err(entry.get("url").wrong("an address that starts with http:// or https://"));
    }
    let mut headers = entry.get("http_headers").text_table()?;
    let from_variables = entry.get("env_http_headers").text_table()?.into_iter();
    headers.extend(from_variables.filter_map(|(header, variable)| Some((header, connection.text(variable.trim())?))));
    let oauth = entry.get("oauth").table()?;
    let oauth = OAuth {
        client_id: oauth.get("client_id").text()?,
        client_secret: oauth.get("client_secret").text()?.map(Secret::new),
        scopes: entry.get("scopes").texts()?,
        callback_port: oauth.get("callback_port").value("a port number")?.unwrap_or(callback_port),
    };
    let variable = entry.get("bearer_token_env_var").text()?.map(|name| name.trim().to_owned());
    let token = variable.as_deref().and_then(|name| connection.text(name));
    let unset_variable = variable.filter(|_| token.is_none());
    if unset_variable.as_deref().is_some_and(may_be_a_pasted_key) {
        return Err(entry.get("bearer_token_env_var").wrong("the name of a variable, not the token itself"));
    }
    headers.extend(token.map(|it| ("authorization".into(), format!("Bearer {}", it.trim_start_matches("Bearer ")))));
    let headers = headers.into_iter().map(|(name, value)| (name.trim().to_lowercase(), Secret::new(value.trim())));
    let network = connection.network();
    Ok(url.map(|url| Remote { url: Secret::new(url), headers: headers.collect(), unset_variable, oauth, network }))
}
