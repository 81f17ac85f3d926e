//! What a response's headers say of the key's rate limits.

use std::time::{Duration, SystemTime};

use hyper::HeaderMap;

use crate::failure::wait_of;

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Allowance {
    pub requests: Option<Window>,
    pub tokens: Option<Window>,
    /// A subscription's short and long windows.
    pub plan: [Option<PlanWindow>; 2],
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Window {
    pub limit: Option<u64>,
    pub remaining: u64,
    /// Until it is full again.
    pub resets_in: Option<Duration>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct PlanWindow {
    pub used_percent: f64,
    pub minutes: Option<u64>,
    /// Unix time in seconds.
    pub resets_at: Option<u64>,
}

impl Allowance {
    pub(crate) fn read(headers: &HeaderMap, now: SystemTime) -> Option<Self> {
        let is_about_limits = |name: &str| name.contains("ratelimit") || name.starts_with("x-codex-");
        if !headers.keys().any(|name| is_about_limits(name.as_str())) {
            return None;
        }
        let text = |name: String| Some(headers.get(name)?.to_str().ok()?.trim());
        // `{}` stands for the field.
        let window = |pattern: &str| {
            let field = |field| text(pattern.replace("{}", field));
            Some(Window {
                remaining: field("remaining")?.parse().ok()?,
                limit: field("limit").and_then(|limit| limit.parse().ok()),
                resets_in: field("reset").and_then(|reset| time_until(reset, now)),
            })
        };
        let plan = |name| {
            let field = |field| text(format!("x-codex-{name}-{field}"));
            Some(PlanWindow {
                used_percent: field("used-percent")?.parse().ok()?,
                minutes: field("window-minutes").and_then(|minutes| minutes.parse().ok()),
                resets_at: field("reset-at").and_then(|time| time.parse().ok()),
            })
        };
        let requests = ["x-ratelimit-{}-requests", "anthropic-ratelimit-requests-{}", "x-ratelimit-{}"];
        let tokens = ["x-ratelimit-{}-tokens", "anthropic-ratelimit-tokens-{}"];
        Some(Self {
            requests: requests.into_iter().find_map(window),
            tokens: tokens.into_iter().find_map(window),
            plan: ["primary", "secondary"].map(plan),
        })
    }
}

/// Providers write a span such as `6m0s`, a date, a number of seconds, or Unix time in seconds or milliseconds.
fn time_until(reset: &str, now: SystemTime) -> Option<Duration> {
    let unix_now = now.duration_since(SystemTime::UNIX_EPOCH).ok()?.as_secs_f64();
    let seconds = match reset.parse::<f64>() {
        Ok(number @ 1e12..) => number / 1000.0 - unix_now,
        Ok(number @ 1e9..) => number - unix_now,
        Ok(number) => number,
        Err(_) => match humantime::parse_rfc3339_weak(reset) {
            Ok(time) => time.duration_since(now).unwrap_or_default().as_secs_f64(),
            Err(_) => humantime::parse_duration(reset).ok()?.as_secs_f64(),
        },
    };
    wait_of(seconds.max(0.0))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_providers_spelling_is_read() {
        let now = SystemTime::UNIX_EPOCH + Duration::from_secs(1_800_000_000);
        for (pattern, reset, millis) in [
            ("x-ratelimit-{}-requests", "1m0.5s", 60_500),
            ("x-ratelimit-{}-requests", "20ms", 20),
            ("x-ratelimit-{}-requests", "3", 3000),
            ("anthropic-ratelimit-requests-{}", "2027-01-15T08:00:07Z", 7000),
            ("x-ratelimit-{}", "1800000009000", 9000),
            ("x-ratelimit-{}", "1799999999", 0),
        ] {
            let header =
                |(field, value): (&str, &str)| (pattern.replace("{}", field).parse().unwrap(), value.parse().unwrap());
            let headers = [("limit", "50"), ("remaining", "7"), ("reset", reset)].map(header).into_iter().collect();
            let expected = Window { limit: Some(50), remaining: 7, resets_in: Some(Duration::from_millis(millis)) };
            assert_eq!(Allowance::read(&headers, now).unwrap().requests, Some(expected), "{reset}");
        }
        assert_eq!(Allowance::read(&HeaderMap::new(), now), None);
    }
}
