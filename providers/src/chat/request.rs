//! A request's options. Strict servers refuse one that they do not know, so each goes only where it is known.

use rookery_domain::{Dialect, Entry};
use serde::Serialize;
use serde_json::{Value, json};

use crate::{
    Call,
    models::{Family, claude_version},
};

pub fn options(call: &Call<'_>) -> impl Serialize + use<> {
    #[derive(Serialize)]
    struct Options {
        #[serde(flatten)]
        plain: Value,
        // No part of the tree, which would sort its properties. A model writes them in the schema's order.
        #[serde(skip_serializing_if = "Option::is_none")]
        response_format: Option<Format>,
    }

    let (settings, dialect) = (call.settings, call.endpoint.dialect);
    let family = Family::of(&settings.model);
    let mut plain = json!({"model": settings.model, "stream": true});
    if dialect != Dialect::Mistral {
        plain["stream_options"] = json!({"include_usage": true});
    }
    match (settings.effort.as_deref().filter(|_| family != Family::NonReasoning), dialect) {
        (None, _) => {}
        (Some(effort), Dialect::OpenRouter) => plain["reasoning"] = json!({ "effort": effort }),
        (Some("none"), Dialect::DeepSeek) => plain["thinking"] = json!({"type": "disabled"}),
        (Some("xhigh" | "max"), Dialect::Gemini | Dialect::Ollama) => plain["reasoning_effort"] = json!("high"),
        (Some("none" | "minimal"), Dialect::Mistral) => plain["reasoning_effort"] = json!("none"),
        (Some(_), Dialect::Mistral) => plain["reasoning_effort"] = json!("high"),
        (Some(effort), _) => plain["reasoning_effort"] = json!(effort),
    }
    if let Some(verbosity) = settings.verbosity.as_ref().filter(|_| family == Family::Current) {
        plain["verbosity"] = json!(verbosity);
    }
    if let Some(tier) = &settings.service_tier {
        plain["service_tier"] = json!(tier);
    }
    if let Some(limit) = call.endpoint.max_output {
        plain[if family == Family::Unknown { "max_tokens" } else { "max_completion_tokens" }] = json!(limit);
    }
    match dialect {
        Dialect::OpenAi | Dialect::Azure => plain["prompt_cache_key"] = json!(call.cache_key),
        Dialect::OpenRouter if claude_version(&settings.model).is_some() => {
            plain["cache_control"] = json!({"type": "ephemeral"});
        }
        // Elsewhere that is the default.
        Dialect::LlamaCpp if call.transcript.tools().is_some() => plain["parallel_tool_calls"] = json!(true),
        _ => {}
    }
    let response_format = call.output_schema.map(|schema| match dialect {
        Dialect::DeepSeek => Format::JsonObject,
        _ => Format::JsonSchema { json_schema: Schema { name: "output", strict: true, schema: schema.clone() } },
    });
    Options { plain, response_format }
}

/// DeepSeek can be held to JSON, but not to a schema.
pub fn schema_in_words(call: &Call<'_>) -> Option<Entry> {
    let schema = call.output_schema.filter(|_| call.endpoint.dialect == Dialect::DeepSeek)?;
    Some(Entry::Note(format!("Your final answer must be JSON that follows this schema: {}", schema.0).into()))
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Format {
    JsonObject,
    JsonSchema { json_schema: Schema },
}

#[derive(Serialize)]
struct Schema {
    name: &'static str,
    strict: bool,
    schema: rookery_domain::Json,
}
