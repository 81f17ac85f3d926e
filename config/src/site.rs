//! Where a provider is and what it speaks: its table, completed from the preset that it resembles.

use std::net::IpAddr;

use rookery_domain::{Dialect, WireApi};

use crate::{
    ConfigError,
    connection::Connection,
    lookup::Lookup,
    presets::{PRESETS, Preset},
    provider::{EXPECTED_URL, OPENAI, base_url},
};

pub const WIRE_APIS: &[(&str, WireApi)] =
    &[("responses", WireApi::Responses), ("chat", WireApi::Chat), ("messages", WireApi::Messages)];

pub struct Site {
    pub preset: Option<&'static Preset>,
    /// Whether the preset's key variables are meant for this address.
    pub takes_preset_key: bool,
    /// These two fail only the turns that use the provider: the file may be shared with another program.
    pub wire_api: Result<WireApi, ConfigError>,
    pub base_url: Result<String, ConfigError>,
}

impl Site {
    /// With no `base_url`, a table that `is_openai` is at OpenAI's address.
    pub fn read(
        id: &str,
        is_openai: bool,
        table: &Lookup,
        all: &Lookup,
        connection: &Connection,
    ) -> Result<Self, ConfigError> {
        let entry = table.get("base_url");
        let written = entry.text()?.map(|text| base_url(&text).ok_or_else(|| entry.wrong(EXPECTED_URL)));
        let written_origin = written.iter().flatten().map(|url| origin(url)).next();
        let by_id = Preset::named(if is_openai && written.is_none() { OPENAI } else { id });
        let by_origin = written_origin.as_deref().and_then(Preset::at);
        let dialects: Vec<_> = PRESETS.iter().map(|preset| (preset.id, preset)).collect();
        let by_dialect = table.get("dialect").choice(&dialects)?;
        let preset = by_dialect.or(by_origin.filter(|it| by_id.is_none() || !it.dialect.is_local())).or(by_id);

        let is_at_home = |preset: &Preset| match address(preset, all, connection) {
            Some(address) => address.is_ok_and(|url| Some(origin(&url)) == written_origin),
            // Azure has no address of its own, only each customer's.
            None => preset.id == id && by_origin.is_some_and(|it| it.id == id),
        };
        let takes_preset_key = preset.is_some_and(|it| if written.is_some() { is_at_home(it) } else { it.id == id });
        // Codex demands a name and an address, and takes such a table to speak Responses, whatever its id.
        let is_codex_table = table.get("name").text()?.is_some() && written.is_some();
        let is_known = by_dialect.is_some() || by_origin.is_some_and(|it| !it.dialect.is_local());
        let usual_api = preset.filter(|_| is_known || !is_codex_table).map_or(WireApi::Responses, |it| it.wire_api);
        let wire_api = table.get("wire_api").choice(WIRE_APIS).map(|api| api.unwrap_or(usual_api));

        // Any other provider would send its key to an address that is not its own.
        let url = written.or_else(|| address(by_id?, all, connection)).unwrap_or_else(|| match by_id {
            Some(Preset { url_variables: [name, ..], .. }) => Err(wrong_variable(name, "set to the provider's URL")),
            _ => Err(entry.wrong(EXPECTED_URL)),
        });
        let base_url = if wire_api == Ok(WireApi::Messages) { url.map(versioned) } else { url };
        let takes_preset_key = takes_preset_key
            && !preset.zip(base_url.as_ref().ok()).is_some_and(|(preset, url)| may_be_ollama(preset, url, connection));
        Ok(Self { preset, takes_preset_key, wire_api, base_url })
    }

    pub fn origin(&self) -> Option<String> {
        self.base_url.as_deref().ok().map(origin)
    }

    pub fn dialect(&self) -> Dialect {
        self.preset.map_or(Dialect::Plain, |preset| preset.dialect)
    }

