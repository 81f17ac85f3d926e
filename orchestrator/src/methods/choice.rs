//! Completes a request that names no provider, or a provider and no model. Only what the configuration cannot tell is
//! asked of a server, and only that request waits for it.

use std::{path::PathBuf, sync::Arc, time::Duration};

use rookery_config::{Config, ProviderChoice, local_providers};
use rookery_domain::{Settings, SettingsChange, ThreadId};
use rookery_protocol::rpc;
use rookery_providers::{Freshness, ListedModel, Listing};
use tokio::time::{Instant, timeout, timeout_at};

use super::blocking;
use crate::connection::Session;

/// A server that is not running refuses at once, so this is spent only on a port that accepts and stays silent.
const PROBE_PATIENCE: Duration = Duration::from_secs(2);

pub async fn for_new_thread(
    session: &Session,
    config: &Config,
    cwd: PathBuf,
    change: SettingsChange,
) -> Result<Settings, rpc::Error> {
    let mut configured = config.settings(cwd);
    let provider = provider(session, config, change.provider.as_deref(), change.model.as_deref()).await?;
    let model = match change.model.clone() {
        Some(model) => model,
        None => default_model(session, config, &provider, &configured.model).await?,
    };
    // The configured effort and window are for the configured provider, whichever model it is asked for.
    if change.provider.is_none() || provider == configured.provider {
        (configured.provider, configured.model) = (provider.clone(), model.clone());
    }
    Ok(configured.changed(&SettingsChange { provider: Some(provider), model: Some(model), ..change }))
}

/// Most requests name neither a provider nor a model, and cost no read.
pub async fn for_thread(
    session: &Session,
    config: &Config,
    thread: ThreadId,
    mut change: SettingsChange,
) -> Result<SettingsChange, rpc::Error> {
    if let Some(named) = change.provider.take() {
        let provider = provider(session, config, Some(&named), change.model.as_deref()).await?;
        if change.model.is_none()
            && let Some(current) = stored_settings(session, thread).await
        {
            change.model = Some(match current.provider == provider {
                true => current.model.clone(),
                false => default_model(session, config, &provider, &current.model).await?,
            });
        }
        change.provider = Some(provider);
    } else if let Some(model) = &change.model
        && let Some(current) = stored_settings(session, thread).await.filter(|current| current.model != *model)
    {
        change.provider = config.vendor_for(&current.provider, model).map(String::from);
    }
    // A switch drops the old model's effort and window. One back to the configured model brings its own back.
    if let Some(options) = config.options_for(&change)
        && let Some(current) = stored_settings(session, thread).await
        && current.changed(&change).origin() != current.origin()
        && change.provider.as_ref().unwrap_or(&current.provider) == &config.default_provider()
    {
        return Ok(options.then(change));
    }
    Ok(change)
}

pub async fn provider(
    session: &Session,
    config: &Config,
    named: Option<&str>,
    model: Option<&str>,
) -> Result<String, rpc::Error> {
    let id = match config.choose_provider(named, model) {
        ProviderChoice::Known(id) => id,
        ProviderChoice::LocalIfListed { model, otherwise } => match local_server(session, config, Some(&model)).await {
            Some(LocalServer { id, has_model: true }) => id,
            _ => otherwise,
        },
        ProviderChoice::LocalOrOpenAi => {
            local_server(session, config, model).await.map_or_else(|| config.default_provider(), |server| server.id)
        }
        ProviderChoice::Local => {
            local_server(session, config, model).await.map(|server| server.id).ok_or_else(|| {
                rpc::Error::invalid("found no local server with a model: start Ollama, LM Studio, llama.cpp or vLLM")
            })?
        }
    };
    config.has_provider(&id).map_err(rpc::Error::invalid)?;
    Ok(id)
}

/// Nothing if the thread cannot be read. The request itself then fails with the reason, unless it is a repeat.
pub async fn stored_settings(session: &Session, thread: ThreadId) -> Option<Arc<Settings>> {
    let log = session.host.agents.log(thread);
    let summary = blocking(move || log.summary()).await.ok()?.ok()?;
    Some(summary.settings)
}

struct LocalServer {
    id: String,
    has_model: bool,
}

/// The first that has the wanted model, or else the first that has any.
async fn local_server(session: &Session, config: &Config, model: Option<&str>) -> Option<LocalServer> {
    let providers = session.host.agents.providers();
    let endpoints: Vec<_> = local_providers().filter_map(|id| config.endpoint(id).ok()).collect();
    let probes: Vec<_> = endpoints.iter().map(|endpoint| providers.models(endpoint, Freshness::Recent)).collect();
    let (deadline, mut first) = (Instant::now() + PROBE_PATIENCE, None);
    for (endpoint, probe) in endpoints.iter().zip(probes) {
        let Ok(Some(Listing { models, failure: None })) = timeout_at(deadline, probe).await else {
            continue;
        };
        let wanted = model.map(str::to_owned).or_else(|| config.default_model(&endpoint.provider));
        if models.iter().any(|listed| wanted.as_ref().is_none_or(|wanted| listed.is(wanted))) {
            return Some(LocalServer { id: endpoint.provider.clone(), has_model: true });
        }
        first = first.or_else(|| models.first().map(|_| endpoint.provider.clone()));
    }
    first.map(|id| LocalServer { id, has_model: false })
}

/// A gateway keeps the `current` model, unless it lists its models and that is not among them.
async fn default_model(
    session: &Session,
    config: &Config,
    provider: &str,
    current: &str,
) -> Result<String, rpc::Error> {
    if let Some(model) = config.default_model(provider) {
        return Ok(model);
    }
    // What is wrong with it is for the turn to report.
    let Ok(endpoint) = config.endpoint(provider) else { return Ok(current.to_owned()) };
    let is_local = endpoint.dialect.is_local();
    let freshness = if is_local { Freshness::Recent } else { Freshness::Any(PROBE_PATIENCE) };
    let asking = timeout(PROBE_PATIENCE, session.host.agents.providers().models(&endpoint, freshness));
    let listing = asking.await.ok().flatten();
    let Listing { models, failure } = listing.clone().unwrap_or_default();
    match preferred(&models, current) {
        Some(listed) => Ok(listed.id.clone()),
        None if !is_local => Ok(current.to_owned()),
        None => Err(rpc::Error::invalid(match (failure, listing) {
            (Some(failure), _) => format!("cannot ask for the default model: {failure}"),
            (None, Some(_)) => format!("model provider `{provider}` has no model yet: give it one first"),
            (None, None) => format!("model provider `{provider}` is slow to list its models: name one"),
        })),
    }
}

pub fn preferred<'a>(models: &'a [ListedModel], current: &str) -> Option<&'a ListedModel> {
    models.iter().find(|listed| listed.is(current)).or(models.first())
}
