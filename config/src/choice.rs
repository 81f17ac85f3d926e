//! Which provider and model a thread gets when its request names neither, or only one.

use std::mem::discriminant;

use rookery_domain::Dialect;

use crate::{
    Config, ConfigError,
    connection::Connection,
    lookup::Lookup,
    presets::{PRESETS, Preset},
    provider::OPENAI,
};

/// Stands for `oss_provider`, or else for whichever local server is running.
const ANY_LOCAL: &str = "oss";

/// What the configuration itself names.
pub struct Named {
    provider: Option<String>,
    model: Option<String>,
    local_provider: Option<String>,
    has_openai_url: bool,
}

/// A provider, as far as the configuration can tell.
#[derive(Debug, Clone, PartialEq)]
pub enum ProviderChoice {
    Known(String),
    /// No hosted preset is known to have this model, so a local server that lists it comes first.
    LocalIfListed {
        model: String,
        otherwise: String,
    },
    /// The first local server that answers.
    Local,
    /// The same, but OpenAI if none does, so that the user can still log in.
    LocalOrOpenAi,
}

/// A provider as a client may see it.
pub struct ProviderSummary {
    pub id: String,
    pub name: String,
    pub dialect: Dialect,
    pub wire_api: Option<&'static str>,
    pub base_url: Option<String>,
    pub env_key: Option<String>,
    pub has_table: bool,
}

impl Named {
    pub fn read(all: &Lookup, connection: &Connection) -> Result<Self, ConfigError> {
        let (provider, model) = (all.get("model_provider"), all.get("model"));
        let layer = |entry: &Lookup| entry.node().map(|node| discriminant(&node.origin));
        // `-c model_provider=anthropic` does not mean the GPT model that the file names.
        let is_left_behind = |name: &String| {
            let preset = provider.text().ok().flatten().and_then(|id| Preset::named(&id));
            let is_anothers = |own: &Preset| !own.serves(name) && PRESETS.iter().any(|other| other.serves(name));
            matches!(model.node().map(|node| &node.origin), Some(crate::Origin::File { .. }))
                && layer(&provider) != layer(&model)
                && preset.is_some_and(|own| own.id != OPENAI && is_anothers(own))
        };
        Ok(Self {
            provider: provider.text()?,
            model: model.text()?.filter(|name| !is_left_behind(name)),
            local_provider: all.get("oss_provider").text()?,
            has_openai_url: all.get("openai_base_url").text()?.or_else(|| connection.text("OPENAI_BASE_URL")).is_some()
                || all.get("model_providers").get(OPENAI).get("base_url").node().is_some(),
        })
    }
}

impl Config {
    /// For a request that names this provider and this model, if any.
    pub fn choose_provider(&self, provider: Option<&str>, model: Option<&str>) -> ProviderChoice {
        match provider.or(self.named.provider.as_deref()) {
            Some(ANY_LOCAL) if self.has_provider(ANY_LOCAL).is_err() => {
                self.named.local_provider.clone().map_or(ProviderChoice::Local, ProviderChoice::Known)
            }
            Some(id) => ProviderChoice::Known(id.to_owned()),
            None => self.choose_by_model(model.or(self.named.model.as_deref())),
        }
    }

    fn choose_by_model(&self, model: Option<&str>) -> ProviderChoice {
        let Some(id) = self.preset_for(model) else { return ProviderChoice::LocalOrOpenAi };
        let is_gateway = id == OPENAI && self.named.has_openai_url;
        match model.filter(|model| !is_gateway && !Preset::named(id).is_some_and(|preset| preset.serves(model))) {
            Some(model) => ProviderChoice::LocalIfListed { model: model.to_owned(), otherwise: id.to_owned() },
            None => ProviderChoice::Known(id.to_owned()),
        }
    }

    /// The provider of a new thread, short of looking for a local server.
    pub fn default_provider(&self) -> String {
        match self.choose_provider(None, None) {
            ProviderChoice::Known(id) | ProviderChoice::LocalIfListed { otherwise: id, .. } => id,
            ProviderChoice::Local => local_providers().next().unwrap_or(OPENAI).to_owned(),
            ProviderChoice::LocalOrOpenAi => OPENAI.to_owned(),
        }
    }

    /// `None` if only the provider itself can say.
    pub fn default_model(&self, provider: &str) -> Option<String> {
        let own = self.providers.get(provider).and_then(|provider| provider.default_model.clone());
        let preset = Preset::named(provider);
        let is_configured = match self.choose_provider(None, None) {
            ProviderChoice::Known(id) | ProviderChoice::LocalIfListed { otherwise: id, .. } if id == provider => true,
            // Codex gives the configured model to any provider, and users of gateways count on that.
            _ if preset.is_none() => own.is_none() && self.named.provider.is_none(),
            ProviderChoice::Known(_) | ProviderChoice::LocalIfListed { .. } => false,
            choice => {
                local_providers().any(|id| id == provider)
                    || (choice == ProviderChoice::LocalOrOpenAi && provider == OPENAI)
            }
        };
        self.named.model.clone().filter(|_| is_configured).or(own)
    }

    /// The presets in the order in which they are tried, and then the user's own.
    pub fn providers(&self) -> Vec<ProviderSummary> {
        let mut all: Vec<_> = self.providers.values().map(|provider| provider.summary()).collect();
        all.sort_by_key(|it| PRESETS.iter().position(|preset| preset.id == it.id).unwrap_or(PRESETS.len()));
        all
    }

    /// Where a thread on `current` goes for another vendor's model. Only a vendor's own preset is left for that: a
    /// gateway may serve any model, and a local server's threads must stay local.
    pub fn vendor_for(&self, current: &str, model: &str) -> Option<&'static str> {
        let is_vendor = |preset: &Preset| !preset.model_prefixes.is_empty() && !preset.serves(model);
        let may_leave = self.named.provider.is_none() && Preset::named(current).is_some_and(is_vendor);
        self.preset_for(may_leave.then_some(model)).filter(|id| {
            may_leave && self.endpoint(id).is_ok() && Preset::named(id).is_some_and(|preset| preset.may_serve(model))
        })
    }

    fn preset_for(&self, model: Option<&str>) -> Option<&'static str> {
        let serves = |preset: &Preset| model.is_some_and(|model| preset.serves(model));
        let openai = self.endpoint(OPENAI);
        // A broken `auth.json` must be reported, not answered by sending the work elsewhere.
        let has_openai_key = !matches!(openai, Err(ConfigError::MissingKey { .. }));
        let has_key = |preset: &&Preset| match preset.id {
            OPENAI => has_openai_key,
            id => !preset.dialect.is_local() && self.endpoint(id).is_ok_and(|endpoint| endpoint.key.is_some()),
        };
        let mut with_keys = PRESETS.iter().filter(has_key);
        match with_keys.clone().find(|preset| model.is_some_and(|model| preset.may_serve(model))) {
            // A gateway may serve any model.
            _ if has_openai_key && self.named.has_openai_url => Some(OPENAI),
            Some(preset) => Some(preset.id),
            None if Preset::named(OPENAI).is_some_and(serves) => Some(OPENAI),
            None => with_keys.next().map(|preset| preset.id).or(self.named.has_openai_url.then_some(OPENAI)),
        }
    }
}

pub fn local_providers() -> impl Iterator<Item = &'static str> {
    PRESETS.iter().filter(|preset| preset.dialect.is_local()).map(|preset| preset.id)
}
