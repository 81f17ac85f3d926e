//! Many agents on one key, whose provider takes only so many calls a second and says only `Retry-After: 1`.
//!
//! `cargo bench --bench rate_limit -- --agents 200 --rate 20`

mod support;

use std::{num::NonZeroUsize, path::PathBuf, time::Instant};

use clap::Parser;
use futures_util::future::try_join_all;
use rookery_scripted::{ScriptedModel, Step};
use support::{Outcome, app::App, site::Site};

#[derive(Parser)]
struct Options {
    #[arg(long, default_value_t = 200)]
    agents: usize,
    /// Model calls in each agent's turn
    #[arg(long, default_value = "1")]
    calls: NonZeroUsize,
    #[arg(long, default_value = "20")]
    rate: NonZeroUsize,
    #[arg(long, default_value = env!("CARGO_BIN_EXE_rookery"))]
    server: PathBuf,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Outcome {
    let options: Options = support::options();
    let model = ScriptedModel::start().await?;
    model.limit_rate(options.rate);
    model.teach("work", vec![Step::call("no_such_tool", "{}"); options.calls.get() - 1]);
    let site = Site::new(&options.server, &model, "").await?;
    site.run(async |site| measure(&options, &site.connect().await?).await).await
}

async fn measure(options: &Options, app: &App) -> Outcome {
    let threads = try_join_all((0..options.agents).map(|_| app.thread())).await?;
    let (began, mut refused) = (Instant::now(), 0);
    for turn in try_join_all(threads.iter().map(|thread| app.begin(thread, "work"))).await? {
        let end = turn.outcome().await?;
        if end.status != Some("completed".into()) {
            return Err(end.complaint().into());
        }
        refused += end.errors.len();
    }
    let (took, calls) = (began.elapsed().as_secs_f64(), options.agents * options.calls.get());
    let least = calls.saturating_sub(1) / options.rate;
    println!("time       {took:.2} s, {:.2}x the least possible, {least} s", took / least as f64);
    println!("refused    {refused} of {}, {:.1}%", calls + refused, refused as f64 * 100.0 / (calls + refused) as f64);
    Ok(())
}
