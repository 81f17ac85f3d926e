//! A request's options and headers.

use rookery_domain::{Dialect, Endpoint, Json};
use serde::Serialize;
use serde_json::{Value, json};

use super::schema;
use crate::{Call, models::claude_version};

const VERSION_HEADER: &str = "anthropic-version";
const BETA_HEADER: &str = "anthropic-beta";
const VERSION: &str = "2023-06-01";
const BINDING_BETA: &str = "thinking-binding-controls-2026-08-01";
const LEAST_THINKING_BUDGET: u64 = 1024;

/// These follow the configured headers, and replace any of the same name.
pub fn headers(endpoint: &Endpoint) -> impl Iterator<Item = (&'static str, String)> {
    let configured = |wanted: &str| {
        endpoint.headers.iter().rfind(|(name, _)| name.eq_ignore_ascii_case(wanted)).map(|(_, value)| value.expose())
    };
    let version = configured(VERSION_HEADER).is_none().then(|| (VERSION_HEADER, VERSION.to_owned()));
    let beta = drops_stale_thinking(endpoint).then(|| (BETA_HEADER, with_binding_beta(configured(BETA_HEADER))));
    version.into_iter().chain(beta)
}

fn with_binding_beta(configured: Option<&str>) -> String {
    let others = configured.unwrap_or_default().split(',').map(str::trim);
    others.filter(|beta| !["", BINDING_BETA].contains(beta)).chain([BINDING_BETA]).collect::<Vec<_>>().join(",")
}

/// Anthropic ties thinking to all that came before it, and refuses it after a change of tools or instructions unless
/// it is asked to drop it. Gateways may not know that option.
fn drops_stale_thinking(endpoint: &Endpoint) -> bool {
    endpoint.base_url.starts_with("https://api.anthropic.com/")
}

#[derive(Serialize)]
pub struct Options<'a> {
    model: &'a str,
    max_tokens: u64,
    stream: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    thinking: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    output_config: Option<OutputConfig<'a>>,
}

#[derive(Serialize)]
struct OutputConfig<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    effort: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    format: Option<Format>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "json_schema")]
struct Format {
    schema: Json,
}

impl<'a> Options<'a> {
    pub fn of(call: &Call<'a>, window: Option<u64>) -> Self {
        let (model, asked) = (&call.settings.model, call.settings.effort.as_deref());
        let version = claude_version(model);
        let max_tokens = call.endpoint.max_output.unwrap_or_else(|| max_tokens(version, window));
        let (thinking, effort) = match version {
            Some(version) if version >= (4, 6) => (Some(adaptive(call)), asked.map(|asked| effort(asked, version))),
            Some(version) if version < (3, 7) => (None, None),
            _ => (asked.and_then(|asked| budgeted(asked, max_tokens)), None),
        };
        let is_anthropics = version.is_some() || call.endpoint.dialect == Dialect::Anthropic;
        let format = (call.output_schema)
            .map(|given| Format { schema: if is_anthropics { schema::accepted(given) } else { given.clone() } });
        let output_config = (effort.is_some() || format.is_some()).then_some(OutputConfig { effort, format });
        Self { model, max_tokens, stream: true, thinking, output_config }
    }
}

/// The API demands a limit, and refuses one that the model, or what is left of its window, cannot hold.
fn max_tokens(version: Option<(u8, u8)>, window: Option<u64>) -> u64 {
    match version {
        Some(version) if version >= (4, 6) => 64_000,
        Some(version) if version >= (3, 7) => 32_000,
        Some(_) => 8192,
        None => window.map_or(16_384, |window| (window / 4).clamp(1, 32_000)),
    }
}

fn adaptive(call: &Call<'_>) -> Value {
    let display = if call.settings.summary.as_deref() == Some("none") { "omitted" } else { "summarized" };
    let mut thinking = json!({"type": "adaptive", "display": display});
    if drops_stale_thinking(call.endpoint) {
        thinking["block_binding"] = json!({"prefix_mismatch_behavior": "drop_block"});
    }
    thinking
}

/// The nearest level that the model has.
fn effort(asked: &str, version: (u8, u8)) -> &str {
    match asked {
        "none" | "minimal" => "low",
        "xhigh" if version < (4, 7) => "high",
        other => other,
    }
}

fn budgeted(effort: &str, max_tokens: u64) -> Option<Value> {
    let budget: u64 = match effort {
        "none" => return None,
        "minimal" => LEAST_THINKING_BUDGET,
        "low" => 4096,
        "medium" => 10_000,
        _ => 24_000,
    };
    let budget = budget.min(max_tokens - max_tokens / 4);
    (budget >= LEAST_THINKING_BUDGET).then(|| json!({"type": "enabled", "budget_tokens": budget}))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn our_beta_joins_the_users_once() {
        assert_eq!(with_binding_beta(None), BINDING_BETA);
        for configured in ["a, b".to_owned(), format!("a,{BINDING_BETA},b")] {
            assert_eq!(with_binding_beta(Some(&configured)), format!("a,b,{BINDING_BETA}"));
        }
    }
}
