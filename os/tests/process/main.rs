//! Every case runs in a process of its own, once for each kind of system and user that it applies to.
#![allow(clippy::unwrap_used)]

mod acts;
mod cost;
mod files;
mod isolation;
mod lifetime;
mod protected;
mod running;
mod seatbelt;
mod site;
mod streams;
mod system;
mod work;

use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::pin::Pin;
use std::process::ExitCode;
use std::time::Duration;

use libtest_mimic::{Arguments, Failed, Trial};

use site::Site;
use system::System;

const NOBODY: u32 = 65534;

pub struct Case {
    name: &'static str,
    systems: &'static [System],
    /// Scripts that must succeed outside the sandbox, or the case is reported as ignored.
    needs: &'static [&'static str],
    run: fn(Site) -> Pin<Box<dyn Future<Output = ()>>>,
}

#[macro_export]
macro_rules! cases {
    ($($systems:expr => [$($name:ident $(if $needs:literal)?),* $(,)?]),* $(,)?) => {
        pub const CASES: &[$crate::Case] = &[$($($crate::Case {
            name: concat!(module_path!(), "::", stringify!($name)),
            systems: $systems,
            needs: &[$($needs)?],
            run: |site| Box::pin($name(site)),
        }),*),*];
    };
}

fn all_cases() -> impl Iterator<Item = &'static Case> {
    [running::CASES, streams::CASES, lifetime::CASES, files::CASES, protected::CASES, isolation::CASES, work::CASES]
        .into_iter()
        .chain([seatbelt::CASES])
        .flatten()
}

fn main() -> ExitCode {
    rookery_os::process::become_helper_if_asked();
    let args: Vec<String> = std::env::args().skip(1).collect();
    match args.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["--act", act, ref args @ ..] => acts::perform(act, args),
        ["--sandbox-exec", flaw, ref args @ ..] => seatbelt::stand_in(flaw, args),
        ["--case", case, system] => run_case(case, system),
        ["--cost", ref systems @ ..] => cost::measure(systems),
        _ => run_all(),
    }
}

fn run_all() -> ExitCode {
    // A copy, since other users may have no way into the checkout.
    let folder = tempfile::tempdir_in("/var/tmp").unwrap();
    std::fs::set_permissions(&folder, PermissionsExt::from_mode(0o755)).unwrap();
    let binary = folder.path().join("tests");
    std::fs::copy("/proc/self/exe", &binary).unwrap();
    std::fs::set_permissions(&binary, PermissionsExt::from_mode(0o755)).unwrap();

    let is_root = rustix::process::geteuid().is_root();
    let users = if is_root { &[("root", None), ("user", Some(NOBODY))][..] } else { &[("user", None)] };
    let mut trials = Vec::new();
    for &(label, user) in users {
        let possible = System::possible_for(user);
        for case in all_cases() {
            let has_its_needs = case.needs.iter().all(|script| succeeds_for(user, script));
            for &system in case.systems {
                let name = format!("{}::{system:?}::{label}", case.name.trim_start_matches("process::"));
                let binary = binary.clone();
                let trial = Trial::test(name, move || start_case(&binary, case, system, user));
                trials.push(trial.with_ignored_flag(!has_its_needs || !possible.contains(&system)));
            }
        }
    }
    libtest_mimic::run(&Arguments::from_args(), trials).exit_code()
}

fn succeeds_for(user: Option<u32>, script: &str) -> bool {
    let mut shell = std::process::Command::new("/bin/sh");
    shell.args(["-c", script]).env_clear().env("PATH", site::search_path()).current_dir("/");
    if let Some(user) = user {
        shell.uid(user).gid(user);
    }
    shell.output().is_ok_and(|output| output.status.success())
}

fn start_case(binary: &Path, case: &Case, system: System, user: Option<u32>) -> Result<(), Failed> {
    let mut command = std::process::Command::new(binary);
    command.args(["--case", case.name, &format!("{system:?}")]).env("HOST_SECRET", "hunter2").current_dir("/");
    if let Some(user) = user {
        command.uid(user).gid(user);
    }
    let output = command.output()?;
    if output.status.success() { Ok(()) } else { Err(String::from_utf8_lossy(&output.stderr).into()) }
}

fn run_case(name: &str, system: &str) -> ExitCode {
    let case = all_cases().find(|case| case.name == name).unwrap();
    let system = *case.systems.iter().find(|it| format!("{it:?}") == system).unwrap();
    system.imitate();
    let finished = async { tokio::time::timeout(Duration::from_secs(60), (case.run)(Site::new(system))).await };
    runtime().block_on(finished).expect("the case hangs");
    ExitCode::SUCCESS
}

fn runtime() -> tokio::runtime::Runtime {
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap()
}

fn this_binary() -> PathBuf {
    std::env::current_exe().unwrap()
}
