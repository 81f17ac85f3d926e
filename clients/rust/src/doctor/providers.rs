//! Each provider that is set up: its credentials, and whether it answers. No model is called.

use std::path::Path;

use rookery_protocol::{
    Account, AccountReadParams, AccountReadResponse, ConfigReadParams, Discovery, DiscoveryErrorKind, Finding, Model,
    ModelListParams, ModelProvider, ModelProviderListParams,
};

use super::Report;
use crate::{Client, ClientError, units::count};

pub async fn examine(report: &mut Report, client: &Client, cwd: &Path) -> Result<(), ClientError> {
    let mut listed = client.request(ModelProviderListParams { discover: Some(true), ..<_>::default() }).await?;
    let here = ConfigReadParams { cwd: Some(cwd.to_owned()), include_layers: None };
    let config = client.request(here).await?.config;
    // A project's model may be that of another provider.
    if let Some(chosen) = config["model_provider"].as_str().filter(|id| listed.data.iter().any(|it| it.id == *id)) {
        listed.data.iter_mut().for_each(|provider| provider.is_default = provider.id == chosen);
    }
    for provider in listed.data.iter().filter(|provider| is_set_up(provider)) {
        let id = &provider.id;
        if let Some(problem) = &provider.problem {
            note_problem(report, provider, problem);
            continue;
        }
        let account = AccountReadParams { model_provider: Some(id.clone()), ..<_>::default() };
        report.credentials.extend(credential(provider, client.request(account).await?));
        report.providers.push(answer(provider));
        if let Some(Discovery { models: listed @ 1.., error: None }) = provider.discovery
            && provider.is_default
        {
            report.providers.extend(default_model(client, id, listed, config["model"].as_str()).await?);
        }
    }
    Ok(())
}

fn note_problem(report: &mut Report, provider: &ModelProvider, problem: &str) {
    const LACK: &str = "has no API key";
    let skipped = |why: &str| Finding::skipped(format!("{} was not asked, since {why}", provider.id));
    // The host's own words for a missing key end in the remedy.
    let finding = if let Some((subject, fix)) = problem.split_once(&format!("{LACK}: ")) {
        report.credentials.push(trouble(provider, format!("{subject}{LACK}"), fix));
        skipped("it has no key")
    } else if report.configuration.iter().any(|finding| finding.message == problem) {
        skipped("its configuration has a fault")
    } else {
        trouble(provider, format!("{}: {problem}", provider.id), "correct the file or variable that this names")
    };
    report.providers.push(finding);
}

/// A local preset needs no key, so only its answer shows that the user has one.
fn is_set_up(provider: &ModelProvider) -> bool {
    let is_running = provider.discovery.as_ref().is_some_and(|discovery| discovery.error.is_none());
    provider.is_default || provider.is_configured || (provider.has_credentials && (!provider.is_local || is_running))
}

/// A key that merely lies in the environment may be meant for another program.
fn trouble(provider: &ModelProvider, message: String, fix: &str) -> Finding {
    if provider.is_default || provider.is_configured {
        Finding::fault(message, fix)
    } else {
        Finding::warning(message, fix)
    }
}

fn credential(provider: &ModelProvider, account: AccountReadResponse) -> Option<Finding> {
    let (id, source) = (&provider.id, account.source.map(|it| format!(" from {it}")).unwrap_or_default());
    if let Some(problem) = account.problem {
        return Some(trouble(provider, format!("{id}: {problem}"), "run `rookery login`"));
    }
    Some(Finding::ok(match account.account? {
        Account::ApiKey => format!("{id} has a key{source}"),
        Account::Chatgpt { .. } => format!("{id} has a ChatGPT login{source}"),
    }))
}

fn answer(provider: &ModelProvider) -> Finding {
    let (id, url) = (&provider.id, provider.base_url.as_deref().unwrap_or_default());
    let Some(Discovery { models, error }) = &provider.discovery else {
        return Finding::skipped(format!("{id} has no list of models to ask for, so only a turn can test it"));
    };
    let Some(error) = error else {
        let message = format!("{id} answers at {url}, and lists {}", count(*models as u64, "model"));
        return match models {
            0 if provider.is_local => trouble(provider, message, "download or load a model in that server"),
            _ => Finding::ok(message),
        };
    };
    let message = format!("{id}: {}", error.message.trim_start_matches(&format!("{id}: ")));
    match error.kind {
        DiscoveryErrorKind::Unreachable if provider.is_local => {
            trouble(provider, message, &format!("start the server at {url}, or set its `base_url`"))
        }
        DiscoveryErrorKind::Unreachable => {
            trouble(provider, message, &format!("check the address {url}, the network and any `https_proxy`"))
        }
        DiscoveryErrorKind::Unauthorized => {
            trouble(provider, message, "replace the key where it comes from: see its line under Credentials")
        }
        DiscoveryErrorKind::Other => Finding::warning(
            message,
            format!("check that {url} is the API's root. Turns may work even if the list is missing or forbidden"),
        ),
    }
}

/// Whether the model of a new thread is among the `listed` ones that the provider named itself.
async fn default_model(
    client: &Client,
    provider: &str,
    listed: usize,
    configured: Option<&str>,
) -> Result<Option<Finding>, ClientError> {
    let mut models = all_models(client, provider).await?;
    let usual = models.iter().find(|model| model.is_default).map(|model| model.id.clone());
    // The host offers its default whether or not the provider lists it.
    if models.len() > listed {
        models.retain(|model| !model.is_default);
    }
    let Some(wanted) = configured.map(str::to_owned).or(usual) else { return Ok(None) };
    Ok(Some(if models.iter().any(|model| model.id.trim_end_matches(":latest") == wanted || model.id == wanted) {
        Finding::ok(format!("a new thread here gets {wanted} from {provider}"))
    } else {
        let message = format!("a new thread here gets {wanted}, which {provider} does not list");
        Finding::warning(message, "set `model` to one that `rookery models` prints, unless this is an alias")
    }))
}

async fn all_models(client: &Client, provider: &str) -> Result<Vec<Model>, ClientError> {
    let (mut models, mut cursor) = (Vec::new(), None);
    loop {
        let params = ModelListParams { model_provider: Some(provider.to_owned()), cursor, ..<_>::default() };
        let page = client.request(params).await?;
        models.extend(page.data);
        cursor = page.next_cursor;
        if cursor.is_none() {
            return Ok(models);
        }
    }
}
