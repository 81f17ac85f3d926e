//! From flags to the variants that they ask for.

use std::str::FromStr;

use rookery_protocol::{UserInput, VariantParams};

use crate::{CommandError, prompt::PromptError};

const DEFAULT_COUNT: usize = 3;
/// Leaves room for a number within the host's limit.
const LABEL_CHARS: usize = 60;

#[derive(Debug, Default, PartialEq, clap::Args)]
pub struct Variants {
    /// How many variants run. Those that the other flags describe are repeated in turn [default: each once, or 3]
    #[arg(short = 'n', long, value_parser = clap::value_parser!(u8).range(1..=32))]
    count: Option<u8>,
    /// A model to try. May be repeated
    #[arg(short, long = "model", value_name = "MODEL")]
    models: Vec<String>,
    /// A reasoning effort to try with each model. May be repeated
    #[arg(short, long = "effort", value_name = "EFFORT")]
    efforts: Vec<String>,
    /// A provider to try each model at. May be repeated
    #[arg(long = "provider", value_name = "PROVIDER")]
    providers: Vec<String>,
    /// A variant, by any of label=, model=, provider=, effort= and, last, prompt=, with commas between. Its prompt
    /// follows the shared one. May be repeated
    #[arg(short, long = "variant", value_name = "KEY=VALUE,…")]
    variants: Vec<Sketch>,
}

/// A variant, as far as it is described.
#[derive(Debug, Clone, Default, PartialEq, serde::Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(inline)]
pub struct Sketch {
    label: Option<String>,
    provider: Option<String>,
    model: Option<String>,
    effort: Option<String>,
    /// Follows the shared prompt.
    prompt: Option<String>,
}

impl FromStr for Sketch {
    type Err = String;

    fn from_str(mut rest: &str) -> Result<Self, String> {
        const KEYS: &str = "the keys are label, model, provider, effort and prompt";
        let mut sketch = Self::default();
        while !rest.is_empty() {
            let (key, tail) = rest.split_once('=').ok_or_else(|| format!("{rest:?} is not KEY=VALUE: {KEYS}"))?;
            let (key, value) = (key.trim(), tail.split_once(',').unwrap_or((tail, "")));
            let (field, (value, after)) = match key {
                "label" => (&mut sketch.label, value),
                "model" => (&mut sketch.model, value),
                "provider" => (&mut sketch.provider, value),
                "effort" => (&mut sketch.effort, value),
                "prompt" => (&mut sketch.prompt, (tail, "")),
                _ => return Err(format!("{key:?} is unknown: {KEYS}")),
            };
            if value.trim().is_empty() || field.replace(value.trim().to_owned()).is_some() {
                return Err(format!("{key} takes one value"));
            }
            rest = after;
        }
        Ok(sketch)
    }
}

impl Variants {
    pub fn described(variants: Vec<Sketch>, count: Option<u8>) -> Self {
        Self { count, variants, ..<_>::default() }
    }

    /// `shared` is the prompt that every variant gets.
    pub fn expand(&self, shared: Option<&str>) -> Result<Vec<VariantParams>, CommandError> {
        let sketches = if self.variants.is_empty() { vec![Sketch::default()] } else { self.variants.clone() };
        let sketches = with_each(sketches, &self.providers, |sketch| &mut sketch.provider);
        let sketches = with_each(sketches, &self.models, |sketch| &mut sketch.model);
        let sketches = with_each(sketches, &self.efforts, |sketch| &mut sketch.effort);
        let described = sketches.len();
        let default = if described == 1 && self.variants.is_empty() { DEFAULT_COUNT } else { described };
        let count = self.count.map_or(default, usize::from);
        if count < described {
            return Err(CommandError::Usage(format!("{described} variants are described, but the count is {count}")));
        }
        let sketches: Vec<_> = sketches.into_iter().cycle().take(count).collect();
        let variant = |(label, sketch): (String, Sketch)| {
            let parts: Vec<_> = shared.into_iter().chain(sketch.prompt.as_deref()).collect();
            if parts.is_empty() {
                return Err(PromptError::Missing.into());
            }
            let input = vec![UserInput::text(parts.join("\n\n"))];
            Ok(VariantParams {
                label,
                input,
                model: sketch.model,
                model_provider: sketch.provider,
                effort: sketch.effort,
            })
        };
        labels(&sketches).into_iter().zip(sketches).map(variant).collect()
    }
}

/// Each sketch that lacks a value in `field`, once with each of `values`.
fn with_each(sketches: Vec<Sketch>, values: &[String], field: fn(&mut Sketch) -> &mut Option<String>) -> Vec<Sketch> {
    let mut all = Vec::new();
    for mut sketch in sketches {
        if values.is_empty() || field(&mut sketch).is_some() {
            all.push(sketch);
            continue;
        }
        for value in values {
            *field(&mut sketch) = Some(value.clone());
            all.push(sketch.clone());
        }
    }
    all
}

/// A variant is called by its label and by what sets it apart from others of that label, and then by a number.
fn labels(sketches: &[Sketch]) -> Vec<String> {
    let traits = |sketch: &Sketch| [&sketch.provider, &sketch.model, &sketch.effort].map(Clone::clone);
    let stem = |sketch: &Sketch| {
        let peers: Vec<_> = sketches.iter().filter(|peer| peer.label == sketch.label).map(traits).collect();
        let own = traits(sketch).into_iter().enumerate();
        let apart = own.filter(|(at, own)| peers.iter().any(|peer| peer[*at] != *own)).filter_map(|(_, own)| own);
        let parts: Vec<_> = sketch.label.clone().into_iter().chain(apart).collect();
        parts.join("-").chars().take(LABEL_CHARS).collect::<String>()
    };
    let stems: Vec<_> = sketches.iter().map(stem).collect();
    let label = |(at, stem): (usize, &String)| {
        let among = |stems: &[String]| stems.iter().filter(|other| *other == stem).count();
        match (stem.as_str(), among(&stems)) {
            ("", _) => format!("v{}", at + 1),
            (_, 1) => stem.clone(),
            _ => format!("{stem}-{}", among(&stems[..=at])),
        }
    };
    stems.iter().enumerate().map(label).collect()
}

#[cfg(test)]
mod tests {
    use clap::Parser;

    use super::*;

    #[derive(Parser)]
    struct Line {
        #[command(flatten)]
        variants: Variants,
    }

    fn labels_of(flags: &str) -> Result<String, Box<dyn std::error::Error>> {
        let line = Line::try_parse_from(["compare"].into_iter().chain(flags.split_whitespace()))?;
        Ok(line.variants.expand(Some("fix"))?.into_iter().map(|variant| variant.label).collect::<Vec<_>>().join(" "))
    }

    #[test]
    fn labels_say_what_sets_a_variant_apart() {
        for (flags, labels) in [
            ("", "v1 v2 v3"),
            ("-n 2 -m a", "v1 v2"),
            ("-m a -m b -e low", "a b"),
            ("-m a -m b -n 3", "a-1 b a-2"),
            ("-m a -m b -e low -e high", "a-low a-high b-low b-high"),
            ("-v label=x,model=c -v label=y -m a -m b", "x y-a y-b"),
            ("-v prompt=one,two=2 -v provider=p", "v1 p"),
        ] {
            assert_eq!(labels_of(flags).unwrap(), labels, "{flags}");
        }
    }

    #[test]
    fn flags_that_make_no_sense_are_refused() {
        for flags in ["-n 0", "-n 33", "-n 1 -m a -m b", "-v fast", "-v size=2", "-v label=", "-v model=a,model=b"] {
            assert!(labels_of(flags).is_err(), "{flags}");
        }
    }
}
