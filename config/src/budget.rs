//! `[budget.*]`, `[prices.*]`, and when a history is compacted.

use std::collections::BTreeMap;

use rookery_domain::{Budget, Prices};

use crate::{ConfigError, config::duration, lookup::Lookup};

const COUNT: &str = "a whole number, 0 or more";

#[derive(Debug)]
pub struct Spending {
    pub turn: Budget,
    pub thread: Budget,
    pub comparison: Budget,
    /// In tokens of context.
    pub compact_at: Option<u64>,
    /// In place of the built-in request for a summary.
    pub compact_prompt: Option<String>,
    prices: BTreeMap<String, Prices>,
}

impl Spending {
    pub(crate) fn read(all: &Lookup) -> Result<Self, ConfigError> {
        let budgets = all.get("budget").table()?;
        let priced = |(model, table): (&str, Lookup)| Ok((model.to_owned(), prices(&table.table()?)?));
        Ok(Self {
            turn: budget(budgets.get("turn"))?,
            thread: budget(budgets.get("thread"))?,
            comparison: budget(budgets.get("comparison"))?,
            compact_at: all.get("model_auto_compact_token_limit").value(COUNT)?,
            compact_prompt: all.get("compact_prompt").text()?.filter(|text| !text.trim().is_empty()),
            prices: all.get("prices").entries()?.into_iter().map(priced).collect::<Result<_, ConfigError>>()?,
        })
    }

    /// Those of `provider/model`, or else of the model wherever it is served.
    pub fn prices(&self, provider: &str, model: &str) -> Option<Prices> {
        let of_provider = || self.prices.get(&format!("{provider}/{model}"));
        (!self.prices.is_empty()).then(|| of_provider().or(self.prices.get(model)).copied())?
    }
}

fn budget(table: Lookup) -> Result<Budget, ConfigError> {
    let table = table.table()?;
    Ok(Budget {
        tokens: table.get("tokens").value(COUNT)?,
        calls: table.get("model_calls").value(COUNT)?,
        ms: duration(&table.get("time"))?.map(|time| time.as_millis().try_into().unwrap_or(u64::MAX)),
    })
}

fn prices(table: &Lookup) -> Result<Prices, ConfigError> {
    const EXPECTED: &str = "a number of US dollars for a million tokens";
    let price = |key, default: Option<f64>| {
        let price = table.get(key).value::<f64>(EXPECTED)?.or(default);
        price.filter(|price| price.is_finite() && *price >= 0.0).ok_or_else(|| table.get(key).wrong(EXPECTED))
    };
    let input = price("input", None)?;
    Ok(Prices {
        input,
        cached_input: price("cached_input", Some(input))?,
        cache_write: price("cache_write", Some(input * 1.25))?,
        output: price("output", None)?,
    })
}
