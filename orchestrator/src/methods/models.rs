//! `model/list` and `modelProvider/list`.

use std::{sync::Arc, time::Duration};

use rookery_config::{Config, ConfigError, ProviderSummary};
use rookery_domain::{Dialect, Endpoint, ErrorKind};
use rookery_persistence::timeline;
use rookery_protocol::{
    Discovery, DiscoveryError, DiscoveryErrorKind, GatewayAuth, Model, ModelListParams, ModelListResponse,
    ModelProvider, ModelProviderListParams, ModelProviderListResponse, ProviderSettings, ReasoningEffortOption, rpc,
};
use rookery_providers::{Freshness, ListedModel, Listing, known_model, known_models};

use super::{Call, Handled, choice};

/// Apps ask as they start. A provider that takes longer is in the next answer.
const LIST_PATIENCE: Duration = Duration::from_secs(1);

/// The default model, and then the provider's own list, or what it is known to have. A cursor is a model's id.
pub(super) async fn list(call: Call, params: ModelListParams) -> Handled {
    let config = call.session.config(None)?;
    let provider = choice::provider(&call.session, &config, params.model_provider.as_deref(), None).await?;
    let (providers, endpoint) = (call.agents().providers(), config.endpoint(&provider).ok());
    let listing = match endpoint.as_deref().filter(|endpoint| can_list(endpoint)) {
        Some(endpoint) => providers.models(endpoint, Freshness::Any(LIST_PATIENCE)).await.unwrap_or_default(),
        None => Listing::default(),
    };
    let dialect = config.providers().iter().find(|it| it.id == provider).map_or(Dialect::Plain, |it| it.dialect);
    let named = |id: &str| ListedModel { id: id.to_owned(), ..ListedModel::default() };
    let known = known_models(dialect);
    let mut models = listing.models.to_vec();
    if models.is_empty() {
        models.extend(known.iter().map(|known| named(known.id)));
    }
    let usual = config.settings(<_>::default()).model;
    let default = (config.default_model(&provider))
        .or_else(|| Some(choice::preferred(&models, &usual)?.id.clone()))
        .or((!dialect.is_local() || provider == config.default_provider()).then_some(usual));
    let is_default = |model: &ListedModel| Some(&model.id) == default.as_ref();
    if !models.iter().any(is_default) {
        models.extend(default.as_deref().map(named));
    }
    let rank = |model: &ListedModel| known.iter().position(|known| known.id == model.id).unwrap_or(known.len());
    models.sort_by_key(|model| (!is_default(model), rank(model)));

    let start = params.cursor.map_or(Some(0), |cursor| models.iter().position(|model| model.id == cursor));
    let start = start.ok_or_else(|| rpc::Error::invalid("invalid cursor"))?;
    let describe = |listed: &ListedModel| Model {
        is_default: is_default(listed),
        context_window: endpoint.as_ref().and_then(|endpoint| providers.context_window(endpoint, &listed.id)),
        ..model(listed, &provider)
    };
    let limit = timeline::page_size(params.limit);
    let entries = models[start..].iter().take(limit + 1).map(|listed| (&listed.id, describe(listed))).collect();
    let page = timeline::page(entries, limit);
    call.answer(&ModelListResponse { data: page.data, next_cursor: page.next_cursor })
}

fn model(listed: &ListedModel, provider: &str) -> Model {
    let (efforts, default) = known_model(&listed.id)
        .map_or((&["low", "medium", "high"][..], "medium"), |it| (it.efforts, it.default_effort));
    let option = |effort: &&str| ReasoningEffortOption {
        reasoning_effort: (*effort).into(),
        description: format!("Reasoning effort: {effort}"),
    };
    let images = listed.takes_images.unwrap_or(true).then(|| "image".to_owned());
    Model {
        id: listed.id.clone(),
        model: listed.id.clone(),
        display_name: listed.name.clone().unwrap_or_else(|| listed.id.clone()),
        description: format!("Served by {provider}"),
        default_reasoning_effort: default.into(),
        supported_reasoning_efforts: efforts.iter().map(option).collect(),
        input_modalities: ["text".to_owned()].into_iter().chain(images).collect(),
        ..Model::default()
    }
}

pub(super) async fn providers(call: Call, params: ModelProviderListParams) -> Handled {
    let config = call.session.config(None)?;
    params.model_provider.iter().try_for_each(|id| config.has_provider(id)).map_err(rpc::Error::invalid)?;
    call.answer(&survey(&call, &config, params).await)
}

pub(super) async fn survey(call: &Call, config: &Config, params: ModelProviderListParams) -> ModelProviderListResponse {
    let providers = call.agents().providers();
    let discovers = params.discover.unwrap_or_default();
    let wanted =
        config.providers().into_iter().filter(|it| params.model_provider.as_ref().is_none_or(|id| *id == it.id));
    let all: Vec<_> = wanted.map(|summary| (config.endpoint(&summary.id), summary)).collect();
    let asked = all.iter().filter_map(|(endpoint, _)| endpoint.as_ref().ok()).filter(|it| discovers && can_list(it));
    let questions: Vec<_> = asked.map(|endpoint| providers.models(endpoint, Freshness::New)).collect();
    for question in questions {
        question.await;
    }
    let default = choice::provider(&call.session, config, None, None).await;
    let default = default.unwrap_or_else(|_| config.default_provider());
    let describe = |(endpoint, summary): (Result<Arc<Endpoint>, ConfigError>, ProviderSummary)| ModelProvider {
        is_default: summary.id == default,
        is_local: summary.dialect.is_local(),
        is_configured: summary.has_table,
        has_credentials: endpoint.is_ok(),
        discovery: endpoint.as_ref().ok().and_then(|endpoint| providers.models_at_hand(endpoint)).map(discovery),
        problem: endpoint.err().map(|error| error.to_string()),
        can_edit: summary.has_table,
        settings: match (&*summary.id, summary.env_key) {
            ("openai", _) => ProviderSettings::Openai,
            (_, env_key) => ProviderSettings::CustomGateway { auth: GatewayAuth::ExternallyConfigured { env_key } },
        },
        wire_api: summary.wire_api.map(str::to_owned),
        base_url: summary.base_url,
        name: summary.name,
        id: summary.id,
    };
    let data = all.into_iter().map(describe).collect();
    ModelProviderListResponse { data, default_provider_id: default, can_change_default: true }
}

/// ChatGPT's backend has no list for a login to ask for.
fn can_list(endpoint: &Endpoint) -> bool {
    endpoint.login.is_none()
}

fn discovery(listing: Listing) -> Discovery {
    let error = listing.failure.map(|failure| DiscoveryError {
        kind: match failure.error.kind {
            ErrorKind::ConnectionFailed => DiscoveryErrorKind::Unreachable,
            // A restricted key may call models that it may not list.
            ErrorKind::Unauthorized if !failure.is_forbidden() => DiscoveryErrorKind::Unauthorized,
            _ => DiscoveryErrorKind::Other,
        },
        message: failure.error.message,
    });
    Discovery { models: listing.models.len(), error }
}
