//! Round after round of everyday work, during which memory, descriptors and processes must stay flat. Then the host
//! is left idle, and must use no CPU to speak of. The MCP server needs `python3`.
//!
//! `cargo bench --bench soak -- --minutes 20`

mod idle;
mod round;
#[path = "../support/mod.rs"]
mod support;

use std::{
    path::PathBuf,
    time::{Duration, Instant},
};

use clap::Parser;
use rookery_scripted::ScriptedModel;
use round::Rounds;
use support::{
    Outcome,
    gateway::Gateway,
    processes::{self, Usage},
    report::{Report, megabytes, percentile},
    site::Site,
};
use tokio::time::sleep;

const MAX_MEMORY_GROWTH_PERCENT: u64 = 5;

#[derive(Parser)]
struct Options {
    #[arg(long, default_value_t = 20.0)]
    minutes: f64,
    /// The rest after each round
    #[arg(long, default_value_t = 1000)]
    pause_ms: u64,
    /// How long the idle host is watched
    #[arg(long, default_value_t = 60)]
    idle_seconds: u64,
    /// The program to measure
    #[arg(long, default_value = env!("CARGO_BIN_EXE_rookery"))]
    server: PathBuf,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Outcome {
    let options: Options = support::options();
    let model = ScriptedModel::start().await?;
    let logs = tempfile::tempdir()?;
    Site::new(&options.server, &model, &round::mcp_server(logs.path()))
        .await?
        .run(async |site| soak(&options, site).await)
        .await
}

async fn soak(options: &Options, site: &Site) -> Outcome {
    let gateway = Gateway::start(site).await?;
    let mut rounds = Rounds::begin(site, &gateway).await?;
    let (length, began, mut samples) =
        (Duration::try_from_secs_f64(options.minutes * 60.0)?, Instant::now(), Vec::new());
    while began.elapsed() < length || samples.len() < 4 {
        rounds.play(samples.len()).await?;
        sleep(Duration::from_millis(options.pause_ms)).await;
        let usage = processes::usage();
        samples.push(usage);
        if samples.len() % 50 == 0 {
            let (round, memory, Usage { descriptors, processes, .. }) = (samples.len(), megabytes(usage.bytes), usage);
            eprintln!("round {round}: {memory}, {descriptors} descriptors, {processes} processes");
        }
    }

    let mut report = Report::begin();
    report.figure(format!("rounds in {} minutes", options.minutes), samples.len());
    // Caches fill during the first half.
    let quarters: Vec<&[Usage]> = samples.rchunks_exact(samples.len() / 4).take(4).collect();
    let medians = |of: fn(&Usage) -> u64| [3, 2, 1, 0].map(|quarter| percentile(quarters[quarter].iter().map(of), 50));
    let memory = medians(|usage| usage.bytes);
    report.target(
        "memory, the median of each quarter",
        memory.map(megabytes).join(", "),
        format!("the last within {MAX_MEMORY_GROWTH_PERCENT}% of the second"),
        memory[3] * 100 <= memory[1] * (100 + MAX_MEMORY_GROWTH_PERCENT),
    );
    for (name, counts) in
        [("descriptors", medians(|it| it.descriptors as u64)), ("processes", medians(|it| it.processes as u64))]
    {
        let values = counts.map(|count| count.to_string()).join(", ");
        report.target(name, values, "the last no more than the second", counts[3] <= counts[1]);
    }
    idle::measure(site, &gateway, Duration::from_secs(options.idle_seconds), &mut report).await?;
    report.end()
}
