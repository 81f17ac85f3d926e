//! Asks a provider for its models.

use std::time::Duration;

use rookery_domain::{Dialect, Endpoint, ErrorKind};
use serde_json::Value;
use tokio::{task::spawn_blocking, time::timeout};
use url::Url;

use super::ListedModel;
use crate::{
    Failure, Fetch,
    http::{self, Pools},
};

const PATIENCE: Duration = Duration::from_secs(5);
const MAX_MODELS: usize = 4096;
const MAX_NAME_BYTES: usize = 256;
/// Parts of the names of models that cannot hold a conversation.
const OTHER_KINDS: &[&str] = &[
    "embed",
    "rerank",
    "moderation",
    "whisper",
    "transcribe",
    "tts",
    "audio",
    "realtime",
    "dall-e",
    "image",
    "sora",
    "veo-",
    "lyria",
    "babbage",
    "davinci",
];

pub async fn models(pools: &Pools, endpoint: &Endpoint) -> Result<Vec<ListedModel>, Failure> {
    let too_slow = |_| Failure::transient(ErrorKind::ConnectionFailed, format!("no list of models in {PATIENCE:?}"));
    timeout(PATIENCE, ask(pools, endpoint)).await.map_err(too_slow)?
}

async fn ask(pools: &Pools, endpoint: &Endpoint) -> Result<Vec<ListedModel>, Failure> {
    let mut url = http::url(endpoint, "models")?;
    if endpoint.dialect == Dialect::Anthropic {
        url.query_pairs_mut().append_pair("limit", "1000");
    }
    let listed = get(pools, endpoint, url, |list| {
        Some(list["data"].as_array()?.iter().filter_map(model).take(MAX_MODELS).collect())
    });
    let mut models: Vec<ListedModel> = listed.await?.ok_or_else(|| Failure::nonsense("no list of models"))?;

    // A local server says elsewhere which models it has loaded, and with what window. An old one may not say at all.
    let (path, read): (_, fn(&Value) -> Vec<Loaded>) = match endpoint.dialect {
        Dialect::Ollama => ("../api/ps", |it| loaded(&it["models"], "name", "context_length")),
        Dialect::LmStudio => ("../api/v0/models", |it| loaded(&it["data"], "id", "loaded_context_length")),
        Dialect::LlamaCpp => ("../props", |it| {
            Vec::from_iter(it["default_generation_settings"]["n_ctx"].as_u64().map(|window| (None, window)))
        }),
        // Its list is public, so only this shows whether the key is good.
        Dialect::OpenRouter => ("key", |_| Vec::new()),
        _ => return Ok(models),
    };
    match get(pools, endpoint, http::url(endpoint, path)?, read).await {
        Err(failure) if failure.error.kind == ErrorKind::Unauthorized && !endpoint.dialect.is_local() => {
            return Err(failure);
        }
        Err(_) => {}
        Ok(loaded) => {
            for model in &mut models {
                let is_it = |(id, window): &&Loaded| *window > 0 && id.as_ref().is_none_or(|id| *id == model.id);
                model.context_window = loaded.iter().find(is_it).map(|it| it.1).or(model.context_window);
            }
        }
    }
    if endpoint.dialect.is_local() {
        models.sort_by_key(|model| model.context_window.is_none());
    }
    Ok(models)
}

/// A model's id, or none for every model, and its window.
type Loaded = (Option<String>, u64);

fn loaded(list: &Value, id: &str, window: &str) -> Vec<Loaded> {
    let read = |model: &Value| Some((Some(model[id].as_str()?.to_owned()), model[window].as_u64()?));
    list.as_array().into_iter().flatten().filter_map(read).take(MAX_MODELS).collect()
}

async fn get<T: Send + 'static>(
    pools: &Pools,
    endpoint: &Endpoint,
    url: Url,
    read: fn(&Value) -> T,
) -> Result<T, Failure> {
    let (network, headers) = (&endpoint.network, &http::credentials(endpoint));
    let answer = pools.fetch(Fetch { url: url.as_str(), network, headers, body: None, patience: PATIENCE }).await?;
    if !answer.status.is_success() {
        return Err(Failure::refused(answer.status, &answer.body));
    }
    // OpenRouter's list is a megabyte long.
    let parse = move || read(&serde_json::from_slice(&answer.body).unwrap_or_default());
    spawn_blocking(parse).await.map_err(|error| Failure::fatal(ErrorKind::Other, error.to_string()))
}

fn model(entry: &Value) -> Option<ListedModel> {
    let text = |key: &str| entry[key].as_str().filter(|text| (1..=MAX_NAME_BYTES).contains(&text.len()));
    let has = |list: &Value, word: &str| Some(list.as_array()?.iter().any(|it| it == word));
    // Gemini lists its models under a prefix that requests go without.
    let id = text("id").map(|id| id.strip_prefix("models/").filter(|_| entry["owned_by"] == "google").unwrap_or(id))?;
    let file_name = id.rsplit('/').next().unwrap_or(id).to_lowercase();
    let is_usable = !OTHER_KINDS.iter().any(|kind| file_name.contains(kind))
        && entry["lifecycle"] != "retired"
        && has(&entry["supported_parameters"], "tools") != Some(false);
    let windows = ["max_input_tokens", "context_length", "max_model_len", "context_window", "max_context_length"];
    is_usable.then(|| ListedModel {
        id: id.to_owned(),
        name: text("display_name").or_else(|| text("name")).map(str::to_owned),
        context_window: windows.iter().find_map(|key| entry[key].as_u64().filter(|window| *window > 0)),
        takes_images: has(&entry["architecture"]["input_modalities"], "image")
            .or(entry["capabilities"]["image_input"]["supported"].as_bool()),
    })
}
