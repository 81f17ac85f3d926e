//! What is known of models by their names.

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

/// The provider's models, newest first. Any other name may be used too.
pub fn known_models(provider: &str) -> &'static [KnownModel] {
    if provider == "openai" { OPENAI } else { &[] }
}

/// The effort of a known model, whichever provider serves it.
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