    /// No proxy could reach it.
    pub fn is_on_this_machine(&self) -> bool {
        let is_loopback = |host: &str| host == "localhost" || host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback());
        self.dialect().is_local() && self.base_url.as_ref().is_ok_and(|url| is_loopback(host(&origin(url))))
    }

    /// The address without a login.
    pub fn shown_url(&self) -> Option<String> {
        let url = self.base_url.as_ref().ok()?;
        Some(origin(url) + path(url))
    }
}

/// Codex's variables move LM Studio and Ollama alike, so they do not say which of the two is at `url`.
fn may_be_ollama(preset: &Preset, url: &str, connection: &Connection) -> bool {
    preset.dialect == Dialect::LmStudio
        && preset.url_variables.first().is_some_and(|own| connection.text(own).is_none())
        && Preset::at(&origin(url)).is_none_or(|usual| usual.id != preset.id)
}

fn address(preset: &Preset, all: &Lookup, connection: &Connection) -> Option<Result<String, ConfigError>> {
    let entry = all.get("openai_base_url");
    if preset.id == OPENAI
        && let Some(written) = entry.text().transpose()
    {
        return Some(written.and_then(|url| base_url(&url).ok_or_else(|| entry.wrong(EXPECTED_URL))));
    }
    let codex_port = || {
        let port =
            connection.text("CODEX_OSS_PORT").filter(|_| preset.url_variables.contains(&"CODEX_OSS_BASE_URL"))?;
        Some(("CODEX_OSS_PORT", format!("http://127.0.0.1:{port}")))
    };
    let given = preset.url_variables.iter().find_map(|name| Some((*name, connection.text(name)?))).or_else(codex_port);
    match given {
        Some((name, text)) => Some(completed(preset, &text).ok_or_else(|| wrong_variable(name, EXPECTED_URL))),
        None => preset.url.map(|url| Ok(url.to_owned())),
    }
}

/// Variables such as `OLLAMA_HOST` name a server, and leave out what is the same for all of its kind.
fn completed(preset: &Preset, text: &str) -> Option<String> {
    let url = match preset.dialect {
        Dialect::Ollama if !text.contains("://") => {
            let (server, rest) = text.split_at(text.find('/').unwrap_or(text.len()));
            let has_port = server.rsplit_once(':').is_some_and(|(_, port)| port.parse::<u16>().is_ok());
            let name = if server.starts_with(':') { "127.0.0.1" } else { "" };
            format!("http://{name}{server}{}{rest}", if has_port { "" } else { ":11434" })
        }
        _ => text.to_owned(),
    };
    // That is where a server listens, not where to find it.
    let url = base_url(&url.replacen("//0.0.0.0", "//127.0.0.1", 1))?;
    let usual_path = match (path(&url), preset.dialect) {
        ("", Dialect::Azure) => "/openai/v1",
        ("", dialect) if dialect != Dialect::OpenAi => preset.url.map_or("", path),
        _ => "",
    };
    Some(url + usual_path)
}

/// Anthropic's own libraries add the version to a base URL, so users write it both ways.
fn versioned(url: String) -> String {
    if url.ends_with("/v1") { url } else { url + "/v1" }
}

fn wrong_variable(name: &str, expected: &'static str) -> ConfigError {
    ConfigError::WrongVariable { name: name.to_owned(), expected }
}

fn path(url: &str) -> &str {
    let rest = url.split_once("://").map_or(url, |(_, rest)| rest);
    // A URL's parser takes a backslash for a slash.
    rest.find(['/', '\\']).map_or("", |at| &rest[at..])
}

fn origin(url: &str) -> String {
    let (scheme, authority) = url[..url.len() - path(url).len()].split_once("://").unwrap_or_default();
    format!("{scheme}://{}", authority.rsplit('@').next().unwrap_or(authority)).to_lowercase()
}

fn host(origin: &str) -> &str {
    let server = origin.split_once("://").map_or(origin, |(_, server)| server);
    let name = server.rsplit_once(':').filter(|(_, port)| !port.ends_with(']')).map_or(server, |(name, _)| name);
    name.trim_matches(['[', ']'])
}
