//! Many agents streaming at once from the scripted model: the host's memory and CPU, and how quickly it interrupts.
//!
//! `cargo bench --bench load -- --agents 2000`

mod support;

use std::{
    collections::HashSet,
    fs,
    path::PathBuf,
    sync::Arc,
    time::{Duration, Instant},
};

use clap::Parser;
use rookery_client::{Client, Event};
use rookery_protocol::{Notification, TurnId, TurnInterruptParams, TurnStatus};
use rookery_scripted::{ScriptedModel, Step};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use support::{Outcome, Server};
use tokio::sync::watch;

const INTERRUPTS: usize = 200;
/// For starting all agents and for the interrupts. No more, since the scripted model makes a response whole.
const SPARE_SECONDS: u64 = 60;

#[derive(Parser)]
struct Options {
    #[arg(long, default_value_t = 2000)]
    agents: usize,
    /// What each agent has said before the turn that is measured
    #[arg(long, default_value_t = 10)]
    history_kb: usize,
    /// The pause between one agent's deltas
    #[arg(long, default_value_t = 200, value_parser = clap::value_parser!(u64).range(1..))]
    gap_ms: u64,
    /// How long all agents stream together
    #[arg(long, default_value_t = 10)]
    seconds: u64,
    #[arg(long, default_value = env!("CARGO_BIN_EXE_rookery"))]
    server: PathBuf,
    /// `cargo bench` passes this, and `cargo test --all-targets` does not
    #[arg(long, hide = true)]
    bench: bool,
}

#[derive(Default)]
struct Tally {
    streaming: HashSet<TurnId>,
    /// Each delta of the measured turn is one character, so merged deltas still count.
    characters: usize,
    completed: usize,
    interrupted: usize,
    errors: usize,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Outcome {
    let options = Options::parse();
    if !options.bench {
        eprintln!("The load run is no test: use `cargo bench --bench load`.");
        return Ok(());
    }
    let descriptors = getrlimit(Resource::Nofile);
    setrlimit(Resource::Nofile, Rlimit { current: descriptors.maximum, ..descriptors })?;
    let model = ScriptedModel::start().await?;
    model.teach("history", vec![Step::say(prose(options.history_kb * 1000))]);
    let gap = Duration::from_millis(options.gap_ms);
    let deltas = usize::try_from((options.seconds + SPARE_SECONDS) * 1000 / options.gap_ms)?;
    model.teach("stream", vec![Step::say("x".repeat(deltas)).chunks(deltas).gap(gap)]);

    let server = Server::start(&options.server, &model).await?;
    let (counting, tally) = watch::channel(Tally::default());
    tokio::spawn(count(server.client.clone(), counting));
    let outcome = measure(&options, &server, tally).await;
    server.stop().await.and(outcome)
}

async fn measure(options: &Options, server: &Server, mut tally: watch::Receiver<Tally>) -> Outcome {
    let (client, host) = (&server.client, server.host);
    let (agents, idle) = (options.agents, mebibytes(host, "VmRSS")?);
    let threads = server.threads(agents).await?;
    server.begin_all(&threads, "history").await?;
    tally.wait_for(|tally| tally.completed == agents || tally.errors > 0).await?;
    let turns = server.begin_all(&threads, "stream").await?;
    tally.wait_for(|tally| tally.streaming.len() == agents || tally.completed > agents || tally.errors > 0).await?;

    let before = (tally.borrow().characters, cpu_seconds(host)?, Instant::now());
    tokio::time::sleep(Duration::from_secs(options.seconds)).await;
    let (deltas, cpu) = ((tally.borrow().characters - before.0) as f64, cpu_seconds(host)? - before.1);
    let (seconds, memory, peak) =
        (before.2.elapsed().as_secs_f64(), mebibytes(host, "VmRSS")?, mebibytes(host, "VmHWM")?);
    let (streaming, errors) = (tally.borrow().streaming.len(), tally.borrow().errors);
    if streaming < agents || errors > 0 {
        return Err(format!("{streaming} of {agents} agents are streaming, after {errors} errors").into());
    }

    let mut latencies = Vec::new();
    for (&thread_id, turn) in threads.iter().zip(turns).take(INTERRUPTS) {
        let began = Instant::now();
        client.request(TurnInterruptParams { thread_id, turn_id: turn.to_string() }).await?;
        tally.wait_for(|tally| tally.interrupted > latencies.len()).await?;
        latencies.push(began.elapsed());
    }
    latencies.sort();
    let percentile = |percent: usize| latencies.get(latencies.len() * percent / 100).copied().unwrap_or_default();

    println!("agents streaming     {agents}, each with {} KB of history", options.history_kb);
    println!("deltas               {:.0} a second", deltas / seconds);
    println!("host memory          {memory:.0} MiB ({idle:.0} with no thread, {peak:.0} at its peak)");
    println!("memory per agent     {:.0} KiB", (memory - idle) * 1024.0 / agents as f64);
    println!("host CPU             {:.0}% of a core, {:.1} us per delta", cpu / seconds * 100.0, cpu / deltas * 1e6);
    println!("interrupt            p50 {:.1?}, p99 {:.1?}", percentile(50), percentile(99));
    Ok(())
}

async fn count(client: Arc<Client>, tally: watch::Sender<Tally>) {
    while let Ok(event) = client.next().await {
        let Event::Notification(notification) = event else { continue };
        tally.send_modify(|tally| match *notification {
            Notification::AgentMessageDelta(delta) => {
                tally.streaming.insert(delta.turn_id);
                tally.characters += delta.delta.len();
            }
            Notification::TurnCompleted(ended) => {
                tally.streaming.remove(&ended.turn.id);
                tally.completed += usize::from(ended.turn.status == TurnStatus::Completed);
                tally.interrupted += usize::from(ended.turn.status == TurnStatus::Interrupted);
            }
            Notification::Error(_) => tally.errors += 1,
            _ => {}
        });
    }
}

/// Random words, which compress less well than real text.
fn prose(bytes: usize) -> String {
    let mut random = fastrand::Rng::with_seed(1);
    (0..bytes.max(1)).map(|position| if position % 6 == 5 { ' ' } else { random.lowercase() }).collect()
}

fn mebibytes(pid: u32, field: &str) -> Outcome<f64> {
    let status = fs::read_to_string(format!("/proc/{pid}/status"))?;
    let kibibytes = status.lines().find_map(|line| line.strip_prefix(field)?.split_whitespace().nth(1));
    Ok(kibibytes.ok_or("the host's memory is not listed")?.parse::<f64>()? / 1024.0)
}

fn cpu_seconds(pid: u32) -> Outcome<f64> {
    let stat = fs::read_to_string(format!("/proc/{pid}/stat"))?;
    let after_name = stat.rsplit(") ").next().unwrap_or_default();
    let ticks: Result<f64, _> = after_name.split(' ').skip(11).take(2).map(str::parse::<f64>).sum();
    Ok(ticks? / rustix::param::clock_ticks_per_second() as f64)
}
