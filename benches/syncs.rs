//! How many syncs a turn costs, and how long it takes when each is as slow as on a laptop. It needs `strace`, which
//! counts and delays them from outside.
//!
//! `cargo bench --bench syncs -- --delay-ms 5`

mod support;

use std::{
    fs,
    path::{Path, PathBuf},
    time::Instant,
};

use clap::Parser;
use futures_util::future::try_join_all;
use rookery_scripted::{ScriptedModel, Step, script};
use support::{Outcome, app::App, prose::prose, report::percentile, site::Site};

/// The calls that make a drive empty its cache.
const SYNCS: [&str; 4] = ["fsync", "fdatasync", "syncfs", "sync"];
const TURNS: usize = 20;

#[derive(Parser)]
struct Options {
    /// What each sync takes on top of its own time
    #[arg(long, default_value_t = 5)]
    delay_ms: u64,
    /// How many run at once in the last row
    #[arg(long, default_value_t = 200)]
    agents: usize,
    /// Prints each sync of one turn of each kind, with its file
    #[arg(long)]
    list: bool,
    /// The program to measure
    #[arg(long, default_value = env!("CARGO_BIN_EXE_rookery"))]
    server: PathBuf,
}

struct Kind {
    name: String,
    agents: usize,
    /// The step of the turn with this number.
    step: fn(u64) -> Step,
    /// The type of item that shows it to have worked.
    item: Option<&'static str>,
}

fn kinds(agents: usize) -> [Kind; 6] {
    let kind = |name: &str, step, item| Kind { name: name.into(), agents: 1, step, item };
    let patch = |number| Step::patch(format!("*** Begin Patch\n*** Add File: {number}.txt\n+{number}\n*** End Patch"));
    [
        kind("a reply", |_| Step::say("Done."), None),
        kind("a prompt and a reply of 20 KB each", |number| Step::say(prose(20_000, number)), None),
        kind("a command that only reads", |_| Step::sh("cat notes.txt"), Some("commandExecution")),
        kind("a command that writes, with checkpoints", |_| Step::sh("echo x >> notes.txt"), Some("commandExecution")),
        kind("a patch, with checkpoints", patch, Some("fileChange")),
        Kind { agents, ..kind(&format!("a reply, with {agents} agents at once"), |_| Step::say("Done."), None) },
    ]
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Outcome {
    let options: Options = support::options();
    let model = ScriptedModel::start().await?;
    let mut site = Site::new(&options.server, &model, "").await?;
    let (trace, calls) = (site.home.with_file_name("trace"), SYNCS.join(","));
    let delay = format!("--inject={calls}:delay_enter={}ms", options.delay_ms);
    let strace = ["strace", "--seccomp-bpf", "-fqqy", "--signal=none", "-e", &calls, &delay, "-o"];
    site.wrapper = strace.into_iter().map(Into::into).chain([trace.clone().into()]).collect();
    site.run(async |site| {
        let app = site.connect().await?;
        println!("\n| a turn with | syncs a turn | p50, with {} ms added to each |\n|---|--:|--:|", options.delay_ms);
        for kind in kinds(options.agents) {
            measure(&options, &app, &trace, &kind).await?;
        }
        Ok(())
    })
    .await
}

async fn measure(options: &Options, app: &App, trace: &Path, kind: &Kind) -> Outcome {
    let turn = async |thread: &str, number: usize| -> Outcome<_> {
        let (prompt, began) = (script(&[(kind.step)(number as u64)]), Instant::now());
        let progress = app.turn(thread, &prompt).await?;
        kind.item.map_or(Ok(()), |item| progress.did(item)).map(|()| began.elapsed())
    };
    let threads = try_join_all((0..kind.agents).map(|_| app.thread())).await?;
    // The first turn of a kind sets up what later ones use.
    try_join_all(threads.iter().map(|thread| turn(thread, TURNS))).await?;

    let before = syncs(trace)?.len();
    let work = async |thread: &String| -> Outcome<_> {
        let mut times = Vec::new();
        for number in 0..TURNS {
            times.push(turn(thread, number).await?);
        }
        Ok(times)
    };
    let times = try_join_all(threads.iter().map(work)).await?.concat();
    let made = syncs(trace)?.split_off(before);
    let each = made.len() as f64 / times.len() as f64;
    println!("| {} | {each:.2} | {:.1?} |", kind.name, percentile(times, 50));
    made.iter().rev().take(each.round() as usize).rev().filter(|_| options.list).for_each(|line| eprintln!("{line}"));
    Ok(())
}

fn syncs(trace: &Path) -> Outcome<Vec<String>> {
    let is_call = |line: &&str| line.split([' ', '(']).any(|word| SYNCS.contains(&word)) && !line.contains("resumed>");
    Ok(fs::read_to_string(trace)?.lines().filter(is_call).map(str::to_owned).collect())
}
