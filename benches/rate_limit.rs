//! Many agents on one key, whose provider takes only so many calls a second and says only `Retry-After: 1`.
//!
//! `cargo bench --bench rate_limit -- --agents 200 --rate 20`

mod support;

use std::{num::NonZeroUsize, path::PathBuf, time::Instant};

use clap::Parser;
use rookery_client::Event;
use rookery_protocol::{Notification, TurnStatus};
use rookery_scripted::{ScriptedModel, Step};
use support::{Outcome, Server};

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
    /// `cargo bench` passes this, and `cargo test --all-targets` does not
    #[arg(long, hide = true)]
    bench: bool,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Outcome {
    let options = Options::parse();
    if !options.bench {
        eprintln!("This run is no test: use `cargo bench --bench rate_limit`.");
        return Ok(());
    }
    let model = ScriptedModel::start().await?;
    model.limit_rate(options.rate);
    model.teach("work", vec![Step::call("no_such_tool", "{}"); options.calls.get() - 1]);
    let server = Server::start(&options.server, &model).await?;
    let outcome = measure(&options, &server).await;
    server.stop().await.and(outcome)
}

async fn measure(options: &Options, server: &Server) -> Outcome {
    let threads = server.threads(options.agents).await?;
    let (began, mut completed, mut refused) = (Instant::now(), 0, 0);
    server.begin_all(&threads, "work").await?;
    while completed < options.agents {
        let Event::Notification(notification) = server.client.next().await? else { continue };
        match *notification {
            Notification::TurnCompleted(ended) if ended.turn.status == TurnStatus::Completed => completed += 1,
            Notification::TurnCompleted(ended) => return Err(format!("a turn failed: {:?}", ended.turn.error).into()),
            Notification::Error(_) => refused += 1,
            _ => {}
        }
    }
    let (took, calls) = (began.elapsed().as_secs_f64(), options.agents * options.calls.get());
    let least = calls.saturating_sub(1) / options.rate;
    println!("time       {took:.2} s, {:.2}x the least possible, {least} s", took / least as f64);
    println!("refused    {refused} of {}, {:.1}%", calls + refused, refused as f64 * 100.0 / (calls + refused) as f64);
    Ok(())
}
