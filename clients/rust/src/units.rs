//! Figures, as a person reads them.

use std::time::{SystemTime, UNIX_EPOCH};

pub fn count(number: u64, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

pub fn size(bytes: u64) -> String {
    let unit = [(1e9, "GB"), (1e6, "MB"), (1e3, "kB")].into_iter().find(|(unit, _)| bytes as f64 >= *unit);
    unit.map_or_else(|| format!("{bytes} B"), |(unit, name)| format!("{:.1} {name}", bytes as f64 / unit))
}

pub fn duration(milliseconds: u64) -> String {
    match milliseconds / 1000 {
        seconds @ ..10 => format!("{seconds}.{} s", milliseconds % 1000 / 100),
        seconds @ ..60 => format!("{seconds} s"),
        seconds @ ..3600 => format!("{} min {} s", seconds / 60, seconds % 60),
        seconds => format!("{} h {} min", seconds / 3600, seconds / 60 % 60),
    }
}

/// How long ago a Unix time was.
pub fn age(seconds: u64) -> String {
    let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs();
    match now.saturating_sub(seconds) / 60 {
        0 => "just now".into(),
        minutes @ ..60 => format!("{minutes} min ago"),
        minutes @ ..1440 => format!("{} h ago", minutes / 60),
        minutes => format!("{} ago", count(minutes / 1440, "day")),
    }
}

/// With their cost, if that is known.
pub fn tokens(usage: &rookery_protocol::TokenUsageBreakdown) -> String {
    format!("{}{}", usage.total_tokens, usage.cost_usd.map(|cost| format!(" (${cost:.4})")).unwrap_or_default())
}
