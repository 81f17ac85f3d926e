//! Many agents, each with a history of its own, streaming at once: the server's memory and CPU, and how quickly it
//! interrupts. `--server` may be any program whose `app-server` speaks the protocol.
//!
//! `cargo bench --bench load -- --agents 10000 --history-kb 100`

mod support;

use std::{
    num::NonZeroUsize,
    path::PathBuf,
    thread,
    time::{Duration, Instant},
};

use clap::Parser;
use futures_util::{StreamExt, TryStreamExt, future::try_join_all, stream};
use rookery_scripted::{ScriptedModel, Step};
use serde_json::Value;
use support::{
    Outcome,
    app::{App, Turn},
    processes,
    prose::prose,
    report::{Report, megabytes, percentile},
    site::Site,
};
use tokio::{runtime, sync::oneshot, time::sleep};

const MAX_BYTES: u64 = 1_000_000_000;
const MAX_INTERRUPT: Duration = Duration::from_millis(100);
/// The model waits for a server that does not keep up, so a lower rate would mean a lighter load.
const MIN_RATE_PERCENT: f64 = 90.0;
const HISTORIES_AT_ONCE: usize = 64;
const STARTS_AT_ONCE: usize = 1024;
const DELTA: &str = "word ";

#[derive(Parser, Clone)]
struct Options {
    #[arg(long, default_value = "10000")]
    agents: NonZeroUsize,
    /// What each agent and the model have said before the turn that is measured
    #[arg(long, default_value_t = 100)]
    history_kb: usize,
    /// How many turns they take to say it
    #[arg(long, default_value = "2")]
    history_turns: NonZeroUsize,
    /// The pause between one agent's deltas
    #[arg(long, default_value_t = 200, value_parser = clap::value_parser!(u64).range(1..))]
    gap_ms: u64,
    /// How long all agents stream together
    #[arg(long, default_value_t = 20, value_parser = clap::value_parser!(u64).range(1..))]
    seconds: u64,
    /// How many agents are interrupted meanwhile, one in ten at most. Each starts again at once
    #[arg(long, default_value = "1000")]
    interrupts: NonZeroUsize,
    /// The program to measure
    #[arg(long, default_value = env!("CARGO_BIN_EXE_rookery"))]
    server: PathBuf,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Outcome {
    let options: Options = support::options();
    rookery_os::inherited::allow_many_files();
    let (model, script) = (model_on_own_thread().await?, options.clone());
    model.improvise(move |request| script.answer(request));
    Site::new(&options.server, &model, "")
        .await?
        .run(async |site| measure(&options, &site.connect().await?).await)
        .await
}

/// So that the client's clock does not count the model's work.
async fn model_on_own_thread() -> Outcome<ScriptedModel> {
    let (runtime, (started, model)) =
        (runtime::Builder::new_current_thread().enable_all().build()?, oneshot::channel());
    thread::spawn(move || {
        runtime.block_on(async {
            let _ = started.send(ScriptedModel::start().await);
            std::future::pending::<()>().await;
        });
    });
    Ok(model.await??)
}

async fn measure(options: &Options, app: &App) -> Outcome {
    let (agents, empty, began) = (options.agents.get(), processes::usage(), Instant::now());
    eprintln!("Giving {agents} agents their histories…");
    let histories = stream::iter(0..agents).map(|agent| make_history(options, app, agent));
    let threads: Vec<String> = histories.buffered(HISTORIES_AT_ONCE).try_collect().await?;
    let (preparing, loaded, began) = (began.elapsed(), processes::usage(), Instant::now());

    eprintln!("Starting their turns…");
    let starts = stream::iter(&threads).enumerate().map(|(agent, thread)| start_streaming(options, app, agent, thread));
    let mut turns: Vec<Turn> = starts.buffered(STARTS_AT_ONCE).try_collect().await?;
    let starting = began.elapsed();

    eprintln!("Streaming…");
    let victims = turns.split_off(agents - options.interrupts.get().min(agents.div_ceil(10)));
    let streamed = || turns.iter().map(Turn::streamed).collect::<Outcome<Vec<usize>>>();
    let (before, earlier, began) = (processes::usage(), streamed()?, Instant::now());
    let (latencies, restarted): (Vec<_>, Vec<_>) = interrupt_each(options, app, victims).await?.into_iter().unzip();
    let (later, seconds, after) = (streamed()?, began.elapsed().as_secs_f64(), processes::usage());
    restarted.iter().try_for_each(|turn| turn.streamed().map(drop))?;

    let due = seconds * 1000.0 / options.gap_ms as f64;
    let deltas: Vec<usize> =
        later.iter().zip(earlier).map(|(later, earlier)| (later - earlier) / DELTA.len()).collect();
    let rate = deltas.iter().sum::<usize>() as f64 / deltas.len() as f64 * agents as f64 / seconds;
    let slowest = percentile(deltas, 0) as f64 / due * 100.0;
    let each = |bytes: u64| format!("{:.0} KB", bytes.saturating_sub(empty.bytes) as f64 / agents as f64 / 1e3);
    let (cores, p99) = ((after.cpu - before.cpu).as_secs_f64() / seconds, percentile(latencies.clone(), 99));

    let mut report = Report::begin();
    report.figure(format!("agents streaming with no error, each with {} KB of history", options.history_kb), agents);
    report.figure("time to make the histories", format!("{preparing:.1?}"));
    report.figure("time until all stream", format!("{starting:.1?}"));
    report.target("peak memory", megabytes(after.peak_bytes), "under 1 GB", after.peak_bytes < MAX_BYTES);
    report
        .figure("memory for each agent, idle and streaming", format!("{}, {}", each(loaded.bytes), each(after.bytes)));
    report.figure("deltas delivered", format!("{rate:.0} a second"));
    let (name, target) = ("the slowest agent's share of the set pace", format!("{MIN_RATE_PERCENT}%"));
    report.target(name, format!("{slowest:.0}%"), target, slowest >= MIN_RATE_PERCENT);
    report.figure("CPU", format!("{:.0}% of a core, {:.1} µs a delta", cores * 100.0, cores / rate * 1e6));
    let name = format!("`turn/interrupt` to `turn/completed`, p50 of {}", latencies.len());
    report.figure(name, format!("{:.1?}", percentile(latencies, 50)));
    report.target("… p99", format!("{p99:.1?}"), format!("under {MAX_INTERRUPT:?}"), p99 < MAX_INTERRUPT);
    report.end()
}

async fn make_history(options: &Options, app: &App, agent: usize) -> Outcome<String> {
    let thread = app.thread().await?;
    for turn in 0..options.history_turns.get() {
        app.turn(&thread, &options.message(agent, 2 * turn)).await?;
    }
    Ok(thread)
}

async fn start_streaming(options: &Options, app: &App, agent: usize, thread: &str) -> Outcome<Turn> {
    let mut turn = app.begin(thread, &heading(agent, options.messages())).await?;
    turn.first_delta().await.map(|()| turn)
}

/// At even intervals, whether or not the one before has been answered. These are the last agents' turns.
async fn interrupt_each(options: &Options, app: &App, turns: Vec<Turn>) -> Outcome<Vec<(Duration, Turn)>> {
    let interval = Duration::from_secs(options.seconds) / turns.len() as u32;
    let interrupt = async |(number, turn): (usize, Turn)| {
        sleep(interval * (number as u32 + 1)).await;
        let (agent, thread, began) = (options.agents.get() - 1 - number, turn.thread.clone(), Instant::now());
        app.interrupt(turn).await?;
        Ok((began.elapsed(), start_streaming(options, app, agent, &thread).await?))
    };
    try_join_all(turns.into_iter().rev().enumerate().map(interrupt)).await
}

impl Options {
    /// How many make up a history.
    fn messages(&self) -> usize {
        2 * self.history_turns.get()
    }

