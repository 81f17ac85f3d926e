//! What `sh -c true` costs, from the request to the end of its tree. Not a test: run it with `--cost`.

use std::process::ExitCode;
use std::time::Instant;

use crate::protected::INIT;
use crate::site::Site;
use crate::system::{EVERY_MODE, System};

const RUNS: usize = 300;

/// Each system takes a process of its own, since imitating one cannot be undone.
pub fn measure(chosen: &[&str]) -> ExitCode {
    let possible = System::possible_for(None);
    for &system in EVERY_MODE.iter().filter(|system| possible.contains(system)) {
        let name = format!("{system:?}");
        if chosen.is_empty() {
            let status = std::process::Command::new(crate::this_binary()).args(["--cost", &name]).status();
            assert!(status.unwrap().success());
        } else if chosen == [name] {
            system.imitate();
            crate::runtime().block_on(measure_on(system));
        }
    }
    ExitCode::SUCCESS
}

async fn measure_on(system: System) {
    let mut site = Site::new(system);
    site.outside("mkdir -p $R/outside/home/store; touch $R/outside/home/auth.json");
    let home = site.path("outside/home");
    if let Some(confinement) = &mut site.confinement {
        confinement.hidden = vec![home.join("store"), home.join("auth.json")];
    }
    let grow = "for d in $(seq 500); do mkdir $d; (cd $d; seq 100 | xargs touch); done; git add .; git commit -qm all";
    for (repository, setup) in [("an empty repository", INIT), ("50,000 files", grow)] {
        site.outside(&format!("{setup}; sync -f ."));
        let mut times = Vec::new();
        for _ in 0..RUNS {
            let start = Instant::now();
            site.allows("true").await;
            times.push(start.elapsed());
        }
        times.sort();
        println!("{system:?}, {repository}: p50 {:.1?}, p95 {:.1?}", times[RUNS / 2], times[RUNS * 95 / 100]);
    }
}
