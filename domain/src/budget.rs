//! Budgets: what a turn, a thread with its sub-agents, or a comparison may spend.

use std::ops::Add;

use serde::{Deserialize, Serialize};

use crate::{ErrorKind, TurnError, Usage};

/// What is absent has no limit.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Budget {
    pub tokens: Option<u64>,
    pub calls: Option<u64>,
    pub ms: Option<u64>,
}

/// What one thread has spent under budgets.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Meter {
    pub tokens: u64,
    pub calls: u64,
    /// The time for which its turns have run.
    pub ms: u64,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Scope {
    Turn,
    Thread,
    Comparison,
}

/// For each measure, the tightest of the budgets that a thread is under.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Caps([Option<Cap>; 3]);

#[derive(Debug, Clone, Copy, PartialEq)]
struct Cap {
    /// The reading of the thread's own meter at which the budget is spent.
    reading: u64,
    limit: u64,
    scope: Scope,
}

/// In US dollars for a million tokens.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Prices {
    pub input: f64,
    pub cached_input: f64,
    pub cache_write: f64,
    pub output: f64,
}

impl Budget {
    pub fn is_set(&self) -> bool {
        *self != Self::default()
    }
}

impl From<rookery_protocol::Budget> for Budget {
    fn from(budget: rookery_protocol::Budget) -> Self {
        Self { tokens: budget.tokens, calls: budget.model_calls, ms: budget.time_ms }
    }
}

impl Meter {
    fn measures(self) -> [u64; 3] {
        [self.tokens, self.calls, self.ms]
    }
}

impl Add for Meter {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        let (tokens, calls) = (self.tokens.saturating_add(other.tokens), self.calls.saturating_add(other.calls));
        Self { tokens, calls, ms: self.ms.saturating_add(other.ms) }
    }
}

impl Caps {
    /// With one more budget, which counts from the reading `start`, and of which others have spent some.
    pub fn within(mut self, scope: Scope, budget: Budget, start: Meter, others: Meter) -> Self {
        let (limits, start, others) = ([budget.tokens, budget.calls, budget.ms], start.measures(), others.measures());
        for (measure, cap) in self.0.iter_mut().enumerate() {
            let reading = |limit: u64| start[measure].saturating_add(limit.saturating_sub(others[measure]));
            let new = limits[measure].map(|limit| Cap { reading: reading(limit), limit, scope });
            *cap = cap.take().into_iter().chain(new).min_by_key(|cap| cap.reading);
        }
        self
    }

    pub fn are_set(&self) -> bool {
        *self != Self::default()
    }

    pub fn ms_left(&self, meter: Meter) -> Option<u64> {
        self.0[2].map(|cap| cap.reading.saturating_sub(meter.ms))
    }

    /// Why nothing more may be spent, if that is so. Time comes first, since it cuts a step off.
    pub fn overrun(&self, meter: Meter) -> Option<TurnError> {
        let spent =
            |measure: usize| Some((measure, self.0[measure].filter(|cap| meter.measures()[measure] >= cap.reading)?));
        let (measure, Cap { limit, scope, .. }) = [2, 0, 1].into_iter().find_map(spent)?;
        let amount = match measure {
            0 => format!("{limit} tokens"),
            1 => format!("{limit} model calls"),
            _ => format!("{} seconds", limit as f64 / 1000.0),
        };
        let owner = match scope {
            Scope::Turn => "turn",
            Scope::Thread => "thread",
            Scope::Comparison => "comparison",
        };
        Some(TurnError { kind: ErrorKind::BudgetSpent, message: format!("the {owner}'s budget of {amount} is spent") })
    }
}

impl Prices {
    /// The provider's own figure stands, if it gave one.
    pub fn apply(&self, usage: Usage) -> Usage {
        let fresh = usage.input.saturating_sub(usage.cached).saturating_sub(usage.written) as f64 * self.input;
        let cached = usage.cached as f64 * self.cached_input + usage.written as f64 * self.cache_write;
        let millionths = fresh + cached + usage.output as f64 * self.output;
        Usage { cost: if usage.cost > 0 { usage.cost } else { (millionths * 1000.0).round() as u64 }, ..usage }
    }
}
