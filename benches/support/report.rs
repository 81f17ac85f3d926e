//! A benchmark's figures and targets, as a Markdown table.

use std::fmt::Display;

use super::Outcome;

pub struct Report {
    missed: Vec<String>,
}

impl Report {
    pub fn begin() -> Self {
        println!("\n| figure | value | target |\n|---|--:|---|");
        Self { missed: Vec::new() }
    }

    pub fn figure(&self, name: impl Display, value: impl Display) {
        println!("| {name} | {value} | |");
    }

    pub fn target(&mut self, name: impl Display, value: impl Display, target: impl Display, is_met: bool) {
        println!("| {name} | {value} | {target}: {} |", if is_met { "met" } else { "**missed**" });
        self.missed.extend((!is_met).then(|| name.to_string()));
    }

    /// Fails if a target was missed.
    pub fn end(self) -> Outcome {
        if self.missed.is_empty() { Ok(()) } else { Err(format!("missed: {}", self.missed.join("; ")).into()) }
    }
}

/// The least sample that `percent` of them do not exceed.
pub fn percentile<T: Ord + Copy + Default>(samples: impl IntoIterator<Item = T>, percent: usize) -> T {
    let mut samples = Vec::from_iter(samples);
    samples.sort();
    samples.get((samples.len() * percent).div_ceil(100).saturating_sub(1)).copied().unwrap_or_default()
}

pub fn megabytes(bytes: u64) -> String {
    format!("{:.1} MB", bytes as f64 / 1e6)
}