    fn message_bytes(&self) -> usize {
        self.history_kb * 1000 / self.messages()
    }

    fn message(&self, agent: usize, position: usize) -> String {
        heading(agent, position) + &prose(self.message_bytes(), (agent * self.messages() + position) as u64) + "."
    }

    /// The model's part. It refuses a request that lacks any message of its agent's history, or has another's.
    fn answer(&self, request: &Value) -> Option<Step> {
        let contents = request["input"].as_array()?.iter().map(|item| &item["content"]);
        let texts = contents.filter_map(|content| content.as_str().or(content[0]["text"].as_str()));
        let said: Vec<_> = texts.filter_map(read_heading).collect();
        let &(agent, position, _) = said.last()?;
        let is_whole = |earlier| said.get(earlier) == Some(&(agent, earlier, self.message_bytes()));
        (0..position).all(is_whole).then(|| match position < self.messages() {
            true => Step::say(self.message(agent, position + 1)),
            false => Step::say(DELTA).endless(Duration::from_millis(self.gap_ms)),
        })
    }
}

fn heading(agent: usize, position: usize) -> String {
    format!("Agent {agent}, message {position}:")
}

/// The agent, the position, and how many bytes of prose follow.
fn read_heading(text: &str) -> Option<(usize, usize, usize)> {
    let (agent, rest) = text.strip_prefix("Agent ")?.split_once(", message ")?;
    let (position, rest) = rest.split_once(':')?;
    Some((agent.parse().ok()?, position.parse().ok()?, rest.trim_end_matches('.').len()))
}
