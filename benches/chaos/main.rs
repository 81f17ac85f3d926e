//! The chaos run: agents work while their host is killed and the power is cut, and nothing acknowledged may be lost.

mod agent;
mod blow;
mod disk;
mod effects;
mod failure;
mod figures;
mod host;
mod ledger;
mod script;
mod site;

use std::{
    path::{Path, PathBuf},
    process::ExitCode,
    time::Instant,
};

use clap::Parser;
use fastrand::Rng;
use rookery_os::signals::StopSignals;
use rookery_scripted::ScriptedModel;

use crate::{
    disk::Disk,
    failure::{Failure, Outcome},
    figures::Figures,
    site::{Site, Surroundings},
};

/// Kills a host and cuts its power while agents work, and checks that nothing acknowledged is lost
#[derive(Parser)]
struct Arguments {
    #[arg(long, default_value_t = 1000)]
    kills: usize,
    /// These need root, for a loop mount
    #[arg(long, default_value_t = 50)]
    power_cuts: usize,
    /// Fixes the blows and the agents' dice, but not the scheduling of processes. Random by default
    #[arg(long)]
    seed: Option<u64>,
    #[arg(long, default_value_t = 12)]
    agents: usize,
    #[arg(long, value_name = "PATH", default_value = env!("CARGO_BIN_EXE_rookery"))]
    server: PathBuf,
    /// `cargo bench` passes this, and `cargo test --all-targets` does not
    #[arg(long, hide = true)]
    bench: bool,
}

#[tokio::main]
async fn main() -> Outcome<ExitCode> {
    let arguments = Arguments::parse();
    if !arguments.bench {
        eprintln!("The chaos run is no test: use `cargo bench --bench chaos`.");
        return Ok(ExitCode::SUCCESS);
    }
    let seed = arguments.seed.unwrap_or_else(|| fastrand::u32(..).into());
    println!("seed {seed}");
    let (mut signals, figures, started) = (StopSignals::listen()?, Figures::default(), Instant::now());
    let folder = tempfile::Builder::new().prefix("rookery-chaos-").tempdir()?;
    // Dropping the run kills its host and unmounts its disk.
    let outcome = tokio::select! {
        biased;
        code = signals.next() => return Ok(code),
        outcome = run(&arguments, seed, folder.path(), &figures) => outcome,
    };
    println!("{figures}{:>8}  seconds", started.elapsed().as_secs());
    match outcome {
        Ok(()) => {
            println!("no violation, with seed {seed}");
            return Ok(ExitCode::SUCCESS);
        }
        Err(Failure::Harness(cause)) => eprintln!("the run could not go on: {cause}"),
        Err(violation) => {
            eprintln!("VIOLATION with seed {seed}: {violation}\nThe files are kept in {}", folder.keep().display());
        }
    }
    Ok(ExitCode::FAILURE)
}

async fn run(arguments: &Arguments, seed: u64, folder: &Path, figures: &Figures) -> Outcome {
    host::adopt_orphans()?;
    let (folder, mut rng) = (folder.canonicalize()?, Rng::with_seed(seed));
    let server = arguments.server.canonicalize().map_err(|cause| Failure::Harness(format!("--server: {cause}")))?;
    let mut disk = if arguments.power_cuts > 0 { Disk::on_image(&folder)? } else { Disk::plain(&folder)? };
    let model = ScriptedModel::start().await?;
    let surroundings = Surroundings { server, model_url: model.base_url(), folder, figures };
    let mut timings = blow::Timings::default();
    for (number, blows) in blow::plan(arguments.kills, arguments.power_cuts, &mut rng).iter().enumerate() {
        let site = Site::new(number, arguments.agents, &surroundings, &mut disk, &mut timings, rng.fork())?;
        site.endure(blows).await?;
    }
    figures.add("power cuts that unsynced data survived", disk.soft_cuts);
    Ok(())
}
