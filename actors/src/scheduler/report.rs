//! A provider's limits, as `account/rateLimits/read` gives them.

use std::time::SystemTime;

use rookery_protocol::{RateLimitSnapshot, RateLimitWindow};
use rookery_providers::{Allowance, PlanWindow, Window};

use crate::services::millis;

/// A subscription's two windows, or else those of requests and of tokens.
pub fn snapshot(provider: &str, heard: Option<(SystemTime, Allowance)>) -> RateLimitSnapshot {
    let (at, allowance) = heard.unwrap_or((SystemTime::UNIX_EPOCH, Allowance::default()));
    let of_plan = |window: PlanWindow| RateLimitWindow {
        used_percent: window.used_percent.round() as u32,
        window_duration_mins: window.minutes,
        resets_at: window.resets_at,
    };
    let of_key = |window: Window| {
        let limit = window.limit.filter(|limit| *limit > 0)?;
        Some(RateLimitWindow {
            used_percent: (limit.saturating_sub(window.remaining) as f64 * 100.0 / limit as f64).round() as u32,
            window_duration_mins: None,
            resets_at: window.resets_in.map(|wait| millis(at + wait).div_ceil(1000)),
        })
    };
    let [primary, secondary] = match allowance.plan {
        [None, None] => [allowance.requests, allowance.tokens].map(|window| window.and_then(of_key)),
        plan => plan.map(|window| window.map(of_plan)),
    };
    RateLimitSnapshot { limit_id: Some(provider.into()), primary, secondary, ..RateLimitSnapshot::default() }
}
