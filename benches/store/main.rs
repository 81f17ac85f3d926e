//! Whether requests cost more on a large store, on a long thread, or on a fork of many forks.
//!
//! `cargo bench --bench store`

mod fill;
mod large;
mod long;
#[path = "../support/mod.rs"]
mod support;
mod timing;

use std::path::PathBuf;

use clap::{Parser, ValueEnum};
use support::{Outcome, report::Report};

#[derive(Parser)]
struct Options {
    /// Run only this part
    part: Option<Part>,
    /// The threads of the large store, each with about 20 KB of text
    #[arg(long, default_value_t = 100_000)]
    threads: usize,
    /// Keep the large store in this folder, and fill only what it still lacks
    #[arg(long, value_name = "FOLDER")]
    keep: Option<PathBuf>,
    /// The turns of the long thread
    #[arg(long, default_value_t = 10_000)]
    turns: usize,
    /// The length of each chain of forks
    #[arg(long, default_value_t = 1000)]
    forks: usize,
    /// The program to measure
    #[arg(long, default_value = env!("CARGO_BIN_EXE_rookery"))]
    server: PathBuf,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Part {
    Large,
    Long,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Outcome {
    let options: Options = support::options();
    let mut report = Report::begin();
    if options.part != Some(Part::Long) {
        large::run(&options, &mut report).await?;
    }
    if options.part != Some(Part::Large) {
        long::run(&options, &mut report).await?;
    }
    report.end()
}
