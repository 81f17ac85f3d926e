//! A request's options.

use rookery_domain::{Json, Settings, ThreadId};
use serde::Serialize;

use crate::{
    Call,
    models::{Family, default_effort},
};

#[derive(Serialize)]
pub struct Options<'a> {
    model: &'a str,
    store: bool,
    stream: bool,
    prompt_cache_key: ThreadId,
    #[serde(skip_serializing_if = "Option::is_none")]
    parallel_tool_calls: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reasoning: Option<ReasoningOptions<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    include: Option<[&'a str; 1]>,
    #[serde(skip_serializing_if = "Option::is_none")]
    text: Option<TextOptions<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    service_tier: Option<&'a str>,
}

#[derive(Serialize)]
struct ReasoningOptions<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    effort: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    summary: Option<&'a str>,
}

#[derive(Serialize)]
struct TextOptions<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    verbosity: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    format: Option<Format<'a>>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "json_schema")]
struct Format<'a> {
    name: &'a str,
    strict: bool,
    schema: &'a Json,
}

impl<'a> Options<'a> {
    pub fn of(call: &Call<'a>) -> Self {
        let settings = call.settings;
        let family = Family::of(&settings.model);
        let reasoning = ReasoningOptions::of(settings).filter(|_| family != Family::NonReasoning);
        let reasons = reasoning.is_some() || matches!(family, Family::Current | Family::EarlyReasoning);
        let verbosity = settings.verbosity.as_deref().filter(|_| matches!(family, Family::Current | Family::Unknown));
        let format = call.output_schema.map(|schema| Format { name: "output", strict: true, schema });
        Self {
            model: &settings.model,
            store: false,
            stream: true,
            prompt_cache_key: call.cache_key,
            parallel_tool_calls: call.transcript.tools().map(|_| true),
            reasoning,
            include: reasons.then_some(["reasoning.encrypted_content"]),
            text: (verbosity.is_some() || format.is_some()).then_some(TextOptions { verbosity, format }),
            service_tier: settings.service_tier.as_deref(),
        }
    }
}

impl<'a> ReasoningOptions<'a> {
    fn of(settings: &'a Settings) -> Option<Self> {
        let effort = settings.effort.as_deref().or_else(|| default_effort(&settings.model));
        // Only on request, since not every account may ask for summaries.
        let summary = settings.summary.as_deref().filter(|summary| *summary != "none");
        (effort.is_some() || summary.is_some()).then_some(Self { effort, summary })
    }
}
