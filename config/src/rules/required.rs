//! The rules in `requirements.toml`. They can only restrict, and no flag drops them.

use rookery_domain::{Rule, Ruling};
use serde::Deserialize;

use crate::{ConfigError, lookup::Lookup};

pub const KEY: &str = "rules";
const EXPECTED: &str =
    r#"a list such as [{ pattern = [{ token = "git" }, { any_of = ["push"] }], decision = "prompt" or "forbidden" }]"#;

#[derive(Deserialize)]
struct Written {
    pattern: Vec<Word>,
    decision: Decision,
    justification: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Word {
    Token(String),
    AnyOf(Vec<String>),
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Decision {
    Prompt,
    Forbidden,
}

pub fn read(file: &Lookup) -> Result<Vec<Rule>, ConfigError> {
    let table = file.get(KEY).table()?;
    let entry = table.get("prefix_rules");
    let written = entry.value::<Vec<Written>>(EXPECTED)?.or(table.node().is_none().then(Vec::new));
    let rules: Option<Vec<Rule>> = written.map(|written| written.into_iter().map(Rule::from).collect());
    // One that can match nothing would look like a guard, and be none.
    let can_match = |word: &Vec<String>| !word.is_empty() && !word.iter().any(String::is_empty);
    let is_sound = |rule: &Rule| !rule.pattern.is_empty() && rule.pattern.iter().all(can_match);
    rules.filter(|rules| rules.iter().all(is_sound)).ok_or_else(|| entry.wrong(EXPECTED))
}

impl From<Written> for Rule {
    fn from(Written { pattern, decision, justification }: Written) -> Self {
        let choices = |word| match word {
            Word::Token(token) => vec![token],
            Word::AnyOf(tokens) => tokens,
        };
        let ruling = match decision {
            Decision::Prompt => Ruling::Prompt,
            Decision::Forbidden => Ruling::Forbid,
        };
        Self { pattern: pattern.into_iter().map(choices).collect(), ruling, justification }
    }
}
