//! Measures a server from outside, through Linux's `/proc`. Its processes are all that descend from this one.

use std::{collections::HashMap, fs, path::PathBuf, process, time::Duration};

use rustix::process::{Pid, Signal, getpid, kill_process, set_child_subreaper};

use super::Outcome;

/// Summed over the server's processes.
#[derive(Debug, Default, Clone, Copy)]
pub struct Usage {
    /// Proportional set size, in which a shared page counts once.
    pub bytes: u64,
    /// Each process's highest resident size so far, so no moment's total was higher.
    pub peak_bytes: u64,
    /// With that of the children that they have reaped. It moves in clock ticks, usually of 10 ms.
    pub cpu: Duration,
    pub descriptors: usize,
    /// With zombies that the server has not reaped.
    pub processes: usize,
}

/// Call this first, so that a daemon still descends from this process.
pub fn adopt_orphans() -> Outcome {
    Ok(set_child_subreaper(Some(getpid()))?)
}

/// A process that ends meanwhile adds nothing.
pub fn usage() -> Usage {
    let mut sum = Usage::default();
    for pid in all() {
        let ticks: u64 = stat(pid).iter().skip(11).take(4).filter_map(|field| field.parse::<u64>().ok()).sum();
        sum.cpu += Duration::from_secs(ticks) / rustix::param::clock_ticks_per_second() as u32;
        sum.bytes += bytes(pid, "smaps_rollup", "Pss:");
        sum.peak_bytes += bytes(pid, "status", "VmHWM:");
        sum.descriptors += entries(pid, "fd").count();
        sum.processes += 1;
    }
    sum
}

/// For each OS thread, exactly how long it has run, and how often.
pub struct Runs(HashMap<PathBuf, (Duration, u64)>);

impl Runs {
    pub fn so_far() -> Self {
        let of = |thread: PathBuf| {
            let fields = numbers(thread.join("schedstat"));
            Some((thread, (Duration::from_nanos(*fields.first()?), *fields.get(2)?)))
        };
        Self(all().into_iter().flat_map(|pid| entries(pid, "task")).filter_map(of).collect())
    }

    /// Leaves out the threads that have ended since.
    pub fn since(&self, earlier: &Self) -> (Duration, u64) {
        self.0.iter().fold(<_>::default(), |sum, (thread, now)| {
            let then = earlier.0.get(thread).copied().unwrap_or_default();
            (sum.0 + now.0.saturating_sub(then.0), sum.1 + now.1.saturating_sub(then.1))
        })
    }
}

/// Kills them, and returns when they are gone.
pub async fn end_all() {
    while let pids @ [_, ..] = &all()[..] {
        for pid in pids.iter().filter_map(|pid| Pid::from_raw(*pid as i32)) {
            let _ = kill_process(pid, Signal::KILL);
        }
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
}

fn all() -> Vec<u32> {
    // Our own zombies are not the server's fault.
    let is_over = |pid: u32| stat(pid).first().is_none_or(|state| state == "Z") && entries(pid, "task").count() <= 1;
    let mut found: Vec<u32> = children(process::id()).filter(|pid| !is_over(*pid)).collect();
    let mut visited = 0;
    while let Some(&pid) = found.get(visited) {
        found.extend(children(pid));
        visited += 1;
    }
    found
}

fn children(pid: u32) -> impl Iterator<Item = u32> {
    entries(pid, "task").flat_map(|thread| numbers(thread.join("children"))).map(|pid| pid as u32)
}

fn entries(pid: u32, folder: &str) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(format!("/proc/{pid}/{folder}")).into_iter().flatten().flatten().map(|entry| entry.path())
}

fn numbers(file: PathBuf) -> Vec<u64> {
    fs::read_to_string(file).unwrap_or_default().split_whitespace().filter_map(|word| word.parse().ok()).collect()
}

/// The fields after the name.
fn stat(pid: u32) -> Vec<String> {
    let line = fs::read_to_string(format!("/proc/{pid}/stat")).unwrap_or_default();
    line.rsplit_once(") ").map_or_else(Vec::new, |(_, fields)| fields.split(' ').map(str::to_owned).collect())
}

fn bytes(pid: u32, file: &str, label: &str) -> u64 {
    let text = fs::read_to_string(format!("/proc/{pid}/{file}")).unwrap_or_default();
    let kibibytes = text.lines().find_map(|line| line.strip_prefix(label)?.split_whitespace().next()?.parse().ok());
    kibibytes.unwrap_or(0u64) * 1024
}
