//! Checkpoints and isolated folders against `git status` and `git worktree add`, on a repository of 50,000 files.
//!
//! Each pair runs back to back, so that both sides meet the same load. It fails if a median ratio is over its limit.

use std::{
    error::Error,
    fs,
    path::Path,
    process::{Command, ExitCode, Stdio},
    thread,
    time::{Duration, Instant},
};

use rookery_domain::ThreadId;
use rookery_tools::workspace::Workspaces;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const FILES: usize = 50_000;
const FILES_PER_FOLDER: usize = 20;
const IGNORE_RULES: usize = 50;
const CHECKPOINT_ROUNDS: usize = 21;
const FOLDER_ROUNDS: usize = 7;
const MAX_CHECKPOINT_RATIO: f64 = 2.0;
const MAX_FOLDER_RATIO: f64 = 1.5;

fn main() -> Result<ExitCode> {
    let scratch = tempfile::tempdir()?;
    let (root, home) = (scratch.path().join("project"), scratch.path().join("home"));
    let open = || Workspaces::new(home.join("rookery"), home.clone(), home.join("rookery/patches"));
    let bytes = make_repository(&root)?;
    println!("{FILES} files, {} MB", bytes / 1_000_000);

    let workspaces = open();
    println!("first checkpoint: {:.0} ms", time(|| Ok(workspaces.checkpoint(&root, None)?))?);
    println!("checkpoint after a restart: {:.0} ms", time(|| Ok(open().checkpoint(&root, None)?))?);

    let checkpoints = compare("checkpoint after a small change", "git status", CHECKPOINT_ROUNDS, |round| {
        fs::write(root.join(path_of(round * 1000)), format!("round {round}\n"))?;
        let ours = time(|| Ok(workspaces.checkpoint(&root, None)?))?;
        Ok([ours, time(|| git(&root, &["status", "--porcelain"]))?])
    })?;

    let from = workspaces.checkpoint(&root, None)?;
    let mut last = None;
    let folders = compare("isolated folder", "git worktree add", FOLDER_ROUNDS, |round| {
        // Nothing is deleted between rounds: ext4 is slow to reuse inodes that were just freed.
        let folder = last.insert(workspaces.folder(ThreadId::generate()));
        rustix::fs::sync();
        let ours = time(|| Ok(folder.create(&from, &[]).and_then(|_| folder.finish(None))?))?;
        rustix::fs::sync();
        Ok([ours, time(|| git(&root, &["worktree", "add", "--detach", &format!("../worktree-{round}")]))?])
    })?;
    if let Some(folder) = last {
        let status = || git(folder.path(), &["--no-optional-locks", "status", "--porcelain"]);
        println!("git status in an isolated folder: {:.0} ms", time(status)?);
    }

    let small = scratch.path().join("small");
    fs::create_dir(&small)?;
    git(&small, &["init"])?;
    (0..FILES_PER_FOLDER).try_for_each(|number| fs::write(small.join(number.to_string()), content_of(number)))?;
    thread::sleep(Duration::from_millis(50));
    let unchanged = (0..1000).map(|_| time(|| Ok(workspaces.checkpoint(&small, None)?))).collect::<Result<_>>()?;
    println!("checkpoint of {FILES_PER_FOLDER} unchanged files: {:.3} ms", median(unchanged));

    let is_within_limits = checkpoints <= MAX_CHECKPOINT_RATIO && folders <= MAX_FOLDER_RATIO;
    Ok(if is_within_limits { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// Gives the size of its files.
fn make_repository(root: &Path) -> Result<usize> {
    let mut bytes = 0;
    for number in 0..FILES {
        let (path, content) = (root.join(path_of(number)), content_of(number));
        if number % FILES_PER_FOLDER == 0 {
            fs::create_dir_all(path.parent().unwrap_or(root))?;
        }
        bytes += content.len();
        fs::write(path, content)?;
    }
    let rules: String = (0..IGNORE_RULES / 2).map(|rule| format!("*.tmp{rule}\nbuild-{rule}/\n")).collect();
    fs::write(root.join(".gitignore"), rules)?;
    // Git reads again each file that is as young as its index.
    thread::sleep(Duration::from_secs(1));
    git(root, &["init"])?;
    // Straight into one pack, as after a clone.
    git(root, &["-c", "core.bigFileThreshold=1", "add", "--all"])?;
    git(
        root,
        &["-c", "user.name=Bench", "-c", "user.email=bench@example.com", "-c", "gc.auto=0", "commit", "-qm", "All"],
    )?;
    rustix::fs::sync();
    Ok(bytes)
}

fn path_of(number: usize) -> String {
    let folder = number / FILES_PER_FOLDER;
    format!("package-{}/module-{folder}/file-{number}.rs", folder / 50)
}

/// From 1 to 200 lines, and different for each file.
fn content_of(number: usize) -> String {
    (0..=number * 37 % 200).map(|line| format!("let value_{line} = compute({number}, {line});\n")).collect()
}

fn git(folder: &Path, arguments: &[&str]) -> Result<()> {
    let mut command = Command::new("git");
    command.args(arguments).current_dir(folder).env("GIT_CONFIG_GLOBAL", "/dev/null").stdout(Stdio::null());
    let output = command.output()?;
    if output.status.success() { Ok(()) } else { Err(String::from_utf8_lossy(&output.stderr).into()) }
}

/// In milliseconds.
fn time<T>(work: impl FnOnce() -> Result<T>) -> Result<f64> {
    let started = Instant::now();
    work().map(|_| started.elapsed().as_secs_f64() * 1000.0)
}

/// Gives the median ratio of our time to git's.
fn compare(ours: &str, gits: &str, rounds: usize, round: impl FnMut(usize) -> Result<[f64; 2]>) -> Result<f64> {
    let pairs = (0..rounds).map(round).collect::<Result<Vec<_>>>()?;
    let [our_time, git_time] = [0, 1].map(|side| median(pairs.iter().map(|pair| pair[side]).collect()));
    let ratios: Vec<f64> = pairs.iter().map(|[ours, gits]| ours / gits).collect();
    let (low, high) = (ratios.iter().copied().fold(f64::MAX, f64::min), ratios.iter().copied().fold(0.0, f64::max));
    let ratio = median(ratios);
    println!("{ours}: {our_time:.0} ms; {gits}: {git_time:.0} ms; ratio {ratio:.2} ({low:.2} to {high:.2})");
    Ok(ratio)
}

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}
