//! What is known of models by their names.

use rookery_domain::Dialect;

/// A model to offer to the user.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct KnownModel {
    pub id: &'static str,
    pub efforts: &'static [&'static str],
    pub default_effort: &'static str,
}

const fn openai(id: &'static str, default_effort: &'static str) -> KnownModel {
    KnownModel { id, efforts: &["low", "medium", "high", "xhigh"], default_effort }
}

const OPENAI: &[KnownModel] = &[
    openai("gpt-6.3-astra", "low"),
    openai("gpt-6.2-sol", "low"),
    openai("gpt-6.2-astra", "low"),
    openai("gpt-6.1-terra", "low"),
    openai("gpt-6.1-sol", "low"),
    openai("gpt-6-astra", "low"),
    openai("gpt-6-sol", "medium"),
    openai("gpt-6-luna", "medium"),
    openai("gpt-5.6-terra", "medium"),
    openai("gpt-5.6-luna", "medium"),
    openai("gpt-5.5", "medium"),
];

const fn claude(id: &'static str) -> KnownModel {
    KnownModel { id, efforts: &["low", "medium", "high", "xhigh", "max"], default_effort: "high" }
}

const ANTHROPIC: &[KnownModel] = &[claude("claude-opus-5-6"), claude("claude-sonnet-5-6"), claude("claude-haiku-5-5")];

/// What to offer while the provider itself has not said, newest first. Any other name may be used too.
pub fn known_models(dialect: Dialect) -> &'static [KnownModel] {
    match dialect {
        Dialect::OpenAi => OPENAI,
        Dialect::Anthropic => ANTHROPIC,
        _ => &[],
    }
}

/// Whichever provider serves it.
pub fn known_model(model: &str) -> Option<&'static KnownModel> {
    OPENAI.iter().chain(ANTHROPIC).find(|known| known.id == unqualified(model))
}

/// How many tokens of input a hosted model takes.
pub(crate) fn context_window(model: &str) -> Option<u64> {
    const BY_PREFIX: &[(&str, u64)] = &[
        ("gpt-4.1", 1_047_576),
        ("gpt-4o", 128_000),
        ("gemini-", 1_048_576),
        ("deepseek-flash", 1_000_000),
        ("deepseek-v4", 1_000_000),
    ];
    match (Family::of(model), claude_version(model)) {
        // Some take more by API key, at a higher price. This holds for all of them, and for every kind of account.
        (Family::Current, _) => Some(272_000),
        (_, Some(version)) if version >= (4, 6) => Some(1_000_000),
        (Family::EarlyReasoning, _) | (_, Some(_)) => Some(200_000),
        _ => BY_PREFIX.iter().find(|(prefix, _)| unqualified(model).starts_with(prefix)).map(|(_, window)| *window),
    }
}

/// From names such as `claude-opus-4-6`, `anthropic/claude-sonnet-4.5` or `claude-3-7-sonnet-20250219`.
pub(crate) fn claude_version(model: &str) -> Option<(u8, u8)> {
    let (_, name) = model.split_once("claude-")?;
    let mut numbers = name.split(['-', '.', '@', ':']).filter_map(|part| part.parse().ok());
    Some((numbers.next()?, numbers.next().unwrap_or(0)))
}

/// The effort of one of OpenAI's models, whichever provider serves it.
pub(crate) fn default_effort(model: &str) -> Option<&'static str> {
    OPENAI.iter().find(|known| known.id == unqualified(model)).map(|known| known.default_effort)
}

/// Decides which options a request may carry, since servers refuse those that a model lacks.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Family {
    /// GPT-5 and later: reasoning, verbosity and free-form tools.
    Current,
    /// The o-series: reasoning alone.
    EarlyReasoning,
    /// GPT-4 and the chat models: none of these.
    NonReasoning,
    /// Gets what the user set, and nothing else.
    Unknown,
}

impl Family {
    /// Takes a model's name, with or without a provider before it.
    pub fn of(model: &str) -> Self {
        let name = unqualified(model);
        let generation = |prefix| name.strip_prefix(prefix)?.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok();
        match (generation("gpt-"), generation("o")) {
            // Azure spells 3.5 as 35.
            (Some(0u32..=4 | 35), _) => Self::NonReasoning,
            (Some(_), _) if name.contains("-chat") => Self::NonReasoning,
            (Some(_), _) => Self::Current,
            (None, Some(_)) => Self::EarlyReasoning,
            (None, None) => Self::Unknown,
        }
    }
}

fn unqualified(model: &str) -> &str {
    model.rsplit_once('/').map_or(model, |(_, name)| name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_tells_claudes_version() {
        let names = ["claude-opus-4-6", "anthropic/claude-sonnet-4.5", "claude-3-7-sonnet", "claude-opus-4-20250514"];
        assert_eq!(names.map(claude_version), [(4, 6), (4, 5), (3, 7), (4, 0)].map(Some));
        assert_eq!(claude_version("qwen3-8"), None);
    }

    #[test]
    fn a_name_tells_the_family() {
        for (family, names) in [
            (Family::Current, ["gpt-5", "gpt-6.3-astra", "router/openai/gpt-10.1"]),
            (Family::EarlyReasoning, ["o1", "o3-pro", "openai/o4-mini"]),
            (Family::NonReasoning, ["gpt-4o", "gpt-35-turbo", "gpt-5-chat-latest"]),
            (Family::Unknown, ["gpt-oss:20b", "olmo2", "gpt-5/qwen3"]),
        ] {
            assert_eq!(names.map(Family::of), [family; 3], "{names:?}");
        }
    }
}
